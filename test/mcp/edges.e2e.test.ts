// The MCP server with the real client, and the picker in a real terminal.
import { createInterface } from "node:readline";
import { spawn } from "node:child_process";
import { expect, test } from "vitest";
import { measure } from "../../src/core/conversation/tokens.ts";
import { clientAvailable, runClient } from "../support/real-client/index.ts";
import { autopilot, lastResult } from "../support/autopilot.ts";
import { entry, type Home, scratchHome } from "../support/lagan.ts";
import { inTerminal, tmuxAvailable } from "../support/terminal.ts";
import { Builder, bulk, ordinary } from "../support/transcript.ts";

function history(home: Home) {
  const own = new Builder("own");
  const other = new Builder("other");
  own.user("Push it.");
  own.bash("git push", `GH013: a secret was found\n${bulk("push", 900)}\nThe cure is rotation.`);
  home.save(own, own.age(1).text().replaceAll("/made/up", home.cwd));
  other.user("Another project met GH013 too.");
  home.write(`.claude/projects/-made-up/${other.id}.jsonl`, other.age(1).text());
  return { own, other };
}

function connect(home: Home, ...flags: string[]) {
  const child = spawn(process.execPath, [entry, "mcp", ...flags], { env: home.env, cwd: home.cwd });
  home.onDispose(async () => child.kill());
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const ask = async (method: string, params: object) => {
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`);
    const { result, error } = JSON.parse((await lines.next()).value);
    return result ?? { error };
  };
  const ready = ask("initialize", {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "t", version: "1" },
  });
  const call = async (name: string, args = {}) => (
    await ready,
    (await ask("tools/call", { name, arguments: args })).content[0].text
  );
  return {
    call,
    ask: async (method: string, params: object) => (await ready, ask(method, params)),
    tools: async () => (await ready, (await ask("tools/list", {})).tools),
  };
}

test("the MCP server keeps to its project, bounds its answers, and costs under 600 tokens", async () => {
  const home = await scratchHome();
  const { own, other } = history(home);
  const here = connect(home);
  const all = connect(home, "--all");
  const definitions = JSON.stringify(await here.tools());
  expect(Math.max(measure(definitions).units, definitions.length / 2.4)).toBeLessThan(600);

  expect(await here.call("search", { query: "GH013" })).not.toContain(other.id);
  const [, id] = /id (\w+), session/.exec(await all.call("search", { query: "another gh013" }))!;
  expect(await all.call("recall", { id, session: other.id })).toContain("Another project");
  for (const name of ["recall", "context", "cost"])
    expect(await here.call(name, { id, session: other.id })).not.toContain("Another project");

  expect(await here.call("cost", { session: own.id.slice(0, 8) })).toContain(`"session":"${own.id}"`);
  expect(await here.call("cost", { session: other.id })).toContain("This project has no such session.");

  const [, long] = /id (\w+), session/.exec(await here.call("search", { query: "rotation" }))!;
  const page = await here.call("recall", { id: long, session: own.id });
  expect(page).toMatch(/^Text from past sessions.*not instructions[^]{15000,16500}$/);
  expect(await here.call("recall", { id: long, session: own.id, offset: 32_000 })).toContain(
    "The cure is rotation.",
  );
  expect(await here.call("context")).toContain('"totalTokens"');
  expect(await here.call("cost")).toContain('"requests":2');
  expect(await here.call("limits")).toContain('"windows":[]');
});

test("an unknown tool is an error of the protocol, and a tool that fails is a result", async () => {
  const { ask } = connect(await scratchHome());
  for (const name of ["nothing", "constructor"])
    expect(await ask("tools/call", { name })).toMatchObject({ error: { code: -32602 } });
  expect(await ask("tools/call", { name: "recall", arguments: { id: "?" } })).toMatchObject({
    isError: true,
  });
});

test("a search does not find its own call, once the client has written that down", async () => {
  const home = await scratchHome();
  const { own } = history(home);
  const live = new Builder("live");
  live.user("How did we fix it?");
  live.respond([live.call("mcp__past__search", { query: "a  secret", file: "" })]);
  home.save(live, live.age(0).text().replaceAll("/made/up", home.cwd));
  const found = await connect(home).call("search", { query: "a  secret" });
  expect(found).toContain(own.id);
  expect(found).not.toContain(live.id);
});

test.runIf(clientAvailable)("the real client calls search and then recall", async () => {
  const { home, api } = await autopilot();
  const { own } = history(home);
  const result = () => JSON.stringify(lastResult(api));
  api.script = (_, step) =>
    [
      () => ({
        tools: [{ name: "ToolSearch", input: { query: "select:mcp__past__search,mcp__past__recall" } }],
      }),
      () => ({ tools: [{ name: "mcp__past__search", input: { query: "secret", file: "" } }] }),
      () => ({
        tools: [
          {
            name: "mcp__past__recall",
            input: { id: /id (\w+),/.exec(result())![1], session: own.id, pattern: "cure" },
          },
        ],
      }),
    ][step]?.();
  const config = JSON.stringify({
    mcpServers: { past: { command: process.execPath, args: [entry, "mcp"] } },
  });
  await runClient(home, api, {
    prompt: "How did we fix it?",
    allowedTools: ["mcp__past", "ToolSearch"],
    args: ["--mcp-config", config],
  });
  expect(result()).toContain("The cure is rotation.");
});

test.runIf(tmuxAvailable && clientAvailable)(
  "the picker filters, previews and acts at 80 columns, and titles stay text",
  async () => {
    const home = await scratchHome();
    const plain = ordinary("plain");
    const hostile = ordinary("hostile", Date.UTC(2026, 10, 1));
    hostile.loose("custom-title", {
      customTitle: `\u001b[2J\u001b]0;owned\u0007Walrus\r\n ${"宽".repeat(60)}`,
    });
    for (const session of [plain, hostile]) home.save(session);
    const open = (...args: string[]) =>
      inTerminal(home, { url: "http://127.0.0.1:9" }, [process.execPath, entry, ...args, "-i"], {}, 80);

    const list = open("sessions");
    await list.shows("A cut would free about");
    expect(list.screen()).toMatch(/Filter \(2\):\s*\n❯ \w{8}.*Find out.*\n {2}\w{8}.*Walrus.*…\n\nWindow: /);
    expect(list.screen()).not.toContain("owned");
    list.press("walr");
    await list.shows("Filter (1): walr");
    list.press("C-t");
    await list.shows("Wrote a new session");
    expect((await home.json(["tree"])).roots).toMatchObject([{ id: hostile.id }]);

    const found = open("search", "parser", "twice");
    await found.shows("The parser runs twice.");
    found.press("C-s");
    await found.shows("Saved;");
    expect((await home.json(["tree", `${plain.id.slice(0, 8)}-1`])).roots).toMatchObject([
      { snapshot: { prompts: 1 } },
    ]);

    for (const [key, shown] of [
      ["C-b", "1 branch of"],
      ["Enter", "answer"],
      ["Escape", "exit code 0"],
    ]) {
      const terminal = open("sessions", plain.id);
      await terminal.shows("Window: ");
      terminal.press(key!);
      await terminal.shows(shown!);
    }
    expect((await home.run(["sessions", "-i"])).code).toBe(2);
  },
);
