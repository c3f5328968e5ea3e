// Claude Code is pointed at the proxy with `--settings`, which beats every settings file but a managed one.
import { randomUUID } from "node:crypto";
import path from "node:path";
import { findFlags } from "../../base/arguments.ts";
import { asArray, asObject } from "../../base/json.ts";
import { launchesFolder } from "../../store/home.ts";
import { writeWhole } from "../../system/drafts.ts";
import { isAnthropic } from "../../wire/base-url.ts";
import {
  loopbackExempt,
  type LaunchRequest,
  type Launch,
  type Launcher,
  type LaunchPlan,
  type Variables,
} from "../launcher.ts";
import { findEndpoint, WITHOUT_PROXY, type Endpoint } from "./endpoint.ts";
import { CLAUDE_CODE, clientVersion, hasHooks } from "./launch.ts";
import { readClaudeSettings, type ClaudeSettings } from "./settings.ts";

const SWITCHED_OFF = `Behind a custom base URL, Claude Code switches off Remote Control, and may give up the 1M window unless the model's name ends in [1m]. ${WITHOUT_PROXY}`;
const ATTRIBUTION_ADVICE =
  "Unless the upstream passes requests on to Anthropic, set CLAUDE_CODE_ATTRIBUTION_HEADER=0: the billing line that opens Claude Code's system prompt defeats other providers' caches.";

const NETWORK_VARIABLE =
  /^(?:(?:https?|all|no)_proxy|NODE_EXTRA_CA_CERTS|NODE_TLS_REJECT_UNAUTHORIZED|CLAUDE_CODE_(?:CERT_STORE|CLIENT_(?:CERT|KEY|KEY_PASSPHRASE)))$/i;

/** Features that the client turns on for Anthropic's own URL, and would leave off behind the proxy. */
function featuresToKeep({ platform, url }: Endpoint): Variables {
  return {
    ...(platform === "direct" && { ENABLE_TOOL_SEARCH: "true" }),
    ...(isAnthropic(url) && { CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING: "1" }),
  };
}

function listCaveats({ platform, url }: Endpoint, current: Variables): string[] {
  const regional = Object.keys(current)
    .filter((name) => name.startsWith("VERTEX_REGION_"))
    .join(" or ");
  if (platform === "vertex" && regional)
    return [`The proxy calls one Vertex endpoint, which may not serve the region in ${regional}.`];
  if (platform !== "direct") return [];
  const advised = !isAnthropic(url) && current.CLAUDE_CODE_ATTRIBUTION_HEADER === undefined;
  return [SWITCHED_OFF, ...(advised ? [ATTRIBUTION_ADVICE] : [])];
}

function mergeSettings(under: unknown, over: unknown): unknown {
  if (Array.isArray(over)) return [...asArray(under), ...asArray(over)];
  const below = asObject(under);
  const above = asObject(over);
  if (!below || !above) return over ?? under;
  return {
    ...below,
    ...Object.fromEntries(Object.keys(above).map((key) => [key, mergeSettings(below[key], above[key])])),
  };
}

/** The client heeds only one `--settings`. The user's may hold secrets, so their merged copy is a private file. */
function withSettings(
  { args, home, settings }: LaunchRequest,
  { own }: ClaudeSettings,
  env: Variables,
): Launch {
  const json = JSON.stringify([settings, { env }].reduce(mergeSettings, own));
  const scratchFile = own && path.join(launchesFolder(home), `${randomUUID()}.json`);
  if (scratchFile) writeWhole(scratchFile, json);
  const replaced = findFlags(args, "--settings");
  const rest = args.filter((_, i) => !replaced.some(({ start, end }) => i >= start && i < end));
  return { args: ["--settings", scratchFile ?? json, ...rest], env, scratchFile };
}

function plan(invocation: LaunchRequest): LaunchPlan {
  const settings = readClaudeSettings(invocation.args);
  const endpoint = findEndpoint(settings, invocation.upstream);
  const current = Object.fromEntries([...settings.variables].map(([name, { value }]) => [name, value]));
  const version = invocation.recallPlugin && clientVersion();
  const tooOld = version !== undefined && !hasHooks(version);
  const unguarded = `Claude Code ${version} cannot load the plugin: the model recalls through its shell, and nothing stops it from writing a pointer into a file.`;
  return {
    upstreams: [endpoint.url],
    relayEnv: Object.fromEntries(Object.entries(current).filter(([name]) => NETWORK_VARIABLE.test(name))),
    notes: [...listCaveats(endpoint, current), ...(tooOld ? [unguarded] : [])],
    launch([baseUrl]) {
      const pluginDir = tooOld ? undefined : invocation.recallPlugin?.();
      const launch = withSettings(invocation, settings, {
        ...Object.fromEntries(Object.entries(featuresToKeep(endpoint)).filter(([name]) => !current[name])),
        ...loopbackExempt(current),
        CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1",
        [endpoint.variable]: baseUrl,
      });
      return pluginDir ? { ...launch, args: ["--plugin-dir", pluginDir, ...launch.args] } : launch;
    },
  };
}

export const launcher: Launcher = {
  plan,
  byHand: (url, upstream) => ({
    command: `ANTHROPIC_BASE_URL=${url} ENABLE_TOOL_SEARCH=true CLAUDE_CODE_GATEWAY_HINT_HEADERS=1 ${CLAUDE_CODE.command}`,
    notes: [SWITCHED_OFF, ...(isAnthropic(upstream) ? [] : [ATTRIBUTION_ADVICE])],
  }),
};
