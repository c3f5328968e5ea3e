// The client logs the calls that it makes outside a conversation in one file beside the transcript, as a request
// and, some rows later, its answer. The calls that lagan's plugin asks for are refreshes of the cache.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asObject, asString, type JsonObject } from "../../base/json.ts";
import { timeOf } from "../../base/time.ts";
import type { Refreshed } from "../../core/billing/misses.ts";
import { cachedTokens, readUsage } from "../../core/billing/usage.ts";
import { withFile } from "../../system/files.ts";
import { eachLine } from "../../system/lines.ts";
import { recordsOn } from "./transcript/records.ts";

export interface LoggedRefresh extends Refreshed {
  /** Undefined for the main conversation. */
  readonly agentId: string | undefined;
}

/** Of a `model_call` attachment. */
export const isRefresh = ({ source, plugin }: JsonObject): boolean =>
  source === "complete" && /^lagan(?:@|$)/.test(asString(plugin) ?? "");

/** `file` is a session's transcript, a subagent's, or the log itself. */
function logOf(file: string): string {
  const subagents = /^(.*[/\\]subagents)[/\\](?:.*[/\\])?(?:agent-[^/\\]*|[^/\\]*\.record)$/.exec(file)?.[1];
  const folder = subagents ?? path.join(file.replace(/\.jsonl$/i, ""), "subagents");
  return path.join(folder, "model-calls", "calls.jsonl.record");
}

/** The session's refreshes that were answered, oldest first. The scan of the log itself reports any damage. */
export function refreshesOf(file: string): LoggedRefresh[] {
  const log = logOf(file);
  const refreshes: LoggedRefresh[] = [];
  const requests = new Map<unknown, Omit<LoggedRefresh, "tokens">>();
  const see = (record: JsonObject): void => {
    const call = asObject(record.attachment) ?? {};
    if (!isRefresh(call)) return;
    const sent = asObject(call.sent);
    if (sent)
      requests.set(record.uuid, {
        at: timeOf(record.timestamp),
        agentId: asString(asObject(sent.from)?.agentId),
      });
    const request = requests.get(record.parentUuid);
    const usage = readUsage(asObject(call.came)?.usage);
    if (request && request.at > 0 && usage)
      refreshes.push({ ...request, tokens: cachedTokens(usage.passes[0]!) });
  };
  if (!fs.existsSync(log)) return [];
  unlessFault(() =>
    withFile(log, (fd, end) =>
      eachLine({ file: log, fd, end }, (line) => {
        if (line.bytes.includes('"lagan'))
          for (const { value } of recordsOn(log, line, () => undefined)) see(value);
      }),
    ),
  );
  return refreshes;
}

/** When lagan last refreshed the session's main conversation. */
export const lastRefreshAt = (file: string): number | undefined =>
  refreshesOf(file).findLast(({ agentId }) => agentId === undefined)?.at;
