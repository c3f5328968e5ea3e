// What the user's settings and environment say about when Claude Code summarises.
import { flagValue } from "../../base/arguments.ts";
import { unlessFault } from "../../base/errors.ts";
import { isOn, parseCount } from "../../base/typed.ts";
import type { SummarySettings } from "../../core/cut/summary.ts";
import { SMALL_WINDOW } from "../../core/billing/models.ts";
import { readClaudeSettings } from "./settings.ts";

/** The client raises a smaller window to this. */
const LEAST_WINDOW = 100_000;

/** `args` are the client's own. Settings that cannot be read count as none, and `doctor` says why. */
export function readSummarySettings(args: readonly string[] = []): SummarySettings {
  const settings = unlessFault(() => readClaudeSettings(args));
  const valueOf = (name: string): string | undefined =>
    settings?.variables.get(name)?.value ?? process.env[name];
  const { autoCompactWindow, autoCompactEnabled, idleCompaction } = settings?.merged ?? {};
  const named = flagValue(args, "--autocompact") ?? autoCompactWindow;
  const typed = valueOf("CLAUDE_CODE_AUTO_COMPACT_WINDOW") || JSON.stringify(named ?? "").replaceAll('"', "");
  const windows = [parseCount(typed), isOn(valueOf("CLAUDE_CODE_DISABLE_1M_CONTEXT")) && SMALL_WINDOW];
  const window = Math.min(...windows.map((tokens) => tokens || Infinity));
  const percent = Number(valueOf("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"));
  return {
    off: autoCompactEnabled === false || ["DISABLE_AUTO_COMPACT", "DISABLE_COMPACT"].map(valueOf).some(isOn),
    windowTokens: window === Infinity ? undefined : Math.max(LEAST_WINDOW, window),
    percent: percent >= 1 && percent <= 100 ? percent : undefined,
    offline: Boolean(valueOf("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")),
    idleTokens:
      idleCompaction === false ? Infinity : parseCount(valueOf("CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS") ?? ""),
  };
}
