// The status line's figures. The client asks for them at every redraw, so this file loads little, and the
// session is read (in outlook.ts) only when the window or the options have changed.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asArray, asCount, asObject, asString, type JsonObject } from "../../base/json.ts";
import { parseEpochMs } from "../../base/time.ts";
import { followsTtl, TTL_MS } from "../../core/billing/cache.ts";
import { coversModel, type WindowUse } from "../../core/billing/quota.ts";
import { fromStatusLine } from "../../core/billing/quota-sources.ts";
import { promptUsd, findRates } from "../../core/cut/cost.ts";
import { modelTable, type Model } from "../../core/billing/models.ts";
import { readUsage, windowTokens, type Ttl } from "../../core/billing/usage.ts";
import { modifiedMs, readAt, withFile } from "../../system/files.ts";
import type { BudgetStatus } from "../../store/budget-status.ts";
import { configFile, installedSetupFile, mayHaveBudget, statusFile, upkeepFile } from "../../store/home.ts";
import type { KeptReading } from "./quota.ts";

/** What an outlook was worked out from. It is reused while these stay the same. */
export interface Stamps {
  /** The window's size, as the client reported it. */
  readonly reportedTokens: number;
  /** Changes when config.json or the installed plugin's options do. */
  readonly configStamp: number;
  readonly variables: string;
  readonly transcriptBytes: number;
}

export interface CutForecast {
  readonly tokens: number;
  /** The part of the window that is no message, so that no cut can take it. */
  readonly prefixTokens: number;
  /** No request has been billed for this window, as just after a compaction. */
  readonly estimated: boolean;
  readonly freedTokens: number;
  readonly model: Model;
  readonly ttl: Ttl;
  readonly expiresAt: number;
}

/** What the last reading of a session found. It is stored in `status/`. */
export interface Outlook extends CutForecast, Stamps {
  readonly version: 1;
  readonly summaryAtTokens?: number | null;
}

interface Status {
  readonly tokens: number;
  readonly cache: "warm" | "cold" | "unknown";
  readonly remainingMs: number;
  /** The subscription's window that is nearest its limit. */
  readonly limit: WindowUse | null;
  /** The config's budget that is nearest its limit, as last added up. */
  readonly budget: BudgetStatus["budgets"][number] | null;
  /** What the next request would cost; null for an unpriced model. */
  readonly warmUsd: number | null;
  readonly coldUsd: number | null;
  readonly freedTokens: number | null;
  /** The size at which the client summarises. */
  readonly summaryAtTokens: number | null;
}

/**
 * One small request can age a large result past `keep`, so a transcript is read again after each. One that
 * is too large for that is read again when the window has moved by this share.
 */
const LARGE_BYTES = 20 << 20;
const LARGE_STALE_SHARE = 0.05;

/** Undefined for anything but a JSON object: the caller then does without. */
export function readJson(file: string | number): JsonObject | undefined {
  try {
    return asObject(JSON.parse(fs.readFileSync(file, "utf8")));
  } catch {
    return undefined;
  }
}

/** lagan's variables, without loading their table. Paths and URLs are left out, since a URL can hold a password. */
function variablesStamp(): string {
  return Object.keys(process.env)
    .filter((name) => /^LAGAN_|COMPACT/.test(name) && !/[/@]/.test(process.env[name]!))
    .map((name) => `${name}=${process.env[name]}`)
    .sort()
    .join();
}

/** After a compaction the client goes on reporting the old window, so only the transcript shows it. */
function isSameWindow(
  { transcriptBytes, estimated }: Outlook,
  transcript: string,
  sizeBytes: number,
): boolean {
  const addedBytes = sizeBytes - transcriptBytes;
  if (addedBytes === 0) return true;
  if (estimated || !(addedBytes > 0 && addedBytes < LARGE_BYTES)) return false;
  const added = withFile(transcript, (fd) => readAt(fd, transcriptBytes, addedBytes));
  return !added.includes('"compact_boundary"');
}

/** An alias or a display name. What it stands for differs by client and account, but the transcript knows. */
const isAlias = (id: string): boolean => !/\d/.test(id.replace("[1m]", "")) || /\s|^arn:/.test(id);

/** The stored outlook while it still holds, and otherwise a new one. */
async function loadOutlook(
  input: JsonObject,
  reportedTokens: number,
  home: string,
): Promise<Outlook | undefined> {
  const transcript = asString(input.transcript_path);
  const stats = transcript && fs.statSync(transcript, { throwIfNoEntry: false });
  if (!transcript || !stats) return undefined;
  const staleShare = stats.size > LARGE_BYTES ? LARGE_STALE_SHARE : 0;
  const file = statusFile(home, path.basename(transcript, ".jsonl"));
  const configStamp = modifiedMs(configFile(home)) + modifiedMs(installedSetupFile(home));
  const variables = variablesStamp();
  const kept = readJson(file) as Outlook | undefined;
  const near =
    kept?.version === 1 &&
    reportedTokens > 0 &&
    Math.abs(kept.reportedTokens - reportedTokens) <= reportedTokens * staleShare;
  const sameOptions = near && kept.configStamp === configStamp && kept.variables === variables;
  if (sameOptions && isSameWindow(kept, transcript, stats.size)) return kept;
  const { refreshOutlook } = await import("./outlook.ts");
  return refreshOutlook(
    { transcript, file, home },
    { reportedTokens, configStamp, variables, transcriptBytes: stats.size },
    asCount(asObject(input.context_window)?.context_window_size) || undefined,
  );
}

/** Keeps the reading, and returns the open window that is nearest its limit. */
async function nearestLimit(input: JsonObject, home: string): Promise<WindowUse | null> {
  const windows = fromStatusLine(input.rate_limits).filter(({ resetsAt }) => resetsAt > Date.now());
  if (windows.length === 0) return null;
  // Most redraws repeat the last reading, and then the store's code need not load.
  const transcript = asString(input.transcript_path);
  const sizeBytes = transcript && fs.statSync(transcript, { throwIfNoEntry: false })?.size;
  const figures = JSON.stringify([sizeBytes, windows]);
  const file = statusFile(home, "quota");
  const seen = asArray(readJson(file)?.seen) as KeptReading[];
  const known =
    seen.find((each) => asObject(each)?.figures === figures) ??
    (await import("./quota.ts")).noteReading(home, { windows, transcript, figures }, file, seen);
  const model = asString(asObject(input.model)?.id) ?? "";
  const added = known?.added.filter((use) => use.resetsAt > Date.now() && coversModel(use, model)) ?? [];
  return [...windows, ...added].reduce((a, b) => (b.usedPercent > a.usedPercent ? b : a));
}

/** The client does not count lagan's refreshes, so its own time for the cache's end can be too early. */
async function keptWarmUntil(input: JsonObject, home: string): Promise<number | undefined> {
  const session = path.basename(asString(input.transcript_path) ?? "", ".jsonl");
  if (!fs.existsSync(upkeepFile(home, session))) return undefined;
  const { readUpkeep } = await import("../../store/journals/upkeep.ts");
  const last = unlessFault(() => readUpkeep(home, session))?.findLast(
    ({ kind, agentId }) => kind === "refresh" && agentId === undefined,
  );
  return last && last.at + TTL_MS[last.ttl];
}

/** `input` is the status JSON that Claude Code passes. */
export async function statusReport(input: JsonObject, home: string): Promise<Status> {
  const usage = readUsage(asObject(input.context_window)?.current_usage);
  const reported = usage ? windowTokens(usage) : 0;
  const outlook = await loadOutlook(input, reported, home);
  const tokens = (!outlook?.estimated && reported) || (outlook?.tokens ?? 0);
  // The client takes every provider's cache to last as long as Anthropic's.
  const cache = !outlook || followsTtl(outlook.model) ? asObject(input.prompt_cache) : undefined;
  // A client that has sent nothing since a resume knows nothing of the cache, and calls it cold.
  const saysCold = cache?.warm === false && cache.requests !== 0;
  const ownEnd = saysCold ? 0 : parseEpochMs(cache?.expires_at) || outlook?.expiresAt;
  const keptUntil = outlook?.estimated ? undefined : await keptWarmUntil(input, home);
  const expiresAt = keptUntil === undefined ? ownEnd : Math.max(keptUntil, ownEnd ?? 0);
  const remainingMs = Math.max(0, (expiresAt ?? 0) - Date.now());
  let state: Status["cache"] = expiresAt === undefined ? "unknown" : "cold";
  if (remainingMs > 0 || (cache?.warm === true && !cache.expires_at)) state = "warm";
  const ttl = (cache?.ttl ?? outlook?.ttl) === "1h" ? "1h" : "5m";
  const named = modelTable()(asString(asObject(input.model)?.id) ?? "");
  const model = outlook && (outlook.model.id === named.id || isAlias(named.id)) ? outlook.model : named;
  const rates = findRates(model, tokens, ttl);
  const coldTokens = (!outlook?.estimated && asCount(cache?.recache_tokens_if_cold)) || tokens;
  const warmUsd = rates ? promptUsd(rates, tokens, tokens) : null;
  const coldUsd = rates ? promptUsd(rates, coldTokens, 0) : null;
  const { freedTokens = null, summaryAtTokens = null } = outlook ?? {};
  const limit = await nearestLimit(input, home);
  const budget = mayHaveBudget(home) ? await (await import("./budget.ts")).nearestBudget(home) : null;
  return { tokens, cache: state, remainingMs, warmUsd, coldUsd, freedTokens, summaryAtTokens, limit, budget };
}
