// Snapshots, branches and trims as a lineage.
import type { Values } from "../../core/inputs.ts";
import { isThere } from "../../sessions/find.ts";
import { LaganError } from "../../base/errors.ts";
import { sumBy } from "../../base/lists.ts";
import { headline } from "../../base/text.ts";
import type { Spending } from "../../sessions/billing/spending.ts";
import { readLedger } from "../../store/content/ledger.ts";
import {
  listSnapshots,
  sizeOfFile,
  type Snapshot,
  type SnapshotFacts,
} from "../../store/content/snapshots.ts";
import { snapshotsFolder } from "../../store/home.ts";
import { fileStamp } from "../../system/files.ts";
import { nameKey } from "../../system/names.ts";
import type { Caveats } from "../caveats.ts";
import { costReport } from "../cost/cost.ts";
import { TREE_INPUTS } from "../inputs.ts";
import { defineReport, historyStamp } from "../report.ts";
import { sessionsReport } from "../sessions.ts";

export interface SnapshotDetails extends SnapshotFacts {
  readonly imported: boolean;
  readonly sizeBytes: number;
  readonly files: readonly string[];
  readonly pointers: number;
}

export interface TreeNode {
  readonly kind: "session" | "snapshot" | "branch" | "trim";
  /** A session's id, or a snapshot's own. */
  readonly id: string;
  readonly name: string;
  /** The window; null for a session of which nothing is left. */
  readonly tokens: number | null;
  /**
   * What the session itself was billed, at list prices; null for a snapshot, a transcript that is not read, or if
   * unpriced.
   */
  readonly usd: number | null;
  readonly unpriced: boolean;
  /** For a snapshot, when it was last branched or else taken. */
  readonly usedAt: string | null;
  /** The transcript; null if it is gone, and for a snapshot. */
  readonly path: string | null;
  readonly snapshot?: SnapshotDetails;
  /** For a branch in another client than its source's: that client. */
  readonly movedTo?: string | undefined;
  readonly children: readonly TreeNode[];
}

interface TreeReport extends Caveats {
  readonly roots: readonly TreeNode[];
}

type TreeQuery = Values<typeof TREE_INPUTS>;

export function describeSnapshot({
  id: _id,
  sourcePath,
  files,
  pointers,
  ...facts
}: Snapshot): SnapshotDetails {
  return {
    ...facts,
    imported: sourcePath === null,
    sizeBytes: sumBy(files, sizeOfFile),
    files: files.map(({ path }) => path),
    pointers: pointers.length,
  };
}

/** The topmost nodes that match. */
function matching(nodes: readonly TreeNode[], matches: (node: TreeNode) => boolean): TreeNode[] {
  return nodes.flatMap((node) => (matches(node) ? node : matching(node.children, matches)));
}

function narrowed(roots: readonly TreeNode[], { name, tags = [] }: TreeQuery): TreeNode[] {
  const tagged = ({ snapshot }: TreeNode): boolean =>
    tags.every((tag) => snapshot?.tags.map(nameKey).includes(nameKey(tag)));
  const some = matching(roots, tagged);
  if (name === undefined) return some;
  const called = (kind: TreeNode["kind"]): TreeNode[] =>
    matching(some, (node) => node.kind === kind && nameKey(node.name) === nameKey(name));
  const byId = matching(some, ({ kind, id }) => kind !== "snapshot" && name !== "" && id.startsWith(name));
  const found = [called("snapshot"), called("branch"), byId].find((nodes) => nodes.length > 0);
  if (found) return found;
  throw new LaganError(`There is no snapshot or branch "${headline(name, 60)}". "lagan tree" lists them.`);
}

function treeReport(home: string, spending: Spending, query: TreeQuery, now: number): TreeReport {
  const { snapshots, faults } = listSnapshots(home);
  const sessions = new Map(
    sessionsReport(spending.history, {}, now).sessions.map((session) => [session.id, session]),
  );
  const cost = costReport(spending, "session");
  const bills = new Map(cost.rows.map(({ key, usd }) => [key, usd]));
  const nodes = new Map<string, TreeNode & { children: TreeNode[] }>();
  const parents = new Map<string, string>();
  // A session is described by its transcript, or by `fallback` where that is gone.
  const addSession = (
    id: string,
    fallback: Pick<TreeNode, "kind" | "name" | "tokens" | "usedAt" | "path" | "movedTo">,
  ): void => {
    const known = sessions.get(id);
    const unbilled = known ? 0 : null;
    nodes.set(id, {
      kind: fallback.kind,
      id,
      name: fallback.kind === "branch" ? fallback.name : (known?.title ?? fallback.name),
      tokens: known?.tokens ?? fallback.tokens,
      usd: bills.has(id) ? (bills.get(id) ?? null) : unbilled,
      unpriced: bills.get(id) === null,
      usedAt: (known?.activeAt ?? "") > (fallback.usedAt ?? "") ? known!.activeAt : fallback.usedAt,
      path: known?.path ?? fallback.path,
      movedTo: fallback.movedTo,
      children: [],
    });
  };

  const ledger = readLedger(home);
  const forks = ledger.entries.filter((entry) => entry.kind === "fork");
  for (const snapshot of snapshots) {
    const { id, name, tokens, createdAt } = snapshot;
    const usedAt = forks.findLast(({ branch }) => branch?.snapshot === id)?.at ?? createdAt;
    nodes.set(id, {
      kind: "snapshot",
      id,
      name,
      tokens,
      usd: null,
      unpriced: false,
      usedAt,
      path: null,
      snapshot: describeSnapshot(snapshot),
      children: [],
    });
    if (snapshot.sourcePath !== null) parents.set(id, snapshot.sessionId);
  }
  for (const { forkId, forkPath, sourceId, branch, move, tokensAfter, at } of forks) {
    addSession(forkId, {
      kind: branch ? "branch" : "trim",
      name: branch?.name ?? "",
      tokens: tokensAfter,
      usedAt: at,
      movedTo: move?.to,
      // A fork that was written with --out is in no projects folder.
      path: isThere(forkPath) ? forkPath : null,
    });
    parents.set(forkId, branch && nodes.has(branch.snapshot) ? branch.snapshot : sourceId);
  }
  for (const [child, parent] of parents) {
    const name = nodes.get(child)?.snapshot?.title ?? "";
    if (!nodes.has(parent))
      addSession(parent, { kind: "session", name, tokens: null, usedAt: null, path: null });
    nodes.get(parent)!.children.push(nodes.get(child)!);
  }
  const roots = [...nodes.values()].filter(({ id }) => !parents.has(id));
  return {
    roots: narrowed(roots, query),
    warnings: cost.warnings,
    unreadable: [...cost.unreadable, ...faults, ...ledger.faults],
  };
}

export const tree = defineReport({
  query: TREE_INPUTS,
  stamp: (query, sessions) =>
    `${historyStamp(query, sessions)} ${fileStamp(snapshotsFolder(sessions.workspace.home))}`,
  run: async (query, sessions) =>
    treeReport(sessions.workspace.home, await sessions.spending(), query, sessions.workspace.now),
});
