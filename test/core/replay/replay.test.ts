import fc from "fast-check";
import { expect, test } from "vitest";
import { bestCases } from "../../../src/core/cut/best-case.ts";
import { priceCut } from "../../../src/core/cut/cost.ts";
import { NOMINAL_ADVICE, planCut } from "../../../src/core/cut/cut.ts";
import { listRemainingBlocks } from "../../../src/core/cut/edits.ts";
import { decideExactly, type Policy } from "../../../src/core/cut/policy.ts";
import { bestSchedule } from "../../../src/core/replay/hindsight.ts";
import { simulate, type Strategy } from "../../../src/core/replay/simulator.ts";
import { followSchedule, makePolicy } from "../../../src/core/replay/strategies.ts";
import type { Moment, Timeline } from "../../../src/core/replay/timeline.ts";
import { decide, modelTable, readReplayable, replay } from "../../../src/index.ts";
import { scratchHome, type Home } from "../../support/lagan.ts";
import { generatedTurn, paced, type Turn } from "../../support/paced.ts";
import { Builder } from "../../support/transcript.ts";
import { coverage } from "../../support/coverage.ts";

const turns = (minLength: number, maxLength: number) =>
  fc.array(generatedTurn, { minLength, maxLength, size: "max" });
const terms = fc.record({
  model: fc.constantFrom("claude-opus-5-6", "claude-opus-4-7", "claude-sonnet-4-5"),
  ttl: fc.constantFrom("5m", "1h"),
});

function erasOf(home: Home, story: Turn[], chosen: object) {
  return readReplayable(home.save(paced(story, Object.assign(new Builder(), chosen))), modelTable()).eras;
}

function cutsOf(eras: Timeline, policy: Policy) {
  const moments: Moment[] = [];
  const strategy: Strategy = (run, moment) => {
    const { cut } = decide(policy, run.situation());
    if (!cut) return;
    moments.push(moment);
    run.apply(cut);
  };
  simulate(eras, { strategy });
  return moments;
}

const MOST_CUT_POINTS = 7;

test("no policy beats the best of all schedules, and hindsight comes within 1% of it", async () => {
  const home = await scratchHome();
  const { cut } = makePolicy({}, "auto");
  const seen = coverage({
    "cutting pays": 12,
    "a policy cuts": 12,
    "every policy loses": 5,
    "a mid-turn cut is best": 1,
  });
  // A step with thinking is not searched, so few turns go without it.
  const turn = fc.tuple(generatedTurn, fc.nat(3)).map(([each, odds]) => ({ ...each, thinks: odds > 0 }));
  fc.assert(
    fc.property(fc.array(turn, { minLength: 3, maxLength: 7, size: "max" }), terms, (story, chosen) => {
      const eras = erasOf(home, story, chosen);
      const points = eras
        .slice(cut.keep)
        .filter(
          ({ call, atPrompt, added }) => call && (atPrompt || added.every(({ kind }) => kind !== "thinking")),
        );
      fc.pre(points.length <= MOST_CUT_POINTS);
      const usdOf = (schedule: Moment[]) =>
        simulate(eras, { strategy: followSchedule(new Set(schedule), cut) }).usd;
      const schedules = Array.from({ length: 2 ** points.length }, (_, bits) =>
        points.filter((_point, i) => (bits >> i) & 1),
      );
      const bills = schedules.map(usdOf);
      const least = Math.min(...bills);

      const accounts = replay(eras);
      // The search does not try the steps that thought, where the mid-turn policy may cut too.
      const isSearched = cutsOf(eras, makePolicy({ midTurn: true }, "auto")).every((moment) =>
        points.includes(moment),
      );
      fc.pre(isSearched);
      const policies = [accounts.billed, accounts.cold, accounts.auto, accounts["auto-mid-turn"]];
      const searched = usdOf(bestSchedule(eras, cut, {}));
      for (const usd of [...policies.map((account) => account.usd), accounts.hindsight.usd, searched])
        expect(usd).toBeGreaterThanOrEqual(least);
      expect(accounts.hindsight.usd / least).toBeLessThan(1.01);
      expect(searched / least, "the search alone, which spreads a log over its rounds").toBeLessThan(1.02);

      seen.count("cutting pays", least < bills[0]! * 0.95);
      seen.count("a policy cuts", accounts.auto.cuts > 0);
      seen.count(
        "every policy loses",
        policies.every(({ usd }) => usd > least * 1.01),
      );
      seen.count(
        "a mid-turn cut is best",
        schedules[bills.indexOf(least)]!.some(({ atPrompt }) => !atPrompt),
      );
    }),
    { seed: 4, numRuns: 50 },
  );
  seen.expectEnough();
});

test("changing a session's future never changes an earlier decision", async () => {
  const home = await scratchHome();
  const policies = fc.constantFrom(
    makePolicy({}, "cold"),
    makePolicy({}, "auto"),
    makePolicy({ midTurn: true }, "auto"),
  );
  const decisions = (story: Turn[], chosen: object, policy: Policy) => {
    const made: unknown[] = [];
    simulate(erasOf(home, story, chosen), {
      strategy(run) {
        const { cut, reason, explain } = decide(policy, run.situation());
        made.push([
          reason,
          explain(),
          cut?.freedTokens,
          cut?.replacements.map(({ block }) => block.toolUseId),
        ]);
        if (cut) run.apply(cut);
      },
    });
    return made;
  };
  const seen = coverage({ "an earlier cut": 11 });
  fc.assert(
    fc.property(
      turns(3, 10),
      turns(1, 4),
      turns(1, 4),
      terms,
      policies,
      (past, one, other, chosen, policy) => {
        // The futures part only after the next prompt is sent, so its decision is shared too.
        const first = one;
        const second = [{ ...other[0]!, pauseMinutes: one[0]!.pauseMinutes }, ...other.slice(1)];
        const shared = past.reduce((sum, { results }) => sum + results.length + 1, 0);
        const earlier = decisions([...past, ...first], chosen, policy).slice(0, shared);
        expect(earlier).toHaveLength(shared);
        expect(decisions([...past, ...second], chosen, policy).slice(0, shared)).toEqual(earlier);
        seen.count("an earlier cut", JSON.stringify(earlier).includes("toolu_"));
      },
    ),
    { seed: 4, numRuns: 40 },
  );
  seen.expectEnough();
});

test("the price that the policy puts on a cut is what the simulator bills for it", async () => {
  const home = await scratchHome();
  const seen = coverage({ warm: 10, cold: 5 });
  // With no thinking and no recall, the rewrite and the smaller reads are a cut's whole effect.
  const plain = turns(4, 8).map((story) =>
    story.map((turn) => ({ ...turn, thinks: false, mentions: undefined })),
  );
  fc.assert(
    fc.property(plain, terms, (story, chosen) => {
      const timeline = erasOf(home, [...story, { results: [1] }], chosen);
      const at = timeline.findLastIndex(({ atPrompt }, i) => atPrompt && i < timeline.length - 2);
      let forecast: ReturnType<typeof priceCut>;
      const { requestUsd: withCut } = simulate(timeline, {
        strategy(run, moment) {
          if (moment !== timeline[at]) return;
          const { conversation, tokens, cache, cachedTokens, surviving } = run.situation();
          const cut = planCut(conversation, makePolicy({}, "auto").cut, NOMINAL_ADVICE);
          fc.pre(cut.firstEdit !== undefined);
          const rewrite = {
            tokensBefore: tokens,
            tokensAfter: tokens - cut.freedTokens,
            cachedTokens,
            survivingTokens: surviving(cut.firstEdit.step, listRemainingBlocks(cut, conversation.blocks)),
          };
          forecast = priceCut(rewrite, conversation.model, cache);
          seen.count(cache.warm ? "warm" : "cold", true);
          run.apply(cut);
        },
      });
      const { requestUsd: uncut } = simulate(timeline, {});
      expect(withCut[at]! - uncut[at]!).toBeCloseTo(forecast!.penaltyUsd, 4);
      expect(uncut.at(-1)! - withCut.at(-1)!).toBeCloseTo(forecast!.savedPerRequestUsd, 4);
    }),
    { seed: 4, numRuns: 40 },
  );
  seen.expectEnough();
});

test("the best case bounds every plan, so the policy decides as it would if it always planned", async () => {
  const home = await scratchHome();
  const seen = coverage({ cut: 100, "no cut": 100, fold: 100 });
  const choices = fc.record({
    reach: fc.constantFrom("all", "plugin"),
    level: fc.constantFrom("safe", "standard", "max"),
    keep: fc.constantFrom(undefined, 1, 9),
    fold: fc.constantFrom(true, true, false),
  });
  fc.assert(
    fc.property(turns(4, 12), terms, choices, (story, chosen, choice) => {
      const policy = makePolicy({ choices: choice }, "auto");
      simulate(erasOf(home, story, chosen), {
        strategy(run) {
          const situation = { ...run.situation(), atPrompt: true };
          const { conversation } = situation;
          const plan = planCut(conversation, policy.cut, NOMINAL_ADVICE);
          const best = bestCases(conversation, policy.cut).findLast(
            ({ firstStep }) => firstStep >= (plan.firstEdit?.step ?? Infinity),
          );
          expect(best?.freedTokens ?? 0).toBeGreaterThanOrEqual(plan.freedTokens);
          const { cut } = decide(policy, situation);
          expect(cut?.freedTokens).toBe(decideExactly(policy, situation).cut?.freedTokens);
          seen.count(cut ? "cut" : "no cut", true);
          seen.count("fold", plan.logs.length > 0);
          if (cut) run.apply(cut);
        },
      });
    }),
    { seed: 4, numRuns: 80 },
  );
  seen.expectEnough();
});
