// The facts about a session that every report on it opens with.
import path from "node:path";
import { glanceAtCall, NO_PROJECT } from "../clients/recorded/scan.ts";
import { glanceAt, type Glance } from "../clients/summary.ts";
import type { Session } from "../clients/claude-code/transcript/session.ts";
import { cacheState, type CacheState } from "../core/billing/cache.ts";
import type { RecordedCall } from "../clients/recorded/recorded-call.ts";
import type { Recording } from "../clients/recorded/recordings.ts";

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

export function summaryOf(
  about: Pick<SessionSummary, "id" | "path" | "title" | "project" | "forkOf">,
  glance: Glance,
  now: number,
): SessionSummary {
  const { model, tokens, basis, activeAt, lastUsedAt, ttl } = glance;
  return {
    ...about,
    project: about.project || path.basename(path.dirname(about.path)),
    model,
    activeAt: activeAt === null ? null : new Date(activeAt).toISOString(),
    tokens,
    basis,
    cache: cacheState(lastUsedAt ?? NaN, ttl, now),
  };
}

export function summarise(session: Session, now: number): SessionSummary {
  const { file, title, cwd = "", forkNote } = session.transcript;
  return summaryOf(
    { id: session.id, path: file, title, project: cwd, forkOf: forkNote?.sourceId ?? null },
    glanceAt(session),
    now,
  );
}

export function summariseRecorded(
  { session, file, about }: Recording,
  call: RecordedCall,
  now: number,
): SessionSummary {
  const { title = "", project = NO_PROJECT } = about;
  return summaryOf({ id: session, path: file, title, project, forkOf: null }, glanceAtCall(call), now);
}
