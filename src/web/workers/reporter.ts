// What the lanes' reports have in common.
import fs from "node:fs";
import { listSessions, oldestFirst } from "../../clients/claude-code/locate.ts";
import { sessionId } from "../../clients/claude-code/transcript/session.ts";
import { LaganError } from "../../base/errors.ts";
import { headline } from "../../base/text.ts";
import { parseCount } from "../../base/typed.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { isRecording } from "../../clients/recorded/recordings.ts";
import type { Answers, Lane, LANES, Name, Query } from "../contract.ts";

export interface Reporter<Answer> {
  /** Cheap, and different whenever the answer might be. Undefined if only asking can tell. */
  readonly stamp: (workspace: Workspace, query: Query) => string | undefined;
  readonly answer: (workspace: Workspace, query: Query) => Answer | Promise<Answer>;
}

export type Reporters<In extends Lane> = {
  readonly [N in Name as (typeof LANES)[N] extends In ? N : never]: Reporter<Answers[N]>;
};

/** Ages and cache states move on even when no file does. */
export const clockStamp = ({ now }: Workspace): number => Math.floor(now / 30_000);

/** Remembers the last value for as long as its key holds. */
export function remembering<Value>(): (key: string, make: () => Value) => Value {
  let last: { readonly key: string; readonly value: Value } | undefined;
  return (key, make) => {
    if (last?.key !== key) last = { key, value: make() };
    return last.value;
  };
}

export function countIn(query: Query, name: string, otherwise?: number): number {
  const value = query[name] ? parseCount(query[name]) : otherwise;
  if (value === undefined) throw new LaganError(`"${name}" must be a whole number.`, "usage");
  return value;
}

/** A recording stands for a session only until its transcript appears. */
const RECORDING_STANDS_MS = 2000;
const found = new Map<string, { readonly file: string; readonly until: number }>();

/** Only ever a listed session: the page cannot name a path. */
export function sessionFile({ sources }: Workspace, { id = "" }: Query): string {
  const known = found.get(id);
  if (known && performance.now() < known.until && fs.existsSync(known.file)) return known.file;
  const begun = listSessions(sources).files.filter((file) => id !== "" && sessionId(file).startsWith(id));
  const exact = begun.filter((file) => sessionId(file) === id);
  const file = exact.length > 0 ? oldestFirst(exact).at(-1) : begun.length === 1 ? begun[0] : undefined;
  if (file === undefined)
    throw new LaganError(
      `There is no session "${headline(id, 60)}". Claude Code deletes transcripts after 30 days.`,
      "usage",
    );
  found.set(id, { file, until: isRecording(file) ? performance.now() + RECORDING_STANDS_MS : Infinity });
  return file;
}
