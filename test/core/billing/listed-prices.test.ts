// Where lagan's prices differ from their source. When the source catches up, a correction must go.
import { calcPrice } from "@pydantic/genai-prices";
import { expect, test } from "vitest";
import { LISTED } from "../../../src/core/billing/listed-prices.ts";
import { modelTable } from "../../../src/core/billing/models.ts";
import { CORRECTIONS, PRICED_AS } from "../../../src/core/billing/price-corrections.ts";
import { listUsd } from "../../../src/core/billing/pricing.ts";
import { STANDARD_TERMS } from "../../../src/core/billing/usage.ts";

test("each correction adds something that the source lacks", () => {
  const differences = Object.entries(CORRECTIONS).map(([id, correction]) => {
    const listed = LISTED[id];
    const fields = Object.entries(correction).filter(
      ([name, value]) => JSON.stringify(listed?.[name as "periods"]) !== JSON.stringify(value),
    );
    return `${id}: ${listed ? fields.map(([name]) => name).join() || "NOTHING" : "not listed"}`;
  });
  expect(differences).toMatchInlineSnapshot(`
    [
      "claude-fable-5-2: not listed",
      "claude-opus-5-6: not listed",
      "claude-sonnet-5-6: not listed",
      "claude-opus-5-5: fastFactor",
      "claude-opus-5: fastFactor",
      "claude-opus-4-8: fastFactor",
      "claude-opus-4-7: fastFactor",
      "claude-opus-4-6: fastFactor",
      "claude-sonnet-4-0: periods",
      "gpt-6.3-astra: not listed",
      "gpt-6.2-astra: not listed",
      "gpt-6.2-sol: not listed",
      "gpt-6.1-terra: not listed",
    ]
  `);
  expect(Object.keys(PRICED_AS).filter((id) => id in LISTED)).toEqual([]);
});

/** Undefined where the source finds the maker by itself. */
function sellerOf(model: string): string | undefined {
  if (model.includes("/")) return "openrouter";
  if (/^glm-(?:4\.6v|5\.[23])/.test(model)) return "zai";
  return /^(?:gpt|codex|o\d)/.test(model) ? "openai" : undefined;
}

test("every other request costs what the source's own calculator says, but for those corrections and DeepSeek's weekends", () => {
  const differing = new Set<string>();
  for (const model of Object.keys(LISTED))
    for (const time of ["2026-02-02T12:00Z", "2026-08-03T12:00Z", "2026-12-25T02:00Z", "2026-12-26T02:00Z"])
      for (const input of [1000, 300_000]) {
        const usage = { input, output: 500, read: 2000, write5m: 0, write1h: 0 };
        const ours = listUsd(
          { usage, model, at: Date.parse(time), terms: STANDARD_TERMS, webSearches: 0 },
          modelTable(),
        )!;
        const tokens = { input_tokens: input + 2000, cache_read_tokens: 2000, output_tokens: 500 };
        const when = {
          timestamp: new Date(time),
          providerId: sellerOf(model),
        };
        const spelled = [
          model,
          `${model}-latest`,
          `${model}-20240229`,
          `${model}-20240307`,
          model.replace(/-3-1$/, ""),
        ];
        const theirs = spelled.map((id) => calcPrice(tokens, id, when)).find(Boolean)?.total_price ?? 0;
        if (Math.abs(ours / theirs - 1) > 1e-9)
          differing.add(model.startsWith("deepseek") ? `${model} at ${time}` : model);
      }
  expect([...differing]).toMatchInlineSnapshot(`
    [
      "claude-sonnet-4-0",
      "deepseek-flash at 2026-12-26T02:00Z",
      "deepseek-v4-flash at 2026-12-26T02:00Z",
      "deepseek-v4-pro at 2026-12-26T02:00Z",
    ]
  `);
});
