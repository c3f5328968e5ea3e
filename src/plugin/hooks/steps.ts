// The hooks that follow a turn from its prompt to its end. A step is one request to the model, with its response.
import { MINUTE_MS } from "../../base/time.ts";
import { findAgent, noteResponse } from "./agent.ts";
import { guarded, isAutopilotOn } from "./autopilot.ts";
import { BARRED } from "./command.ts";
import type { Host, Next, Prompt, StepEvent, StepStream } from "./host.ts";
import { sendWithLifetime } from "./lifetime.ts";
import { applyPhase, recordStep, withPhases, writeSteps } from "./phases.ts";
import { noteQuota } from "./quota.ts";
import { askHelper, currentSettings, loadSettings } from "./settings.ts";
import { state, tellOnce } from "./state.ts";
import { restoreThreshold } from "./threshold.ts";
import { endPauses, endSubagentUpkeep } from "./upkeep-state.ts";
import { afterStep, beforeStep } from "./upkeep.ts";

export function onPromptSubmit(_: Host, event: Prompt, next: Next): unknown {
  state.promptStartsTurn = event.turnId === undefined;
  if (state.promptStartsTurn) state.nextCommand = event.command?.name;
  // A message that joins a running turn is not the work of that turn's command, so it gets the session's effort.
  else if (!event.command) state.turn.effort = undefined;
  return next(event);
}

/** A refresh goes out with the session's present effort and speed, so after a change it would miss the cache. */
export function onSpeedCommand(_: Host, event: object, next: Next): unknown {
  endPauses();
  return next(event);
}

/** The client checks its threshold before each step. A cut that is still requested after that will not be made. */
async function dropMissedCut($: Host, agentId: string | undefined): Promise<void> {
  if (state.requestedCut && state.requestedCut.agentId === agentId) await restoreThreshold($);
}

async function tellBarred($: Host): Promise<void> {
  const settings = await currentSettings($);
  const nor = settings.keepWarm ? ", and does not keep the cache warm" : "";
  if (isAutopilotOn(settings) || nor) tellOnce($, `lagan cuts nothing${nor}. ${BARRED}`);
}

/** Has this machine's figures shared: once a minute within a turn, and at its end, since no request may follow. */
async function share($: Host, turnEnded: boolean): Promise<void> {
  const { shares, unattended } = await loadSettings($);
  const isDue = turnEnded || Date.now() - state.sharedAt >= MINUTE_MS;
  if (!shares || !state.mayHaveSharedFolder || unattended || !isDue) return;
  state.sharedAt = Date.now();
  state.mayHaveSharedFolder = await askHelper($, "share", { turnEnded });
}

/** For work that is no reason to stop cutting. Unreadable settings are reported at the start, and a bad store at a cut. */
const ignoreFault = (): void => undefined;

export async function* onStep($: Host, asked: StepEvent, next: (step: StepEvent) => StepStream): StepStream {
  const { agentId } = asked;
  const isMain = agentId === undefined;
  await dropMissedCut($, agentId);
  if (isMain && state.promptStartsTurn && !state.hearsCompactions) await guarded($, tellBarred($));
  const sent = (isMain && (await withPhases($, (settings) => applyPhase($, asked, settings)))) || asked;
  const sending = await beforeStep($, findAgent(agentId), sent.model);
  const startedAt = await $.clock.now();

  const result = yield* sendWithLifetime($, sending?.hold, next(sent));

  // A summary during the step has replaced the agent, so it is looked up again.
  const agent = findAgent(agentId);
  if (isMain) await withPhases($, () => recordStep($, { asked, sent, startedAt }, agent, result.usage));
  if (agent.wasCutMidTurn && result.usage === null) {
    state.refusedMidTurn = true;
    tellOnce($, "The request after a cut inside a turn failed, so lagan now cuts only at prompts.");
  }
  agent.wasCutMidTurn = false;
  await noteQuota($, startedAt, result.usage !== null).catch(ignoreFault);
  noteResponse(agent, startedAt, result.usage);
  share($, false).catch(ignoreFault);
  if (sending) await afterStep($, sending, agent, result);
  return result;
}

export async function onTurnComplete($: Host, event: { agentId?: string }, next: Next): Promise<unknown> {
  const { agentId } = event;
  share($, agentId === undefined).catch(ignoreFault);
  await dropMissedCut($, agentId);
  if (agentId === undefined) await withPhases($, () => writeSteps($));
  else {
    state.agents.delete(agentId);
    endSubagentUpkeep(agentId);
  }
  return next(event);
}
