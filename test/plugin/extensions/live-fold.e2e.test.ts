// Live folding in the real pi and opencode, against mocks that bill and refuse as the providers do.
//
// The window is far smaller than a real one. `savings` counts only summaries that come before a request, so it leaves
// out one that a bare client makes after its last reply.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { reasonsIn } from "../../support/autopilot.ts";
import type { MockReply } from "../../support/responses-mock.ts";
import { bulk } from "../../support/transcript.ts";
import {
  available,
  stage,
  type Name,
  type Provider,
  type Seen,
  type Stage,
} from "../../support/real-client/other-clients.ts";

const PROMPT = "Study the files.";
const WINDOW_TOKENS = 56_000;
const READS = 30;
/** About 15,000 characters. */
const LINES = 400;

const wordsOf = (step: number) => `Finding ${step}: the file before this one is in order.`;
const work = (on: Stage) => on.reads(READS, LINES).map((reply, i) => ({ ...reply, text: wordsOf(i) }));
const recall = (input: object): MockReply => ({ tools: [{ name: "lagan_recall", input }] });
const lineOf = (on: Stage, file: string, line: number) =>
  readFileSync(join(on.home.cwd, file), "utf8").split("\n")[line - 1]!;

const stepsIn = (on: Stage) => on.seen().filter(({ isTitle, isRefresh }) => !isTitle && !isRefresh);
const billOf = (requests: Seen[]) => requests.reduce((sum, { usd }) => sum + usd, 0);
const sizeOf = ({ usage }: Seen) => usage!.input + usage!.write + usage!.read;
const logIdsIn = (sent: string, word: string) =>
  Array.from(sent.matchAll(new RegExp(`\\[lagan:([0-9a-f]{12}) ${word}\\b`, "g")), ([, id]) => id);
const errorsOf = (on: Stage) => on.seen().flatMap(({ error }) => error ?? []);

function expectEveryWord({ sent }: Seen) {
  expect(sent).toContain(PROMPT);
  expect(sent.match(/Finding \d+: [^.]*\./g)).toEqual(Array.from({ length: READS }, (_, i) => wordsOf(i)));
  expect(logIdsIn(sent, "log").length).toBeGreaterThan(0);
  expect(logIdsIn(sent, "end"), "each log is whole").toEqual(logIdsIn(sent, "log"));
}

function expectCached(later: Seen, earlier: Seen) {
  expect(later.usage!.read).toBeGreaterThan(0.95 * sizeOf(earlier));
}

/** In a window this small opencode 2's summary would not fit as it is, and so miss the cache, which flatters lagan. */
function narrow(on: Stage, name: Name) {
  if (name !== "opencode2") return on.summariseAt(WINDOW_TOKENS);
  on.summariseAt(188_000);
  const config = JSON.parse(readFileSync(on.settings, "utf8"));
  writeFileSync(on.settings, JSON.stringify({ ...config, compaction: { buffer: 200_000 - WINDOW_TOKENS } }));
}

/** What opencode 1 does to old results with `compaction.prune`. Runs on the Node that has SQLite. */
const CLEAR_FIRST_RESULTS = `new (require("node:sqlite").DatabaseSync)(process.argv[1]).exec(
  "update part set data = json_set(data, '$.state.time.compacted', 1) where id in " +
  "(select id from part where json_extract(data, '$.type') = 'tool' order by id limit 6)")`;

test.runIf(available).for<[Name, Provider, string?]>([
  ["pi", "anthropic", "claude-opus-5-6"],
  ["opencode", "anthropic"],
  ["opencode2", "openai"],
])("%s on %s fills its window twice with no summary", { timeout: 600_000 }, async ([name, ...model]) => {
  const bare = await stage(name, ...model);
  narrow(bare, name);
  await bare.turn(PROMPT, work(bare));
  const summaries = stepsIn(bare).filter((each, i, all) => each.isSummary && !all[i - 1]!.isSummary).length;
  expect(summaries).toBeGreaterThanOrEqual(2);

  const on = await stage(name, ...model);
  narrow(on, name);
  await on.succeed("lagan", "install", "--client", on.client);
  await on.turn(PROMPT, work(on));
  const filled = stepsIn(on);
  const cuts = reasonsIn(on.home);
  const usd = billOf(filled);
  const bareUsd = billOf(stepsIn(bare));
  console.log(
    `${name}: $${usd.toFixed(3)} with cuts ${cuts.join()}; bare $${bareUsd.toFixed(3)} with ${summaries} summaries`,
  );
  expect(errorsOf(on)).toEqual([]);
  expect(filled.filter(({ isSummary }) => isSummary)).toHaveLength(0);
  expectEveryWord(filled.at(-1)!);
  expect(usd).toBeLessThanOrEqual(bareUsd);
  const rewrites = filled.slice(1).filter((each, i) => each.usage!.read < 0.95 * sizeOf(filled[i]!));
  expect(rewrites.length, "only a cut misses the cache").toBeLessThanOrEqual(cuts.length);
  expect((await on.json("cost")).totals.requests).toBe(filled.length);
  const { savedUsd } = (await on.json("savings")).totals;
  console.log(`${name}: savings gives $${savedUsd.toFixed(3)} for $${(bareUsd - usd).toFixed(3)}`);
  // opencode 1 also summarises after its last reply, which no request of the session shows.
  const steps = stepsIn(bare);
  const afterwards =
    name === "opencode" ? billOf(steps.slice(steps.findLastIndex(({ isSummary }) => isSummary))) : 0;
  expect(Math.abs(savedUsd - (bareUsd - afterwards - usd))).toBeLessThan(0.03 * bareUsd);

  // A later process, under `run` beside the installed copy. opencode still has all that the store has lost.
  const [{ id: resume }] = (await on.json("sessions")).sessions;
  if (name !== "pi") rmSync(join(on.home.store, "packs"), { recursive: true });
  if (name === "opencode")
    await on.succeed(
      "node",
      "-e",
      CLEAR_FIRST_RESULTS,
      join(on.home.home, ".local/share/opencode/opencode.db"),
    );
  if (name === "opencode2") {
    const config = JSON.parse(readFileSync(on.settings, "utf8"));
    writeFileSync(on.settings, JSON.stringify({ ...config, warming: { interval: "2 seconds" } }));
  }
  const { sent } = filled.at(-1)!;
  const lineId = /\\n([0-9a-f]{8}) [^\\]*big3\b/.exec(sent)![1];
  const pointer = /\[lagan:[0-9a-f]{12} (?!log|end|the lines)[^\]]*\]/.exec(sent)![0];
  const append = (file: string) => on.shell(`echo '${pointer}' >> ${file}`);
  writeFileSync(join(on.home.cwd, "held"), `${pointer}\n`);
  const script = [
    recall({ id: lineId, lines: "100-101" }),
    recall({ pattern: "^big4 line 200 " }),
    append("once"),
    append("twice"),
    append("twice"),
    append("held"),
    ...(name === "opencode2" ? [on.shell("sleep 4")] : []),
  ];
  await on.turn("Go on.", script, { resume, via: ["lagan", "run", "--policy", "cold"] });
  const [resumed, byId, byPattern] = stepsIn(on).slice(filled.length);
  expectCached(resumed!, filled.at(-1)!);
  expect(resumed!.sent).not.toMatch(/big3 line 100 |big4 line 200 /);
  expect(byId!.sent).toMatch(/big3 line (?:9\d|10\d) /);
  expect(byId!.sent).not.toContain(lineOf(on, "big3", 200));
  expect(byPattern!.sent).toContain("big4 line 200 of");
  const last = stepsIn(on).at(-1)!;
  expectEveryWord(last);
  expect(last.sent.match(/repeat the same call/g)).toHaveLength(2);
  expect(existsSync(join(on.home.cwd, "once"))).toBe(false);
  expect(readFileSync(join(on.home.cwd, "twice"), "utf8")).toBe(`${pointer}\n`);
  expect(lineOf(on, "held", 2)).toBe(pointer);

  if (name === "opencode2") {
    const refresh = on.seen().findLast(({ isRefresh }) => isRefresh)!;
    expectEveryWord(refresh);
    expectCached(refresh, resumed!);
  }
  if (name === "pi") {
    await on.succeed("lagan", "uninstall", "--client", "pi");
    await on.turn("And without lagan?", [], { resume });
  } else {
    await on.turn("And in a fork?", [recall({ id: lineId, lines: "300-301" })], { fork: resume });
    expect(stepsIn(on).at(-1)!.sent).toMatch(/big3 line (?:29\d|30\d) /);
  }
  expectEveryWord(stepsIn(on).at(-1)!);
  expect(stepsIn(on).filter(({ isSummary }) => isSummary)).toHaveLength(0);
  expect(errorsOf(on)).toEqual([]);
});

test.runIf(available).for<[Name, Provider]>([
  ["pi", "openai"],
  ["opencode", "openai"],
  ["opencode2", "anthropic"],
])("%s on %s summarises the cut history when words alone fill the window", async ([name, provider]) => {
  const on = await stage(name, provider);
  on.summariseAt(36_000);
  // Only the running client can then tell lagan how large the window is.
  if (on.client === "opencode")
    renameSync(on.settings, (on.home.env.OPENCODE_CONFIG = join(on.home.home, "own.json")));
  const failing = { tools: [{ name: "read", input: { path: "absent", filePath: "absent" } }] };
  const reads = [failing, ...on.reads(4, LINES), failing, ...on.reads(5, LINES)].map((reply, i) => ({
    ...reply,
    text: bulk(`words${i}`, 30),
  }));
  const talk = Array.from({ length: 8 }, (_, i) => ({ ...on.shell("true"), text: bulk(`talk${i}`, 500) }));
  const ask = recall({ pattern: "^(talk0 line 250|big2 line 200) " });
  await on.turn(PROMPT, [...reads, ...talk, ask], { via: ["lagan", "run"] });

  const { sent } = stepsIn(on).find(({ isSummary }) => isSummary)!;
  expect(sent).not.toContain("big2 line 20 of");
  expect(logIdsIn(sent, "log").length).toBeGreaterThan(0);
  expect(logIdsIn(sent, "end"), "each log is whole").toEqual(logIdsIn(sent, "log"));
  for (const { text } of reads) expect(sent).toContain(JSON.stringify(text).slice(1, -1));
  expect(sent, "a call that failed carries a log").toContain("That error is of its own call");
  expect(reasonsIn(on.home)).toContain("summary");
  const [asking, answered] = stepsIn(on)
    .filter(({ isSummary }) => !isSummary)
    .slice(-2);
  for (const line of ["talk0 line 250 of", "big2 line 200 of"]) {
    expect(asking!.sent).not.toContain(line);
    expect(answered!.sent).toContain(line);
  }
  expect(errorsOf(on)).toEqual([]);
});

test.runIf(available)("pi cuts a session that is too large when it is resumed", async () => {
  const on = await stage("pi", "anthropic");
  await on.turn(PROMPT, on.reads(10, LINES));
  on.summariseAt(30_000);
  await on.turn("Go on.", [], { before: ["-c"], via: ["lagan", "run"] });
  expect(on.seen().filter(({ isSummary, error }) => isSummary || error)).toEqual([]);
  expect(sizeOf(on.seen().at(-1)!)).toBeLessThan(30_000);
});
