// What only Claude Code's plugins and the commands that set them up share.
// The plugins run without Node, so this file imports nothing but the core's types.
import type { Effort } from "../../core/cut/effort.ts";

// Where the client bars the plugin, it and lagan's commands give the same advice.
export const STILL_WORKS =
  'The reports, search, recall and the status line still work, and "lagan trim --resume" cuts between sessions.';
export const ADMINISTRATOR_CAN =
  'An administrator can allow it in managed settings, by deploying lagan@lagan and listing it in "appendPlugins".';

export const PROBE_TOOL = "mcp__lagan-probe__page";
export const PROBE_FILE = "probe.json";

/** `probe.json` in the folder of a probe's plugin. */
export interface ProbeSetup {
  readonly nonce: string;
  readonly pages: readonly string[];
  readonly lower: { readonly turn: number; readonly step: number; readonly effort: Effort } | undefined;
  /** Refresh the cache after the first turn. */
  readonly refreshes: boolean;
}

export const DIET_FILE = "diet.json";

/** `diet.json` in the folder of the diet's plugin. */
export interface DietSetup {
  readonly version: 1;
  /** Tools to put behind ToolSearch. */
  readonly deferred: readonly string[];
  /** Skills to list by name alone, where no setting can do that. */
  readonly shortened: readonly string[];
}
