import { expect, test } from "vitest";
import { countActivity } from "../../src/clients/claude-code/transcript/activity.ts";
import { bash, coldSession, pointersIn, reasonsIn, summariesIn, think } from "../support/autopilot.ts";
import { scratchHome } from "../support/lagan.ts";
import { Builder } from "../support/transcript.ts";
import { scriptedHost } from "./host/index.ts";

const LOW = { env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "110000" } };

test("savings counts the summaries that the bare client would have made, at the threshold that the client gave", async () => {
  const [bare, cut] = await Promise.all(
    (["off", "auto"] as const).map(async (policy) => {
      const host = await scriptedHost({ options: { policy } });
      const client = host.start(LOW);
      for (let turn = 0; turn < 3; turn++) {
        host.api.script = host.work();
        await client.send("Work.");
        await client.wait(600_000);
      }
      return host;
    }),
  );
  const { totals } = await cut!.home.json(["savings"]);
  expect(summariesIn(bare!.api)).toBeGreaterThan(0);
  expect(totals.summariesAvoided).toBe(summariesIn(bare!.api) - summariesIn(cut!.api));
  const difference = bare!.api.billUsd() - cut!.api.billUsd();
  expect(Math.abs(totals.savedUsd - difference)).toBeLessThan(bare!.api.billUsd() * 0.05);
  expect((await cut!.home.json(["context", "--latest"])).summaryAtTokens).toBe(77_000);
});

test("a command that is run again for output that was cut is charged to the cut", async () => {
  const [plain, repeating] = await Promise.all(
    [[], [{ ...think, tools: [bash("cat big0")] }]].map(async (again) => {
      const host = await scriptedHost();
      const client = host.start({ resume: await coldSession(host) });
      host.api.script = [...again, ...host.small(3)];
      await client.send("Go on.");
      return { usd: host.api.billUsd(), ...(await host.home.json(["savings"])).totals };
    }),
  );
  expect([plain.repeats, repeating.repeats]).toEqual([0, 1]);
  expect(plain.savedUsd - repeating.savedUsd).toBeCloseTo(repeating.usd - plain.usd, 2);
});

test("a session in the holdout is left alone from its first cut on, and can be forgotten", async () => {
  const host = await scriptedHost({ options: { holdout: 1 } });
  const id = await coldSession(host);
  host.api.script = host.small(2);
  await host.start({ resume: id }).send("Go on.");
  expect([pointersIn(host.api.mainRequests.at(-1)), reasonsIn(host.home)]).toEqual([0, []]);
  expect((await host.home.json(["savings"])).holdout.sessions).toEqual({ cut: 0, heldOut: 1 });
  await host.home.json(["delete", "--session", id, "--yes"]);
  expect((await host.home.json(["savings"])).holdout).toBeNull();
});

test("the holdout counts a turn that ended with no call, but not one that was stopped or under way", async () => {
  const session = new Builder();
  session.user("Fix it.");
  session.bash("make", "ok");
  const since = session.clock + 1;
  session.user("Mind the tests.", { isMeta: true });
  session.say("Fixed.");
  session.user("And the tests.");
  session.say("I ran them, and they pass.");
  session.user("Really?");
  session.bash("make test", "ok");
  session.say("They pass.");
  session.user("Commit it.");
  session.say("I will now");
  session.user("[Request interrupted by user]");
  session.user("Push it.");
  session.say("Pushed.");
  const file = (await scratchHome()).write("session.jsonl", session.text());
  expect(countActivity(file, since)).toMatchObject({ prompts: 5, interruptions: 1, turnsWithoutCalls: 2 });
});
