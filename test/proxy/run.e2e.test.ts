import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { otherAgent } from "../support/real-client/binary.ts";
import { clientAvailable, clientEnv, runClient } from "../support/real-client/index.ts";
import { autopilot, coldSession, pathWithClient, sent, until } from "../support/autopilot.ts";
import { filesUnder, read, scratchHome, startLagan } from "../support/lagan.ts";
import { LAST_WORDS, responsesMock } from "../support/responses-mock.ts";
import { fakeAgent, pathWith } from "../support/serving.ts";
import { pointerIds } from "../support/transcript.ts";
import { scratchApi, sentOfType } from "../support/wire.ts";

const posix = process.platform !== "win32";
const RELAY = /^http:\/\/127\.0\.0\.1:\d+$/;
const current = { "--version": "2.1.358 (Claude Code)" };
const baseUrl = (url: string) => JSON.stringify({ env: { ANTHROPIC_BASE_URL: url } });

test.runIf(posix)(
  "run --proxy passes arguments, signals and the exit code through, and warns if nothing used the proxy",
  async () => {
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
  },
);

describe.runIf(posix && clientAvailable)("run --proxy claude", () => {
  test("sends the same tools and betas as the client alone, and says what is switched off", async () => {
    const home = await scratchHome();
    const api = await scratchApi();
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
    const home = await scratchHome();
    const gateway = await scratchApi();
    const shell = await scratchApi();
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
    // The proxy finds nothing to cut, so any pointer but the prompt's would be the plugin's.
    const args = [
      "--optimize",
      "--keep",
      "100",
      "claude",
      "-p",
      `I am back. What was ${write.input.content}?`,
      "--resume",
      resume,
      "--allowedTools",
      "Write",
    ];
    const { code } = await home.spawn(["run", ...args], {
      env: { ...clientEnv(home, api), PATH: pathWithClient(home) },
    });
    expect(code).toBe(0);
    expect(pointerIds(sent(api.mainRequests[before]))).toEqual([id]);
    expect(
      sentOfType(api.mainRequests.at(-1)!, "tool_result")
        .slice(-2)
        .map((block) => JSON.stringify(block)),
    ).toEqual([
      expect.stringMatching(/big\d line 2\b/),
      expect.stringContaining("is not content or a command"),
    ]);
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
    const api = await responsesMock(({ results }) => ({
      tools:
        results.length > 0
          ? []
          : [{ name: "exec_command", input: { cmd: "echo $((6 * 7))x", login: false } }],
    }));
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
  const home = await scratchHome();
  const api = await scratchApi();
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
