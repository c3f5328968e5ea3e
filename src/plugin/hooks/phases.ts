// Effort by phase: a turn that starts with a mechanical skill or command runs at a lower effort.
import { cacheState } from "../../core/billing/cache.ts";
import { isLower, phaseEffort, switchHazard, type Effort } from "../../core/cut/effort.ts";
import type { JsonObject } from "../../base/json.ts";
import { isOn } from "../../base/typed.ts";
import { readUsage } from "../../core/billing/usage.ts";
import type { EffortStep } from "../contract.ts";
import type { Host, Step } from "./host.ts";
import type { Agent } from "./agent.ts";
import { askHelper, type Settings } from "./settings.ts";
import { tellOnce } from "./messages.ts";

/** Bounds what a killed client leaves unrecorded. */
const STEPS_PER_WRITE = 10;
/** The client moves a little of the prefix for reasons of its own. */
const LEAST_READ_SHARE = 0.9;

interface Turn {
  readonly command: string | undefined;
  /** Undefined for a turn at the session's effort. */
  readonly effort: Effort | undefined;
  readonly hazard?: string | undefined;
  readonly model?: string;
}

let turn: Turn = { command: undefined, effort: undefined };
let nextCommand: string | undefined;
let brokeCache = false;
const unwritten: EffortStep[] = [];

/** The prompt that starts the next turn, by its command if it is one. */
export function notePrompt(command: string | undefined): void {
  nextCommand = command;
}

/** A message that joins a running turn is not the command's work. The client sends a switch along with it. */
export function endPhase(): void {
  turn = { ...turn, effort: undefined };
}

async function platformOf($: Host): Promise<string> {
  if (isOn(await $.env.get("CLAUDE_CODE_USE_BEDROCK"))) return "bedrock";
  if (isOn(await $.env.get("CLAUDE_CODE_USE_VERTEX"))) return "vertex";
  const others = await Promise.all([
    $.env.get("CLAUDE_CODE_USE_FOUNDRY"),
    $.env.get("CLAUDE_CODE_USE_MANTLE"),
    $.env.get("CLAUDE_CODE_USE_ANTHROPIC_AWS"),
  ]);
  return others.some(isOn) ? "another cloud" : "direct";
}

async function hazardOn($: Host, model: string, { setup, models }: Settings): Promise<string | undefined> {
  if (brokeCache) return "an earlier switch in this session lost the cache";
  const [{ version }, platform, noBetas, { dataRules }, probed] = await Promise.all([
    $.session.version(),
    platformOf($),
    $.env.get("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS"),
    $.session.info(),
    askHelper($, setup, "switches", {}),
  ]);
  const plainAccount = !isOn(noBetas) && !dataRules?.includes("hipaa");
  return switchHazard({ client: version, platform }, models(model), probed, plainAccount);
}

async function beginTurn($: Host, step: Step, settings: Settings): Promise<void> {
  const command = nextCommand;
  turn = { command, effort: undefined };
  nextCommand = undefined;
  const effort = command === undefined ? undefined : phaseEffort(settings.phases, command);
  if (!effort || !isLower(effort, step.effort)) return;
  const hazard = await hazardOn($, step.model, settings);
  turn = { command, effort: hazard ? undefined : effort, hazard, model: step.model };
  if (hazard) tellOnce($, `Effort stays at ${step.effort}: ${hazard}. "lagan probe effort" measures it.`);
  else $.ui.log(`Effort is ${effort} for this turn, not ${step.effort}.`);
}

/** A main step as it is to be sent. Later steps repeat the first one's level, so that none of them is a switch. */
export async function phased($: Host, step: Step, settings: Settings): Promise<Step> {
  if (step.index === 0) await beginTurn($, step, settings);
  const { effort, model } = turn;
  // A fallback model was not checked.
  return effort && model === step.model && isLower(effort, step.effort) ? { ...step, effort } : step;
}

export async function writeSteps($: Host, { setup }: Settings): Promise<void> {
  if (unwritten.length > 0)
    await askHelper($, setup, "steps", { sessionId: await $.session.id(), steps: unwritten.splice(0) });
}

/** `before` is the conversation as it stood when the step began, at `startedAt`. */
export async function noteStep(
  $: Host,
  { asked, sent, startedAt }: { readonly asked: Step; readonly sent: Step; readonly startedAt: number },
  before: Agent,
  raw: JsonObject | null,
  settings: Settings,
): Promise<void> {
  const usage = readUsage(raw)?.passes[0];
  const { promptTokens, lastUsedAt, ttl, model } = before;
  const wasCached = model === raw?.model && cacheState(lastUsedAt, ttl, startedAt).warm;
  const switched = sent.index === 0 && sent.effort !== asked.effort;
  if (switched && wasCached && usage && usage.read < (promptTokens ?? 0) * LEAST_READ_SHARE) {
    brokeCache = true;
    tellOnce(
      $,
      'The cache was lost at this switch of effort, so lagan makes no more. "lagan probe effort" measures it.',
    );
  }
  unwritten.push({
    at: new Date(startedAt).toISOString(),
    turn: asked.turnId,
    step: asked.index,
    command: turn.command,
    model: asked.model,
    sessionEffort: asked.effort,
    effort: sent.effort,
    hazard: turn.hazard,
    usage,
  });
  if (unwritten.length >= STEPS_PER_WRITE) await writeSteps($, settings);
}
