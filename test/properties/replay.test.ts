import fc from "fast-check";
import { expect, test } from "vitest";
import { bestSchedule } from "../../src/core/replay/hindsight.ts";
import { cuttingAt, play, policyOf } from "../../src/core/replay/strategies.ts";
import type { Moment } from "../../src/core/replay/timeline.ts";
import { decide, modelTable, readReplayable, replay, type Policy } from "../../src/index.ts";
import { scratchHome, type Home } from "../support/lagan.ts";
import { generatedTurn, paced, type Turn } from "../support/paced.ts";
import { Builder } from "../support/transcript.ts";

const turns = (minLength: number, maxLength: number) =>
  fc.array(generatedTurn, { minLength, maxLength, size: "max" });
const terms = fc.record({
  model: fc.constantFrom("claude-opus-5-6", "claude-opus-4-7", "claude-sonnet-4-5"),
  ttl: fc.constantFrom("5m", "1h"),
});

function erasOf(home: Home, story: Turn[], chosen: object) {
  return readReplayable(home.save(paced(story, Object.assign(new Builder(), chosen))), modelTable()).eras;
}

test("no policy beats hindsight", async () => {
  const home = await scratchHome();
  let cuts = 0;
  fc.assert(
    fc.property(turns(1, 14), terms, (story, chosen) => {
      const accounts = replay(erasOf(home, story, chosen));
      for (const name of ["billed", "cold", "auto", "auto-mid-turn"] as const)
        expect(accounts.hindsight.usd, name).toBeLessThanOrEqual(accounts[name].usd);
      cuts += accounts.auto.cuts;
    }),
    { seed: 4, numRuns: 40 },
  );
  expect(cuts).toBeGreaterThan(20);
});

test("the search alone comes within 1% of the best of all schedules", async () => {
  const home = await scratchHome();
  const { cut } = policyOf({}, "auto");
  let worthCutting = 0;
  fc.assert(
    fc.property(turns(3, 8), terms, (story, chosen) => {
      // With thinking at every step only the prompts can be cut at, so there are few enough schedules to try.
      const eras = erasOf(
        home,
        story.map((turn) => ({ ...turn, thinks: true })),
        chosen,
      );
      const usdOf = (schedule: Moment[]) => play(eras, cuttingAt(new Set(schedule), cut), {}).usd;
      const prompts = eras[0]!.moments.slice(1).filter(({ atPrompt }) => atPrompt);
      const bills = Array.from({ length: 2 ** prompts.length }, (_, bits) =>
        usdOf(prompts.filter((_moment, i) => (bits >> i) & 1)),
      );
      const excess = usdOf(bestSchedule(eras[0]!, cut, {})) / Math.min(...bills) - 1;
      expect(excess).toBeGreaterThanOrEqual(0);
      expect(excess).toBeLessThan(0.01);
      if (Math.min(...bills) < bills[0]! * 0.95) worthCutting++;
    }),
    { seed: 4, numRuns: 50 },
  );
  expect(worthCutting).toBeGreaterThan(10);
});

test("changing a session's future never changes an earlier decision", async () => {
  const home = await scratchHome();
  const policies = fc.constantFrom(policyOf({}, "cold"), policyOf({}, "auto"), policyOf({}, "auto", true));
  const decisions = (story: Turn[], chosen: object, policy: Policy) => {
    const made: unknown[] = [];
    play(
      erasOf(home, story, chosen),
      (run) => {
        const { cut, reason, explain } = decide(policy, run.situation());
        made.push([
          reason,
          explain(),
          cut?.freedTokens,
          cut?.replacements.map(({ block }) => block.toolUseId),
        ]);
        if (cut) run.apply(cut);
      },
      {},
    );
    return made;
  };
  let withCuts = 0;
  fc.assert(
    fc.property(
      turns(3, 10),
      turns(1, 4),
      turns(1, 4),
      terms,
      policies,
      (past, one, other, chosen, policy) => {
        // The futures part only after the next prompt is sent, so its decision is shared too.
        const [first, second] = [
          one,
          [{ ...other[0]!, pauseMinutes: one[0]!.pauseMinutes }, ...other.slice(1)],
        ];
        const shared = past.reduce((sum, { results }) => sum + results.length + 1, 0);
        const earlier = decisions([...past, ...first], chosen, policy).slice(0, shared);
        expect(earlier).toHaveLength(shared);
        expect(decisions([...past, ...second], chosen, policy).slice(0, shared)).toEqual(earlier);
        if (JSON.stringify(earlier).includes("toolu_")) withCuts++;
      },
    ),
    { seed: 4, numRuns: 40 },
  );
  expect(withCuts).toBeGreaterThan(10);
});
