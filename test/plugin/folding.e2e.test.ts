// Long sessions through the real client, with default settings: bare, with the plugin and behind the proxy.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { clientAvailable, startClient } from "../support/real-client/index.ts";
import {
  autopilot,
  bash,
  expectAppendOnly,
  expectClean,
  ledgerOf,
  sent,
  summariesIn,
  think,
} from "../support/autopilot.ts";
import { bulk } from "../support/transcript.ts";
import { stage, type Stage, type Way } from "./stage.ts";

/** Set it to 2000 for a session that takes minutes. */
const LONG = Number(process.env.LAGAN_TEST_REQUESTS ?? 0);

async function everyWay(ways: Way[], window: number, play: (s: Stage) => Promise<void>) {
  const played = await Promise.all(
    ways.map(async (way) => {
      const s = await stage(way, window);
      await play(s);
      await s.end();
      return s;
    }),
  );
  const lines = played.map(
    ({ api, home }, i) =>
      `${ways[i]}: $${api.billUsd().toFixed(2)}, ${summariesIn(api)} summaries, cuts to ${ledgerOf(home)
        .map(({ tokensAfter }) => Math.round(tokensAfter / 1000))
        .join()}k`,
  );
  console.log(`${expect.getState().currentTestName}, simulated\n${lines.join("\n")}`);
  return played as [Stage, ...Stage[]];
}

describe.skipIf(!clientAvailable)("the fold", { timeout: 1_800_000 }, () => {
  test("one turn of 150 reads needs no summary, and costs no more than summarising", async () => {
    const [bare, ...cut] = await everyWay(["bare", "plugin", "proxy"], 200_000, (s) =>
      s.turn(s.reads(150, 6000)),
    );
    expect(summariesIn(bare.api)).toBeGreaterThan(0);
    for (const { api } of cut) {
      expectClean(api);
      expect(api.billUsd()).toBeLessThanOrEqual(bare.api.billUsd());
    }
  });

  test("five prompts of fifteen reads cost a fifth less", async () => {
    const [bare, ...cut] = await everyWay(["bare", "plugin", "proxy"], 1_000_000, async (s) => {
      for (let i = 0; i < 5; i++) await s.turn(s.reads(15, 9000));
    });
    for (const { api } of cut) {
      expectClean(api);
      expect(api.billUsd()).toBeLessThan(bare.api.billUsd() * 0.8);
    }
  });

  test.skipIf(LONG === 0)(
    "a very long session keeps every word, and costs no more than summarising",
    async () => {
      const turns = Array.from({ length: LONG / 50 }, (_, i) => `Prompt ${i} of the day.`);
      const [bare, ...cut] = await everyWay(["bare", "plugin", "proxy"], 200_000, async (s) => {
        for (const prompt of turns)
          await s.turn([{ ...s.reads(1, 3000)[0], text: `On ${prompt}` }, ...s.reads(48, 3000)], prompt);
      });
      for (const { api } of cut) {
        expectClean(api);
        const last = sent(api.mainRequests.at(-1));
        expect(
          turns.filter((prompt) => !last.includes(`"${prompt}`) || !last.includes(`On ${prompt}`)),
        ).toEqual([]);
        expect(api.billUsd()).toBeLessThanOrEqual(bare.api.billUsd());
      }
    },
  );

  test.for(["claude-opus-5-6", "claude-opus-4-6"])(
    "on %s a message typed mid-turn survives two folds and a resume, and a file can still be edited",
    async (model) => {
      const pilot = await autopilot();
      const { home, api } = pilot;
      const file = join(home.cwd, "notes.txt");
      writeFileSync(file, "one\ntwo\n");
      const options = { model, env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "100000" } };
      const client = pilot.start(options);
      const steps = [
        { tools: [{ name: "Read", input: { file_path: file } }] },
        { ...think, tools: [bash("sleep 1; echo slow")] },
        ...Array.from({ length: 14 }, () => ({ ...think, tools: [pilot.large()] })),
        { tools: [{ name: "Edit", input: { file_path: file, old_string: "two", new_string: "2" } }] },
        { tools: [{ name: "mcp__lagan__recall", input: { pattern: "big0 line 7 " } }] },
      ];
      api.script = (_, i) => {
        if (i === 1) void client.send("Also mind the tabs.").catch(() => undefined);
        return steps[i];
      };
      await client.send("Work.");
      const { sessionId } = await client.end();
      api.script = [];
      await startClient(home, api, { ...options, resume: sessionId }).send("Back.");

      expectClean(api);
      const last = sent(api.mainRequests.at(-1));
      expect(ledgerOf(home).filter(({ reason }) => reason === "compaction").length).toBeGreaterThan(1);
      expect(last.match(/Also mind the tabs/g)).toHaveLength(1);
      expect(last).not.toContain(bulk("big0", 20).slice(-200));
      expect(last).toContain("7:big0 line 7 ");
      expect(readFileSync(file, "utf8")).toBe("one\n2\n");
      expectAppendOnly(api.mainRequests.slice(-3, -1));
    },
  );
});
