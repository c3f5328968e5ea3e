// Decides which copy counts of each request that several machines hold. The fuller one does, as in a bill, and of
// equal ones that of the machine which joined first. That goes by the shares alone, so every machine agrees.
import { keyAt, outputAt, promptAt, rowCount, type ChargeTable } from "../../store/billing/charge-table.ts";
import type { SharedCalls } from "../../store/shared/share.ts";
import { isSameCall, outranks } from "../billing/bill.ts";

/** One file's calls. Its rows are numbered through all of its tables. */
export interface Holding {
  /** Its machine's place in the order of joining. */
  readonly machine: number;
  readonly isLocal: boolean;
  readonly isOwn: boolean;
  /** Each row's key, which is far less to read than the rows. */
  readonly keys: () => Float64Array;
  readonly calls: () => readonly SharedCalls[];
}

/** What becomes of another machine's row. It is `own` if any machine of the user's holds that request. */
export const ROW = { dropped: 0, teammate: 1, own: 2 } as const;

/** In place of a machine: this machine's row does not count at all. */
export const NOBODY = -1;

export interface Merged {
  /** For each holding, a `ROW` for each of its rows. */
  readonly fates: readonly Uint8Array[];
  /**
   * This machine's rows that lost, as a key, a prompt's size and a machine. Where the winner is just the same, the
   * row here stands in for it under that machine's name, since it has a title and a transcript.
   */
  readonly ceded: Float64Array;
}

interface Copy {
  readonly holding: number;
  readonly place: number;
  readonly session: string;
  readonly table: ChargeTable;
  readonly row: number;
}

/** The keys that more than one machine has. Sorting and a Map both take several times as long as this table. */
function contestedKeys(holdings: readonly Holding[]): Set<number> {
  const size = holdings.reduce((sum, { keys }) => sum + keys().length, 0) * 2 + 1;
  const slots = new Float64Array(size);
  const holders = new Uint16Array(size);
  const contested = new Set<number>();
  for (const { machine, keys } of holdings) {
    const column = keys();
    for (let row = 0; row < column.length; row++) {
      const key = column[row]!;
      // Mixed, so that forged keys in a row do not fill one stretch of the table.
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

/** The copies of each request that may be on several machines, in the machines' order. */
function copiesOf(holdings: readonly Holding[]): Copy[][] {
  const contested = contestedKeys(holdings);
  const byKey = new Map<number, Copy[][]>();
  for (const [holding, { keys, calls }] of holdings.entries()) {
    const column = keys();
    if (contested.size === 0 || !column.some((key) => contested.has(key))) continue;
    let place = 0;
    for (const { session, table } of calls())
      for (let row = 0; row < rowCount(table); row++, place++) {
        if (!contested.has(column[place]!)) continue;
        const copy = { holding, place, session, table, row };
        const requests = byKey.get(keyAt(table, row)) ?? [];
        const same = requests
          .slice(-MOST_NAMESAKES)
          .find(([first]) => isSameCall(table, row, first!.table, first!.row));
        if (!same?.push(copy)) requests.push([copy]);
        byKey.set(keyAt(table, row), requests);
      }
  }
  return [...byKey.values()].flat().filter((copies) => copies.length > 1);
}

/** `holdings` are in the order of their machines. Only those that share a key with another machine are read. */
export function merge(holdings: readonly Holding[]): Merged {
  const fates = holdings.map(({ keys, isOwn }) =>
    new Uint8Array(keys().length).fill(isOwn ? ROW.own : ROW.teammate),
  );
  const ceded: number[] = [];
  for (const copies of copiesOf(holdings)) {
    const winner = copies.reduce((best, copy) =>
      outranks(copy.table, copy.row, best.table, best.row) ? copy : best,
    );
    for (const { holding, place } of copies) fates[holding]![place] = ROW.dropped;
    const local = copies.find(({ holding }) => holdings[holding]!.isLocal);
    if (local && holdings[winner.holding]!.isLocal) continue;
    const standsIn =
      local?.session === winner.session &&
      promptAt(local.table, local.row) === promptAt(winner.table, winner.row) &&
      outputAt(local.table, local.row) === outputAt(winner.table, winner.row);
    if (local) {
      const { table, row } = local;
      ceded.push(
        keyAt(table, row),
        promptAt(table, row),
        standsIn ? holdings[winner.holding]!.machine : NOBODY,
      );
    }
    const isOwn = copies.some(({ holding }) => holdings[holding]!.isOwn);
    if (!standsIn) fates[winner.holding]![winner.place] = isOwn ? ROW.own : ROW.teammate;
  }
  return { fates, ceded: Float64Array.from(ceded) };
}
