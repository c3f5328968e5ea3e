// Reports that the index serves, against the same reports with every transcript's text read afresh.
import { cpSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Extracts } from "../../../src/sessions/billing/extracts.ts";
import { bill } from "../../support/billing.ts";
import { history, NOW } from "../../support/diet-history.ts";
import { filesUnder, scratchHome, type Home } from "../../support/lagan.ts";
import { Builder, bulk } from "../../support/transcript.ts";

const REPORTS = [["cost", "--by", "tool"], ["audit", "--all"], ["diet", "--all"], []];
const PRICES = { input: 7, output: 11, write5m: 9, write1h: 13, read: 2 };
const CONFIGS = [{}, { prices: PRICES }, { tokenScale: 0.5 }].map((override) =>
  JSON.stringify({ models: { "claude-opus-5-6": override } }),
);

function work(session: Builder, i: number) {
  for (let round = 0; round < 3; round++) {
    session.tool("Read", { file_path: `/made/up/secret-${i}-${round}.ts` }, bulk(`file ${round}`, 90));
    session.tool("Skill", { skill: round === i ? "chart" : "deploy" }, "Loaded.");
    bill(session, { write5m: 60_000 - round * 9000, output: 9 });
    if (round === 1) session.compact("So far.");
  }
}

const extractsOf = (home: Home) => filesUnder(join(home.store, "extracts"));
const inodesOf = (home: Home) => extractsOf(home).map((file) => statSync(file).ino);

const change = fc.record({
  file: fc.nat(2),
  /** How much of its whole text the file then has. It has gone at 0, and mostly ends in a torn line. */
  share: fc.constantFrom(0, 0.3, 0.55, 0.8, 1),
  config: fc.constantFrom(...CONFIGS),
  since: fc.constantFrom("2026-01-01", "2026-12-15"),
});

test("the index gives what a fresh read gives, as files grow, shrink and go", async () => {
  const { home } = await history(3, work);
  const files = filesUnder(home.projectDir).map((path) => ({
    path,
    text: readFileSync(path, "utf8"),
    share: 1,
  }));
  const fresh = join(home.home, "fresh");
  const seen = new Set<string>();
  for (const report of REPORTS) await home.json(report, { now: NOW });
  for (const { file, share, config, since } of fc.sample(change, { seed: 29, numRuns: 9 })) {
    const changed = files[file]!;
    seen.add(
      share === 0 ? "gone" : share > changed.share ? "grown" : share < changed.share ? "shrunk" : "same",
    );
    changed.share = share;
    if (share === 0) rmSync(changed.path, { force: true });
    else writeFileSync(changed.path, changed.text.slice(0, changed.text.length * share));
    home.write(".lagan/config.json", config);
    for (const report of REPORTS) {
      // Billed calls outlive their transcripts, so the fresh read starts from the same records.
      rmSync(fresh, { recursive: true, force: true });
      cpSync(join(home.store, "calls"), join(fresh, "calls"), { recursive: true });
      home.write("fresh/config.json", config);
      const args = [...report, "--since", since];
      const kept = await home.json(args, { now: NOW });
      expect(kept, args.join(" ")).toEqual(await home.json(args, { now: NOW, env: { LAGAN_HOME: fresh } }));
    }
  }
  expect([...seen]).toEqual(expect.arrayContaining(["gone", "grown", "shrunk"]));
}, 60_000);

test("other dates and prices read no transcript again, and a plain cost keeps no extract", async () => {
  const { home } = await history(3, work);
  await home.json(["cost"]);
  expect(filesUnder(home.store).filter((file) => file.includes("extracts"))).toEqual([]);
  const reports = (...flags: string[]) =>
    Promise.all(REPORTS.slice(0, 3).map((report) => home.json([...report, ...flags], { now: NOW })));
  const [, listed] = await reports();
  const before = inodesOf(home);
  await reports("--since", "2026-12-15");
  home.write(".lagan/config.json", CONFIGS[1]!);
  const [, repriced] = await reports();
  expect(inodesOf(home)).toEqual(before);
  const compactionUsd = ({ summary }: typeof listed) => summary.find(({ name }) => name === "compaction").usd;
  expect(compactionUsd(repriced)).toBeGreaterThan(compactionUsd(listed));
});

test("extracts are private, and go with their transcript or their session", async () => {
  const { home } = await history(3, work);
  const holds = (text: string) => extractsOf(home).some((file) => readFileSync(file).includes(text));
  await home.json(REPORTS[0]!);
  expect(holds("secret-0-")).toBe(true);
  if (process.platform !== "win32")
    for (const file of extractsOf(home)) expect(statSync(file).mode & 0o077).toBe(0);

  rmSync(home.transcriptPath(new Builder("s0").id));
  await home.json(REPORTS[0]!);
  expect([holds("secret-0-"), holds("secret-1-")]).toEqual([false, true]);
  await home.json(["delete", "--session", new Builder("s1").id, "--yes"]);
  expect(holds("secret-1-")).toBe(false);
});

test("a file is read again only when it, or the rollout that it goes on from, has changed", async () => {
  const home = await scratchHome();
  const idOf = (n: number) => `01a00000-0000-7000-8000-00000000000${n}`;
  const rollout = (n: number, payload: object) =>
    home.write(
      `.codex/sessions/rollout-2026-11-20T09-00-00-${idOf(n)}.jsonl`,
      `${JSON.stringify({ type: "session_meta", payload: { id: idOf(n), ...payload } })}\n`,
    );
  const base = rollout(1, {});
  const fork = rollout(2, { history_base: { thread_id: idOf(1) } });
  let reads = 0;
  const run = () => {
    const extracts = new Extracts(home.store, { kind: "test", read: () => ++reads });
    const extract = extracts.of(fork);
    extracts.save();
    return extract;
  };
  expect([run(), run()]).toEqual([1, 1]);
  rmSync(base);
  expect(run()).toBe(2);
  rollout(1, {});
  expect([run(), run()]).toEqual([3, 3]);
  for (const file of extractsOf(home)) writeFileSync(file, readFileSync(file).subarray(0, -1));
  expect([run(), run()]).toEqual([4, 4]);
});
