// Effort by phase: a turn that starts with one of the listed commands runs at a lower effort.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { PluginOptions } from "../../src/clients/setup/plugin-setup.ts";
import { clientVersion } from "../support/real-client/index.ts";
import type { SimulatedApiOptions } from "../support/simulated-api/index.ts";
import { agent, bash, effortOf, expectAppendOnly, expectClean, said, think } from "../support/autopilot.ts";
import { read, scratchHome } from "../support/lagan.ts";
import { scriptedHost, type HostOptions } from "./host/index.ts";

const PHASES: PluginOptions["phases"] = [
  { commands: ["/ship", "tidy-*"], effort: "low" },
  { commands: ["ponder"], effort: "max" },
];

interface Given extends HostOptions, SimulatedApiOptions {
  phases?: PluginOptions["phases"];
  probed?: object;
  unattended?: boolean;
}

async function session({
  phases = PHASES,
  probed,
  unattended,
  effortEntriesKeepCache,
  ...options
}: Given = {}) {
  const { home, api, start } = await scriptedHost({
    options: { phases, unattended },
    effortEntriesKeepCache,
  });
  const verdict = {
    v: 1,
    kind: "verdict",
    probe: "effort",
    question: "turn-start",
    platform: "direct",
    client: clientVersion,
  };
  if (probed) home.write(".lagan/probes.jsonl", `${JSON.stringify({ ...verdict, ...probed })}\n`);
  const client = start({ ...options, effort: "high" });
  /** The effort on the wire at each request of a turn. */
  async function turn(prompt: string, script: object[] = [{ ...think, tools: [bash("true")] }]) {
    const from = api.requests.length;
    api.script = script;
    await client.send(prompt);
    return api.requests.slice(from).map(effortOf).join(" ");
  }
  return { home, api, client, turn };
}

describe("a phase rule", () => {
  test("lowers a mechanical turn's effort, keeps the cache, and records each step", async () => {
    const { home, api, client, turn } = await session();
    expect(await turn("Work on /ship.")).toBe("high high");
    expect(await turn("/ship now")).toBe("low low");
    expect(await turn("Think.")).toBe("high high");
    expect(await turn("/ponder")).toBe("high high");
    expect(await turn("/tidy-up")).toBe("low low");
    expectAppendOnly(api.mainRequests);
    expectClean(api);
    const { sessionId } = await client.end();
    const file = join(home.store, "effort", `${sessionId}.jsonl`);
    const steps = read(file)
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(steps.map(({ effort, usage }) => [effort, usage.read])).toEqual(
      api.mainRequests.map((request) => [effortOf(request), request.usage!.cache_read_input_tokens]),
    );
    expect(steps[3]).toMatchObject({ v: 1, step: 1, command: "ship", sessionEffort: "high" });
    expect((await home.run(["delete", "--session", sessionId, "--yes"])).code).toBe(0);
    expect(existsSync(file)).toBe(false);
  });

  test("ends at a message that is typed during the turn", async () => {
    const { api, client, turn } = await session({
      tools: { Slow: async (): Promise<string> => (await client.send("And why does it deadlock?"), "ok") },
    });
    const script = [{ tools: [{ name: "Slow", input: {} }] }, { tools: [bash("true")] }];
    expect(await turn("/ship", script)).toBe("low high high");
    expectAppendOnly(api.mainRequests);
  });

  test("leaves subagents alone, and a skill that the model calls in mid-turn", async () => {
    const { turn } = await session();
    expect(await turn("/ship", [{ tools: [agent("/ship")] }])).toBe("low high low");
    expect(await turn("Go.", [{ tools: [{ name: "Skill", input: { skill: "tidy-up" } }] }])).toBe(
      "high high",
    );
    expect(await turn("Go on.")).toBe("high high");
  });

  const opus = "claude-opus-5-6";
  test.for<[string, Given, warns: boolean]>([
    ["with no rules", { phases: [] }, false],
    ["unattended", { unattended: true }, false],
    ["on a model where a switch breaks the cache", { model: "claude-opus-4-6" }, true],
    ["without betas", { env: { CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS: "1" } }, true],
    [
      "against a probe's verdict",
      { probed: { model: opus, verdict: "breaks-cache", client: "2.1.300" } },
      true,
    ],
    [
      "on an outdated probe's word",
      {
        model: "claude-opus-5",
        probed: { model: "claude-opus-5", verdict: "cache-safe", client: "2.1.300" },
      },
      true,
    ],
  ])("switches nothing %s", async ([, given, warns]) => {
    const { api, client, turn } = await session(given);
    expect([await turn("Work."), await turn("/ship")]).toEqual(["high high", "high high"]);
    expectAppendOnly(api.mainRequests.slice(1));
    expect(said(client)).toHaveLength(Number(warns));
    if (warns) expect(said(client)[0]).toMatchSnapshot();
  });

  test("acts on a probe's word where the model table says nothing", async () => {
    const { turn } = await session({
      model: "claude-opus-5",
      probed: { model: "claude-opus-5", verdict: "cache-safe" },
    });
    expect(await turn("/ship")).toBe("low low");
  });

  test("stops for the session once a switch has lost the cache", async () => {
    const { client, turn } = await session({ effortEntriesKeepCache: false });
    await turn(`Work. ${"A long brief. ".repeat(2000)}`);
    expect([await turn("/ship"), await turn("Think."), await turn("/ship")]).toEqual([
      "low low",
      "high high",
      "high high",
    ]);
    expect(said(client)).toMatchSnapshot();
  });
});

test("a phase with an unknown effort is an error that names its line", async () => {
  const home = await scratchHome();
  home.write(".lagan/config.json", '{"phases": [\n{"commands": ["ship"], "effort": "tiny"}]}');
  const { code, stderr } = await home.run(["sessions"]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/config\.json:2.*effort.*low/)]);
});
