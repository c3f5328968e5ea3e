// A reading that the simulated API sends reaches `limits` through the real client, by each way.
import { describe, expect, test } from "vitest";
import { isOnExtraUsage } from "../../../src/store/journals/readings.ts";
import { clientAvailable, runClient, startClient } from "../../support/real-client/index.ts";
import { autopilot, cutsIn, pathWithClient } from "../../support/autopilot.ts";
import { type Home, read } from "../../support/lagan.ts";
import { startProxy } from "../../support/proxied.ts";
import { inTerminal, tmuxAvailable } from "../../support/terminal.ts";

const inHours = (hours: number) => String(Math.floor(Date.now() / 1000) + hours * 3600);
const unified = (values: Record<string, string>) =>
  Object.fromEntries(
    Object.entries(values).map(([name, value]) => [`anthropic-ratelimit-unified-${name}`, value]),
  );
const headers = unified({
  status: "allowed",
  "5h-utilization": "0.42",
  "5h-reset": inHours(2),
  "7d-utilization": "0.07",
  "7d-reset": inHours(50),
});
/** The client reads the quota's headers only when it is signed in to a subscription. */
const env = { ANTHROPIC_API_KEY: "", CLAUDE_CODE_OAUTH_TOKEN: "dummy" };

async function expectReading(home: Home, source: string) {
  expect((await home.json(["limits"])).windows).toMatchObject([
    { name: "five_hour", usedPercent: 42 },
    { name: "seven_day", usedPercent: 7 },
  ]);
  expect(read(`${home.store}/readings.jsonl`)).toContain(`"source":"${source}"`);
}

describe.skipIf(!clientAvailable)("a reading", () => {
  test.each(["plugin", "proxy"])("by the %s", async (way) => {
    const { home, api, pluginDir } = await autopilot();
    api.script = [{ headers }];
    const front = way === "proxy" ? await startProxy(home, api.url, [], { asChild: true }) : api;
    await runClient(home, front, {
      prompt: "Hello.",
      env,
      args: way === "plugin" ? ["--plugin-dir", pluginDir] : [],
    });
    await expectReading(home, way);
  });

  test.each(["plugin", "proxy"])("of a limit that was cleared early, by the %s", async (way) => {
    const { home, api, pluginDir } = await autopilot();
    api.script = [{ headers: { ...headers, ...unified({ "7d-utilization": "0.6" }) } }, { headers }];
    const front = way === "proxy" ? await startProxy(home, api.url, [], { asChild: true }) : api;
    const client = startClient(home, front, {
      env,
      args: way === "plugin" ? ["--plugin-dir", pluginDir] : [],
    });
    for (const prompt of ["Hello.", "Again."]) await client.send(prompt);
    await client.end();
    await expectReading(home, way);
  });

  const fable = ["--model", "claude-fable-5-2"];
  const ownLimit = (more: Record<string, string>) => ({
    ...headers,
    ...unified({ "7d_oi-reset": inHours(50), "7d_oi-utilization": "1.0", ...more }),
  });
  const hit = {
    status: "rejected",
    reset: inHours(50),
    "representative-claim": "seven_day_overage_included",
  };
  const refusal = {
    headers: ownLimit({ ...hit, "overage-status": "rejected" }),
    error: { status: 429, type: "rate_limit_error", message: "No quota." },
  };

  test.each([
    ["proxy", { headers: ownLimit({ "7d_oi-utilization": "0.8" }) }, 80, false],
    ["proxy", { headers: ownLimit({ ...hit, "overage-status": "allowed" }) }, 100, true],
    ["plugin", refusal, 100, false],
    ["transcript", refusal, 100, false],
  ])("of a model's own limit, by the %s: %#", async (way, reply, usedPercent, extraUsage) => {
    const { home, api, pluginDir } = await autopilot();
    api.script = (_, index) => (index === 0 ? { headers } : reply);
    const front = way === "proxy" ? await startProxy(home, api.url, [], { asChild: true }) : api;
    const args = [...fable, ...(way === "plugin" ? ["--plugin-dir", pluginDir] : [])];
    const client = startClient(home, front, { env, args });
    for (const prompt of ["Hello.", "Again.", "Once more."]) await client.send(prompt);
    await client.end();
    // The plugin's policy knows it with no report run in between.
    if (way === "plugin") expect(isOnExtraUsage(home.store, Date.now(), "claude-fable-5-2")).toBe(true);
    const { windows, others } = await home.json(["limits"]);
    expect(windows.at(-1)).toMatchObject({
      name: "seven_day_overage_included",
      title: "Fable",
      usedPercent,
      extraUsage,
    });
    expect([windows.length, others]).toEqual([way === "transcript" ? 1 : 3, []]);
  });

  // The same warm cut pays in dollars, and not in quota.
  test.each([
    ["plugin", "0.42", false],
    ["plugin", "1.0", true],
    ["proxy", "0.42", false],
    ["proxy", "1.0", true],
  ])("makes the %s decide in dollars only on extra usage: at %s, %s", async (way, used, cuts) => {
    const { home, api, pluginDir, work } = await autopilot();
    const spent = { status: "rejected", "5h-status": "rejected", "overage-status": "allowed" };
    const now = { ...headers, ...unified({ "5h-utilization": used, ...(used === "1.0" && spent) }) };
    // The proxy can take more than the plugin, so its cut pays sooner.
    const steps = way === "proxy" ? 15 : 40;
    api.script = [...work(steps), { text: "More." }, { text: "Again." }].map((reply) => ({
      ...reply,
      headers: now,
    }));
    const front = way === "proxy" ? await startProxy(home, api.url, ["--optimize"], { asChild: true }) : api;
    const client = startClient(home, front, {
      env,
      args: way === "plugin" ? ["--plugin-dir", pluginDir] : [],
    });
    for (const prompt of ["Work.", "More.", "Again."]) await client.send(prompt);
    await client.end();
    expect(cutsIn(api.mainRequests.at(-1)) > 0).toBe(cuts);
  });

  test.runIf(tmuxAvailable)("by the status line, which install adds and uninstall removes", async () => {
    const { home, api } = await autopilot();
    const settings = home.write(".claude/settings.json", "{}");
    const withClient = { env: { PATH: pathWithClient(home) } };
    await home.json(["install", "--status-line"], withClient);
    api.script = [{ headers, text: "All done." }];
    const withoutPlugin = JSON.stringify({ enabledPlugins: { "lagan@lagan": false } });
    const terminal = inTerminal(home, api, ["claude", "--settings", withoutPlugin], env);
    await terminal.shows("no request yet");
    await terminal.type("Hello.");
    await terminal.shows("5h limit 42%");
    await expectReading(home, "statusline");
    await home.json(["uninstall"], withClient);
    expect(JSON.parse(read(settings)).statusLine).toBeUndefined();
  });
});
