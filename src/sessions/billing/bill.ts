// A bill has each billed call to a model exactly once. That takes work, because one call can be in many files: a forked
// session repeats its source's history, a parent's transcript repeats its subagent's calls as progress notes, and
// lagan's proxy keeps a recording of the calls that the client also writes to its transcript.
//
// A `Bill` is given one batch for each file: a table with a row for each charge, which is usually one whole call. It
// gives each call to just one of the files:
//
// 1. The files are taken in the order in which they ended, so a source normally comes before its fork.
// 2. `claimCalls` looks each row up by its key, a hash of the response's id. The first copy counts, unless a later one
//    `outranks` it, chiefly by having more output or by being in the call's own transcript.
// 3. `dropRecordedRepeats` takes out the proxy's copies that step 2 could not match, because their keys differ.
//
// So if session A made calls 1 and 2, and its fork B repeats those and makes call 3, A pays for two and B for one.
// No row is copied or changed. Each file just has a mask, `counted`, of the rows that count.
import path from "node:path";
import { ALL_TIME, type TimeRange } from "../../base/calendar.ts";
import { getOrInsert, sumBy } from "../../base/lists.ts";
import { CLIENTS } from "../../clients/registry.ts";
import { REFRESH_AGENT, type Charge } from "../../core/billing/charge.ts";
import type { Miss } from "../../core/billing/misses.ts";
import type { Batch } from "../../store/billing/call-records.ts";
import {
  readCharge,
  eachRun,
  rowHash,
  isSameCall,
  rowKey,
  listColumn,
  rowOutputTokens,
  outranks,
  rowPromptTokens,
  rowCount,
  rowTime,
  type ChargeRun,
  type RunLimits,
} from "../../store/billing/charge-table.ts";
import { clientName, isObserved, sessionId } from "../find.ts";
import { projectNamer } from "../projects.ts";

/** Whom a call is billed to: a transcript, with the session and project that it belongs to. */
export interface Payer {
  /** The transcript's file. Empty if that is on another machine. */
  readonly path: string;
  readonly session: string;
  readonly title: string;
  readonly project: string;
  /** "proxy" only for a session that no client has on file. */
  readonly client: string;
  /** Where it ran, which can be one of the project's worktrees. */
  readonly folder: string;
  /** Its machine's label, where several are pooled. */
  readonly machine?: string | undefined;
}

/** Undefined for a call whose transcript is, or was, on this machine. */
export const otherMachineLabel = ({ path: file, machine }: Payer): string | undefined =>
  file === "" ? machine : undefined;

/** Whether commands cover this payer without `--client`: it is the default client's, or the proxy's. */
export const isUsualPayer = ({ client }: Payer): boolean =>
  CLIENTS.some(({ name, isUsual, observes }) => name === client && (isUsual ?? observes));

/** The charges that a caller needs. */
export interface WantedCharges {
  /** This only saves work: charges outside it may still be visited. */
  readonly range: TimeRange;
  /** Leaves out the charges of a teammate's machine. Only a pooled bill has any. */
  readonly ownOnly?: boolean | undefined;
}

export type ChargeVisit = (charge: Charge, payer: Payer) => void;
export type RunVisit = (first: Charge, run: ChargeRun, payer: Payer) => void;

/** One machine's bill, or that of several. */
export interface Charges {
  /** Visits transcript by transcript, and within one in the order of its calls. */
  each(visit: ChargeVisit, wanted: WantedCharges): void;
  /** Like `each`, but visits runs: sums of neighbouring charges that share their prices (charge-table.ts). */
  eachRun(findLimits: (first: Charge) => RunLimits, visit: RunVisit, wanted: WantedCharges): void;
}

interface BilledFile extends Batch {
  readonly payer: Payer;
  /** The session's id, or a subagent's own if it has one, since the proxy then knows it by that. */
  readonly idAtProxy: string;
  readonly endedAt: number;
  /** 1 for each row that is the copy that counts. */
  readonly counted: Uint8Array;
}

/** Finds each file's payer. `origin.main` tells a session's own transcript from a subagent's. No row counts yet. */
function describeFiles(batches: readonly Batch[]): BilledFile[] {
  const sessions = new Map(
    batches.filter(({ origin }) => origin.main).map(({ origin }) => [origin.session, origin]),
  );
  const projectName = projectNamer();
  return batches.map(({ origin, table }) => {
    // A subagent can run in a worktree; its cost is still its session's project's.
    const { title, project, path: file } = origin.main ? origin : (sessions.get(origin.session) ?? origin);
    const endedAt = rowCount(table) > 0 ? rowTime(table, rowCount(table) - 1) : 0;
    const payer = {
      path: origin.path,
      session: origin.session,
      title,
      project: project ? projectName(project) : path.basename(path.dirname(file)),
      folder: project,
      client: clientName(file),
    };
    const idAtProxy = origin.main ? origin.session : sessionId(origin.path);
    return { origin, table, payer, idAtProxy, endedAt, counted: new Uint8Array(rowCount(table)) };
  });
}

/** Whether any of its calls only kept the cache warm. `texts` has each string that the table's rows use. */
const hasRefreshes = ({ table }: BilledFile): boolean => table.texts.includes(REFRESH_AGENT);

/**
 * Whether a client's file and the proxy's recording show one session. The client pi need not tell the proxy its
 * session's id. That matters only where both hold refreshes of the cache, and a shared call then proves it.
 */
function isSameSession(file: BilledFile, recording: BilledFile, recordedKeys: ReadonlySet<number>): boolean {
  if (file.origin.session === recording.origin.session || file.idAtProxy === recording.origin.session)
    return true;
  if (!hasRefreshes(recording) || !hasRefreshes(file)) return false;
  return listColumn(file.table, rowKey).some((key) => recordedKeys.has(key));
}

/**
 * The proxy and the client give some calls different keys: where an API gateway gives many responses one id, and pi's
 * refreshes, for which pi keeps no id. Each such call of the client's cancels one of the proxy's that has the same
 * numbers of prompt and output tokens.
 */
function dropRecordedRepeats(files: readonly BilledFile[]): void {
  const sizeKey = ({ table }: BilledFile, row: number): string =>
    `${rowPromptTokens(table, row)} ${rowOutputTokens(table, row)}`;
  const recordings = files.filter(({ origin, counted }) => isObserved(origin.path) && counted.includes(1));
  for (const recording of recordings) {
    /** How many of the client's calls of each size have a key that the recording lacks. */
    const unmatched = new Map<string, number>();
    const keys = new Set(listColumn(recording.table, rowKey));
    for (const file of files) {
      if (file === recording || !isSameSession(file, recording, keys)) continue;
      for (let row = 0; row < file.counted.length; row++)
        if (!keys.has(rowKey(file.table, row)))
          unmatched.set(sizeKey(file, row), (unmatched.get(sizeKey(file, row)) ?? 0) + 1);
    }
    for (let row = 0; row < recording.counted.length && unmatched.size > 0; row++) {
      const left = recording.counted[row] === 1 && unmatched.get(sizeKey(recording, row));
      if (!left) continue;
      recording.counted[row] = 0;
      unmatched.set(sizeKey(recording, row), left - 1);
    }
  }
}

/** A slot of the hash table is three integers: a call's hash, its file (from 1, so 0 is an empty slot), and its row. */
const HASH = 0;
const FILE = 1;
const ROW = 2;
const SLOT_INTS = 3;

/**
 * Counts each call of `files[index]` that is new, or that outranks the copy counted so far, which then stops counting.
 * `slots` is a hash table of the calls so far, with linear probing: a Map of a million large numbers takes several
 * times the time and memory.
 */
function claimCalls(files: readonly BilledFile[], index: number, slots: Int32Array): void {
  const { table, counted } = files[index]!;
  const size = slots.length / SLOT_INTS;
  for (let row = 0; row < counted.length; row++) {
    const hash = rowHash(table, row);
    let at = (hash % size) * SLOT_INTS;
    // The search ends at the slot that has this call, or at an empty one.
    let rival: BilledFile | undefined;
    for (; slots[at + FILE] !== 0; at = (at + SLOT_INTS) % slots.length) {
      if (slots[at + HASH] !== hash) continue;
      const holder = files[slots[at + FILE]! - 1]!;
      if (!isSameCall(table, row, holder.table, slots[at + ROW]!)) continue;
      rival = holder;
      break;
    }
    if (rival && !outranks(table, row, rival.table, slots[at + ROW]!)) continue;
    if (rival) rival.counted[slots[at + ROW]!] = 0;
    counted[row] = 1;
    slots[at + HASH] = hash;
    slots[at + FILE] = index + 1;
    slots[at + ROW] = row;
  }
}

/** The cache misses whose cause the proxy recorded, by their call's key. */
function findRecordedMisses(files: readonly BilledFile[]): Map<number, Miss> {
  const misses = new Map<number, Miss>();
  for (const { table } of files.filter(({ origin }) => isObserved(origin.path))) {
    for (let row = 0; row < rowCount(table); row++) {
      const { key, miss } = readCharge(table, row);
      if (miss && miss.cause !== "unknown") misses.set(key, miss);
    }
  }
  return misses;
}

export class Bill implements Charges {
  #files: readonly BilledFile[];
  #recordedMisses: Map<number, Miss> | undefined;

  constructor(batches: readonly Batch[]) {
    const files = describeFiles(batches).toSorted(
      (a, b) => a.endedAt - b.endedAt || (a.payer.path < b.payer.path ? -1 : 1),
    );
    this.#files = files;
    // A third of the slots stay empty, which keeps each search short.
    const slotCount = Math.ceil(sumBy(files, ({ counted }) => counted.length) * 1.5) + 1;
    const slots = new Int32Array(slotCount * SLOT_INTS);
    for (let i = 0; i < files.length; i++) claimCalls(files, i, slots);
    dropRecordedRepeats(files);
  }

  get payers(): Payer[] {
    return this.#files.map(({ payer }) => payer);
  }

  /**
   * The same bill with a machine's label on each call, for pooling. `machine` is one label for all, or chooses for each
   * call, since a call on file here may count as another machine's. A call that it gives no label is left out.
   */
  amongMachines(machine: string | ((key: number, promptTokens: number) => string | undefined)): Bill {
    const bill = new Bill([]);
    bill.#files = this.#files.flatMap((file) => {
      const { table, counted, payer } = file;
      if (typeof machine === "string") return { ...file, payer: { ...payer, machine } };
      const noRows = (): Uint8Array => new Uint8Array(counted.length);
      const masks = new Map<string, Uint8Array>();
      for (let row = 0; row < counted.length; row++) {
        const label =
          counted[row] === 1 ? machine(rowKey(table, row), rowPromptTokens(table, row)) : undefined;
        if (label !== undefined) getOrInsert(masks, label, noRows)[row] = 1;
      }
      // A recording stays even if it has no call left, since it explains misses.
      if (masks.size === 0) return { ...file, counted: noRows() };
      return Array.from(masks, ([label, mask]) => ({
        ...file,
        counted: mask,
        payer: { ...payer, machine: label },
      }));
    });
    return bill;
  }

  /** The files that have a call in the period, so that a report on one week passes over the rest. */
  #within({ range: { since, until } }: WantedCharges = { range: ALL_TIME }): BilledFile[] {
    return this.#files.filter(({ table, counted }) =>
      counted.some((_, row) => rowTime(table, row) >= since && rowTime(table, row) < until),
    );
  }

  each(visit: ChargeVisit, wanted?: WantedCharges): void {
    // The proxy saw the requests themselves, so its cause for a miss beats a transcript's.
    const misses = (this.#recordedMisses ??= findRecordedMisses(this.#files));
    for (const { table, counted, payer } of this.#within(wanted)) {
      for (let row = 0; row < counted.length; row++) {
        if (counted[row] === 0) continue;
        const charge = readCharge(table, row);
        const miss = misses.size > 0 && misses.get(charge.key);
        visit(miss ? { ...charge, miss } : charge, payer);
      }
    }
  }

  eachRun(findLimits: (first: Charge) => RunLimits, visit: RunVisit, wanted?: WantedCharges): void {
    for (const { table, counted, payer } of this.#within(wanted))
      eachRun(table, counted, findLimits, (first, run) => visit(first, run, payer));
  }
}
