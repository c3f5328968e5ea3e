// The client logs the calls that it makes outside a conversation in one file beside the transcript, as a request
// and, some rows later, its answer. The calls that lagan's plugin asks for are refreshes of the cache.
// No lifetime is logged for those, so what one writes, which is mostly one reply, is priced as a 5m write.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asObject, asString, valueAt, type JsonObject } from "../../base/json.ts";
import { parseEpochMs } from "../../base/time.ts";
import type { CacheRefresh } from "../../core/billing/misses.ts";
import { cachedTokens, readUsage } from "../../core/billing/usage.ts";
import { findOwnerFolder, sideFolder } from "./locate.ts";
import { eachRecord } from "./transcript/records.ts";

export interface LoggedRefresh extends CacheRefresh {
  /** Undefined for the main conversation. */
  readonly agentId: string | undefined;
}

/** Whether a `model_call` attachment is of a call that lagan's plugin asked for. */
export const isRefresh = ({ source, plugin }: JsonObject): boolean =>
  source === "complete" && /^lagan(?:@|$)/.test(asString(plugin) ?? "");

/**
 * The session's refreshes that were answered, oldest first. `file` is its transcript, a subagent's, or the log itself,
 * whose own scan reports any damage.
 */
export function readRefreshes(file: string): LoggedRefresh[] {
  const log = path.join(
    findOwnerFolder(file) ?? sideFolder(file),
    "subagents",
    "model-calls",
    "calls.jsonl.record",
  );
  const refreshes: LoggedRefresh[] = [];
  const requests = new Map<unknown, Omit<LoggedRefresh, "tokens">>();
  function see({ attachment, uuid, parentUuid, timestamp }: JsonObject): void {
    const call = asObject(attachment) ?? {};
    if (!isRefresh(call)) return;
    const agentId = asString(valueAt(call.sent, ["from", "agentId"]));
    if (asObject(call.sent)) requests.set(uuid, { at: parseEpochMs(timestamp), agentId });
    const request = requests.get(parentUuid);
    const usage = readUsage(asObject(call.came)?.usage);
    if (request && request.at > 0 && usage)
      refreshes.push({ ...request, tokens: cachedTokens(usage.passes[0]!) });
  }
  if (fs.existsSync(log)) unlessFault(() => eachRecord(log, (bytes) => bytes.includes('"lagan'), see));
  return refreshes;
}

/** When lagan last refreshed the session's main conversation. */
export const readLastRefreshTime = (file: string): number | undefined =>
  readRefreshes(file).findLast(({ agentId }) => agentId === undefined)?.at;
