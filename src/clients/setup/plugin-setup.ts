// The settings that lagan writes beside a client's plugin or extension, which reads them back.
// Its helper is the Node program through which it reaches the store. A plugin can run without Node, so this file imports nothing but the core's types.
import type { ModelOverride } from "../../core/billing/models.ts";
import type { RecallAdvice } from "../../core/cut/cut.ts";
import type { Phase } from "../../core/cut/effort.ts";
import type { NameAbout, Options } from "../../core/options.ts";

export const RECALL_TOOL = "mcp__lagan__recall";
export const SETUP_FILE = "lagan.json";
/** Stands for a pointer's id in `Setup.recallCommand`. */
export const ID_SLOT = "{id}";

/** How long the helper may take over a question that needs no work. */
export const QUICK_TIMEOUT_MS = 5000;

/** What a pointer tells a model that has the recall tool. */
export function toolAdvice(recallCommand: string): RecallAdvice {
  return (id) =>
    `call the ${RECALL_TOOL} tool with id "${id}" (without that tool, run \`${recallCommand.replace(ID_SLOT, id)}\`)`;
}

export type PluginOptionName = NameAbout<"cut" | "policy" | "upkeep"> | "unattended";

export interface PluginOptions extends Options<PluginOptionName> {
  readonly phases?: readonly Phase[] | undefined;
  /** The proxy cuts this session, so the plugin only recalls and guards writes. */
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

/** Set by `lagan run`, whose module takes the place of an installed one. */
export const RUN_VARIABLE = "LAGAN_RUN";
