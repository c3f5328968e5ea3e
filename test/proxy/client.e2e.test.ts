// The real client through the proxy.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { clientAvailable, startClient } from "../support/real-client/index.ts";
import {
  autopilot,
  bash,
  coldSession,
  expectAppendOnly,
  expectClean,
  idle,
  pathWithClient,
  pointersIn,
  said,
  sent,
  WORK_MARKS,
} from "../support/autopilot.ts";
import { startProxy } from "../support/proxied.ts";
import { startServe } from "../support/serving.ts";

const kinds = (rows: { kind: string }[]) => rows.map(({ kind }) => kind);

describe.skipIf(!clientAvailable)("Claude Code", () => {
  test.each(["1", undefined])(
    "a busy but clean session raises nothing and counts once (hints: %s)",
    async (hints) => {
      const { home, api, work } = await autopilot();
      const proxy = await startProxy(home, api.url, [], { asChild: true });
      const options = {
        env: { CLAUDE_CODE_GATEWAY_HINT_HEADERS: hints },
        allowedTools: ["Bash", "Agent", "ToolSearch"],
      };
      const client = startClient(home, proxy, options);
      api.script = work();
      await client.send("Work.");
      api.script = [
        { tools: [{ name: "ToolSearch", input: { query: "select:WebFetch" } }] },
        {
          tools: [
            {
              name: "Agent",
              input: { description: "Look", prompt: "Look around.", run_in_background: false },
            },
          ],
        },
        { tools: [bash("echo inside")] },
      ];
      await client.send("Delegate.");
      api.script = api.sideScript = () => ({ text: "<summary>Work so far.</summary>" });
      await client.send("/compact");
      await client.send("Go on.");
      const resumed = startClient(home, proxy, { ...options, resume: (await client.end()).sessionId });
      await resumed.send("And on.");
      await resumed.end();

      expect(
        (await proxy.said("finding")).filter((finding) => !/^miss .*: compaction/.test(finding)),
      ).toEqual([]);
      expect(new Set(kinds((await home.json(["audit", "--requests"])).requests))).toEqual(
        new Set(["main", "subagent", "compaction"]),
      );
      const { totals } = await home.json(["cost"]);
      expect(totals.requests).toBe(api.requests.filter(({ usage }) => usage).length);
      expect(totals.usd).toBeCloseTo(api.billUsd(), 8);
      expect((await home.json(["sessions"])).sessions).toHaveLength(1);
    },
  );

  test.each(["claude-opus-5-6", "claude-sonnet-4-5"])(
    "a cut on %s holds through a recall, a fork and a compaction",
    async (model) => {
      const { home, api, work, pluginDir, small } = await autopilot();
      const proxy = await startProxy(home, api.url, ["--optimize"], { asChild: true });
      const start = (resume?: string, ...args: string[]) =>
        startClient(home, proxy, { model, resume, args: ["--plugin-dir", pluginDir, ...args] });
      // The first turn bypasses the proxy, so only the transcript shows that the cache is cold.
      const first = startClient(home, api, { model, args: ["--plugin-dir", pluginDir] });
      api.script = work();
      await first.send("Work.");
      const { sessionId, transcriptPath } = await first.end();
      idle(api, transcriptPath, 7_200_000);

      const second = start(sessionId);
      api.script = (request, i) =>
        i === 0
          ? {
              tools: [
                {
                  name: "mcp__lagan__recall",
                  input: { id: /lagan:(\w{12})/.exec(sent(request))![1], lines: "7-7" },
                },
              ],
            }
          : small(1)[i - 1];
      await second.send("Go on.");
      await second.end();
      expect(sent(api.mainRequests.at(-1))).toMatch(/big[01] line 7 of/);
      await proxy.restart();
      const fork = start(sessionId, "--fork-session");
      api.script = small(1);
      await fork.send("Another way.");
      const since = api.mainRequests.slice(9);
      expect(since.map(pointersIn).every((count) => count >= 3)).toBe(true);
      if (model === "claude-opus-5-6") expectAppendOnly(since);
      expectClean(api);
      await fork.send("/compact");
      await fork.end();
      expect(api.requests.at(-1)).toMatchObject({ class: "compaction", status: 200 });
      expect(pointersIn(api.requests.at(-1))).toBeGreaterThanOrEqual(3);

      await proxy.settle();
      const { cuts } = await home.json(["savings"]);
      expect(cuts).toMatchObject([
        { kind: "proxy", reason: "cold" },
        { kind: "proxy", reason: "inherited" },
      ]);
      expect((await home.json(["context", sessionId])).session.path).toMatch(/\.wire$/);
    },
  );
});

test.runIf(process.platform !== "win32" && clientAvailable)(
  "an installed plugin leaves the cutting to a proxy that cuts, and only to that",
  async () => {
    const pilot = await autopilot();
    const { home, api } = pilot;
    expect((await home.run(["install"], { env: { PATH: pathWithClient(home) } })).code).toBe(0);
    const resume = await coldSession(pilot);
    const comeBack = async (proxy: { url: string }) => {
      const client = startClient(home, proxy, { resume, args: ["--fork-session"] });
      await client.send("I am back.");
      const status = JSON.stringify(await client.send("/lagan")) + JSON.stringify(client.events);
      await client.end();
      return { said: said(client), status };
    };
    const cutting = await startServe(home, ["--port", "0", "--upstream", api.url, "--optimize"], {
      asChild: true,
    });
    expect(await comeBack(cutting)).toEqual({
      said: [],
      status: expect.stringContaining("The proxy cuts this session"),
    });
    await cutting.stop("SIGKILL");
    const mark = join(home.store, "serving", `${cutting.port}.json`);
    expect(existsSync(mark)).toBe(true);

    const observing = await startServe(home, ["--port", cutting.port, "--upstream", api.url]);
    expect(existsSync(mark)).toBe(false);
    expect((await comeBack(observing)).said).toEqual([expect.stringContaining("Cut about")]);
    expect(pointersIn(api.mainRequests.at(-1))).toBe(WORK_MARKS);
  },
);
