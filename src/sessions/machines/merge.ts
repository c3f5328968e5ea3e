// Decides which copy counts of each request that several machines hold, as when a transcript was synced or a store was
// copied. The copy with more output counts, as in a bill, and of equal ones that of the machine which joined first.
// That depends only on what the machines have shared, so they all come to the same answer.
//
// `merge` is given every shared file of every machine, this one's included, and changes none of them. It first finds
// the keys (hashes of message ids) that are on more than one machine, which are usually few, and reads only the files
// that have one. It returns two things, since a report takes other machines' calls from their files, but this
// machine's from its own bill, which also knows titles and transcripts:
//
// - `fates` says of each row in the other machines' files whether it counts.
// - `ceded` lists the calls in this machine's bill that another machine won.
//
// For example, the laptop joined first, and it and this machine hold the same call. The laptop wins. But the two copies
// are alike, so the laptop's row is dropped, and this machine's "stands in" for it under the laptop's name.
import { getOrInsert, sumBy } from "../../base/lists.ts";
import {
  isSameCall,
  rowKey,
  rowOutputTokens,
  outranks,
  rowPromptTokens,
  rowCount,
  type ChargeTable,
} from "../../store/billing/charge-table.ts";
import type { SharedCalls } from "../../store/shared/share.ts";

/** One file's calls. Its rows are numbered through all of its tables. */
export interface Holding {
  /** Its machine's place in the order of joining. */
  readonly machine: number;
  /** Whether that is this machine, and whether it is one of the user's and not a teammate's. */
  readonly isLocal: boolean;
  readonly isOwn: boolean;
  /** Each row's key, which is far less to read than the rows. */
  readonly keys: () => Float64Array;
  readonly calls: () => readonly SharedCalls[];
}

/** A row's fate: it does not count, or it counts as a teammate's, or as the user's if any machine of theirs holds it. */
export const ROW = { dropped: 0, teammate: 1, own: 2 } as const;

/** In place of a machine: this machine's row does not count at all. */
export const NOBODY = -1;

export interface Merged {
  /** For each holding, a `ROW` for each of its rows. */
  readonly fates: readonly Uint8Array[];
  /** Three numbers for each call: its key, its prompt's size, and the machine that it stands in for or `NOBODY`. */
  readonly ceded: Float64Array;
}

interface CallCopy {
  /** The holding's index, and the row's number within the whole holding. `row` is its number within `table`. */
  readonly holding: number;
  readonly place: number;
  readonly session: string;
  readonly table: ChargeTable;
  readonly row: number;
}

/** The keys that more than one machine has. It uses a hash table of its own: a Map or a sort takes several times as long. */
function findContestedKeys(holdings: readonly Holding[]): Set<number> {
  const size = sumBy(holdings, ({ keys }) => keys().length) * 2 + 1;
  const slots = new Float64Array(size);
  /** For each slot, the first machine that had its key, counted from 1. An empty slot has 0. */
  const holders = new Uint16Array(size);
  const contested = new Set<number>();
  for (const { machine, keys } of holdings) {
    const column = keys();
    for (let row = 0; row < column.length; row++) {
      const key = column[row]!;
      // Both halves of the key are scrambled, so that forged consecutive keys do not fill one stretch of the table.
      let at = ((Math.imul(key | 0, 0x9e3779b1) ^ Math.imul(key / 2 ** 32, 0x85ebca6b)) >>> 0) % size;
      while (holders[at] !== 0 && slots[at] !== key) at = (at + 1) % size;
      if (holders[at] === 0) holders[at] = machine + 1;
      else if (holders[at] !== machine + 1) contested.add(key);
      slots[at] = key;
    }
  }
  return contested;
}

/** A gateway can give one id to many calls. Past this many, only the latest are compared. */
const MOST_NAMESAKES = 64;

/** Groups the copies of each request that is held more than once. Each group is in the machines' order. */
function groupCopies(holdings: readonly Holding[]): CallCopy[][] {
  const contested = findContestedKeys(holdings);
  // One key can be that of several requests, each with its copies.
  const byKey = new Map<number, CallCopy[][]>();
  for (const [holding, { keys, calls }] of holdings.entries()) {
    const column = keys();
    if (contested.size === 0 || !column.some((key) => contested.has(key))) continue;
    let place = 0;
    for (const { session, table } of calls())
      for (let row = 0; row < rowCount(table); row++, place++) {
        if (!contested.has(column[place]!)) continue;
        const copy = { holding, place, session, table, row };
        const requests = getOrInsert(byKey, rowKey(table, row), () => []);
        const same = requests
          .slice(-MOST_NAMESAKES)
          .find(([first]) => isSameCall(table, row, first!.table, first!.row));
        if (same) same.push(copy);
        else requests.push([copy]);
      }
  }
  return [...byKey.values()].flat().filter((copies) => copies.length > 1);
}

const areAlike = (a: CallCopy, b: CallCopy): boolean =>
  a.session === b.session &&
  rowPromptTokens(a.table, a.row) === rowPromptTokens(b.table, b.row) &&
  rowOutputTokens(a.table, a.row) === rowOutputTokens(b.table, b.row);

/** `holdings` must be in the order of their machines. */
export function merge(holdings: readonly Holding[]): Merged {
  const fates = holdings.map(({ keys, isOwn }) =>
    new Uint8Array(keys().length).fill(isOwn ? ROW.own : ROW.teammate),
  );
  const ceded: number[] = [];
  for (const copies of groupCopies(holdings)) {
    const winner = copies.reduce((best, copy) =>
      outranks(copy.table, copy.row, best.table, best.row) ? copy : best,
    );
    for (const { holding, place } of copies) fates[holding]![place] = ROW.dropped;
    const { isLocal, machine } = holdings[winner.holding]!;
    if (isLocal) continue;
    const local = copies.find(({ holding }) => holdings[holding]!.isLocal);
    const standsIn = local !== undefined && areAlike(local, winner);
    if (local) {
      const { table, row } = local;
      ceded.push(rowKey(table, row), rowPromptTokens(table, row), standsIn ? machine : NOBODY);
    }
    const isOwn = copies.some(({ holding }) => holdings[holding]!.isOwn);
    if (!standsIn) fates[winner.holding]![winner.place] = isOwn ? ROW.own : ROW.teammate;
  }
  return { fates, ceded: Float64Array.from(ceded) };
}
