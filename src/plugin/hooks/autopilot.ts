// Decides when to cut, which moves old content out of a conversation into lagan's store, and answers compactions.
//
// A plugin can change a conversation in only one way: by answering a compaction with a new list of messages, in place
// of the summary that the client would ask the model for. So a cut takes two hooks:
//
// 1. At a prompt, or after a round of tool calls, `considerCut` asks the policy. If a cut is due, it lowers the
//    client's threshold (threshold.ts), so that the client compacts just before its next request. The threshold is
//    set by environment variables, so any process that the client starts meanwhile inherits the low value.
// 2. `onCompact` restores the threshold, and answers with the cut conversation (cutting.ts).
//
// The client also compacts by itself, when its window is full. lagan then tries a cut first, and lets the summary
// go ahead only if that frees too little. A compaction that lagan asked for must never become a summary, which costs
// money and loses detail. If no cut can be made then, the answer is `skip`.
//
// An `agentId` names a subagent, and is undefined for the main conversation. A session that is "held out" stays uncut,
// so that its bill can be compared with the others'. The "helper" is the process that uses the store for these hooks.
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
/** `/lagan trim` queues a `/compact` with these instructions, to tell it from one of the user's that may run first. */
export const TRIM_MARK = "(lagan trim, no summary)";

const ASKED: Motive = { reason: "asked", why: "You asked for it." };
const INSTEAD_OF_SUMMARY: Motive = {
  reason: "compaction",
  why: "The client was about to summarise the session.",
  lastResort: true,
};

/** Whether lagan may cut by itself. Callers ask `isHeldOut` separately, since that can start the helper. */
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

/** Waits for `work`. If it fails, the autopilot pauses, and the calling hook goes on. */
export async function guarded($: Host, work: Promise<unknown>): Promise<void> {
  await work.catch((error: unknown) => pauseAfterFault($, error));
}

/** If the policy wants a cut, notes it in `state.requestedCut` and lowers the threshold. Cheap checks come first. */
async function considerCut($: Host, agentId: string | undefined, atPrompt: boolean): Promise<void> {
  const settings = await currentSettings($);
  const agent = findAgent(agentId);
  if (!isAutopilotOn(settings) || state.requestedCut || (agent.promptTokens ?? 0) < MIN_FREED_TOKENS) return;
  // A cut inside a turn needs the user's setting, or a probe that showed that the API accepts one for this model.
  const midTurn = !state.refusedMidTurn && (settings.policy.midTurn || settings.isProbed(agent.model));
  const mayCutInTurn = midTurn && agent.requestsSinceCut >= MID_TURN_SPACING;
  if (!atPrompt && !(mayCutInTurn && isWorthReading(agent, settings.policy.maxContext))) return;

  // The conversation is read now, so `isWorthReading` counts its growth from here.
  agent.unseenTokens = 0;
  const situation = await readSituation($, agent, settings, atPrompt);
  await tellOfClearedLogs($, situation.view, agent, settings);
  const known = await knownCutOptions($, settings);
  const policy = { ...settings.policy, midTurn, cut: known, meter: await chooseMeter($, settings) };
  let decision = decide(policy, situation);
  if (!decision.cut) return;
  // A cut may fold whole rounds into a log, but not once the client has cleared a log in this session (clearing.ts).
  // `known` has that from memory. Making sure can take the helper, which is worth it only now that a cut is due.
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

/** Acts once all of a response's tools have run, so that none of them inherits the lowered threshold. */
export async function onToolResults($: Host, event: { agent_id?: string }, next: Next): Promise<unknown> {
  const answer = await next(event);
  await guarded($, considerCut($, event.agent_id, false));
  return answer;
}

/** Whether to try a cut in place of a summary that the client has started because its window is full. */
function mayCutFirst({ trigger, agentId, messages }: Compaction): boolean {
  // A conversation that ends in tool results is in mid-turn, where the API may already have refused a cut.
  const wouldBeRefused = state.refusedMidTurn && hasResults(messages.at(-1));
  return trigger === "auto" && !wouldBeRefused && findAgent(agentId).requestsSinceCut >= MIN_REQUESTS_BETWEEN;
}

/**
 * Answers a compaction in one of three ways: `{ messages }` is the cut conversation, `{ skip }` leaves it as it is, and
 * `next(event)` lets the client summarise. One that lagan requested, by the threshold or `/lagan trim`, is never
 * passed to `next`.
 */
export async function onCompact($: Host, event: Compaction, next: Next): Promise<unknown> {
  const { trigger, agentId } = event;
  // The client can prepare a summary in the background, before the window is full. That replaces nothing yet.
  const isPrecompute = trigger === "precompute";
  const byCommand = event.instructions === TRIM_MARK ? { agentId, motive: ASKED } : undefined;
  const requested = trigger === "manual" ? byCommand : state.requestedCut;
  state.isOwnCompaction = requested !== undefined;
  // The lowered threshold holds for the whole process, and another agent can reach it first.
  if (requested && (requested.agentId !== agentId || isPrecompute))
    return { skip: "lagan is cutting another conversation" };
  await restoreThreshold($);

  const settings = await currentSettings($);
  const agent = findAgent(agentId);
  // `isHeldOut()` enrols the session in the comparison, so until lagan would act, only an earlier answer is used.
  const isOn = isAutopilotOn(settings) && !(await sessionMemory($)).isHeldOut;
  if (isPrecompute && isOn) return { skip: "lagan tries a cut before any summary" };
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

  // The client will summarise. What the summary replaces is stored first, so that the model can still recall it.
  if (!isPrecompute) noteRewrite(agentId, "summary");
  if (!isPrecompute && needsRecallTool(settings))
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
