// What a Codex session's own rollout can tell the proxy and the guard, which are given only the session's id.
import { unlessFault } from "../../base/errors.ts";
import type { Translated } from "../translated/session.ts";
import { revertedAt, rolloutFolders, rolloutsIn, threadId } from "./files.ts";
import { readRollout } from "./rollout.ts";

/** The last holds the thread. */
const filesOf = (id: string): string[] =>
  rolloutsIn(rolloutFolders())
    .filter((each) => threadId(each) === id)
    .toSorted((a, b) => revertedAt(a) - revertedAt(b));

/** Undefined if it has no readable rollout. */
export function codexSession(id: string, options = { skim: true }): Translated | undefined {
  return unlessFault(() => {
    const file = filesOf(id).at(-1);
    return file === undefined ? undefined : readRollout(file, options);
  });
}

/** Tells whether its cache can still be warm. A thread that has just gone back was last answered in an earlier file. */
export function lastAnsweredInCodex(id: string): number | undefined {
  for (const file of filesOf(id).toReversed()) {
    const at = unlessFault(() => readRollout(file, { skim: true }).requests.at(-1)?.endedAt);
    if (at) return at;
  }
  return undefined;
}
