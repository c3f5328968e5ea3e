// The settings that lagan writes into the plugin's folder and the plugin reads back.
// The plugin runs without Node, so this file imports nothing but the core's types.
import type { RecallAdvice } from "../../core/cut/cut.ts";
import type { Effort, Phase } from "../../core/cut/effort.ts";
import type { ModelOverride } from "../../core/billing/models.ts";
import type { NameAbout, Options } from "../../core/options.ts";

export const RECALL_TOOL = "mcp__lagan__recall";
export const SETUP_FILE = "lagan.json";
/** Stands for a pointer's id in `Setup.recallCommand`. */
export const ID_SLOT = "{id}";

/** How long the helper may take over a question that needs no work. */
export const QUICK_TIMEOUT_MS = 5000;

// Where the client bars the plugin, it and lagan's commands give the same advice.
export const STILL_WORKS =
  'The reports, search, recall and the status line still work, and "lagan trim --resume" cuts between sessions.';
export const ADMINISTRATOR_CAN =
  'An administrator can allow it in managed settings, by deploying lagan@lagan and listing it in "appendPlugins".';

/** What a pointer tells a model that has the recall tool. */
export function toolAdvice(recallCommand: string): RecallAdvice {
  return (id) =>
    `call the ${RECALL_TOOL} tool with id "${id}" (without that tool, run \`${recallCommand.replace(ID_SLOT, id)}\`)`;
}

export type PluginOptionName = NameAbout<"cut" | "policy"> | "unattended";

export interface PluginOptions extends Options<PluginOptionName> {
  readonly phases?: readonly Phase[] | undefined;
  /** The proxy does the cutting, so the plugin only recalls and guards writes. */
  readonly proxied?: boolean | undefined;
  readonly models?: Readonly<Record<string, ModelOverride>> | undefined;
}

/** `lagan.json` in the plugin's folder. */
export interface Setup {
  readonly version: 1;
  /** For `run` the options are final. For `installed` the environment overrides them, and they override the config. */
  readonly kind: "run" | "installed";
  readonly node: string;
  readonly helper: string;
  readonly home: string;
  /** How long the helper may take. */
  readonly timeoutMs: number;
  /** For a model that meets a pointer in a session resumed without the plugin. */
  readonly recallCommand: string;
  readonly options: PluginOptions;
}

export const PROBE_TOOL = "mcp__lagan-probe__page";
export const PROBE_FILE = "probe.json";

/** `probe.json` in the folder of a probe's plugin. */
export interface ProbeSetup {
  readonly nonce: string;
  readonly pages: readonly string[];
  readonly lower: { readonly turn: number; readonly step: number; readonly effort: Effort } | undefined;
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
