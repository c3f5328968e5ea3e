// The user's options, as a command finds them: in its flags, this process's environment and the workspace's config.
import type { Forking, ForkPlan } from "../clients/forking.ts";
import { findCapableClient, clientsWith, USUAL_CLIENT } from "../clients/registry.ts";
import { recallCommand } from "../clients/setup/recall-command.ts";
import { API_METER, parseMeter, SUBSCRIPTION_METER, type Meter } from "../core/billing/meter.ts";
import { cutOptions, type CutChoices } from "../core/cut/cut.ts";
import type { RuleName } from "../core/cut/rules.ts";
import type { SummarySettings } from "../core/cut/summary.ts";
import {
  CUT_OPTIONS,
  toCutChoices,
  resolveOptions,
  type NameAbout,
  type OptionName,
  type Options,
} from "../core/options.ts";
import type { ReplaySettings } from "../core/replay/strategies.ts";
import { meterInUse } from "../store/journals/readings.ts";
import type { Workspace } from "./workspace.ts";

type Configured = Pick<Workspace, "config">;

export interface CutFlags extends Options<NameAbout<"cut"> | "maxContext" | "meter"> {
  readonly rule?: readonly RuleName[];
  readonly noRule?: readonly RuleName[];
}

export function readOptions<Name extends OptionName>(
  { config }: Configured,
  flags: Options,
  names: readonly Name[],
): Options<Name> {
  return resolveOptions(names, { flags, variables: process.env, config });
}

/** The policy from the flag or the variable. Unlike the config's, it was chosen for this very run. */
export function givenPolicy(flags: Options): Options["policy"] {
  return readOptions({ config: {} }, flags, ["policy"]).policy;
}

/** What to cut. */
export function readCutChoices(workspace: Configured, flags: CutFlags): CutChoices {
  const choices = toCutChoices(readOptions(workspace, flags, CUT_OPTIONS));
  return { ...choices, withRules: flags.rule, withoutRules: flags.noRule };
}

/** When the user's client summarises. The samples of `--demo` have its defaults. */
export const readSummarySettings = (
  { demo }: Pick<Workspace, "demo">,
  clientArgs: readonly string[] = [],
): SummarySettings => (demo ? {} : findCapableClient("settings").settings.summary(clientArgs));

/** A meter says what each kind of token weighs: its list price, or its share of a subscription's quota. */
function findChosenMeter(workspace: Configured, flags: Options): Meter | undefined {
  const { meter } = readOptions(workspace, flags, ["meter"]);
  return meter === undefined ? undefined : parseMeter(meter);
}

/**
 * The meter that figures are shown in, and the one that the policy decides in: the user's choice, or else what their
 * quota's readings call for. While a quota's weights are only assumed and not yet learned, figures stay in list prices.
 */
export function chooseMeters(
  workspace: Pick<Workspace, "config" | "home" | "now">,
  flags: Options,
): { meter: Meter; policyMeter: Meter } {
  const chosen = findChosenMeter(workspace, flags);
  const policyMeter = chosen ?? meterInUse(workspace.home, workspace.now);
  return { policyMeter, meter: !chosen && policyMeter.name === "subscription" ? API_METER : policyMeter };
}

const findPayment = ({ demo }: Workspace): "subscription" | "api" | undefined =>
  demo ? undefined : findCapableClient("settings").settings.payment();

/**
 * Whether the usual client is, or may be, on a subscription. Where nothing else tells, `hasHourCache` does:
 * the client gives that cache to a subscription, and to a key only on request.
 */
export function mayBeSubscribed(workspace: Workspace, flags: Options, hasHourCache: boolean): boolean {
  const payment = findPayment(workspace);
  const chosen = findChosenMeter(workspace, flags);
  if (payment === "subscription" || meterInUse(workspace.home, workspace.now).name !== "api") return true;
  return chosen ? chosen.name === "subscription" : payment === undefined && hasHourCache;
}

/**
 * The meter for a client's shares of a limit, its advice and its forecasts. It is the one that the autopilot decides in,
 * even where a quota's weights are only assumed. The quota of any client but the usual one follows list prices.
 */
export function clientMeter(workspace: Workspace, flags: Options, client = USUAL_CLIENT.name): Meter {
  const chosen = findChosenMeter(workspace, flags);
  if (chosen) return chosen;
  if (client !== USUAL_CLIENT.name && clientsWith("quota").some(({ name }) => name === client))
    return API_METER;
  const known = meterInUse(workspace.home, workspace.now);
  // A subscriber has no readings until the first session with lagan.
  return known.name === "api" && findPayment(workspace) === "subscription" ? SUBSCRIPTION_METER : known;
}

export function readReplaySettings(workspace: Workspace, flags: CutFlags): ReplaySettings & { meter: Meter } {
  const { maxContext } = readOptions(workspace, flags, ["maxContext"]);
  const meter = clientMeter(workspace, flags, workspace.client);
  const choices = readCutChoices(workspace, flags);
  return { choices, maxContext, client: readSummarySettings(workspace), meter, policyMeter: meter };
}

export function planWithFlags(workspace: Workspace, forking: Forking, flags: CutFlags): ForkPlan {
  const advice = forking.recallAdvice(recallCommand(workspace.program, workspace.home));
  return forking.plan(cutOptions(readCutChoices(workspace, flags)), advice);
}
