// Effort by phase: a turn that starts with a mechanical skill or command runs at a lower effort.
//
// The switch is made at the turn's first step, the one place where Claude Code sends it without breaking the cache. So
// a skill that the model calls in mid-turn changes nothing.
import type { JsonObject } from "../../base/json.ts";
import { isOn } from "../../base/typed.ts";
import { cacheState } from "../../core/billing/cache.ts";
import { readUsage } from "../../core/billing/usage.ts";
import { isLowerEffort, phaseEffort, switchHazard, type Effort } from "../../core/cut/effort.ts";
import type { Agent } from "./agent.ts";
import type { Host, StepEvent } from "./host.ts";
import { askHelper, describeFault, loadSettings, type PluginSettings } from "./settings.ts";
import { state, tellOnce } from "./state.ts";

/** Bounds what a killed client leaves unrecorded. */
const STEPS_PER_WRITE = 10;
/** A request that reads less of the last one has lost the cache. The client itself moves a little of the prefix. */
const LEAST_READ_SHARE = 0.9;
const PROBE_ADVICE = '"lagan probe effort" measures it.';

export interface Turn {
  /** The skill or command that started it. */
  readonly command?: string;
  /** Undefined for a turn at the session's effort. */
  effort?: Effort;
  /** Why the effort was not lowered: the switch might lose the cache. */
  readonly hazard?: string;
  /** The model for which that was checked. */
  readonly model?: string;
}

/** Runs `work` if the user has set any phases. A fault leaves the step as it was, and does not stop the cuts. */
export async function withPhases<T>(
  $: Host,
  work: (settings: PluginSettings) => Promise<T>,
): Promise<T | void> {
  const settings = await loadSettings($).catch(() => undefined);
  if (!settings?.phases.length) return undefined;
  return work(settings).catch((error: unknown) =>
    tellOnce($, `Effort by phase failed: ${describeFault(error)}.`),
  );
}

async function readPlatform($: Host): Promise<string> {
  if (isOn(await $.env.get("CLAUDE_CODE_USE_BEDROCK"))) return "bedrock";
  if (isOn(await $.env.get("CLAUDE_CODE_USE_VERTEX"))) return "vertex";
  const others = await Promise.all([
    $.env.get("CLAUDE_CODE_USE_FOUNDRY"),
    $.env.get("CLAUDE_CODE_USE_MANTLE"),
    $.env.get("CLAUDE_CODE_USE_ANTHROPIC_AWS"),
  ]);
  return others.some(isOn) ? "another cloud" : "direct";
}

async function findHazard($: Host, model: string, { models }: PluginSettings): Promise<string | undefined> {
  if (state.switchLostCache) return "an earlier switch in this session lost the cache";
  const setup = { client: (await $.session.version()).version, platform: await readPlatform($) };
  const hasBetas = !isOn(await $.env.get("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS"));
  const isPlainAccount = hasBetas && !(await $.session.info()).dataRules?.includes("hipaa");
  return switchHazard(setup, models(model), await askHelper($, "switches", {}), isPlainAccount);
}

async function beginTurn($: Host, step: StepEvent, settings: PluginSettings): Promise<void> {
  const command = state.nextCommand;
  state.turn = { command };
  state.nextCommand = undefined;
  const effort = command === undefined ? undefined : phaseEffort(settings.phases, command);
  if (!effort || !isLowerEffort(effort, step.effort)) return;
  const hazard = await findHazard($, step.model, settings);
  state.turn = { command, effort: hazard ? undefined : effort, hazard, model: step.model };
  if (hazard) tellOnce($, `Effort stays at ${step.effort}: ${hazard}. ${PROBE_ADVICE}`);
  else $.ui.log(`Effort is ${effort} for this turn, not ${step.effort}.`);
}

/** A main step as it is to be sent. Later steps repeat the first one's level, so that none of them is a switch. */
export async function applyPhase($: Host, step: StepEvent, settings: PluginSettings): Promise<StepEvent> {
  if (step.index === 0) await beginTurn($, step, settings);
  const { effort, model } = state.turn;
  // A fallback model was not checked.
  return effort && model === step.model && isLowerEffort(effort, step.effort) ? { ...step, effort } : step;
}

export async function writeSteps($: Host): Promise<void> {
  const steps = state.unwrittenSteps.splice(0);
  if (steps.length > 0) await askHelper($, "steps", { sessionId: await $.session.id(), steps });
}

/** Notes a step for the journal. `before` is the agent as it stood when the step began, and `raw` the step's usage. */
export async function recordStep(
  $: Host,
  { asked, sent, startedAt }: { asked: StepEvent; sent: StepEvent; startedAt: number },
  before: Agent,
  raw: JsonObject | null,
): Promise<void> {
  const usage = readUsage(raw)?.passes[0];
  const wasCached = before.model === raw?.model && cacheState(before.lastUsedAt, before.ttl, startedAt).warm;
  const isSwitch = sent.index === 0 && sent.effort !== asked.effort;
  if (isSwitch && wasCached && usage && usage.read < (before.promptTokens ?? 0) * LEAST_READ_SHARE) {
    state.switchLostCache = true;
    tellOnce(
      $,
      `The cache was lost at this switch of effort, so lagan makes no more switches. ${PROBE_ADVICE}`,
    );
  }
  state.unwrittenSteps.push({
    at: new Date(startedAt).toISOString(),
    turn: asked.turnId,
    step: asked.index,
    command: state.turn.command,
    model: asked.model,
    sessionEffort: asked.effort,
    effort: sent.effort,
    hazard: state.turn.hazard,
    usage,
  });
  if (state.unwrittenSteps.length >= STEPS_PER_WRITE) await writeSteps($);
}
