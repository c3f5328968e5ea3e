// An input is a named value that reaches lagan as text: from a flag, a variable, a URL or an MCP call.
// It is declared once, and its type, its flag, its help and its checks all follow from that declaration:
//
//   const INPUTS = {
//     limit: flag("--limit <n>", "show at most n", POSITIVE_COUNT),
//     sort: flag("--sort <key>", "the order", withDefault(oneOf(["age", "size"]), "age")),
//     id: TEXT, // With no flag, only a URL or an MCP call can set it.
//   };
//
// `Values<typeof INPUTS>` is then `{ limit?: number; sort: "age" | "size"; id?: string }`. `readInputs` makes such
// values from a URL's parameters, and cli/parser.ts makes them from a command line.
import { LaganError, recovering } from "../base/errors.ts";
import { parseCount, parseSwitch } from "../base/typed.ts";

export interface Input<Value = unknown> {
  /** Returns what the text means. Throws a LaganError whose message says what the text must be. */
  readonly read: (typed: string) => Value;
  /** Chooses the check of a value in config.json, which is JSON and not text. */
  readonly kind?: ValueKind;
  readonly choices?: readonly string[];
  readonly default?: Value;
  readonly required?: true;
}

export type ValueKind =
  | "choice"
  | "count"
  | "positiveCount"
  | "port"
  | "share"
  | "meter"
  | "switch"
  | "url"
  | "text";

/** An input that config.json can hold as well. */
export type Storable<Value = unknown> = Input<Value> & { readonly kind: ValueKind };

/** An input that the command line takes. If its values are lists, it can be repeated, and the lists are joined. */
export interface Flag<Value = unknown> extends Input<Value> {
  /** As help shows it: `--limit <n>`, `-y, --yes` or `--no-trim`; or an argument, `<name>` or `[words...]`. */
  readonly flag: string;
  readonly help: string;
  /** The value of a flag such as `--reset [names]` when nothing follows it. */
  readonly bare?: Value;
  /** The names of the command's other inputs that must not be given with this one, and of one that must. */
  readonly conflicts?: readonly string[];
  readonly needs?: string;
  /** The environment variable that can stand in for the flag: see options.ts. */
  readonly variable?: string;
}

export type Inputs = Readonly<Record<string, Input>>;

type ValueOf<Declared extends Input> = ReturnType<Declared["read"]>;
type AlwaysSet = { default: unknown } | { required: true } | { flag: `<${string}>` };

/** What a set of inputs gives. A value is optional unless its input has a default or must be given. */
export type Values<Declared extends Inputs> = {
  readonly [Name in keyof Declared as Declared[Name] extends AlwaysSet ? Name : never]: ValueOf<
    Declared[Name]
  >;
} & {
  readonly [Name in keyof Declared]?: ValueOf<Declared[Name]>;
};

/** Gives a kind of value its spelling on the command line, and its line of help. */
export function flag<
  const Spelling extends string,
  Type extends Input,
  const More extends Partial<Flag<ValueOf<Type>>> = object,
>(spelling: Spelling, help: string, type: Type, more?: More): Type & More & { flag: Spelling; help: string } {
  return { ...type, ...more!, flag: spelling, help };
}

export const withDefault = <Value>(
  type: Input<Value>,
  value: NoInfer<Value>,
): Input<Value> & { default: Value } => ({ ...type, default: value });

/** Throws the error for a value that the user must correct. */
export function reject(reason: string): never {
  throw new LaganError(reason, "usage");
}

export const TEXT: Storable<string> = { kind: "text", read: (typed) => typed };

/** On the command line a switch takes no text: its flag gives true, or false if it starts with `--no-`. */
export const SWITCH: Storable<boolean> = {
  kind: "switch",
  read: (typed) => parseSwitch(typed) ?? reject("It must be true or false."),
};

export const COUNT: Storable<number> = {
  kind: "count",
  read: (typed) => parseCount(typed) ?? reject("It must be a whole number, such as 5 or 2k."),
};

export const POSITIVE_COUNT: Storable<number> = {
  kind: "positiveCount",
  read: (typed) => COUNT.read(typed) || reject("It must be at least 1."),
};

export const PORT: Storable<number> = {
  kind: "port",
  read(typed) {
    const isPort = /^\d+$/.test(typed.trim()) && Number(typed) <= 65_535;
    return isPort ? Number(typed) : reject("It must be from 0 to 65535.");
  },
};

/** A part of a whole, typed as 0.9 or 90%. */
export const SHARE: Storable<number> = {
  kind: "share",
  read(typed) {
    const [, digits, percent] = /^(\d*\.?\d+) ?(%?)$/.exec(typed.trim().replace(",", ".")) ?? [];
    const value = Number(digits) / (percent ? 100 : 1);
    return value >= 0 && value <= 1 ? value : reject("It must be from 0 to 1, such as 0.9 or 90%.");
  },
};

/** One of some lower-case words, typed in any case. */
export const oneOf = <const Value extends string>(choices: readonly Value[]): Storable<Value> => ({
  kind: "choice",
  choices,
  read: (typed) =>
    choices.find((choice) => choice === typed.trim().toLowerCase()) ??
    reject(`Allowed choices are ${choices.join(", ")}.`),
});

/** Texts that are each given by themselves, and so may hold commas. */
export const TEXTS: Input<readonly string[]> = { read: (typed) => [typed] };

/** Values with commas between them. */
export const commaList = <Value>(item: Input<Value>): Input<readonly Value[]> => ({
  read: (typed) => typed.split(",").map((each) => item.read(each.trim())),
});

/**
 * Reads the declared inputs from named texts, such as a URL's parameters, and ignores any other name. An input that
 * is missing gets its default. Throws a usage error that names the first input that is wrong, or required and missing.
 */
export function readInputs<Declared extends Inputs>(
  inputs: Declared,
  texts: Readonly<Record<string, string | undefined>>,
): Values<Declared> {
  const values = Object.entries(inputs).map(([name, input]) => {
    const value = recovering(
      () => readInput(input, texts[name]),
      ({ message }) => reject(`"${name}" is invalid. ${message}`),
    );
    return [name, value];
  });
  return Object.fromEntries(values) as Values<Declared>;
}

function readInput(input: Input & Partial<Flag>, typed: string | undefined): unknown {
  // A form sends an empty text for a field that was left blank.
  const isMissing = typed === undefined || (typed === "" && input.kind !== "text");
  if (isMissing) return input.required ? reject("It must be given.") : input.default;
  // What a shell would pass as several arguments comes here as one text.
  const takesSeveral = input.flag?.includes("...");
  return takesSeveral ? typed.split(/\s+/).flatMap((word) => input.read(word)) : input.read(typed);
}
