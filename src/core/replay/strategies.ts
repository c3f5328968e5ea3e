// The strategies that a replay compares: lagan's policies, the best schedule in hindsight, and its rivals'.
import type { Block } from "../conversation/conversation.ts";
import {
  cutOptions,
  NOMINAL_ADVICE,
  planCut,
  type Cut,
  type CutChoices,
  type CutOptions,
} from "../cut/cut.ts";
import { FILTER } from "../cut/filter.ts";
import type { Meter } from "../billing/meter.ts";
import { windowTokens } from "../billing/usage.ts";
import { cutBeforeSummary } from "../cut/last-resort.ts";
import { decide, type Expectations, type Policy } from "../cut/policy.ts";
import {
  configuredThreshold,
  EARLY_THRESHOLD_TOKENS,
  summariserOf,
  type Summariser,
  type SummarySettings,
} from "../cut/summary.ts";
import { Account } from "./account.ts";
import type { Assumptions } from "./bill.ts";
import { bestSchedule } from "./hindsight.ts";
import { Run, type Act, type ClientModel } from "./run.ts";
import type { Era, Moment } from "./timeline.ts";

export const STRATEGIES = [
  "billed",
  "cold",
  "auto",
  "auto-mid-turn",
  "auto-proxy",
  "hindsight",
  "other-lifetime",
  "cmv-trim",
  "prune-old",
  "send-once",
  "client",
  "summarise-early",
] as const;
export type RowName = (typeof STRATEGIES)[number];
/** The library's type, which leaves out the rows in which only the client acts. */
export type StrategyName = Exclude<RowName, "client" | "summarise-early">;

/** These edit history and leave the later thinking in place, which a model that binds thinking refuses. */
export const NEEDS_UNBOUND_THINKING: ReadonlySet<RowName> = new Set(["prune-old", "send-once"]);

export interface ReplaySettings extends Pick<Assumptions, "model" | "hitRate" | "meter"> {
  readonly choices?: CutChoices | undefined;
  readonly maxContext?: number | undefined;
  /** The client's settings that say when it summarises. */
  readonly client?: SummarySettings | undefined;
  /** Whether the policies cut inside a turn unasked. */
  readonly midTurn?: boolean | undefined;
  /** What the policies decide in, if that is not `meter`. */
  readonly policyMeter?: Meter | undefined;
  readonly expectations?: Expectations | undefined;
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

export function play(eras: readonly Era[], act: Act, assumed: Assumptions, client?: ClientModel): Account {
  const account = new Account();
  let run: Run | undefined;
  for (const era of eras) {
    if (run?.playOn(era, act)) continue;
    const counted = era.moments.find(({ call }) => call)?.counted;
    if (run && counted && era.summary && era.summary.cause !== "asked") account.summaries++;
    (run = new Run(era, assumed, account, client)).play(act);
  }
  return account;
}

const NOTHING: Act = () => undefined;

/** The client as the user has it today: by its settings, or else by what the session shows. */
function clientFor(eras: readonly Era[], { client = {} }: ReplaySettings): Summariser {
  const model = eras.at(-1)?.moments.at(-1)?.model;
  if (!model) return { thresholdTokens: Infinity, idleTokens: Infinity };
  let [peakTokens, summarisedAt] = [0, 0];
  for (const { moments, summary } of eras) {
    if (summary?.cause === "full") summarisedAt = Math.max(summarisedAt, summary.tokensBefore);
    for (const { call } of moments) peakTokens = Math.max(peakTokens, call ? windowTokens(call) : 0);
  }
  const shown = summariserOf(model, client, { peakTokens, summarisedAtTokens: summarisedAt || undefined });
  return { ...shown, thresholdTokens: configuredThreshold(model, client) ?? shown.thresholdTokens };
}

const answering = (client: Summariser, policy: Policy): ClientModel => ({
  ...client,
  instead: (situation) => cutBeforeSummary(policy.cut, situation),
});

export function playPolicy(eras: readonly Era[], policy: Policy, settings: ReplaySettings): Account {
  const act: Act = (run) => {
    const { cut } = decide(policy, run.situation());
    if (cut) run.apply(cut);
  };
  return play(eras, act, settings, answering(clientFor(eras, settings), policy));
}

export function cuttingAt(moments: ReadonlySet<Moment>, options: CutOptions): Act {
  return (run, moment) => {
    if (moments.has(moment)) run.apply(planCut(run.conversation, options, NOMINAL_ADVICE));
  };
}

/** A rival's cut of one step's results, with no guide and no thinking dropped. */
function resultsOf(run: Run, step: number, options: CutOptions): Cut {
  const { blocks, model } = run.conversation;
  const results: Block[] = [];
  for (let i = blocks.length - 1; i >= 0 && blocks[i]!.step >= step; i--) {
    if (blocks[i]!.step === step && blocks[i]!.kind === "result") results.unshift(blocks[i]!);
  }
  const guided = results[0] ? [{ ...results[0], form: "guide" as const }, ...results] : [];
  return planCut({ blocks: guided, calls: [], model }, options, NOMINAL_ADVICE);
}

/** A result goes out whole once, behind the last marker, and as a pointer from then on. */
const sendOnce: Act = (run, { step }) => {
  run.apply(resultsOf(run, step - 2, FILTER), false);
  run.leaveUncached(
    resultsOf(run, step - 1, FILTER).replacements.reduce((sum, { block }) => sum + block.tokens, 0),
  );
};

/** CMV leaves the moment to the user; this is the prompt nearest the session's middle. */
function middlePrompt(eras: readonly Era[]): Set<Moment> {
  const moments = eras.flatMap((era) => era.moments);
  const distance = (i: number): number => Math.abs(i - moments.length / 2);
  const [nearest] = moments
    .flatMap((moment, i) => (moment.atPrompt && moment.step > 1 ? i : []))
    .toSorted((a, b) => distance(a) - distance(b));
  return new Set(nearest === undefined ? [] : [moments[nearest]!]);
}

/** CMV also replaces long strings in calls' inputs, which lagan never does. They are planned here as if they were results. */
function cmvTrim(moments: ReadonlySet<Moment>): Act {
  return (run, moment) => {
    if (!moments.has(moment)) return;
    const { blocks } = run.conversation;
    const posing = blocks.map((block): Block =>
      block.kind === "input" ? { ...block, kind: "result" } : block,
    );
    const originals = new Map(posing.map((block, i) => [block, blocks[i]!]));
    const cut = planCut({ ...run.conversation, blocks: posing }, CMV, NOMINAL_ADVICE);
    const replacements = cut.replacements.map((each) => ({ ...each, block: originals.get(each.block)! }));
    run.apply({ ...cut, replacements });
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
  eras: readonly Era[],
  settings: ReplaySettings,
): Record<"billed" | "client" | "auto", Account> {
  return {
    billed: play(eras, NOTHING, settings),
    client: play(eras, NOTHING, settings, clientFor(eras, settings)),
    auto: playPolicy(eras, policyOf(settings, "auto"), settings),
  };
}

export function replay(eras: readonly Era[], settings: ReplaySettings = {}): Record<RowName, Account> {
  const policy = policyOf(settings, "auto");
  const client = clientFor(eras, settings);
  const under = (chosen: Policy): Account => playPolicy(eras, chosen, settings);
  const rival = (act: Act): Account => play(eras, act, settings, { ...client, idleTokens: Infinity });
  const usual = replayAuto(eras, settings);
  const [cold, midTurn] = [under(policyOf(settings, "cold")), under(policyOf(settings, "auto", true))];
  const schedule = new Set(eras.flatMap((era) => bestSchedule(era, policy.cut, settings)));
  const searched = play(eras, cuttingAt(schedule, policy.cut), settings, answering(client, policy));
  const early = Math.min(client.thresholdTokens, EARLY_THRESHOLD_TOKENS);
  return {
    ...usual,
    cold,
    "auto-mid-turn": midTurn,
    "auto-proxy": under({ ...policy, cut: { ...policy.cut, reach: "all" } }),
    // The search prices schedules approximately, so the policies' own schedules stay in the running.
    hindsight: [usual.billed, cold, usual.auto, midTurn, searched].reduce((best, each) =>
      each.usd < best.usd ? each : best,
    ),
    "other-lifetime": play(eras, NOTHING, { ...settings, otherLifetime: true }),
    "cmv-trim": rival(cmvTrim(middlePrompt(eras))),
    "prune-old": rival((run, { step }) => run.apply(resultsOf(run, step - 1 - PRUNE_AFTER_TURNS, PRUNE))),
    "send-once": rival(sendOnce),
    "summarise-early": play(eras, NOTHING, settings, { ...client, thresholdTokens: early }),
  };
}
