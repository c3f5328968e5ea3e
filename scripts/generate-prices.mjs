// Writes src/core/billing/listed-prices.ts from the @pydantic/genai-prices package. The build runs it.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { findProvider } from "@pydantic/genai-prices";

const target = new URL("../src/core/billing/listed-prices.ts", import.meta.url);

/** The models that a coding agent can run on. */
const WANTED = {
  anthropic: /^claude-(?:3-|[a-z]+-\d)/,
  openai:
    /^(?:gpt-(?:4\.1|4o|[5-9])|o[134]|codex)(?!.*(?:image|audio|realtime|tts|transcribe|search|[:]|\.ft-|-\d{4}-))/,
  deepseek: /^deepseek-(?:flash|v[4-9])/,
};

const baseOf = (price) => price?.base ?? price;
const topOf = (price) => price?.tiers?.at(-1)?.price ?? baseOf(price);

/** Input, output, short write, long write, read. Where writes have a fee, OpenAI's long ones cost twice the short. */
function rowOf(prices, pick) {
  const input = pick(prices.input_mtok);
  const write = pick(prices.cache_write_mtok);
  const longWrite = pick(prices.cache_write_1h_mtok) ?? (write === undefined ? input : write * 2);
  return [input, pick(prices.output_mtok), write ?? input, longWrite, pick(prices.cache_read_mtok) ?? input];
}

function listingOf(model) {
  const all = Array.isArray(model.prices) ? model.prices : [{ prices: model.prices }];
  // Prices by the hour are a rule of the provider's, which models.ts has.
  const dated = all.filter(({ constraint }) => !constraint || constraint.start_date);
  const periods = dated.map(({ prices }, i) => {
    const aboveTokens = prices.input_mtok.tiers?.at(-1)?.start;
    return {
      until: dated[i + 1]?.constraint.start_date,
      prices: rowOf(prices, baseOf),
      long: aboveTokens && [Math.round(aboveTokens / 1000) * 1000, rowOf(prices, topOf)],
    };
  });
  const fast = model.price_variants?.findLast(({ when }) => when.service_tier === "priority")?.prices
    .input_mtok;
  return { periods, fastFactor: fast && Number((baseOf(fast) / periods.at(-1).prices[0]).toFixed(3)) };
}

const lines = Object.entries(WANTED).flatMap(([providerId, wanted]) =>
  findProvider({ providerId })
    .models.filter(({ id }) => wanted.test(id))
    .map(
      (model) =>
        `  ${JSON.stringify(model.id.replace(/-latest$/, ""))}: ${JSON.stringify(listingOf(model))},`,
    ),
);
const text = `// Made by scripts/generate-prices.mjs from @pydantic/genai-prices (MIT). Corrections go in price-corrections.ts.
import type { Listing } from "./price-corrections.ts";

// prettier-ignore
export const LISTED: Readonly<Record<string, Listing>> = {
${lines.join("\n")}
};
`;
if (!existsSync(target) || readFileSync(target, "utf8") !== text) writeFileSync(target, text);
