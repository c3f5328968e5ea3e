// Effort by phase, in the real client.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { clientAvailable, clientVersion, startClient, type ClientOptions } from "../client/index.ts";
import type { RecordedRequest, SimulatedApiOptions } from "../simulated-api/index.ts";
import { bash, expectAppendOnly, expectClean, said, think, until } from "../support/autopilot.ts";
import { read, scratchHome } from "../support/lagan.ts";
import { scratchApi } from "../support/wire.ts";

const PHASES = [
  { commands: ["/ship", "tidy-*"], effort: "low" },
  { commands: ["ponder"], effort: "max" },
];

const effortOf = ({ body }: RecordedRequest) =>
  body.messages.findLast((message) => message.output_config?.effort)?.output_config?.effort ??
  body.output_config?.effort;

interface Given extends ClientOptions, SimulatedApiOptions {
  phases?: object[];
  probed?: object;
  flags?: string[];
}

async function session({
  phases = PHASES,
  probed,
  flags = [],
  effortEntriesKeepCache,
  ...options
}: Given = {}) {
  const [home, api] = [await scratchHome(), await scratchApi({ effortEntriesKeepCache })];
  home.write(".lagan/config.json", JSON.stringify(phases.length > 0 ? { phases } : {}));
  const verdict = {
    v: 1,
    kind: "verdict",
    probe: "effort",
    question: "turn-start",
    platform: "direct",
    client: clientVersion,
  };
  if (probed) home.write(".lagan/probes.jsonl", `${JSON.stringify({ ...verdict, ...probed })}\n`);
  for (const name of ["ship", "ponder"]) home.write(`.claude/commands/${name}.md`, "Do the usual.");
  home.write(".claude/skills/tidy-up/SKILL.md", "---\nname: tidy-up\ndescription: Tidies\n---\nTidy up.");
  const { pluginDir } = await home.json(["run", "--print", ...flags, "claude"]);
  const client = startClient(home, api, {
    ...options,
    args: ["--plugin-dir", pluginDir, "--effort", "high"],
  });
  /** The effort on the wire at each request of a turn. */
  async function turn(prompt: string, script: object[] = [{ ...think, tools: [bash("true")] }]) {
    const from = api.requests.length;
    api.script = script;
    await client.send(prompt);
    return api.requests
      .slice(from)
      .filter((request) => request.class !== "auxiliary")
      .map(effortOf)
      .join(" ");
  }
  return { home, api, client, turn };
}

describe.skipIf(!clientAvailable)("a phase rule", () => {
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
    const { home, api, client, turn } = await session();
    const wait = bash("touch begun; until [ -e typed ]; do sleep 0.1; done; sleep 0.5");
    const efforts = turn("/ship", [{ tools: [wait] }, { tools: [bash("true")] }]);
    await until(() => existsSync(join(home.cwd, "begun")));
    // It joins the running turn, and gets no result of its own.
    client.send("And why does it deadlock?").catch(() => undefined);
    writeFileSync(join(home.cwd, "typed"), "");
    expect(await efforts).toBe("low high high");
    expectAppendOnly(api.mainRequests);
  });

  test("leaves subagents alone, and a skill that the model calls in mid-turn", async () => {
    const { turn } = await session({ allowedTools: ["Agent", "Skill"] });
    const agent = {
      name: "Agent",
      input: { description: "Look", prompt: "/ship", run_in_background: false },
    };
    expect(await turn("/ship", [{ tools: [agent] }])).toBe("low high low");
    expect(await turn("Go.", [{ tools: [{ name: "Skill", input: { skill: "tidy-up" } }] }])).toBe(
      "high high",
    );
    expect(await turn("Go on.")).toBe("high high");
  });

  const opus = "claude-opus-5-6";
  test.each<[string, Given, string | undefined]>([
    ["with no rules", { phases: [] }, undefined],
    ["unattended", { flags: ["--unattended"] }, undefined],
    [
      "on a model where a switch breaks the cache",
      { model: "claude-opus-4-6" },
      "not known to keep the cache",
    ],
    ["without betas", { env: { CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS: "1" } }, "settings rule out"],
    [
      "against a probe's verdict",
      { probed: { model: opus, verdict: "breaks-cache", client: "2.1.300" } },
      "a probe found",
    ],
    [
      "on an outdated probe's word",
      {
        model: "claude-opus-5",
        probed: { model: "claude-opus-5", verdict: "cache-safe", client: "2.1.300" },
      },
      "not known",
    ],
  ])("switches nothing %s", async (_, given, why) => {
    const { api, client, turn } = await session(given);
    expect([await turn("Work."), await turn("/ship")]).toEqual(["high high", "high high"]);
    expectAppendOnly(api.mainRequests.slice(1));
    expect(said(client)).toEqual(why ? [expect.stringContaining(why)] : []);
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
    expect(said(client).join()).toContain("The cache was lost");
  });
});

test("a phase with an unknown effort is an error that names its line", async () => {
  const home = await scratchHome();
  home.write(".lagan/config.json", '{"phases": [\n{"commands": ["ship"], "effort": "tiny"}]}');
  const { code, stderr } = await home.run(["sessions"]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/config\.json:2.*effort must be one of low/)]);
});
