// An option is a setting that the user can give in three places. The strongest wins: a flag (`--keep 3`), then a
// variable (`LAGAN_KEEP=3`), then config.json (`"keep": 3`). `resolveOption` applies that order.
//
// `OPTIONS` declares each option once, as an input (see inputs.ts). The commands' flags, their help, the config's
// schema and the plugin's settings are all made from it. An option that nobody has set is undefined: its default is
// in the code that uses it, so that "not set" can be told from "set to the default".
import { recovering } from "../base/errors.ts";
import { isOn } from "../base/typed.ts";
import { parseMeter } from "./billing/meter.ts";
import type { CutChoices } from "./cut/cut.ts";
import { POLICIES } from "./cut/policy-names.ts";
import { LEVELS } from "./cut/rules.ts";
import {
  COUNT,
  flag,
  oneOf,
  PORT,
  POSITIVE_COUNT,
  reject,
  SHARE,
  TEXT,
  type Flag,
  type Storable,
  type Values,
} from "./inputs.ts";

/** A meter says what a cut must pay in. It is checked here but kept as typed, so that it can be stored and shown. */
const METER: Storable<string> = {
  kind: "meter",
  read(typed) {
    parseMeter(typed);
    return typed;
  },
};
/** In a variable, any text other than 1, true, yes or on means off. */
const ON_OFF: Storable<boolean> = { kind: "switch", read: isOn };
/** It is checked where it is used, because an error from here would quote the URL, which can hold a password. */
const BASE_URL: Storable<string> = { ...TEXT, kind: "url" };
const TRIMMED: Storable<string> = { ...TEXT, read: (typed) => typed.trim() };

/**
 * An option's topic decides which commands take it. An option with none is taken only by the commands that name it.
 * - `cut` says what to cut, for every command that plans a cut.
 * - `policy` says when to cut, for the plugin and the proxy.
 * - `upkeep` keeps the cache warm, for the plugin alone, since the proxy makes no request of its own.
 */
type Topic = "cut" | "policy" | "upkeep";

type Declaration = Storable & Partial<Flag> & { readonly topic?: Topic };

export const DEFAULT_PORT = 7171;

/** In the order of `--help`. Each key is also the option's key in config.json. */
export const OPTIONS = {
  policy: flag("--policy <policy>", "when to cut (default: auto)", oneOf(POLICIES), {
    topic: "policy",
    variable: "LAGAN_POLICY",
  }),
  level: flag("--level <level>", "how much to cut (default: standard)", oneOf(LEVELS), {
    topic: "cut",
    variable: "LAGAN_LEVEL",
  }),
  keep: flag("--keep <n>", "leave the last n requests whole (default: 5; 0 at max)", COUNT, {
    topic: "cut",
    variable: "LAGAN_KEEP",
  }),
  minSize: flag("--min-size <chars>", "leave shorter texts (default: 200)", COUNT, {
    topic: "cut",
    variable: "LAGAN_MIN_SIZE",
  }),
  fold: flag("--no-fold", "leave every tool call in place, with pointers", ON_OFF, {
    topic: "cut",
    variable: "LAGAN_FOLD",
  }),
  maxContext: flag("--max-context <tokens>", "cut above this size, whatever it costs", POSITIVE_COUNT, {
    topic: "policy",
    variable: "LAGAN_MAX_CONTEXT",
  }),
  midTurn: flag("--mid-turn", "also cut inside long turns and in subagents", ON_OFF, {
    topic: "policy",
    variable: "LAGAN_MID_TURN",
  }),
  meter: flag("--meter <meter>", "what you pay in: api, subscription, or weights such as read=1/7", METER, {
    topic: "policy",
    variable: "LAGAN_METER",
  }),
  holdout: flag(
    "--holdout <share>",
    'leave this share of sessions uncut, such as 20%, for "lagan savings" to compare',
    SHARE,
    { topic: "policy", variable: "LAGAN_HOLDOUT" },
  ),
  keepWarm: flag("--keep-warm", "choose the cache's lifetime, and pay to refresh it in pauses", ON_OFF, {
    topic: "upkeep",
    variable: "LAGAN_KEEP_WARM",
  }),
  port: flag("--port <n>", `0 for any (default: ${DEFAULT_PORT})`, PORT, { variable: "LAGAN_PORT" }),
  upstream: flag(
    "--upstream <url>",
    "where requests go (default: $ANTHROPIC_BASE_URL, else Anthropic)",
    BASE_URL,
    { variable: "LAGAN_UPSTREAM" },
  ),
  recordingDays: flag(
    "--recording-days <n>",
    "keep a recording this long after its last request (default: 30)",
    COUNT,
  ),
  /** A folder that the user syncs or mounts, for the figures of several machines. */
  shared: { ...TRIMMED, variable: "LAGAN_SHARED" },
  /** This machine's label in that folder, in place of its host name. */
  machine: { ...TRIMMED, variable: "LAGAN_MACHINE" },
  /** One name for all of the user's own machines in that folder. */
  owner: { ...TRIMMED, variable: "LAGAN_OWNER" },
  /** config.json cannot set this one, because only the harness that starts lagan knows that it is there. */
  unattended: flag("--unattended", 'for a harness: see "lagan doctor" (or LAGAN_UNATTENDED=1)', ON_OFF, {
    variable: "LAGAN_UNATTENDED",
  }),
} as const satisfies Record<string, Declaration>;

type Declarations = typeof OPTIONS;
export type OptionName = keyof Declarations;
/** The names of the options that have one of these topics. */
export type NameAbout<About extends Topic> = {
  [Name in OptionName]: Declarations[Name] extends { topic: About } ? Name : never;
}[OptionName];
export type VariableOf<Name extends OptionName> = Extract<
  Declarations[Name],
  { variable: string }
>["variable"];
/** The values of some options, or of all. */
export type Options<Names extends OptionName = OptionName> = Values<Pick<Declarations, Names>>;

export const OPTION_NAMES = Object.keys(OPTIONS) as OptionName[];

export function namesAbout<About extends Topic>(...topics: About[]): NameAbout<About>[] {
  return OPTION_NAMES.filter((name): name is NameAbout<About> => {
    const { topic }: Declaration = OPTIONS[name];
    return topics.includes(topic as About);
  });
}

// Each of these lists includes the one before it.
export const CUT_OPTIONS = namesAbout("cut");
export const POLICY_OPTIONS = namesAbout("cut", "policy");
export const PLUGIN_OPTIONS = namesAbout("cut", "policy", "upkeep");

/** The declarations of the named options, for a command or a report to include in its own inputs. */
export const optionInputs = <Name extends OptionName>(names: readonly Name[]): Pick<Declarations, Name> =>
  Object.fromEntries(names.map((name) => [name, OPTIONS[name]])) as Pick<Declarations, Name>;

/** The places that an option can come from. Any of them can be left out. */
export interface Sources {
  readonly flags?: Options;
  /** The environment. An empty variable counts as not set. */
  readonly variables?: Readonly<Record<string, string | undefined>>;
  readonly config?: Options;
  /** Words the error for a bad variable. The plugin gives this, since the usual words speak of a flag. */
  readonly complaint?: (variable: string, typed: string) => string;
}

/**
 * Returns an option's value from the strongest source that sets it, and that source's name for use in messages, such
 * as `--keep`, `LAGAN_KEEP` or `keep in config.json`. Throws a usage error if it comes to a variable that is invalid.
 */
export function resolveOption<Name extends OptionName>(
  name: Name,
  { flags, variables, config, complaint }: Sources,
): { readonly value: Options[Name]; readonly source: string } {
  const { flag: spelling = "", variable, read }: Declaration = OPTIONS[name];
  if (flags?.[name] !== undefined) return { value: flags[name], source: spelling.replace(/ .*/, "") };
  const typed = variable && variables?.[variable];
  if (!typed) return { value: config?.[name], source: `${name} in config.json` };
  const value = recovering(
    () => read(typed) as Options[Name],
    ({ message }) =>
      reject(
        complaint?.(variable, typed) ??
          `option '${spelling}' value '${typed}' from env '${variable}' is invalid. ${message}`,
      ),
  );
  return { value, source: variable };
}

/** Resolves only the named options, so that a bad variable does not stop a command that has no use for it. */
export function resolveOptions<Name extends OptionName>(
  names: readonly Name[],
  sources: Sources,
): Options<Name> {
  return Object.fromEntries(names.map((name) => [name, resolveOption(name, sources).value])) as Options<Name>;
}

/**
 * Returns whether the cache is to be kept warm, given the options of each source with the strongest first.
 * The policy `off` overrides a `keepWarm` from a weaker source, so that `LAGAN_POLICY=off` stops all spending for one
 * run. Given in the same source, the two mean "keep the cache warm, and cut nothing".
 */
export function keepsWarm(layers: readonly Options[]): boolean {
  const asked = layers.findIndex(({ keepWarm }) => keepWarm !== undefined);
  const stronger = layers.slice(0, asked).find(({ policy }) => policy !== undefined);
  return layers[asked]?.keepWarm === true && stronger?.policy !== "off";
}

/** Returns the options that say what to cut, under the names that `planCut` has for them. */
export function toCutChoices({ level, keep, minSize, fold = true }: Options): CutChoices {
  return { level, keep, minChars: minSize, fold };
}
