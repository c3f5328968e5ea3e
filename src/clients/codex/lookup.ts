// What a Codex session's own rollout can tell the proxy and the guard, which are given only the session's id.
import { unlessFault } from "../../base/errors.ts";
import type { Translated } from "../translated/session.ts";
import { revertTime, rolloutFolders, listRollouts, threadId } from "./files.ts";
import { readRollout } from "./rollout.ts";

/** A thread's files, oldest first. The last has its present history. */
const listThreadFiles = (id: string): string[] =>
  listRollouts(rolloutFolders())
    .filter((each) => threadId(each) === id)
    .toSorted((a, b) => revertTime(a) - revertTime(b));

/** Undefined if it has no readable rollout. */
export function codexSession(id: string, options = { skim: true }): Translated | undefined {
  return unlessFault(() => {
    const file = listThreadFiles(id).at(-1);
    return file === undefined ? undefined : readRollout(file, options);
  });
}

/** Tells whether its cache can still be warm. A thread that has just gone back was last answered in an earlier file. */
export function lastAnsweredInCodex(id: string): number | undefined {
  for (const file of listThreadFiles(id).toReversed()) {
    const at = unlessFault(() => readRollout(file, { skim: true }).requests.at(-1)?.endedAt);
    if (at) return at;
  }
  return undefined;
}
