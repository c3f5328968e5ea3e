// The strategies that `lagan bench` compares: the client alone, lagan's policies, the best schedule in hindsight, and
// other tools' methods (rivals.ts). Each is one scenario for the simulator, and `replay` plays them all.
import { OTHER_TTL } from "../billing/cache.ts";
import type { Meter } from "../billing/meter.ts";
import type { Ttl } from "../billing/usage.ts";
import type { Assumptions } from "../cut/cost.ts";
import { cutOptions, NOMINAL_ADVICE, planCut, type CutChoices, type CutOptions } from "../cut/cut.ts";
import { cutBeforeSummary } from "../cut/last-resort.ts";
import { decide, type Expectations, type Policy } from "../cut/policy.ts";
import { EARLY_THRESHOLD_TOKENS, type Summariser, type SummarySettings } from "../cut/summary.ts";
import { KeepWarm, newHabits, type Habits } from "../upkeep/keep-warm.ts";
import type { Account } from "./account.ts";
import { bestSchedule } from "./hindsight.ts";
import { playKeepingWarm } from "./keeping-warm.ts";
import { hasUpkeep } from "./recorded-upkeep.ts";
import { cmvTrim, pruneOld, sendOnce } from "./rivals.ts";
import { simulate, type Scenario, type Strategy } from "./simulator.ts";
import { chooseSummariser } from "./summariser.ts";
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

function todaysClient(
  timeline: Timeline,
  { client, summariser, modelWindowTokens }: ReplaySettings,
): Summariser {
  const evidence = { windowTokens: modelWindowTokens };
  return chooseSummariser(timeline, { summariser, settings: client, evidence }, "today");
}

/** A strategy in the user's client, with the policy's cut in place of each summary that a cut can replace. */
function withCuts(
  timeline: Timeline,
  strategy: Strategy,
  policy: Policy,
  settings: ReplaySettings,
): Scenario {
  const client = todaysClient(timeline, settings);
  return { ...settings, strategy, client, cutInstead: (full) => cutBeforeSummary(policy.cut, full) };
}

/** Plays a session under a policy. Given an `upkeep`, it also keeps the cache warm. */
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
  if (upkeep && timeline.length > 0) return playKeepingWarm(timeline, scenario, policy, upkeep);
  return simulate(timeline, scenario);
}

/** The strategy that cuts before exactly these requests. */
export function followSchedule(moments: ReadonlySet<Moment>, options: CutOptions): Strategy {
  return (simulator, moment) => {
    if (moments.has(moment)) simulator.apply(planCut(simulator.conversation, options, NOMINAL_ADVICE));
  };
}

/** The named policy under these settings. Unless they say otherwise, it cuts only what the plugin can reach. */
export function makePolicy(settings: ReplaySettings, name: Policy["name"]): Policy {
  const { choices, maxContext, expectations, meter, policyMeter = meter, midTurn = false } = settings;
  const cut = cutOptions({ reach: "plugin", ...choices });
  return { name, cut, midTurn, maxContext, expectations, meter: policyMeter };
}

/** The three main rows of `replay`: the session as it ran, under the client alone, and under the default policy. */
export function replayAuto(
  timeline: Timeline,
  settings: ReplaySettings,
): Record<"billed" | "client" | "auto", Account> {
  return {
    billed: simulate(timeline, { ...settings, client: undefined, lifetime: undefined, keepsUpkeep: true }),
    client: simulate(timeline, { ...settings, client: todaysClient(timeline, settings) }),
    auto: playPolicy(timeline, makePolicy(settings, "auto"), settings),
  };
}

/** Plays a session under every strategy. It changes nothing, except that it adds to `settings.habits`. */
export function replay(timeline: Timeline, settings: ReplaySettings = {}): Record<StrategyName, Account> {
  const policy = makePolicy(settings, "auto");
  const client = todaysClient(timeline, settings);
  const rival = (strategy: Strategy): Account =>
    simulate(timeline, { ...settings, strategy, client: { ...client, idleTokens: Infinity } });
  const usual = replayAuto(timeline, settings);
  const cold = playPolicy(timeline, { ...policy, name: "cold" }, settings);
  const midTurn = playPolicy(timeline, { ...policy, midTurn: true }, settings);
  const scheduled = followSchedule(new Set(bestSchedule(timeline, policy.cut, settings)), policy.cut);
  const searched = simulate(timeline, withCuts(timeline, scheduled, policy, settings));
  const uncut = settings.lifetime || hasUpkeep(timeline) ? usual.client : usual.billed;
  const early = { ...client, thresholdTokens: Math.min(client.thresholdTokens, EARLY_THRESHOLD_TOKENS) };
  const otherLifetime = settings.lifetime ? OTHER_TTL[settings.lifetime] : "other";
  return {
    ...usual,
    cold,
    "auto-mid-turn": midTurn,
    // Only Claude Code, which has no `summariser` of its own, lets lagan make a request.
    "auto-keep-warm": settings.summariser
      ? usual.auto
      : playPolicy(timeline, policy, settings, new KeepWarm(settings.habits ?? newHabits())),
    "auto-proxy": playPolicy(timeline, { ...policy, cut: { ...policy.cut, reach: "all" } }, settings),
    // The search prices schedules approximately, so the policies' own schedules stay in the running.
    hindsight: [uncut, cold, usual.auto, midTurn, searched].toSorted((a, b) => a.usd - b.usd)[0]!,
    "other-lifetime": simulate(timeline, { ...settings, client: undefined, lifetime: otherLifetime }),
    "cmv-trim": rival(cmvTrim(timeline)),
    "prune-old": rival(pruneOld),
    "send-once": rival(sendOnce),
    "summarise-early": simulate(timeline, { ...settings, client: early }),
  };
}
