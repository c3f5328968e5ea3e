// Where lagan says that Claude Code summarises, against what the real client tells a plugin.
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startSimulatedApi } from "../../support/simulated-api/index.ts";
import { read, scratchHome } from "../../support/lagan.ts";
import { clientAvailable, runClient } from "../../support/real-client/index.ts";

interface Case {
  model?: string;
  env?: Record<string, string>;
  settings?: object;
  /** The project's settings, which override the user's. */
  project?: object;
  /** `.claude.json` */
  state?: object;
}

const OPUS = "claude-opus-5-6";
const QUIET = { DISABLE_TELEMETRY: "1" };
const chosen = (autoCompactWindow: unknown, model = OPUS) => ({
  modelSettings: { [model]: { autoCompactWindow } },
});
const served = (window: unknown) => ({ autoCompactWindowsCache: { [OPUS]: window } });

// prettier-ignore
const CASES: [name: string, tokens: number, given: Case][] = [
  ["nothing set", 967_000, {}],
  ["/autocompact 200k", 167_000, { settings: chosen(200_000) }],
  ["the same under the family's name", 167_000, { settings: chosen(200_000, "opus") }],
  ["the same for another model", 967_000, { settings: chosen(200_000, "opus"), model: "claude-opus-5-5" }],
  ["a model's window beside one for all", 267_000, { settings: { ...chosen(300_000), autoCompactWindow: 200_000 } }],
  ["auto beside one for all", 967_000, { settings: { ...chosen("auto"), autoCompactWindow: 200_000 } }],
  ["a project's window over the user's", 467_000, { settings: chosen(200_000), project: { autoCompactWindow: 500_000 } }],
  ["the variable over a setting", 467_000, { settings: chosen(200_000), env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "500000" } }],
  ["a setting that is too small", 967_000, { settings: { autoCompactWindow: 50_000 } }],
  ["DISABLE_TELEMETRY", 367_000, { env: QUIET }],
  ["DO_NOT_TRACK", 367_000, { env: { DO_NOT_TRACK: "1" } }],
  ["DO_NOT_TRACK=0", 967_000, { env: { DO_NOT_TRACK: "0" } }],
  ["DISABLE_GROWTHBOOK, on Fable", 367_000, { env: { DISABLE_GROWTHBOOK: "1" }, model: "claude-fable-5-2" }],
  ["no nonessential traffic, on Sonnet", 367_000, { env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" }, model: "claude-sonnet-5-6" }],
  ["the server's window", 267_000, { state: served(300_000) }],
  ["the server's window, without flags", 567_000, { state: served({ default: 600_000 }), env: QUIET }],
  ["a setting over the server's window", 467_000, { state: served(300_000), settings: chosen(500_000) }],
  ["Opus 4.6", 167_000, { model: "claude-opus-4-6" }],
  ["Sonnet 4.6", 167_000, { model: "claude-sonnet-4-6" }],
  ["Opus 4.6 with a larger setting", 167_000, { model: "claude-opus-4-6", settings: { autoCompactWindow: 500_000 } }],
  ["Opus 4.6 with [1m]", 967_000, { model: "claude-opus-4-6[1m]" }],
  ["Opus 4.6 with [1m], without flags", 967_000, { model: "claude-opus-4-6[1m]", env: QUIET }],
  ["Sonnet 4.5 with [1m]", 967_000, { model: "claude-sonnet-4-5[1m]" }],
  ["no 1M window, and a smaller one chosen", 117_000, { settings: chosen(150_000), env: { CLAUDE_CODE_DISABLE_1M_CONTEXT: "1" } }],
  ["short replies", 979_000, { env: { CLAUDE_CODE_MAX_OUTPUT_TOKENS: "8000" } }],
  ["another maker's model", 467_000, { model: "kimi-k3", env: { ...QUIET, CLAUDE_CODE_MAX_CONTEXT_TOKENS: "500000" } }],
];

const reporter = (file: string) => `export function register(on) {
  on("turn.complete", async ($, event, next) => {
    const { context } = await $.session.usage({ breakdown: "summary" });
    await $.fs.write(${JSON.stringify(file)}, String(context.breakdown.autoCompactThreshold));
    return next(event);
  });
}`;

/** Runs one prompt in the real client. `reportedTokens` is its threshold, as it tells a plugin. */
async function session({ model = OPUS, env, settings, project, state }: Case) {
  const home = await scratchHome();
  const api = await startSimulatedApi({
    script: [{ text: "Hello." }, { text: "Again." }, { text: "Done." }],
  });
  onTestFinished(() => api.close());
  home.write(".claude/settings.json", JSON.stringify(settings ?? {}));
  home.write("../project/.claude/settings.json", JSON.stringify(project ?? {}));
  home.write(".claude.json", JSON.stringify(state ?? {}));
  const reported = join(home.cwd, "threshold.txt");
  home.write("reporter/.claude-plugin/plugin.json", JSON.stringify({ name: "reporter" }));
  home.write("reporter/hooks/hooks.json", JSON.stringify({ modules: ["./register.js"] }));
  home.write("reporter/hooks/register.js", reporter(reported));
  const options = {
    prompt: "Hello.",
    model,
    args: ["--plugin-dir", join(home.home, "reporter")],
    env: {
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: undefined,
      CLAUDE_CODE_AUTO_COMPACT_WINDOW: undefined,
      ...env,
    },
  };
  const { sessionId, transcriptPath } = await runClient(home, api, options);
  const stdin = JSON.stringify({ transcript_path: transcriptPath, model: { id: model } });
  return {
    reportedTokens: Number(read(reported)),
    context: (await home.json(["context", sessionId], { env })).summaryAtTokens,
    statusLine: (await home.json(["statusline"], { env, stdin })).summaryAtTokens,
  };
}

describe.skipIf(!clientAvailable)("the client's threshold", () => {
  test.for(CASES)("with %s is %d", async ([, tokens, given]) => {
    expect(await session(given)).toEqual({ reportedTokens: tokens, context: tokens, statusLine: tokens });
  });

  // The plugin applies the percentage itself, and would do so twice if the client began to.
  test.for([{}, { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "1000000" }] as Record<string, string>[])(
    "is reported without the user's percentage, beside %j",
    async (env) => {
      expect(await session({ env: { ...env, CLAUDE_AUTOCOMPACT_PCT_OVERRIDE: "50" } })).toEqual({
        reportedTokens: 967_000,
        context: 490_000,
        statusLine: 490_000,
      });
    },
  );
});
