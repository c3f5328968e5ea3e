import { join } from "node:path";
import { expect, test } from "vitest";
import { bill, prompted, type Billed } from "../support/billing.ts";
import { scratchHome } from "../support/lagan.ts";
import { bulk, ordinary, thinking, type Builder, type Fields } from "../support/transcript.ts";

const MINUTE = 60_000;
const CLEARED = "[Old tool result content cleared]";

interface Event {
  session: string;
  kind: string;
  cause?: string;
  tokens: number;
}

interface Scene {
  model?: string;
  between?: (session: Builder) => unknown;
  billed?: Billed;
  message?: Fields;
  row?: Fields;
  usage?: Fields;
}

const diagnosed = (type: string) => ({ message: { diagnostics: { cache_miss_reason: { type } } } });
const refusal = (session: Builder, text: string, row: Fields = {}) =>
  bill(session, {}, { message: { model: "<synthetic>", content: [{ type: "text", text }] }, row });

test("each miss gets the cause that its transcript shows, and no other", async () => {
  const home = await scratchHome();
  const scenes: [cause: string | undefined, Scene][] = [
    [undefined, { billed: { read: 50_000, write1h: 900 } }],
    [undefined, { billed: { read: 50_000, write1h: 900 }, between: (s) => (s.clock += 90 * MINUTE) }],
    ["unknown", {}],
    ["unknown", { between: (s) => (s.clock += 58 * MINUTE) }],
    ["unknown", diagnosed("unavailable")],
    ["idle", { between: (s) => (s.clock += 61 * MINUTE) }],
    ["model-switch", { message: { model: "claude-sonnet-5-6" } }],
    ["compaction", { between: (s) => s.compact("So far.") }],
    ["client-upgrade", { row: { version: "2.1.400" } }],
    ["tools-changed", diagnosed("tools_changed")],
    ["system-changed", diagnosed("system_changed")],
    ["history-changed", diagnosed("messages_changed")],
    ["lifetime-downgrade", { billed: { write5m: 51_000 } }],
    ["settings-changed", { usage: { speed: "fast" } }],
    ["settings-changed", { row: { effort: "low" } }],
    ["thinking-dropped", { between: (s) => s.attach({ type: "thinking_stripped" }) }],
    ["thinking-dropped", { model: "claude-sonnet-4-5" }],
    ["results-cleared", { between: (s) => s.row("system", { subtype: "microcompact_boundary" }) }],
  ];
  const ids = scenes.map(([, { model, between, billed = { write1h: 51_000 }, row, ...rest }], i) => {
    const session = prompted(`scene ${i}`);
    session.model = model ?? session.model;
    bill(session, { write1h: 50_000 }, { message: { content: [thinking] }, row: { effort: "high" } });
    between?.(session);
    session.user("Next.");
    home.save(bill(session, billed, { ...rest, row: { effort: "high", ...row } }));
    return session.id;
  });
  const misses = ((await home.json(["audit", "--all"])).events as Event[]).filter(({ cause }) => cause);
  expect(ids.map((id) => misses.find(({ session }) => session === id)?.cause)).toEqual(
    scenes.map(([cause]) => cause),
  );
  expect(misses.find(({ cause }) => cause === "idle")).toMatchObject({
    tokens: 50_000,
    usd: expect.closeTo(0.4, 9),
  });
});

test.each([
  [{ read: 20_000, write1h: 5000 }, []],
  [{ write1h: 25_000 }, [20_000]],
])("after a rewind, only what the kept part had cached can be missed: %j", async (billed, missed) => {
  const home = await scratchHome();
  const session = bill(prompted(), { write1h: 20_000 });
  session.row("system", { subtype: "turn_duration" });
  const { head } = session;
  session.user("A wrong turn.");
  bill(session, { read: 20_000, write1h: 30_000 });
  session.head = head;
  session.user("Another way.");
  home.save(bill(session, billed));
  const { events } = await home.json(["audit"]);
  expect((events as Event[]).filter(({ cause }) => cause).map(({ tokens }) => tokens)).toEqual(missed);
});

test("--project alone audits that project's sessions, and a filter that matches nothing says so", async () => {
  const home = await scratchHome();
  const other = prompted("other");
  home.write(
    ".claude/projects/-other/other.jsonl",
    bill(other, { write1h: 9000 }).text().replaceAll("/made/up", "/other"),
  );
  home.save(ordinary());
  expect((await home.json(["audit", "--project", "other"])).sessions).toHaveLength(1);
  expect((await home.json(["audit", "--project", "nowhere"])).sessions).toEqual([]);
  expect(await home.screen(["audit", "--project", "nowhere"])).toMatchSnapshot();
});

test("a clean session has no events", async () => {
  const home = await scratchHome();
  home.save(ordinary());
  expect(await home.json(["audit"])).toMatchObject({ events: [], clientFlags: null, warnings: [] });
  expect(await home.screen(["audit"])).toMatchSnapshot();
});

test("a result cleared once and carried for 30 requests is one event, in a copy too", async () => {
  const home = await scratchHome();
  const session = prompted();
  const call = session.call("Bash", { command: "make" });
  session.respond([call]);
  session.result(call, bulk("make", 300));
  const content = [{ type: "tool_result", tool_use_id: call.id, content: CLEARED }];
  for (let request = 0; request < 30; request++) {
    session.loose("api-request-blob", { message: { role: "user", content } });
    session.age(1);
  }
  home.save(session);
  home.write(".claude/projects/p/copy.jsonl", session.age(1).text());
  const { events } = await home.json(["audit", "--all"]);
  expect(events).toMatchObject([{ kind: "result-cleared", session: session.id, detail: "Bash make" }]);
  expect(events[0].tokens).toBeGreaterThan(2000);
});

test("what the client removed is listed in order, beside all that was ever read", async () => {
  const home = await scratchHome();
  const session = prompted();
  session.tokens = 300_000;
  session.bash("cat a", `${bulk("a")}\n... [500 lines truncated] ...\n`);
  session.bash("cat b", "<persisted-output>\nOutput too large (90KB). Saved to b.txt");
  session.respond([thinking, { type: "text", text: "Hm." }]);
  session.user("Go on.");
  session.attach({ type: "thinking_stripped" });
  session.say("Yes.");
  session.tokens -= 50_000;
  session.age(1);
  refusal(session, "API Error: Rate limit reached");
  refusal(session, "API Error: Rate limit reached", { requestId: "req_1", apiErrorStatus: 429 });
  refusal(session, "prompt is too long: 250000 tokens > 200000 maximum");
  session.compact(bulk("summary"));
  home.save(session.age(1));
  const { events, sessions } = await home.json(["audit"]);
  const removals = (events as Event[]).filter(({ kind }) => kind !== "miss");
  expect(removals.map(({ kind, tokens }) => [kind, tokens > 0])).toEqual([
    ["result-capped", true],
    ["result-moved", true],
    ["thinking-stripped", true],
    ["window-shrank", true],
    ["made-up-rate-limit", false],
    ["window-limit-fell", false],
    ["compaction", true],
  ]);
  expect(sessions[0].liveTokens).toBeLessThan(25_000);
  expect(sessions[0].everReadTokens).toBeGreaterThan(300_000);
  expect((await home.run(["audit"])).stdout).not.toMatch(/.{81}/);
});

test("a compaction that begins a transcript is priced by the model that follows it", async () => {
  const home = await scratchHome();
  const session = prompted();
  session.compact(bulk("summary"));
  home.save(session.age(1));
  const { events } = await home.json(["audit"]);
  expect((events as Event[]).find(({ kind }) => kind === "compaction")).toMatchObject({
    usd: expect.any(Number),
  });
});

test("of the client's file, only the flags on clearing and caps are shown", async () => {
  const home = await scratchHome();
  home.save(ordinary());
  const flags = { tengu_hawthorn_window: 200_000, tengu_pewter_kestrel: { Bash: 30_000 } };
  const state = { email: "PRIVATE", cachedGrowthBookFeatures: { ...flags, tengu_colour: "PRIVATE" } };
  const file = home.write(".claude.json", `\ufeff${JSON.stringify(state, undefined, 2)}`);
  expect((await home.json(["audit"])).clientFlags).toEqual({ file, flags });
  expect((await home.run(["audit"])).stdout).toContain('tengu_pewter_kestrel = { "Bash": 30000 }');
  const inside = await home.run(["audit", "--json", "--dir", "."], {
    cwd: join(home.home, ".claude", "projects"),
  });
  expect(JSON.parse(inside.stdout).clientFlags).toEqual({ file, flags });
  home.write(".claude.json", '{"email": PRIVATE');
  const { code, stdout, stderr } = await home.run(["audit"]);
  expect([code, stderr]).toEqual([0, expect.stringContaining(file)]);
  expect(stdout + stderr).not.toContain("PRIVATE");
});
