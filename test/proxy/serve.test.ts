import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { readLastAnswerTime } from "../../src/clients/claude-code/last-answer.ts";
import { readToolHistory } from "../../src/clients/claude-code/tool-history.ts";
import { until } from "../support/autopilot.ts";
import { scratchHome, type Home } from "../support/lagan.ts";
import { postMessage, startServe } from "../support/serving.ts";
import { Builder, bulk, uuidOf } from "../support/transcript.ts";
import { scratchApi } from "../support/wire.ts";

const posix = process.platform !== "win32";
const anyPort = ["--port", "0"];
const jsonLines = (text: string) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

describe.runIf(posix)("serve", () => {
  test("says how to use it and what that costs, then gives a line for each request", async () => {
    const home = await scratchHome();
    const api = await scratchApi();
    const upstream = api.url.replace("//", "//me:hunter2@");
    const proxy = await startServe(home, [
      ...anyPort,
      "--upstream",
      upstream,
      "--optimize",
      "--policy",
      "cold",
    ]);
    const session = uuidOf("a session");
    expect((await postMessage(proxy.url, {}, { "x-claude-code-session-id": session })).status).toBe(200);
    await until(() => new RegExp(`^\\d\\d:\\d\\d:\\d\\d ${session.slice(0, 8)} `, "m").test(proxy.output()));
    const { code, stdout, stderr } = await proxy.stop("SIGINT");
    expect(code).toBe(0);
    expect(stdout).toContain(`for ${api.url}, optimising (policy cold).`);
    expect(stdout).toContain(`ANTHROPIC_BASE_URL=${proxy.url} `);
    expect(stdout.replaceAll("\n", " ")).toMatch(
      /Remote Control.*\[1m\].*ATTRIBUTION_HEADER=0.*whole uncut history/,
    );
    expect(stdout + stderr).not.toContain("hunter2");
  });

  test("prints JSON lines, and goes on when nobody reads them", async () => {
    const home = await scratchHome();
    const api = await scratchApi();
    const proxy = await startServe(home, [...anyPort, "--json"], {
      env: { ANTHROPIC_BASE_URL: api.url },
      asChild: true,
    });
    await (await postMessage(proxy.url)).text();
    await until(() => jsonLines(proxy.output()).length > 1);
    expect(jsonLines(proxy.output()).slice(0, 2)).toEqual([
      { url: proxy.url, upstream: api.url, optimizing: false, dashboard: expect.stringContaining(proxy.url) },
      expect.objectContaining({
        kind: "request",
        at: expect.stringMatching(/^\d{4}-/),
        text: expect.any(String),
      }),
    ]);
    proxy.child!.stdout!.destroy();
    for (let i = 0; i < 3; i++) expect(await (await postMessage(proxy.url)).text()).toContain("end_turn");
    expect((await proxy.stop()).code).toBe(0);
  });

  test("takes its port and upstream from the flag, the environment and the config, and never calls itself", async () => {
    const home = await scratchHome();
    const greeting = async (args: string[], env: Record<string, string>) => {
      const proxy = await startServe(home, ["--json", ...args], { env });
      await proxy.stop();
      return { ...jsonLines(proxy.output())[0], port: proxy.port };
    };
    const { url, port } = await greeting([], { LAGAN_PORT: "0" });
    const itself = { LAGAN_PORT: port, ANTHROPIC_BASE_URL: `http://localhost:${port}/` };
    expect(await greeting([], itself)).toMatchObject({ url, upstream: "https://api.anthropic.com" });
    expect(await home.run(["serve", "--upstream", url], { env: itself })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("own address"),
    });
    home.write(
      ".lagan/config.json",
      JSON.stringify({ port: Number(port), upstream: `https://config.invalid` }),
    );
    const env = { ANTHROPIC_BASE_URL: "https://client.invalid" };
    expect(await greeting([], env)).toMatchObject({ url, upstream: "https://config.invalid" });
    const named = { ...env, LAGAN_UPSTREAM: "https://variable.invalid/v1/" };
    expect((await greeting([], named)).upstream).toBe("https://variable.invalid/v1");
    expect((await greeting(["--upstream", "https://flag.invalid"], named)).upstream).toBe(
      "https://flag.invalid",
    );
  });

  test("with no upstream named, does not send another provider's key to Anthropic", async () => {
    const home = await scratchHome();
    const trap = await scratchApi();
    // Should the guard fail, the request still stays on this machine.
    const proxy = await startServe(home, anyPort, { env: { HTTPS_PROXY: trap.url } });
    for (const path of ["/v1/chat/completions", "/v1/responses", "/model/m/invoke"]) {
      const response = await fetch(proxy.url + path, { method: "POST", body: "{}" });
      expect(response.ok).toBe(false);
      expect(await response.text()).toContain("--upstream");
    }
  });

  test("names what is wrong with its options", async () => {
    const home = await scratchHome();
    const api = await scratchApi();
    const cases: [args: string, code: number, message: string][] = [
      ["--port 70000", 2, "0 to 65535"],
      [`--port ${new URL(api.url).port}`, 1, "in use"],
      ["--upstream me:hunter2@example.invalid", 2, "--upstream must be an http or https URL"],
      ["--upstream https://example.invalid/?key=hunter2", 2, "no ? or #"],
      ["--keep 3", 2, "needs --optimize"],
      ["--filter --policy cold", 2, "needs --optimize"],
      ["--drop-tools Read,,Edit", 2, "tool names"],
      ["--drop-tools ToolSearch", 2, "cannot drop ToolSearch"],
      ["--demo", 2, "--demo"],
      ["--unattended --optimize", 3, "--policy"],
      ["--unattended --filter", 3, "--policy"],
    ];
    for (const [args, code, message] of cases) {
      const result = await home.run(["serve", ...args.split(" ")]);
      expect(result, args).toMatchObject({ code, stdout: "", stderr: expect.stringContaining(message) });
      expect(result.stderr).not.toContain("hunter2");
    }
  });
});

function saveHistory(home: Home, sessions: number) {
  for (let i = 0; i < sessions; i++) {
    const session = new Builder(`session ${i}`);
    session.user('Quoted: {"type":"tool_use","id":"x","name":"Quoted"}');
    for (let call = 0; call < 10; call++) session.bash(`echo ${call}`, "ok");
    home.save(session);
  }
  const block = '{"name": "Grep", "input": {}, "id": "toolu_1", "type": "tool_use"}';
  home.write(
    ".claude/projects/other/parent/subagents/agent-1.jsonl",
    `{"type": "assistant", "message": {"content": [${block}]}}\n{"type":"tool_use","id":"cut o`,
  );
}

describe("the user's history", () => {
  test("gives the tools that were called, by subagents too and in any layout", async () => {
    const home = await scratchHome();
    saveHistory(home, 2);
    expect(readToolHistory([dirname(home.projectDir)])).toMatchObject({
      called: new Set(["Bash", "Grep"]),
      sessions: 2,
      calls: 21,
      faults: [],
    });
  });

  test.runIf(posix)("decides which tools are dropped, once there is enough of it", async () => {
    const home = await scratchHome();
    const api = await scratchApi();
    const offered = [
      "Bash",
      "Grep",
      "Quoted",
      "ToolSearch",
      "mcp__lagan__recall",
      "mcp__wiki__find",
      "bash",
      "read",
    ];
    const sentWith = async (...names: string[]) => {
      const proxy = await startServe(home, [...anyPort, "--upstream", api.url, "--drop-tools", ...names]);
      const tools = offered.map((name) => ({ name, input_schema: { type: "object" } }));
      await (
        await postMessage(proxy.url, { tools, messages: [{ role: "user", content: proxy.url }] })
      ).text();
      return { ...(await proxy.stop()), tools: api.requests.at(-1)?.body.tools?.map(({ name }) => name) };
    };
    saveHistory(home, 19);
    expect(await sentWith()).toMatchObject({
      tools: offered,
      stderr: expect.stringContaining("191 calls in 19 sessions"),
    });
    saveHistory(home, 20);
    expect((await sentWith("unused,read")).tools).toEqual([
      "Bash",
      "Grep",
      "ToolSearch",
      "mcp__lagan__recall",
      "bash",
    ]);
  });

  test("gives the time of a session's last answer, and takes no path for an id", async () => {
    const home = await scratchHome();
    const session = new Builder();
    session.user("Go.");
    session.say("Gone.");
    const answeredAt = Date.parse(JSON.parse(session.lines().at(-1)!).timestamp);
    session.user(bulk("a long paste", 3000));
    home.save(session);
    const roots = [join(home.home, "absent"), dirname(home.projectDir)];
    expect(readLastAnswerTime(session.id, roots)).toBe(answeredAt);
    expect(readLastAnswerTime(uuidOf("another"), roots)).toBeUndefined();
    expect(readLastAnswerTime(`./${session.id}`, roots)).toBeUndefined();
  });
});
