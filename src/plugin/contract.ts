// What lagan and its plugin tell each other. The hooks have no Node, so a helper process does their I/O.
import type { RecallAdvice } from "../core/cut/cut.ts";
import type { Effort, Phase, ProbedSwitch } from "../core/cut/effort.ts";
import type { ModelOverride } from "../core/billing/models.ts";
import type { PolicyName } from "../core/cut/policy-names.ts";
import type { Level } from "../core/cut/rules.ts";
import type { EffortStep } from "../store/logs/effort-steps.ts";
import type { PluginEntry } from "../store/content/ledger.ts";

export type { EffortStep };

export const RECALL_TOOL = "mcp__lagan__recall";
export const SETUP_FILE = "lagan.json";
/** Stands for a pointer's id in `Setup.recallCommand`. */
export const ID_SLOT = "{id}";

/** What a pointer tells a model that has the recall tool. */
export function toolAdvice(recallCommand: string): RecallAdvice {
  return (id) =>
    `call the ${RECALL_TOOL} tool with id "${id}" (without that tool, run \`${recallCommand.replace(ID_SLOT, id)}\`)`;
}

/** Exists while a `lagan serve` that cuts has this port. */
export const proxyMarkFile = (home: string, port: number): string => `${home}/serving/${port}.json`;

/** The port of a base URL that could be the proxy's. */
export function loopbackPort(baseUrl: string | undefined): number | undefined {
  const match = /^http:\/\/(?:[^/]*@)?(?:127\.0\.0\.1|localhost|\[::1\])(?::(\d+))?(?:\/|$)/i.exec(
    baseUrl ?? "",
  );
  return match ? Number(match[1] ?? 80) : undefined;
}

export interface PluginOptions {
  readonly policy?: PolicyName | undefined;
  readonly level?: Level | undefined;
  readonly keep?: number | undefined;
  readonly minSize?: number | undefined;
  readonly maxContext?: number | undefined;
  readonly midTurn?: boolean | undefined;
  readonly shorten?: boolean | undefined;
  readonly phases?: readonly Phase[] | undefined;
  readonly unattended?: boolean | undefined;
  /** The proxy has the cutting: the plugin only recalls, and guards writes. */
  readonly proxied?: boolean | undefined;
  readonly models?: Readonly<Record<string, ModelOverride>> | undefined;
}

/** `lagan.json` in the plugin's folder. */
export interface Setup {
  readonly version: 1;
  /** A run's options are final. An installation's give way to the environment, and are laid over the config. */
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

export type Piece = { readonly text: string } | { readonly base64: string };

type CutNote = Omit<PluginEntry, "at" | "ids">;

export interface Operations {
  readonly keep: readonly [
    { readonly note: CutNote; readonly pieces: readonly Piece[] },
    { readonly ids: readonly string[] },
  ];
  readonly recall: readonly [
    {
      readonly id: string;
      readonly lines?: string | undefined;
      readonly pattern?: string | undefined;
      readonly offset?: number | undefined;
    },
    { readonly text: string } | { readonly base64: string; readonly mediaType: string },
  ];
  readonly config: readonly [Record<string, never>, PluginOptions];
  readonly switches: readonly [Record<string, never>, readonly ProbedSwitch[]];
  readonly steps: readonly [{ readonly sessionId: string; readonly steps: readonly EffortStep[] }, null];
}

export const PROBE_TOOL = "mcp__lagan-probe__page";
export const PROBE_FILE = "probe.json";

/** `probe.json` in the folder of a probe's plugin. */
export interface ProbeSetup {
  readonly nonce: string;
  readonly pages: readonly string[];
  readonly lower: { readonly turn: number; readonly step: number; readonly effort: Effort } | undefined;
}
