// The `/lagan` command. Its answers are shown to the user, and never sent to the model.
import { errorText } from "../../base/errors.ts";
import { dollars, duration, percent, shortCount } from "../../base/figures.ts";
import { inert, plural, showControls } from "../../base/text.ts";
import { ADMINISTRATOR_CAN, STILL_WORKS } from "../../clients/claude-code/plugin-files.ts";
import { followsTtl } from "../../core/billing/cache.ts";
import { isCut, sumTokens, type BlockKind } from "../../core/conversation/conversation.ts";
import { planCut } from "../../core/cut/cut.ts";
import { readLog } from "../../core/cut/log-text.ts";
import { OLD_INDEX_LABEL } from "../../core/cut/old-cuts.ts";
import { decide } from "../../core/cut/policy.ts";
import { dayNumber, MOST_DAILY_LOSS_USD } from "../../core/upkeep/keep-warm.ts";
import { tryHelperAgain } from "../helper-line.ts";
import { findAgent, readSituation, readView } from "./agent.ts";
import { guarded, OBSERVING, TRIM_MARK } from "./autopilot.ts";
import { saveHabits } from "./habits.ts";
import type { Host } from "./host.ts";
import { chooseMeter } from "./quota.ts";
import { probeAdvice } from "./refreshing.ts";
import { askHelper, currentSettings, type PluginSettings } from "./settings.ts";
import { sessionMemory, state } from "./state.ts";
import { isAutoCompactionOn } from "./threshold.ts";
import { recall } from "./tool-calls.ts";
import { RECALL_SPEC } from "./tools.ts";
import { endPauses, guardUpkeep } from "./upkeep-state.ts";
import { readBlockText } from "./view.ts";

export const COMMAND_SPEC = {
  name: "lagan",
  description: "Show the window and lagan's next decision",
  argumentHint: "[trim | list | recall ID | off | on]",
};
export const BARRED = `Claude Code bars plugins from cutting in this session, as it does on Team and Enterprise plans and under managed settings. ${STILL_WORKS} ${ADMINISTRATOR_CAN}`;

const MAX_LISTED = 30;
const MAX_SHOWN_CHARS = 8000;
/** A whole pointer, or one or more ids. */
const IDS = /^(?:\[lagan:.*|(?:[0-9a-f]{6,64}(?:[\s,]+|$))+)$/is;

/** Why there can be no cut, whatever the policy would decide. */
async function findHindrance($: Host): Promise<string | undefined> {
  if (!(await isAutoCompactionOn($))) return `no cut. ${OBSERVING}`;
  if (state.hasFailed) return "no cut. lagan is paused after a fault.";
  return state.isSwitchedOff ? "no cut. lagan is off for this session." : undefined;
}

async function describeUpkeep($: Host, { models }: PluginSettings): Promise<string> {
  const { upkeep } = state;
  if (state.isSwitchedOff) return "off for this session.";
  if ((await sessionMemory($)).isHeldOut) return "off, as this session is in the holdout.";
  if (!upkeep) return "on, from the first request.";
  // Saving also reads what the user's other sessions have won or lost.
  if (upkeep.fault === undefined) await guardUpkeep($, upkeep, saveHabits($, upkeep));
  if (upkeep.fault !== undefined) return `stopped: ${upkeep.fault}.`;
  const model = models(await $.session.model());
  const failure = upkeep.stoppedModels.get(model.id);
  if (failure) return `no refreshes on ${model.id}, since ${failure}. ${probeAdvice(model)}`;
  if (!followsTtl(model)) return `not needed on ${model.id}, whose cache is automatic.`;
  const netUsd = upkeep.habits.netUsdByDay.get(dayNumber(await $.clock.now())) ?? 0;
  const status = -netUsd >= MOST_DAILY_LOSS_USD ? "stopped for today" : "on";
  const lifetime = upkeep.askedTtl
    ? `lagan chose the ${upkeep.askedTtl} cache`
    : "the client chooses the lifetime";
  const result = `${netUsd < 0 ? "lost" : "saved"} ${dollars(Math.abs(netUsd))}`;
  return `${status}; ${lifetime}. ${plural(upkeep.refreshes, "refresh", "refreshes")} in this session. Over all sessions, today's refreshes have ${result} (modelled).`;
}

async function describeWindow($: Host, settings: PluginSettings): Promise<string> {
  const { policy } = settings;
  const agent = findAgent();
  // The transcript has every request's bill, where the hooks know only the last. The status line reads it too.
  const { transcriptPath } = await $.session.info();
  const forecast = await askHelper($, "forecast", { transcriptPath, options: policy.cut });
  agent.prefixTokens ??= forecast?.prefixTokens;
  const situation = await readSituation($, agent, settings, true);
  const { conversation, tokens, cache, advice } = situation;
  const size = (...kinds: BlockKind[]): string =>
    shortCount(sumTokens(conversation.blocks.filter(({ kind }) => kinds.includes(kind))));
  // The live conversation says whether there is anything to cut, as it does for the decision. The forecast says how much.
  const liveTokens = planCut(conversation, policy.cut, advice).freedTokens;
  const freedTokens = liveTokens > 0 ? forecast?.freedTokens || liveTokens : 0;
  const { cut, explain } = decide({ ...policy, meter: await chooseMeter($, settings) }, situation);
  return [
    `Window: about ${shortCount(tokens)} tokens: ${size("call", "input", "result", "log")} tool traffic, ${size("thinking")} thinking, ${size("prompt", "reply", "summary")} conversation.`,
    `Cache: ${cache.warm ? `warm for ${duration(cache.remainingMs)}` : "cold"}. Policy ${policy.name}, level ${policy.cut.level}${policy.midTurn ? ", mid-turn too" : ""}.`,
    `Next prompt: ${(await findHindrance($)) ?? `${cut ? "cut" : "no cut"}. ${explain(freedTokens || undefined)}`}`,
    freedTokens > 0
      ? `/lagan trim would free about ${shortCount(freedTokens)} (${percent(freedTokens, tokens)}) now.`
      : "There is nothing to cut yet.",
    ...(settings.keepWarm ? [`Keep-warm: ${await describeUpkeep($, settings)}`] : []),
  ].join("\n");
}

/** The latest logs and pointers in the window, each with its id. */
async function listCuts($: Host, settings: PluginSettings): Promise<string> {
  const view = await readView($, findAgent(), settings);
  const lines = view.conversation.blocks.flatMap((block) => {
    const calls = block.facts?.log?.calls;
    if (calls !== undefined)
      return `${readLog(readBlockText(view, block)).id}  log of ${plural(calls, "call")}`;
    if (!isCut(block) && block.label !== OLD_INDEX_LABEL) return [];
    const [, id, description = ""] = /\[lagan:(\w+) ([^\]]*)\]/.exec(readBlockText(view, block)) ?? [];
    return id ? `${id}  ${inert(description)}` : [];
  });
  if (lines.length === 0) return "Nothing has been cut from this conversation.";
  const more = lines.length > MAX_LISTED ? `… and ${lines.length - MAX_LISTED} earlier\n` : "";
  return `${more}${lines.slice(-MAX_LISTED).join("\n")}\n/lagan recall ID shows one; a log has an id for each call.`;
}

/** `typed` is an id, the path of a file that was cut, or else a pattern to search for. */
async function showRecalled($: Host, typed: string): Promise<string> {
  if (typed === "")
    return "Use /lagan recall ID or PATH, or /lagan recall PATTERN to search. /lagan list has the ids.";
  const { text } = await (IDS.test(typed)
    ? recall($, { id: typed })
    : recall($, { path: typed }).catch(() => recall($, { pattern: typed })));
  if (text === "") return `That is an image. Save it with: lagan recall ${inert(typed)} > FILE`;
  const rest = text.length > MAX_SHOWN_CHARS ? `\n… "lagan recall" in a shell prints all of it.` : "";
  return showControls(text.slice(0, MAX_SHOWN_CHARS)) + rest;
}

function switchAutopilot($: Host, isOff: boolean, { keepWarm }: PluginSettings): string {
  state.isSwitchedOff = isOff;
  $.ui.status(isOff ? "Off for this session. /lagan on starts it again." : undefined);
  if (!isOff) return "lagan is on again.";
  endPauses();
  return `lagan makes no more cuts${keepWarm ? " or refreshes" : ""} in this session. Recall still works.`;
}

async function trim($: Host): Promise<void> {
  state.told.delete("fault");
  await $.tool.register(RECALL_SPEC);
  await $.command.run({ command: "compact", args: TRIM_MARK });
}

async function answer($: Host, args: string): Promise<string> {
  // A trim is also the way to try again after the helper has hung, or the settings could not be read.
  if (args === "trim") {
    tryHelperAgain();
    await state.settings?.catch(() => (state.settings = undefined));
  }
  const settings = await currentSettings($);
  const [, verb = args, rest = ""] = /^(\S+)\s+([^]*)$/.exec(args) ?? [];
  if (verb === "recall") return showRecalled($, rest).catch((error: unknown) => inert(errorText(error)));
  if (settings.proxied)
    return "The proxy cuts this session. The plugin only supplies recall and the write guard.";
  if (!state.hearsCompactions && ["", "trim", "on"].includes(args))
    return `lagan cuts nothing. ${BARRED} If the plugin was only just loaded or updated, send a prompt and try again.`;
  if (args === "") return describeWindow($, settings);
  if (args === "list") return listCuts($, settings);
  if (args === "off" || args === "on") return switchAutopilot($, args === "off", settings);
  if (args !== "trim") return "Use /lagan to see the window, or add one of: trim, list, recall ID, off, on.";
  // The client refuses to compact while this command is running.
  $.clock.after(0, () => guarded($, trim($)));
  return "Trimming.";
}

export async function onLaganCommand($: Host, event: { readonly args: string }): Promise<unknown> {
  return { text: await answer($, event.args.trim()), isTextDisplayOnly: true };
}
