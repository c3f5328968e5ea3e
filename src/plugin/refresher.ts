// The process that keeps this machine's share fresh: `shared-refresher.js HOME`. An autopilot starts it and does not
// wait. It shares at once, and then at intervals until a round finds nothing new. Only one runs at a time.
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessFault } from "../base/errors.ts";
import { MINUTE_MS } from "../base/time.ts";
import { refreshSavings } from "../reports/cuts/savings.ts";
import { gatherReadings } from "../reports/limits/limits.ts";
import { loadHistory } from "../sessions/billing/history.ts";
import { share } from "../sessions/machines/pool.ts";
import { sharingFolder } from "../store/home.ts";
import { REFRESHER, REFRESHER_LOCK } from "../store/shared/refreshing.ts";
import { Lock } from "../system/locks.ts";
import { workspaceIn } from "./workspace.ts";

const ROUND_MS = 2 * MINUTE_MS;
const GLANCE_MS = 5000;

/** Returns the digest of the share. */
async function round(home: string): Promise<string | undefined> {
  const workspace = await workspaceIn(home, Date.now());
  const { sharing } = workspace;
  if (!sharing) return undefined;
  const history = await loadHistory({ home, roots: workspace.sources });
  unlessFault(() => gatherReadings({ history, pool: undefined }, workspace, [], true));
  unlessFault(() => refreshSavings(workspace, history));
  return (await share(workspace, sharing, history, MINUTE_MS)).own.share.digest;
}

/** False as soon as the lock is gone, as when lagan's folder has been removed. */
async function waitHolding(lock: Lock): Promise<boolean> {
  for (let waited = 0; waited < ROUND_MS && lock.renew(); waited += GLANCE_MS) await sleep(GLANCE_MS);
  return lock.renew();
}

const [home = ""] = process.argv.slice(2);
const lock = new Lock(sharingFolder(home), REFRESHER_LOCK, REFRESHER);
if (lock.tryTake() === undefined) {
  try {
    if (os.getPriority() < os.constants.priority.PRIORITY_BELOW_NORMAL)
      os.setPriority(os.constants.priority.PRIORITY_BELOW_NORMAL);
    let earlier: string | undefined;
    let latest = await round(home);
    while (latest !== earlier && (await waitHolding(lock))) {
      earlier = latest;
      latest = await round(home);
    }
  } finally {
    lock.release();
  }
}
