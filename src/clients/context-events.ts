// What a client reports to `audit` about its window: content that went, and limits that changed.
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

export interface ContextEvent {
  /** The same in every file that shows this event, so that it is listed once. */
  readonly key: string;
  readonly kind: ContextEventKind;
  readonly at: number;
  readonly tokens: number;
  readonly usd: number | null;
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
