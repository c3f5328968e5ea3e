// The plugin's options, and its line to the helper process.
import { cutOptions } from "../../core/cut/cut.ts";
import type { Phase } from "../../core/cut/effort.ts";
import { modelTable, type ModelTable } from "../../core/billing/models.ts";
import type { Policy } from "../../core/cut/policy.ts";
import { POLICIES } from "../../core/cut/policy-names.ts";
import { LEVELS } from "../../core/cut/rules.ts";
import { isOn, parseCount } from "../../base/typed.ts";
import { SETUP_FILE, type PluginOptions, type Setup } from "../../clients/claude-code/plugin-setup.ts";
import { loopbackPort, proxyMarkFile, type Operations } from "../contract.ts";
import type { Host } from "./host.ts";

export interface Settings {
  readonly setup: Setup;
  readonly policy: Policy;
  readonly models: ModelTable;
  readonly shorten: boolean;
  readonly phases: readonly Phase[];
  readonly unattended: boolean;
  /** The proxy has the cutting, so the policy is off. */
  readonly proxied: boolean;
}

export async function askHelper<Name extends keyof Operations>(
  $: Host,
  setup: Setup,
  operation: Name,
  request: Operations[Name][0],
): Promise<Operations[Name][1]> {
  // A version manager can remove the Node that lagan was installed with.
  const node = (await $.fs.exists(setup.node)) ? setup.node : "node";
  if (!(await $.fs.exists(setup.helper)))
    throw new Error(`${setup.helper} is missing; run "lagan install" again`);
  const init = { stdin: JSON.stringify(request), timeoutMs: setup.timeoutMs };
  const { exitCode, stdout, stderr } = await $.process.run([node, setup.helper, operation, setup.home], init);
  if (exitCode !== 0) throw new Error(stderr.trim() || `the helper ended with ${exitCode}`);
  return JSON.parse(stdout) as Operations[Name][1];
}

function known<Value>(
  name: string,
  typed: string | undefined,
  read: (typed: string) => Value | undefined,
): Value | undefined {
  const value = typed ? read(typed) : undefined;
  if (typed && value === undefined) throw new Error(`${name}=${typed} is not a value that lagan knows`);
  return value;
}

async function fromEnvironment($: Host): Promise<PluginOptions> {
  const [policy, level, keep, minSize, maxContext, midTurn, unattended] = await Promise.all([
    $.env.get("LAGAN_POLICY"),
    $.env.get("LAGAN_LEVEL"),
    $.env.get("LAGAN_KEEP"),
    $.env.get("LAGAN_MIN_SIZE"),
    $.env.get("LAGAN_MAX_CONTEXT"),
    $.env.get("LAGAN_MID_TURN"),
    $.env.get("LAGAN_UNATTENDED"),
  ]);
  return {
    policy: known("LAGAN_POLICY", policy, (typed) => POLICIES.find((name) => name === typed)),
    level: known("LAGAN_LEVEL", level, (typed) => LEVELS.find((name) => name === typed)),
    keep: known("LAGAN_KEEP", keep, parseCount),
    minSize: known("LAGAN_MIN_SIZE", minSize, parseCount),
    maxContext: known("LAGAN_MAX_CONTEXT", maxContext, (typed) => parseCount(typed) || undefined),
    midTurn: midTurn ? isOn(midTurn) : undefined,
    unattended: isOn(unattended) || undefined,
  };
}

export async function readSettings($: Host): Promise<Settings> {
  const [text, environment] = await Promise.all([
    $.fs.read(`${$.plugin.root}/${SETUP_FILE}`),
    fromEnvironment($),
  ]);
  const setup = JSON.parse(text) as Setup;
  const installed = setup.kind === "installed";
  const config =
    installed && (await $.fs.exists(`${setup.home}/config.json`))
      ? await askHelper($, setup, "config", {})
      : {};
  const layers = installed ? [environment, setup.options, config] : [setup.options, environment];
  const option = <Name extends keyof PluginOptions>(name: Name): PluginOptions[Name] =>
    layers.find((layer) => layer[name] !== undefined)?.[name];
  const unattended = option("unattended") === true;
  // Unattended, a policy counts only if the harness itself gave it.
  const harness =
    (setup.options.unattended ? setup.options.policy : undefined) ?? environment.policy ?? "off";
  return {
    setup,
    policy: {
      name: unattended ? harness : (option("policy") ?? "auto"),
      cut: cutOptions({
        level: option("level"),
        keep: option("keep"),
        minChars: option("minSize"),
        reach: "plugin",
      }),
      midTurn: option("midTurn") === true,
      maxContext: option("maxContext"),
    },
    models: modelTable(option("models")),
    shorten: !unattended && option("shorten") !== false,
    phases: unattended ? [] : (option("phases") ?? []),
    unattended,
    proxied: false,
  };
}

async function callsCuttingProxy($: Host, home: string): Promise<boolean> {
  const baseUrls = await Promise.all([
    $.env.get("ANTHROPIC_BASE_URL"),
    $.env.get("ANTHROPIC_BEDROCK_BASE_URL"),
    $.env.get("ANTHROPIC_VERTEX_BASE_URL"),
  ]);
  for (const port of baseUrls.map(loopbackPort)) {
    if (port !== undefined && (await $.fs.exists(proxyMarkFile(home, port)))) return true;
  }
  return false;
}

/** Asked each time, since a proxy can be restarted with other options in mid-session. */
export async function yieldingToProxy($: Host, settings: Settings): Promise<Settings> {
  const { setup, policy } = settings;
  const proxied = setup.options.proxied === true || (await callsCuttingProxy($, setup.home));
  return proxied ? { ...settings, proxied, policy: { ...policy, name: "off" } } : settings;
}
