// Each story runs through each real client, bare and under each way of cutting, so the true difference between
// the two simulated bills is known. `savings`, which sees only the run that was cut, must find it.
//
// The stories have small windows and `--keep 1`, so as to show a difference. They check `savings`, and say nothing of
// what lagan usually saves. The mocks' summaries have the size that lagan assumes.
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, describe, expect, test } from "vitest";
import { clientAvailable } from "../../support/real-client/index.ts";
import { available } from "../../support/real-client/other-clients.ts";
import { reasonsIn, until } from "../../support/autopilot.ts";
import { filesUnder, read } from "../../support/lagan.ts";
import {
  LARGE_LINES,
  otherClient,
  playerOf,
  waysOf,
  type ClientName,
  type Player,
  type Setup,
  type Way,
} from "./players.ts";

/** As a share of the bare bill. */
const BOUND = 0.03;

/** Notes both figures as they stand. The bare run's notes are matched to the others' by name. */
type Note = (name: string) => Promise<void>;
type Play<P = Player> = (player: P, way: Way, note: Note) => Promise<void>;

const STORIES: Record<string, { setup: Setup; play: Play }> = {
  "a warm run, and leaving lagan part-way": {
    setup: { cutAtTokens: 20_000 },
    async play(player, way, note) {
      // A fork is made between turns, and is the client's own file, so there is nothing to leave.
      if (way !== "fork") await player.join();
      await player.turn(7, 3);
      if (way === "fork") await player.join();
      else await note("warm");
      await player.leave();
      await player.turn(0, 3);
      if (way !== "fork") await note("left");
      if (way === "fork" || way === "bare") await note("warm trim");
    },
  },
  "a cold resume, and then a full window": {
    setup: { roomTokens: 56_000 },
    async play(player, _, note) {
      await player.turn(4, 1);
      await player.pause();
      await player.join();
      await player.turn(0, 1);
      await note("cold");
      await player.turn(7, 1);
      await note("full");
    },
  },
};

const rows: object[] = [];
afterAll(() => console.table(rows));

async function expectTrueSavings<P extends Player>(
  client: ClientName,
  ways: Way[],
  start: (way: Way) => Promise<P>,
  play: Play<P>,
) {
  async function run(way: Way) {
    const player = await start(way);
    const notes = new Map<string, ReturnType<Player["bill"]> & { savedUsd?: number; cuts?: number }>();
    await play(player, way, async (name) => {
      notes.set(name, { ...(way !== "bare" && (await player.savings())), ...player.bill() });
    });
    return { way, notes };
  }
  const [bare, ...others] = await Promise.all([run("bare"), ...ways.map(run)]);
  for (const { way, notes } of others)
    for (const [name, { usd, errors, summaries, cuts, savedUsd }] of notes) {
      const without = bare.notes.get(name)!;
      const cell = `${client} ${way} ${name}`;
      const error = (savedUsd! - (without.usd - usd)) / without.usd;
      rows.push({
        cell,
        "bare $": without.usd.toFixed(3),
        "true $": (without.usd - usd).toFixed(3),
        "true %": ((100 * (without.usd - usd)) / without.usd).toFixed(1),
        "savings $": savedUsd!.toFixed(3),
        "error %": (100 * error).toFixed(1),
        cuts,
        summaries: `${summaries} for ${without.summaries}`,
      });
      expect.soft([...without.errors, ...errors], cell).toEqual([]);
      expect.soft(cuts, cell).toBeGreaterThan(0);
      expect.soft(without.summaries > 0, cell).toBe(name === "full");
      expect.soft(Math.abs(error), cell).toBeLessThanOrEqual(BOUND);
    }
}

describe.runIf(available && clientAvailable)(
  "savings gives the true difference",
  { timeout: 900_000 },
  () => {
    for (const client of ["codex", "pi", "claude", "opencode", "opencode2"] as const)
      for (const [story, { setup, play }] of Object.entries(STORIES))
        test(`${client}: ${story}`, () =>
          expectTrueSavings(client, waysOf(client), (way) => playerOf(client, way, setup), play));

    test("codex: a cold session that is trimmed and resumed twice", () =>
      expectTrueSavings(
        "codex",
        ["fork"],
        (way) => playerOf("codex", way, {}),
        async (player, _, note) => {
          await player.turn(6, 1);
          await player.pause();
          await player.join();
          await player.turn(0, 0);
          await player.turn(0, 0);
          await note("resumed twice");
        },
      ));

    test("pi: a request 324 s after a reply, with the cache refreshed between", () =>
      expectTrueSavings(
        "pi",
        ["autopilot", "proxy"],
        (way) => otherClient("pi", way, { cutAtTokens: 45_000 }),
        async ({ on, home, play, ...player }, _, note) => {
          const clock = home.write("clock", "0");
          home.env.CLOCK_FILE = clock;
          home.env.NODE_OPTIONS = `--require ${JSON.stringify(fileURLToPath(new URL("clock.cjs", import.meta.url)))}`;
          let offsetMs = 0;
          function wait(ms: number) {
            on.wait(ms);
            renameSync(home.write("clock.next", String((offsetMs += ms))), clock);
          }
          const textOfSession = () => filesUnder(join(home.home, ".pi/agent/sessions")).map(read).join("");
          /** A command that lasts until pi has refreshed its cache, which it does after 270 s. */
          const slow = (n: number) => on.shell(`touch began${n}; until [ -e ended${n} ]; do sleep 0.1; done`);
          async function outlast(n: number) {
            await until(() => existsSync(join(home.cwd, `began${n}`)));
            wait(270_000);
            await until(() => textOfSession().split('"cache_warm"').length > n);
            wait(54_000);
            writeFileSync(join(home.cwd, `ended${n}`), "");
          }
          await player.join();
          const script = [...on.reads(4, LARGE_LINES), slow(1), ...on.reads(5, LARGE_LINES), slow(2)];
          await Promise.all([play(script), outlast(1).then(() => outlast(2))]);
          expect.soft(reasonsIn(home)).not.toContain("cold");
          const { rows: causes } = await home.json(["cost", "--by", "cause"]);
          expect.soft(causes.find(({ key }) => key === "refresh")?.count).toBe(2);
          await note("refreshed");
        },
      ));
  },
);
