// Options that several commands share, each declared once.
import { POLICIES, type PolicyName } from "../core/cut/policy-names.ts";
import { isOn, parseCount } from "../base/typed.ts";
import { InvalidArgumentError, Option, type Command } from "commander";
import { LEVELS, RULE_NAMES, type RuleName } from "../core/cut/rules.ts";
import type { CutFlags } from "../sessions/choices.ts";

export interface CommonOptions {
  readonly dir?: readonly string[];
  readonly demo?: boolean;
  readonly home?: string;
  readonly json?: boolean;
  readonly unattended?: boolean;
}

export interface SessionOptions extends CommonOptions {
  readonly latest?: boolean;
}

export function count(typed: string): number {
  const value = parseCount(typed);
  if (value === undefined) throw new InvalidArgumentError("It must be a whole number, such as 5 or 2k.");
  return value;
}

export function positiveCount(typed: string): number {
  if (count(typed) === 0) throw new InvalidArgumentError("It must be at least 1.");
  return count(typed);
}

export function byteCount(typed: string): number {
  const [, digits, unit = ""] = /^(\d+(?:\.\d+)?) ?([kMG]?)B?$/i.exec(typed.trim()) ?? [];
  if (!(Number(digits) > 0)) throw new InvalidArgumentError("It must be a size, such as 500MB or 4GB.");
  return Number(digits) * 1000 ** (unit === "" ? 0 : "kmg".indexOf(unit.toLowerCase()) + 1);
}

function rules(typed: string, earlier: readonly RuleName[] = []): RuleName[] {
  const named = typed.split(",").map((name) => {
    const rule = RULE_NAMES.find((known) => known === name.trim());
    if (!rule) throw new InvalidArgumentError(`The rules are ${RULE_NAMES.join(", ")}.`);
    return rule;
  });
  return [...earlier, ...named];
}

export function commonOptions(): Option[] {
  return [
    new Option("--json", "print the report as JSON"),
    new Option("--dir <path>", "read this projects folder (repeatable)").argParser(
      (dir: string, earlier: readonly string[] | undefined) => [...(earlier ?? []), dir],
    ),
    new Option("--demo", "use made-up sample sessions").conflicts(["dir", "home"]),
    new Option("--home <path>", "lagan's own folder (default: $LAGAN_HOME, else ~/.lagan)"),
    new Option("--unattended", 'for a harness: see "lagan doctor" (or LAGAN_UNATTENDED=1)'),
  ];
}

export function withSession(command: Command): Command {
  return command
    .argument("[session]", "an id, a unique prefix or a path (default: this project's latest)")
    .option("--latest", "the latest session of any project");
}

function withLevelFlags(command: Command): Command {
  return command
    .addOption(
      new Option("--level <level>", "how much to cut (default: standard)").choices(LEVELS).env("LAGAN_LEVEL"),
    )
    .addOption(
      new Option("--keep <n>", "leave the last n requests whole (default: 5; 0 at max)")
        .argParser(count)
        .env("LAGAN_KEEP"),
    )
    .addOption(
      new Option("--min-size <chars>", "leave shorter texts (default: 120; 0 at max)")
        .argParser(count)
        .env("LAGAN_MIN_SIZE"),
    );
}

export function withCutFlags(command: Command): Command {
  const noRule = new Option("--no-rule <name>", "leave a rule out (repeatable)").argParser(rules);
  // It takes a value and has a list of its own, so it is not the negation that its name suggests.
  noRule.negate = false;
  return withLevelFlags(command)
    .addOption(new Option("--rule <name>", "add a rule to the level's (repeatable)").argParser(rules))
    .addOption(noRule);
}

export interface PolicyFlags extends CutFlags {
  readonly policy?: PolicyName;
  readonly midTurn?: boolean;
  readonly shorten?: boolean;
}

/** The flag, else the environment. Commander would take any value of the variable for true. */
export function midTurnOf({ midTurn }: PolicyFlags): boolean | undefined {
  return midTurn ?? (process.env.LAGAN_MID_TURN ? isOn(process.env.LAGAN_MID_TURN) : undefined);
}

export function withPolicyFlags(command: Command): Command {
  return withLevelFlags(
    command.addOption(
      new Option("--policy <policy>", "when to cut (default: auto)").choices(POLICIES).env("LAGAN_POLICY"),
    ),
  )
    .addOption(maxContextOption())
    .option("--mid-turn", "also cut inside long turns and in subagents");
}

export function withPluginFlags(command: Command): Command {
  return withPolicyFlags(command).option("--no-shorten", "leave results as they arrive");
}

export const DEFAULT_PORT = 7171;
/** Among the names for `--drop-tools`, the tools that the user's history never calls. */
export const UNUSED_TOOLS = "unused";

export interface ProxyFlags extends PolicyFlags {
  readonly upstream?: string;
  readonly bodies?: boolean;
  readonly optimize?: boolean;
  readonly filter?: boolean;
  /** True if given with no names. */
  readonly dropTools?: readonly string[] | true;
}

export function port(typed: string): number {
  if (!/^\d+$/.test(typed.trim()) || Number(typed) > 65_535)
    throw new InvalidArgumentError("It must be from 0 to 65535.");
  return Number(typed);
}

function toolNames(typed: string, earlier: ProxyFlags["dropTools"] = []): string[] {
  const names = typed.split(",").map((name) => name.trim());
  if (!names.every((name) => /^[\w.:-]+$/.test(name)))
    throw new InvalidArgumentError(`It must be tool names or "${UNUSED_TOOLS}", with commas between them.`);
  return [...(earlier === true ? [UNUSED_TOOLS] : earlier), ...names];
}

/** `--upstream` has no parser, since commander's errors quote the value and a URL can hold a password. */
export function withProxyFlags(command: Command, defaultUpstream: string): Command {
  return command
    .option("--upstream <url>", `where requests go (default: ${defaultUpstream})`)
    .option("--no-bodies", "record only figures, not what requests say")
    .option("--optimize", "cut requests on their way, by the policy")
    .option("--filter", "send listings and passing checks once, then as pointers")
    .option("--drop-tools [names]", "leave out these tools (default: those you never use)", toolNames);
}

/** Ends with a usage error if any of these options is on the command line. Their variables are no fault. */
export function rejectTyped(command: Command, names: readonly string[], why: string): void {
  const typed = command.options.find(
    (option) =>
      names.includes(option.attributeName()) &&
      command.getOptionValueSource(option.attributeName()) === "cli",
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
  return new Option("--project <text>", 'only projects whose path has this ("." for this one)').argParser(
    (text: string) => (text === "." ? process.cwd() : text),
  );
}

export function withRange(command: Command): Command {
  return command
    .option("--since <date>", "from this date on: 2026-12-01, Dec 1, yesterday, 7d")
    .option("--until <date>", "up to and including this date")
    .option("--timezone <zone>", "for dates, such as Europe/Berlin or UTC (default: local)")
    .addOption(projectOption());
}

export interface OtlpFlags {
  readonly otlp?: string;
  readonly otlpProjects?: boolean;
}

/** Like `--upstream`, it has no parser. It has no variable either, so that nothing is sent unasked. */
export function withOtlpFlags(command: Command): Command {
  return command
    .option("--otlp <url>", "send new calls' figures to an OpenTelemetry collector")
    .option("--otlp-projects", "also send the name of each project's folder");
}

/** 0.9 or 90%. */
export function share(typed: string): number {
  const [, digits, percent] = /^(\d*\.?\d+) ?(%?)$/.exec(typed.trim().replace(",", ".")) ?? [];
  const value = Number(digits) / (percent ? 100 : 1);
  if (!(value >= 0 && value <= 1))
    throw new InvalidArgumentError("It must be from 0 to 1, such as 0.9 or 90%.");
  return value;
}

export function maxContextOption(): Option {
  return new Option("--max-context <tokens>", "cut above this size, whatever it costs")
    .argParser(positiveCount)
    .env("LAGAN_MAX_CONTEXT");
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
