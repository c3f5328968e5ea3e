// What the user's settings and environment say about when Claude Code summarises.
// test/clients/claude-code/threshold.e2e.test.ts holds each rule here to the real client.
import { flagValue } from "../../base/arguments.ts";
import { unlessFault } from "../../base/errors.ts";
import { asObject, asString, type JsonObject } from "../../base/json.ts";
import { isOn, parseCount } from "../../base/typed.ts";
import { canonicalModelId } from "../../core/billing/model-ids.ts";
import { askedWindow, SMALL_WINDOW } from "../../core/billing/models.ts";
import type { SummarySettings } from "../../core/cut/summary.ts";
import { readState } from "./client-state.ts";
import { readClaudeSettings, type ClaudeSettings } from "./settings.ts";

type Lookup = ClaudeSettings["variable"];
type Windows = Pick<SummarySettings, "windowTokens" | "modelWindows">;

/** The client raises a smaller window in its variable to this, and ignores one in a file. */
const LEAST_WINDOW = 100_000;
const MOST_WINDOW = 1_000_000;

/** What the client means by a family's name, unless a variable says otherwise. */
const LATEST = new Map([
  ["opus", "claude-opus-5-6"],
  ["sonnet", "claude-sonnet-5-6"],
  ["haiku", "claude-haiku-5-5"],
  ["fable", "claude-fable-5-2"],
]);

/** The client fetches no feature flags if one of the first has any value, or one of the second is on. */
const OFFLINE_IF_SET = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY"];
const OFFLINE_IF_ON = [
  "DO_NOT_TRACK",
  "DISABLE_GROWTHBOOK",
  "CLAUDE_CODE_USE_BEDROCK",
  "CLAUDE_CODE_USE_VERTEX",
  "CLAUDE_CODE_USE_FOUNDRY",
];

const isWindow = (value: unknown): value is number =>
  typeof value === "number" && value >= LEAST_WINDOW && value <= MOST_WINDOW;

function resolveModel(name: string, variable: Lookup): string {
  const family = name.toLowerCase().replace("[1m]", "");
  const latest = LATEST.get(family);
  return canonicalModelId(
    latest ? variable(`ANTHROPIC_DEFAULT_${family.toUpperCase()}_MODEL`) || latest : name,
  );
}

/** Within one source a model's own window comes first. A later source's window for all models overrides both. */
function mergeWindows(sources: readonly JsonObject[], variable: Lookup): Windows {
  let windowTokens: number | undefined;
  const modelWindows = new Map<string, number | "auto">();
  for (const { autoCompactWindow, modelSettings } of sources) {
    if (isWindow(autoCompactWindow)) {
      windowTokens = autoCompactWindow;
      modelWindows.clear();
    }
    for (const [name, settings] of Object.entries(asObject(modelSettings) ?? {})) {
      const window = asObject(settings)?.autoCompactWindow;
      if (window === "auto" || isWindow(window)) modelWindows.set(resolveModel(name, variable), window);
    }
  }
  return { windowTokens, modelWindows };
}

/** The variable, else the flag, else the settings. */
function chosenWindows(args: readonly string[], sources: readonly JsonObject[], variable: Lookup): Windows {
  const flag = flagValue(args, "--autocompact");
  const typed = parseCount(variable("CLAUDE_CODE_AUTO_COMPACT_WINDOW") ?? "") || parseCount(flag ?? "");
  if (typed) return { windowTokens: Math.max(LEAST_WINDOW, typed) };
  return flag === "auto" ? {} : mergeWindows(sources, variable);
}

/** The client's copy of the windows that its server last sent. */
function servedWindows(): Map<string, number> {
  const cached = asObject(unlessFault(() => readState("autoCompactWindowsCache")));
  const windows = new Map<string, number>();
  for (const [name, value] of Object.entries(cached ?? {})) {
    const window = asObject(value)?.default ?? value;
    if (isWindow(window)) windows.set(canonicalModelId(name), window);
  }
  return windows;
}

/** Settings that cannot be read count as none, and `doctor` says why. */
const readSettingsOrNone = (
  args: readonly string[],
): Pick<ClaudeSettings, "variable" | "merged" | "sources"> =>
  unlessFault(() => readClaudeSettings(args)) ?? {
    variable: (name) => process.env[name],
    merged: {},
    sources: [],
  };

/** The model of a new session, with its window where that depends on how it was named. */
export function readChosenModel(args: readonly string[]): { id: string; windowTokens: number | undefined } {
  const { variable, merged } = readSettingsOrNone(args);
  const name =
    flagValue(args, "--model") || variable("ANTHROPIC_MODEL") || asString(merged.model) || "default";
  const id = resolveModel(name.replace(/^(?:default|opusplan)/i, "opus"), variable);
  return { id, windowTokens: askedWindow(id, /\[1m\]$/i.test(name)) };
}

/** `args` are the client's own. */
export function readSummarySettings(args: readonly string[] = []): SummarySettings {
  const { variable, merged, sources } = readSettingsOrNone(args);
  const readCount = (name: string): number | undefined => parseCount(variable(name) ?? "");
  const { autoCompactEnabled, idleCompaction } = merged;
  const percent = Number(variable("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"));
  return {
    off: autoCompactEnabled === false || ["DISABLE_AUTO_COMPACT", "DISABLE_COMPACT"].map(variable).some(isOn),
    ...chosenWindows(args, sources, variable),
    servedWindows: servedWindows(),
    largestWindowTokens: isOn(variable("CLAUDE_CODE_DISABLE_1M_CONTEXT")) ? SMALL_WINDOW : undefined,
    unknownWindowTokens: readCount("CLAUDE_CODE_MAX_CONTEXT_TOKENS") || undefined,
    replyTokens: readCount("CLAUDE_CODE_MAX_OUTPUT_TOKENS") || undefined,
    percent: percent >= 1 && percent <= 100 ? percent : undefined,
    offline: OFFLINE_IF_SET.some(variable) || OFFLINE_IF_ON.map(variable).some(isOn),
    idleTokens: idleCompaction === false ? Infinity : readCount("CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS"),
  };
}
