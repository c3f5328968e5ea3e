// A bill has each billed call exactly once. That takes work, because one call can be in many files: a fork repeats its
// source's history, a parent's progress notes repeat its subagent's calls, and the proxy records what the client does.
//
// A `Bill` is given one batch (a table of charges) for each file, and gives each call to just one of them:
//
// 1. The files are taken in the order in which they ended, so a source normally comes before its fork.
// 2. `claimCalls` looks each row up by its key. The first copy counts, unless a later one `outranks` it.
// 3. `dropRepeatsOnWire` takes out the proxy's copies that step 2 could not match, because their keys differ.
//
// So if session A made calls 1 and 2, and its fork B repeats those and makes call 3, A pays for two and B for one.
// No row is copied or changed. Each file just has a mask, `owned`, of the rows that count.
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
  /** Empty for another machine's. */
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

/** Whether its client is one whose sessions a command takes unasked. */
export const isUsualPayer = ({ client }: Payer): boolean =>
  CLIENTS.some(({ name, isUsual, observes }) => name === client && (isUsual ?? observes));

/** The charges that a caller needs. */
export interface WantedCharges {
  /** This only saves work: charges outside it may still be visited. */
  readonly range: TimeRange;
  /** Leaves out the charges of a teammate's machine. */
  readonly ownOnly?: boolean | undefined;
}

export type ChargeVisit = (charge: Charge, payer: Payer) => void;
export type RunVisit = (first: Charge, run: ChargeRun, payer: Payer) => void;

/** One machine's bill, or that of several. */
export interface Charges {
  /** Visits transcript by transcript, and within one in the order of its calls. */
  each(visit: ChargeVisit, wanted: WantedCharges): void;
  /** Like `each`, but adds up neighbouring charges that share their prices. See `eachRun` in charge-table.ts. */
  eachRun(findLimits: (first: Charge) => RunLimits, visit: RunVisit, wanted: WantedCharges): void;
}

interface BilledFile extends Batch {
  readonly payer: Payer;
  /** A subagent can have a session id of its own, by which the proxy then knows it. */
  readonly ownId: string;
  readonly endedAt: number;
  /** 1 for each row that is the copy that counts. */
  readonly owned: Uint8Array;
}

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
    const ownId = origin.main ? origin.session : sessionId(origin.path);
    return { origin, table, payer, ownId, endedAt, owned: new Uint8Array(rowCount(table)) };
  });
}

const hasRefreshes = ({ table }: BilledFile): boolean => table.texts.includes(REFRESH_AGENT);

/**
 * Whether a client's file and the proxy's recording, whose rows have `wireKeys`, show one session. pi need not tell the
 * proxy its session's id. That matters only where both hold refreshes of the cache, and a shared call then proves it.
 */
function isSameSession(own: BilledFile, wire: BilledFile, wireKeys: ReadonlySet<number>): boolean {
  if (own.origin.session === wire.origin.session || own.ownId === wire.origin.session) return true;
  if (!hasRefreshes(wire) || !hasRefreshes(own)) return false;
  return listColumn(own.table, rowKey).some((key) => wireKeys.has(key));
}

/**
 * The proxy (the "wire") and the client give some calls different keys: where a gateway reuses one id, and pi's
 * refreshes, for which pi keeps no id. Each such call of the client's cancels one of the proxy's with the same sizes.
 */
function dropRepeatsOnWire(files: readonly BilledFile[]): void {
  const spellSizes = ({ table }: BilledFile, row: number): string =>
    `${rowPromptTokens(table, row)} ${rowOutputTokens(table, row)}`;
  for (const wire of files.filter(({ origin, owned }) => isObserved(origin.path) && owned.includes(1))) {
    /** How many of the client's calls of each size have a key that the recording lacks. */
    const unmatched = new Map<string, number>();
    const keys = new Set(listColumn(wire.table, rowKey));
    for (const own of files) {
      if (own === wire || !isSameSession(own, wire, keys)) continue;
      for (let row = 0; row < own.owned.length; row++)
        if (!keys.has(rowKey(own.table, row)))
          unmatched.set(spellSizes(own, row), (unmatched.get(spellSizes(own, row)) ?? 0) + 1);
    }
    for (let row = 0; row < wire.owned.length && unmatched.size > 0; row++) {
      const left = wire.owned[row] === 1 && unmatched.get(spellSizes(wire, row));
      if (!left) continue;
      wire.owned[row] = 0;
      unmatched.set(spellSizes(wire, row), left - 1);
    }
  }
}

/** The words of a slot: a call's hash, the file that has it (counted from 1, so 0 is an empty slot), and its row there. */
const HASH = 0;
const FILE = 1;
const ROW = 2;
const SLOT_WORDS = 3;

/**
 * Marks the calls of `files[index]` that no earlier file has as fully. `slots` is a hash table of the calls so far,
 * with linear probing: a Map of a million large numbers takes several times the time and memory.
 */
function claimCalls(files: readonly BilledFile[], index: number, slots: Int32Array): void {
  const { table, owned } = files[index]!;
  const size = slots.length / SLOT_WORDS;
  for (let row = 0; row < owned.length; row++) {
    const hash = rowHash(table, row);
    let at = (hash % size) * SLOT_WORDS;
    // The search ends at the slot that has this call, or at an empty one.
    let rival: BilledFile | undefined;
    for (; slots[at + FILE] !== 0; at = (at + SLOT_WORDS) % slots.length) {
      if (slots[at + HASH] !== hash) continue;
      const holder = files[slots[at + FILE]! - 1]!;
      if (!isSameCall(table, row, holder.table, slots[at + ROW]!)) continue;
      rival = holder;
      break;
    }
    if (rival && !outranks(table, row, rival.table, slots[at + ROW]!)) continue;
    if (rival) rival.owned[slots[at + ROW]!] = 0;
    owned[row] = 1;
    slots[at + HASH] = hash;
    slots[at + FILE] = index + 1;
    slots[at + ROW] = row;
  }
}

/** The misses of the cache whose cause the proxy knows, by their call's key. */
function findWireMisses(files: readonly BilledFile[]): Map<number, Miss> {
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
  #wireMisses: Map<number, Miss> | undefined;

  constructor(batches: readonly Batch[]) {
    const files = describeFiles(batches).toSorted(
      (a, b) => a.endedAt - b.endedAt || (a.payer.path < b.payer.path ? -1 : 1),
    );
    this.#files = files;
    // A third of the slots stay empty, which keeps each search short.
    const slotCount = Math.ceil(sumBy(files, ({ owned }) => owned.length) * 1.5) + 1;
    const slots = new Int32Array(slotCount * SLOT_WORDS);
    for (let i = 0; i < files.length; i++) claimCalls(files, i, slots);
    dropRepeatsOnWire(files);
  }

  get payers(): Payer[] {
    return this.#files.map(({ payer }) => payer);
  }

  /** The same bill with a machine's label on each call: one for all, or chosen by call. A call with none is left out. */
  amongMachines(machine: string | ((key: number, promptTokens: number) => string | undefined)): Bill {
    const bill = new Bill([]);
    bill.#files = this.#files.flatMap((file) => {
      const { table, owned, payer } = file;
      if (typeof machine === "string") return { ...file, payer: { ...payer, machine } };
      const noRows = (): Uint8Array => new Uint8Array(owned.length);
      const masks = new Map<string, Uint8Array>();
      for (let row = 0; row < owned.length; row++) {
        const label = owned[row] === 1 ? machine(rowKey(table, row), rowPromptTokens(table, row)) : undefined;
        if (label !== undefined) getOrInsert(masks, label, noRows)[row] = 1;
      }
      // A recording stays even if it has no call left, since it explains misses.
      if (masks.size === 0) return { ...file, owned: noRows() };
      return Array.from(masks, ([label, mask]) => ({
        ...file,
        owned: mask,
        payer: { ...payer, machine: label },
      }));
    });
    return bill;
  }

  /** The files that have a call in the period, so that a report on one week passes over the rest. */
  #within({ range: { since, until } }: WantedCharges = { range: ALL_TIME }): BilledFile[] {
    return this.#files.filter(({ table, owned }) =>
      owned.some((_, row) => rowTime(table, row) >= since && rowTime(table, row) < until),
    );
  }

  each(visit: ChargeVisit, wanted?: WantedCharges): void {
    // The proxy saw the requests themselves, so its cause for a miss beats a transcript's.
    const misses = (this.#wireMisses ??= findWireMisses(this.#files));
    for (const { table, owned, payer } of this.#within(wanted)) {
      for (let row = 0; row < owned.length; row++) {
        if (owned[row] === 0) continue;
        const charge = readCharge(table, row);
        const miss = misses.size > 0 && misses.get(charge.key);
        visit(miss ? { ...charge, miss } : charge, payer);
      }
    }
  }

  eachRun(findLimits: (first: Charge) => RunLimits, visit: RunVisit, wanted?: WantedCharges): void {
    for (const { table, owned, payer } of this.#within(wanted))
      eachRun(table, owned, findLimits, (first, run) => visit(first, run, payer));
  }
}
