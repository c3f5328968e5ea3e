// What a client reports to `audit` about its window: content that went, and limits that changed.
import { findListPrices, type ModelTable } from "../core/billing/models.ts";
import type { QuotaReading } from "../core/billing/quota-sources.ts";
import { FINDINGS } from "../recordings/recorded-call.ts";

export const CONTEXT_EVENTS = {
  ...FINDINGS,
  "result-capped": "result capped",
  "result-moved": "result moved to a file",
  "thinking-stripped": "thinking stripped",
  "window-shrank": "window shrank",
  "window-limit-fell": "window fell to 200k",
  compaction: "compaction",
  "made-up-rate-limit": "made-up rate limit",
} as const;

export type ContextEventKind = keyof typeof CONTEXT_EVENTS;

/** Tokens that are yet to be priced, so that an event in the index holds for any prices. */
export interface Worth {
  readonly model: string;
  /** These two choose among the model's prices. Without a time, today's count. */
  readonly promptTokens: number;
  readonly at?: number;
  readonly input?: number;
  readonly read?: number;
  readonly output?: number;
}

/** What it would take to put removed tokens back, as plain input. */
export const reread = (tokens: number, model: string): Worth => ({ model, promptTokens: 0, input: tokens });

/** Null for an unpriced model. */
export function worthUsd(worth: ContextEvent["worth"], models: ModelTable): number | null {
  if (!worth) return worth;
  const { model, promptTokens, at, input = 0, read = 0, output = 0 } = worth;
  const prices = findListPrices(models(model), promptTokens, at);
  return prices ? (input * prices.input + read * prices.read + output * prices.output) / 1e6 : null;
}

export interface ContextEvent {
  /** The same in every file that shows this event, so that it is listed once. */
  readonly key: string;
  readonly kind: ContextEventKind;
  readonly at: number;
  readonly tokens: number;
  /** 0 if it was free, and null if it has no price. */
  readonly worth: Worth | 0 | null;
  readonly basis: "billed" | "estimated" | "modelled";
  readonly detail: string;
}

export interface ContextAudit {
  readonly events: readonly ContextEvent[];
  readonly warnings: readonly string[];
  /** The window now, and the prefix with everything that ever entered the window. */
  readonly size?: { readonly liveTokens: number; readonly everReadTokens: number };
  /** The keys of events in other files that this one shows to be lagan's own doing. */
  readonly explains?: readonly string[];
  /** The last one in the file. */
  readonly quota?: QuotaReading | undefined;
}
