// A refresh of the cache is billed under its own name, and a cache that it kept warm is not taken for cold.
import { expect, test } from "vitest";
import { scanTranscript } from "../../../src/clients/claude-code/billing/scan.ts";
import { readLastAnswerTime } from "../../../src/clients/claude-code/last-answer.ts";
import { readCharge } from "../../../src/store/billing/charge-table.ts";
import { appendUpkeep } from "../../../src/store/journals/upkeep.ts";
import { bill, expectSharesToAddUp, prompted, usageOf } from "../../support/billing.ts";
import { scratchHome } from "../../support/lagan.ts";
import { iso, linesOf } from "../../support/other-clients.ts";
import { paced, repeated, WORKDAY } from "../../support/paced.ts";
import { logModelCall } from "../../support/refreshing.ts";
import { Builder, ordinary } from "../../support/transcript.ts";

const MINUTE = 60_000;
const READ = { input: 4, output: 1, read: 100_000 };
const rowsOf = ({ rows }) => Object.fromEntries(rows.map((row) => [row.key, row]));

test("lagan's refreshes are a cause and an agent of their own, and another plugin's calls are not", async () => {
  const home = await scratchHome();
  const session = bill(prompted(), { write5m: 100_000 });
  const file = home.save(session);
  for (const [i, plugin] of ["lagan", "lagan", "lagan-like"].entries())
    logModelCall(file, { at: session.clock + i * MINUTE, usage: usageOf(READ), plugin });
  const agents = rowsOf(await home.json(["cost", "--by", "agent"]));
  expect([agents["cache refresh"].requests, agents["side call"].requests]).toEqual([2, 1]);
  const causes = await home.json(["cost", "--by", "cause"]);
  expect(rowsOf(causes).refresh).toMatchObject({ count: 2, tokens: 200_010 });
  expect(rowsOf(causes).refresh.usd).toBeCloseTo(agents["cache refresh"].usd, 9);
  expectSharesToAddUp(causes);
  expect((await home.json(["sessions"])).sessions).toHaveLength(1);
});

test("every report takes the cache for warm after a refresh, but not after a subagent's", async () => {
  const home = await scratchHome();
  const session = ordinary();
  const file = home.save(session);
  const now = session.clock + 12 * MINUTE;
  const stdin = JSON.stringify({ transcript_path: file, prompt_cache: { warm: false, requests: 9 } });
  const warmth = async () => [
    (await home.json(["sessions"], { now })).sessions[0].cache.warm,
    (await home.json(["context", session.id], { now })).session.cache.warm,
    (await home.json(["trim", session.id, "--dry-run"], { now })).verdict.kind !== "free",
    (await home.json(["statusline"], { now, stdin })).cache === "warm",
    now - readLastAnswerTime(session.id, [home.projectDir])! < 5 * MINUTE,
  ];
  const refresh = (agentId?: string) => {
    const at = now - 3 * MINUTE;
    const usage = { ...READ, write5m: 0, write1h: 0 };
    logModelCall(file, { at, usage: usageOf(usage), agentId });
    appendUpkeep(home.store, session.id, [
      { kind: "refresh", at, agentId, model: session.model, ttl: "5m", usage },
    ]);
  };
  refresh("a1");
  expect(await warmth()).toEqual([false, false, false, false, false]);
  refresh();
  expect(await warmth()).toEqual([true, true, true, true, true]);
});

test.each([
  ["the refreshes had stopped", 20, 0, { cause: "idle", gapMs: 11 * MINUTE }],
  ["the cache was still warm", 10, 0, { cause: "unknown", gapMs: MINUTE }],
  ["the refresh had left the newest step out", 10, 100_000, { cause: "idle", gapMs: 10 * MINUTE }],
])("a miss is timed from the last use of what it wrote again: %s", async (_, minutes, read, miss) => {
  const home = await scratchHome();
  const session = prompted();
  const startedAt = session.clock;
  bill(session, { write5m: 110_000 });
  session.clock = startedAt + minutes * MINUTE - 20_000;
  session.user("Go on.");
  const file = home.save(bill(session, { read, write5m: 111_000 - read }));
  logModelCall(file, { at: startedAt + 9 * MINUTE, usage: usageOf(READ) });
  const { batch } = scanTranscript(file, undefined);
  expect(readCharge(batch.table, 1).miss).toMatchObject(miss);
});

test("pi's own refresh is billed as one, and keeps its session warm", async () => {
  const home = await scratchHome();
  const id = "bbbbbbbb-0000-7000-8000-000000000000";
  const start = Date.UTC(2026, 10, 20, 9);
  const model = "claude-opus-5-6";
  const content = [{ type: "text", text: "Words." }];
  const entries = [
    { type: "message", message: { role: "user", content } },
    {
      type: "message",
      message: { role: "assistant", model, content, usage: { output: 9, cacheWrite: 50_000 } },
    },
    { type: "usage", kind: "cache_warm", model, usage: { output: 1, cacheRead: 50_000 } },
  ].map((entry, i) => ({
    ...entry,
    id: `e${i}`,
    parentId: i ? `e${i - 1}` : null,
    timestamp: iso(start + i * 4 * MINUTE),
  }));
  const header = { type: "session", version: 3, id, timestamp: iso(start), cwd: "/made/up" };
  home.write(
    `.pi/agent/sessions/--made-up--/2026-11-20T09-00-00-000Z_${id}.jsonl`,
    linesOf([header, ...entries]),
  );
  expect(rowsOf(await home.json(["cost", "--by", "cause"])).refresh).toMatchObject({
    count: 1,
    tokens: 50_001,
  });
  const { sessions } = await home.json(["sessions", "--all"], { now: start + 12 * MINUTE });
  expect(sessions[0].cache).toMatchObject({ warm: true, remainingMs: MINUTE });
});

test("bench offers --keep-warm to someone who pays by API key, and never on a subscription", async () => {
  const home = await scratchHome();
  home.save(paced(WORKDAY));
  expect((await home.run(["bench"])).stdout).toMatch(/auto, keeping the cache warm[^]*With --keep-warm/);
  const { stdout } = await home.run(["bench", "--details", "--meter", "subscription"]);
  expect(stdout).toContain("auto, also inside turns");
  expect(stdout).not.toMatch(/keeping the cache warm|keep-warm/);
});

test.each([
  { ttl: "5m", clientTtl: "1h", summariesAvoided: 1 },
  { ttl: "1h", clientTtl: "5m", summariesAvoided: -1 },
] as const)(
  "the idle summary goes with the client's own lifetime: %o",
  async ({ ttl, clientTtl, summariesAvoided }) => {
    const home = await scratchHome();
    const session = Object.assign(new Builder(), { ttl });
    appendUpkeep(home.store, session.id, [{ kind: "lifetime", at: session.clock, ttl, clientTtl }]);
    paced([{ results: repeated(20, 800) }], session);
    if (ttl === "1h") {
      session.clock += 55 * MINUTE;
      session.compact("The work so far.");
    }
    paced([{ pauseMinutes: 90, results: [5, 5] }], session);
    home.save(session, session.text().replace('"trigger":"manual"', '"trigger":"auto"'));
    expect((await home.json(["savings"])).keptWarm).toMatchObject([{ refreshes: 0, summariesAvoided }]);
  },
);
