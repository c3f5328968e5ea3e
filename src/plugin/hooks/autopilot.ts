// Decides when to cut, and answers the client's compactions.
//
// A plugin can change a conversation in only one way: by answering a compaction with a new list of messages, in place
// of the summary that the client would ask the model for. So a cut takes two hooks:
//
// 1. At a prompt, or after a round of tool calls, `considerCut` asks the policy. If a cut is due, it lowers the
//    client's threshold (threshold.ts), so that the client compacts just before its next request.
// 2. `onCompact` restores the threshold, and answers with the cut conversation (cutting.ts).
//
// The client also compacts by itself, when its window is full. lagan then tries a cut first, and lets the summary
// go ahead only if that frees too little. A compaction that lagan asked for must never become a summary, which costs
// money and loses detail. If no cut can be made then, the answer is `skip`.
import { asObject } from "../../base/json.ts";
import { decide, MID_TURN_SPACING, MIN_FREED_TOKENS, MIN_REQUESTS_BETWEEN } from "../../core/cut/policy.ts";
import { findAgent, isWorthReading, readSituation } from "./agent.ts";
import { checkedCutOptions, knownCutOptions, tellOfClearedLogs } from "./clearing.ts";
import { cutList, keepBeforeSummary, type Motive } from "./cutting.ts";
import type { Compaction, Host, Next, NextAfterFault } from "./host.ts";
import { hasResults } from "./rows.ts";
import {
  currentSettings,
  describeFault,
  isHeldOut,
  needsRecallTool,
  type PluginSettings,
} from "./settings.ts";
import { sessionMemory, state, tellOnce } from "./state.ts";
import { chooseMeter } from "./quota.ts";
import { isAutoCompactionOn, lowerThreshold, restoreThreshold } from "./threshold.ts";
import { noteRewrite } from "./upkeep-state.ts";

export const OBSERVING =
  "Claude Code's auto-compaction is off, so lagan only observes. /lagan trim still cuts.";
/** The instructions of the `/compact` that `/lagan trim` queues. Other input can overtake it, so it needs a mark. */
export const TRIM_MARK = "(lagan trim, no summary)";

const ASKED: Motive = { reason: "asked", why: "You asked for it." };
const INSTEAD_OF_SUMMARY: Motive = {
  reason: "compaction",
  why: "The client was about to summarise the session.",
  lastResort: true,
};

/** Whether lagan may cut by itself. The holdout is asked about separately, since that can start the helper. */
export const isAutopilotOn = ({ policy }: PluginSettings): boolean =>
  policy.name !== "off" && !state.hasFailed && !state.isSwitchedOff;

/** A fault would most likely repeat, at a cost in time, so lagan stops starting cuts of its own. */
async function pauseAfterFault($: Host, error: unknown): Promise<void> {
  state.hasFailed = true;
  await restoreThreshold($);
  const cause = describeFault(error);
  tellOnce(
    $,
    `lagan failed and has cut nothing: ${cause}. It stays paused until /lagan trim works.`,
    "fault",
  );
}

export async function guarded($: Host, work: Promise<unknown>): Promise<void> {
  await work.catch((error: unknown) => pauseAfterFault($, error));
}

async function considerCut($: Host, agentId: string | undefined, atPrompt: boolean): Promise<void> {
  const settings = await currentSettings($);
  const agent = findAgent(agentId);
  if (!isAutopilotOn(settings) || state.requestedCut || (agent.promptTokens ?? 0) < MIN_FREED_TOKENS) return;
  const midTurn = !state.refusedMidTurn && (settings.policy.midTurn || settings.isProbed(agent.model));
  const mayCutInTurn = midTurn && agent.requestsSinceCut >= MID_TURN_SPACING;
  if (!atPrompt && !(mayCutInTurn && isWorthReading(agent, settings.policy.maxContext))) return;

  agent.unseenTokens = 0;
  const situation = await readSituation($, agent, settings, atPrompt);
  await tellOfClearedLogs($, situation.view, agent, settings);
  const known = await knownCutOptions($, settings);
  const policy = { ...settings.policy, midTurn, cut: known, meter: await chooseMeter($, settings) };
  let decision = decide(policy, situation);
  if (!decision.cut) return;
  // Only now is it worth a process to ask the ledger, which can forbid folding.
  const checked = await checkedCutOptions($, settings);
  if (checked.fold !== known.fold) decision = decide({ ...policy, cut: checked }, situation);
  if (!decision.cut || (await isHeldOut($, settings))) return;
  if (!(await isAutoCompactionOn($))) return tellOnce($, OBSERVING);
  state.requestedCut = { agentId, motive: { reason: decision.reason, why: decision.explain() } };
  await lowerThreshold($);
}

/** Acts after the user's own hooks, which may block the prompt, and which must not inherit the lowered threshold. */
export async function onPromptAccepted($: Host, event: object, next: Next): Promise<unknown> {
  state.hearsCompactions = true;
  const answer = await next(event);
  const { block, preventContinuation } = asObject(answer) ?? {};
  if (state.promptStartsTurn && block === undefined && preventContinuation !== true)
    await guarded($, considerCut($, undefined, true));
  return answer;
}

export async function onPromptFault($: Host, event: object, next: NextAfterFault): Promise<unknown> {
  await pauseAfterFault($, next.error.message ?? next.error.kind);
  return next(event);
}

/** If the threshold were lowered any earlier in a step, the step's tools would inherit it. */
export async function onToolResults($: Host, event: { agent_id?: string }, next: Next): Promise<unknown> {
  const answer = await next(event);
  await guarded($, considerCut($, event.agent_id, false));
  return answer;
}

/** Whether to try a cut in place of a summary that the client has started because its window is full. */
function mayCutFirst({ trigger, agentId, messages }: Compaction): boolean {
  const isRefused = state.refusedMidTurn && hasResults(messages.at(-1));
  return trigger === "auto" && !isRefused && findAgent(agentId).requestsSinceCut >= MIN_REQUESTS_BETWEEN;
}

export async function onCompact($: Host, event: Compaction, next: Next): Promise<unknown> {
  const { trigger, agentId } = event;
  const isAhead = trigger === "precompute";
  const byCommand = event.instructions === TRIM_MARK ? { agentId, motive: ASKED } : undefined;
  const requested = trigger === "manual" ? byCommand : state.requestedCut;
  state.isOwnCompaction = requested !== undefined;
  // The lowered threshold holds for the whole process, and another agent can reach it first.
  if (requested && (requested.agentId !== agentId || isAhead))
    return { skip: "lagan is cutting another conversation" };
  await restoreThreshold($);

  const settings = await currentSettings($);
  const agent = findAgent(agentId);
  const isOn = isAutopilotOn(settings) && !(await sessionMemory($)).isHeldOut;
  if (isAhead && isOn) return { skip: "lagan tries a cut before any summary" };
  let motive = requested?.motive;
  if (!motive && isOn && mayCutFirst(event) && !(await isHeldOut($, settings))) motive = INSTEAD_OF_SUMMARY;
  const messages = motive && (await cutList($, event, agent, settings, motive));
  if (messages) {
    state.hasJustCut = agentId === undefined;
    state.hasFailed = false;
    noteRewrite(agentId, "cut");
    return { messages };
  }
  if (requested) return { skip: "lagan found nothing to cut" };

  if (!isAhead) noteRewrite(agentId, "summary");
  if (!isAhead && needsRecallTool(settings))
    await keepBeforeSummary($, event, agent, settings).catch((error: unknown) =>
      tellOnce($, `What the summary replaces could not be stored: ${describeFault(error)}.`),
    );
  state.agents.delete(agentId);
  return next(event);
}

/** Without this, the client would answer a failure of `onCompact` by summarising. */
export async function onCompactFault($: Host, event: Compaction, next: NextAfterFault): Promise<unknown> {
  // If `next` was called, it is the client's own summary that failed.
  if (!next.called) await pauseAfterFault($, next.error.message ?? next.error.kind);
  return state.isOwnCompaction ? { skip: "lagan could not cut" } : next(event);
}
