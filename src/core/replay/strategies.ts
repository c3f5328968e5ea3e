// The strategies that a replay compares: lagan's policies, the best schedule in hindsight, and its rivals'.
import { copyBlock, type Block } from "../conversation/conversation.ts";
import {
  cutOptions,
  NOMINAL_ADVICE,
  planCut,
  type Cut,
  type CutChoices,
  type CutOptions,
} from "../cut/cut.ts";
import type { Assumptions } from "../cut/cost.ts";
import { FILTER } from "../cut/filter.ts";
import type { Meter } from "../billing/meter.ts";
import { windowTokens, type Ttl } from "../billing/usage.ts";
import { isCandidate } from "../cut/judge.ts";
import { cutBeforeSummary } from "../cut/last-resort.ts";
import { decide, type Expectations, type Policy, type Situation } from "../cut/policy.ts";
import {
  configuredThreshold,
  EARLY_THRESHOLD_TOKENS,
  summariserOf,
  withShownWindow,
  type Summariser,
  type SummaryEvidence,
  type SummarySettings,
} from "../cut/summary.ts";
import { KeepWarm, newHabits, type Habits } from "../upkeep/keep-warm.ts";
import type { Account } from "./account.ts";
import { bestSchedule } from "./hindsight.ts";
import { playKeepingWarm } from "./keeping-warm.ts";
import { hasUpkeep } from "./recorded-upkeep.ts";
import { simulate, type Scenario, type Simulator, type Strategy } from "./simulator.ts";
import type { Moment, Timeline } from "./timeline.ts";

export const STRATEGIES = [
  "billed",
  "cold",
  "auto",
  "auto-mid-turn",
  "auto-keep-warm",
  "auto-proxy",
  "hindsight",
  "other-lifetime",
  "cmv-trim",
  "prune-old",
  "send-once",
  "client",
  "summarise-early",
] as const;
export type StrategyName = (typeof STRATEGIES)[number];

/** These edit history and leave the later thinking in place, which a model that binds thinking refuses. */
export const NEEDS_UNBOUND_THINKING: ReadonlySet<StrategyName> = new Set(["prune-old", "send-once"]);

export interface ReplaySettings extends Assumptions {
  readonly choices?: CutChoices | undefined;
  readonly maxContext?: number | undefined;
  /** Claude Code's settings that say when it summarises. */
  readonly client?: SummarySettings | undefined;
  /** When and how the session's own client summarises, if that is another one. */
  readonly summariser?: Summariser | undefined;
  /** The window that this session's model had, where the record says. */
  readonly modelWindowTokens?: number | undefined;
  /** The client's cache lifetime, if it is not to be the recorded one. */
  readonly lifetime?: Ttl | undefined;
  /** Whether the policies cut inside a turn unasked. */
  readonly midTurn?: boolean | undefined;
  /** What the policies decide in, if that is not `meter`. */
  readonly policyMeter?: Meter | undefined;
  readonly expectations?: Expectations | undefined;
  /** The pauses of the user's earlier sessions, to which a replay adds this one's. */
  readonly habits?: Habits | undefined;
}

const PRUNE_AFTER_TURNS = 6;
const CMV = cutOptions({
  level: "standard",
  keep: 0,
  minChars: 500,
  fold: false,
  withRules: ["valued"],
  withoutRules: ["stale-context"],
});
const PRUNE = cutOptions({
  level: "safe",
  keep: 0,
  minChars: 0,
  withRules: ["old-result", "result-image", "valued"],
});

/** The client as the user has it today: by its settings, or else by what the session shows. */
function clientFor(
  timeline: Timeline,
  { client = {}, summariser, modelWindowTokens }: ReplaySettings,
): Summariser {
  const model = timeline.at(-1)?.model;
  if (summariser || !model) return summariser ?? { thresholdTokens: Infinity, idleTokens: Infinity };
  const evidence = { ...evidenceIn(timeline), windowTokens: modelWindowTokens };
  const shown = summariserOf(model, client, evidence);
  const configured = configuredThreshold(withShownWindow(model, evidence), client);
  return { ...shown, thresholdTokens: configured ?? shown.thresholdTokens };
}

/** What a timeline shows of when its client summarises. */
export function evidenceIn(timeline: Timeline): SummaryEvidence {
  let peakTokens = 0;
  let summarisedAt = 0;
  for (const { call, restart } of timeline) {
    peakTokens = Math.max(peakTokens, windowTokens(call));
    if (restart?.summary?.cause === "full")
      summarisedAt = Math.max(summarisedAt, restart.summary.tokensBefore);
  }
  return { peakTokens, summarisedAtTokens: summarisedAt || undefined };
}

/** A strategy in the user's client, which it answers with the policy's cut when that is about to summarise. */
function withCuts(
  timeline: Timeline,
  strategy: Strategy,
  policy: Policy,
  settings: ReplaySettings,
): Scenario {
  const cutInstead = (situation: Situation): Cut | undefined => cutBeforeSummary(policy.cut, situation);
  return { ...settings, strategy, client: clientFor(timeline, settings), cutInstead };
}

/** Given an `upkeep`, it also keeps the cache warm. */
export function playPolicy(
  timeline: Timeline,
  policy: Policy,
  settings: ReplaySettings,
  upkeep?: KeepWarm,
): Account {
  const strategy: Strategy = (simulator) => {
    const { cut } = decide(policy, simulator.situation());
    if (cut) simulator.apply(cut);
  };
  const scenario = withCuts(timeline, strategy, policy, settings);
  return upkeep && timeline.length > 0
    ? playKeepingWarm(timeline, scenario, policy, upkeep)
    : simulate(timeline, scenario);
}

export function cuttingAt(moments: ReadonlySet<Moment>, options: CutOptions): Strategy {
  return (simulator, moment) => {
    if (moments.has(moment)) simulator.apply(planCut(simulator.conversation, options, NOMINAL_ADVICE));
  };
}

/** A rival's cut of one step's results, with no guide and no thinking dropped. Undefined if all are too small. */
function resultsOf(simulator: Simulator, step: number, options: CutOptions): Cut | undefined {
  const { blocks, model } = simulator.conversation;
  const results: Block[] = [];
  for (let i = blocks.length - 1; i >= 0 && blocks[i]!.step >= step; i--) {
    if (blocks[i]!.step === step && blocks[i]!.kind === "result") results.unshift(blocks[i]!);
  }
  if (!results.some((block) => isCandidate(block, options))) return undefined;
  const guide = Object.assign(copyBlock(results[0]!, step, 0), { form: "guide" as const });
  return planCut({ blocks: [guide, ...results], calls: [], model }, options, NOMINAL_ADVICE);
}

/** A result goes out whole once, behind the last marker, and as a pointer from then on. */
const sendOnce: Strategy = (simulator, { step }) => {
  const cut = resultsOf(simulator, step - 2, FILTER);
  if (cut) simulator.apply(cut, false);
  const next = resultsOf(simulator, step - 1, FILTER)?.replacements ?? [];
  simulator.leaveUncached(next.reduce((sum, { block }) => sum + block.tokens, 0));
};

const pruneOld: Strategy = (simulator, { step }) => {
  const cut = resultsOf(simulator, step - 1 - PRUNE_AFTER_TURNS, PRUNE);
  if (cut) simulator.apply(cut);
};

/** CMV leaves the moment to the user; this is the prompt nearest the session's middle. */
function middlePrompt(moments: Timeline): Set<Moment> {
  const distance = (i: number): number => Math.abs(i - moments.length / 2);
  const [nearest] = moments
    .flatMap((moment, i) => (moment.atPrompt && !moment.restart ? i : []))
    .toSorted((a, b) => distance(a) - distance(b));
  return new Set(nearest === undefined ? [] : [moments[nearest]!]);
}

/** CMV also replaces long strings in calls' inputs, which lagan never does. They are planned here as if they were results. */
function cmvTrim(moments: ReadonlySet<Moment>): Strategy {
  return (simulator, moment) => {
    if (!moments.has(moment)) return;
    const { blocks } = simulator.conversation;
    const posing = blocks.map((block): Block =>
      block.kind === "input" ? { ...block, kind: "result" } : block,
    );
    const originals = new Map(posing.map((block, i) => [block, blocks[i]!]));
    const cut = planCut({ ...simulator.conversation, blocks: posing }, CMV, NOMINAL_ADVICE);
    const replacements = cut.replacements.map((each) => ({ ...each, block: originals.get(each.block)! }));
    simulator.apply({ ...cut, replacements });
  };
}

export function policyOf(
  { choices, maxContext, expectations, meter, policyMeter = meter, midTurn: usual = false }: ReplaySettings,
  name: Policy["name"],
  midTurn = usual,
): Policy {
  return {
    name,
    midTurn,
    maxContext,
    expectations,
    meter: policyMeter,
    cut: cutOptions({ reach: "plugin", ...choices }),
  };
}

/** The session as it ran, under the client alone, and under the plugin's default policy. */
export function replayAuto(
  timeline: Timeline,
  settings: ReplaySettings,
): Record<"billed" | "client" | "auto", Account> {
  return {
    billed: simulate(timeline, { ...settings, client: undefined, lifetime: undefined, withUpkeep: true }),
    client: simulate(timeline, { ...settings, client: clientFor(timeline, settings) }),
    auto: playPolicy(timeline, policyOf(settings, "auto"), settings),
  };
}

export function replay(timeline: Timeline, settings: ReplaySettings = {}): Record<StrategyName, Account> {
  const policy = policyOf(settings, "auto");
  const client = clientFor(timeline, settings);
  const under = (chosen: Policy): Account => playPolicy(timeline, chosen, settings);
  const rival = (strategy: Strategy): Account =>
    simulate(timeline, { ...settings, strategy, client: { ...client, idleTokens: Infinity } });
  const usual = replayAuto(timeline, settings);
  const cold = under(policyOf(settings, "cold"));
  const midTurn = under(policyOf(settings, "auto", true));
  const schedule = new Set(bestSchedule(timeline, policy.cut, settings));
  const searched = simulate(timeline, withCuts(timeline, cuttingAt(schedule, policy.cut), policy, settings));
  const uncut = settings.lifetime || hasUpkeep(timeline) ? usual.client : usual.billed;
  const early = { ...client, thresholdTokens: Math.min(client.thresholdTokens, EARLY_THRESHOLD_TOKENS) };
  const otherLifetime = settings.lifetime === undefined ? "other" : settings.lifetime === "5m" ? "1h" : "5m";
  return {
    ...usual,
    cold,
    "auto-mid-turn": midTurn,
    // Only Claude Code, which has no `summariser` of its own, lets lagan make a request.
    "auto-keep-warm": settings.summariser
      ? usual.auto
      : playPolicy(timeline, policy, settings, new KeepWarm(settings.habits ?? newHabits())),
    "auto-proxy": under({ ...policy, cut: { ...policy.cut, reach: "all" } }),
    // The search prices schedules approximately, so the policies' own schedules stay in the running.
    hindsight: [uncut, cold, usual.auto, midTurn, searched].reduce((best, each) =>
      each.usd < best.usd ? each : best,
    ),
    "other-lifetime": simulate(timeline, { ...settings, client: undefined, lifetime: otherLifetime }),
    "cmv-trim": rival(cmvTrim(middlePrompt(timeline))),
    "prune-old": rival(pruneOld),
    "send-once": rival(sendOnce),
    "summarise-early": simulate(timeline, { ...settings, client: early }),
  };
}
