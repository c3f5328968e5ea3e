// The charges that a report covers, with their prices, and sums of them.
import { QUARTER_MS, type Calendar, type Range } from "../../base/calendar.ts";
import { once } from "../../base/remember.ts";
import type { Charge } from "../../core/billing/charge.ts";
import type { ModelTable, Prices } from "../../core/billing/models.ts";
import { chargeUsd, pricesFor, recordedPrices } from "../../core/billing/pricing.ts";
import type { RunLimits } from "../../store/billing/charge-table.ts";
import type { Machine, Pool } from "../machines/pool.ts";
import { matchesProject } from "../projects.ts";
import { Bill, type Charges, type Payer } from "./bill.ts";
import type { History } from "./history.ts";

export interface Scope {
  readonly models: ModelTable;
  readonly calendar: Calendar;
  readonly range: Range;
  readonly project?: string | undefined;
  readonly client?: string | undefined;
  /** Leaves out a teammate's machines. */
  readonly ownOnly?: boolean | undefined;
}

/** Charges can be added up while they share their prices, their quarter of an hour, and their side of the range's ends. */
export function runLimitsOf({ at, model }: Charge, models: ModelTable, range: Range): RunLimits {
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

export type Visit = (charge: Charge, prices: Prices | undefined, payer: Payer) => void;

export class Spending {
  readonly history: History;
  readonly scope: Scope;
  /** Set if the charges are those of several machines. */
  readonly pool: Pool | undefined;
  readonly #bill: () => Charges;
  /** Charges come transcript by transcript, so one answer serves many. */
  #asked: { readonly payer: Payer; readonly matches: boolean } | undefined;

  /** The bill is made when it is first needed, since a list of sessions does without. */
  constructor(
    history: History,
    scope: Scope,
    bill: () => Charges = once(() => new Bill(history.batches)),
    pool?: Pool,
  ) {
    this.pool = pool;
    this.history = history;
    this.scope = scope;
    this.#bill = bill;
  }

  narrowed(scope: Partial<Scope>): Spending {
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
    return pricesFor(usage, this.scope.models(model), terms, at);
  }

  /** Visits each charge once, transcript by transcript. `prices` is undefined if neither lagan nor the client has priced it. */
  each(visit: Visit): void {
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
      (first) => runLimitsOf(first, models, range),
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

export class Tally {
  #requests = 0;
  #input = 0;
  #output = 0;
  #write = 0;
  #read = 0;
  #usd = 0;
  #priced = 0;
  #unpriced = 0;

  add({ usage, request, webSearches }: Charge, prices: Prices | undefined, count = 1): void {
    if (request) this.#requests += count;
    this.#input += usage.input;
    this.#output += usage.output;
    this.#write += usage.write5m + usage.write1h;
    this.#read += usage.read;
    if (prices) {
      this.#usd += chargeUsd({ usage, webSearches }, prices);
      this.#priced++;
    } else this.#unpriced += count;
  }

  get totals(): Totals {
    return {
      requests: this.#requests,
      inputTokens: this.#input,
      outputTokens: this.#output,
      cacheWriteTokens: this.#write,
      cacheReadTokens: this.#read,
      usd: this.#priced === 0 && this.#unpriced > 0 ? null : this.#usd,
      unpricedRequests: this.#unpriced,
    };
  }
}

export function sumOfTotals(parts: readonly Totals[]): Totals {
  const sum = (field: keyof Totals): number => parts.reduce((total, part) => total + (part[field] ?? 0), 0);
  return {
    requests: sum("requests"),
    inputTokens: sum("inputTokens"),
    outputTokens: sum("outputTokens"),
    cacheWriteTokens: sum("cacheWriteTokens"),
    cacheReadTokens: sum("cacheReadTokens"),
    usd: parts.length > 0 && parts.every(({ usd }) => usd === null) ? null : sum("usd"),
    unpricedRequests: sum("unpricedRequests"),
  };
}

/** A part of the bill that is not a set of whole requests. */
export interface Share {
  readonly key: string;
  readonly name: string;
  /** Billed tokens: a token that is read 100 times counts 100 times. */
  readonly tokens: number;
  readonly usd: number;
  readonly basis: "billed" | "estimated" | "residual";
  /** How many misses, or refreshes. */
  readonly count?: number;
  readonly parts?: readonly Share[];
}

export const dearestFirst = <T extends { readonly usd: number | null }>(rows: readonly T[]): T[] =>
  rows.toSorted((a, b) => (b.usd ?? 0) - (a.usd ?? 0));
