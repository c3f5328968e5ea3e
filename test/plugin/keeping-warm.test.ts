// When `--keep-warm` acts and when it must not, in the scripted host.
import { existsSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import type { PluginOptions } from "../../src/clients/setup/plugin-setup.ts";
import { dayNumber, MOST_DAILY_LOSS_USD } from "../../src/core/upkeep/keep-warm.ts";
import { totalCount, noPauses } from "../../src/core/upkeep/pauses.ts";
import { changeHabits, readHabits } from "../../src/store/habits.ts";
import { habitsFile, upkeepFile } from "../../src/store/home.ts";
import { readUpkeep } from "../../src/store/journals/upkeep.ts";
import { agent, bash, changeSetup, reasonsIn, said } from "../support/autopilot.ts";
import { scriptedHost, type HostOptions, type ScriptedClient } from "./host/index.ts";
import { BUILT_IN, type Tool } from "./host/tools.ts";
import { refreshesIn, teachLongPauses, teachShortPauses, ttlOf } from "./pauses.ts";

const PAUSE_MS = 8 * MINUTE_MS;

/** A session with a large window that is too recent to cut. In it, `sleep` takes a pause's time. */
async function session(options: PluginOptions = {}, hostOptions: HostOptions = {}, isNewUser = false) {
  const host = await scriptedHost({ options: { keepWarm: true, ...options } });
  const { api, large } = host;
  if (!isNewUser) teachShortPauses(host.home);
  const Bash: Tool = async (input, context) => {
    if (input.command === "sleep") await client.pass(PAUSE_MS);
    return BUILT_IN.Bash!(input, context);
  };
  const client: ScriptedClient = host.start({ tools: { Bash }, ...hostOptions });
  const fill = () => ({ tools: Array.from({ length: 12 }, large) });
  return {
    ...host,
    client,
    fill,
    id: [...host.sessions.keys()][0]!,
    now: [...host.sessions.values()][0]!.now,
    work: (script: object[] = [fill()]) => ((api.script = script), client.send("Work.")),
    refreshes: () => refreshesIn(api).length,
    status: async () => (await client.send("/lagan")).result,
  };
}

type Session = Awaited<ReturnType<typeof session>>;

describe("a refresh", () => {
  test("keeps the cache for the next prompt, is not taken for cold, and is in the journal until that is deleted", async () => {
    const s = await session({ policy: "cold" });
    await s.work([{ tools: [s.large(), s.large()] }, ...s.small(6), s.fill()]);
    await s.client.pass(PAUSE_MS);
    expect(await s.status()).toMatch(/Cache: warm[^]*Keep-warm: on.* 1 refresh in this session.* lost/);
    await s.work([]);
    const [refresh] = refreshesIn(s.api);
    expect(s.api.mainRequests.at(-1)!.usage!.cache_read_input_tokens).toBeGreaterThan(120_000);
    expect(reasonsIn(s.home)).toEqual([]);
    expect(await s.status()).toContain("today's refreshes have saved");
    expect(readUpkeep(s.home.store, s.id)).toMatchObject([
      { kind: "refresh", ttl: "5m", usage: { read: refresh!.usage!.cache_read_input_tokens } },
    ]);
    await s.client.end();
    expect((await s.home.run(["delete", "--session", s.id, "--yes"])).code).toBe(0);
    expect(existsSync(upkeepFile(s.home.store, s.id))).toBe(false);
  });

  test("is made for a subagent in a long call, and for the conversation that waits for it", async () => {
    const s = await session();
    const sleep = { tools: [bash("sleep")] };
    await s.work([s.fill(), ...s.small(1), { tools: [agent("Look.")] }, s.fill(), ...s.small(1), sleep]);
    const refreshed = readUpkeep(s.home.store, s.id).map(({ agentId }) => (agentId ? "subagent" : "main"));
    expect(refreshed.toSorted()).toEqual(["main", "subagent"]);
    expect(said(s.client)).toEqual([]);
  });

  test("is not made in a call whose request wrote the window, which it could not read", async () => {
    const s = await session();
    await s.work();
    await s.client.wait(HOUR_MS);
    await s.work([{ tools: [bash("sleep")] }]);
    expect(s.refreshes()).toBe(0);
  });

  const ENDINGS: Record<string, (s: Session) => unknown> = {
    "the session's end": ({ client }) => client.end(),
    "/clear": ({ client }) => client.fire("classic.SessionStart", { source: "clear" }),
    "a rewind": ({ client }) => client.fire("session.load"),
    "a summary": ({ client }) => client.send("/compact"),
    "a cut": async ({ client, home }) => (
      await client.send("/lagan trim"),
      expect(reasonsIn(home)).toEqual(["asked"])
    ),
    "a switch of model": ({ client }) => client.switchModel("claude-sonnet-5-6"),
    "a switch of effort": ({ client }) => client.fire("command.run", { command: "effort" }),
    "/lagan off": ({ client }) => client.send("/lagan off"),
    "the machine's sleep": ({ client }) => client.wait(6 * MINUTE_MS),
    "a resume": async ({ client, start, id }) => (await client.end(), start({ resume: id }).pass(PAUSE_MS)),
    "another session's losses": ({ home, now }) => {
      const days = [0, 1].map((i) => [dayNumber(now()) + i, -MOST_DAILY_LOSS_USD] as const);
      changeHabits(home.store, { at: now(), netUsdByDay: days });
    },
  };

  test.for(Object.keys(ENDINGS))("does not follow %s", async (name) => {
    const s = await session({ policy: "cold" });
    // The first test's session, which gets one.
    await s.work([{ tools: [s.large(), s.large()] }, ...s.small(6), s.fill()]);
    await ENDINGS[name]!(s);
    await s.client.pass(PAUSE_MS);
    expect(s.refreshes()).toBe(0);
  });

  test("is not made while a request is under way", async () => {
    const s = await session();
    await s.work();
    s.api.script = async () => (await s.client.pass(PAUSE_MS), undefined);
    await s.client.send("Think hard.");
    expect(s.refreshes()).toBe(0);
  });

  test.for<[string, number, PluginOptions, HostOptions]>([
    ["without the flag", 0, { keepWarm: undefined }, {}],
    ["in the holdout", 0, { holdout: 1 }, {}],
    ["where the proxy cuts", 0, { proxied: true }, {}],
    ["unattended, unless the harness asked", 0, {}, { env: { LAGAN_UNATTENDED: "1" } }],
    ["in a client that cannot send a request again", 0, {}, { version: "2.1.333" }],
    ["under --policy off given with the flag", 1, { policy: "off" }, {}],
    ["on a subscription", 1, { meter: "subscription" }, {}],
  ])("%s, a pause gets %i", async ([, count, options, hostOptions]) => {
    const s = await session(options, hostOptions);
    await s.work();
    await s.client.pass(PAUSE_MS);
    expect(s.refreshes()).toBe(count);
  });

  test("is stopped in an installed plugin by LAGAN_POLICY=off", async () => {
    const s = await session();
    changeSetup(s, { kind: "installed" });
    const client = s.start({ env: { LAGAN_POLICY: "off" } });
    s.api.script = [s.fill()];
    await client.send("Work.");
    await client.pass(PAUSE_MS);
    expect(s.refreshes()).toBe(0);
  });
});

describe("a refresh that fails", () => {
  const failing = (status: number) => () => ({ error: { status, type: "error", message: "No." } });

  test.for<[string, (s: Session) => void]>([
    ["the API refused one", ({ api }) => void (api.sideScript = failing(400))],
    // A tool that has come since changes the prefix.
    ["one read 0 of", ({ sessions, id }) => void sessions.get(id)!.pluginTools.add("new")],
  ])("stops that model in every session, and is told once: %s", async ([reason, spoil]) => {
    const s = await session();
    await s.work();
    spoil(s);
    await s.client.pass(HOUR_MS);
    const other = s.start();
    s.api.script = [s.fill()];
    await other.send("Work.");
    await other.pass(HOUR_MS);
    expect(s.refreshes()).toBe(1);
    expect([...said(s.client), ...said(other)]).toEqual([expect.stringContaining(reason)]);
    expect((await other.send("/lagan")).result).toContain("no refreshes on claude-opus-5-6");
  });

  test("by an overload gives up only that pause", async () => {
    const s = await session();
    await s.work();
    s.api.sideScript = failing(529);
    await s.client.pass(HOUR_MS);
    expect([s.refreshes(), readHabits(s.home.store).stopped, said(s.client)]).toEqual([1, [], []]);
  });

  test("to reach the journal is the last of its session", async () => {
    const s = await session();
    await s.work();
    s.home.write(".lagan/upkeep", "a file in the folder's place");
    await s.client.pass(HOUR_MS);
    expect(s.refreshes()).toBe(1);
    expect(await s.status()).toContain("Keep-warm: stopped: ");
  });
});

describe("the lifetime", () => {
  test("changes only on a cold cache, and /lagan off gives it back", async () => {
    const s = await session();
    await s.work([]);
    teachLongPauses(s.home);
    await s.work([]);
    await s.work([]);
    await s.client.wait(HOUR_MS);
    await s.work([{ tools: [bash("echo $CLAUDE_CODE_PROMPT_CACHE_TTL")] }]);
    expect(await s.status()).toContain("lagan chose the 1h cache");
    await s.client.send("/lagan off");
    await s.work([]);
    expect(s.api.mainRequests.map(ttlOf).join(" ")).toBe("5m 5m 5m 1h 1h 5m");
    expect(readUpkeep(s.home.store, s.id).map(({ ttl }) => ttl)).toEqual(["1h", "5m"]);
  });

  test.for<[string, string, PluginOptions, HostOptions]>([
    ["the user's setting", "5m", {}, { settings: { promptCacheTtl: "5m" } }],
    ["the user's variable", "5m", {}, { env: { CLAUDE_CODE_PROMPT_CACHE_TTL: "5m" } }],
    ["FORCE_PROMPT_CACHING_5M", "5m", {}, { env: { FORCE_PROMPT_CACHING_5M: "1" } }],
    ["a subscription", "5m", { meter: "subscription" }, {}],
    ["the holdout", "5m", { holdout: 1 }, {}],
    [
      "what a parent's lagan left",
      "5m",
      { keepWarm: false },
      { env: { CLAUDE_CODE_PROMPT_CACHE_TTL: "1h", LAGAN_CACHE_TTL: "1h" } },
    ],
  ])("is the client's with %s", async ([, ttl, options, hostOptions]) => {
    const s = await session(options, hostOptions);
    teachLongPauses(s.home);
    await s.work([]);
    expect([s.api.mainRequests.map(ttlOf), readUpkeep(s.home.store, s.id)]).toEqual([[ttl], []]);
  });
});

describe("the user's habits", () => {
  const promptPauses = ({ home }: Session) => {
    const { prompt, "follow-up": followUp } = readHabits(home.store).pauses.lengths;
    const all = prompt.map((count, i) => count + followUp[i]!);
    return { ended: totalCount(all.slice(0, -1)), never: all.at(-1) };
  };

  test("count each session's last pause as never ending, though no client has said that it ends", async () => {
    const s = await session({}, {}, true);
    await s.work([]);
    expect(promptPauses(s)).toEqual({ ended: 0, never: 1 });
    await s.start().send("Work.");
    await s.client.wait(HOUR_MS);
    await s.work([]);
    expect(promptPauses(s)).toEqual({ ended: 1, never: 2 });
  });

  test("start from the recent transcripts, once", async () => {
    const s = await session({ keepWarm: false }, {}, true);
    await s.work([]);
    await s.client.wait(HOUR_MS);
    await s.work([]);
    expect(existsSync(habitsFile(s.home.store))).toBe(false);
    changeSetup(s, { options: { keepWarm: true } });
    for (const never of [2, 3]) {
      await s.start().send("Work.");
      expect(promptPauses(s)).toEqual({ ended: 1, never });
    }
  });

  test("stay small, and a damaged file starts again", async () => {
    const { home } = await scriptedHost();
    const pauses = { ...noPauses(), requests: 30_000 };
    for (let day = 0; day < 40; day++)
      changeHabits(home.store, { at: day * 24 * HOUR_MS, pauses, netUsdByDay: [[day, 1]] });
    expect(readHabits(home.store).pauses.requests).toBeLessThanOrEqual(50_000);
    expect(readHabits(home.store).netUsdByDay).toHaveLength(31);
    writeFileSync(habitsFile(home.store), "lagan-habits 1 torn");
    expect(changeHabits(home.store, { at: 0, pauses }).pauses.requests).toBe(30_000);
  });
});
