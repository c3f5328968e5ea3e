// The real Codex, pi and opencode, each in a throwaway home, against a mock of one provider.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { otherAgent } from "./binary.ts";
import { startSimulatedApi } from "../simulated-api/index.ts";
import { entry, scratchHome } from "../lagan.ts";
import { responsesMock, type MockReply } from "../responses-mock.ts";
import { bulk } from "../transcript.ts";

export type Name = "codex" | "pi" | "opencode" | "opencode2";
export type Provider = "openai" | "anthropic";

const binaries = Object.fromEntries(
  ["codex", "pi", "opencode", "opencode2", "node"].map((name) => [name, otherAgent(name)]),
);
export const available =
  process.platform !== "win32" && Object.values(binaries).every((each) => each.available);

/** One request of the conversation, in the same terms for both providers. */
export interface Seen {
  sent: string;
  error: string | undefined;
  /** Titles are in no client's files. */
  isTitle: boolean;
  isSummary: boolean;
  /** opencode 2 keeps its cache warm by asking for one word. */
  isRefresh: boolean;
  usd: number;
  usage: { input: number; write: number; read: number; output: number } | undefined;
}

type Step = MockReply | ((sent: string) => MockReply);

const SUMMARY_START = "## Objective\nStudy the files.\n\n## Next Move\n";
/** The medians of real sessions. opencode is given pi's, whose form it shares. */
const SUMMARY_CHARS = { codex: 9600, pi: 4500, opencode: 4500, opencode2: 4500 };
const summaryOf = (chars: number) =>
  SUMMARY_START.padEnd(chars, "- A file was read, and then a test was run on it.\n");
/** gpt-5.5's, in dollars for a million tokens. */
const OPENAI_PRICES = { input: 5, read: 0.5, output: 30 };

/** Codex's next request ends with the summary itself. */
function asksForSummary({ tools }: { tools?: object[] }, history: object[]) {
  const last = JSON.stringify(history.findLast((item) => !("output_config" in item)));
  const hasTools = tools?.length || JSON.stringify(history[0]).includes('"additional_tools"');
  const isAfterOne = hasTools && last.includes(JSON.stringify(SUMMARY_START).slice(1, -1));
  return /summar|compaction_trigger/i.test(last) && !isAfterOne;
}

const isRefresh = (history: object[]) => JSON.stringify(history.at(-1)).includes("keep-alive");

async function provide(provider: Provider, summaryChars: number, next: (sent: string) => MockReply) {
  const isTitle = (body: { tools?: object[] }) =>
    !body.tools?.length && /title/i.test(JSON.stringify(body).slice(0, 1500));
  let wasSummary = false;
  const answer = (body: { tools?: object[] }, history: object[]): MockReply => {
    if (isTitle(body)) return { text: "A title" };
    if (isRefresh(history)) return { text: "OK" };
    // pi asks a second time, for the start of a turn that it splits. The real size is of both answers together.
    const chars = wasSummary ? 0 : summaryChars;
    wasSummary = asksForSummary(body, history);
    return wasSummary ? { text: summaryOf(chars) } : next(JSON.stringify(history));
  };
  if (provider === "openai") {
    const api = await responsesMock(({ body }) => answer(body, body.input));
    const seen = (): Seen[] =>
      api.requests.map(({ body, error, usage }) => ({
        sent: JSON.stringify(body.input),
        error,
        isTitle: isTitle(body),
        isSummary: asksForSummary(body, body.input),
        isRefresh: isRefresh(body.input),
        usd: usage
          ? (usage.input * OPENAI_PRICES.input +
              usage.read * OPENAI_PRICES.read +
              usage.output * OPENAI_PRICES.output) /
            1e6
          : 0,
        usage: usage && { ...usage, write: 0 },
      }));
    return { url: api.url, seen, wait: api.expireCache };
  }
  const api = await startSimulatedApi({
    // pi refreshes its cache by sending a request again, for one token.
    script: ({ body }) =>
      body.max_tokens === 1 ? { text: "." } : { thinking: "Hm.", ...answer(body, body.messages) },
  });
  onTestFinished(() => api.close());
  const seen = (): Seen[] =>
    api.requests.map(({ body, error, usage, usd }) => ({
      sent: JSON.stringify(body.messages),
      error,
      usd,
      isSummary: asksForSummary(body, body.messages),
      isRefresh: isRefresh(body.messages),
      isTitle: isTitle(body),
      usage: usage && {
        input: usage.input_tokens,
        write: usage.cache_creation_input_tokens,
        read: usage.cache_read_input_tokens,
        output: usage.output_tokens,
      },
    }));
  return { url: api.url, seen, wait: (ms: number) => api.clock.advance(ms) };
}

export async function stage(
  name: Name,
  provider: Provider,
  model = provider === "openai" ? "gpt-5.5" : "claude-sonnet-4-6",
) {
  const home = await scratchHome();
  let script: Step[] = [];
  const api = await provide(provider, SUMMARY_CHARS[name], (sent) => {
    const step = script.shift() ?? { text: "Done." };
    return typeof step === "function" ? step(sent) : step;
  });
  const client = name === "opencode2" ? "opencode" : name;
  const bin = join(home.home, "bin");
  mkdirSync(bin);
  symlinkSync(binaries[name]!.path(), join(bin, client));
  symlinkSync(binaries.node!.path(), join(bin, "node"));
  symlinkSync(entry, join(bin, "lagan"));
  Object.assign(home.env, {
    PATH: bin + delimiter + home.env.PATH,
    // Whatever else a client would call ends at the mock, which opens no tunnels.
    HTTPS_PROXY: api.url,
    MOCK_KEY: "dummy",
    PI_OFFLINE: "1",
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_AUTOUPDATE: "1",
    npm_config_offline: "true",
  });
  const v1 = `${api.url}/v1`;
  const settings = {
    codex: () =>
      home.write(
        ".codex/config.toml",
        `model = "${model}"\nmodel_provider = "mock"\nanalytics.enabled = false\nfeatures.plugins = false\ncheck_for_update_on_startup = false\n` +
          `sandbox_mode = "danger-full-access"\n\n[model_providers.mock]\nname = "Mock"\nbase_url = "${v1}"\nenv_key = "MOCK_KEY"\nsupports_websockets = false\n`,
      ),
    pi: () =>
      home.write(
        ".pi/agent/models.json",
        JSON.stringify({
          providers: { [provider]: { baseUrl: provider === "openai" ? v1 : api.url, apiKey: "dummy" } },
        }),
      ),
    opencode: () =>
      home.write(
        ".config/opencode/opencode.json",
        JSON.stringify({
          $schema: "https://opencode.ai/config.json",
          model: `${provider}/${model}`,
          provider: { [provider]: { options: { baseURL: v1, apiKey: "dummy" } } },
        }),
      ),
  }[client]();

  async function exec(...[command, ...args]: string[]) {
    const child = spawn(command!, args, {
      env: home.env,
      cwd: home.cwd,
      stdio: ["ignore", "pipe", "pipe"],
      timeout: 200_000,
    });
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { code, stdout, stderr };
  }
  async function succeed(...command: string[]) {
    const { code, stdout, stderr } = await exec(...command);
    expect(code, stderr.slice(-1000) + stdout.slice(-500)).toBe(0);
    return stdout;
  }
  const argsFor = (prompt: string, { resume, fork }: { resume?: string; fork?: string }) =>
    ({
      codex: [
        "exec",
        "--skip-git-repo-check",
        ...(resume ? ["resume", resume] : fork ? ["fork", fork] : []),
        prompt,
      ],
      pi: [
        "-p",
        "--model",
        `${provider}/${model}`,
        ...(resume ? ["--session", resume] : fork ? ["--fork", fork] : []),
        prompt,
      ],
      opencode: [
        "run",
        ...(name === "opencode2" ? ["--standalone"] : []),
        ...(resume || fork ? ["-s", (resume ?? fork)!] : []),
        ...(fork ? ["--fork"] : []),
        prompt,
      ],
    })[client];

  const shell = (command: string): MockReply => ({
    tools: [
      client !== "codex"
        ? { name: name === "opencode2" ? "shell" : "bash", input: { command } }
        : model === "gpt-5.5"
          ? { name: "exec_command", input: { cmd: command, login: false } }
          : {
              name: "exec",
              input: `text((await tools.exec_command(${JSON.stringify({ cmd: command, login: false })})).output)`,
            },
    ],
  });
  let files = 0;
  return {
    home,
    client,
    settings,
    ...api,
    exec,
    succeed,
    shell,
    /** Has the client summarise a window of about this size. */
    summariseAt(tokens: number) {
      const own = readFileSync(settings, "utf8");
      if (client === "codex")
        return writeFileSync(settings, `model_auto_compact_token_limit = ${tokens}\n${own}`);
      if (client === "pi") {
        const window = provider === "openai" ? 272_000 : 1_000_000;
        const compaction = { reserveTokens: window - tokens, keepRecentTokens: Math.round(tokens / 6) };
        return void home.write(".pi/agent/settings.json", JSON.stringify({ compaction }));
      }
      const config = JSON.parse(own);
      const context = tokens + 12_000;
      config.provider[provider].models = { [model]: { limit: { context, input: context, output: 4000 } } };
      writeFileSync(settings, JSON.stringify(config));
    },
    /** Calls whose results have about 38 characters in each line. */
    reads: (count: number, lines = 240) =>
      Array.from({ length: count }, () => {
        writeFileSync(join(home.cwd, `big${++files}`), bulk(`big${files}`, lines));
        return shell(`cat big${files}`);
      }),
    /** Runs one prompt to its end. `via` goes before the client's name. */
    turn(
      prompt: string,
      steps: Step[],
      options: { resume?: string; fork?: string; via?: string[]; before?: string[] } = {},
    ) {
      script = [...steps];
      return succeed(...(options.via ?? []), client, ...(options.before ?? []), ...argsFor(prompt, options));
    },
    /** lagan on the Node that reads opencode's database. */
    json: async (...args: string[]) => JSON.parse(await succeed("lagan", "--json", ...args)),
  };
}

export type Stage = Awaited<ReturnType<typeof stage>>;
