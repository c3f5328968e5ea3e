// Each call once. Forks and progress notes repeat calls, so each is given to one transcript.
import path from "node:path";
import { ALL_TIME, type Range } from "../../base/calendar.ts";
import { CLIENTS } from "../../clients/registry.ts";
import { REFRESH_AGENT, type Charge } from "../../core/billing/charge.ts";
import type { Miss } from "../../core/billing/misses.ts";
import type { Batch } from "../../store/billing/call-records.ts";
import {
  agentAt,
  chargeAt,
  partialAt,
  promptAt,
  hashAt,
  keyAt,
  outputAt,
  rowCount,
  runAt,
  secondHandAt,
  timeAt,
  type ChargeRun,
  type ChargeTable,
  type RunLimits,
} from "../../store/billing/charge-table.ts";
import { clientName, isObserved, sessionId } from "../find.ts";
import { projectNamer } from "../projects.ts";

/** A transcript, under the session and project that it belongs to. */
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
export const otherMachineOf = ({ path: file, machine }: Payer): string | undefined =>
  file === "" ? machine : undefined;

/** Whether its client is one whose sessions a command takes unasked. */
export function isUsualPayer({ client }: Payer): boolean {
  const known = CLIENTS.find(({ name }) => name === client);
  return known?.isUsual ?? known?.observes ?? false;
}

/** What a visitor cares for. It may be given more. */
export interface Wanted {
  readonly range: Range;
  /** Not the charges of a teammate's machine, and those are never given. */
  readonly ownOnly?: boolean | undefined;
}

export type RunVisit = (first: Charge, run: Omit<ChargeRun, "end">, payer: Payer) => void;

/** One machine's bill, or that of several. */
export interface Charges {
  each(visit: (charge: Charge, payer: Payer) => void, wanted: Wanted): void;
  eachRun(limitsOf: (first: Charge) => RunLimits, visit: RunVisit, wanted: Wanted): void;
}

interface Account extends Batch {
  readonly payer: Payer;
  /** A subagent can have a session id of its own, by which the proxy then knows it. */
  readonly ownId: string;
  readonly endedAt: number;
  /** 1 for each row that is the copy that counts. */
  readonly owned: Uint8Array;
}

function accountsOf(batches: readonly Batch[]): Account[] {
  const sessions = new Map(
    batches.filter(({ origin }) => origin.main).map(({ origin }) => [origin.session, origin]),
  );
  const projectName = projectNamer();
  return batches.map(({ origin, table }) => {
    // A subagent can run in a worktree; its cost is still its session's project's.
    const { title, project, path: file } = origin.main ? origin : (sessions.get(origin.session) ?? origin);
    const endedAt = rowCount(table) > 0 ? timeAt(table, rowCount(table) - 1) : 0;
    const payer = {
      path: origin.path,
      session: origin.session,
      title,
      project: project ? projectName(project) : path.basename(path.dirname(file)),
      folder: project,
      client: clientName(file),
    };
    return {
      origin,
      table,
      payer,
      ownId: origin.main ? origin.session : sessionId(origin.path),
      endedAt,
      owned: new Uint8Array(rowCount(table)),
    };
  });
}

/** Two finished replies to prompts of different sizes are two calls, whatever id a gateway gave them. */
export function isSameCall(a: ChargeTable, row: number, b: ChargeTable, other: number): boolean {
  if (keyAt(a, row) !== keyAt(b, other)) return false;
  return promptAt(a, row) === promptAt(b, other) || partialAt(a, row) || partialAt(b, other);
}

/** The fuller copy counts. Of equal ones, a transcript's beats one seen second-hand. */
export function outranks(a: ChargeTable, row: number, b: ChargeTable, other: number): boolean {
  const lead = outputAt(a, row) - outputAt(b, other);
  if (lead !== 0 || secondHandAt(a, row)) return lead > 0;
  // A side question's transcript opens with a copy of the main conversation.
  return secondHandAt(b, other) || (agentAt(a, row) === "main" && agentAt(b, other) !== "main");
}

const hasRefreshes = ({ table }: Account): boolean => table.texts.includes(REFRESH_AGENT);

/** pi need not name its session to the proxy, but the calls that the two share show it. `keys` are the wire's. */
function isSameSession(own: Account, wire: Account, keys: ReadonlySet<number>): boolean {
  if (own.origin.session === wire.origin.session || own.ownId === wire.origin.session) return true;
  return (
    hasRefreshes(wire) && hasRefreshes(own) && own.owned.some((_, row) => keys.has(keyAt(own.table, row)))
  );
}

/**
 * The proxy and the transcript key some calls differently, but bill them the same: where a gateway reuses one id,
 * and pi's refreshes, for which it keeps none.
 */
function dropRepeatsOnWire(accounts: readonly Account[]): void {
  const figuresAt = ({ table }: Account, row: number): string =>
    `${promptAt(table, row)} ${outputAt(table, row)}`;
  for (const wire of accounts.filter(({ origin, owned }) => isObserved(origin.path) && owned.includes(1))) {
    const unmatched = new Map<string, number>();
    const keys = new Set(Array.from(wire.owned, (_, row) => keyAt(wire.table, row)));
    for (const own of accounts) {
      if (own === wire || !isSameSession(own, wire, keys)) continue;
      for (let row = 0; row < own.owned.length; row++)
        if (!keys.has(keyAt(own.table, row)))
          unmatched.set(figuresAt(own, row), (unmatched.get(figuresAt(own, row)) ?? 0) + 1);
    }
    for (let row = 0; row < wire.owned.length && unmatched.size > 0; row++) {
      const left = wire.owned[row] === 1 && unmatched.get(figuresAt(wire, row));
      if (!left) continue;
      wire.owned[row] = 0;
      unmatched.set(figuresAt(wire, row), left - 1);
    }
  }
}

/** A slot holds a key's hash, an account's number and a row. */
const SLOT_WORDS = 3;

/**
 * Gives an account each of its calls that no earlier one has as fully. `slots` is an open-addressed
 * table: a Map of a million large numbers takes several times the time and memory.
 */
function claim(accounts: readonly Account[], index: number, slots: Int32Array): void {
  const { table, owned } = accounts[index]!;
  const size = slots.length / SLOT_WORDS;
  for (let row = 0; row < owned.length; row++) {
    const hash = hashAt(table, row);
    let at = (hash % size) * SLOT_WORDS;
    while (
      slots[at + 1] !== 0 &&
      (slots[at] !== hash || !isSameCall(table, row, accounts[slots[at + 1]! - 1]!.table, slots[at + 2]!))
    )
      at = (at + SLOT_WORDS) % slots.length;
    if (slots[at + 1] !== 0) {
      const rival = accounts[slots[at + 1]! - 1]!;
      const rivalRow = slots[at + 2]!;
      if (!outranks(table, row, rival.table, rivalRow)) continue;
      rival.owned[rivalRow] = 0;
    }
    owned[row] = 1;
    slots[at] = hash;
    slots[at + 1] = index + 1;
    slots[at + 2] = row;
  }
}

export class Bill implements Charges {
  #accounts: readonly Account[];
  #wireMisses: Map<number, Miss> | undefined;

  constructor(batches: readonly Batch[]) {
    // Of equal copies the first counts, and the session that ended first is the one that was copied.
    const accounts = accountsOf(batches).toSorted(
      (a, b) => a.endedAt - b.endedAt || (a.payer.path < b.payer.path ? -1 : 1),
    );
    this.#accounts = accounts;
    const rows = accounts.reduce((sum, { table }) => sum + rowCount(table), 0);
    const slots = new Int32Array((Math.ceil(rows * 1.5) + 1) * SLOT_WORDS);
    for (let i = 0; i < accounts.length; i++) claim(accounts, i, slots);
    dropRepeatsOnWire(accounts);
  }

  get payers(): Payer[] {
    return this.#accounts.map(({ payer }) => payer);
  }

  /** The same bill with a machine's label on each call. A call with no machine is left out. */
  amongMachines(machine: string | ((key: number, promptTokens: number) => string | undefined)): Bill {
    const bill = new Bill([]);
    bill.#accounts = this.#accounts.flatMap((account) => {
      const { table, owned, payer } = account;
      if (typeof machine === "string") return { ...account, payer: { ...payer, machine } };
      const shares = new Map<string, Uint8Array>();
      for (let row = 0; row < owned.length; row++) {
        const label = owned[row] === 1 ? machine(keyAt(table, row), promptAt(table, row)) : undefined;
        if (label === undefined) continue;
        if (!shares.has(label)) shares.set(label, new Uint8Array(owned.length));
        shares.get(label)![row] = 1;
      }
      // The proxy's account explains misses even where it owns no call.
      if (shares.size === 0) return { ...account, owned: new Uint8Array(owned.length) };
      return Array.from(shares, ([label, rows]) => ({
        ...account,
        owned: rows,
        payer: { ...payer, machine: label },
      }));
    });
    return bill;
  }

  /** The proxy saw the requests themselves, so its cause for a miss beats a transcript's. */
  #explained(charge: Charge): Charge {
    if (!this.#wireMisses) {
      this.#wireMisses = new Map();
      for (const { table } of this.#accounts.filter(({ origin }) => isObserved(origin.path))) {
        for (let row = 0; row < rowCount(table); row++) {
          const { key, miss } = chargeAt(table, row);
          if (miss && miss.cause !== "unknown") this.#wireMisses.set(key, miss);
        }
      }
    }
    const miss = this.#wireMisses.size > 0 && this.#wireMisses.get(charge.key);
    return miss ? { ...charge, miss } : charge;
  }

  /** The accounts that have a call in the period, so that a report on one week passes over the rest. */
  #within({ range: { since, until } }: Wanted = { range: ALL_TIME }): Account[] {
    return this.#accounts.filter(({ table, owned }) =>
      owned.some((_, row) => timeAt(table, row) >= since && timeAt(table, row) < until),
    );
  }

  /** Visits transcript by transcript, and within one in the order of its calls. */
  each(visit: (charge: Charge, payer: Payer) => void, wanted?: Wanted): void {
    for (const { table, owned, payer } of this.#within(wanted)) {
      for (let row = 0; row < owned.length; row++)
        if (owned[row] === 1) visit(this.#explained(chargeAt(table, row)), payer);
    }
  }

  /** Like `each`, but in runs of like charges, each with its first. */
  eachRun(limitsOf: (first: Charge) => RunLimits, visit: RunVisit, wanted?: Wanted): void {
    for (const { table, owned, payer } of this.#within(wanted)) {
      for (let row = owned.indexOf(1); row >= 0 && row < owned.length;) {
        const first = chargeAt(table, row);
        const run = runAt(table, owned, row, limitsOf(first));
        visit(first, run, payer);
        row = run.end;
      }
    }
  }
}
