// Turns the table of commands into a commander program. Commander matches the words of a command line to flags, and
// prints the help and the errors of spelling. What a flag's text means is left to the flag's own `read`.
//
// When commander has parsed a line, it calls the command's action. That gathers the values under the names that the
// table gives them, checks how they are combined, and only then loads the command's code and runs it.
import { Argument, Command, Help, InvalidArgumentError, Option } from "commander";
import { recovering } from "../base/errors.ts";
import { showControls } from "../base/text.ts";
import type { Client } from "../clients/client.ts";
import type { Flag } from "../core/inputs.ts";
import { OPTION_NAMES, resolveOptions } from "../core/options.ts";
import { checkCombinations } from "./combinations.ts";
import { COMMON_FLAGS, type CommandEntry, type Examples, type FlagTable } from "./table/entry.ts";
import { COMMANDS, EVERYDAY, GROUPS, OVERVIEW } from "./table/index.ts";

type FlagValues = Record<string, unknown>;
type CommandCode = (flags: FlagValues, clientArgs: readonly string[]) => void | Promise<void>;

/** What must be known of a command line before its parser can be built. */
interface ParserNeeds {
  readonly version: string;
  /** Empty if the line neither names a client nor asks for help that lists them. */
  readonly clients: readonly Client[];
  /** The arguments that lagan passes on to a client. */
  readonly clientArgs: readonly string[];
  /** Whether the line names a command. If not, it asks for the overview. */
  readonly hasCommand: boolean;
  /** Whether the help is to list every command, or only the everyday ones. */
  readonly listsAll: boolean;
}

/** Commander calls this each time that a flag is typed. `earlier` is true if the flag came before with no value. */
function readTyped({ read, bare }: Flag, typed: string, earlier: unknown): unknown {
  const value = recovering(
    () => read(typed),
    ({ message }) => {
      throw new InvalidArgumentError(message);
    },
  );
  return Array.isArray(value) ? [(earlier === true ? bare : earlier) ?? [], value].flat() : value;
}

class FlagOption extends Option {
  /** For the help alone. Commander must not read the variable, since `resolveOption` decides when it counts. */
  readonly listedVariable: string | undefined;

  constructor({ flag, help, variable, default: fallback }: Flag) {
    super(flag, help);
    this.default(fallback);
    // A switch's variable is not listed: beside `--no-fold`, LAGAN_FOLD would read as its opposite.
    this.listedVariable = this.required ? variable : undefined;
    // `--no-rule <name>` takes a value, so it is a flag of its own and not the negation of `--rule`.
    if (this.required) this.negate = false;
  }
}

/** Adds one flag or argument to a command. Returns a function that gives its value once the line is parsed. */
function addFlag(command: Command, input: Flag): () => unknown {
  const slot = input.flag.startsWith("-") ? new FlagOption(input) : new Argument(input.flag, input.help);
  if (input.choices) slot.choices(input.choices);
  // This replaces commander's own check of the choices, which insists on their case.
  if (/[<[]/.test(input.flag)) slot.argParser((typed, earlier: unknown) => readTyped(input, typed, earlier));
  if (slot instanceof Argument) {
    const position = command.addArgument(slot).registeredArguments.indexOf(slot);
    return () => command.processedArgs[position] as unknown;
  }
  command.addOption(slot);
  return () => {
    const key = slot.attributeName();
    // Commander presets a `--no-` flag to true, which would hide the option's variable and its setting.
    if (command.getOptionValueSource(key) !== "cli") return input.default;
    const value: unknown = command.getOptionValue(key);
    return value === true ? (input.bare ?? true) : value;
  };
}

/** Returns a function that gives all their values once the line is parsed. */
function addFlags(command: Command, flags: FlagTable, clients: readonly Client[]): () => FlagValues {
  const getters = Object.entries(flags).map(([name, input]) => {
    const completed = clients.length > 0 ? { ...input, ...input.withClients?.(clients) } : input;
    return [name, addFlag(command, completed)] as const;
  });
  return () => Object.fromEntries(getters.map(([name, get]) => [name, get()]));
}

async function runEntry(
  entry: CommandEntry,
  flags: FlagValues,
  clientArgs: readonly string[],
): Promise<void> {
  checkCombinations({ ...COMMON_FLAGS, ...entry.flags }, flags);
  // A bad variable of one of its options is a usage error before the command has done anything.
  const options = OPTION_NAMES.filter((name) => entry.flags[name]?.variable);
  resolveOptions(options, { flags, variables: process.env });
  const code = (await entry.load()) as CommandCode;
  await code(flags, clientArgs);
}

function examplesHelp(examples: Examples): string {
  const width = Math.max(...Object.keys(examples).map(({ length }) => length));
  const lines = Object.entries(examples).map(([args, what]) => `  lagan ${args.padEnd(width)}  # ${what}`);
  return ["\nExamples:", ...lines].join("\n");
}

const HELP: Partial<Help> = {
  showGlobalOptions: true,
  subcommandTerm: (command) => command.name(),
  visibleGlobalOptions(command) {
    const hidden = ["version", ...(COMMANDS[command.name()]?.ignores ?? [])];
    return command.parent?.options.filter((option) => !hidden.includes(option.name())) ?? [];
  },
  optionDescription(option) {
    const envVar = option instanceof FlagOption ? option.listedVariable : undefined;
    return new Help().optionDescription(Object.assign(Object.create(option) as Option, { envVar }));
  },
};

/** Shortens the list only while the help is formatted, so that a mistyped name is still matched against every command. */
function formatEverydayHelp(program: Command, helper: Help): string {
  helper.visibleCommands = ({ commands }) =>
    EVERYDAY.flatMap((name) => commands.filter((command) => command.name() === name));
  return Help.prototype.formatHelp.call(helper, program, helper);
}

export function buildParser({ version, clients, clientArgs, hasCommand, listsAll }: ParserNeeds): Command {
  const program = new Command("lagan")
    .description(OVERVIEW.description)
    .version(version)
    .exitOverride()
    .configureHelp(HELP)
    .configureOutput({ outputError: (text, write) => write(showControls(text)) });
  const commonValues = addFlags(program, COMMON_FLAGS, clients);

  function attach(command: Command, entry: CommandEntry): void {
    const ownValues = addFlags(command, entry.flags, clients);
    command.action(() => runEntry(entry, { ...commonValues(), ...ownValues() }, clientArgs));
  }

  for (const [heading, group] of Object.entries(GROUPS)) {
    if (listsAll) program.commandsGroup(`${heading}:`);
    for (const [name, entry] of Object.entries<CommandEntry>(group)) {
      const { description, usage, notes, examples } = entry;
      const command = program.command(name).description(description);
      attach(command, entry);
      if (usage) command.usage(usage);
      if (notes) command.addHelpText("after", `\n${notes}`);
      if (examples) command.addHelpText("after", () => examplesHelp(examples));
    }
  }
  // If the program always had this action, it would take a mistyped command for an argument, and suggest nothing.
  if (!hasCommand) attach(program, OVERVIEW);
  if (!listsAll) program.configureHelp({ ...HELP, formatHelp: formatEverydayHelp });
  return program.helpCommand(true).addHelpText("after", () => examplesHelp(OVERVIEW.examples));
}
