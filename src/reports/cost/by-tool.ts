// Splits the bill by what the requests carried, for `cost --by tool`.
//
// A block of text, such as a tool's result, is sent again with every later request, and is paid for each time. So a
// file that was read early in a session of 100 requests is charged for one write and up to 99 cache reads. The bill
// says only how many tokens each request read and wrote, and the transcript says which blocks those were:
//
// 1. Every request's prompt is noted as unplaced, under its transcript. Output and web searches need no transcript.
// 2. Each transcript gives a layout for each era, the span between two compactions (see tool-layout.ts).
//    `carryingCosts` divides the prompts of the era's requests among its blocks, which places those requests.
// 3. A block's cost goes to a row and a part of it, such as "Read" and a file's path.
//
// Requests that are still unplaced go to the row "no transcript", so the rows always add up to the bill.
import { getOrInsert, sumBy } from "../../base/lists.ts";
import { isThere } from "../../sessions/find.ts";
import { apportion } from "../../base/apportion.ts";
import { unlessFault } from "../../base/errors.ts";
import { carryingCosts, type Carried, type PromptBill } from "../../core/billing/carrying.ts";
import { usageUsd, WEB_SEARCH_USD } from "../../core/billing/pricing.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import { dearestFirst, type BillShare, type Spending } from "../../sessions/billing/spending.ts";
import { whyNotShown } from "../../sessions/open.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { freshUsd, outputUsd, readUsd } from "./token-costs.ts";
import { toolLayouts, type EraLayout } from "./tool-layout.ts";

/** The prompts of one transcript's requests, by the key of their charge. `step` is set when one is placed. */
type Unplaced = Map<number, PromptBill & { step: number; readonly agent: string }>;

/** The rows that are not estimates. A residual is a billed figure less the estimates inside it. */
const BASES: ReadonlyMap<string, BillShare["basis"]> = new Map([
  ["output", "billed"],
  ["web searches", "billed"],
  ["no transcript", "billed"],
  ["fixed prefix", "residual"],
  ["unattributed", "residual"],
]);

const newParts = (): Map<string, Carried> => new Map();
const newSum = (): Carried => ({ tokens: 0, usd: 0 });

/** The report's rows as they add up. Each has parts, and the part "" holds what belongs to no file or command. */
class ToolRows {
  readonly #rows = new Map<string, Map<string, Carried>>();

  add(name: string, part: string, tokens: number, usd: number): void {
    if (tokens <= 0 && usd <= 0) return;
    const sum = getOrInsert(getOrInsert(this.#rows, name, newParts), part, newSum);
    sum.tokens += tokens;
    sum.usd += usd;
  }

  /** The dearest first. Tokens are rounded so that parts add up to their row, and rows to the total. */
  list(): BillShare[] {
    const exact = Array.from(this.#rows.values(), (parts) => sumBy(parts.values(), ({ tokens }) => tokens));
    const rowTokens = apportion(Math.round(sumBy(exact, (tokens) => tokens)), exact);
    const rows = Array.from(this.#rows, ([name, sums], i): BillShare => {
      const basis = BASES.get(name) ?? "estimated";
      const exactParts = Array.from(sums.values(), ({ tokens }) => tokens);
      const partTokens = apportion(rowTokens[i]!, exactParts);
      const parts = Array.from(sums, ([key, { usd }], j) => ({
        key,
        name: key || "other",
        tokens: partTokens[j]!,
        usd,
        basis,
      }));
      const row = { key: name, name, tokens: rowTokens[i]!, usd: sumBy(parts, ({ usd }) => usd), basis };
      return parts.some(({ key }) => key !== "") ? { ...row, parts: dearestFirst(parts) } : row;
    });
    return dearestFirst(rows);
  }
}

/** Takes the era's requests out of `unplaced`, and adds what each block cost in them to `rows`. */
function placeEra(era: EraLayout, unplaced: Unplaced, rows: ToolRows): void {
  const bills: PromptBill[] = [];
  era.passes.keys.forEach((key, i) => {
    const bill = unplaced.get(key);
    if (!bill) return;
    unplaced.delete(key);
    bill.step = era.passes.steps[i]!;
    bills.push(bill);
  });
  const { prefix, unattributed, blocks: blockCosts } = carryingCosts(era, bills);
  rows.add("fixed prefix", "", prefix.tokens, prefix.usd);
  rows.add("unattributed", "", unattributed.tokens, unattributed.usd);
  // A block that shows several files has a share for each.
  const { blocks, subjects, weights } = era.shares;
  weights.forEach((weight, i) => {
    const { tokens, usd } = blockCosts[blocks[i]!]!;
    const subject = era.subjects[subjects[i]!]!;
    rows.add(subject[0], subject[1], tokens * weight, usd * weight);
  });
}

export function costByTool(spending: Spending, workspace: Workspace, progress?: Progress): BillShare[] {
  const rows = new ToolRows();
  const files = new Map<string, Unplaced>();
  spending.each(({ key, usage, agent, webSearches }, prices, { path }) => {
    if (!prices) return;
    rows.add("output", "", usage.output, outputUsd(usage, prices));
    rows.add("web searches", "", 0, webSearches * WEB_SEARCH_USD);
    if (path === "")
      return rows.add(
        "no transcript",
        "on another machine",
        promptTokens(usage),
        usageUsd({ ...usage, output: 0 }, prices),
      );
    getOrInsert(files, path, () => new Map()).set(key, {
      step: 0,
      agent,
      readTokens: usage.read,
      readUsd: readUsd(usage, prices),
      freshTokens: promptTokens(usage) - usage.read,
      freshUsd: freshUsd(usage, prices),
    });
  });
  const layouts = toolLayouts(workspace);
  for (const [i, [file, unplaced]] of [...files].entries()) {
    const isDeleted = !isThere(file);
    const eras = isDeleted ? undefined : unlessFault(() => layouts.of(file));
    for (const era of eras ?? []) placeEra(era, unplaced, rows);
    for (const bill of unplaced.values()) {
      let why = isDeleted ? "deleted" : "unreadable";
      if (eras) why = bill.agent === "main" ? whyNotShown(file) : bill.agent;
      rows.add("no transcript", why, bill.readTokens + bill.freshTokens, bill.readUsd + bill.freshUsd);
    }
    progress?.(i + 1, files.size);
  }
  layouts.save();
  return rows.list();
}
