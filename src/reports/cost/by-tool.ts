// Splits the bill by what the requests carried. This reads each transcript whole.
import { isThere } from "../../sessions/find.ts";
import { apportion } from "../../base/apportion.ts";
import { recovering } from "../../base/errors.ts";
import { carryingCosts, type Carried, type PromptBill } from "../../core/billing/carrying.ts";
import { chargeKey } from "../../core/billing/charge.ts";
import { usdOf, WEB_SEARCH_USD, writeUsd } from "../../core/billing/pricing.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { sharesAmong } from "../../core/conversation/call-files.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import { dearestFirst, type Share, type Spending } from "../../sessions/billing/spending.ts";
import { openFile, whyNotShown } from "../../sessions/open.ts";

type Unplaced = Map<number, Omit<PromptBill, "step"> & { readonly agent: string }>;

const BASES: ReadonlyMap<string, Share["basis"]> = new Map([
  ["output", "billed"],
  ["web searches", "billed"],
  ["no transcript", "billed"],
  ["fixed prefix", "residual"],
  ["unattributed", "residual"],
]);

function namesOf({ kind, label }: Block): readonly [string, string] {
  if (kind === "injected" || kind === "log") return ["injected context", label];
  return [kind === "thinking" ? "thinking" : "conversation", ""];
}

class Shares {
  readonly #rows = new Map<string, Map<string, Carried>>();

  add(name: string, part: string, { tokens, usd }: Carried): void {
    if (tokens <= 0 && usd <= 0) return;
    const parts = this.#rows.get(name) ?? new Map<string, Carried>();
    const sum = parts.get(part) ?? { tokens: 0, usd: 0 };
    this.#rows.set(name, parts.set(part, { tokens: sum.tokens + tokens, usd: sum.usd + usd }));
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

/** Moves each request that the transcript shows out of `unplaced`, and into `shares`. */
function place(file: string, unplaced: Unplaced, shares: Shares, { scope }: Spending): void {
  for (const { conversation, prefixTokens, figuresOnly } of openFile(file, scope.models).eras("all")) {
    if (figuresOnly) continue;
    const bills = conversation.calls.flatMap((call, i) =>
      (call?.passes ?? []).flatMap((_, pass) => {
        const key = chargeKey(call!.id, pass);
        const bill = unplaced.get(key);
        unplaced.delete(key);
        return bill ? [{ ...bill, step: i + 1 }] : [];
      }),
    );
    const costs = carryingCosts(conversation, prefixTokens, bills);
    shares.add("fixed prefix", "", costs.prefix);
    shares.add("unattributed", "", costs.unattributed);
    const subjectsOf = sharesAmong(conversation.blocks);
    for (const [i, block] of conversation.blocks.entries()) {
      const { tokens, usd } = costs.blocks[i]!;
      if (!block.call) shares.add(...namesOf(block), { tokens, usd });
      else
        for (const { name, weight } of subjectsOf(block))
          shares.add(block.call.name, name, { tokens: tokens * weight, usd: usd * weight });
    }
  }
}

export function costByTool(spending: Spending, progress?: Progress): Share[] {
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
  for (const [i, [file, unplaced]] of [...files].entries()) {
    let why = isThere(file) ? undefined : "deleted";
    if (!why)
      recovering(
        () => place(file, unplaced, shares, spending),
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
  return shares.list();
}
