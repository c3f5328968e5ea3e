// What billed tokens cost.
import type { Conversation } from "../conversation/conversation.ts";
import type { Charge } from "./charge.ts";
import { findListPrices, scaled, type Model, type ModelTable, type Prices } from "./models.ts";
import { promptTokens, STANDARD_TERMS, type ServiceTerms, type Usage } from "./usage.ts";

const BATCH_FACTOR = 0.5;
const ULTRAFAST_FACTOR = 6;
export const WEB_SEARCH_USD = 0.01;

/** What a request's terms multiply the list prices by. Undefined for fast mode on a model that has no price for it. */
function priceFactor(model: Model, { fast, ultrafast, regional, batch }: ServiceTerms): number | undefined {
  const fastFactor = ultrafast ? ULTRAFAST_FACTOR : model.fastFactor;
  const speed = fast ? fastFactor : 1;
  return speed && speed * (regional ? model.regionalFactor : 1) * (batch ? BATCH_FACTOR : 1);
}

/** The prices of one pass, under its terms. Undefined if the model, or its fast mode, is unpriced. */
export function findPassPrices(
  usage: Usage,
  model: Model,
  terms = STANDARD_TERMS,
  at = Infinity,
): Prices | undefined {
  const list = findListPrices(model, promptTokens(usage), at);
  const factor = priceFactor(model, terms);
  if (!list || factor === undefined) return undefined;
  return factor === 1 ? list : scaled(list, factor);
}

/** The model as the next request would pay for it: under the terms, such as fast mode, of the conversation's last. */
export function modelInUse({ model, calls }: Pick<Conversation, "model" | "calls">): Model {
  const factor = priceFactor(model, calls.findLast(Boolean)?.terms ?? STANDARD_TERMS);
  const { prices, longContext } = model;
  if (factor === 1 || !prices) return model;
  if (factor === undefined) return { ...model, prices: undefined, longContext: undefined };
  return {
    ...model,
    prices: scaled(prices, factor),
    longContext: longContext && { ...longContext, prices: scaled(longContext.prices, factor) },
  };
}

/** What a pass's cache writes cost. */
export function writeUsd(usage: Usage, prices: Prices): number {
  return (usage.write5m * prices.write5m + usage.write1h * prices.write1h) / 1e6;
}

/** What all of a pass's tokens cost. */
export function usageUsd(usage: Usage, prices: Prices): number {
  const microUsd = usage.input * prices.input + usage.output * prices.output + usage.read * prices.read;
  return microUsd / 1e6 + writeUsd(usage, prices);
}

/** What a charge's tokens and web searches cost. */
export function chargeUsd(charge: Pick<Charge, "usage" | "webSearches">, prices: Prices): number {
  return usageUsd(charge.usage, prices) + charge.webSearches * WEB_SEARCH_USD;
}

/** A client records one sum for a request. Reports that split it by kind of token assume these common ratios. */
export const USUAL_RATIOS: Prices = { input: 1, output: 5, write5m: 1.25, write1h: 2, read: 0.1 };

/**
 * The prices at which a charge comes to what its client recorded. A recorded 0 is no price: subscriptions have it
 * too.
 */
export function recordedPrices(charge: Pick<Charge, "usage" | "recordedUsd">): Prices | undefined {
  const { usage, recordedUsd } = charge;
  return recordedUsd ? scaled(USUAL_RATIOS, recordedUsd / usageUsd(usage, USUAL_RATIOS)) : undefined;
}

/** What a charge costs at the prices of its own model, terms and time, or else as its client recorded it, if it did. */
export function listUsd(
  charge: Pick<Charge, "usage" | "webSearches" | "model" | "terms" | "at" | "recordedUsd">,
  models: ModelTable,
): number | undefined {
  const prices = findPassPrices(charge.usage, models(charge.model), charge.terms, charge.at);
  return prices ? chargeUsd(charge, prices) : charge.recordedUsd;
}

/** What it cost to write `tokens` of this pass's cache writes, and how much more that is than reading them. */
export function rewriteUsd(tokens: number, usage: Usage, prices: Prices): { usd: number; extraUsd: number } {
  const written = usage.write5m + usage.write1h;
  // An automatic cache with no write fee bills a miss as plain input.
  const usd = tokens * (written > 0 ? writeUsd(usage, prices) / written : prices.input / 1e6);
  return { usd, extraUsd: usd - (tokens * prices.read) / 1e6 };
}
