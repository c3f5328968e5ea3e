import type { Ttl } from "../core/billing/usage.ts";
import type { Session } from "./claude-code/transcript/session.ts";

/** A session's present state, small enough to keep for thousands of them. */
export interface Glance {
  readonly model: string;
  readonly ttl: Ttl;
  readonly tokens: number;
  readonly basis: "billed" | "estimated";
  /** When its last request began. */
  readonly lastUsedAt: number | null;
  readonly activeAt: number | null;
}

export function glanceAt({ conversation, ttl, window, lastCall, activeAt }: Session): Glance {
  return {
    model: conversation.model.id,
    ttl,
    tokens: window.totalTokens,
    basis: window.basis,
    lastUsedAt: lastCall?.at || null,
    activeAt: activeAt || null,
  };
}
