// Runs one command line, and turns whatever goes wrong into a message and an exit code.
//
// Three things are settled by a look at the raw words, before the parser (parser.ts) is built:
// 1. which command is named, if any;
// 2. whether the list of clients must be loaded, which is slow;
// 3. where lagan's own arguments end, and those that it passes on to a client begin.
// In `lagan run --level max claude --continue`, the command is `run`, which needs the clients to know that `claude`
// is one. `--continue` is for the client, and the parser never sees it.
import fs from "node:fs";
import { CommanderError } from "commander";
import { LaganError, recovering } from "../base/errors.ts";
import { inert, showControls } from "../base/text.ts";
import type { Client } from "../clients/client.ts";
import { attempt } from "../system/files.ts";
import { Exit } from "./exit.ts";
import { buildParser } from "./parser.ts";
import { clientCommands, COMMON_FLAGS, type FlagTable } from "./table/entry.ts";
import { COMMANDS, OVERVIEW } from "./table/index.ts";

type Argv = readonly string[];

/** The position of the first word that passes the test and is not a flag's value, as `run` is in `--dir run`; or -1. */
function findWord(words: Argv, flags: FlagTable, test: (word: string) => boolean): number {
  const takingValues = Object.values({ ...COMMON_FLAGS, ...flags }).flatMap(
    ({ flag }) => /--[\w-]+(?= <)/.exec(flag) ?? [],
  );
  return words.findIndex((word, i) => test(word) && !takingValues.includes(words[i - 1] ?? ""));
}

/**
 * The registry brings every client's reader with it, which doubles the time to start. So it is loaded only for a line
 * that can name or list clients. The first page of help lists none.
 */
async function loadClientsIfNeeded(words: Argv, command: string | undefined): Promise<readonly Client[]> {
  const asksForHelp = (word: string): boolean => ["-h", "--help", "help"].includes(word);
  if (words.every(asksForHelp)) return [];
  const namesClient = command === "run" || words.some((word) => /^--(?:client|to)(?:=|$)/.test(word));
  const listsClients = words.some(asksForHelp) || words.includes("complete");
  return namesClient || listsClients ? (await import("../clients/registry.ts")).CLIENTS : [];
}

/** The client's arguments follow its name for `run`, and follow `--` for the other commands that start a client. */
function splitOffClientArgs(
  words: Argv,
  command: string | undefined,
  clients: readonly Client[],
): [own: Argv, client: Argv] {
  if (command !== "run") {
    const at = command && COMMANDS[command]?.takesClientArgs ? words.indexOf("--") : -1;
    return at < 0 ? [words, []] : [words.slice(0, at), words.slice(at + 1)];
  }
  const at = findWord(words, COMMANDS.run!.flags, (word) => clientCommands(clients).includes(word));
  if (at < 0) return [words, []];
  // The client's name always gets a `--` before it, or `--drop-tools claude` would take it for a tool.
  const before = words.slice(0, words[at - 1] === "--" ? at - 1 : at);
  return [[...before, "--", words[at]!], words.slice(at + 1)];
}

/** Makes a failure to write the output end the program, with the right exit code. */
function watchOutput(): void {
  // To a file, Node writes once and ignores how much was written, so a full disk would pass for success.
  const { fd } = process.stdout as { fd?: number };
  if (fd !== undefined && fs.fstatSync(fd).isFile())
    process.stdout._write = (chunk: Buffer, _, done) =>
      recovering(() => {
        attempt("write the output", () => fs.writeFileSync(fd, chunk));
        done();
      }, done);
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    // A reader that has seen enough, such as `head`, is no failure.
    if (error.code === "EPIPE") process.exit(Exit.done);
    const message =
      error instanceof LaganError ? error.message : `Cannot write the output: ${error.message}.`;
    process.stderr.write(`error: ${message}\n`);
    process.exit(Exit.failed);
  });
}

/** Prints the error, and returns its exit code. */
function reportError(error: unknown): number {
  // Commander has printed its own message. It also throws once it has printed the help or the version.
  if (error instanceof CommanderError) return error.exitCode === 0 ? Exit.done : Exit.usage;
  const isExpected = error instanceof LaganError || (error instanceof Error && "syscall" in error);
  const message = isExpected
    ? inert(error.message)
    : showControls(`This is a bug in lagan. ${error instanceof Error ? error.stack : String(error)}`);
  process.stderr.write(`error: ${message}\n`);
  return error instanceof LaganError ? Exit[error.fault] : Exit.failed;
}

export async function runCommandLine(words: Argv, version: string): Promise<void> {
  watchOutput();
  const command = words[findWord(words, OVERVIEW.flags, (word) => !word.startsWith("-"))];
  const clients = await loadClientsIfNeeded(words, command);
  const [own, clientArgs] = splitOffClientArgs(words, command, clients);
  try {
    const listsAll = command === "help" && own.at(-1)?.toLowerCase() === "all";
    const parser = buildParser({ version, clients, clientArgs, hasCommand: command !== undefined, listsAll });
    if (listsAll) return parser.outputHelp();
    // A shell's completion script calls `lagan complete -- WORDS`, with the words typed so far.
    if (words[0] === "complete" && words[1] === "--")
      return await (await import("./commands/completion.ts")).printCandidates(parser, words.slice(2));
    await parser.parseAsync(own, { from: "user" });
  } catch (error) {
    process.exitCode = reportError(error);
  }
}
