// The charges that a report covers, with their prices, and sums of them.
import { QUARTER_MS, type Calendar, type TimeRange } from "../../base/calendar.ts";
import { sumBy } from "../../base/lists.ts";
import { once } from "../../base/remember.ts";
import type { Charge } from "../../core/billing/charge.ts";
import type { ModelTable, Prices } from "../../core/billing/models.ts";
import { chargeUsd, findPassPrices, recordedPrices } from "../../core/billing/pricing.ts";
import type { RunLimits } from "../../store/billing/charge-table.ts";
import type { Machine, Pool } from "../machines/pool.ts";
import { matchesProject } from "../projects.ts";
import { Bill, type Charges, type Payer } from "./bill.ts";
import type { History } from "./history.ts";

export interface SpendingScope {
  readonly models: ModelTable;
  readonly calendar: Calendar;
  readonly range: TimeRange;
  readonly project?: string | undefined;
  readonly client?: string | undefined;
  /** Leaves out a teammate's machines. */
  readonly ownOnly?: boolean | undefined;
}

/** Charges can be added up while they share their prices, their quarter of an hour, and their side of the range's ends. */
export function findRunLimits({ at, model }: Charge, models: ModelTable, range: TimeRange): RunLimits {
  let since = at - (at % QUARTER_MS);
  let until = since + QUARTER_MS;
  for (const edge of [range.since, range.until]) {
    if (edge <= at) since = Math.max(since, edge);
    else until = Math.min(until, edge);
  }
  const { longContext, earlier } = models(model);
  const tier = (earlier?.find((period) => at < period.until) ?? { longContext }).longContext;
  return { since, until, tierTokens: tier?.aboveTokens ?? Infinity };
}

export class Spending {
  readonly history: History;
  readonly scope: SpendingScope;
  /** Set if the charges are those of several machines. */
  readonly pool: Pool | undefined;
  readonly #bill: () => Charges;
  /** Whether the last payer is in the project. Charges come transcript by transcript, so one answer serves many. */
  #asked: { readonly payer: Payer; readonly matches: boolean } | undefined;

  /** The bill is made when it is first needed, since a list of sessions does without. */
  constructor(
    history: History,
    scope: SpendingScope,
    bill: () => Charges = once(() => new Bill(history.batches)),
    pool?: Pool,
  ) {
    this.pool = pool;
    this.history = history;
    this.scope = scope;
    this.#bill = bill;
  }

  narrowed(scope: Partial<SpendingScope>): Spending {
    return new Spending(this.history, { ...this.scope, ...scope }, this.#bill, this.pool);
  }

  /** The machines that it covers. Undefined with no shared folder. */
  get machines(): readonly Machine[] | undefined {
    return this.pool?.machines.filter(({ own }) => own || !this.scope.ownOnly);
  }

  #inProject(payer: Payer): boolean {
    if (payer !== this.#asked?.payer)
      this.#asked = { payer, matches: matchesProject(payer.folder || payer.project, this.scope.project) };
    return this.#asked.matches;
  }

  #covers({ at }: Charge, payer: Payer): boolean {
    const { range, project, client } = this.scope;
    if (client !== undefined && payer.client !== client) return false;
    return at >= range.since && at < range.until && (project === undefined || this.#inProject(payer));
  }

  #listPrices({ usage, model, terms, at }: Charge): Prices | undefined {
    return findPassPrices(usage, this.scope.models(model), terms, at);
  }

  /** Visits each charge once, transcript by transcript. `prices` is undefined if neither lagan nor the client has priced it. */
  each(visit: (charge: Charge, prices: Prices | undefined, payer: Payer) => void): void {
    this.#bill().each((charge, payer) => {
      if (this.#covers(charge, payer))
        visit(charge, this.#listPrices(charge) ?? recordedPrices(charge), payer);
    }, this.scope);
  }

  /**
   * For sums alone, and several times faster: charges that share their prices and their quarter of an
   * hour, and so their day in any zone, come as one. Its other fields are those of the first.
   */
  eachSum(visit: (sum: Charge, count: number, prices: Prices | undefined, payer: Payer) => void): void {
    const { models, range } = this.scope;
    this.#bill().eachRun(
      (first) => findRunLimits(first, models, range),
      (first, { usage, webSearches, recordedUsd, count }, payer) => {
        if (!this.#covers(first, payer)) return;
        const sum = { ...first, usage, webSearches, recordedUsd };
        visit(sum, count, this.#listPrices(first) ?? recordedPrices(sum), payer);
      },
      this.scope,
    );
  }
}

export interface Totals {
  readonly requests: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly cacheWriteTokens: number;
  readonly cacheReadTokens: number;
  /** At list prices, for the priced models alone. Null if all of it is unpriced. */
  readonly usd: number | null;
  readonly unpricedRequests: number;
}

const NO_TOTALS = {
  requests: 0,
  inputTokens: 0,
  outputTokens: 0,
  cacheWriteTokens: 0,
  cacheReadTokens: 0,
  usd: 0,
  unpricedRequests: 0,
};

/** Adds up charges. */
export class ChargeTally {
  readonly #sums = { ...NO_TOTALS };
  #hasPrices = false;

  add({ usage, request, webSearches }: Charge, prices: Prices | undefined, count = 1): void {
    const sums = this.#sums;
    if (request) sums.requests += count;
    sums.inputTokens += usage.input;
    sums.outputTokens += usage.output;
    sums.cacheWriteTokens += usage.write5m + usage.write1h;
    sums.cacheReadTokens += usage.read;
    if (prices) sums.usd += chargeUsd({ usage, webSearches }, prices);
    else sums.unpricedRequests += count;
    this.#hasPrices ||= prices !== undefined;
  }

  get totals(): Totals {
    const { usd, unpricedRequests } = this.#sums;
    return { ...this.#sums, usd: this.#hasPrices || unpricedRequests === 0 ? usd : null };
  }
}

export function sumOfTotals(parts: readonly Totals[]): Totals {
  const sums = { ...NO_TOTALS };
  for (const field of Object.keys(sums) as (keyof Totals)[])
    sums[field] = sumBy(parts, (part) => part[field] ?? 0);
  return parts.length > 0 && parts.every(({ usd }) => usd === null) ? { ...sums, usd: null } : sums;
}

/** A part of the bill that is not a set of whole requests. */
export interface BillShare {
  readonly key: string;
  readonly name: string;
  /** Billed tokens: a token that is read 100 times counts 100 times. */
  readonly tokens: number;
  readonly usd: number;
  readonly basis: "billed" | "estimated" | "residual";
  /** How many misses, or refreshes. */
  readonly count?: number;
  readonly parts?: readonly BillShare[];
}

export const dearestFirst = <T extends { readonly usd: number | null }>(rows: readonly T[]): T[] =>
  rows.toSorted((a, b) => (b.usd ?? 0) - (a.usd ?? 0));
