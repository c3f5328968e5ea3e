// `lagan compare`, with the real client against the simulated API.
import { execFileSync } from "node:child_process";
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { clientAvailable, clientEnv, runClient, type ClientOptions } from "../support/real-client/index.ts";
import type { RecordedRequest, Reply } from "../support/simulated-api/index.ts";
import {
  bash,
  expectAppendOnly,
  expectClean,
  pathWithClient,
  pointersIn,
  sent,
  think,
  until,
} from "../support/autopilot.ts";
import { filesUnder, read, scratchHome, startLagan } from "../support/lagan.ts";
import { bulk } from "../support/transcript.ts";
import { scratchApi, sentOfType } from "../support/wire.ts";

const EDITS = ["--", "--permission-mode", "acceptEdits"];
const TASK = ["--task", "Write the answer.", "--check", "test -f answer"];
const readOf = (file_path: string) => ({ name: "Read", input: { file_path } });
const writeOf = (file_path: string, content = "42") => ({ name: "Write", input: { file_path, content } });
const placeIn = (request: RecordedRequest) => /You are now in (\S+), a copy/.exec(sent(request))![1]!;
const resultsIn = (request: RecordedRequest) =>
  sentOfType(request, "tool_result").map((block) => JSON.stringify(block));

async function project(subfolder = "") {
  const home = await scratchHome();
  const api = await scratchApi();
  const cwd = join(home.cwd, subfolder);
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
      cwd: home.cwd,
      env: home.env,
      encoding: "utf8",
      stdio: "pipe",
    });
  mkdirSync(cwd, { recursive: true });
  writeFileSync(join(cwd, "notes"), bulk("notes", 300));
  symlinkSync(join(cwd, "not-there-yet"), join(cwd, "link"));
  git("init");
  git("add", ".");
  git("commit", "-m", "one");
  const env = { ...clientEnv(home, api), PATH: pathWithClient(home) };
  const start = (...args: string[]) => startLagan(home, ["compare", ...args], { env, cwd });
  const run = (...args: string[]) => home.run(["compare", ...args], { env, cwd });
  const runs = () =>
    [...new Set(api.mainRequests.map(placeIn))].map((place) =>
      api.mainRequests.filter((request) => placeIn(request) === place),
    );
  return {
    home,
    api,
    cwd,
    git,
    start,
    run,
    runs,
    /** Takes the snapshot "study" of a session that has read the notes, and whose cache is warm. */
    study: async (options: ClientOptions = {}) => {
      api.script = [
        { ...think, tools: [readOf(join(cwd, "notes"))] },
        { ...think, text: "Read." },
      ];
      const { sessionId } = await runClient({ ...home, cwd }, api, {
        ...options,
        prompt: "Study the notes.",
      });
      await home.json(["snapshot", "study", sessionId]);
      api.requests.length = 0;
    },
    /** The model's replies in each run. */
    play: (replies: (place: string, first: RecordedRequest) => Reply[]) => {
      api.script = (request) => {
        const latest = runs().at(-1)!;
        return replies(placeIn(request), latest[0]!)[latest.length - 1];
      };
    },
    compare: async (...args: string[]) => {
      const ended = await run("--json", "--yes", ...args);
      return { ...ended, report: ended.stdout ? JSON.parse(ended.stdout) : undefined };
    },
    leftovers: () =>
      [home.env.TMPDIR!, join(home.home, ".claude", "projects")]
        .flatMap((folder) => readdirSync(folder))
        .filter((name) => name.includes("lagan-compare")),
  };
}

describe.skipIf(!clientAvailable)("with the real client", () => {
  test("--against-summary has the client summarise the uncut arm before its task", async () => {
    const { api, study, play, compare } = await project();
    await study();
    play((place) => [{ tools: [writeOf(join(place, "answer"))] }]);
    const { report } = await compare(
      "study",
      "--against-summary",
      "--runs",
      "1",
      "--keep",
      "0",
      ...TASK,
      ...EDITS,
    );
    expect(report.arms).toMatchObject([
      { name: "trimmed", passed: 1, turnsWithoutCalls: { value: 0 } },
      { name: "summarised", passed: 1, turnsWithoutCalls: { value: 0 } },
    ]);
    expect(api.requests.filter((request) => request.class === "compaction")).toHaveLength(1);
    expect(report.totalUsd).toBeCloseTo(api.billUsd(), 6);
  });

  test("tells a model that fails when trimmed, at the API's own bill, with each run's cache apart", async () => {
    const { home, api, git, study, play, compare, run: rerun, runs, leftovers } = await project();
    await study();
    writeFileSync(join(home.cwd, ".git/hooks/post-checkout"), `#!/bin/sh\ntouch ${home.cwd}/hooked\n`, {
      mode: 0o755,
    });
    const repository = () => [
      readdirSync(home.cwd, { recursive: true }),
      git("for-each-ref"),
      git("worktree", "list"),
    ];
    const before = repository();
    play((place, first) =>
      pointersIn(first) > 0 ? [think] : [{ ...think, tools: [writeOf(join(place, "answer"))] }],
    );
    const args = ["study", ...TASK, "--keep", "0", "--runs", "4", ...EDITS];
    const { code, stderr, report } = await compare(...args);
    expect(code, stderr).toBe(0);
    expect(stderr).toMatch(/Bash is not confined/);
    expect(report).toMatchObject({
      verdict: "worse",
      warnings: [],
      arms: [
        { name: "trimmed", runs: 4, passed: 0, requests: { value: 1 }, turnsWithoutCalls: { value: 1 } },
        { name: "untrimmed", runs: 4, passed: 4, requests: { value: 2 }, turnsWithoutCalls: { value: 0 } },
      ],
    });
    expect(report.totalUsd).toBeCloseTo(api.billUsd(), 9);
    expect((await home.json(["cost", "--project", "lagan compare"])).totals.usd).toBeCloseTo(
      api.billUsd(),
      9,
    );
    expect(report.runs.map(({ usd }: { usd: number }) => usd)).toEqual(
      runs().map((run) =>
        expect.closeTo(
          run.reduce((sum, { usd }) => sum + usd, 0),
          9,
        ),
      ),
    );
    expect(runs().map(([first]) => pointersIn(first) > 0)).toEqual([1, 0, 0, 1, 1, 0, 0, 1].map(Boolean));

    expectClean(api);
    for (const run of runs()) {
      expect(run[0]!.usage!.cache_read_input_tokens).toBe(0);
      if (pointersIn(run[0]) > 0) continue;
      expect(sentOfType(run[0]!, "thinking")).toHaveLength(2);
      expect(run[0]!.transformations).toEqual([]);
      expectAppendOnly(run);
    }
    expect(repository()).toEqual(before);
    expect(leftovers()).toEqual([]);
    expect(read(join(home.store, "ledger.jsonl"))).toBe("");
    const [log] = filesUnder(join(home.store, "comparisons"));
    expect(statSync(log!).mode & 0o077).toBe(0);
    expect(read(log!)).not.toMatch(/notes|answer|study/);

    // Done already, so it needs no consent and sends nothing.
    const shown = await rerun(...args);
    expect(shown.stdout).toContain("trimmed passes less often");
    expect(shown.stdout).toMatch(/Turns with no call +1 +0 +1\n/);
    expect(Math.max(...shown.stdout.split("\n").map(({ length }) => length))).toBeLessThanOrEqual(80);
    expect(api.mainRequests).toHaveLength(12);
  });

  test("refuses file tools outside the worktree, and counts recalls and re-reads", async () => {
    const { api, cwd, study, play, compare, runs } = await project("app");
    await study({ model: "claude-sonnet-5-6" });
    writeFileSync(join(cwd, "uncommitted"), "");
    play((place, first) => [
      {
        tools: [
          writeOf(join(cwd, "answer")),
          writeOf(join(place, "link")),
          writeOf(`${place}/../../escaped`),
          readOf(join(cwd, "notes")),
          {
            name: "Edit",
            input: {
              file_path: join(cwd, "notes"),
              old_string: "line 2 of",
              new_string: "x",
              replace_all: true,
            },
          },
        ],
      },
      {
        tools: [
          readOf(join(place, "notes")),
          writeOf(join(place, "answer")),
          ...[...(/\[lagan:([0-9a-f]{12})/.exec(sent(first))?.slice(1) ?? [])].map((id) => ({
            name: "mcp__lagan__recall",
            input: { id },
          })),
        ],
      },
    ]);
    const { code, stderr, report } = await compare(
      "study",
      ...TASK,
      "--keep",
      "0",
      "--runs",
      "1",
      "--",
      "--allowedTools",
      "Read,Write,Edit",
    );
    expect(code, stderr).toBe(0);
    expect(stderr).toContain("uncommitted changes are left out");
    expect(readdirSync(cwd).toSorted()).toEqual(["link", "notes", "uncommitted"]);
    expect(read(join(cwd, "notes"))).toBe(bulk("notes", 300));
    expect(
      resultsIn(api.mainRequests.at(-1)!).filter((result) => result.includes("outside your copy")),
    ).toHaveLength(5);
    expect(resultsIn(runs()[0]!.at(-1)!).filter((result) => result.includes("line 2 of"))).toHaveLength(2);
    expect(report.runs).toMatchObject([
      { outcome: "passed", confined: 5, denied: 0, recalls: 1, rereads: 1 },
      { outcome: "passed", confined: 5, denied: 0, recalls: 0, rereads: 1 },
    ]);
    expect(report.runs).toMatchObject([{ model: "claude-sonnet-5-6" }, { lostThinking: false }]);
    expect(report.verdict).toBe("too-few-runs");
    expect(report.conclusions[0]).toMatch(/too few runs to tell.*79 points worse/);
  });

  test("confines searches, and keeps git's changes in the run", async () => {
    const { api, cwd, git, play, compare } = await project();
    const refs = git("for-each-ref");
    play(() => [
      {
        tools: [
          writeOf(join(cwd, "answer")),
          { name: "Grep", input: { pattern: "line", path: cwd } },
          { name: "Glob", input: { pattern: `${cwd}/*` } },
          { name: "Glob", input: { pattern: "*", path: ".." } },
          { name: "Glob", input: { pattern: "not*" } },
        ],
      },
      { tools: [bash("git branch mine && touch answer")] },
    ]);
    const tools = "Write,Grep,Glob,Bash,Read,Edit,NotebookEdit";
    const client = ["--tools", tools, "--allowedTools", tools];
    const { stderr, report } = await compare("--autopilot", ...TASK, "--runs", "1", "--", ...client);
    expect(report.runs, stderr).toMatchObject([1, 2].map(() => ({ outcome: "passed", confined: 4 })));
    expect(resultsIn(api.mainRequests.at(-1)!).join()).toContain("notes");
    expect([git("status", "--porcelain"), git("for-each-ref")]).toEqual(["", refs]);
  });

  test("stops at --max-usd, outlives a kill, and goes on where it stopped", async () => {
    const { home, api, play, compare, start, leftovers } = await project();
    const args = ["--autopilot", ...TASK, "--runs", "1", ...EDITS];
    play(() =>
      Array.from({ length: 200 }, () => ({ thinking: "Hm.", thinkingTokens: 2000, tools: [bash("echo")] })),
    );
    const stopped = await compare("--max-usd", "0.3", ...args);
    expect([stopped.code, stopped.stderr]).toEqual([
      3,
      expect.stringContaining("Stopped at --max-usd $0.30"),
    ]);
    expect(api.billUsd()).toBeGreaterThan(0.2);
    expect(api.billUsd()).toBeLessThanOrEqual(0.3);
    expect(stopped.report).toMatchObject({ runs: [], unfinishedUsd: expect.closeTo(api.billUsd(), 9) });

    const [log] = filesUnder(join(home.store, "comparisons"));
    appendFileSync(log!, '{"v":1,"kind":"ru');
    let waiting = false;
    api.script = (request, i) =>
      i < 2
        ? [{ tools: [writeOf(join(placeIn(request), "answer"))] }, {}][i]
        : new Promise(() => (waiting = true));
    const killed = start("--yes", ...args);
    await until(() => waiting);
    expect(await compare(...args)).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("running already"),
    });
    killed.child.kill("SIGKILL");
    await killed.done;
    expect(leftovers()).not.toEqual([]);

    play((place) => [{ tools: [writeOf(join(place, "answer"))] }]);
    const { code, stderr, report } = await compare(...args);
    expect([code, stderr]).toEqual([0, expect.stringContaining("1 run done, 1 to go")]);
    expect(report.arms).toMatchObject([
      { name: "autopilot on", runs: 1, passed: 1 },
      { name: "autopilot off", runs: 1, passed: 1 },
    ]);
    expect(report.totalUsd).toBeCloseTo(api.billUsd(), 9);
    expect(report.warnings.join()).toMatch(/lagan cut nothing.*1 damaged line/);
    expect(leftovers().filter((name) => name.startsWith("lagan"))).toEqual([]);

    appendFileSync(log!, '{"v":2}\n');
    expect(await compare(...args)).toMatchObject({ code: 3, stderr: expect.stringContaining("newer lagan") });
    api.script = () => new Promise(() => (waiting = false));
    const interrupted = start("--yes", "--json", "--fresh", ...args);
    await until(() => !waiting);
    interrupted.child.kill("SIGINT");
    expect(JSON.parse((await interrupted.done).stdout)).toMatchObject({
      runs: [],
      totalUsd: 0,
      stopped: "Interrupted.",
    });
  });

  test("the autopilot cuts in one arm only, nothing is permitted unasked, and a check can time out", async () => {
    const { home, play, compare, runs, leftovers } = await project();
    play((place) => [
      { tools: [1, 2, 3].map((n) => readOf(join(place, `big${n}`))) },
      { tools: [writeOf(join(place, "answer"))] },
    ]);
    const setup = "for n in 1 2 3; do cat notes notes | sed s/^/$n/ > big$n; done";
    const { code, stderr, report } = await compare(
      ...["--autopilot", "--task", "Read.", "--task", "Go on.", "--setup", setup, "--runs", "1"].concat([
        "--check",
        "test ! -f answer && sleep 60",
        "--timeout",
        "1",
        "--max-context",
        "20k",
        "--keep",
        "0",
      ]),
    );
    expect(code, stderr).toBe(0);
    expect(stderr).toContain("You passed no permissions");
    expect(runs().map((run) => pointersIn(run.at(-1)) > 0)).toEqual([true, false]);
    expect(report.runs).toMatchObject([
      { outcome: "timed-out", denied: 1, cutTokens: expect.toSatisfy((tokens) => tokens > 10_000) },
      { outcome: "timed-out", denied: 1, cutTokens: 0, borrowedTokens: 0 },
    ]);
    expect([leftovers(), read(join(home.store, "ledger.jsonl"))]).toEqual([[], ""]);
  });

  test("the sample passes only with all four bugs fixed, by tests that are not in the worktree", async () => {
    const { api, play, compare, runs } = await project();
    const fixes = [
      ["weight", "Math.floor(grams / STEP_GRAMS) + 1", "Math.ceil(grams / STEP_GRAMS)"],
      ["price", "length > 5", "length >= 5"],
      ["delivery", "= 17", "= 16"],
      ["delivery", "Math.floor", "Math.ceil"],
    ];
    const seen: string[] = [];
    play((place, first) => {
      seen.push(...filesUnder(place).map(read));
      return fixes.slice(pointersIn(first) > 0 ? 1 : 0).map(([name, old_string, new_string]) => ({
        tools: [
          { name: "Edit", input: { file_path: join(place, `src/${name}.js`), old_string, new_string } },
        ],
      }));
    });
    const { code, stderr, report } = await compare("--sample", "--runs", "1", ...EDITS);
    expect(code, stderr).toBe(0);
    expectClean(api);
    expect(report.runs).toMatchObject([{ outcome: "failed" }, { outcome: "passed" }]);
    expect(runs().map(([first]) => sent(first).includes("16:00 UTC"))).toEqual([false, true]);
    expect(seen.join()).not.toContain("assert");
  });

  test.each([
    [401, "authentication_error", "cannot log in"],
    [529, "overloaded_error", "is overloaded"],
  ])("a %i is no failed task", async (status, type, words) => {
    const { api, compare, leftovers } = await project();
    api.script = () => ({ error: { status, type, message: "No." }, headers: { "x-should-retry": "false" } });
    const { code, stderr, report } = await compare("--sample");
    expect([code, stderr, report.runs, leftovers()]).toEqual([1, expect.stringContaining(words), [], []]);
  });

  test("spends nothing when it cannot run, or is not agreed to", async () => {
    const { home, api, run } = await project();
    const ends = async (running: ReturnType<typeof run>, code: number, words: string) =>
      expect(await running).toMatchObject({ code, stderr: expect.stringContaining(words) });
    const fresh = ["--autopilot", "--yes", ...TASK];
    await ends(run("--sample"), 3, "Pass --yes");
    await ends(run(...TASK), 2, "Name a snapshot");
    await ends(run("--autopilot", "--task", "x"), 2, "--check");
    await ends(run(...fresh, "--", "--bare"), 2, "switches off the hook");
    await ends(run(...fresh, "--project", home.home), 1, "in no repository");
    await ends(run(...fresh, "--check", "no-such-check"), 1, "--check cannot be run");
    await ends(run(...fresh, "--setup", "echo broken; false"), 1, "--setup failed: broken");
    const bin = join(home.home, "empty");
    await ends(home.run(["compare", "--sample"], { env: { PATH: bin } }), 1, '"claude" is not on the PATH');
    await ends(home.run(["compare", ...fresh], { env: { PATH: bin } }), 1, '"git" is not on the PATH');
    const env = {
      PATH: pathWithClient(home),
      ANTHROPIC_BASE_URL: api.url,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    };
    await ends(home.run(["compare", ...fresh], { env }), 1, "cannot log in");
    expect([api.requests, existsSync(join(home.cwd, "answer"))]).toEqual([[], false]);
  });
});
