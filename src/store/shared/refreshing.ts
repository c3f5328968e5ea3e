// Starts the refresher, which keeps this machine's share fresh while an agent works. See plugin/refresher.ts.
import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { unlessFault } from "../../base/errors.ts";
import { MINUTE_MS } from "../../base/time.ts";
import { writeWhole } from "../../system/drafts.ts";
import { BESIDE_LOG, listLocks, type LockKind } from "../../system/locks.ts";
import type { Config } from "../config.ts";
import { nudgeFile, sharingFolder } from "../home.ts";
import { resolveSharing } from "./sharing.ts";

export const REFRESHER = "refresher";
export const REFRESHER_LOCK: LockKind = { ...BESIDE_LOG, lastsMs: 15 * MINUTE_MS, removes: "rivals" };

/** A refresher that has just been started does not hold its lock yet. */
const STARTING_MS = 10_000;
let startedAt = -Infinity;

/**
 * Starts a refresher unless one is running, and returns whether one is wanted. It never waits or fails. None is started
 * in unattended mode, where a harness must own every process of its run.
 */
export function refreshShare(home: string, config: Config, unattended?: boolean): boolean {
  const sharing = unlessFault(() => resolveSharing(home, config, unattended));
  if (!sharing || sharing.unattended) return false;
  unlessFault(() => {
    if (performance.now() - startedAt < STARTING_MS) return;
    const locks = listLocks(sharingFolder(home), REFRESHER_LOCK);
    if (locks.some(({ name, abandoned }) => name === REFRESHER && !abandoned)) return;
    startedAt = performance.now();
    const entry = fileURLToPath(new URL("shared-refresher.js", import.meta.url));
    spawn(process.execPath, [entry, home], { detached: true, stdio: "ignore", windowsHide: true })
      .on("error", () => undefined)
      .unref();
  });
  return true;
}

/** Has a refresher that is waiting share again within seconds, since the machine may be put to sleep next. */
export function nudgeRefresher(home: string): void {
  unlessFault(() => writeWhole(nudgeFile(home), ""));
}
