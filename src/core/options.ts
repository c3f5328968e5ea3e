// The options that can come from a flag, a variable or config.json, and the order in which those count.
// The flags, their help, the config's schema and the plugin's settings are all made from `OPTIONS`.
import { LaganError, recovering } from "../base/errors.ts";
import { isOn, parseCount } from "../base/typed.ts";
import { parseMeter } from "./billing/meter.ts";
import type { CutChoices } from "./cut/cut.ts";
import { POLICIES } from "./cut/policy-names.ts";
import { LEVELS } from "./cut/rules.ts";

export interface ValueType<Value> {
  /** Chooses the check of the value in config.json. */
  readonly name:
    | "choice"
    | "count"
    | "positiveCount"
    | "port"
    | "share"
    | "meter"
    | "switch"
    | "url"
    | "text";
  readonly choices?: readonly string[];
  /** Reads a flag's or a variable's text. Throws a LaganError that says what it must be. */
  readonly read: (typed: string) => Value;
}

function reject(reason: string): never {
  throw new LaganError(reason, "usage");
}

const oneOf = <Value extends string>(choices: readonly Value[]): ValueType<Value> => ({
  name: "choice",
  choices,
  read: (typed) =>
    choices.find((choice) => choice === typed.trim().toLowerCase()) ??
    reject(`Allowed choices are ${choices.join(", ")}.`),
});
export const COUNT: ValueType<number> = {
  name: "count",
  read: (typed) => parseCount(typed) ?? reject("It must be a whole number, such as 5 or 2k."),
};
export const POSITIVE_COUNT: ValueType<number> = {
  name: "positiveCount",
  read: (typed) => COUNT.read(typed) || reject("It must be at least 1."),
};
export const PORT: ValueType<number> = {
  name: "port",
  read: (typed) =>
    /^\d+$/.test(typed.trim()) && Number(typed) <= 65_535
      ? Number(typed)
      : reject("It must be from 0 to 65535."),
};
/** 0.9 or 90%. */
export const SHARE: ValueType<number> = {
  name: "share",
  read(typed) {
    const [, digits, percent] = /^(\d*\.?\d+) ?(%?)$/.exec(typed.trim().replace(",", ".")) ?? [];
    const value = Number(digits) / (percent ? 100 : 1);
    return value >= 0 && value <= 1 ? value : reject("It must be from 0 to 1, such as 0.9 or 90%.");
  },
};
/** Kept as it was typed, so that it can be stored and shown. */
const METER: ValueType<string> = { name: "meter", read: (typed) => (parseMeter(typed), typed) };
const SWITCH: ValueType<boolean> = { name: "switch", read: isOn };
/** Checked where it is used: an error from here would quote the URL, which can hold a password. */
const BASE_URL: ValueType<string> = { name: "url", read: (typed) => typed };
const TEXT: ValueType<string> = { name: "text", read: (typed) => typed.trim() };

/**
 * What an option is about, which decides the commands that take it:
 * - `cut`, what to cut: every command that plans a cut;
 * - `policy`, when to cut: the plugin and the proxy;
 * - `upkeep`, the cache: `install` and `run`, since only a plugin may make a request;
 * - `other`: only the commands that name it.
 */
export type Topic = "cut" | "policy" | "upkeep" | "other";

export interface Declaration {
  readonly topic: Topic;
  /** Empty for a setting of the machine, which no command takes. */
  readonly flag: string;
  readonly help: string;
  readonly type: ValueType<unknown>;
  readonly variable?: string;
  /** `--help` does not add the variable's name to `help`. */
  readonly variableUnlisted?: true;
}

export const DEFAULT_PORT = 7171;

/** In the order of `--help`. A key is the flag in camel case, and the key in config.json. */
export const OPTIONS = {
  policy: {
    topic: "policy",
    flag: "--policy <policy>",
    help: "when to cut (default: auto)",
    type: oneOf(POLICIES),
    variable: "LAGAN_POLICY",
  },
  level: {
    topic: "cut",
    flag: "--level <level>",
    help: "how much to cut (default: standard)",
    type: oneOf(LEVELS),
    variable: "LAGAN_LEVEL",
  },
  keep: {
    topic: "cut",
    flag: "--keep <n>",
    help: "leave the last n requests whole (default: 5; 0 at max)",
    type: COUNT,
    variable: "LAGAN_KEEP",
  },
  minSize: {
    topic: "cut",
    flag: "--min-size <chars>",
    help: "leave shorter texts (default: 200)",
    type: COUNT,
    variable: "LAGAN_MIN_SIZE",
  },
  fold: {
    topic: "cut",
    flag: "--no-fold",
    help: "leave every tool call in place, with pointers",
    type: SWITCH,
    variable: "LAGAN_FOLD",
    variableUnlisted: true,
  },
  maxContext: {
    topic: "policy",
    flag: "--max-context <tokens>",
    help: "cut above this size, whatever it costs",
    type: POSITIVE_COUNT,
    variable: "LAGAN_MAX_CONTEXT",
  },
  midTurn: {
    topic: "policy",
    flag: "--mid-turn",
    help: "also cut inside long turns and in subagents",
    type: SWITCH,
    variable: "LAGAN_MID_TURN",
    variableUnlisted: true,
  },
  meter: {
    topic: "policy",
    flag: "--meter <meter>",
    help: "what you pay in: api, subscription, or weights such as read=1/7",
    type: METER,
    variable: "LAGAN_METER",
    variableUnlisted: true,
  },
  holdout: {
    topic: "policy",
    flag: "--holdout <share>",
    help: 'leave this share of sessions uncut, such as 20%, for "lagan savings" to compare',
    type: SHARE,
    variable: "LAGAN_HOLDOUT",
    variableUnlisted: true,
  },
  keepWarm: {
    topic: "upkeep",
    flag: "--keep-warm",
    help: "choose the cache's lifetime, and pay to refresh it in pauses",
    type: SWITCH,
    variable: "LAGAN_KEEP_WARM",
    variableUnlisted: true,
  },
  port: {
    topic: "other",
    flag: "--port <n>",
    help: `0 for any (default: ${DEFAULT_PORT})`,
    type: PORT,
    variable: "LAGAN_PORT",
  },
  upstream: {
    topic: "other",
    flag: "--upstream <url>",
    help: "where requests go (default: $ANTHROPIC_BASE_URL, else Anthropic)",
    type: BASE_URL,
    variable: "LAGAN_UPSTREAM",
    variableUnlisted: true,
  },
  recordingDays: {
    topic: "other",
    flag: "--recording-days <n>",
    help: "keep a recording this long after its last request (default: 30)",
    type: COUNT,
  },
  shared: {
    topic: "other",
    flag: "",
    help: "a folder that you sync or mount, for the figures of several machines",
    type: TEXT,
    variable: "LAGAN_SHARED",
  },
  machine: {
    topic: "other",
    flag: "",
    help: "this machine's label there (default: its host name)",
    type: TEXT,
    variable: "LAGAN_MACHINE",
  },
  owner: {
    topic: "other",
    flag: "",
    help: "one name for all of your own machines there",
    type: TEXT,
    variable: "LAGAN_OWNER",
  },
  /** The one option that config.json cannot set: only the harness knows that it is there. */
  unattended: {
    topic: "other",
    flag: "--unattended",
    help: 'for a harness: see "lagan doctor" (or LAGAN_UNATTENDED=1)',
    type: SWITCH,
    variable: "LAGAN_UNATTENDED",
    variableUnlisted: true,
  },
} as const satisfies Record<string, Declaration>;

type Table = typeof OPTIONS;
export type OptionName = keyof Table;
export type NameAbout<About extends Topic> = {
  [Name in OptionName]: Table[Name]["topic"] extends About ? Name : never;
}[OptionName];
export type VariableOf<Name extends OptionName> = Extract<Table[Name], { variable: string }>["variable"];
/** An option that nobody has set is undefined; its default is with the code that uses it. */
export type Options<Names extends OptionName = OptionName> = {
  readonly [Name in Names]?: ReturnType<Table[Name]["type"]["read"]> | undefined;
};

export const OPTION_NAMES = Object.keys(OPTIONS) as OptionName[];

export const namesAbout = <About extends Topic>(...topics: About[]): NameAbout<About>[] =>
  OPTION_NAMES.filter((name): name is NameAbout<About> => topics.includes(OPTIONS[name].topic as About));

export const CUT_OPTIONS = namesAbout("cut");
export const POLICY_OPTIONS = namesAbout("cut", "policy");
export const PLUGIN_OPTIONS = namesAbout("cut", "policy", "upkeep");

export interface Sources {
  readonly flags?: Options;
  /** An empty variable counts as not set. */
  readonly variables?: Readonly<Record<string, string | undefined>>;
  readonly config?: Options;
  /** Words the error for a variable that cannot be read, where no command line is in sight. */
  readonly complaint?: (variable: string, typed: string) => string;
}

/** The flag, else the variable, else config.json. `source` names the one that counted, for messages. */
export function resolveOption<Name extends OptionName>(
  name: Name,
  { flags, variables, config, complaint }: Sources,
): { readonly value: Options[Name]; readonly source: string } {
  const { flag, variable, type }: Declaration = OPTIONS[name];
  if (flags?.[name] !== undefined) return { value: flags[name], source: flag.replace(/ .*/, "") };
  const typed = variable && variables?.[variable];
  if (!typed) return { value: config?.[name], source: `${name} in config.json` };
  const value = recovering(
    () => type.read(typed) as Options[Name],
    ({ message }) =>
      reject(
        complaint?.(variable, typed) ??
          `option '${flag}' value '${typed}' from env '${variable}' is invalid. ${message}`,
      ),
  );
  return { value, source: variable };
}

/** Only the named options are read, so a bad variable does not stop a command that has no use for it. */
export function resolveOptions<Name extends OptionName>(
  names: readonly Name[],
  sources: Sources,
): Options<Name> {
  return Object.fromEntries(names.map((name) => [name, resolveOption(name, sources).value])) as Options<Name>;
}

/**
 * Whether the cache is to be kept warm. `layers` are the options of each source, the strongest first. The policy
 * `off` stops it too, unless `keepWarm` was set in the same place or a stronger one.
 */
export function keepsWarm(layers: readonly Options[]): boolean {
  const asked = layers.findIndex(({ keepWarm }) => keepWarm !== undefined);
  const stronger = layers.slice(0, asked).find(({ policy }) => policy !== undefined);
  return layers[asked]?.keepWarm === true && stronger?.policy !== "off";
}

/** The options that say what to cut, by the planner's names. */
export function cutChoicesOf({ level, keep, minSize, fold = true }: Options): CutChoices {
  return { level, keep, minChars: minSize, fold };
}
