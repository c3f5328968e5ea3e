// The status line's figures. The client asks for them at every redraw, so this file loads little, and the
// session is read (in outlook.ts) only when the window or the options have changed.
import fs from "node:fs";
import path from "node:path";
import { asCount, asObject, asString, type JsonObject } from "../../base/json.ts";
import { writePrice } from "../../core/billing/cache.ts";
import { modelTable, pricesAt, type Model } from "../../core/billing/models.ts";
import { readUsage, windowTokens, type Ttl } from "../../core/billing/usage.ts";
import { configFile, statusFile } from "../../store/home.ts";

/** What an outlook was worked out from. It is reused while these stay the same. */
export interface Stamps {
  /** The window's size, as the client reported it. */
  readonly reportedTokens: number;
  /** When config.json was changed. */
  readonly configStamp: number;
  readonly variables: string;
}

/** What the last reading of a session found. It is stored in `status/`. */
export interface Outlook extends Stamps {
  readonly version: 1;
  readonly tokens: number;
  readonly freedTokens: number;
  readonly model: Model;
  readonly ttl: Ttl;
  readonly expiresAt: number;
}

export interface Status {
  readonly tokens: number;
  readonly remainingMs: number;
  /** What the next request would cost; null for an unpriced model. */
  readonly warmUsd: number | null;
  readonly coldUsd: number | null;
  readonly freedTokens: number | null;
}

/** A window that has grown or shrunk by more than this share is read again. */
const STALE_SHARE = 0.05;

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
    .filter((name) => name.startsWith("LAGAN_") && !/[/@]/.test(process.env[name]!))
    .map((name) => `${name}=${process.env[name]}`)
    .sort()
    .join();
}

async function outlookOf(
  input: JsonObject,
  reportedTokens: number,
  home: string,
): Promise<Outlook | undefined> {
  const transcript = asString(input.transcript_path);
  if (!transcript || !fs.existsSync(transcript)) return undefined;
  const file = statusFile(home, path.basename(transcript, ".jsonl"));
  const configStamp = fs.statSync(configFile(home), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const variables = variablesStamp();
  const kept = readJson(file) as Outlook | undefined;
  const near =
    kept?.version === 1 &&
    reportedTokens > 0 &&
    Math.abs(kept.reportedTokens - reportedTokens) <= reportedTokens * STALE_SHARE;
  if (near && kept.configStamp === configStamp && kept.variables === variables) return kept;
  const { refreshOutlook } = await import("./outlook.ts");
  return refreshOutlook({ transcript, file, home }, { reportedTokens, configStamp, variables });
}

/** Epoch seconds, epoch milliseconds or an ISO time. */
function timeOf(value: unknown): number {
  return typeof value === "number"
    ? value < 1e11
      ? value * 1000
      : value
    : Date.parse(asString(value) ?? "");
}

/** `input` is the status JSON that Claude Code passes. */
export async function statusReport(input: JsonObject, home: string): Promise<Status> {
  const usage = readUsage(asObject(input.context_window)?.current_usage);
  const reported = usage ? windowTokens(usage) : 0;
  const outlook = await outlookOf(input, reported, home);
  const tokens = reported || (outlook?.tokens ?? 0);
  const cache = asObject(input.prompt_cache);
  const remainingMs =
    cache?.warm === false
      ? 0
      : Math.max(0, (timeOf(cache?.expires_at) || (outlook?.expiresAt ?? 0)) - Date.now());
  const ttl = (cache?.ttl ?? outlook?.ttl) === "1h" ? "1h" : "5m";
  const named = modelTable()(asString(asObject(input.model)?.id) ?? outlook?.model.id ?? "");
  const prices = pricesAt(outlook?.model.id === named.id ? outlook.model : named, tokens);
  const coldTokens = asCount(cache?.recache_tokens_if_cold) || tokens;
  const [warmUsd, coldUsd] = prices
    ? [(tokens * prices.read) / 1e6, (coldTokens * writePrice(prices, ttl)) / 1e6]
    : [null, null];
  return { tokens, remainingMs, warmUsd, coldUsd, freedTokens: outlook?.freedTokens ?? null };
}
