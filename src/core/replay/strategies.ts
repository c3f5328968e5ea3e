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
import { decide, type Policy } from "../cut/policy.ts";
import { bestSchedule } from "./hindsight.ts";
import { Account, Run, type Assumptions } from "./run.ts";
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
] as const;
export type StrategyName = (typeof STRATEGIES)[number];

/** These edit history and leave the later thinking in place, which a model that binds thinking refuses. */
export const NEEDS_UNBOUND_THINKING: ReadonlySet<StrategyName> = new Set(["prune-old", "send-once"]);

export interface ReplaySettings extends Pick<Assumptions, "model" | "hitRate"> {
  readonly choices?: CutChoices | undefined;
  readonly maxContext?: number | undefined;
}

type Act = (run: Run, moment: Moment) => void;

const PRUNE_AFTER_TURNS = 6;
const CMV = cutOptions({
  level: "standard",
  keep: 0,
  minChars: 500,
  withRules: ["valued"],
  withoutRules: ["stale-context"],
});
const PRUNE = cutOptions({
  level: "safe",
  keep: 0,
  minChars: 0,
  withRules: ["old-result", "result-image", "valued"],
});

export function play(eras: readonly Era[], act: Act, assumed: Assumptions): Account {
  const account = new Account();
  for (const era of eras) new Run(era, assumed, account).play(act);
  return account;
}

function cutByPolicy(policy: Policy): Act {
  return (run) => {
    const { cut } = decide(policy, run.situation());
    if (cut) run.apply(cut);
  };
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

export function policyOf(
  { choices, maxContext }: ReplaySettings,
  name: Policy["name"],
  midTurn = false,
): Policy {
  return { name, midTurn, maxContext, cut: cutOptions({ reach: "plugin", ...choices }) };
}

/** What the plugin would have saved with its default policy. */
export function replayAuto(
  eras: readonly Era[],
  settings: ReplaySettings,
): { billed: Account; auto: Account } {
  return {
    billed: play(eras, () => undefined, settings),
    auto: play(eras, cutByPolicy(policyOf(settings, "auto")), settings),
  };
}

export function replay(eras: readonly Era[], settings: ReplaySettings = {}): Record<StrategyName, Account> {
  const { cut } = policyOf(settings, "auto");
  const under = (policy: Policy): Account => play(eras, cutByPolicy(policy), settings);
  const billed = play(eras, () => undefined, settings);
  const [cold, auto, midTurn] = [
    under(policyOf(settings, "cold")),
    under(policyOf(settings, "auto")),
    under(policyOf(settings, "auto", true)),
  ];
  // The search prices schedules approximately, so the policies' own schedules stay in the running.
  const searched = play(
    eras,
    cuttingAt(new Set(eras.flatMap((era) => bestSchedule(era, cut, settings))), cut),
    settings,
  );
  return {
    billed,
    cold,
    auto,
    "auto-mid-turn": midTurn,
    "auto-proxy": under(policyOf({ ...settings, choices: { ...settings.choices, reach: "all" } }, "auto")),
    hindsight: [billed, cold, auto, midTurn, searched].reduce((best, each) =>
      each.usd < best.usd ? each : best,
    ),
    "other-lifetime": play(eras, () => undefined, { ...settings, otherLifetime: true }),
    "cmv-trim": play(eras, cuttingAt(middlePrompt(eras), CMV), settings),
    "prune-old": play(
      eras,
      (run, { step }) => run.apply(resultsOf(run, step - 1 - PRUNE_AFTER_TURNS, PRUNE)),
      settings,
    ),
    "send-once": play(eras, sendOnce, settings),
  };
}
