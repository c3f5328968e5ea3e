// `savings` and `bench` on sessions that were kept warm, against the simulated API's bill for the same work without lagan.
import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { appendUpkeep } from "../../src/store/journals/upkeep.ts";
import { agent } from "../support/autopilot.ts";
import { filesUnder } from "../support/lagan.ts";
import { askFor, refresh } from "../support/refreshing.ts";
import { scriptedHost, type Given } from "./host/index.ts";

const MINUTE = 60_000;
const INTERVAL_MS = 4.5 * MINUTE;

interface Day {
  /** In minutes. The last is the one that no request follows. */
  pauses: number[];
  /** The second turn has a call that takes ten minutes. */
  slow?: "main" | "subagent";
  clientTtl?: "1h";
}

interface Upkeep {
  mostRefreshes: number;
  ttl?: "5m" | "1h";
}

async function play({ pauses, slow, clientTtl }: Day, options: Given["options"], upkeep?: Upkeep) {
  const host = await scriptedHost({ options });
  const pause = async (minutes: number, agentId?: string) => {
    let leftMs = minutes * MINUTE;
    for (let made = 0; made < (upkeep?.mostRefreshes ?? 0) && leftMs > INTERVAL_MS; made++) {
      host.api.clock.advance(INTERVAL_MS);
      leftMs -= INTERVAL_MS;
      await refresh(host, agentId);
    }
    host.api.clock.advance(leftMs);
  };
  const Slow = async () => {
    const [, agentId] = /agent-(.+)\.jsonl/.exec(filesUnder(host.home.projectDir).join("\n")) ?? [];
    await pause(10, agentId);
    return "Built.";
  };
  const client = host.start({ tools: { Slow } });
  const [session] = host.sessions.values();
  askFor(host, upkeep?.ttl ?? clientTtl ?? "5m");
  if (upkeep?.ttl)
    appendUpkeep(host.home.store, session!.id, [
      { kind: "lifetime", at: session!.now() + 5, ttl: upkeep.ttl, clientTtl: clientTtl ?? "5m" },
    ]);
  for (const [turn, minutes] of pauses.entries()) {
    const slowly = [{ tools: [host.large()] }, ...host.small(1), { tools: [{ name: "Slow", input: {} }] }];
    const inSubagent = [{ tools: [agent("Build it.")] }, ...slowly, { text: "Built." }];
    const extra = turn === 1 && slow ? { main: slowly, subagent: inSubagent }[slow] : [];
    // Only the first turn has to be long enough for a cut.
    host.api.script = [...extra, ...(turn === 0 ? host.work(5) : [...host.small(1), { text: "Done." }])];
    await client.send("Work.");
    await pause(minutes);
  }
  return host;
}

const bareBills = new Map<string, number>();

/** What the day costs without lagan. Several cases share a day. */
async function billBare(day: Day) {
  const key = JSON.stringify(day);
  if (!bareBills.has(key)) bareBills.set(key, (await play(day, { policy: "off" })).api.billUsd());
  return bareBills.get(key)!;
}

const SOME = { mostRefreshes: 3 };
const MANY = { mostRefreshes: 10 };
const HOUR = { mostRefreshes: 0, ttl: "1h" } as const;

const CASES: [name: string, Day, Upkeep, "gains" | "loses"][] = [
  ["3 minutes, and refreshes after the end", { pauses: [3, 60] }, MANY, "loses"],
  ["12 minutes", { pauses: [12, 0] }, SOME, "gains"],
  ["40 minutes", { pauses: [40, 0] }, MANY, "gains"],
  ["40 minutes, given up too early", { pauses: [40, 0] }, SOME, "loses"],
  ["300 minutes", { pauses: [300, 0] }, MANY, "loses"],
  ["a ten-minute call", { pauses: [1, 0], slow: "main" }, SOME, "gains"],
  ["a subagent's ten-minute call", { pauses: [1, 0], slow: "subagent" }, SOME, "gains"],
  ["all of them", { pauses: [3, 12, 40, 300, 20], slow: "main" }, MANY, "gains"],
  ["1h through long pauses", { pauses: [40, 40, 40, 0] }, HOUR, "gains"],
  ["1h through short pauses", { pauses: [3, 3, 0] }, HOUR, "loses"],
  ["5m in a 1h client", { pauses: [3, 12, 0], clientTtl: "1h" }, { ...SOME, ttl: "5m" }, "gains"],
  [
    "5m in a 1h client, left to expire",
    { pauses: [40, 40, 40, 0], clientTtl: "1h" },
    { ...SOME, ttl: "5m" },
    "loses",
  ],
];

test.each(CASES)(
  "%s: savings is off by under 3 percent of the bare bill",
  async (_, day, upkeep, outcome) => {
    const bareUsd = await billBare(day);
    // A session that is held out has the recall tool, and no cut. The others are cut after a long pause.
    for (const holdout of day.pauses.slice(0, -1).some((minutes) => minutes > 5) ? [1, 0] : [1]) {
      const { home, api } = await play(day, { holdout }, upkeep);
      const { totals, keptWarm } = await home.json(["savings"]);
      const refreshes = api.requests.filter((request) => request.class === "auxiliary");
      expect(Math.abs(totals.savedUsd - (bareUsd - api.billUsd()))).toBeLessThan(bareUsd * 0.03);
      expect(totals.billedUsd).toBeCloseTo(api.billUsd(), 6);
      expect(totals.refreshes).toBe(refreshes.length);
      expect(totals.refreshUsd).toBeCloseTo(
        refreshes.reduce((sum, { usd }) => sum + usd, 0),
        6,
      );
      expect(keptWarm.map(({ agentId }) => agentId !== null)).toEqual([day.slow === "subagent"]);
      if (holdout === 1) expect([totals.cuts, totals.savedUsd > 0]).toEqual([0, outcome === "gains"]);
      else expect(totals.cuts).toBeGreaterThan(0);
    }
  },
);

test.each([MANY, HOUR])(
  "bench takes neither refreshes nor a lifetime of lagan's for the client's: %o",
  async (upkeep) => {
    const day = { pauses: [12, 40, 20] };
    const { home, api } = await play(day, { policy: "off" }, upkeep);
    const { policies } = await home.json(["bench", "--latest"]);
    const usdOf = (row: string) => policies.find(({ name }) => name === row).usd;
    expect(usdOf("billed")).toBeCloseTo(api.billUsd(), 6);
    expect(Math.abs(usdOf("client") / (await billBare(day)) - 1)).toBeLessThan(0.01);
  },
);

test("a session with no cut has its own lines, which outlive its transcript until it is deleted", async () => {
  const { home, sessions } = await play({ pauses: [12, 12] }, { policy: "off" }, SOME);
  const [session] = sessions.values();
  expect((await home.run(["savings"])).stdout.replaceAll("\n", " ")).toMatch(
    /^With lagan you paid \$[\d.]+ less.*Keeping the cache warm saved \$[\d.]+ in 1 session, net of \$[\d.]+ for 4 refreshes\./,
  );
  const { totals } = await home.json(["savings"]);
  rmSync(session!.transcriptPath);
  expect((await home.json(["savings"])).totals).toEqual(totals);
  await home.json(["delete", "--session", session!.id, "--yes"]);
  expect((await home.json(["savings"])).keptWarm).toEqual([]);
});
