// The process that keeps this machine's share fresh: `shared-refresher.js HOME`. An autopilot starts it and does not
// wait. It shares at once, and then at intervals until a round finds nothing new. Only one runs at a time.
import fs from "node:fs";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessFault } from "../base/errors.ts";
import { MINUTE_MS } from "../base/time.ts";
import { refreshSavings } from "../reports/cuts/savings.ts";
import { gatherReadings } from "../reports/limits/limits.ts";
import { loadHistory } from "../sessions/billing/history.ts";
import { shareFigures } from "../sessions/machines/pool.ts";
import { nudgeFile, sharingFolder } from "../store/home.ts";
import { REFRESHER, REFRESHER_LOCK } from "../store/shared/refreshing.ts";
import { removeFile } from "../system/files.ts";
import { Lock } from "../system/locks.ts";
import { openWorkspace } from "./workspace.ts";

const ROUND_MS = 2 * MINUTE_MS;
const POLL_MS = 2000;

/** Returns the digest of the share. Savings take a replay, which is too much for the end of every turn. */
async function shareOnce(home: string, withSavings: boolean): Promise<string | undefined> {
  const workspace = await openWorkspace(home, Date.now());
  const { sharing } = workspace;
  if (!sharing) return undefined;
  const history = await loadHistory({ home, roots: workspace.sources });
  unlessFault(() => gatherReadings({ history, pool: undefined }, workspace, [], true));
  if (withSavings) unlessFault(() => refreshSavings(workspace, history));
  return (await shareFigures(workspace, sharing, history, MINUTE_MS)).own.share.digest;
}

/**
 * Waits until the next round is due, or a plugin nudges this process at the end of a turn. The lock is lost if lagan's
 * folder has been removed.
 */
async function wait(home: string, lock: Lock): Promise<"due" | "nudged" | "lost"> {
  for (let waited = 0; waited < ROUND_MS; waited += POLL_MS) {
    await sleep(POLL_MS);
    if (!lock.renew()) return "lost";
    if (fs.existsSync(nudgeFile(home))) {
      removeFile(nudgeFile(home));
      return "nudged";
    }
  }
  return "due";
}

async function keepFresh(home: string, lock: Lock): Promise<void> {
  let digest = await shareOnce(home, true);
  while (digest !== undefined) {
    const cause = await wait(home, lock);
    if (cause === "lost") return;
    const earlier = digest;
    digest = await shareOnce(home, cause === "due");
    if (cause === "due" && digest === earlier) return;
  }
}

const [home = ""] = process.argv.slice(2);
const lock = new Lock(sharingFolder(home), REFRESHER_LOCK, REFRESHER);
if (lock.tryTake() === undefined) {
  try {
    if (os.getPriority() < os.constants.priority.PRIORITY_BELOW_NORMAL)
      os.setPriority(os.constants.priority.PRIORITY_BELOW_NORMAL);
    await keepFresh(home, lock);
  } finally {
    lock.release();
  }
}
