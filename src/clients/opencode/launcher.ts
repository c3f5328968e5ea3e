// opencode is pointed at the proxy with OPENCODE_CONFIG_CONTENT, which beats its config files. It can
// change provider in mid-session, so each one gets a relay.
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { asObject, asString, valueAt, withValueAt } from "../../base/json.ts";
import { isFolder } from "../../system/files.ts";
import { loopbackExempt, type Launcher, type LaunchRequest, type LaunchPlan } from "../launcher.ts";
import { flagValue } from "../../base/arguments.ts";
import { ANTHROPIC_URL, parseBaseUrl } from "../../wire/base-url.ts";
import { askProgram, askForJson } from "../../system/programs.ts";
import { CONTENT, OPENCODE, readInlineConfig } from "./program.ts";

function defaultUrl(provider: string): string | undefined {
  if (provider === "anthropic") return process.env.ANTHROPIC_BASE_URL || `${ANTHROPIC_URL}/v1`;
  if (provider === "openai") return process.env.OPENAI_BASE_URL || "https://api.openai.com/v1";
  return provider === "deepseek" ? "https://api.deepseek.com" : undefined;
}

/** Naming any other provider in the config would make it a candidate for the default model. */
function usableProviders(cwd: string): string[] {
  return [...new Set(askProgram(OPENCODE, ["models"], cwd).match(/^[^\s/]+(?=\/)/gm))];
}

function findUpstream(config: unknown, provider: string): URL | undefined {
  const entry = valueAt(config, ["provider", provider]);
  const configured = asString(valueAt(entry, ["options", "baseURL"])) || asString(asObject(entry)?.api);
  const typed = configured || defaultUrl(provider);
  // opencode masks a URL that holds a credential, and fills in ${NAME} only at request time.
  if (typed === undefined || /\*\*\*|\$\{/.test(typed)) return undefined;
  return parseBaseUrl(typed, `The base URL of opencode's provider "${provider}"`);
}

function plan({ args, upstream }: LaunchRequest): LaunchPlan {
  if (upstream) {
    throw new LaganError(
      "opencode has an upstream for each provider. In place of --upstream, set provider.ID.options.baseURL in its config.",
      "usage",
    );
  }
  const own = readInlineConfig();
  const folder = [flagValue(args, "--dir"), args[0]].find((named) => named && isFolder(named));
  const cwd = path.resolve(folder ?? ".");
  // opencode merges many files and fills in variables, so it is asked for the outcome.
  const config = askForJson(OPENCODE, ["debug", "config"], cwd);
  const providers = usableProviders(cwd).map((id) => ({ id, url: findUpstream(config, id) }));
  const routed = providers.flatMap(({ id, url }) => (url ? { id, url } : []));
  const direct = providers.flatMap(({ id, url }) => (url ? [] : id));
  if (routed.length === 0) {
    throw new LaganError(
      "opencode has no provider that lagan can route. Connect anthropic, openai or deepseek, or set provider.ID.options.baseURL in its config.",
      "refused",
    );
  }
  const bypassNote = `These providers bypass the proxy, which has no base URL for them: ${direct.join(", ")}.`;
  return {
    upstreams: routed.map(({ url }) => url),
    notes: direct.length > 0 ? [bypassNote] : [],
    launch(baseUrls) {
      const content = routed.reduce(
        (merged, { id }, i) => withValueAt(merged, ["provider", id, "options", "baseURL"], baseUrls[i]),
        own,
      );
      return { args, env: { ...loopbackExempt(process.env), [CONTENT]: JSON.stringify(content) } };
    },
  };
}

export const launcher: Launcher = { plan };
