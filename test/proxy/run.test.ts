// `lagan run --proxy`, with agents that only note how they were started.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { findEndpoint } from "../../src/clients/claude-code/endpoint.ts";
import { readClaudeSettings } from "../../src/clients/claude-code/settings.ts";
import { scratchHome } from "../support/lagan.ts";
import { fakeAgent } from "../support/serving.ts";

const posix = process.platform !== "win32";
const RELAY = /^http:\/\/127\.0\.0\.1:\d+$/;
const RELAY_V1 = /^http:\/\/127\.0\.0\.1:\d+\/v1$/;
const current = { "--version": "2.1.358 (Claude Code)" };
const baseUrl = (url: string) => JSON.stringify({ env: { ANTHROPIC_BASE_URL: url } });

describe.runIf(posix)("run --proxy", () => {
  test("names what is wrong, and starts nothing", async () => {
    const home = await scratchHome();
    const agent = fakeAgent(home, "claude", current);
    const cases: [args: string, code: number, message: string, env?: Record<string, string>][] = [
      ["codex", 1, '"codex" is not on the PATH'],
      ["--proxy --print claude", 2, "lagan serve"],
      ["--proxy --policy cold claude", 2, "needs --optimize"],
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
    vi.stubEnv("LAGAN_MANAGED_DIR", join(home.home, "managed"));
    onTestFinished(() => void vi.unstubAllEnvs());
    const off = { CLAUDE_CODE_USE_BEDROCK: "0", CLAUDE_CODE_USE_VERTEX: "0" };
    home.write("managed/managed-settings.json", JSON.stringify({ env: off }));
    home.write("managed/managed-settings.d/10-gateway.json", baseUrl("https://corp.invalid"));
    const args = ["--setting-sources", "user", "--settings", baseUrl("https://mine.invalid")];
    const settings = readClaudeSettings(args);
    expect(() => findEndpoint(settings, undefined)).toThrow(
      /10-gateway.json sets ANTHROPIC_BASE_URL.*bypass/,
    );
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
