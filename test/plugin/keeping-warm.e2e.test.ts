// `--keep-warm` in the real interactive client, on a fast clock, against the same day without lagan.
//
// The day is made up and nearly all pauses, so it shows that the parts work, not what a user would save.
import { existsSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { readUpkeep } from "../../src/store/journals/upkeep.ts";
import { clientAvailable } from "../support/real-client/index.ts";
import {
  agent,
  autopilot,
  bash,
  expectClean,
  lastResult,
  LONG_PAUSE_MS,
  said,
  until,
} from "../support/autopilot.ts";
import { filesUnder } from "../support/lagan.ts";
import { inTerminal, tmuxAvailable } from "../support/terminal.ts";
import { fastClock } from "./fast-clock.ts";
import { scriptedHost } from "./host/index.ts";
import { BUILT_IN, type Tool } from "./host/tools.ts";
import { LONG_CALL, playDay, refreshesIn, teachLongPauses, teachShortPauses, ttlOf } from "./pauses.ts";

/** A refresh that the policy does not want has this long to show itself. */
const GRACE_MS = 700;

async function scriptedDay() {
  const host = await scriptedHost({ options: { keepWarm: true } });
  teachShortPauses(host.home);
  let duringCall: (() => Promise<void>) | undefined;
  const Bash: Tool = async (input, context) =>
    duringCall ? (await duringCall(), "") : BUILT_IN.Bash!(input, context);
  const client = host.start({ tools: { Bash } });
  return playDay({
    ...host,
    async turn(_, during) {
      duringCall = during;
      await client.send("Go on.");
    },
    pass: (ms) => client.pass(ms),
  });
}

/** `expected` only says how long to wait. Without it the client is bare. */
async function realDay(expected?: Record<string, number>) {
  const pilot = await autopilot("--keep-warm");
  const { home, api, pluginDir } = pilot;
  teachShortPauses(home);
  const clock = await fastClock(home, api);
  const plugins = expected ? [...clock.args, "--plugin-dir", pluginDir] : [];
  const command = ["claude", "--permission-mode", "manual", "--allowedTools", "Bash", ...plugins];
  const terminal = inTerminal(home, api, command, clock.env);
  await terminal.shows("❯");
  const refreshes = await playDay({
    ...pilot,
    async turn(reply, duringCall) {
      const before = api.mainRequests.length;
      await terminal.type("Go on.");
      if (duringCall) {
        await until(() => existsSync(join(home.cwd, "begun")) && api.mainRequests.length > before);
        await duringCall();
        writeFileSync(join(home.cwd, "go"), "");
      }
      await terminal.shows(reply);
      await expect.poll(terminal.screen).not.toContain("esc to interrupt");
    },
    async pass(ms, name) {
      const end = clock.now() + ms;
      for (let made = 0; expected && made <= expected[name]!; made++) {
        await until(() => clock.dueAt() < Infinity);
        if (clock.dueAt() > end) break;
        clock.moveTo(clock.dueAt());
        if (made === expected[name]) await sleep(GRACE_MS);
      }
      clock.moveTo(end);
    },
  });
  await terminal.type("/exit");
  await terminal.shows("exit code 0");
  return { ...pilot, clock, refreshes };
}

test.skipIf(!clientAvailable || !tmuxAvailable)(
  "each pause gets what the policy says, the bill is lower, and savings says by how much",
  { timeout: 180_000 },
  async () => {
    const expected = await scriptedDay();
    const bare = await realDay();
    const warm = await realDay(expected);
    const { home, api, clock } = warm;
    expect(warm.refreshes).toEqual(expected);
    expect(expected).toMatchObject({ "3 minutes": 0, "12 minutes": 2, "a tool call": 2 });
    expectClean(api);
    expect(api.mainRequests).toHaveLength(bare.api.mainRequests.length);
    expect(api.mainRequests.filter((request) => refreshesIn(api).includes(request))).toEqual([]);
    // The client has gone, and its timer with it.
    await until(() => !clock.hasTimers());

    const transcript = filesUnder(home.projectDir).find((file) => file.endsWith(".jsonl"))!;
    for (const folder of [home.projectDir, home.store])
      for (const file of filesUnder(folder)) if (/\.jsonl(?:\.record)?$/.test(file)) clock.restamp(file);
    expect(readUpkeep(home.store, basename(transcript, ".jsonl"))).toMatchObject(
      refreshesIn(api).map(({ usage }) => ({
        kind: "refresh",
        usage: { read: usage!.cache_read_input_tokens },
      })),
    );
    const bareUsd = bare.api.billUsd();
    const warmUsd = api.billUsd();
    const { totals } = await home.json(["savings"]);
    console.log(
      `${JSON.stringify(expected)}: simulated $${bareUsd.toFixed(3)} bare and $${warmUsd.toFixed(3)} with ${totals.cuts} cuts; ` +
        `the difference is $${(bareUsd - warmUsd).toFixed(3)}, and savings says $${totals.savedUsd.toFixed(3)}`,
    );
    expect(warmUsd).toBeLessThan(bareUsd);
    expect(Math.abs(totals.savedUsd - (bareUsd - warmUsd))).toBeLessThan(bareUsd * 0.03);
  },
);

test.skipIf(!clientAvailable)(
  "lagan's lifetime reaches no tool or subagent, and a subagent is refreshed",
  async () => {
    const { home, api, start, large, small } = await autopilot("--keep-warm");
    teachLongPauses(home);
    const clock = await fastClock(home, api);
    const subagent = [{ tools: Array.from({ length: 8 }, large) }, ...small(1), { tools: [LONG_CALL] }, {}];
    const echo = bash('echo "<$CLAUDE_CODE_PROMPT_CACHE_TTL$LAGAN_CACHE_TTL>"');
    api.script = [{ tools: [agent("Look.")] }, ...subagent, { tools: [echo] }];
    const client = start({ allowedTools: ["Bash", "Agent"], args: clock.args, env: clock.env });
    const answered = client.send("Work.");
    await until(() => existsSync(join(home.cwd, "begun")) && clock.dueAt() < Infinity);
    clock.moveTo(clock.dueAt());
    await until(() => refreshesIn(api).length > 0 && clock.dueAt() < Infinity);
    writeFileSync(join(home.cwd, "go"), "");
    await answered;
    // A headless client waits a minute for the fast clock's open requests. The last timer finds its cache expired.
    await until(() => clock.dueAt() < Infinity);
    clock.moveTo(clock.now() + LONG_PAUSE_MS);
    const { sessionId } = await client.end();
    expect(api.requests.map(ttlOf).join(" ")).toBe("1h 5m 5m 5m 5m 5m 1h 1h");
    expect(JSON.stringify(lastResult(api))).toContain("<>");
    expect(said(client)).toEqual([]);
    expect(readUpkeep(home.store, sessionId)).toMatchObject([
      { kind: "lifetime", ttl: "1h", clientTtl: "5m" },
      { kind: "refresh", agentId: expect.any(String) },
      { kind: "lifetime", ttl: "5m", clientTtl: "5m" },
    ]);
  },
);
