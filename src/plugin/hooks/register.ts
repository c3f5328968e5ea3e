// The plugin's hooks. The client loads this only as `export function register`.
import { asObject, asString } from "../../base/json.ts";
import { ADMINISTRATOR_CAN, STILL_WORKS } from "../../clients/claude-code/plugin-files.ts";
import { tryHelperAgain } from "../helper-line.ts";
import { mentionsMark } from "../../core/cut/guard.ts";
import {
  decide,
  MIN_FREED_TOKENS,
  MIN_REQUESTS_BETWEEN,
  MID_TURN_SPACING,
  type Decision,
} from "../../core/cut/policy.ts";
import type { CutOptions } from "../../core/cut/cut.ts";
import { isOn } from "../../base/typed.ts";
import { arm, autoCompactionIsOn, clearLeftovers, disarm } from "./threshold.ts";
import { refusalOf } from "./guarding.ts";
import { isHeldOut, isKnownHeldOut } from "./holdout.ts";
import { knownOptions, noteResume, optionsAfterClearing, tellOfClearedLogs } from "./clearing.ts";
import { cutList, keepBeforeSummary, type Motive } from "./cutting.ts";
import type { Compaction, Host, Next, On } from "./host.ts";
import {
  isWorthReading,
  newAgent,
  noteResponse,
  readView,
  resumed,
  situationIn,
  type Agent,
} from "./agent.ts";
import { endPhase, notePrompt, noteStep, phased, writeSteps } from "./phases.ts";
import { readSettings, yieldingToProxy, type Settings } from "./settings.ts";
import { meterOf, noteQuota } from "./quota.ts";
import { shareSoon } from "./sharing.ts";
import { readAgain } from "./read-state.ts";
import { listText, recallText, statusText } from "./status.ts";
import { mayTellAgain, messageOf, tellOnce } from "./messages.ts";
import { recall, RECALL_SPEC } from "./tools.ts";
import { warnInTime } from "./warning.ts";
import { clearInheritedLifetime } from "./lifetime.ts";
import {
  afterStep,
  beforeStep,
  endPauses,
  endSubagent,
  endUpkeep,
  noteRewrite,
  upkeepText,
  whileSending,
} from "./upkeep.ts";

const OBSERVING = "Claude Code's auto-compaction is off, so lagan only observes. /lagan trim still cuts.";
const PROXIED =
  "lagan's proxy has the cutting of this session. The plugin only supplies recall and the write guard.";
const BARRED = `Claude Code bars plugins from cutting in this session, as it does on Team and Enterprise plans and under managed settings. ${STILL_WORKS} ${ADMINISTRATOR_CAN}`;
const JUST_LOADED = "If the plugin was only just loaded or updated, send a prompt and try again.";
const COMMAND_SPEC = {
  name: "lagan",
  description: "Show the window and lagan's next decision",
  argumentHint: "[trim | list | recall ID | off | on]",
};
const INSTEAD_OF_SUMMARY: Motive = {
  reason: "compaction",
  why: "The client was about to summarise the session.",
  lastResort: true,
};
const ASKED: Motive = { reason: "asked", why: "You asked for it." };
/** Marks the `/compact` that `/lagan trim` queues, which other input can overtake. */
const TRIM_MARK = "(lagan trim, no summary)";

const agents = new Map<string | undefined, Agent>();
let loading: Promise<Settings> | undefined;
/** The compaction that lagan has asked for. */
let pending: { readonly agentId: string | undefined; readonly motive: Motive } | undefined;
/** Whether the compaction being answered is lagan's own, for when its hook fails. */
let answeringOwn = false;
let startsTurn = false;
let justCut = false;
let failed = false;
/** The user has turned the autopilot off for this session. */
let switchedOff = false;
let refusedMidTurn = false;
/**
 * The client's guard routes the `classic.*` events and compaction past a plugin together. Until one of those
 * events has come, a compaction that lagan asked for could end in a summary, with nothing stored.
 */
let heardClassic = false;

function agentOf(agentId: string | undefined): Agent {
  if (!agents.has(agentId)) agents.set(agentId, newAgent(agentId));
  return agents.get(agentId)!;
}

async function settingsOf($: Host): Promise<Settings> {
  return yieldingToProxy($, await (loading ??= readSettings($)));
}

const meetsPointers = ({ policy, proxied }: Settings): boolean => proxied || policy.name !== "off";

/** Whether lagan may cut by itself. A session that is held out is asked about apart, as that can need the store. */
const autopilotIsOn = ({ policy }: Settings): boolean => policy.name !== "off" && !failed && !switchedOff;

async function standDown($: Host): Promise<void> {
  pending = undefined;
  await disarm($);
}

/** A fault would most likely repeat, at a cost in time, so lagan stops starting cuts of its own. */
async function fail($: Host, cause: string): Promise<void> {
  failed = true;
  await standDown($);
  tellOnce(
    $,
    `lagan failed and has cut nothing: ${cause}. It stays paused until /lagan trim works.`,
    "fault",
  );
}

async function guarded($: Host, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    await fail($, messageOf(error));
  }
}

/** A fault here leaves the step as it was, and the cutting alone. Unreadable settings are reported at the start. */
async function withPhases<T>($: Host, work: (settings: Settings) => Promise<T>): Promise<T | undefined> {
  const settings = await (loading ??= readSettings($)).catch(() => undefined);
  if (!settings?.phases.length) return undefined;
  try {
    return await work(settings);
  } catch (error) {
    tellOnce($, `Effort by phase failed: ${messageOf(error)}.`);
    return undefined;
  }
}

/** A reading that cannot be kept, or warned of, is no reason to stop cutting. */
async function keepQuota($: Host, askedAt: number, wasAnswered: boolean): Promise<void> {
  try {
    const settings = await (loading ??= readSettings($));
    await noteQuota($, settings, askedAt, wasAnswered).finally(() => warnInTime($, settings));
  } catch {
    // Unreadable settings are reported at the start, and a store that cannot be written at the next cut.
  }
}

/** Undefined while the cache is not to be touched. Where plugins are barred, lagan would not hear of a summary. */
async function upkeepSettings($: Host): Promise<Settings | undefined> {
  const settings = await (loading ??= readSettings($)).catch(() => undefined);
  return settings?.keepWarm && heardClassic ? yieldingToProxy($, settings) : undefined;
}

async function consider($: Host, agentId: string | undefined, atPrompt: boolean): Promise<void> {
  const settings = await settingsOf($);
  const agent = agentOf(agentId);
  const midTurn = !refusedMidTurn && (settings.policy.midTurn || settings.probed(agent.model));
  const policy = { ...settings.policy, midTurn };
  if (!autopilotIsOn(settings) || pending || (agent.promptTokens ?? 0) < MIN_FREED_TOKENS) return;
  if (!atPrompt && (!policy.midTurn || agent.requestsSinceCut < MID_TURN_SPACING)) return;
  if (!atPrompt && !isWorthReading(agent, policy.maxContext)) return;
  agent.unseenTokens = 0;
  const view = await readView($, agent, settings);
  await tellOfClearedLogs($, view, agent, settings);
  const meter = await meterOf($, settings);
  const situation = await situationIn($, view, agent, settings, atPrompt);
  const decideWith = (cut: CutOptions): Decision => decide({ ...policy, cut, meter }, situation);
  if (!decideWith(knownOptions(await $.session.id(), settings)).cut) return;
  const { cut, reason, explain } = decideWith(await optionsAfterClearing($, settings));
  if (!cut || (await isHeldOut($, settings))) return;
  if (!(await autoCompactionIsOn($))) return tellOnce($, OBSERVING);
  pending = { agentId, motive: { reason, why: explain() } };
  await arm($);
}

async function start($: Host): Promise<void> {
  let settings: Settings;
  try {
    [settings] = await Promise.all([settingsOf($), clearLeftovers($), clearInheritedLifetime($)]);
  } catch (error) {
    // The helper may only have been slow, and `/lagan trim` is the way to try again.
    if (!isOn(await $.env.get("LAGAN_UNATTENDED"))) await $.command.register(COMMAND_SPEC);
    throw error;
  }
  const { policy, unattended } = settings;
  if (meetsPointers(settings)) await $.tool.register(RECALL_SPEC);
  if (unattended) return;
  await $.command.register(COMMAND_SPEC);
  if (policy.name !== "off" && !(await autoCompactionIsOn($))) tellOnce($, OBSERVING);
}

async function tellBarred($: Host): Promise<void> {
  const settings = await settingsOf($);
  const nor = settings.keepWarm ? ", and does not keep the cache warm" : "";
  if (autopilotIsOn(settings) || nor) tellOnce($, `lagan cuts nothing${nor}. ${BARRED}`);
}

async function compact($: Host, event: Compaction, next: Next<Compaction>): Promise<unknown> {
  const { trigger, agentId } = event;
  const byCommand = event.instructions === TRIM_MARK ? { agentId, motive: ASKED } : undefined;
  const asked = trigger === "manual" ? byCommand : pending;
  answeringOwn = asked !== undefined;
  // The lowered threshold is process-wide, and another agent can reach it first.
  if (asked && (asked.agentId !== agentId || trigger === "precompute"))
    return { skip: "lagan is cutting another conversation" };
  await standDown($);
  const settings = await settingsOf($);
  const agent = agentOf(agentId);
  const active = autopilotIsOn(settings) && !(await isKnownHeldOut($));
  if (trigger === "precompute" && active) return { skip: "lagan cuts first" };
  const inTurn = (event.messages.at(-1)?.toolResults?.length ?? 0) > 0;
  const first =
    trigger === "auto" &&
    active &&
    !(inTurn && refusedMidTurn) &&
    agent.requestsSinceCut >= MIN_REQUESTS_BETWEEN;
  const motive = asked?.motive ?? (first && !(await isHeldOut($, settings)) ? INSTEAD_OF_SUMMARY : undefined);
  const messages = motive && (await cutList($, event, agent, settings, motive));
  if (messages) {
    justCut = agentId === undefined;
    failed = false;
    noteRewrite(agentId, true);
    return { messages };
  }
  if (asked) return { skip: "lagan found nothing to cut" };
  if (trigger !== "precompute") noteRewrite(agentId);
  if (meetsPointers(settings) && trigger !== "precompute")
    await keepBeforeSummary($, event, agent, settings).catch((error: unknown) =>
      tellOnce($, `What the summary replaces could not be stored: ${messageOf(error)}.`),
    );
  agents.delete(agentId);
  return next(event);
}

async function trimNow($: Host): Promise<void> {
  mayTellAgain("fault");
  await $.tool.register(RECALL_SPEC);
  await $.command.run({ command: "compact", args: TRIM_MARK });
}

async function command($: Host, args: string): Promise<string> {
  if (args === "trim") {
    tryHelperAgain();
    await loading?.catch(() => (loading = undefined));
  }
  const settings = await settingsOf($);
  const [, verb = args, rest = ""] = /^(\S+)\s+([^]*)$/.exec(args) ?? [];
  if (verb === "recall") return recallText($, rest, settings);
  if (settings.proxied) return PROXIED;
  if (!heardClassic && ["", "trim", "on"].includes(args))
    return `lagan cuts nothing. ${BARRED} ${JUST_LOADED}`;
  if (args === "list") return listText($, agentOf(undefined), settings);
  if (args === "off" || args === "on") {
    switchedOff = args === "off";
    if (switchedOff) endPauses();
    $.ui.status(switchedOff ? "Off for this session. /lagan on starts it again." : undefined);
    return switchedOff
      ? `lagan makes no more cuts${settings.keepWarm ? " or refreshes" : ""} in this session. Recall still works.`
      : "lagan is on again.";
  }
  if (args === "trim") {
    // The client refuses to compact while this command is running.
    $.clock.after(0, () => guarded($, () => trimNow($)));
    return "Trimming.";
  }
  if (args !== "") return "Use /lagan to see the window, or add one of: trim, list, recall ID, off, on.";
  const stopped = failed ? "paused after a fault" : switchedOff && "off for this session";
  const paused = stopped ? `no cut. lagan is ${stopped}.` : undefined;
  const hindrance = (await autoCompactionIsOn($)) ? paused : `no cut. ${OBSERVING}`;
  const status = await statusText($, agentOf(undefined), settings, hindrance);
  return settings.keepWarm ? `${status}\n${await upkeepText($, settings, switchedOff)}` : status;
}

async function answerRecall(
  $: Host,
  event: Parameters<typeof recall>[1],
): Promise<Awaited<ReturnType<typeof recall>> | { deny: string }> {
  try {
    return await recall($, event, await settingsOf($));
  } catch (error) {
    return { deny: messageOf(error) };
  }
}

export function register(on: On): void {
  on("session.start", async ($, event, next) => {
    await guarded($, () => start($));
    return next(event);
  });

  on("classic.SessionStart", async ($, event, next) => {
    heardClassic = true;
    // The user's own hooks would otherwise add their context again after every cut.
    if (event.source === "compact" && justCut) {
      justCut = false;
      return {};
    }
    if (event.source !== "compact") {
      agents.clear();
      await endUpkeep($);
      if (switchedOff || event.source === "clear") $.ui.status(undefined);
      switchedOff = false;
      await standDown($);
    }
    if (event.context_tokens !== undefined && event.source !== "compact") {
      noteResume(await $.session.id());
      await guarded(
        $,
        async () =>
          void agents.set(
            undefined,
            resumed(event, (await settingsOf($)).models(event.model ?? (await $.session.model()))),
          ),
      );
    }
    return next(event);
  });

  // A rewind or a resume can bring back a conversation from before the cut that the status describes.
  on("session.load", async ($, event, next) => {
    const answer = await next(event);
    if (asObject(answer)?.skip !== undefined) return answer;
    if (!switchedOff) $.ui.status(undefined);
    noteRewrite(undefined);
    return answer;
  });

  on("session.end", async ($, event, next) => {
    await endUpkeep($);
    return next(event);
  });

  // A refresh goes out with the session's present effort and speed, and after a change it would miss the cache.
  on("command.run", { command: ["effort", "fast"] }, (_, event, next) => {
    endPauses();
    return next(event);
  });

  on("prompt.submit", ($, event, next) => {
    startsTurn = event.turnId === undefined;
    if (startsTurn) notePrompt(event.command?.name);
    else if (!event.command) endPhase();
    return next(event);
  });

  // The last hook that a turn waits for, after the user's own: those may block the prompt, and must not see the variables.
  on("classic.UserPromptSubmit", async ($, event, next) => {
    heardClassic = true;
    const answer = await next(event);
    const { block, preventContinuation } = asObject(answer) ?? {};
    if (startsTurn && block === undefined && preventContinuation !== true)
      await guarded($, () => consider($, undefined, true));
    return answer;
  }).catch(async ($, event, next) => {
    await fail($, next.error.message ?? next.error.kind);
    return next(event);
  });

  // Arming any earlier in a step would leak the variables to the tools that it runs.
  on("classic.PostToolBatch", async ($, event, next) => {
    const answer = await next(event);
    await guarded($, () => consider($, event.agent_id, false));
    return answer;
  });

  on("turn.step", async function* ($, event, next) {
    // The client checks its threshold before this hook: still pending means that it did not compact.
    if (pending && pending.agentId === event.agentId) await standDown($);
    const main = event.agentId === undefined;
    if (main && startsTurn && !heardClassic) await guarded($, () => tellBarred($));
    const sent = (main && (await withPhases($, (settings) => phased($, event, settings)))) || event;
    const sending = await beforeStep($, await upkeepSettings($), agentOf(event.agentId), {
      model: sent.model,
      isSwitchedOff: switchedOff,
    });
    const startedAt = await $.clock.now();
    const result = yield* whileSending($, sending, next(sent));
    if (main)
      await withPhases($, (settings) =>
        noteStep($, { asked: event, sent, startedAt }, agentOf(undefined), result.usage, settings),
      );
    const agent = agentOf(event.agentId);
    if (agent.cutMidTurn && result.usage === null) {
      refusedMidTurn = true;
      tellOnce($, "The request after a cut inside a turn failed, so lagan now cuts only at prompts.");
    }
    agent.cutMidTurn = false;
    await keepQuota($, startedAt, result.usage !== null);
    noteResponse(agent, startedAt, result.usage);
    shareSoon($, loading, false);
    await afterStep($, sending, agent, result);
    return result;
  });

  on("turn.complete", async ($, event, next) => {
    shareSoon($, loading, event.agentId === undefined);
    if (pending && pending.agentId === event.agentId) await standDown($);
    if (event.agentId === undefined) await withPhases($, (settings) => writeSteps($, settings));
    else {
      agents.delete(event.agentId);
      endSubagent(event.agentId);
    }
    return next(event);
  });

  on("session.compact", ($, event, next) => compact($, event, next)).catch(async ($, event, next) => {
    // The summariser's own failure is not lagan's.
    if (!next.called) await fail($, messageOf(next.error.message ?? next.error.kind));
    return answeringOwn ? { skip: "lagan could not cut" } : next(event);
  });

  on("tool.call", async ($, event, next) => {
    await readAgain($, agentOf(asString(event.agentId)), event);
    if (!mentionsMark(event)) return next(event);
    const settings = await settingsOf($);
    const deny = !settings.unattended || meetsPointers(settings) ? await refusalOf($, event) : undefined;
    return deny === undefined ? next(event) : { deny };
  });

  // Recalling only reads what the session has already seen.
  on("tool.check", { tool: "mcp__lagan__recall" }, () => ({ decision: "allow" }));

  on("tool.run", { tool: "mcp__lagan__recall" }, async ($, event) => {
    const answer = await answerRecall($, event);
    if ("deny" in answer) return answer;
    const { text, image } = answer;
    if (!image) return { result: text };
    return {
      result: text || "(an image)",
      content: [
        ...(text ? [{ type: "text", text }] : []),
        { type: "image", source: { type: "base64", media_type: image.mediaType, data: image.base64 } },
      ],
    };
  });

  on("command.run", { command: "lagan" }, async ($, event) => ({
    text: await command($, event.args.trim()),
    isTextDisplayOnly: true,
  }));
}
