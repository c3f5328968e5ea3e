// Flags that several commands share, and how their values are read. Those that a variable or config.json
// can also set are declared in core/options.ts, and become flags in `withOptions`.
import { InvalidArgumentError, Option, type Command } from "commander";
import { recovering } from "../base/errors.ts";
import type { Client } from "../clients/client.ts";
import { RULE_NAMES, type RuleName } from "../core/cut/rules.ts";
import {
  COUNT,
  CUT_OPTIONS,
  OPTIONS,
  PLUGIN_OPTIONS,
  PORT,
  POSITIVE_COUNT,
  resolveOptions,
  SHARE,
  type Declaration,
  type OptionName,
  type ValueType,
} from "../core/options.ts";
import { UNUSED_TOOLS } from "../proxy/settings.ts";

export interface CommonOptions {
  readonly dir?: readonly string[];
  readonly demo?: boolean;
  readonly client?: string;
  readonly home?: string;
  readonly json?: boolean;
  readonly unattended?: boolean;
}

export interface SessionOptions extends CommonOptions {
  readonly latest?: boolean;
}

const parserOf =
  <Value>({ read }: ValueType<Value>) =>
  (typed: string): Value =>
    recovering(
      () => read(typed),
      ({ message }) => {
        throw new InvalidArgumentError(message);
      },
    );

export const count = parserOf(COUNT);
export const positiveCount = parserOf(POSITIVE_COUNT);
export const share = parserOf(SHARE);
export const port = parserOf(PORT);

export const repeated = (typed: string, earlier: readonly string[] = []): string[] => [...earlier, typed];
export const commaList = (typed: string, earlier: readonly string[] = []): string[] => [
  ...earlier,
  ...typed.split(",").map((item) => item.trim()),
];

export function byteCount(typed: string): number {
  const [, digits, unit = ""] = /^(\d+(?:\.\d+)?) ?([kMG]?)B?$/i.exec(typed.trim()) ?? [];
  if (!(Number(digits) > 0)) throw new InvalidArgumentError("It must be a size, such as 500MB or 4GB.");
  return Number(digits) * 1000 ** (unit === "" ? 0 : "kmg".indexOf(unit.toLowerCase()) + 1);
}

function rules(typed: string, earlier: readonly RuleName[] = []): RuleName[] {
  const named = commaList(typed).map((name) => {
    const rule = RULE_NAMES.find((known) => known === name.toLowerCase());
    if (!rule) throw new InvalidArgumentError(`The rules are ${RULE_NAMES.join(", ")}.`);
    return rule;
  });
  return [...earlier, ...named];
}

/** The autopilot's options, each by its flag or by its name in config.json. `earlier` is true after no names. */
export function policyOptionNames(typed: string, earlier: readonly OptionName[] | true = []): OptionName[] {
  const flagOf = (name: OptionName): string => OPTIONS[name].flag.replace(/^--| .*/g, "");
  const named = commaList(typed).map((each) => {
    const wanted = each.replace(/^--/, "").toLowerCase();
    const name = PLUGIN_OPTIONS.find((known) => [known.toLowerCase(), flagOf(known)].includes(wanted));
    if (!name) throw new InvalidArgumentError(`The options are ${PLUGIN_OPTIONS.map(flagOf).join(", ")}.`);
    return name;
  });
  return [...(earlier === true ? PLUGIN_OPTIONS : earlier), ...named];
}

/** A flag made from `OPTIONS`. Commander is not given its variable, which only `resolveOption` reads. */
export class DeclaredOption extends Option {
  readonly listedVariable: string | undefined;

  constructor(name: OptionName, help: string = OPTIONS[name].help) {
    const { flag, type, variable, variableUnlisted }: Declaration = OPTIONS[name];
    super(flag, help);
    this.listedVariable = variableUnlisted ? undefined : variable;
    if (type.choices) this.choices(type.choices);
    if (this.required) this.argParser(parserOf(type));
  }
}

export function withOptions(command: Command, names: readonly OptionName[]): Command {
  // Commander presets a `--no-` flag to true, which would hide the variable and the config.
  for (const name of names) command.addOption(new DeclaredOption(name)).setOptionValue(name, undefined);
  // A bad variable is a usage error before the command has done anything.
  return command.hook("preAction", () => {
    resolveOptions(names, { flags: command.opts(), variables: process.env });
  });
}

/** What `run` takes. */
export const commandsOf = (clients: readonly Client[]): string[] =>
  clients.flatMap(({ program }) => program?.command ?? []).toSorted();

/** A client goes by its name, or by the command that starts it. */
export function clientNamed(clients: readonly Client[], typed: string): string {
  const word = typed.trim().toLowerCase();
  const client = clients.find(({ name, program }) => name === word || program?.command === word);
  if (client) return client.name;
  throw new InvalidArgumentError(`The clients are ${clients.map(({ name }) => name).join(", ")}.`);
}

export function receiverOption(clients: readonly Client[]): Option {
  const receivers = clients.filter(({ receiver }) => receiver);
  const names = receivers.map(({ name }) => name).join(", ");
  return new Option("--to <client>", `move it to another client: ${names}`).argParser((typed) =>
    clientNamed(receivers, typed),
  );
}

export function commonOptions(clients: readonly Client[] = []): Option[] {
  const names = clients.flatMap(({ name, observes }) => (observes ? [] : name));
  const which = names.length > 0 ? `: ${names.join(", ")}` : '; "lagan help all" names them';
  return [
    new Option("--json", "print the report as JSON"),
    new Option("--dir <path>", "read only this folder of sessions (repeatable)").argParser(repeated),
    new Option("--client <name>", `only this client${which}`).argParser((typed) =>
      clientNamed(clients, typed),
    ),
    new Option("--demo", "use made-up sample sessions").conflicts(["dir", "home"]),
    new Option("--home <path>", "lagan's own folder (default: $LAGAN_HOME, else ~/.lagan)"),
    new DeclaredOption("unattended"),
  ];
}

export function withSession(command: Command): Command {
  return command
    .argument("[session]", "an id, a unique prefix or a path (default: this project's latest)")
    .option("--latest", "the latest session of any project");
}

export function withCutFlags(command: Command): Command {
  const noRule = new Option("--no-rule <name>", "leave a rule out (repeatable)").argParser(rules);
  // It takes a value and has a list of its own, so it is not the negation that its name suggests.
  noRule.negate = false;
  return withOptions(command, CUT_OPTIONS)
    .addOption(new Option("--rule <name>", "add a rule to the level's (repeatable)").argParser(rules))
    .addOption(noRule);
}

/** `earlier` is true after a `--drop-tools` with no names. */
function toolNames(typed: string, earlier: readonly string[] | true = []): string[] {
  const names = commaList(typed);
  if (!names.every((name) => /^[\w.:-]+$/.test(name)))
    throw new InvalidArgumentError(`It must be tool names or "${UNUSED_TOOLS}", with commas between them.`);
  return [...(earlier === true ? [UNUSED_TOOLS] : earlier), ...names];
}

export function withProxyFlags(command: Command): Command {
  return command
    .option("--no-bodies", "record only figures, not what requests say")
    .option("--optimize", "cut requests on their way, by the policy")
    .option("--filter", "send listings and passing checks once, then as pointers")
    .option("--drop-tools [names]", "leave out these tools (default: those you never use)", toolNames);
}

export function withRunFlags(command: Command): Command {
  command
    .option("--proxy", "through a proxy of its own; implied by the flags that edit")
    .addOption(
      new DeclaredOption("upstream", "where requests go (default: where the client would send them)"),
    );
  return withOptions(withProxyFlags(command), PLUGIN_OPTIONS).option(
    "--print",
    "print the command instead of running it",
  );
}

export const wasTyped = (command: Command, name: string): boolean =>
  command.getOptionValueSource(name) === "cli";

/** Ends with a usage error if any of these flags is on the command line. Their variables may be set. */
export function rejectTyped(command: Command, names: readonly string[], why: string): void {
  const typed = command.options.find(
    (option) => names.includes(option.attributeName()) && wasTyped(command, option.attributeName()),
  );
  if (typed) command.error(`error: option '${typed.flags}' ${why}`);
}

export interface RangeFlags {
  readonly since?: string;
  readonly until?: string;
  readonly timezone?: string;
  readonly project?: string;
}

export function projectOption(): Option {
  return new Option("--project <text>", 'only projects whose path has this ("." for this one)');
}

function sinceOption(): Option {
  return new Option("--since <date>", "from this date on: 2026-12-01, Dec 1, yesterday, 7d");
}

export const withRange = (command: Command): Command => withUntil(command.addOption(sinceOption()));

export function withUntil(command: Command, help = "up to and including this date"): Command {
  return command
    .option("--until <date>", help)
    .option("--timezone <zone>", "for dates, such as Europe/Berlin or UTC (default: local)")
    .addOption(projectOption());
}

export interface OtlpFlags {
  readonly otlp?: string;
  readonly otlpProjects?: boolean;
}

/**
 * `--otlp` has no parser, since commander's errors quote the value and a URL can hold a password.
 * It has no variable, so that nothing is sent unasked.
 */
export function withOtlpFlags(command: Command): Command {
  return command
    .option("--otlp <url>", "send new calls' figures to an OpenTelemetry collector")
    .option("--otlp-projects", "also send the name of each project's folder");
}

function amount(typed: string): number {
  const value = Number(/^\$? ?(\d*\.?\d+)$/.exec(typed.trim())?.[1]);
  if (!(value > 0)) throw new InvalidArgumentError("It must be dollars above zero, such as 5 or 0.50.");
  return value;
}

export function withSpendFlags(command: Command, defaultLimit: string): Command {
  return command
    .option("--max-usd <dollars>", `stop before spending more (default: ${defaultLimit})`, amount)
    .option("-y, --yes", "spend without asking");
}
