// The plugin's settings, and the questions that it asks of the helper process.
import { errorText } from "../../base/errors.ts";
import { headline } from "../../base/text.ts";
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
  toCutChoices,
  keepsWarm,
  POLICY_OPTIONS,
  resolveOptions,
  type VariableOf,
} from "../../core/options.ts";
import { loopbackPort, proxyMarkFile, type Operations, type SessionPlace } from "../contract.ts";
import { callHelper, type RunHelper } from "../helper-line.ts";
import type { Host } from "./host.ts";
import { sessionMemory, state, tellOnce } from "./state.ts";

/** What follows from the options alone, in any client. */
interface ResolvedSettings {
  readonly setup: Setup;
  readonly policy: Policy;
  /** As the user set it. Undefined leaves it to what probes have shown. */
  readonly midTurn: boolean | undefined;
  readonly models: ModelTable;
  /** The share of sessions to leave alone. */
  readonly holdout: number;
  readonly keepWarm: boolean;
  readonly phases: readonly Phase[];
  readonly unattended: boolean;
}

export interface PluginSettings extends ResolvedSettings {
  /** Whether a probe has passed a cut inside a turn on this model. */
  readonly isProbed: (model: string | undefined) => boolean;
  /** Whether a shared folder may be set. The helper finds out for sure. */
  readonly shares: boolean;
  /** The proxy cuts this session, so the policy here is off. */
  readonly proxied?: true;
}

type Variables = Readonly<Record<string, string | undefined>>;

/** Whether the model can meet pointers, from the plugin's cuts or the proxy's. */
export const needsRecallTool = ({ policy, proxied }: PluginSettings): boolean =>
  proxied ?? policy.name !== "off";

/** An error's message, short and safe enough to stand in a sentence for the user. */
export const describeFault = (error: unknown): string => headline(errorText(error), 300).replace(/\.$/, "");

export async function findHelper($: Host, setup: Setup): Promise<RunHelper> {
  // A version manager can remove the Node that lagan was installed with.
  const node = (await $.fs.exists(setup.node)) ? setup.node : "node";
  if (!(await $.fs.exists(setup.helper)))
    throw new Error(`${setup.helper} is missing; run "lagan install" again`);
  return (name, stdin, timeoutMs) =>
    $.process.run([node, setup.helper, name, setup.home], { stdin, timeoutMs });
}

/** `setup` is given only while the settings themselves are being read. */
export async function askHelper<Name extends keyof Operations>(
  $: Host,
  operation: Name,
  request: Operations[Name][0],
  setup?: Setup,
): Promise<Operations[Name][1]> {
  setup ??= (await loadSettings($)).setup;
  return callHelper(await findHelper($, setup), setup, operation, request);
}

export async function identifySession($: Host): Promise<SessionPlace> {
  return { sessionId: await $.session.id(), transcriptPath: (await $.session.info()).transcriptPath };
}

/** The client accepts only literal names here. The type makes the compiler ask for a new option's variable. */
async function readVariables($: Host): Promise<Variables> {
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

/** What `install` remembered counts as config, which a variable overrides. What `run` chose counts as flags. */
export function resolveSettings(setup: Setup, config: PluginOptions, variables: Variables): ResolvedSettings {
  const isInstalled = setup.kind === "installed";
  const stored = { ...config, ...setup.options };
  const sources = { variables, complaint, ...(isInstalled ? { config: stored } : { flags: stored }) };
  const options = resolveOptions([...POLICY_OPTIONS, "unattended"], sources);
  const unattended = options.unattended === true;
  // The places that can set the policy and `keepWarm`, the strongest first. Unattended, only the harness's own count.
  const inVariables = resolveOptions(["policy", "keepWarm"], { variables, complaint });
  let layers: PluginOptions[] = isInstalled
    ? [inVariables, setup.options, config]
    : [setup.options, inVariables];
  if (unattended) layers = setup.options.unattended ? [setup.options, inVariables] : [inVariables];
  return {
    setup,
    keepWarm: keepsWarm(layers),
    midTurn: options.midTurn,
    policy: {
      name: layers.find(({ policy }) => policy)?.policy ?? (unattended ? "off" : "auto"),
      cut: cutOptions({ ...toCutChoices(options), reach: "plugin" }),
      midTurn: options.midTurn === true,
      maxContext: options.maxContext,
      meter: options.meter === undefined ? undefined : parseMeter(options.meter),
    },
    models: modelTable(stored.models),
    holdout: options.holdout ?? 0,
    phases: unattended ? [] : (stored.phases ?? []),
    unattended,
  };
}

async function readSettings($: Host): Promise<PluginSettings> {
  const [text, variables] = await Promise.all([
    $.fs.read(`${$.plugin.root}/${SETUP_FILE}`),
    readVariables($),
  ]);
  const setup = JSON.parse(text) as Setup;
  const isInstalled = setup.kind === "installed";
  // The helper is a process, so it is started only for a file that is there.
  const hasConfig = await $.fs.exists(`${setup.home}/config.json`);
  const config = isInstalled && hasConfig ? await askHelper($, "config", {}, setup) : {};
  const settings = resolveSettings(setup, config, variables);
  const mayBeProbed = settings.midTurn === undefined && (await $.fs.exists(`${setup.home}/probes.jsonl`));
  const probed = mayBeProbed ? await askHelper($, "probed", {}, setup) : [];
  // Under `lagan run` the config is not read here, so any config may name a shared folder.
  const shares = Boolean((await $.env.get("LAGAN_SHARED")) || config.shared) || (!isInstalled && hasConfig);
  return { ...settings, shares, isProbed: (model = "") => probed.includes(settings.models(model).id) };
}

/** The settings as they were read at first. If that failed, so does every call, until `/lagan trim` tries again. */
export function loadSettings($: Host): Promise<PluginSettings> {
  return (state.settings ??= readSettings($));
}

/** Asked each time, since a proxy can be restarted with other options in mid-session. */
export async function isCutByProxy($: Host, { setup }: PluginSettings): Promise<boolean> {
  if (setup.options.proxied) return true;
  const baseUrls = await Promise.all([
    $.env.get("ANTHROPIC_BASE_URL"),
    $.env.get("ANTHROPIC_BEDROCK_BASE_URL"),
    $.env.get("ANTHROPIC_VERTEX_BASE_URL"),
  ]);
  for (const port of baseUrls.map(loopbackPort))
    if (port !== undefined && (await $.fs.exists(proxyMarkFile(setup.home, port)))) return true;
  return false;
}

/** The settings that hold at this moment: behind a proxy that cuts, the plugin neither cuts nor refreshes. */
export async function currentSettings($: Host): Promise<PluginSettings> {
  const settings = await loadSettings($);
  if (!(await isCutByProxy($, settings))) return settings;
  return { ...settings, proxied: true, keepWarm: false, policy: { ...settings.policy, name: "off" } };
}

/** Whether the holdout leaves this session alone. Asking enrols the session, so do that only when lagan would act. */
export async function isHeldOut($: Host, { holdout: share }: PluginSettings): Promise<boolean> {
  if (share === 0) return false;
  const session = await sessionMemory($);
  const at = new Date(Date.now()).toISOString();
  session.isHeldOut ??= await askHelper($, "holdout", { at, ...(await identifySession($)), share });
  if (session.isHeldOut) tellOnce($, "This session is in the holdout, so lagan leaves it alone.");
  return session.isHeldOut;
}
