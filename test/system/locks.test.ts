// Other processes are stood in for by their lock files, named as every build of lagan names them.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { renewLease, withLease } from "../../src/store/content/leases.ts";
import { listComparisonLocks, lockComparison } from "../../src/store/journals/comparisons.ts";
import { ExportJournal } from "../../src/store/journals/exported.ts";

const RUNNING = process.ppid;
const ENDED = spawnSync(process.execPath, ["--version"]).pid;

function scratchStore() {
  const home = mkdtempSync(join(tmpdir(), "lagan-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const own = withLease(home, "write", () => readdirSync(home)[0]!);
  expect(own).toMatch(new RegExp(`^\\.lease-write-[0-9a-f]{8}-${process.pid}-[0-9a-f]{8}$`));
  function leave(name: string, ageMinutes = 0) {
    const file = join(home, name.replace("HERE", own.split("-")[2]!));
    const touched = new Date(Date.now() - ageMinutes * 60_000);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, "");
    utimesSync(file, touched, touched);
    return file;
  }
  return { home, leave };
}

test.each([
  ["write", `write-HERE-${RUNNING}`, 0, "shares"],
  ["write", `sweep-HERE-${RUNNING}`, 0, "waits"],
  ["sweep", `write-HERE-${RUNNING}`, 0, "waits"],
  ["sweep", `sweep-HERE-${RUNNING}`, 0, "waits"],
  ["sweep", `write-elsewhere-${ENDED}`, 59, "waits"],
  ["sweep", `write-elsewhere-${ENDED}`, 61, "removes"],
  ["write", `write-HERE-${ENDED}`, 0, "removes"],
  // Another thread's, and one of an earlier process that had this pid.
  ["write", `sweep-HERE-${process.pid}`, 0, "waits"],
  ["write", `sweep-HERE-${process.pid}`, 50, "removes"],
] as const)("case %#: a %s meets another lease", (role, other, ageMinutes, outcome) => {
  const { home, leave } = scratchStore();
  const file = leave(`.lease-${other}-0a1b2c3d`, ageMinutes);
  const work = () => withLease(home, role, () => "done", 0);
  if (outcome === "waits") expect(work).toThrow(/Another lagan/);
  else expect(work()).toBe("done");
  expect(readdirSync(home).map((name) => join(home, name))).toEqual(outcome === "removes" ? [] : [file]);
});

test("a nested lease is shared only where the one that is held covers it", () => {
  const { home } = scratchStore();
  const other = scratchStore();
  const roles = (folder: string) => readdirSync(folder).map((name) => name.split("-")[1]);
  expect(withLease(home, "sweep", () => withLease(home, "write", () => roles(home)))).toEqual(["sweep"]);
  withLease(home, "write", () => {
    expect(() => withLease(home, "sweep", () => "swept")).toThrow(/in the middle of writing/);
    expect(withLease(other.home, "sweep", () => roles(other.home))).toEqual(["sweep"]);
    expect(roles(home)).toEqual(["write"]);
  });
  expect([...roles(home), ...roles(other.home)]).toEqual([]);
});

test("a writer notices that its lease was removed", () => {
  const { home } = scratchStore();
  withLease(home, "write", () => {
    renewLease();
    rmSync(join(home, readdirSync(home)[0]!));
    expect(renewLease).toThrow(/stopped for too long/);
  });
});

test("a comparison's lock never runs out, and an abandoned one stays to be cleaned up after", () => {
  const { home, leave } = scratchStore();
  const running = leave(`comparisons/a.lock-HERE-${RUNNING}`, 10_000);
  const killed = leave(`comparisons/b.lock-HERE-${ENDED}`);
  expect(() => lockComparison(home, "a")).toThrow(running);
  const release = lockComparison(home, "b");
  expect(listComparisonLocks(home).filter(({ abandoned }) => abandoned)).toMatchObject([{ file: killed }]);
  release();
  expect(listComparisonLocks(home)).toHaveLength(2);
});

test("a sender takes over after ten idle minutes, and leaves other collectors' locks alone", () => {
  const { home, leave } = scratchStore();
  const { lock } = new ExportJournal(home, "a");
  const other = leave(`exported/b.lock-HERE-${RUNNING}`, 11);
  const rival = leave(`exported/a.lock-HERE-${RUNNING}`, 9);
  expect(lock.tryTake()).toBe(rival);
  leave(`exported/a.lock-HERE-${RUNNING}`, 11);
  expect(lock.tryTake()).toBeUndefined();
  expect([rival, other].map((file) => existsSync(file))).toEqual([false, true]);
  lock.release();
});
