// Writers and sweeps at once, some of them killed part-way.
import type { ChildProcess } from "node:child_process";
import { existsSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { expect, test } from "vitest";
import { recall } from "../../../src/index.ts";
import { isRunning, read, scratchHome, startLagan, type Home } from "../../support/lagan.ts";
import { Builder, bulk, pointerIds } from "../../support/transcript.ts";

const pause = fileURLToPath(new URL("pause-after-pack.cjs", import.meta.url));

/** Sessions share half of their content, so that a writer relies on pieces that a sweep may be freeing. */
function overlapping(name: string) {
  const session = new Builder(name);
  session.user(`Work on ${name}.`);
  for (let i = 0; i < 40; i++) session.bash(`./job ${i}`, bulk(`${i % 2 ? name : "shared"} ${i}`, 400));
  return session.age();
}

const holdsLease = ({ store }: Home, pid = 0) =>
  existsSync(store) && readdirSync(store).some((name) => name.includes(`-${pid}-`));

/** Waits until `reached` holds or the child has ended. */
const whileRunning = (child: ChildProcess, reached: () => boolean) =>
  expect.poll(() => !isRunning(child) || reached(), { interval: 1 }).toBe(true);

/** Kills a command this long after it has taken its lease, when it is at work on the store. */
async function runKilled(home: Home, args: string[], afterMs: number) {
  const { child, done } = startLagan(home, args);
  await whileRunning(child, () => holdsLease(home, child.pid));
  await sleep(afterMs);
  child.kill("SIGKILL");
  return (await done).code;
}

async function expectNothingLost(home: Home) {
  const { code, stdout } = await home.run(["doctor"]);
  expect(code, stdout).toBe(0);
  const forks = readdirSync(home.projectDir).filter((name) => name.endsWith(".jsonl"));
  const ids = new Set(forks.flatMap((name) => pointerIds(read(join(home.projectDir, name)))));
  expect(ids.size).toBeGreaterThan(0);
  for (const id of ids) expect(recall(home.store, id).bytes.length).toBeGreaterThan(1000);
}

test("gc beside trim loses nothing, even of content that had just been released", async () => {
  const home = await scratchHome();
  let busy = true;
  const sweeps = (async () => {
    const codes = [];
    while (busy) codes.push((await home.spawn(["gc"])).code);
    return codes;
  })();
  // Also when a round fails or the test runs out of time.
  home.onDispose(() => ((busy = false), sweeps));
  for (let round = 0; round < 6; round++) {
    const session = overlapping(`round ${round}`);
    home.save(session);
    await home.json(["snapshot", "passing", session.id]);
    await Promise.all([home.spawnJson(["trim", session.id]), home.spawnJson(["delete", "passing", "--yes"])]);
  }
  busy = false;
  expect(new Set(await sweeps)).toEqual(new Set([0]));
  await expectNothingLost(home);
});

test("a sweep waits for a writer that has stored content and not yet recorded it", async () => {
  const home = await scratchHome();
  const session = overlapping("paused");
  home.save(session);
  const writer = startLagan(home, ["trim"], { env: { NODE_OPTIONS: `--require ${JSON.stringify(pause)}` } });
  home.onDispose(() => (writer.child.kill("SIGKILL"), writer.done));
  await whileRunning(writer.child, () => existsSync(join(home.home, "paused")));
  expect([isRunning(writer.child), holdsLease(home, writer.child.pid)]).toEqual([true, true]);

  const packs = readdirSync(join(home.store, "packs"));
  const sweep = startLagan(home, ["gc"]);
  home.onDispose(() => (sweep.child.kill("SIGKILL"), sweep.done));
  await whileRunning(sweep.child, () => holdsLease(home, sweep.child.pid));
  await sleep(200);
  expect([isRunning(sweep.child), readdirSync(join(home.store, "packs"))]).toEqual([true, packs]);
  rmSync(join(home.home, "paused"));
  expect([(await writer.done).code, (await sweep.done).code]).toEqual([0, 0]);
  await expectNothingLost(home);
});

test("writers and sweeps that are killed at random lose nothing, and block nobody", async () => {
  const home = await scratchHome();
  const kept = overlapping("kept");
  home.save(kept);
  await home.json(["snapshot", "kept"]);
  await home.json(["trim"]);
  const codes = [];
  for (const [round, delays] of fc
    .sample(fc.array(fc.nat(25), { minLength: 4, maxLength: 4 }), { seed: 11, numRuns: 8 })
    .entries()) {
    const session = overlapping(`round ${round}`);
    home.save(session);
    const commands = [
      ["trim", session.id],
      ["snapshot", `s${round}`, session.id],
      ["branch", "kept", "--name", `b${round}`],
      ["gc"],
    ];
    codes.push(...(await Promise.all(commands.map((args, i) => runKilled(home, args, delays[i]!)))));
  }
  expect(codes).toContain(null);
  expect(codes.filter(Boolean)).toEqual([]);
  await home.json(["gc"]);
  await home.json(["branch", "kept"]);
  await expectNothingLost(home);
  const leftovers = () =>
    readdirSync(home.store, { recursive: true, encoding: "utf8" }).filter((name) =>
      /lease|\.tmp|scratch.+/.test(name),
    );
  expect(leftovers().filter((name) => /lease|^packs|^snapshots|scratch/.test(name))).toEqual([]);
  // A draft in any other folder may belong to a run that holds no lease, so it stays for a day.
  for (const name of leftovers()) utimesSync(join(home.store, name), 1, 1);
  await home.json(["gc"]);
  expect(leftovers()).toEqual([]);
});
