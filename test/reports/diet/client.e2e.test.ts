// The diet in the real client, against the simulated API.
import { randomUUID } from "node:crypto";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import {
  clientAvailable,
  clientEnv,
  clientPath,
  runClient,
  type ClientOptions,
} from "../../support/real-client/index.ts";
import { agent, autopilot, expectAppendOnly, expectClean, think } from "../../support/autopilot.ts";
import { read } from "../../support/lagan.ts";

const about = (name: string) =>
  `Use this whenever someone mentions ${name}. ${"It checks the project's files against the team's conventions, and lists what is amiss. ".repeat(4)}`.trim();
const page = (name: string) => `---\nname: ${name}\ndescription: ${about(name)}\n---\nThe body of ${name}.`;
const skill = (name: string) => ({ tools: [{ name: "Skill", input: { skill: name } }] });
const SERVER = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const tools = Array.from({ length: 20 }, (_, i) => ({ name: "look_up_ticket_" + i, inputSchema: { type: "object" } }));
  const opening = { ...params, capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" }, instructions: ${JSON.stringify(about("tickets"))} };
  const result = method === "initialize" ? opening : { tools };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});`;

/** Twenty sessions, in which one skill of thirteen was used, and neither a plugin, an agent nor a server. */
async function history(model: string) {
  const { home, api } = await autopilot();
  for (const name of ["used", ...Array.from({ length: 12 }, (_, i) => `spare-${i}`)])
    home.write(`.claude/skills/${name}/SKILL.md`, page(name));
  home.write(".claude/agents/reviewer.md", page("reviewer"));
  home.write("market/kit/skills/packed/SKILL.md", page("packed"));
  home.write("market/kit/.claude-plugin/plugin.json", '{"name": "kit"}');
  home.write(
    "market/.claude-plugin/marketplace.json",
    '{"name": "m", "owner": {"name": "o"}, "plugins": [{"name": "kit", "source": "./kit"}]}',
  );
  for (const args of [
    ["plugin", "marketplace", "add", join(home.home, "market")],
    ["plugin", "install", "kit@m"],
    ["mcp", "add", "-s", "user", "tickets", process.execPath, home.write("server.cjs", SERVER)],
  ])
    expect(spawnSync(clientPath(), args, { env: clientEnv(home, api), cwd: home.cwd }).status).toBe(0);

  async function session(script: object[] = [], options: ClientOptions = {}) {
    const from = api.requests.length;
    api.script = script;
    const allowedTools = ["Skill", "Agent", "ToolSearch", "ListAgents"];
    const run = await runClient(home, api, { prompt: "Hello.", model, allowedTools, ...options });
    const made = api.requests.slice(from);
    const [main, sub] = ["main", "subagent"].map((kind) => made.filter((request) => request.class === kind));
    return { ...run, main: main!, tokens: main![0]!.promptTokens!, subagentTokens: sub![0]?.promptTokens };
  }
  const first = await session([
    { ...think, ...skill("used") },
    { ...think, tools: [agent("Look.")] },
  ]);
  for (let i = 1; i < 20; i++) {
    const id = randomUUID();
    writeFileSync(
      home.transcriptPath(id),
      read(first.transcriptPath).replaceAll(first.sessionId, id).replaceAll('"msg_', `"msg_${i}`),
    );
  }
  return { home, api, session, first, settings: join(home.home, ".claude", "settings.json") };
}

describe.skipIf(!clientAvailable)("a diet", () => {
  test("shrinks new sessions, keeps everything reachable, and leaves earlier sessions their cache", async () => {
    const { home, api, session, first, settings } = await history("claude-opus-5-6");
    const before = read(settings);
    await home.json(["diet", "--apply", "--yes"]);

    const resumed = await session([], { resume: first.sessionId });
    expectAppendOnly([...first.main, ...resumed.main]);

    const load = { ...think, tools: [{ name: "ToolSearch", input: { query: "select:ListAgents" } }] };
    const lean = await session([
      load,
      { tools: [{ name: "ListAgents", input: {} }] },
      skill("spare-3"),
      skill("kit:packed"),
      { tools: [agent("Look.")] },
    ]);
    expect(lean.tokens).toBeLessThan(first.tokens * 0.7);
    expect(lean.subagentTokens).toBeLessThan(first.subagentTokens! * 0.8);
    const [opening, end] = [lean.main[0]!, lean.main.at(-1)!].map(({ body }) =>
      JSON.stringify(body.messages),
    );
    for (const text of [about("used"), "\\nListAgents\\n", "- spare-3\\n", "- kit:packed\\n"])
      expect(opening).toContain(text);
    for (const text of ["The body of spare-3.", "The body of packed."]) expect(end).toContain(text);
    expect(end).not.toContain('"is_error":true');
    expect(JSON.stringify(lean.main[0]!.body.tools)).not.toContain("lagan");
    expect((await home.json(["savings"])).diet).toMatchObject({
      before: { tokens: first.tokens },
      after: { sessions: 1, tokens: lean.tokens },
    });

    const leanAgain = await session([], { resume: lean.sessionId });
    await home.json(["diet", "--undo"]);
    expect(read(settings)).toBe(before);
    expectAppendOnly([
      ...lean.main,
      ...leanAgain.main,
      ...(await session([], { resume: lean.sessionId })).main,
    ]);
    expect((await session()).tokens).toBeCloseTo(first.tokens, -2);
    expectClean(api);
  });

  test.each(["claude-opus-5-6", "claude-opus-4-6"])(
    "predicts each lever on %s, and none adds",
    async (model) => {
      const { home, session, first, settings } = await history(model);
      const before = read(settings);
      const { items } = await home.json(["diet"]);
      const having = (isWanted) => items.filter(isWanted);
      const levers = [
        having(({ action }) => action === "defer"),
        having(({ action, name }) => action === "shorten" && !name.includes(":")),
        having(({ name }) => name === "kit:packed"),
        having(({ name }) => name === "reviewer"),
        having(({ name }) => name === "tickets"),
      ];
      const apply = (chosen) =>
        home.json(["diet", "--yes", "--apply", ...chosen.map(({ kind, name }) => `${kind}:${name}`)]);
      let tokens = first.tokens;
      const expectSaving = async (chosen) => {
        await apply(chosen);
        const predicted = chosen.reduce((sum, { savedTokens }) => sum + savedTokens, 0);
        const sent = (await session()).tokens;
        // The simulated API counts characters, where lagan expects more tokens of a server's names, as real bills show.
        expect
          .soft(Math.abs(predicted - (tokens - sent)), chosen[0].name)
          .toBeLessThanOrEqual((tokens - sent) * (chosen[0].kind === "mcp" ? 0.15 : 0.1));
        tokens = sent;
      };
      await expectSaving(having(({ name }) => name === "kit"));
      await home.json(["diet", "--undo"]);
      tokens = (await session()).tokens;
      for (const chosen of levers) await expectSaving(chosen);
      await home.json(["diet", "--undo"]);
      expect(read(settings)).toBe(before);
    },
  );
});
