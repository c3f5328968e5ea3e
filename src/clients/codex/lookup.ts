// What a Codex session's own rollout can tell the proxy and the guard, which are given only the session's id.
import { unlessFault } from "../../base/errors.ts";
import type { Translated } from "../translated/session.ts";
import { rolloutFolders, rolloutId, rolloutsIn } from "./files.ts";
import { readRollout } from "./rollout.ts";

/** Undefined if it has no readable rollout. */
export function codexSession(id: string, options = { skim: true }): Translated | undefined {
  return unlessFault(() => {
    const file = rolloutsIn(rolloutFolders()).find((each) => rolloutId(each) === id);
    return file === undefined ? undefined : readRollout(file, options);
  });
}

/** Tells whether its cache can still be warm. */
export const lastAnsweredInCodex = (id: string): number | undefined =>
  codexSession(id)?.requests.at(-1)?.endedAt || undefined;
