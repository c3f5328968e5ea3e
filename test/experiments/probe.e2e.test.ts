// `lagan probe`, through the real client, on simulated APIs that are set up to give each verdict.
import { chmodSync, existsSync, readdirSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import type { AddressInfo } from "node:net";
import { delimiter, dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { readLog, splitLog } from "../../src/core/cut/log-text.ts";
import { readHabits } from "../../src/store/habits.ts";
import { readMidTurnModels } from "../../src/store/journals/probes.ts";
import { clientAvailable, clientEnv, clientVersion } from "../support/real-client/index.ts";
import type { RecordedRequest, Reply, SimulatedApiOptions } from "../support/simulated-api/index.ts";
import { pathWithClient, think } from "../support/autopilot.ts";
import { entry, read, scratchHome } from "../support/lagan.ts";
import { inTerminal, tmuxAvailable } from "../support/terminal.ts";
import { scratchApi, sentOfType } from "../support/wire.ts";

const page = (number: number) => ({ tools: [{ name: "mcp__lagan-probe__page", input: { number } }] });

/** Does as the probe asks, and thinks only where there is something to work out. */
function obedient({ body }: RecordedRequest): Reply {
  const last = JSON.stringify(body.messages.findLast(({ role }) => role === "user"));
  const next = /Next is page (\d)/.exec(last)?.[1];
  if (next) return page(Number(next));
  if (last.includes("for page 1")) return { ...think, ...page(1) };
  if (last.includes("37 times 41")) return { ...think, ...page(2) };
  return { ...think, text: "42" };
}

const logsIn = (request: RecordedRequest) =>
  sentOfType(request, "tool_result").flatMap(({ content, tool_use_id }) => {
    const text = typeof content === "string" ? content : (content as { text: string }[]).at(-1)!.text;
    return splitLog(text, tool_use_id).log || [];
  });

async function account(options: SimulatedApiOptions = {}) {
  const home = await scratchHome();
  const api = await scratchApi({ script: obedient, ...options });
  const env = { ...clientEnv(home, api), PATH: pathWithClient(home) };
  const run = (...args: string[]) => home.run(["probe", ...args], { env });
  async function probe(...args: string[]) {
    const report = await home.json(["probe", "--yes", ...args], { env });
    const verdicts = Object.fromEntries(
      report.verdicts.map((each: Record<string, string>) => [each.question, each.verdict]),
    );
    return { report, verdicts };
  }
  const ledger = () =>
    read(join(home.store, "probes.jsonl"))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  return { home, api, env, run, probe, ledger };
}

describe.skipIf(!clientAvailable)("probe effort", () => {
  test("finds a switch dropped inside a loop, and safe at a turn's first step", async () => {
    const { home, api, env, probe, ledger } = await account();
    const { report, verdicts } = await probe("effort");
    expect(verdicts).toEqual({ "mid-loop": "never-sent", "turn-start": "cache-safe" });
    expect(report).toMatchObject({ client: clientVersion, model: "claude-opus-5-6" });
    expect(report.verdicts[1].reason).toContain('a system message with output_config.effort: "low"');
    expect(report.usd).toBeCloseTo(api.billUsd(), 9);
    expect((await home.json(["cost", "--project", "lagan probe"])).totals.usd).toBeCloseTo(api.billUsd(), 9);

    const sent = api.mainRequests;
    const each = (efforts: string) => efforts.split(" ");
    expect(sent.map(({ body }) => body.output_config?.effort).slice(8)).toEqual(each("high high low high"));
    // Each run of four begins with nothing to read.
    expect(sent.map(({ usage }) => usage!.cache_read_input_tokens === 0)).toEqual(
      sent.map((_, i) => i % 4 === 0),
    );
    expect(
      ledger()
        .filter(({ kind }) => kind === "request")
        .map((row) => [row.cacheReadTokens, row.cacheWriteTokens]),
    ).toEqual(sent.map(({ usage }) => [usage!.cache_read_input_tokens, usage!.cache_creation_input_tokens]));
    expect(readdirSync(join(home.store, "launches"))).toEqual([]);
    expect((await home.json(["sessions"])).sessions).toEqual([]);

    const doctor = async (PATH: string) =>
      (await home.json(["doctor"], { env: { PATH } })).checks.find(
        ({ name }: { name: string }) => name === "probe effort",
      );
    expect(await doctor(env.PATH)).toMatchObject({
      status: "ok",
      message: expect.stringContaining("turn-start cache-safe"),
    });
    const upgraded = home.write("new/claude", "#!/bin/sh\necho '2.2.0 (Claude Code)'\n");
    chmodSync(upgraded, 0o755);
    expect(await doctor(dirname(upgraded) + delimiter + env.PATH)).toMatchObject({
      status: "warning",
      message: expect.stringMatching(/^Outdated.*2\.2\.0 is installed/),
    });
  });

  test("finds that the cache breaks on a model that takes only the top-level field", async () => {
    const { run } = await account();
    const { code, stdout, stderr } = await run("effort", "--model", "claude-opus-4-6", "-y");
    expect(code, stderr).toBe(0);
    expect(stderr).toMatch(/Estimated cost: about \$0\.\d+/);
    expect(stdout).toMatch(/control.*mid-loop.*turn-start/);
    expect(stdout).toContain(
      "inside a tool loop: breaks cache\n  It went out as the top-level output_config.effort",
    );
    expect(stdout).toContain("first step: breaks cache");
    expect(Math.max(...stdout.split("\n").map((line) => line.length))).toBeLessThanOrEqual(80);
  });

  test("goes by the bill, not by the model's name", async () => {
    const { probe } = await account({ effortEntriesKeepCache: false });
    expect((await probe("effort", "--at", "turn-start")).verdicts).toEqual({ "turn-start": "breaks-cache" });
  });

  test("takes no feedback of a Stop hook for a new turn", async () => {
    const { home, probe } = await account();
    const command = `grep -q 'stop_hook_active":true' || { echo Check again >&2; exit 2; }`;
    home.write(
      ".claude/settings.json",
      JSON.stringify({ hooks: { Stop: [{ hooks: [{ type: "command", command }] }] } }),
    );
    expect((await probe("effort", "--at", "turn-start")).verdicts).toEqual({ "turn-start": "cache-safe" });
  });

  test.each([0, 1])(
    "gives no verdict where the switch's reply breaks off after %i events",
    async (events) => {
      const { home, api, env } = await account();
      const overloaded =
        'event: error\ndata: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}';
      const server = createServer((asked, answer) => {
        const headers = { ...asked.headers, "accept-encoding": "identity" };
        const onward = forward(api.url + asked.url, { method: asked.method, headers }, (reply) => {
          void text(reply).then((body) => {
            const broken = [...body.split("\n\n").slice(0, events), overloaded, ""].join("\n\n");
            answer.writeHead(reply.statusCode!, {
              "content-type": reply.headers["content-type"] ?? "text/plain",
            });
            answer.end(api.mainRequests.length === 7 ? broken : body);
          });
        });
        asked.pipe(onward);
      });
      await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
      home.onDispose(async () => server.close());
      const ANTHROPIC_BASE_URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
      const report = await home.json(["probe", "effort", "-y", "--at", "turn-start"], {
        env: { ...env, ANTHROPIC_BASE_URL },
      });
      expect(report.verdicts).toMatchObject([{ verdict: "inconclusive" }]);
      expect(report.runs[1].requests).toMatchObject([
        {},
        {},
        { turn: 2, status: 0 },
        { turn: 2, status: 200 },
        { turn: 3 },
      ]);
    },
  );

  test("runs at its own effort, whatever the environment says", async () => {
    const { home, api, env } = await account();
    await home.json(["probe", "effort", "-y", "--at", "turn-start"], {
      env: { ...env, CLAUDE_CODE_EFFORT_LEVEL: "max" },
    });
    expect(new Set(api.mainRequests.map(({ body }) => body.output_config?.effort))).toEqual(
      new Set(["high", "low"]),
    );
  });

  test("gives no verdict where the model calls no tool or the control misses", async () => {
    const { api, probe } = await account();
    api.script = () => {
      api.clock.advance(600_000);
      return {};
    };
    expect((await probe("effort")).verdicts).toEqual({
      "mid-loop": "inconclusive",
      "turn-start": "inconclusive",
    });
  });
});

describe.skipIf(!clientAvailable)("probe cut", () => {
  test.each([
    [true, "enforced"],
    [false, "not-enforced"],
  ])("tells whether the account enforces binding: %s", async (enforceBinding, binding) => {
    const { home, api, probe } = await account({ enforceBinding });
    const { report, verdicts } = await probe("cut", "--model", "claude-opus-5-5");
    expect(verdicts).toEqual({
      prefix: "kept",
      binding,
      "mid-turn": "accepted",
      "next-call": "calls",
      "cache-model": "predicts",
    });
    expect(api.requests.filter(({ status }) => status !== 200)).toHaveLength(enforceBinding ? 1 : 0);
    expect(report.usd).toBeCloseTo(api.billUsd(), 9);
    expect(existsSync(join(home.store, "ledger.jsonl"))).toBe(false);
    // The pages whose calls are still sent, and those that are lines of a log.
    const shapes = api.mainRequests
      .slice(10)
      .map((request) => [
        sentOfType(request, "tool_use").map(({ input }) => (input as { number: number }).number),
        logsIn(request).map((log) => readLog(log).calls),
      ]);
    expect(shapes[3]).toEqual([[1], [1]]);
    expect(shapes[7]).toEqual([
      [1, 2, 6],
      [1, 2],
    ]);
  });

  test.for([1, 2])("reports a reply that makes no call after log %i", async (logs) => {
    const { api, probe } = await account();
    api.script = (request) => (logsIn(request).length >= logs ? { text: "I called it." } : obedient(request));
    const { report } = await probe("cut");
    expect(report.verdicts).toContainEqual({
      question: "next-call",
      verdict: "no-call",
      reason: expect.stringContaining(logs === 1 ? "at a prompt" : "inside a turn"),
    });
  });

  test("has the autopilot cut inside turns once the open round's thinking was dropped", async () => {
    const { home, api, probe } = await account();
    api.script = (request) => ({ ...think, ...obedient(request) });
    await probe("cut");
    expect(readMidTurnModels(home.store)).toEqual(["claude-opus-5-6"]);
  });

  test("reports a refused mid-turn cut and a cache that does not act as modelled", async () => {
    const { home, api, env, probe } = await account();
    api.script = (request) => {
      if (logsIn(request).length === 2)
        return { error: { status: 400, type: "invalid_request_error", message: "Not in a turn." } };
      // The cache expires just before the plugin's cut, in the second run.
      if (api.mainRequests.length === 13) api.clock.advance(600_000);
      return obedient(request);
    };
    expect((await probe("cut")).verdicts).toEqual({
      prefix: "lost",
      binding: "enforced",
      "mid-turn": "refused",
      "next-call": "calls",
      "cache-model": "mispredicts",
    });
    expect((await home.json(["doctor"], { env })).checks).toContainEqual(
      expect.objectContaining({ name: "probe cut", status: "warning" }),
    );
  });
});

test.skipIf(!clientAvailable)("probe refresh stops --keep-warm on a model, and starts it again", async () => {
  const { home, api, probe } = await account();
  api.sideScript = () => ({ error: { status: 400, type: "invalid_request_error", message: "Too short." } });
  expect((await probe("refresh")).verdicts).toEqual({ refresh: "refused" });
  expect(readHabits(home.store).stopped).toEqual([["claude-opus-5-6", "a probe's was refused"]]);
  api.sideScript = [];
  expect((await probe("refresh")).verdicts).toEqual({ refresh: "reads" });
  expect(readHabits(home.store).stopped).toEqual([]);
});

describe.skipIf(!clientAvailable)("a probe's spending", () => {
  test("needs a yes, a priced model and an attended session", async () => {
    const { api, run } = await account();
    expect(await run("effort")).toMatchObject({
      code: 3,
      stderr: expect.stringMatching(/4 requests[^]*Estimated cost[^]*Pass --yes/),
    });
    expect(await run("effort", "-y", "--model", "claude-opus-9")).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("no known price"),
    });
    expect((await run("effort", "-y", "--unattended")).code).toBe(3);
    for (const wrong of [["--max-usd", "0"], ["--max-usd", "lots"], ["--demo"], ["--at", "mid-loop"]])
      expect((await run("cut", "-y", ...wrong)).code).toBe(2);
    expect(api.requests).toEqual([]);
  });

  test.skipIf(!tmuxAvailable)("is asked for at a terminal", async () => {
    const { home, api } = await account();
    const terminal = inTerminal(home, api, [process.execPath, entry, "probe", "effort"]);
    await terminal.shows("Go ahead? [y/N]");
    await terminal.type("no");
    await terminal.shows("Nothing was spent.");
    expect(api.requests).toEqual([]);
  });

  test("stops short of --max-usd, and keeps no verdict", async () => {
    const { api, run, ledger } = await account();
    const { code, stderr } = await run("cut", "-y", "--max-usd", "0.15");
    expect([code, stderr]).toEqual([3, expect.stringContaining("Stopped at --max-usd $0.15")]);
    expect(api.billUsd()).toBeGreaterThan(0.05);
    expect(api.billUsd()).toBeLessThanOrEqual(0.15);
    expect(new Set(ledger().map(({ kind }) => kind))).toEqual(new Set(["request"]));
  });

  test("ends with the client's own words if it is not logged in", async () => {
    const { home, api, env } = await account();
    const { ANTHROPIC_API_KEY: _key, ...keyless } = env as Record<string, string>;
    const { code, stderr } = await home.run(["probe", "effort", "-y"], { env: keyless });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/could not run.*log/is)]);
    expect(api.requests).toEqual([]);
  });
});
