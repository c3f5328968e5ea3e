// A request's cost in three parts. With its web searches, they add up to its bill.
import type { Prices } from "../../core/billing/models.ts";
import { writeUsd } from "../../core/billing/pricing.ts";
import type { Usage } from "../../core/billing/usage.ts";

export const readUsd = (usage: Usage, prices: Prices): number => (usage.read * prices.read) / 1e6;

/** The part of the prompt that was not read from the cache, whether or not it was written to it. */
export const freshUsd = (usage: Usage, prices: Prices): number =>
  (usage.input * prices.input) / 1e6 + writeUsd(usage, prices);

export const outputUsd = (usage: Usage, prices: Prices): number => (usage.output * prices.output) / 1e6;
