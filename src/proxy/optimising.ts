// Works out, from the user's options, how the proxy is to edit requests.
import type { Client } from "../clients/client.ts";
import { CLIENTS } from "../clients/registry.ts";
import { lastingRecallCommand, type PluginSource } from "../clients/setup/program-folder.ts";
import { cutOptions, type RecallAdvice } from "../core/cut/cut.ts";
import { POLICY_OPTIONS, type Options } from "../core/options.ts";
import { ID_SLOT, RECALL_TOOL, toolAdvice } from "../clients/setup/plugin-setup.ts";
import { readCutChoices, readOptions, readSummarySettings } from "../sessions/choices.ts";
import type { Workspace } from "../sessions/workspace.ts";
import { unlessFault } from "../base/errors.ts";
import { readMidTurnModels } from "../store/journals/probes.ts";
import { parseMeter } from "../core/billing/meter.ts";
import { droppedTools, type Messages } from "./dropped-tools.ts";
import type { Optimising } from "./settings.ts";

export interface EditFlags extends Options {
  readonly optimize?: boolean;
  readonly filter?: boolean;
  readonly dropTools?: readonly string[];
}

interface ProxyContext extends Messages {
  readonly source: PluginSource;
  /** Those that may use the proxy. */
  readonly clients: readonly Client[];
  /** The arguments of the client that lagan starts, which can set when it summarises. */
  readonly clientArgs: readonly string[];
}

function shellAdvice(recallCommand: string): RecallAdvice {
  return (id) =>
    `run \`${recallCommand.replace(ID_SLOT, id)}\` in your shell (add --lines 10-40 or --grep RE for a part)`;
}

/** Each client searches its folders while the request waits, so none is asked after one has answered. */
function findLastAnswerTime(session: string, roots: readonly string[]): number | undefined {
  for (const { files } of CLIENTS) {
    const at = files.lastAnsweredAt?.(session, roots);
    if (at !== undefined) return at;
  }
  return undefined;
}

export function resolveOptimising(workspace: Workspace, flags: EditFlags, context: ProxyContext): Optimising {
  const { optimize, filter = false, dropTools: names } = flags;
  const { roots } = workspace;
  const { clients, clientArgs, source } = context;
  const readHistory = clients.find(({ reading }) => reading.toolHistory)?.reading.toolHistory;
  const dropsTool = names && droppedTools(names, readHistory && (() => readHistory(roots)), context);
  const { policy, midTurn, maxContext, meter, holdout } = readOptions(workspace, flags, POLICY_OPTIONS);
  const recallCommand = lastingRecallCommand(source);
  return {
    policy: {
      name: optimize ? (policy ?? "auto") : "off",
      cut: cutOptions({ ...readCutChoices(workspace, flags), reach: "all" }),
      midTurn: midTurn === true,
      maxContext,
      meter: meter === undefined ? undefined : parseMeter(meter),
    },
    probed: (midTurn === undefined && unlessFault(() => readMidTurnModels(workspace.home))) || [],
    holdout: holdout ?? 0,
    claudeSettings: clients.some(({ settings }) => settings)
      ? readSummarySettings(workspace, clientArgs)
      : undefined,
    clientArgs,
    filter,
    dropsTool,
    chooseAdvice: (tools) => (tools.includes(RECALL_TOOL) ? toolAdvice : shellAdvice)(recallCommand),
    lastAnsweredAt: (session) => findLastAnswerTime(session, roots),
  };
}

/** Whether the proxy puts pointers into conversations, in which case the plugin must not cut as well. */
export function leavesPointers(optimising: Optimising | undefined): boolean {
  return optimising !== undefined && (optimising.policy.name !== "off" || optimising.filter);
}
