// Finds the chain of a transcript: the rows that the client would send if it resumed the session, in order.
//
// A transcript is a file of JSON records, here called rows, that is only ever appended to. The chained rows are the
// messages, the client's notes (such as attachments) and the boundaries. Each has a `uuid` and names the row before it
// as `parentUuid`, so they form a tree: a rewind starts a new branch, and the old one stays in the file. The chain is
// found in three steps.
//
//   A prompt ── B call 1 ─┬─ C call 2 ── E result 2 ── F reply ─┬─ G prompt (rewound)
//                         └─ D result 1                         └─ H prompt
//
// 1. Choose a leaf: the last row (H), unless the client has recorded another one to resume from (`leafNote`).
// 2. Follow the parent links from it (H F E C B A), up to the first row or to a boundary. A boundary is the row with
//    which a compaction starts the window again, and the rows between two boundaries are an era.
// 3. Add the strays: rows of parallel tool calls, which hang off that path (D). A rewound branch (G) stays out.
//
// A link can be broken, because its row was never written or the links form a loop. The client then loses everything
// before it. lagan joins the row to the one before it in the file, unless the bills show that the model did go on
// without that history. So it never keeps less than the client does.
import { getOrInsert } from "../../../base/lists.ts";
import type { Warnings } from "../../../base/warnings.ts";
import { billedTokens, isChained, isMessage, type Row } from "./rows.ts";
import type { Transcript } from "./transcript.ts";

export interface Chain {
  readonly rows: readonly Row[];
  /** Rows that a compaction kept. Their usage describes the window before it. */
  readonly preserved: ReadonlySet<Row>;
  /** The earliest row whose link to its parent was broken. */
  readonly firstBreak: Row | undefined;
  /** Whether the model had earlier history that the file lacks: a link is broken, and no row precedes it. */
  readonly partial: boolean;
  /** Whether this is a subagent's own transcript, which cannot be resumed. */
  readonly sidechain: boolean;
}

/** The client itself joins a broken chain when the rows are this close in time. */
const CLIENT_BRIDGE_MS = 5000;

const callIds = (row: Row): string[] =>
  row.blocks.flatMap(({ kind, call }) => (kind === "call" && call ? [call.id] : []));
/** The id of the tool call that the row answers, if it holds a result. */
const resultId = (row: Row): string | undefined =>
  row.blocks.find(({ toolUseId }) => toolUseId !== undefined)?.toolUseId;

/** One agent's rows and their parents. Where the last compaction has moved a row, its parent is not the one it names. */
class RowTree {
  /** In file order. Of two rows with one uuid, only the later is here. */
  readonly rows: readonly Row[];
  readonly preserved = new Set<Row>();
  readonly byUuid = new Map<string | undefined, Row>();
  readonly #newParents = new Map<Row, Row>();
  readonly #boundaries: Row[];

  constructor(agentRows: readonly Row[]) {
    for (const row of agentRows) this.byUuid.set(row.uuid, row);
    const hasRepeats = this.byUuid.size < agentRows.length;
    this.rows = hasRepeats ? agentRows.filter((row) => this.byUuid.get(row.uuid) === row) : agentRows;
    this.#boundaries = this.rows.filter((row) => row.kind === "boundary");
    const boundary = this.#boundaries.at(-1);
    if (!boundary) return;
    this.#relinkCopies(boundary);
    this.#relinkPreserved(boundary);
  }

  parent(row: Row): Row | undefined {
    if (row.kind === "boundary") return undefined;
    return this.#newParents.get(row) ?? this.byUuid.get(row.parentUuid);
  }

  /** Whether every boundary is on the same side of both rows. */
  isSameEra(a: Row, b: Row): boolean {
    return this.#boundaries.every(({ index }) => index > a.index === index > b.index);
  }

  /**
   * When lagan's plugin has cut, the client writes a boundary and then the remaining rows again. The copy of a result
   * still names the original call as its parent, which would lead back into the old era, so it is linked to the row
   * above it.
   */
  #relinkCopies(boundary: Row): void {
    const copiedCalls = new Set<string | undefined>();
    let previous = boundary;
    for (const row of this.rows) {
      if (row.index <= boundary.index) continue;
      for (const id of callIds(row)) copiedCalls.add(id);
      if (copiedCalls.has(resultId(row)) && (this.parent(row)?.index ?? Infinity) < boundary.index)
        this.#newParents.set(row, previous);
      previous = row;
    }
  }

  /**
   * The client's own compaction can keep its last few messages without writing them again. Its boundary then lists
   * them, or names the first and the last, and names an anchor, which is usually the summary. They go between the
   * anchor and its children.
   */
  #relinkPreserved({ preserved }: Row): void {
    const anchor = this.byUuid.get(preserved?.anchor);
    if (!preserved || !anchor) return;
    const listed = preserved.uuids.flatMap((uuid) => this.byUuid.get(uuid) ?? []);
    let last = anchor;
    for (const row of listed.length > 0 ? listed : this.#findSegment(preserved.head, preserved.tail)) {
      if (row === anchor || this.preserved.has(row)) continue;
      this.preserved.add(row);
      this.#newParents.set(row, last);
      last = row;
    }
    for (const row of this.rows)
      if (row.parentUuid === anchor.uuid && !this.preserved.has(row)) this.#newParents.set(row, last);
  }

  /** The rows from `head` down to `tail`, or none if the links do not join them. Without a `head`, the client keeps none. */
  #findSegment(head: string | undefined, tail: string | undefined): Row[] {
    const segment = new Set<Row>();
    for (let row = this.byUuid.get(tail); row && !segment.has(row); row = this.parent(row)) {
      segment.add(row);
      if (row.uuid === head) return [...segment].toReversed();
    }
    return [];
  }

  /** The last row of the conversation. The last one in the file can have children that were written before it. */
  findLeaf(): Row | undefined {
    let leaf = this.rows.findLast(
      (row) => isMessage(row) || (isChained(row) && row.parentUuid !== undefined),
    );
    // Usually it has none, and no map of children need be built.
    if (this.#newParents.size === 0 && !this.rows.some(({ parentUuid }) => parentUuid === leaf?.uuid))
      return leaf;
    const lastChild = new Map<Row | undefined, Row>();
    for (const child of this.rows) lastChild.set(this.parent(child), child);
    const seen = new Set([leaf]);
    for (let child = leaf && lastChild.get(leaf); child && !seen.has(child); child = lastChild.get(child)) {
      seen.add(child);
      leaf = child;
    }
    return leaf;
  }
}

interface Branch {
  /** Oldest first, as are the breaks. */
  readonly rows: Row[];
  readonly breaks: readonly { readonly row: Row; readonly warning: string }[];
  readonly partial: boolean;
  /** The last message among the leaf and its ancestors. A stray may come after it in `rows`. */
  readonly lastMessage: Row | undefined;
}

/** Steps 2 and 3: follows the parent links from a leaf, over any broken ones, and adds the parallel calls. */
function followBranch(tree: RowTree, leaf: Row): Branch {
  const { rows } = tree;
  const seen = new Set<Row>();
  const breaks: { row: Row; warning: string }[] = [];
  /** The size of the window at the billed row nearest to the leaf. */
  let latestTokens = 0;
  let partial = false;
  // Positions in `rows`: of the row that a broken link is joined to, and of the last billed row up to that one.
  // They only move back, so that a file with many breaks is still read in linear time.
  let joinAt = rows.length - 1;
  let billedAt = joinAt;
  for (let row: Row | undefined = leaf; row;) {
    seen.add(row);
    latestTokens ||= billedTokens(row);
    let parent = tree.parent(row);
    const isLoop = parent !== undefined && seen.has(parent);
    const isParentMissing = !parent && row.parentUuid !== undefined && row.kind !== "boundary";
    if (isLoop || isParentMissing) {
      while (joinAt >= 0 && (rows[joinAt]!.index >= row.index || seen.has(rows[joinAt]!))) joinAt--;
      billedAt = Math.min(billedAt, joinAt);
      while (billedAt > 0 && billedTokens(rows[billedAt]!) === 0) billedAt--;
      parent = rows[joinAt];
      partial = !parent;
      // A window smaller than before the break shows that the model went on without that history.
      const isForgotten = parent && latestTokens > 0 && latestTokens < billedTokens(rows[billedAt]!);
      const clientJoins = parent && Math.abs(row.at - parent.at) <= CLIENT_BRIDGE_MS;
      if (isForgotten && !clientJoins) parent = undefined;
      const fault = isLoop ? "its parent links form a loop" : "its parent is not in the file";
      const outcome = parent ? `joined to line ${parent.line}` : "the conversation starts here";
      breaks.push({ row, warning: `${fault}; ${outcome}` });
    }
    row = parent;
  }
  const path = [...seen].toReversed();
  const lastMessage = path.findLast(isMessage);
  return { rows: withParallelCalls(tree, path), breaks: breaks.toReversed(), partial, lastMessage };
}

/**
 * Finds the rows off the path that belong to a response on it: its other calls, their results, and the client's notes
 * on those. They are listed in file order under their owner, which is that response's first row on the path.
 */
function findStrays(tree: RowTree, path: readonly Row[]): Map<Row, Row[]> {
  const ownersByResponse = new Map<string | undefined, Row>();
  /** The owner of each call that has no result yet, by the call's id. */
  const unanswered = new Map<string | undefined, Row>();
  for (const row of path) {
    if (row.response && !ownersByResponse.has(row.response.id)) ownersByResponse.set(row.response.id, row);
    for (const { kind, call, toolUseId } of row.blocks) {
      if (kind === "call") unanswered.set(call?.id, ownersByResponse.get(row.response?.id) ?? row);
      else if (kind === "result") unanswered.delete(toolUseId);
    }
  }
  const answered = new Set(path.map(resultId));
  const onPath = new Set(path);
  const offPath = tree.rows.filter((row) => !onPath.has(row));
  // First the other rows of each response, and the results of its calls.
  const owners = new Map<Row | undefined, Row>();
  for (const row of offPath) {
    const owner = row.response ? ownersByResponse.get(row.response.id) : unanswered.get(resultId(row));
    if (!owner) continue;
    // A result can arrive after a compaction. Any other match in another era is what a cut copied, or its copy.
    const isLaterResult = !row.response && row.index > owner.index;
    if (!isLaterResult && !tree.isSameEra(owner, row)) continue;
    owners.set(row, owner);
    unanswered.delete(resultId(row));
    for (const id of callIds(row)) if (!answered.has(id)) unanswered.set(id, owner);
  }
  // Then the notes that hang from those. A `meta` message is one that the client wrote in the user's name.
  const strays = new Map<Row, Row[]>();
  for (const row of offPath) {
    const isNote = row.kind !== "boundary" && (!isMessage(row) || row.meta);
    const owner = owners.get(row) ?? (isNote ? owners.get(tree.parent(row)) : undefined);
    if (!owner) continue;
    owners.set(row, owner);
    getOrInsert(strays, owner, () => []).push(row);
  }
  return strays;
}

/** Merges each response's strays into the path, in file order, and all before the next response or prompt. */
function withParallelCalls(tree: RowTree, path: Row[]): Row[] {
  if (path.length === tree.rows.length) return path;
  const strays = findStrays(tree, path);
  const merged: Row[] = [];
  let pending: Row[] = [];
  let responseId: string | undefined;
  for (const row of path) {
    const isPrompt = row.kind === "user" && !row.meta && resultId(row) === undefined;
    const startsResponse = row.response && row.response.id !== responseId;
    if (isPrompt || startsResponse) merged.push(...pending.splice(0));
    if (startsResponse) {
      responseId = row.response.id;
      pending = strays.get(row) ?? [];
    }
    while (pending[0] && pending[0].index < row.index) merged.push(pending.shift()!);
    merged.push(row);
  }
  return merged.concat(pending);
}

type Rows = Pick<Transcript, "rows" | "leafNote">;

/** Step 1: the branch of the last row, or that of the row which the client noted in its `leafNote`. */
function chooseBranch(tree: RowTree, { rows, leafNote }: Rows, warnings?: Warnings): Branch | undefined {
  const leaf = tree.findLeaf();
  // A rewind writes an `explicit` note, which holds until the next chained row. If the note names no row, the user
  // went back to before the first prompt.
  const isRewound = leafNote?.explicit === true && !rows.slice(leafNote.index).some(isChained);
  if (!leaf || (isRewound && leafNote.uuid === undefined)) return undefined;
  const latest = followBranch(tree, leaf);
  const noted = tree.byUuid.get(leafNote?.uuid);
  if (!noted || noted === leaf || (!isRewound && latest.rows.includes(noted))) return latest;
  const resumed = followBranch(tree, noted);
  if (isRewound) return resumed;
  // The client resumes the branch that it noted. The latest one serves only if it holds all that was said there.
  if (!resumed.lastMessage || latest.rows.includes(resumed.lastMessage)) return latest;
  warnings?.add(leaf.line, `not on the chain that Claude Code resumes, which ends at line ${noted.line}`);
  return resumed;
}

/** The chain as it stands at the end of these rows. Broken links, and rows that are left behind, go to `warnings`. */
export function findLiveChain(transcript: Rows, warnings?: Warnings): Chain {
  const { rows } = transcript;
  const sidechain = rows.some(isMessage) && !rows.some((row) => isMessage(row) && !row.sidechain);
  const tree = new RowTree(rows.filter((row) => row.uuid !== undefined && row.sidechain === sidechain));
  const { rows: live = [], breaks = [], partial = false } = chooseBranch(tree, transcript, warnings) ?? {};
  for (const { row, warning } of breaks) warnings?.add(row.line, warning);
  const { preserved } = tree;
  return { rows: live.filter(isChained), preserved, firstBreak: breaks[0]?.row, partial, sidechain };
}

/** The chain as it stood just before the row with this index. */
export function chainBefore({ rows, boundaries }: Transcript, index: number): Chain {
  const { kind, sidechain } = rows[index]!;
  // Before a boundary, the last two eras are enough: an era can hold rows that were preserved from the one before it,
  // and from none earlier. Any other row may be a rewind, which can go anywhere.
  const earlier = boundaries.filter((row) => row.index < index && row.sidechain === sidechain);
  const start = kind === "boundary" ? earlier.at(-2)?.index : 0;
  return findLiveChain({ rows: rows.slice(start, index), leafNote: undefined });
}

/** The chain as it stood before each compaction, oldest first, and then the live one. */
export function listEras(transcript: Transcript, warnings?: Warnings): Chain[] {
  const live = findLiveChain(transcript, warnings);
  const liveStart = live.rows[0]?.index ?? Infinity;
  const earlier = transcript.boundaries
    .filter(({ index, sidechain }) => sidechain === live.sidechain && index <= liveStart)
    .map(({ index }) => chainBefore(transcript, index));
  return [...earlier.filter(({ rows, sidechain }) => rows.length > 0 && sidechain === live.sidechain), live];
}
