// When the plugin cuts, and what the model is sent afterwards.
import { describe, expect, test } from "vitest";
import {
  agent,
  bash,
  coldSession,
  expectAppendOnly,
  expectClean,
  lastResult,
  cutsIn,
  reasonsIn,
  said,
  sent,
  summariesIn,
  think,
} from "../support/autopilot.ts";
import { bulk } from "../support/transcript.ts";
import { sentOfType } from "../support/wire.ts";
import { scriptedHost } from "./host/index.ts";

const SMALL_WINDOW = { env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "100000" } };

describe("at a prompt", () => {
  test("a short warm session is never cut", async () => {
    const { api, work, start } = await scriptedHost();
    api.script = work();
    const client = start();
    for (const prompt of ["Work.", "More.", "Again."]) await client.send(prompt);
    expect(said(client)).toEqual([]);
    expectAppendOnly(api.mainRequests);
  });

  test("a warm resume with no cut due starts no process", async () => {
    const host = await scriptedHost();
    host.api.script = host.work();
    const first = host.start();
    await first.send("Work.");
    const { sessionId } = await first.end();
    const started: unknown[] = [];
    const client = host.start({
      resume: sessionId,
      runProcess: (command) => (started.push(command), Promise.reject(new Error("no process"))),
    });
    await client.send("More.");
    expect([started, said(client)]).toEqual([[], []]);
  });

  test("a cache that expires while the client runs is cut, and the user is told how much and why", async () => {
    const { home, api, work, start } = await scriptedHost();
    api.script = work();
    const client = start();
    await client.send("Work.");
    await client.wait(6 * 60_000);
    await client.send("I am back.");
    expectClean(api);
    expect(cutsIn(api.mainRequests.at(-1))).toBe(3);
    expect(reasonsIn(home)).toEqual(["cold"]);
    expect(said(client).map((line) => line.replace(/\d+/g, "N"))).toMatchInlineSnapshot(`
      [
        "Cut about Nk of Nk tokens (N%). The cache has expired, so the cut costs no rewrite.",
      ]
    `);
  });

  test("a cold resume is cut before its first request, and no tool sees the lowered threshold", async () => {
    const host = await scriptedHost();
    const { home, api } = host;
    const resume = await coldSession(host);
    const before = api.mainRequests.length;
    api.script = [{ ...think, tools: [bash('echo "[$CLAUDE_AUTOCOMPACT_PCT_OVERRIDE]"')] }];
    await host.start({ resume }).send("I am back.");
    await host.start({ resume }).send("Back again.");

    const after = api.mainRequests.slice(before);
    expectAppendOnly(after);
    expect(after.map(cutsIn)).toEqual([3, 3, 3]);
    expect(lastResult(api)?.content).toBe("[]");
    expect(reasonsIn(home)).toEqual(["cold"]);
  });

  test("a warm cache is cut once the policy says that it pays, and audit names the miss", async () => {
    const { home, api, work, start } = await scriptedHost();
    // The many words stay, so the rewrite is large enough to count as a miss.
    api.script = work(40).map((reply, i) => (i === 5 ? { ...reply, text: bulk("Said", 250) } : reply));
    const client = start();
    await client.send("Work.");
    const before = api.mainRequests.length;
    for (const prompt of ["More.", "Again."]) await client.send(prompt);

    expectClean(api);
    expect([reasonsIn(home), said(client).length]).toEqual([["paid"], 1]);
    expect(api.mainRequests.slice(before - 1).map((request) => cutsIn(request) > 30)).toEqual([
      false,
      true,
      true,
    ]);
    expectAppendOnly(api.mainRequests.slice(before));
    expect((await home.json(["audit"])).events).toMatchObject([{ kind: "miss", cause: "lagan-cut" }]);
    // Two requests have not yet paid for the rewrite.
    expect((await home.json(["savings"])).totals.savedUsd).toBeLessThan(0);
  });

  test("a result stays whole if cutting it would lose what the client attached to it", async () => {
    const host = await scriptedHost();
    const { api, large, small } = host;
    const noted = (note: string) => ({ tools: [{ name: "Noted", input: { note } }] });
    api.script = [
      noted("NESTED-RULE"),
      noted("PostToolUse:Noted hook additional context: HOOK-NOTE"),
      { tools: [large(), large()] },
      ...small(6),
    ];
    const first = host.start({
      tools: { Noted: ({ note }, { attach }) => (attach(note), bulk(note.slice(0, 4))) },
    });
    await first.send("Work.");
    await host.start({ resume: await host.leave(first) }).send("I am back.");

    const [ruled, hooked] = sentOfType(api.mainRequests.at(-1)!, "tool_result").map(({ content }) => content);
    expect(ruled).toMatch(/NEST line 60[^]*NESTED-RULE/);
    // A hook's old note may go, and is stored.
    expect(hooked).toMatch(/^\[lagan:/);
    expect((await host.home.run(["recall", "--grep", "HOOK-NOTE"])).stdout).toContain("context: HOOK-NOTE");
  });

  test("savings claims no more than the difference in the bill when the model changes with the cut", async () => {
    const bills = await Promise.all(
      (["off", "auto"] as const).map(async (policy) => {
        const host = await scriptedHost({ options: { policy } });
        host.api.script = host.work().map((reply) => ({ ...reply, thinkingTokens: 4000 }));
        const first = host.start();
        await first.send("Work.");
        const client = host.start({ resume: await host.leave(first), model: "claude-sonnet-5-6" });
        await client.send("I am back.");
        return {
          usd: host.api.mainRequests.at(-1)!.usd,
          claimed: (await host.home.json(["savings"])).totals.savedUsd,
        };
      }),
    );
    expect(bills[1]!.claimed / (bills[0]!.usd - bills[1]!.usd)).toSatisfy(
      (ratio: number) => ratio > 0.7 && ratio < 1.15,
    );
  });

  test("with auto-compaction off the plugin only observes, and says so once", async () => {
    const host = await scriptedHost();
    const client = host.start({ resume: await coldSession(host), env: { DISABLE_AUTO_COMPACT: "1" } });
    await client.send("I am back.");
    expect(said(client)).toMatchInlineSnapshot(`
      [
        "Claude Code's auto-compaction is off, so lagan only observes. /lagan trim still cuts.",
      ]
    `);
    expect(cutsIn(host.api.mainRequests.at(-1))).toBe(0);
  });
});

describe("with --mid-turn", () => {
  test("and --no-fold, a turn is cut as soon as its large results are old enough", async () => {
    const { api, large, small, start } = await scriptedHost({
      options: { midTurn: true, fold: false, maxContext: 30_000 },
    });
    api.script = [{ ...think, tools: [large(), large()] }, ...small(7), ...small(3, {}), ...small(2)];
    await start().send("Work.");
    expectClean(api);
    expect(api.mainRequests.findIndex((request) => cutsIn(request) === 2)).toBe(6);
    expectAppendOnly(api.mainRequests.slice(6));
  });

  test("a subagent is cut, and its parent left alone", async () => {
    const { home, api, large, small, start } = await scriptedHost({
      options: { midTurn: true, maxContext: 25_000 },
    });
    api.script = [
      { tools: [agent("Look around.")] },
      ...small(1, {}),
      { tools: [large(), large()] },
      ...small(8, {}),
      { text: "Report." },
    ];
    await start().send("Delegate.");
    expectClean(api);
    expect(cutsIn(api.requests.findLast((request) => request.class === "subagent"))).toBe(2);
    expectAppendOnly(api.mainRequests);
    expect((await home.json(["savings"])).cuts).toHaveLength(1);
  });
});

test("a cut takes the place of the client's summary, which runs only when a cut frees too little or is asked for", async () => {
  const { home, api, large, small, start } = await scriptedHost();
  api.script = [
    ...Array.from({ length: 4 }, () => ({ ...think, tools: [large()] })),
    ...small(6),
    { ...think, tools: [large(), large()] },
    ...small(1),
  ];
  const client = start(SMALL_WINDOW);
  await client.send("Work.");
  expectClean(api);
  expect([reasonsIn(home), said(client).length]).toEqual([["compaction"], 1]);

  await client.send("/compact");
  expect(summariesIn(api)).toBe(1);
  api.script = [1, 2, 3].map((n) => ({ text: bulk(`talk ${n}`, 1300) }));
  for (const prompt of ["Talk.", "Talk.", "Talk.", "Talk."]) await client.send(prompt);
  expect(summariesIn(api)).toBeGreaterThan(1);
});

describe("/lagan", () => {
  test("and the status line give one figure, after a resume and as results age", async () => {
    const host = await scriptedHost({ options: { policy: "off" } });
    const { home, api, large, small } = host;
    const resume = await coldSession(host);
    const client = host.start({ resume });
    const figures = [];
    for (const script of [[{ tools: [large()] }, ...small(2)], small(3)]) {
      api.script = [...script, { text: "Done." }];
      await client.send("Go on.");
      const context_window = { current_usage: api.mainRequests.at(-1)!.usage };
      const stdin = JSON.stringify({ transcript_path: home.transcriptPath(resume), context_window });
      const line = (await home.run(["statusline"], { stdin })).stdout;
      figures.push(Number(/cut frees ~(\d+)k/.exec(line)![1]));
      expect((await client.send("/lagan")).result).toContain(`would free about ${figures.at(-1)}k`);
    }
    expect(figures[1]! - figures[0]!).toBeGreaterThan(5);
  });

  test("shows the next decision, out of the model's sight, and cuts on /lagan trim", async () => {
    const { home, api, work, start } = await scriptedHost();
    api.script = work();
    const client = start();
    await client.send("Work.");
    const { result: status } = await client.send("/lagan");
    expect(status.replace(/\d+(?:\.\d+)?/g, "N")).toMatchInlineSnapshot(`
      "Window: about Nk tokens: Nk tool traffic, Nk thinking, N conversation.
      Cache: warm for Nm. Policy auto, level standard.
      Next prompt: no cut. Carrying Nk tokens (N%) has cost $N so far, and cutting a warm cache would cost $N.
      /lagan trim would free about Nk (N%) now."
    `);
    await client.send("/lagan trim");
    expect([reasonsIn(home), said(client).length]).toEqual([["asked"], 1]);
    await client.send("Go on.");
    expectClean(api);
    expect(cutsIn(api.mainRequests.at(-1))).toBe(3);
    expect(sent(api.mainRequests.at(-1))).not.toContain(status.split("\n")[0]);
  });

  test("never lets a trim become a summary, whatever overtakes it", async () => {
    const { home, api, work, start } = await scriptedHost();
    api.script = work();
    const client = start();
    await client.send("Work.");
    await Promise.all(["/lagan trim", "Go on.", "/lagan trim"].map((prompt) => client.send(prompt)));
    expectClean(api);
    expect(cutsIn(api.mainRequests.at(-1)), "the prompt overtook the trim").toBe(0);
    expect([reasonsIn(home), said(client).length]).toEqual([["asked"], 1]);
  });
});

describe("unattended", () => {
  test("without --policy, the plugin shows the model nothing, cuts nothing and blocks no summary", async () => {
    const host = await scriptedHost({ options: { unattended: true } });
    const { api, large } = host;
    const client = host.start({ resume: await coldSession(host), ...SMALL_WINDOW });
    api.script = [{ tools: [bash("cat big0"), large(), large()] }];
    await client.send("I am back.");
    expect(api.requests.filter(({ raw }) => /mcp__lagan|\[lagan/.test(raw.toString()))).toHaveLength(0);
    expect([...client.commands]).toEqual(["compact"]);
    expect(summariesIn(api)).toBe(1);
  });

  test("with --policy, it shows the model only pointers, logs and recall", async () => {
    const host = await scriptedHost({ options: { unattended: true, policy: "cold" } });
    const client = host.start({ resume: await coldSession(host) });
    host.api.script = [1, 2].map(() => ({ tools: [bash("cat big0")] }));
    await client.send("I am back.");
    const last = host.api.mainRequests.at(-1);
    expect(cutsIn(last)).toBe(3);
    expect(sent(last)).not.toMatch(/\[lagan(?!:[0-9a-f]{12} |:ID )/);
    expect(sent(last).split("big0 line 600")).toHaveLength(3);
    expect(last?.body.tools?.filter(({ name }) => name?.includes("lagan"))).toHaveLength(1);
  });
});
