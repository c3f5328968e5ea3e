// Codex is pointed at the proxy with `-c`. Its provider only gets another base URL: a session remembers
// its provider, and could not be resumed without lagan if that were one of lagan's own.
import { LaganError } from "../../base/errors.ts";
import { asArray, asObject, asString } from "../../base/json.ts";
import { loopbackExempt, type Launcher, type LaunchRequest, type LaunchPlan } from "../launcher.ts";
import { findFlags, beforeDoubleDash } from "../../base/arguments.ts";
import { parseBaseUrl } from "../../wire/base-url.ts";
import { OVERRIDE_FLAGS, readCodexSettings, serverSettings, type CodexSettings } from "./config.ts";
import { HOOK_SETTING, isGuardHook } from "./hook.ts";
import { captureOutput } from "../../system/programs.ts";

const BUILT_IN = "openai";
/** With these, the model is called by something other than the configured provider. */
const ELSEWHERE = /^--(?:oss|remote|cloud)(?==|$)/;
const OWN_HOOKS = /^\s*hooks(?:\.PreToolUse)?\s*=/;
const UNREVIEWED =
  'The pointer guard is a hook, which Codex runs only once you trust it. It asks when "lagan run codex" opens its screen.';

function usesChatGpt(args: readonly string[]): boolean {
  // Only `codex exec` prefers this key to the login.
  if (process.env.CODEX_API_KEY && beforeDoubleDash(args).some((arg) => arg === "exec" || arg === "e"))
    return false;
  const { stdout, stderr } = captureOutput("codex", ["login", "status"]);
  return /^Logged in using ChatGPT/m.test(`${stdout}\n${stderr}`);
}

/** Codex ignores OPENAI_BASE_URL, so its login must not be sent there. */
function providerUrl(setting: CodexSettings, provider: string, args: readonly string[]): URL {
  const keys = provider === BUILT_IN ? ["openai_base_url"] : ["model_providers", provider, "base_url"];
  const configured = asString(setting(...keys));
  if (configured) return parseBaseUrl(configured, `Codex's ${keys.join(".")}`);
  if (provider === BUILT_IN)
    return new URL(usesChatGpt(args) ? "https://chatgpt.com/backend-api/codex" : "https://api.openai.com/v1");
  throw new LaganError(
    `lagan cannot route Codex's provider "${provider}". Define one with a base_url under [model_providers] in config.toml.`,
    "refused",
  );
}

/** No hook is added if `install` has added it, or if it would take the place of the user's own `-c`. */
function needsHook(setting: CodexSettings, args: readonly string[]): boolean {
  const isOverridden = findFlags(args, ...OVERRIDE_FLAGS).some(({ value }) => OWN_HOOKS.test(value));
  return !isOverridden && !asArray(setting("hooks", "PreToolUse")).some(isGuardHook);
}

/** `codex exec` skips a hook that the user has not reviewed, and does not say so. */
function hasReviewedHook(setting: CodexSettings): boolean {
  const reviewed = Object.keys(asObject(setting("hooks", "state")) ?? {});
  return reviewed.some((key) => /<session-flags>.*:pre_tool_use:/.test(key));
}

function plan({ args, upstream, recallServer }: LaunchRequest): LaunchPlan {
  const elsewhere = beforeDoubleDash(args).flatMap((arg) => ELSEWHERE.exec(arg) ?? [])[0];
  if (elsewhere) throw new LaganError(`With ${elsewhere}, Codex would bypass the proxy.`, "refused");
  const setting = readCodexSettings(args);
  const provider = asString(setting("model_provider")) ?? BUILT_IN;
  if (provider.includes("."))
    throw new LaganError(
      `Codex's -c cannot change the provider "${provider}", whose id has a dot.`,
      "refused",
    );
  const addsHook = recallServer !== undefined && needsHook(setting, args);
  return {
    upstreams: [upstream ?? providerUrl(setting, provider, args)],
    // No setting turns the built-in provider's WebSockets off.
    declinesWebSockets: provider === BUILT_IN,
    notes: [
      "Behind the proxy, Codex uses HTTP in place of WebSockets, and may log that one failed to connect.",
      ...(addsHook && !hasReviewedHook(setting) ? [UNREVIEWED] : []),
    ],
    launch([baseUrl]) {
      const table = `model_providers.${provider}`;
      const url = JSON.stringify(baseUrl);
      const overrides =
        provider === BUILT_IN
          ? [`openai_base_url=${url}`]
          : [`${table}.base_url=${url}`, `${table}.supports_websockets=false`];
      for (const line of recallServer ? serverSettings(recallServer()) : [])
        overrides.push(`mcp_servers.lagan.${line.replace(" = ", "=")}`);
      if (addsHook) overrides.push(`hooks.PreToolUse=[{ ${HOOK_SETTING} }]`);
      // The last override of a key wins.
      const at = findFlags(args, ...OVERRIDE_FLAGS).at(-1)?.end ?? 0;
      return {
        args: args.toSpliced(at, 0, ...overrides.flatMap((override) => ["-c", override])),
        env: loopbackExempt(process.env),
      };
    },
  };
}

export const launcher: Launcher = { hidesRecallTool: true, plan };
