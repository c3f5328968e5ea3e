// The plugin's options, and its line to the helper process.
import {
  SETUP_FILE,
  type PluginOptionName,
  type PluginOptions,
  type Setup,
} from "../../clients/setup/plugin-setup.ts";
import { parseMeter } from "../../core/billing/meter.ts";
import { modelTable, type ModelTable } from "../../core/billing/models.ts";
import { cutOptions } from "../../core/cut/cut.ts";
import type { Phase } from "../../core/cut/effort.ts";
import type { Policy } from "../../core/cut/policy.ts";
import {
  cutChoicesOf,
  keepsWarm,
  POLICY_OPTIONS,
  resolveOptions,
  type Sources,
  type VariableOf,
} from "../../core/options.ts";
import { loopbackPort, proxyMarkFile, type Operations } from "../contract.ts";
import { callHelper, type RunHelper } from "../helper-line.ts";
import type { Host } from "./host.ts";

export interface Settings {
  readonly setup: Setup;
  readonly policy: Policy;
  readonly models: ModelTable;
  /** The share of sessions to leave alone. */
  readonly holdout: number;
  /** Whether a probe has passed a cut inside a turn on this model. */
  readonly probed: (model: string | undefined) => boolean;
  readonly keepWarm: boolean;
  /** Whether a shared folder may be set. The helper finds out for sure. */
  readonly shares: boolean;
  readonly phases: readonly Phase[];
  readonly unattended: boolean;
  /** The proxy has the cutting, so the policy is off. */
  readonly proxied: boolean;
}

export async function helperOf($: Host, setup: Setup): Promise<RunHelper> {
  // A version manager can remove the Node that lagan was installed with.
  const node = (await $.fs.exists(setup.node)) ? setup.node : "node";
  if (!(await $.fs.exists(setup.helper)))
    throw new Error(`${setup.helper} is missing; run "lagan install" again`);
  return (name, stdin, timeoutMs) =>
    $.process.run([node, setup.helper, name, setup.home], { stdin, timeoutMs });
}

export async function askHelper<Name extends keyof Operations>(
  $: Host,
  setup: Setup,
  operation: Name,
  request: Operations[Name][0],
): Promise<Operations[Name][1]> {
  return callHelper(await helperOf($, setup), setup, operation, request);
}

/** The client accepts only literal names here. The type makes the compiler ask for a new option's variable. */
async function readVariables($: Host): Promise<Record<string, string | undefined>> {
  const pending: Record<VariableOf<PluginOptionName>, Promise<string | undefined>> = {
    LAGAN_POLICY: $.env.get("LAGAN_POLICY"),
    LAGAN_LEVEL: $.env.get("LAGAN_LEVEL"),
    LAGAN_KEEP: $.env.get("LAGAN_KEEP"),
    LAGAN_MIN_SIZE: $.env.get("LAGAN_MIN_SIZE"),
    LAGAN_FOLD: $.env.get("LAGAN_FOLD"),
    LAGAN_MAX_CONTEXT: $.env.get("LAGAN_MAX_CONTEXT"),
    LAGAN_MID_TURN: $.env.get("LAGAN_MID_TURN"),
    LAGAN_METER: $.env.get("LAGAN_METER"),
    LAGAN_HOLDOUT: $.env.get("LAGAN_HOLDOUT"),
    LAGAN_KEEP_WARM: $.env.get("LAGAN_KEEP_WARM"),
    LAGAN_UNATTENDED: $.env.get("LAGAN_UNATTENDED"),
  };
  const values = await Promise.all(Object.values(pending));
  return Object.fromEntries(Object.keys(pending).map((name, i) => [name, values[i]]));
}

const complaint = (variable: string, typed: string): string =>
  `${variable}=${typed} is not a value that lagan knows`;

/** `midTurn` is undefined if the user has not said. */
export function settingsOf(
  setup: Setup,
  config: PluginOptions,
  variables: Sources["variables"] & object,
): Omit<Settings, "probed" | "shares"> & { readonly midTurn: boolean | undefined } {
  // What `install` remembered counts as config, which a variable overrides. What `run` chose counts as flags.
  const stored = { ...config, ...setup.options };
  const sources: Sources = {
    variables,
    complaint,
    ...(setup.kind === "installed" ? { config: stored } : { flags: stored }),
  };
  const options = resolveOptions([...POLICY_OPTIONS, "unattended"], sources);
  const unattended = options.unattended === true;
  // Unattended, a policy counts only if the harness itself gave it.
  const fromHarness: Sources = { variables, complaint, flags: setup.options.unattended ? setup.options : {} };
  const inVariables = resolveOptions(["policy", "keepWarm"], { variables, complaint });
  const layers = unattended
    ? [fromHarness.flags ?? {}, inVariables]
    : setup.kind === "installed"
      ? [inVariables, setup.options, config]
      : [setup.options, inVariables];
  return {
    setup,
    keepWarm: keepsWarm(layers),
    midTurn: options.midTurn,
    policy: {
      name: unattended
        ? (resolveOptions(["policy"], fromHarness).policy ?? "off")
        : (options.policy ?? "auto"),
      cut: cutOptions({ ...cutChoicesOf(options), reach: "plugin" }),
      midTurn: options.midTurn === true,
      maxContext: options.maxContext,
      meter: options.meter === undefined ? undefined : parseMeter(options.meter),
    },
    models: modelTable(stored.models),
    holdout: options.holdout ?? 0,
    phases: unattended ? [] : (stored.phases ?? []),
    unattended,
    proxied: false,
  };
}

export async function readSettings($: Host): Promise<Settings> {
  const [text, variables] = await Promise.all([
    $.fs.read(`${$.plugin.root}/${SETUP_FILE}`),
    readVariables($),
  ]);
  const setup = JSON.parse(text) as Setup;
  const installed = setup.kind === "installed";
  const config: Operations["config"][1] =
    installed && (await $.fs.exists(`${setup.home}/config.json`))
      ? await askHelper($, setup, "config", {})
      : {};
  const { midTurn, ...settings } = settingsOf(setup, config, variables);
  const mayBeProbed = midTurn === undefined && (await $.fs.exists(`${setup.home}/probes.jsonl`));
  const probed = mayBeProbed ? await askHelper($, setup, "probed", {}) : [];
  // `lagan run` does not hand the config over.
  const shares =
    Boolean((await $.env.get("LAGAN_SHARED")) || config.shared) ||
    (!installed && (await $.fs.exists(`${setup.home}/config.json`)));
  return { ...settings, shares, probed: (model = "") => probed.includes(settings.models(model).id) };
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
  return proxied ? { ...settings, proxied, keepWarm: false, policy: { ...policy, name: "off" } } : settings;
}
