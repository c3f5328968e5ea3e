// The tree of snapshots, branches and forks.
import type { VNode } from "preact";
import { shortBytes, shortCount } from "../../../base/figures.ts";
import { inert, plural } from "../../../base/text.ts";
import type { SnapshotDetails, TreeNode } from "../../../reports/cuts/tree.ts";
import { formatPrice, shortId, shortModel } from "../../../reports/words.ts";
import { Command } from "../parts/command.tsx";
import { Empty, Heading } from "../parts/layout.tsx";
import { LoadedWithNotes } from "../parts/states.tsx";
import { RowLink } from "../parts/table.tsx";
import { useReport } from "../report.ts";
import { href } from "../route.ts";
import { ago, toMinute } from "../time.ts";

function Facts(snapshot: SnapshotDetails): VNode {
  const { description, model, prompts, sizeBytes, gitCommit, createdAt, imported } = snapshot;
  const facts = [
    `${imported ? "imported, " : ""}taken ${toMinute(createdAt)} after ${plural(prompts, "prompt")}`,
    shortModel(model),
    shortBytes(sizeBytes),
    ...(gitCommit ? [`commit ${inert(gitCommit.slice(0, 8))}`] : []),
  ];
  return (
    <p class="faint">
      {description && <span class="ink">{inert(description)} · </span>}
      {facts.join(" · ")}
    </p>
  );
}

function Node({ node }: { node: TreeNode }): VNode {
  const { kind, id, name, tokens, usd, unpriced, usedAt, path, snapshot, movedTo, children } = node;
  const label = inert(name) || shortId(id);
  const gone = !snapshot && path === null;
  return (
    <li>
      <div class="node">
        <span class={snapshot ? "badge good" : "badge"}>{movedTo ? `moved to ${inert(movedTo)}` : kind}</span>
        <span class="name">
          {path === null ? <b>{label}</b> : <RowLink to={href(["sessions", id])}>{label}</RowLink>}{" "}
          <span class="faint">
            {snapshot ? inert(snapshot.tags.map((tag) => `#${tag}`).join(" ")) : <code>{shortId(id)}</code>}
          </span>
        </span>
        <span class="number">{tokens !== null && `${shortCount(tokens)} tokens`}</span>
        <span class="number">{(usd !== null || unpriced) && formatPrice(usd)}</span>
        <span class="number faint">{gone ? "gone" : ago(usedAt)}</span>
      </div>
      {snapshot && <Facts {...snapshot} />}
      {children.length > 0 && <ul>{drawNodes(children)}</ul>}
    </li>
  );
}

const drawNodes = (nodes: readonly TreeNode[]): VNode[] =>
  nodes.map((node) => <Node key={node.id} node={node} />);

export function Snapshots(): VNode {
  return (
    <>
      <Heading title="Snapshots, branches and trims" />
      <LoadedWithNotes report={useReport("tree")} doing="Reading the store">
        {({ roots }) =>
          roots.length === 0 ? (
            <Empty title="No snapshots or trims yet">
              <p>A snapshot keeps a session, so that several tasks can start from it:</p>
              <Command text="lagan snapshot analysis --latest" here />
            </Empty>
          ) : (
            <ul class="card tree" aria-label="Lineage">
              {drawNodes(roots)}
            </ul>
          )
        }
      </LoadedWithNotes>
    </>
  );
}
