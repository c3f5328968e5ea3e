// Splits the bill into output, new input, carrying, refreshes, and rewrites by their cause.
import { REFRESH_AGENT, type Charge } from "../../core/billing/charge.ts";
import { MISS_CAUSES } from "../../core/billing/misses.ts";
import type { Prices } from "../../core/billing/models.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { rewriteUsd, usageUsd, WEB_SEARCH_USD } from "../../core/billing/pricing.ts";
import { dearestFirst, type BillShare, type Spending } from "../../sessions/billing/spending.ts";
import { freshUsd, outputUsd, readUsd } from "./token-costs.ts";

const REWRITE = "rewrite:";
const REFRESH = "refresh";

export class Causes {
  readonly #rows = new Map<string, { -readonly [Key in keyof BillShare]: BillShare[Key] }>();

  get rows(): BillShare[] {
    return dearestFirst([...this.#rows.values()]);
  }

  #add(key: string, name: string, tokens: number, usd: number): void {
    let row = this.#rows.get(key);
    if (!row) {
      row = { key, name, tokens: 0, usd: 0, basis: "billed" };
      this.#rows.set(key, row);
    }
    row.tokens += tokens;
    row.usd += usd;
    if (key.startsWith(REWRITE) || key === REFRESH) row.count = (row.count ?? 0) + 1;
  }

  add({ usage, miss, webSearches, agent }: Charge, prices: Prices | undefined): void {
    if (!prices) return;
    if (agent === REFRESH_AGENT)
      return this.#add(
        REFRESH,
        "cache refreshes",
        promptTokens(usage) + usage.output,
        usageUsd(usage, prices),
      );
    const rewritten = miss?.tokens ?? 0;
    const { usd } = rewriteUsd(rewritten, usage, prices);
    const fresh = usage.input + usage.write5m + usage.write1h - rewritten;
    this.#add("carrying", "carrying (cache reads)", usage.read, readUsd(usage, prices));
    this.#add("new-input", "new input", fresh, freshUsd(usage, prices) - usd);
    this.#add("output", "output", usage.output, outputUsd(usage, prices));
    if (miss) this.#add(REWRITE + miss.cause, `rewrite: ${MISS_CAUSES[miss.cause]}`, rewritten, usd);
    if (webSearches > 0) this.#add("web-search", "web searches", 0, webSearches * WEB_SEARCH_USD);
  }
}

export function costByCause(spending: Spending): BillShare[] {
  const causes = new Causes();
  spending.each((charge, prices) => causes.add(charge, prices));
  return causes.rows;
}
