// Finds the live chain: the rows that a resumed session sends, in order. Where the client would
// lose rows to a broken link, lagan keeps them; it never keeps less than the client does.
import { windowTokens } from "../../../core/billing/usage.ts";
import { isChained, isMessage, type Row } from "./rows.ts";
import type { Transcript } from "./transcript.ts";
import { Warnings } from "../../../base/warnings.ts";

export interface Chain {
  readonly rows: readonly Row[];
  /** Rows kept through a compaction. Their usage describes the window before it. */
  readonly preserved: ReadonlySet<Row>;
  /** The earliest row whose link to its parent was broken. */
  readonly firstBreak: Row | undefined;
  /** Whether the model had history that the branch lacks. */
  readonly partial: boolean;
  /** A subagent's own transcript, which cannot be resumed. */
  readonly sidechain: boolean;
}

/** The client itself joins a broken chain when the rows are this close in time. */
const CLIENT_BRIDGE_MS = 5000;

const callIds = (row: Row): string[] =>
  row.blocks.flatMap(({ kind, call }) => (kind === "call" && call ? [call.id] : []));
const resultId = (row: Row): string | undefined =>
  row.blocks.find(({ toolUseId }) => toolUseId !== undefined)?.toolUseId;
const billedWindow = ({ response }: Row): number => (response?.usage ? windowTokens(response.usage) : 0);

/** The parent links of one agent's rows, resolved over the whole file. */
class Tree {
  readonly rows: readonly Row[];
  readonly preserved = new Set<Row>();
  readonly #byUuid = new Map<string | undefined, Row>();
  readonly #moved = new Map<Row, Row>();
  readonly #boundaries: Row[];

  constructor(agentRows: readonly Row[]) {
    for (const row of agentRows) this.#byUuid.set(row.uuid, row);
    this.rows =
      this.#byUuid.size === agentRows.length
        ? agentRows
        : agentRows.filter((row) => this.#byUuid.get(row.uuid) === row);
    this.#boundaries = this.rows.filter((row) => row.kind === "boundary");
    const boundary = this.#boundaries.at(-1);
    if (boundary) {
      this.#followCopies(boundary);
      this.#splicePreserved(boundary);
    }
  }

  get(uuid: string | undefined): Row | undefined {
    return this.#byUuid.get(uuid);
  }

  parentOf(row: Row): Row | undefined {
    return row.kind === "boundary" ? undefined : (this.#moved.get(row) ?? this.get(row.parentUuid));
  }

  /** Whether no compaction lies between two rows. */
  sameEra(a: Row, b: Row): boolean {
    return !this.#boundaries.some(({ index }) => index > a.index !== index > b.index);
  }

  /** A plugin's compaction writes kept rows again, and their results still name the old calls as parents. */
  #followCopies(boundary: Row): void {
    const calls = new Map<string | undefined, Row>();
    let previous = boundary;
    for (const row of this.rows) {
      if (row.index <= boundary.index) continue;
      for (const id of callIds(row)) calls.set(id, row);
      if (calls.has(resultId(row)) && (this.parentOf(row)?.index ?? Infinity) < boundary.index)
        this.#moved.set(row, previous);
      previous = row;
    }
  }

  #splicePreserved({ preserved }: Row): void {
    const anchor = this.get(preserved?.anchor);
    if (!preserved || !anchor) return;
    let kept = preserved.uuids.flatMap((uuid) => this.get(uuid) ?? []);
    if (kept.length === 0) {
      const segment = new Set<Row>();
      let row = this.get(preserved.tail);
      for (; row && !segment.has(row); row = this.parentOf(row)) {
        segment.add(row);
        if (row.uuid === preserved.head) break;
      }
      if (row?.uuid === preserved.head) kept = [...segment].toReversed();
    }
    let tail = anchor;
    for (const row of kept) {
      if (row === anchor || this.preserved.has(row)) continue;
      this.preserved.add(row);
      this.#moved.set(row, tail);
      tail = row;
    }
    for (const row of this.rows) {
      if (row.parentUuid === anchor.uuid && !this.preserved.has(row)) this.#moved.set(row, tail);
    }
  }

  /** The end of the latest line of descent from `row`. Only a child written before its parent makes one. */
  descend(row: Row): Row {
    if (this.#moved.size === 0 && !this.rows.some(({ parentUuid }) => parentUuid === row.uuid)) return row;
    const lastChild = new Map<Row | undefined, Row>();
    for (const child of this.rows) lastChild.set(this.parentOf(child), child);
    const seen = new Set([row]);
    for (let child = lastChild.get(row); child && !seen.has(child); child = lastChild.get(row))
      seen.add((row = child));
    return row;
  }
}

interface Walk {
  readonly rows: Row[];
  readonly breaks: readonly (readonly [Row, string])[];
  readonly partial: boolean;
}

function walk(tree: Tree, leaf: Row): Walk {
  const seen = new Set<Row>();
  const breaks: [Row, string][] = [];
  let latestWindow = 0;
  let partial = false;
  let cursor = tree.rows.length;
  let billed = cursor;
  for (let row: Row | undefined = leaf; row;) {
    seen.add(row);
    latestWindow ||= billedWindow(row);
    let parent = tree.parentOf(row);
    if (parent ? seen.has(parent) : row.parentUuid !== undefined && row.kind !== "boundary") {
      const fault = parent ? "its parent links form a loop" : "its parent is not in the file";
      while (cursor > 0 && (tree.rows[cursor - 1]!.index >= row.index || seen.has(tree.rows[cursor - 1]!)))
        cursor--;
      billed = Math.min(billed, cursor - 1);
      while (billed > 0 && billedWindow(tree.rows[billed]!) === 0) billed--;
      parent = tree.rows[cursor - 1];
      partial = !parent;
      // A window smaller than before the break shows that the model went on without that history.
      const forgotten = parent && latestWindow > 0 && latestWindow < billedWindow(tree.rows[billed]!);
      if (parent && forgotten && !(Math.abs(row.at - parent.at) <= CLIENT_BRIDGE_MS)) parent = undefined;
      breaks.push([
        row,
        `${fault}; ${parent ? `joined to line ${parent.line}` : "the conversation starts here"}`,
      ]);
    }
    row = parent;
  }
  return { rows: [...seen].toReversed(), breaks: breaks.toReversed(), partial };
}

/** Parallel calls make a tree. Adds the calls, results and their notes that hang off the chain. */
function withSiblings(tree: Tree, chain: readonly Row[]): Row[] {
  if (chain.length === tree.rows.length) return [...chain];
  const live = new Set(chain);
  const responses = new Map<string | undefined, Row>();
  const unanswered = new Map<string | undefined, Row>();
  for (const row of chain) {
    if (row.response && !responses.has(row.response.id)) responses.set(row.response.id, row);
    for (const block of row.blocks) {
      if (block.kind === "call") unanswered.set(block.call?.id, responses.get(row.response?.id) ?? row);
      else if (block.kind === "result") unanswered.delete(block.toolUseId);
    }
  }
  const answered = new Set(chain.map(resultId));

  // Each stray row is filed under the first chained row of the response that it belongs to.
  const owners = new Map<Row | undefined, Row>();
  const strays = tree.rows.filter((row) => !live.has(row));
  for (const row of strays) {
    const owner = row.response ? responses.get(row.response.id) : unanswered.get(resultId(row));
    if (!owner || !(tree.sameEra(owner, row) || (!row.response && row.index > owner.index))) continue;
    owners.set(row, owner);
    unanswered.delete(resultId(row));
    for (const id of callIds(row)) if (!answered.has(id)) unanswered.set(id, owner);
  }
  for (const row of strays) {
    const owner = owners.get(tree.parentOf(row));
    if (owner && row.kind !== "boundary" && (!isMessage(row) || row.meta) && !owners.has(row))
      owners.set(row, owner);
  }
  const waiting = new Map<Row | undefined, Row[]>();
  for (const row of strays) {
    const owner = owners.get(row);
    if (owner && !waiting.get(owner)?.push(row)) waiting.set(owner, [row]);
  }

  // Within a round, file order is the order in which the client sent them.
  const merged: Row[] = [];
  let pending: Row[] = [];
  let round: string | undefined;
  for (const row of chain) {
    const prompted = row.kind === "user" && !row.meta && resultId(row) === undefined;
    if (prompted || (row.response && row.response.id !== round)) merged.push(...pending.splice(0));
    if (row.response && row.response.id !== round)
      [round, pending] = [row.response.id, waiting.get(row) ?? []];
    while (pending[0] && pending[0].index < row.index) merged.push(pending.shift()!);
    merged.push(row);
  }
  return merged.concat(pending);
}

function lastRow(tree: Tree): Row | undefined {
  const last = tree.rows.findLast(
    (row) => isMessage(row) || (isChained(row) && row.parentUuid !== undefined),
  );
  return last && tree.descend(last);
}

export function liveChain({ rows, leafNote, warnings }: Transcript): Chain {
  const sidechain = rows.some(isMessage) && !rows.some((row) => isMessage(row) && !row.sidechain);
  const tree = new Tree(rows.filter((row) => row.uuid !== undefined && row.sidechain === sidechain));
  const last = lastRow(tree);
  const rewound = leafNote?.explicit === true && !rows.slice(leafNote.index).some(isChained);
  if (!last || (rewound && leafNote.uuid === undefined)) {
    return { rows: [], preserved: tree.preserved, firstBreak: undefined, partial: false, sidechain };
  }

  let chosen = walk(tree, last);
  let live = withSiblings(tree, chosen.rows);
  const noted = tree.get(leafNote?.uuid);
  if (noted && noted !== last && (rewound || !live.includes(noted))) {
    // The client resumes the branch that it noted. The latest one serves only if it holds all of that.
    const other = walk(tree, noted);
    const said = other.rows.findLast(isMessage);
    if (rewound || (said && !live.includes(said))) {
      if (!rewound)
        warnings.add(
          last.line,
          `not on the chain that Claude Code resumes, which ends at line ${noted.line}`,
        );
      chosen = other;
      live = withSiblings(tree, other.rows);
    }
  }
  for (const [row, message] of chosen.breaks) warnings.add(row.line, message);
  return {
    rows: live.filter(isChained),
    preserved: tree.preserved,
    firstBreak: chosen.breaks[0]?.[0],
    partial: chosen.partial,
    sidechain,
  };
}

/** The chain as it stood just before a row. */
export function chainBefore(transcript: Transcript, index: number): Chain {
  const { rows, file } = transcript;
  // A compaction can preserve rows from the era before its own, and from none earlier.
  const { kind, sidechain } = rows[index]!;
  const boundaries =
    kind === "boundary"
      ? transcript.boundaries.filter((row) => row.index < index && row.sidechain === sidechain)
      : [];
  const earlier = rows.slice(boundaries.at(-2)?.index ?? 0, index);
  return liveChain({ ...transcript, rows: earlier, leafNote: undefined, warnings: new Warnings(file) });
}

/** The branch as it stood before each compaction, oldest first, and then the live one. */
export function eras(transcript: Transcript): Chain[] {
  const live = liveChain(transcript);
  const earlier = transcript.boundaries
    .filter(
      ({ index, sidechain }) => sidechain === live.sidechain && index <= (live.rows[0]?.index ?? Infinity),
    )
    .map(({ index }) => chainBefore(transcript, index));
  return [...earlier.filter(({ rows, sidechain }) => rows.length > 0 && sidechain === live.sidechain), live];
}
