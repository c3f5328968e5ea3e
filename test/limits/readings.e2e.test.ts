// A reading that the simulated API sends reaches `limits` through the real client, by each way.
import { describe, expect, test } from "vitest";
import { clientAvailable, runClient } from "../client/index.ts";
import { autopilot, pathWithClient } from "../support/autopilot.ts";
import { type Home, read } from "../support/lagan.ts";
import { startProxy } from "../support/proxied.ts";
import { inTerminal, tmuxAvailable } from "../support/terminal.ts";

const inHours = (hours: number) => String(Math.floor(Date.now() / 1000) + hours * 3600);
const headers = Object.fromEntries(
  Object.entries({
    status: "allowed",
    "5h-utilization": "0.42",
    "5h-reset": inHours(2),
    "7d-utilization": "0.07",
    "7d-reset": inHours(50),
  }).map(([name, value]) => [`anthropic-ratelimit-unified-${name}`, value]),
);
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
