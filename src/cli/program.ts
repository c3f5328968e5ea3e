// Builds the command line's parser from the table of commands, runs it, and turns errors into exit codes.
import fs from "node:fs";
import { Command, CommanderError, Help, type Argument, type Option } from "commander";
import { LaganError, recovering } from "../base/errors.ts";
import { inert, showControls } from "../base/text.ts";
import type { Client } from "../clients/client.ts";
import { attempt } from "../system/files.ts";
import { COMMANDS, EVERYDAY, MAIN_EXAMPLES, type CommandEntry, type Examples } from "./command-table.ts";
import { Exit } from "./exit.ts";
import {
  commandsOf,
  commonOptions,
  DeclaredOption,
  withRange,
  withRunFlags,
  type CommonOptions,
} from "./options.ts";

function examplesHelp(examples: Examples): string {
  const width = Math.max(...Object.keys(examples).map(({ length }) => length));
  const lines = Object.entries(examples).map(([args, what]) => `  lagan ${args.padEnd(width)}  # ${what}`);
  return ["\nExamples:", ...lines].join("\n");
}

/** Commander's description, with the variable that it would name if it read the variable itself. */
function optionDescription(option: Option): string {
  const envVar = option instanceof DeclaredOption ? option.listedVariable : undefined;
  return new Help().optionDescription(Object.assign(Object.create(option) as Option, { envVar }));
}

/** Commander compares choices exactly. */
function ignoreCase(choosable: Option | Argument): void {
  const { argChoices, parseArg } = choosable as {
    argChoices?: string[];
    parseArg?: (typed: string, earlier: unknown) => unknown;
  };
  if (argChoices && parseArg)
    choosable.argParser((typed: string, earlier: unknown) => parseArg(typed.toLowerCase(), earlier));
}

function entryOf(name = ""): CommandEntry | undefined {
  return Object.values(COMMANDS).find((entries) => Object.hasOwn(entries, name))?.[name];
}

function visibleGlobalOptions(command: Command): Option[] {
  const ignored = ["version", ...(entryOf(command.name())?.ignores?.split(" ") ?? [])];
  return command.parent?.options.filter((option) => !ignored.includes(option.name())) ?? [];
}

const everydayCommands = ({ commands }: Command): Command[] =>
  EVERYDAY.flatMap((name) => commands.filter((command) => command.name() === name));

function buildProgram(
  version: string,
  clients: readonly Client[],
  clientArgs: readonly string[],
  listsAll: boolean,
): Command {
  const program = new Command("lagan")
    .description(
      "See what your coding sessions carry, cut the dead weight, and get it back.\nWith no command, shows the last week and what is worth doing.",
    )
    .version(version)
    .exitOverride()
    .configureHelp({
      showGlobalOptions: true,
      visibleGlobalOptions,
      subcommandTerm: (command) => command.name(),
      optionDescription,
    })
    .configureOutput({ outputError: (text, write) => write(showControls(text)) });
  for (const option of commonOptions(clients)) program.addOption(option);
  for (const [heading, entries] of Object.entries(COMMANDS)) {
    if (listsAll) program.commandsGroup(`${heading}:`);
    for (const [name, { description, declare, examples, run }] of Object.entries(entries)) {
      const command = program.command(name).description(description);
      declare?.(command, clients);
      for (const choosable of [...command.options, ...command.registeredArguments]) ignoreCase(choosable);
      if (examples) command.addHelpText("after", () => examplesHelp(examples));
      const flags = command.optsWithGlobals.bind(command);
      command.action(() => run({ command, args: command.args, flags, clientArgs }));
    }
  }
  // Only the help's own list is narrowed: a mistyped name is still matched against every command.
  if (!listsAll)
    program.configureHelp({
      ...program.configureHelp(),
      formatHelp: (command, helper) =>
        Help.prototype.formatHelp.call(
          helper,
          command,
          Object.assign(helper, { visibleCommands: everydayCommands }),
        ),
    });
  return program.helpCommand(true).addHelpText("after", () => examplesHelp(MAIN_EXAMPLES));
}

/** The flags that take a value, which is therefore not the name of a command or a client. */
const valuedIn = (options: readonly Option[]): Set<string | undefined> =>
  new Set(options.flatMap((option) => (option.required ? [option.long] : [])));

/** The command's name, past the options that every command takes. */
function commandIn(args: readonly string[]): string | undefined {
  const valued = valuedIn([...commonOptions(), ...withRange(new Command()).options]);
  return args.find((arg, i) => !arg.startsWith("-") && !valued.has(args[i - 1]));
}

type Split = readonly [own: readonly string[], client: readonly string[]];

function splitAtClient(argv: readonly string[], clients: readonly Client[]): Split {
  const valued = valuedIn([...commonOptions(), ...withRunFlags(new Command()).options]);
  const at = argv.findIndex((arg, i) => commandsOf(clients).includes(arg) && !valued.has(argv[i - 1]));
  if (at < 0) return [argv, []];
  // The `--` stops `--drop-tools` from taking the client for a tool.
  const before = argv.slice(0, argv[at - 1] === "--" ? at - 1 : at);
  return [[...before, "--", argv[at]!], argv.slice(at + 1)];
}

/** lagan's own arguments, and those for the client: after `--`, or for `run` after the client's name. */
function split(argv: readonly string[], clients: readonly Client[]): Split {
  const name = commandIn(argv);
  if (name === "run") return splitAtClient(argv, clients);
  const at = entryOf(name)?.takesClientArgs ? argv.indexOf("--") : -1;
  return at < 0 ? [argv, []] : [argv.slice(0, at), argv.slice(at + 1)];
}

/**
 * The registry brings every client's reader with it, which doubles the time to start. So it is loaded only for a line
 * that can name or list clients, and the first page of help lists none.
 */
async function clientsFor(argv: readonly string[]): Promise<readonly Client[]> {
  if (argv.every((arg) => /^(?:-h|--help|help)$/.test(arg))) return [];
  const needed =
    entryOf(commandIn(argv))?.namesClient ||
    argv.some((arg) => /^(?:--(?:client|to)(?:=|$)|(?:-h|--help|help|complete)$)/.test(arg));
  return needed ? (await import("../clients/registry.ts")).CLIENTS : [];
}

export async function run(argv: readonly string[], version: string): Promise<void> {
  // To a file, Node writes once and ignores how much was written, so a full disk would pass for success.
  const { fd } = process.stdout as { fd?: number };
  if (fd !== undefined && fs.fstatSync(fd).isFile())
    process.stdout._write = (chunk: Buffer, _, done) =>
      recovering(() => (attempt("write the output", () => fs.writeFileSync(fd, chunk)), done()), done);
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    // A reader that has seen enough, such as `head`, is no failure.
    if (error.code !== "EPIPE")
      process.stderr.write(
        `error: ${error instanceof LaganError ? error.message : `Cannot write the output: ${error.message}.`}\n`,
      );
    process.exit(error.code === "EPIPE" ? Exit.done : Exit.failed);
  });
  const clients = await clientsFor(argv);
  const [args, clientArgs] = split(argv, clients);
  try {
    const listsAll = commandIn(args) === "help" && args.at(-1)?.toLowerCase() === "all";
    const program = buildProgram(version, clients, clientArgs, listsAll);
    if (listsAll) return program.outputHelp();
    // What a completion script calls, with the words typed so far.
    if (argv[0] === "complete" && argv[1] === "--")
      return await (await import("./commands/completion.ts")).complete(program, argv.slice(2));
    // With an action of its own, the program would take a mistyped command for an argument and suggest nothing.
    if (commandIn(args) === undefined) {
      withRange(program).action(async () =>
        (await import("./commands/overview.ts")).overviewCommand(program.opts<CommonOptions>()),
      );
    }
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? Exit.done : Exit.usage;
      return;
    }
    const expected = error instanceof LaganError || (error instanceof Error && "syscall" in error);
    const message = expected
      ? inert(error.message)
      : showControls(`This is a bug in lagan. ${error instanceof Error ? error.stack : String(error)}`);
    process.stderr.write(`error: ${message}\n`);
    process.exitCode = error instanceof LaganError ? Exit[error.fault] : Exit.failed;
  }
}
