// Writes src/core/billing/listed-prices.ts from the @pydantic/genai-prices package. The build runs it.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { findProvider } from "@pydantic/genai-prices";

const target = new URL("../src/core/billing/listed-prices.ts", import.meta.url);

/** Each maker's own prices, for the models that a coding agent can run on. Of two that list a model, the first counts. */
const MAKERS = {
  anthropic: /^claude-(?:3-|[a-z]+-\d)/,
  openai:
    /^(?:gpt-(?:4\.1|4o|[5-9])|o[134]|codex)(?!.*(?:image|audio|realtime|tts|transcribe|search|[:]|\.ft-|-\d{4}-))/,
  deepseek: /^deepseek-(?:flash|v[3-9])/,
  google: /^gemini-[2-9]/,
  moonshotai: /^kimi-/,
  zai: /^glm-/,
  zhipuai: /^glm-(?:4\.|[5-9])/,
  minimax: /^minimax-m/,
  "x-ai": /^grok-(?!2)/,
  mistral: /^(?:codestral|devstral|magistral|mistral-(?:large|medium|small))/,
  meta: /^muse-/,
  cohere: /^command-a/,
  cursor: /^composer-/,
};
const NOT_FOR_AGENTS = /image|audio|voice|vox|tts|live|embed|guard|sonar|:/;
const LEAST_WINDOW_TOKENS = 128_000;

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

/** The names that the source gives a model in full. Its patterns would also match versions that it does not know. */
function namesIn(match) {
  if (match.or) return match.or.flatMap(namesIn);
  const name = match.equals ?? match.starts_with;
  return name && !/[/:]|-$/.test(name) ? [name.toLowerCase()] : [];
}

const isForAgents = ({ id, prices }) =>
  !NOT_FOR_AGENTS.test(id) &&
  (Array.isArray(prices) ? prices : [{ prices }]).every(
    (period) => period.prices.input_mtok && period.prices.output_mtok,
  );

const listings = new Map();
const aliases = new Map();
const isKnown = (name) => listings.has(name) || aliases.has(name);
for (const [providerId, wanted] of Object.entries(MAKERS)) {
  for (const model of findProvider({ providerId }).models) {
    const hasOwnSpellings = providerId === "anthropic" || providerId === "openai";
    const id = hasOwnSpellings ? model.id.replace(/-latest$/, "") : model.id.toLowerCase();
    if (!wanted.test(id) || listings.has(id) || !isForAgents(model)) continue;
    listings.set(id, listingOf(model));
    aliases.delete(id);
    if (hasOwnSpellings) continue;
    for (const name of namesIn(model.match)) if (!isKnown(name)) aliases.set(name, id);
  }
}
// For makers that the source does not list, such as Qwen's, OpenRouter's price under OpenRouter's name.
for (const model of findProvider({ providerId: "openrouter" }).models) {
  const [, name] = /^(?!anthropic|openai)[a-z][^/]*\/(.+)$/.exec(model.id) ?? [];
  // It gives no window for some.
  const fits = model.context_window >= LEAST_WINDOW_TOKENS || /qwen3.*coder|mimo|glm/.test(model.id);
  if (name && !isKnown(name) && isForAgents(model) && fits) listings.set(model.id, listingOf(model));
}

const linesOf = (table) =>
  [...table].map(([id, value]) => `  ${JSON.stringify(id)}: ${JSON.stringify(value)},`).join("\n");
const text = `// Made by scripts/generate-prices.mjs from @pydantic/genai-prices (MIT). Corrections go in price-corrections.ts.
import type { Listing } from "./price-corrections.ts";

// prettier-ignore
export const LISTED: Readonly<Record<string, Listing>> = {
${linesOf(listings)}
};

// prettier-ignore
export const ALSO_LISTED_AS: Readonly<Record<string, string>> = {
${linesOf(aliases)}
};
`;
if (!existsSync(target) || readFileSync(target, "utf8") !== text) writeFileSync(target, text);
