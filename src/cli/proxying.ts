// What `serve` and `run --proxy` share: the proxy's settings, from flags, the environment and the config.
import { lastAnsweredAt } from "../clients/claude-code/last-answer.ts";
import { cutOptions, type RecallAdvice } from "../core/cut/cut.ts";
import { ID_SLOT, RECALL_TOOL, toolAdvice } from "../clients/claude-code/plugin-setup.ts";
import { lastingRecallCommand } from "../actions/install/plugin-folder.ts";
import type { Optimising } from "../proxy/settings.ts";
import { choicesOf } from "../sessions/choices.ts";
import type { Workspace } from "../sessions/workspace.ts";
import { droppedTools } from "../proxy/dropped-tools.ts";
import { midTurnOf, UNUSED_TOOLS, type CommonOptions, type ProxyFlags } from "./options.ts";
import { pluginSource } from "./plugin-source.ts";
import { warn } from "./terminal.ts";
import { refuseIfUnattended } from "./unattended.ts";

export interface ProxyOptions extends CommonOptions, ProxyFlags {}

export const LEAVING_COSTS =
  "If a session leaves the proxy, its agent sends the whole uncut history: that is one full cache write, the thinking since the first cut is lost, and a history that has outgrown the window gets compacted.";

function shellAdvice(recallCommand: string): RecallAdvice {
  return (id) =>
    `run \`${recallCommand.replace(ID_SLOT, id)}\` in your shell (add --lines 10-40 or --grep RE for a part)`;
}

/** Undefined to observe. `claudeCode` says whether that agent may be among the proxy's clients. */
export function optimisingOf(
  workspace: Workspace,
  options: ProxyOptions,
  claudeCode: boolean,
): Optimising | undefined {
  const { optimize, filter = false, dropTools, policy } = options;
  const { config, roots } = workspace;
  if (!optimize && !filter && !dropTools) return undefined;
  if (!optimize || policy === undefined)
    refuseIfUnattended(options, "the proxy edits nothing unless the harness passes --optimize and --policy.");
  if (options.bodies === false && (optimize || filter))
    warn(["--no-bodies does not cover cut content, which is stored so that it can be recalled."]);
  const dropsTool =
    dropTools &&
    droppedTools(dropTools === true ? [UNUSED_TOOLS] : dropTools, claudeCode ? roots : undefined);
  const choices = choicesOf(workspace, options);
  const recallCommand = lastingRecallCommand(pluginSource(workspace));
  return {
    policy: {
      name: optimize ? (policy ?? config.policy ?? "auto") : "off",
      cut: cutOptions({ ...choices, reach: "all" }),
      midTurn: midTurnOf(options) ?? config.midTurn ?? false,
      maxContext: choices.maxContext,
    },
    filter,
    dropsTool,
    adviceFor: (tools) => (tools.includes(RECALL_TOOL) ? toolAdvice : shellAdvice)(recallCommand),
    lastAnsweredAt: (session) => lastAnsweredAt(roots, session),
  };
}

/** Whether the proxy puts pointers into conversations, and so has the cutting in place of the plugin. */
export function leavesPointers(optimising: Optimising | undefined): boolean {
  return optimising !== undefined && (optimising.policy.name !== "off" || optimising.filter);
}

/** Such as "observing" or "optimising (policy auto, filter)". */
export function modeOf(optimising: Optimising | undefined): string {
  if (!optimising) return "observing";
  const { policy, filter, dropsTool } = optimising;
  const parts = [
    `policy ${policy.name}`,
    ...(filter ? ["filter"] : []),
    ...(dropsTool ? ["dropping tools"] : []),
  ];
  return `optimising (${parts.join(", ")})`;
}

/** An agent depends on the proxy, which must go on when nobody reads its output any more. */
export function outliveReaders(): void {
  for (const stream of [process.stdout, process.stderr])
    stream.removeAllListeners("error").on("error", () => {});
}
