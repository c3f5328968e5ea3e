// Splits the bill by what the requests carried. A transcript that has changed is read whole.
import { isThere } from "../../sessions/find.ts";
import { apportion } from "../../base/apportion.ts";
import { recovering } from "../../base/errors.ts";
import { carryingCosts, type Carried, type PromptBill } from "../../core/billing/carrying.ts";
import { usdOf, WEB_SEARCH_USD, writeUsd } from "../../core/billing/pricing.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import { dearestFirst, type Share, type Spending } from "../../sessions/billing/spending.ts";
import { whyNotShown } from "../../sessions/open.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { toolLayouts, type EraLayout } from "./tool-layout.ts";

type Unplaced = Map<number, Omit<PromptBill, "step"> & { readonly agent: string }>;

const BASES: ReadonlyMap<string, Share["basis"]> = new Map([
  ["output", "billed"],
  ["web searches", "billed"],
  ["no transcript", "billed"],
  ["fixed prefix", "residual"],
  ["unattributed", "residual"],
]);

class Shares {
  readonly #rows = new Map<string, Map<string, Carried>>();

  add(name: string, part: string, { tokens, usd }: Carried): void {
    if (tokens <= 0 && usd <= 0) return;
    let parts = this.#rows.get(name);
    if (!parts) this.#rows.set(name, (parts = new Map<string, Carried>()));
    let sum = parts.get(part);
    if (!sum) parts.set(part, (sum = { tokens: 0, usd: 0 }));
    sum.tokens += tokens;
    sum.usd += usd;
  }

  list(): Share[] {
    const sum = (parts: Iterable<Carried>, field: keyof Carried): number =>
      [...parts].reduce((total, part) => total + part[field], 0);
    const exact = [...this.#rows.values()].map((parts) => sum(parts.values(), "tokens"));
    const tokens = apportion(Math.round(exact.reduce((a, b) => a + b, 0)), exact);
    const rows = [...this.#rows].map(([name, parts], i): Share => {
      const basis = BASES.get(name) ?? "estimated";
      const shares = apportion(
        tokens[i]!,
        [...parts.values()].map((part) => part.tokens),
      );
      const children = [...parts].map(([part, { usd }], j): Share => ({
        key: part,
        name: part || "other",
        tokens: shares[j]!,
        usd,
        basis,
      }));
      const named = children.some(({ key }) => key !== "");
      return {
        key: name,
        name,
        tokens: tokens[i]!,
        usd: sum(parts.values(), "usd"),
        basis,
        ...(named && { parts: dearestFirst(children) }),
      };
    });
    return dearestFirst(rows);
  }
}

/** Moves each request that the era shows out of `unplaced`, and into `shares`. */
function place(era: EraLayout, unplaced: Unplaced, shares: Shares): void {
  const bills: PromptBill[] = [];
  era.passes.keys.forEach((key, i) => {
    const bill = unplaced.get(key);
    if (!bill) return;
    unplaced.delete(key);
    const { readTokens, readUsd, freshTokens, freshUsd } = bill;
    bills.push({ step: era.passes.steps[i]!, readTokens, readUsd, freshTokens, freshUsd });
  });
  const costs = carryingCosts(era, bills);
  shares.add("fixed prefix", "", costs.prefix);
  shares.add("unattributed", "", costs.unattributed);
  const { blocks, subjects, weights } = era.shares;
  weights.forEach((weight, i) => {
    const { tokens, usd } = costs.blocks[blocks[i]!]!;
    const subject = era.subjects[subjects[i]!]!;
    shares.add(subject[0], subject[1], { tokens: tokens * weight, usd: usd * weight });
  });
}

export function costByTool(spending: Spending, workspace: Workspace, progress?: Progress): Share[] {
  const shares = new Shares();
  const files = new Map<string, Unplaced>();
  spending.each(({ key, usage, agent, webSearches }, prices, payer) => {
    if (!prices) return;
    shares.add("output", "", { tokens: usage.output, usd: (usage.output * prices.output) / 1e6 });
    shares.add("web searches", "", { tokens: 0, usd: webSearches * WEB_SEARCH_USD });
    if (payer.path === "")
      return shares.add("no transcript", "on another machine", {
        tokens: promptTokens(usage),
        usd: usdOf({ ...usage, output: 0 }, prices),
      });
    if (!files.has(payer.path)) files.set(payer.path, new Map());
    files.get(payer.path)!.set(key, {
      agent,
      readTokens: usage.read,
      readUsd: (usage.read * prices.read) / 1e6,
      freshTokens: promptTokens(usage) - usage.read,
      freshUsd: (usage.input * prices.input) / 1e6 + writeUsd(usage, prices),
    });
  });
  const layouts = toolLayouts(workspace);
  for (const [i, [file, unplaced]] of [...files].entries()) {
    let why = isThere(file) ? undefined : "deleted";
    if (!why)
      recovering(
        () => layouts.of(file).forEach((era) => place(era, unplaced, shares)),
        () => (why = "unreadable"),
      );
    for (const { agent, readTokens, readUsd, freshTokens, freshUsd } of unplaced.values()) {
      shares.add("no transcript", why ?? (agent !== "main" ? agent : whyNotShown(file)), {
        tokens: readTokens + freshTokens,
        usd: readUsd + freshUsd,
      });
    }
    progress?.(i + 1, files.size);
  }
  layouts.save();
  return shares.list();
}
