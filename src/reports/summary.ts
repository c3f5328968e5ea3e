// The facts about a session that every report on it opens with.
import path from "node:path";
import type { Session } from "../claude-code/session.ts";
import { cacheState, type CacheState } from "../core/cache.ts";

export interface SessionSummary {
  readonly id: string;
  readonly path: string;
  readonly title: string;
  /** The folder that the session ran in. */
  readonly project: string;
  readonly model: string;
  /** ISO time of the last activity. */
  readonly activeAt: string | null;
  /** The size of the window. */
  readonly tokens: number;
  readonly basis: "billed" | "estimated";
  /** Modelled from the last request's time and cache lifetime. */
  readonly cache: CacheState;
  /** The session that this one was trimmed from. */
  readonly forkOf: string | null;
}

export function summarise(session: Session, now: number): SessionSummary {
  const { transcript, window } = session;
  return {
    id: session.id,
    path: transcript.file,
    title: transcript.title,
    project: transcript.cwd ?? path.basename(path.dirname(transcript.file)),
    model: session.conversation.model.id,
    activeAt: Number.isNaN(session.activeAt) ? null : new Date(session.activeAt).toISOString(),
    tokens: window.totalTokens,
    basis: window.basis,
    cache: cacheState(session.lastCall?.at ?? NaN, session.ttl, now),
    forkOf: transcript.forkNote?.sourceId ?? null,
  };
}
