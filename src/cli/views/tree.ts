import { Calendar } from "../../base/calendar.ts";
import { duration, shortBytes, shortCount } from "../../base/figures.ts";
import { inert, plural } from "../../base/text.ts";
import type { SnapshotDetails, TreeNode } from "../../reports/cuts/tree.ts";
import { formatPrice, shortId, shortModel } from "../../reports/words.ts";
import { columns, fit, flexible, paint, paragraph, right, table } from "../layout.ts";

function factsTable(facts: readonly (readonly [string, string | null | false])[]): string[] {
  return facts.flatMap(([name, value]) =>
    value
      ? `  ${paint.dim(name.padEnd(8))} ${fit(value, columns() - 11, name === "project" || name === "file" ? "start" : "end")}`
      : [],
  );
}

export function snapshotLines(snapshot: SnapshotDetails): string[] {
  const { name, description, files, pointers } = snapshot;
  return [
    paint.bold(inert(name)) + (snapshot.imported ? " (imported)" : ""),
    ...(description ? [`  ${paragraph(inert(description), 2)}`] : []),
    ...factsTable([
      ["session", `${shortId(snapshot.sessionId)} ${snapshot.title}`],
      [
        "window",
        `${shortCount(snapshot.tokens)} tokens on ${shortModel(snapshot.model)}, after ${plural(snapshot.prompts, "prompt")}`,
      ],
      [
        "holds",
        `${shortBytes(snapshot.sizeBytes)} in ${plural(files.length, "file")}${pointers > 0 ? `, and ${plural(pointers, "cut piece")}` : ""}`,
      ],
      ["project", snapshot.project],
      ["commit", snapshot.gitCommit],
      ["tags", snapshot.tags.join(", ")],
      ["taken", new Calendar().minute(Date.parse(snapshot.createdAt))],
    ]),
  ];
}

function nodeLabel({ kind, id, name, snapshot }: TreeNode): string {
  if (snapshot)
    return paint.bold(inert(name)) + paint.dim(snapshot.tags.map((tag) => ` #${inert(tag)}`).join(""));
  return `${paint.dim(shortId(id))} ${kind === "branch" ? paint.cyan(inert(name)) : inert(name)}`;
}

function nodeRows(node: TreeNode, own: string, below: string, now: number): string[][] {
  const { kind, tokens, usd, unpriced, usedAt, path, children } = node;
  const isGone = kind !== "snapshot" && path === null;
  const lastUse = usedAt === null ? "" : `${duration(now - Date.parse(usedAt))} ago`;
  return [
    [
      paint.dim(own) + nodeLabel(node),
      node.movedTo ? `to ${inert(node.movedTo)}` : kind,
      tokens === null ? "" : shortCount(tokens),
      usd !== null || unpriced ? formatPrice(usd) : "",
      isGone ? "gone" : lastUse,
    ],
    ...children.flatMap((child, i) => {
      const last = i === children.length - 1;
      return nodeRows(child, below + (last ? "└ " : "├ "), below + (last ? "  " : "│ "), now);
    }),
  ];
}

export function treeView(roots: readonly TreeNode[], detailed: boolean, now: number): string[] {
  const details = (detailed ? roots : []).flatMap(({ snapshot, name, id, path }) => [
    ...(snapshot
      ? snapshotLines(snapshot)
      : [
          paint.bold(inert(name)),
          ...factsTable([
            ["session", id],
            ["file", path ?? "gone"],
          ]),
        ]),
    "",
  ]);
  const layout = [flexible("name"), "kind", ...["window", "billed", "last use"].map(right)];
  return [
    ...details,
    ...table(
      layout,
      roots.flatMap((root) => nodeRows(root, "", "", now)),
    ),
  ];
}
