// Each script runs through the real client twice, bare and with the plugin, so the true difference is known.
import { describe, expect, test } from "vitest";
import { modelTable } from "../../src/core/billing/models.ts";
import { usageUsd } from "../../src/core/billing/pricing.ts";
import { summaryUsage, makeUsage } from "../../src/core/cut/cost.ts";
import { tokensAfterSummary } from "../../src/core/cut/summary.ts";
import { clientAvailable, type ClientOptions } from "../support/real-client/index.ts";
import { agent, ledgerOf, summariesIn } from "../support/autopilot.ts";
import { stage, type Stage } from "./stage.ts";

const SCRIPTS: Record<
  string,
  { window: number; env?: ClientOptions["env"]; play: (s: Stage) => Promise<void> }
> = {
  "one long turn": { window: 200_000, play: (s) => s.turn(s.reads(150, 6000)) },
  "idle gaps": {
    window: 150_000,
    env: { ENABLE_PROMPT_CACHING_1H: "1" },
    async play(s) {
      for (let i = 0; i < 4; i++) {
        if (i > 0) await s.pause();
        await s.turn(s.cats(10, 12_000));
      }
    },
  },
  "a rewind": {
    window: 200_000,
    async play(s) {
      await s.turn(s.cats(12, 12_000));
      await s.turn(s.cats(2, 500));
      await s.pause();
      await s.turn(s.cats(3, 500));
      await s.rewind();
      await s.turn(s.cats(34, 500));
    },
  },
  subagents: {
    window: 100_000,
    async play(s) {
      await s.turn([
        ...s.cats(10, 8000),
        { tools: [agent("Look.")] },
        ...s.cats(30, 8000),
        { text: "Found it." },
      ]);
      await s.pause();
      await s.turn(s.cats(12, 4000));
    },
  },
};

/** The model's price of each summary and of the request after it, against their simulated bill. */
function summaryErrors({ requests }: Stage["api"]) {
  const model = modelTable()("claude-opus-5-6");
  const billed = requests.filter(({ usage }) => usage);
  return billed.flatMap((request, i) => {
    if (request.class !== "compaction") return [];
    const before = billed[i - 2]!;
    const last = billed[i - 1]!;
    const next = billed[i + 1]!;
    const opening = billed.find((each) => each.class === next.class)!.promptTokens!;
    const round = last.promptTokens! - before.promptTokens!;
    const { cache_read_input_tokens: prefix, output_tokens: output, cache_creation: written } = next.usage!;
    const ttl = written.ephemeral_1h_input_tokens > 0 ? "1h" : "5m";
    const modelled = [
      summaryUsage(model, last.promptTokens! + round, last.promptTokens!),
      makeUsage(tokensAfterSummary(model, opening, round), prefix, output, ttl),
    ];
    return (
      modelled.reduce((sum, usage) => sum + usageUsd(usage, model.prices!), 0) / (request.usd + next.usd) - 1
    );
  });
}

describe.skipIf(!clientAvailable)("against the bare client", () => {
  test.for(Object.keys(SCRIPTS))(
    "savings gives the true difference: %s",
    { timeout: 300_000 },
    async (name) => {
      const { window, env, play } = SCRIPTS[name]!;
      const [bare, cut] = (await Promise.all(
        (["bare", "plugin"] as const).map(async (way) => {
          const s = await stage(way, window, env);
          await play(s);
          await s.end();
          return s;
        }),
      )) as [Stage, Stage];
      const bareUsd = bare.api.billUsd();
      const cutUsd = cut.api.billUsd();
      const { totals } = await cut.home.json(["savings"]);
      const errors = summaryErrors(bare.api);
      console.log(
        `${name}: simulated $${bareUsd.toFixed(2)} bare with ${summariesIn(bare.api)} summaries, $${cutUsd.toFixed(2)} with ${totals.cuts} cuts; ` +
          `the difference is $${(bareUsd - cutUsd).toFixed(2)}, and savings says $${totals.savedUsd.toFixed(2)} and ${totals.summariesAvoided}`,
        `; the summary model is off by ${errors.map((error) => `${Math.round(error * 100)}%`).join(" ")}`,
      );
      expect(Math.abs(totals.savedUsd - (bareUsd - cutUsd))).toBeLessThan(bareUsd * 0.05);
      expect(errors.filter((error) => Math.abs(error) > 0.15)).toEqual([]);
      expect(totals.summariesAvoided).toBe(summariesIn(bare.api) - summariesIn(cut.api));
      expect(totals.billedUsd).toBeCloseTo(cutUsd, 2);
      expect(ledgerOf(cut.home).at(-1).summariser.thresholdTokens).toBe(window - 33_000);
    },
  );
});
