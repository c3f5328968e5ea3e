// `lagan statusline`. The client runs it at every redraw, so it loads little, and plans a cut again
// only once the window has moved.
import fs from "node:fs";
import path from "node:path";
import { writePrice } from "../../core/billing/cache.ts";
import { dollars, duration, shortCount } from "../../base/figures.ts";
import { asCount, asObject, asString, type JsonObject } from "../../base/json.ts";
import { modelTable, pricesAt, type Model } from "../../core/billing/models.ts";
import { readUsage, windowTokens, type Ttl } from "../../core/billing/usage.ts";
import { configFile, laganHome, statusFile } from "../../store/home.ts";
import { Exit } from "../exit.ts";

/** What the last look at a session found. */
export interface Outlook {
  readonly version: 1;
  /** The window that the client reported then, and the state of the config. */
  readonly reportedTokens: number;
  readonly configStamp: number;
  readonly tokens: number;
  readonly freedTokens: number;
  readonly model: Model;
  readonly ttl: Ttl;
  readonly expiresAt: number;
}

const STALE_SHARE = 0.05;

function readJson(file: string | number): JsonObject | undefined {
  try {
    return asObject(JSON.parse(fs.readFileSync(file, "utf8")));
  } catch {
    return undefined;
  }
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
  const kept = readJson(file) as Outlook | undefined;
  const near =
    kept?.version === 1 &&
    reportedTokens > 0 &&
    Math.abs(kept.reportedTokens - reportedTokens) <= reportedTokens * STALE_SHARE;
  if (near && kept.configStamp === configStamp) return kept;
  const { refreshOutlook } = await import("../../reports/status/outlook.ts");
  return refreshOutlook({ transcript, file, home }, { reportedTokens, configStamp });
}

/** Epoch seconds, epoch milliseconds or an ISO time. */
function timeOf(value: unknown): number {
  return typeof value === "number"
    ? value < 1e11
      ? value * 1000
      : value
    : Date.parse(asString(value) ?? "");
}

export async function statusline(options: {
  readonly home?: string;
  readonly json?: boolean;
}): Promise<void> {
  const input = fs.fstatSync(0).isCharacterDevice() ? undefined : readJson(0);
  if (!input) {
    process.stderr.write(
      'error: statusline reads Claude Code\'s status JSON. In its settings.json, set\n  "statusLine": {"type": "command", "command": "lagan statusline"}\n',
    );
    process.exitCode = Exit.usage;
    return;
  }
  const usage = readUsage(asObject(input.context_window)?.current_usage);
  const reported = usage ? windowTokens(usage) : 0;
  const outlook = await outlookOf(input, reported, laganHome(options.home));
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
  const freedTokens = outlook?.freedTokens ?? null;

  const parts = [
    `${shortCount(tokens)} tokens`,
    remainingMs > 0 ? `cache ${duration(remainingMs)}` : "cache cold",
    warmUsd === null || coldUsd === null
      ? "unpriced"
      : `next ~${dollars(warmUsd)} warm, ~${dollars(coldUsd)} cold`,
    ...(freedTokens ? [`cut frees ~${shortCount(freedTokens)}`] : []),
  ];
  const line = tokens === 0 ? "no request yet" : parts.join(" · ");
  fs.writeSync(
    1,
    `${options.json ? JSON.stringify({ tokens, remainingMs, warmUsd, coldUsd, freedTokens }) : line}\n`,
  );
}
