// Splits the bill into output, new input, carrying, and rewrites by their cause.
import { MISS_CAUSES } from "../core/misses.ts";
import { rewriteUsd, WEB_SEARCH_USD, writeUsd } from "../core/pricing.ts";
import { dearestFirst, type Share, type Spending } from "./spending.ts";

const REWRITE = "rewrite:";

export function costByCause(spending: Spending): Share[] {
  const rows = new Map<string, { -readonly [Key in keyof Share]: Share[Key] }>();
  const add = (key: string, name: string, tokens: number, usd: number): void => {
    const row = rows.get(key) ?? { key, name, tokens: 0, usd: 0, basis: "billed" };
    rows.set(key, row);
    row.tokens += tokens;
    row.usd += usd;
    if (key.startsWith(REWRITE)) row.count = (row.count ?? 0) + 1;
  };
  spending.each(({ usage, miss, webSearches }, prices) => {
    if (!prices) return;
    const rewritten = miss?.tokens ?? 0;
    const { usd } = rewriteUsd(rewritten, usage, prices);
    const fresh = usage.input + usage.write5m + usage.write1h - rewritten;
    add("carrying", "carrying (cache reads)", usage.read, (usage.read * prices.read) / 1e6);
    add("new-input", "new input", fresh, (usage.input * prices.input) / 1e6 + writeUsd(usage, prices) - usd);
    add("output", "output", usage.output, (usage.output * prices.output) / 1e6);
    if (miss) add(REWRITE + miss.cause, `rewrite: ${MISS_CAUSES[miss.cause]}`, rewritten, usd);
    if (webSearches > 0) add("web-search", "web searches", 0, webSearches * WEB_SEARCH_USD);
  });
  return dearestFirst([...rows.values()]);
}
