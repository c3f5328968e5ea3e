// The hooks for the start and the end of a session.
import { asObject } from "../../base/json.ts";
import { isOn } from "../../base/typed.ts";
import { noteResume } from "./agent.ts";
import { guarded, OBSERVING } from "./autopilot.ts";
import { COMMAND_SPEC } from "./command.ts";
import type { Host, Next, SessionStart } from "./host.ts";
import { clearInheritedLifetime } from "./lifetime.ts";
import { currentSettings, needsRecallTool } from "./settings.ts";
import { sessionMemory, state, tellOnce } from "./state.ts";
import { clearInheritedThreshold, isAutoCompactionOn, restoreThreshold } from "./threshold.ts";
import { RECALL_SPEC } from "./tools.ts";
import { noteRewrite } from "./upkeep-state.ts";
import { endUpkeep } from "./upkeep.ts";

async function start($: Host): Promise<void> {
  const starting = Promise.all([currentSettings($), clearInheritedThreshold($), clearInheritedLifetime($)]);
  const [settings] = await starting.catch(async (error: unknown) => {
    // The helper may only have been slow, and `/lagan trim` is the way to try again.
    if (!isOn(await $.env.get("LAGAN_UNATTENDED"))) await $.command.register(COMMAND_SPEC);
    throw error;
  });
  if (needsRecallTool(settings)) await $.tool.register(RECALL_SPEC);
  if (settings.unattended) return;
  await $.command.register(COMMAND_SPEC);
  if (settings.policy.name !== "off" && !(await isAutoCompactionOn($))) tellOnce($, OBSERVING);
}

export async function onPluginStart($: Host, event: object, next: Next): Promise<unknown> {
  await guarded($, start($));
  return next(event);
}

/** The client raises this when it starts, after `/clear` or `/resume`, and after every compaction. */
export async function onConversationStart($: Host, event: SessionStart, next: Next): Promise<unknown> {
  state.hearsCompactions = true;
  if (event.source === "compact") {
    if (!state.hasJustCut) return next(event);
    state.hasJustCut = false;
    // The user's own hooks are passed over, or they would add their context again after every cut.
    return {};
  }
  state.agents.clear();
  await endUpkeep($);
  if (state.isSwitchedOff || event.source === "clear") $.ui.status(undefined);
  state.isSwitchedOff = false;
  await restoreThreshold($);
  if (event.context_tokens !== undefined) {
    (await sessionMemory($)).mayHaveClearedLogs = true;
    await guarded($, noteResume($, event));
  }
  return next(event);
}

/** A rewind or a resume can bring back a conversation from before the cut that the pinned line describes. */
export async function onConversationLoad($: Host, event: object, next: Next): Promise<unknown> {
  const answer = await next(event);
  if (asObject(answer)?.skip !== undefined) return answer;
  if (!state.isSwitchedOff) $.ui.status(undefined);
  noteRewrite(undefined, "rewind");
  return answer;
}

export async function onSessionEnd($: Host, event: object, next: Next): Promise<unknown> {
  await endUpkeep($);
  return next(event);
}
