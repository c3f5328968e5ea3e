// What a provider's reply says about itself. Its content is not kept.
import type { BilledUsage, Extras } from "../core/billing/usage.ts";

export interface ProviderReply {
  readonly id: string | undefined;
  /** The model that answered. */
  readonly model: string | undefined;
  /** In every format, `input` is only what was neither read from the cache nor written to it. */
  readonly usage: BilledUsage | undefined;
  readonly extras: Extras;
  /** Whether the reply came to its proper end. If not, its output count is a lower bound. */
  readonly finished: boolean;
  /** Thinking that the server says it left out. */
  readonly droppedThinking: readonly { readonly path: string; readonly reason: string }[];
  /** What the server's own context editing removed. */
  readonly serverEdits: readonly { readonly type: string; readonly tokens: number }[];
  /** The API's `cache_miss_reason`, where the client asked for it. */
  readonly missReason: string | undefined;
  /** Set if a successful answer was read to its end and held no reply at all. */
  readonly blank?: "page" | "nothing" | undefined;
  /** The message of an error body, or of an error event in a stream. */
  readonly error: string | undefined;
}

/** Whether an error says that thinking no longer fits what precedes it. */
export const isBindingRefusal = (message: string): boolean =>
  message.includes("bound to a different conversation");

/** The window's limit, if the error says that the prompt was over it. */
export const limitInRefusal = (message: string): number | undefined =>
  Number(/prompt is too long: \d+ tokens > (\d+)/i.exec(message)?.[1]) || undefined;
