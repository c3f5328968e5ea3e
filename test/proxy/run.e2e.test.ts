import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { endpointOf } from "../../src/clients/claude-code/endpoint.ts";
import { readClaudeSettings } from "../../src/clients/claude-code/settings.ts";
import { otherAgent } from "../client/binary.ts";
import { clientAvailable, clientEnv, runClient } from "../client/index.ts";
import { autopilot, coldSession, pathWithClient, pointersIn, sent, until } from "../support/autopilot.ts";
import { filesUnder, read, scratchHome, startLagan } from "../support/lagan.ts";
import { LAST_WORDS, responsesMock } from "../support/responses-mock.ts";
import { fakeAgent, pathWith } from "../support/serving.ts";
import { pointerIds } from "../support/transcript.ts";
import { scratchApi, sentOfType } from "../support/wire.ts";

const posix = process.platform !== "win32";
const RELAY = /^http:\/\/127\.0\.0\.1:\d+$/;
const RELAY_V1 = /^http:\/\/127\.0\.0\.1:\d+\/v1$/;
const current = { "--version": "2.1.358 (Claude Code)" };
const baseUrl = (url: string) => JSON.stringify({ env: { ANTHROPIC_BASE_URL: url } });

describe.runIf(posix)("run --proxy", () => {
  test("passes arguments, signals and the exit code through, and warns if nothing used the proxy", async () => {
    const home = await scratchHome();
    const body =
      'process.on("SIGTERM", () => process.exit(42)); fs.writeFileSync("ready", ""); setInterval(() => {}, 1000);';
    const agent = fakeAgent(home, "claude", current, body);
    const args = [
      "run",
      "--home",
      "codex",
      "--drop-tools",
      "claude",
      "--filter",
      "opencode",
      "--",
      "--settings",
      "x",
    ];
    const { child, done } = startLagan(home, args, { env: { PATH: agent.PATH, no_proxy: "corp.invalid" } });
    await until(() => existsSync(join(home.cwd, "ready")));
    child.kill("SIGTERM");
    const { code, stdout, stderr } = await done;
    expect({ code, stdout }).toEqual({ code: 42, stdout: "" });
    expect(stderr).toMatch(/reaches https:\/\/api.anthropic.com [^]*warning: No request came through/);
    expect(stderr).not.toContain("ATTRIBUTION");
    const [flag, settings, ...rest] = agent.started().args;
    expect([flag, ...rest]).toEqual(["--settings", ...args.slice(5)]);
    const { env } = JSON.parse(settings!);
    expect(env).toEqual({
      ANTHROPIC_BASE_URL: expect.stringMatching(RELAY),
      ENABLE_TOOL_SEARCH: "true",
      CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING: "1",
      CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1",
      NO_PROXY: "corp.invalid,127.0.0.1",
      no_proxy: "corp.invalid,127.0.0.1",
    });
    expect(agent.started().env).toMatchObject(env);
    expect(filesUnder(join(home.home, ".claude"))).toEqual([]);
  });

  test("names what is wrong, and starts nothing", async () => {
    const home = await scratchHome();
    const agent = fakeAgent(home, "claude", current);
    const cases: [args: string, code: number, message: string, env?: Record<string, string>][] = [
      ["codex", 2, "lagan run --proxy codex"],
      ["--proxy --print claude", 2, "lagan serve"],
      ["--proxy --policy cold claude", 2, "needs --optimize"],
      ["--optimize --no-shorten claude", 2, "the plugin's"],
      ["--no-bodies claude", 2, "needs --proxy"],
      ["--proxy --unattended claude", 3, "launches no session"],
      ["--proxy claude --settings absent.json", 1, "Cannot read absent.json"],
      [
        "--proxy claude",
        1,
        "ANTHROPIC_BASE_URL in the environment must be",
        { ANTHROPIC_BASE_URL: "gateway" },
      ],
      ["--proxy claude", 3, "AWS_BEARER_TOKEN_BEDROCK", { CLAUDE_CODE_USE_BEDROCK: "1" }],
      ["--proxy claude", 3, "CLAUDE_CODE_USE_FOUNDRY", { CLAUDE_CODE_USE_FOUNDRY: "1" }],
      ["--proxy codex --oss", 3, "bypass"],
      ["--proxy codex -c model_provider=ollama", 3, 'provider "ollama"'],
      ["--proxy --upstream https://a.invalid opencode", 2, "baseURL"],
      ["--proxy opencode", 1, '"opencode" is not on the PATH'],
    ];
    for (const [args, code, message, env] of cases)
      expect(await agent.run(args.split(" "), { ...env, PATH: join(home.home, "bin") }), args).toMatchObject({
        code,
        stderr: expect.stringContaining(message),
      });
    expect(agent.started).toThrow("ENOENT");
  });

  test("chains to the base URL that Claude Code would use, and leaves the user's choices alone", async () => {
    const home = await scratchHome();
    const agent = fakeAgent(home, "claude", current);
    const env = { ANTHROPIC_BASE_URL: "https://shell.invalid", ENABLE_TOOL_SEARCH: "false" };
    const upstream = async (...args: string[]) =>
      /reaches https:\/\/(\w+)/.exec((await agent.run(["--proxy", "claude", ...args], env)).stderr)?.[1];
    expect(await upstream()).toBe("shell");
    expect(agent.started().env.ENABLE_TOOL_SEARCH).toBe("false");
    expect(agent.started().env).not.toHaveProperty("CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING");
    mkdirSync(join(home.cwd, ".claude"));
    for (const [name, file] of Object.entries({
      state: join(home.home, ".claude.json"),
      user: join(home.home, ".claude", "settings.json"),
      project: join(home.cwd, ".claude", "settings.json"),
      local: join(home.cwd, ".claude", "settings.local.json"),
    })) {
      writeFileSync(file, `\ufeff${baseUrl(`https://${name}.invalid`)}`);
      expect(await upstream()).toBe(name);
    }
    expect(await upstream("--setting-sources", "user")).toBe("user");
    expect(await upstream(`--settings=${baseUrl("https://flag.invalid")}`)).toBe("flag");
    writeFileSync(join(home.home, ".claude.json"), '{"env": {');
    expect((await agent.run(["--proxy", "claude"], env)).stderr).toContain("not valid JSON");
  });

  test("routes Bedrock and Vertex through their own variables", async () => {
    const home = await scratchHome();
    const agent = fakeAgent(home, "claude", current);
    const bedrock = {
      CLAUDE_CODE_USE_BEDROCK: "1",
      AWS_BEARER_TOKEN_BEDROCK: "dummy",
      AWS_REGION: "eu-west-1",
    };
    expect((await agent.run(["--proxy", "claude"], bedrock)).stderr).toContain(
      "https://bedrock-runtime.eu-west-1.amazonaws.com ",
    );
    expect(agent.started().env.ANTHROPIC_BEDROCK_BASE_URL).toMatch(RELAY);
    const vertex = { CLAUDE_CODE_USE_VERTEX: "1", CLOUD_ML_REGION: "europe-west1" };
    expect((await agent.run(["--proxy", "claude"], vertex)).stderr).toContain(
      "https://europe-west1-aiplatform.googleapis.com/v1 ",
    );
    expect(agent.started().env.ANTHROPIC_VERTEX_BASE_URL).toMatch(RELAY_V1);
  });

  test("refuses to start when a managed setting would bypass the proxy", async () => {
    const home = await scratchHome();
    vi.stubEnv("CLAUDE_CONFIG_DIR", join(home.home, ".claude"));
    onTestFinished(() => void vi.unstubAllEnvs());
    const off = { CLAUDE_CODE_USE_BEDROCK: "0", CLAUDE_CODE_USE_VERTEX: "0" };
    home.write("managed/managed-settings.json", JSON.stringify({ env: off }));
    home.write("managed/managed-settings.d/10-gateway.json", baseUrl("https://corp.invalid"));
    const args = ["--setting-sources", "user", "--settings", baseUrl("https://mine.invalid")];
    const settings = readClaudeSettings(args, join(home.home, "managed"));
    expect(() => endpointOf(settings, undefined)).toThrow(/10-gateway.json sets ANTHROPIC_BASE_URL.*bypass/);
  });

  test("runs a client without function hooks, and without the plugin", async () => {
    const agent = fakeAgent(await scratchHome(), "claude", { "--version": "2.1.99 (Claude Code)" });
    expect(await agent.run(["--optimize", "claude"])).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/cannot load the plugin[^]*whole uncut history/),
    });
    expect(agent.started().args).not.toContain("--plugin-dir");
  });

  test("chains to Codex's login, profile or overrides", async () => {
    const home = await scratchHome();
    const agent = fakeAgent(home, "codex", { "login status": "Logged in using ChatGPT" });
    const upstream = async (args: string[], env?: Record<string, string>) =>
      /reaches (\S+)/.exec((await agent.run(["--proxy", "codex", ...args], env)).stderr)?.[1];
    expect(await upstream([], { OPENAI_BASE_URL: "https://other.invalid" })).toBe(
      "https://chatgpt.com/backend-api/codex",
    );
    expect(await upstream(["exec"], { CODEX_API_KEY: "dummy" })).toBe("https://api.openai.com/v1");
    home.write(
      ".codex/config.toml",
      '[model_providers.work]\nname = "Work"\nbase_url = "https://work.invalid/t0ken/v1"',
    );
    home.write(".codex/day.config.toml", 'model_provider = "work"');
    expect(await upstream(["-p", "day"])).toBe("https://work.invalid/t0ken/v1");
    expect(agent.started().args.join(" ")).toMatch(
      /model_providers\.work\.base_url="http:\/\/127\.0\.0\.1:\d+\/v1"/,
    );
    home.write(".codex/config.toml", 'model = "m"\ntoken = hunter2');
    expect((await agent.run(["--proxy", "codex"])).stderr).toMatch(
      /config.toml:2: this is not valid TOML.\n$/,
    );
  });

  test("gives each of opencode's providers a relay, and keeps the user's inline config", async () => {
    const provider = {
      local: { options: { baseURL: "https://local.invalid/v1" } },
      masked: { options: { baseURL: "***" } },
    };
    const agent = fakeAgent(await scratchHome(), "opencode", {
      "debug config": JSON.stringify({ provider }),
      models: "deepseek/a\ndeepseek/b\nlocal/c\nmasked/d\nother/e",
    });
    const own = '{"model": "local/c", "provider": {"local": {"options": {"timeout": 5}}}} // mine';
    const { stderr } = await agent.run(["--proxy", "opencode"], { OPENCODE_CONFIG_CONTENT: own });
    expect(stderr).toMatch(
      /reaches https:\/\/api.deepseek.com, https:\/\/local.invalid\/v1 [^]*bypass.*: masked, other\./,
    );
    expect(JSON.parse(agent.started().env.OPENCODE_CONFIG_CONTENT!)).toEqual({
      model: "local/c",
      provider: {
        deepseek: { options: { baseURL: expect.stringMatching(RELAY) } },
        local: { options: { timeout: 5, baseURL: expect.stringMatching(RELAY_V1) } },
      },
    });
  });
});

describe.runIf(posix && clientAvailable)("run --proxy claude", () => {
  test("sends the same tools and betas as the client alone, and says what is switched off", async () => {
    const [home, api] = [await scratchHome(), await scratchApi()];
    await runClient(home, api, { prompt: "Hello.", allowedTools: [] });
    const env = { ...clientEnv(home, api), PATH: pathWithClient(home) };
    const { code, stdout, stderr } = await home.spawn(["run", "--proxy", "claude", "-p", "Hello."], { env });
    expect({ code, stdout }).toEqual({ code: 0, stdout: "Done.\n" });
    const [direct, proxied] = api.mainRequests.map(({ headers, body }) => [
      headers["anthropic-beta"],
      body.tools,
    ]);
    expect(proxied).toEqual(direct);
    expect(JSON.stringify(proxied)).toContain('"ToolSearch"');
    expect(stderr).toMatch(
      /Remote Control.*\[1m\].*"lagan run claude".*no proxy[^]*ATTRIBUTION_HEADER=0[^]*lagan: 1 request, 0 cuts/,
    );
  });

  test("is not bypassed by a base URL in the settings, and keeps the user's --settings in force", async () => {
    const [home, gateway, shell] = [await scratchHome(), await scratchApi(), await scratchApi()];
    const userSettings = home.write(".claude/settings.json", baseUrl(`${gateway.url}/team`));
    const own = {
      env: { ANTHROPIC_CUSTOM_HEADERS: "x-team: hunter2" },
      permissions: { deny: ["Read(/private.txt)"] },
    };
    const ownFile = home.write("team/settings.json", JSON.stringify(own));
    gateway.script = [
      { tools: [{ name: "Read", input: { file_path: home.write("team/private.txt", "Private.") } }] },
    ];
    const { stderr } = await home.spawn(
      ["run", "--proxy", "claude", "-p", "Go.", "--settings", ownFile, "--allowedTools", "Read"],
      {
        env: { ...clientEnv(home, shell), PATH: pathWithClient(home) },
      },
    );
    expect(stderr).toContain("lagan: 2 requests");
    expect(shell.requests).toEqual([]);
    const last = gateway.mainRequests.at(-1);
    expect(last).toMatchObject({ url: "/team/v1/messages?beta=true", headers: { "x-team": "hunter2" } });
    expect(sent(last)).toContain("denied");
    expect([read(userSettings), read(ownFile)]).toEqual([
      baseUrl(`${gateway.url}/team`),
      JSON.stringify(own),
    ]);
    expect(filesUnder(join(home.store, "launches"))).toEqual([]);
  });

  test("loads a plugin that recalls and guards writes, and leaves the cutting to the proxy", async () => {
    const pilot = await autopilot();
    const { home, api } = pilot;
    const resume = await coldSession(pilot);
    await home.json(["trim", resume, "--out", join(home.home, "fork.jsonl")]);
    const [id] = pointerIds(read(join(home.home, "fork.jsonl")));
    const write = {
      name: "Write",
      input: { file_path: join(home.cwd, "out.txt"), content: `[lagan:${id} cat big0]` },
    };
    api.script = [{ tools: [{ name: "mcp__lagan__recall", input: { id, lines: "2" } }] }, { tools: [write] }];
    const before = api.mainRequests.length;
    // The proxy finds nothing to cut, so any pointer would be the plugin's.
    const args = [
      "--optimize",
      "--keep",
      "100",
      "claude",
      "-p",
      "I am back.",
      "--resume",
      resume,
      "--allowedTools",
      "Write",
    ];
    const { code } = await home.spawn(["run", ...args], {
      env: { ...clientEnv(home, api), PATH: pathWithClient(home) },
    });
    expect(code).toBe(0);
    expect(pointersIn(api.mainRequests[before])).toBe(0);
    expect(
      sentOfType(api.mainRequests.at(-1)!, "tool_result")
        .slice(-2)
        .map((block) => JSON.stringify(block)),
    ).toEqual([expect.stringMatching(/big\d line 2\b/), expect.stringContaining("That is a lagan pointer")]);
    expect(existsSync(write.input.file_path)).toBe(false);
  });
});

/** Whatever else an agent would call ends at the mock, which opens no tunnels. */
const keptAtHome = (api: { url: string }) => ({ HTTPS_PROXY: api.url });

const codex = otherAgent("codex");

test.runIf(posix && codex.available).for(["built-in", "user's own"])(
  "the real Codex completes a tool round with its %s provider",
  async (provider) => {
    const home = await scratchHome();
    const api = await responsesMock({
      name: "exec_command",
      input: { cmd: "echo $((6 * 7))x", login: false },
    });
    const chosen =
      provider === "built-in"
        ? `openai_base_url = "${api.url}/team/v1"`
        : `[model_providers.team]\nname = "Team"\nbase_url = "${api.url}/team/v1"\nenv_key = "CODEX_API_KEY"`;
    const quiet = "analytics.enabled = false\nfeatures.plugins = false\ncheck_for_update_on_startup = false";
    home.write(".codex/config.toml", `model = "gpt-5.5"\n${quiet}\n${chosen}`);
    const override = provider === "built-in" ? [] : ["-c", "model_provider=team"];
    // Codex's own sandbox needs kernel features that a container may lack.
    const args = ["exec", ...override, "--skip-git-repo-check", "--sandbox", "danger-full-access", "Go."];
    const { code, stdout, stderr } = await home.spawn(["run", "--proxy", "codex", ...args], {
      env: { PATH: pathWith(home, "codex", codex.path()), CODEX_API_KEY: "dummy", ...keptAtHome(api) },
    });
    expect({ code, stdout }, stderr).toEqual({ code: 0, stdout: `${LAST_WORDS}\n` });
    expect(stderr).toContain("lagan: 2 requests");
    // A session can be resumed only where its provider exists.
    expect(stderr).toMatch(/^provider: (?:openai|team)$/m);
    expect(api.upgrades).toEqual([]);
    expect(api.requests.at(-1)).toMatchObject({
      url: "/team/v1/responses",
      headers: { authorization: "Bearer dummy" },
      results: [expect.stringContaining("42x")],
    });
  },
);

const opencode = otherAgent("opencode");

test.runIf(posix && opencode.available)("the real opencode completes a tool round", async () => {
  const [home, api] = [await scratchHome(), await scratchApi()];
  api.script = ({ body }) =>
    body.tools?.length && body.messages.length === 1
      ? { tools: [{ name: "bash", input: { command: "echo $((6 * 7))x" } }] }
      : { text: LAST_WORDS };
  const anthropic = { options: { baseURL: `${api.url}/team/v1`, apiKey: "dummy" } };
  const config = {
    model: "anthropic/claude-sonnet-4-6",
    enabled_providers: ["anthropic"],
    provider: { anthropic },
  };
  writeFileSync(join(home.cwd, "opencode.json"), JSON.stringify(config));
  const env = {
    PATH: pathWith(home, "opencode", opencode.path()),
    ...keptAtHome(api),
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_AUTOUPDATE: "1",
    // It would install its plugin package in the background.
    npm_config_offline: "true",
  };
  const { code, stdout, stderr } = await home.spawn(
    ["run", "--proxy", "opencode", "run", "--title", "A round", "Go."],
    { env },
  );
  expect({ code, stdout }, stderr).toEqual({ code: 0, stdout: `${LAST_WORDS}\n` });
  expect(stderr).toContain("lagan: 2 requests");
  expect(api.requests.at(-1)?.url).toBe("/team/v1/messages");
  expect(sent(api.requests.at(-1))).toContain("42x");
});
