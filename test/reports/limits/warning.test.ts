import { spawnSync } from "node:child_process";
import { chmodSync, existsSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { expect, test } from "vitest";
import { judgeLevel, type LimitLevel } from "../../../src/core/billing/thresholds.ts";
import { inProcess } from "../../plugin/host/helper.ts";
import { scriptedHost, type HostOptions, type ScriptedClient } from "../../plugin/host/index.ts";
import { coldSession, cutsIn, said } from "../../support/autopilot.ts";
import { bill, prompted } from "../../support/billing.ts";
import { scratchHome } from "../../support/lagan.ts";
import { linesOf, row } from "../../support/other-clients.ts";
import { startProvider } from "../../support/providers.ts";
import { proxied, startProxy, toolNamed } from "../../support/proxied.ts";

const HOUR = 3_600_000;

function warnedAt(levels: readonly LimitLevel[]) {
  let told: LimitLevel | undefined;
  return levels.flatMap((level) => {
    const judgement = judgeLevel(level, told);
    told = judgement.told ?? told;
    return judgement.warns ? [level.usedPercent] : [];
  });
}
const lasting = (...used: number[]) => used.map((usedPercent) => ({ usedPercent, runsShort: false }));
const short = (...used: number[]) => used.map((usedPercent) => ({ usedPercent, runsShort: true }));

test.each([
  ["a steady rise", lasting(10, 79, 80, 81, 95, 99, 100, 120), [80, 95, 100]],
  ["a jump", lasting(10, 96, 97), [96]],
  ["an older figure in between", lasting(81, 79, 82), [81]],
  ["a pace that comes and goes", [...short(20, 55), ...lasting(56), ...short(60, 80)], [55, 80]],
  ["a pace that quickens late", [...lasting(80), ...short(85, 86)], [80, 85]],
  ["a limit that is cleared early", lasting(85, 2, 82), [85, 82]],
])("%s", (_, levels, expected) => expect(warnedAt(levels)).toEqual(expected));

test("a rising figure gives at most four warnings, and always one when it is used up", () => {
  const level = fc.record({ usedPercent: fc.integer({ min: 0, max: 110 }), runsShort: fc.boolean() });
  fc.assert(
    fc.property(fc.array(level, { maxLength: 60, size: "max" }), (levels) => {
      const warned = warnedAt(levels.toSorted((a, b) => a.usedPercent - b.usedPercent));
      expect(warned.length).toBeLessThanOrEqual(4);
      expect(warned.filter((used) => used >= 100)).toHaveLength(
        Number(levels.some(({ usedPercent }) => usedPercent >= 100)),
      );
    }),
    { seed: 1 },
  );
});

async function subscribed() {
  const host = await scriptedHost();
  const now = () => host.sessions.values().next().value?.now() ?? Date.now() - 24 * HOUR;
  const window = { kind: "five_hour", percentUsed: 0, resetsAt: now() + HOUR / 12 };
  const start = (options: HostOptions & { resume?: string } = {}) =>
    host.start({ rateLimits: () => [window], ...options });
  /** What the user is told after one more prompt, whose reply says `percentUsed`. */
  async function toldAt(client: ScriptedClient, percentUsed: number) {
    window.percentUsed = percentUsed;
    const before = said(client).length;
    await client.send("Go on.");
    return said(client).slice(before);
  }
  return { ...host, now, window, start, toldAt };
}

test("each session is told once, also across a resume, and again in the next window", async () => {
  const { start, toldAt, window, api, home } = await subscribed();
  const first = start();
  const warning = [expect.stringMatching(/^Five-hour limit: 8\d% used .* · Used by: project .*this session/)];
  expect(await toldAt(first, 81)).toEqual(warning);
  expect(await toldAt(start(), 82)).toEqual([expect.stringContaining("82% used")]);
  const { sessionId } = await first.end();
  const resumed = start({ resume: sessionId });
  expect(await toldAt(resumed, 83)).toEqual([]);
  api.clock.advance(5 * HOUR);
  window.resetsAt += 5 * HOUR;
  expect(await toldAt(resumed, 84)).toEqual([expect.stringContaining("84% used")]);

  const file = join(home.store, "warned", `${sessionId}.jsonl`);
  expect(existsSync(file)).toBe(true);
  await home.json(["delete", "--session", sessionId, "--yes"]);
  expect(existsSync(file)).toBe(false);
});

test("it offers a client only if that is installed and has quota left", async () => {
  const { start, toldAt, home, now } = await subscribed();
  const codexAt = (usedPercent: number) => {
    const windows = [{ name: "seven_day", usedPercent, resetsAt: now() + 50 * HOUR }];
    const reading = { v: 1, at: now(), source: "transcript", client: "codex", windows };
    home.write(".lagan/readings.jsonl", `${JSON.stringify(reading)}\n`);
  };
  home.env.PATH = join(home.home, "bin");
  codexAt(30);
  expect(await toldAt(start(), 81)).toEqual([expect.not.stringContaining("--to")]);
  chmodSync(home.write("bin/codex", "#!/bin/sh\n"), 0o755);
  const client = start();
  const [warning] = await toldAt(client, 81);
  const id = (await client.end()).sessionId.slice(0, 8);
  expect(warning).toContain(`Codex had 70% of its quota left when last read: lagan branch ${id} --to codex`);
  codexAt(90);
  expect(await toldAt(start(), 81)).toEqual([expect.stringMatching(/^Five-hour(?!.*--to)/)]);
});

test("a budget is looked at once a minute, names the largest lever, and is not another session's quota", async () => {
  const { start, toldAt, home, now } = await subscribed();
  await toldAt(start(), 90);
  home.write(".lagan/config.json", '{"budget": {"month": 5}}');
  const client = start({ rateLimits: undefined });
  expect(await toldAt(client, 0)).toEqual([]);
  // Through a cloud platform, so no plan covers it.
  const message = { model: "us.anthropic.claude-opus-5-6" };
  home.save(
    bill(prompted("dear", now() - 20_000), { output: 500_000 }, { message, row: { effort: "xhigh" } }),
  );
  expect(await toldAt(client, 0)).toEqual([]);
  await client.wait(60_000);
  const [lever] = (await home.json([])).advice.filter(({ isAutopilot }) => !isAutopilot);
  expect(said(client)).toEqual([
    expect.stringMatching(/^Monthly budget: \$[\d.]+ of \$5\.00 at list prices/),
  ]);
  expect(said(client)[0]).toContain(lever.command);
});

test("no request waits for the warning, and its fault is told once and pauses nothing", async () => {
  const host = await subscribed();
  const resume = await coldSession(host);
  const requestsWhenAsked: number[] = [];
  const client = host.start({
    resume,
    runProcess(argv, init) {
      if (argv[2] !== "limits") return inProcess(host.home)(argv, init);
      requestsWhenAsked.push(host.api.mainRequests.length);
      return Promise.reject(new Error("timed out"));
    },
  });
  host.api.script = host.work();
  await host.toldAt(client, 81);
  expect(requestsWhenAsked).toEqual([host.api.mainRequests.length]);
  const cuts = cutsIn(host.api.mainRequests.at(-1));
  await client.wait(2 * HOUR);
  await host.toldAt(client, 82);
  expect(cutsIn(host.api.mainRequests.at(-1))).toBeGreaterThan(cuts);
  expect(said(client).filter((line) => !line.startsWith("Cut "))).toEqual([
    "lagan could not check your limits: timed out",
  ]);
});

test("the proxy logs the same words", async () => {
  const { turn, proxy } = await proxied();
  const headers = {
    "anthropic-ratelimit-unified-5h-utilization": "0.96",
    "anthropic-ratelimit-unified-5h-reset": String(Math.round(Date.now() / 1000) + 3600),
  };
  await turn([{ headers }]);
  await expect
    .poll(() => proxy.said("warning"))
    .toEqual([expect.stringMatching(/^Five-hour limit: 96% used/)]);
});

test("for Codex, the proxy takes the quota from the session's file", async () => {
  const home = await scratchHome();
  const id = "019f0000-0000-7000-8000-00000000c0de";
  const now = Date.now();
  const usage = { input_tokens: 10, output_tokens: 10, total_tokens: 20 };
  const info = { last_token_usage: usage, total_token_usage: usage };
  const primary = { used_percent: 85, window_minutes: 10_080, resets_at: Math.round((now + HOUR) / 1000) };
  const rollout = [
    row(now, "session_meta", { id, cwd: home.cwd, source: "cli" }),
    row(now, "turn_context", { model: "gpt-5.5" }),
    row(now, "event_msg", { type: "token_count", info, rate_limits: { primary } }),
  ];
  home.write(`.codex/sessions/2026/12/01/rollout-2026-12-01T09-00-00-${id}.jsonl`, linesOf(rollout));
  const proxy = await startProxy(home, (await startProvider("responses")).url, []);
  const reply = await fetch(`${proxy.url}/v1/responses`, {
    method: "POST",
    headers: { "content-type": "application/json", "user-agent": "codex_exec/0.177.3", "thread-id": id },
    body: JSON.stringify({
      model: "gpt-5.5",
      tools: [toolNamed("shell")],
      input: [{ role: "user", content: "Go." }],
    }),
  });
  await reply.text();
  await expect
    .poll(() => proxy.said("warning"))
    .toEqual([expect.stringMatching(/^Weekly limit \(codex\): 85% used/)]);
});

test.each([
  [
    "pi",
    ".pi/agent/extensions/lagan.js",
    `const on = {};
     lagan({ on: (name, handle) => (on[name] = handle), registerTool() {} });
     const context = { hasUI: true, ui: { notify: show }, getContextUsage() {}, sessionManager: { getSessionId: () => "s1" } };
     await on.turn_end({ entries: [], context: { contextMessages: [] } }, context);`,
  ],
  [
    "opencode",
    ".config/opencode/plugins/lagan.js",
    `const showToast = async ({ body }) => body.variant === "warning" && show(body.message);
     const hooks = await lagan.server({ client: { tui: { showToast } } });
     await hooks["experimental.chat.messages.transform"]({}, { messages: [{ info: { sessionID: "s1" }, parts: [] }] });`,
  ],
])("%s's module shows a budget's warning as a notice", async (client, module, script) => {
  const home = await scratchHome();
  home.write(".lagan/config.json", '{"budget": "$1"}');
  home.save(bill(prompted("dear", Date.now() - 20_000), { output: 500_000 }));
  const bin = dirname(home.write(`bin/${client}`, "#!/bin/sh\necho 1.19.5\n"));
  chmodSync(join(bin, client), 0o755);
  await home.json(["install", "--client", client], { env: { PATH: bin + delimiter + home.env.PATH } });
  home.write("package.json", '{"type": "module"}');
  const program = `import lagan from "${pathToFileURL(join(home.home, module)).href}";
    const waiting = setTimeout(() => {}, 60_000);
    const show = (text) => (console.log(text), clearTimeout(waiting));
    ${script}`;
  const { stdout, stderr } = spawnSync(process.execPath, [home.write("host.js", program)], {
    env: home.env,
    encoding: "utf8",
  });
  expect(stdout, stderr).toMatch(
    /^Monthly budget: \$[\d.]+ of \$1\.00 at list prices.* · More: lagan limits\n$/,
  );
});
