// Shell completion. The script calls `lagan complete -- WORDS`, and gets one candidate a line.
import { script, type RootCommand } from "@bomb.sh/tab";
import tab from "@bomb.sh/tab/commander";
import type { Command } from "commander";
import { LaganError } from "../../base/errors.ts";
import { headline } from "../../base/text.ts";
import { CLIENTS } from "../../clients/registry.ts";
import { RULE_NAMES } from "../../core/cut/rules.ts";
import { listSessions, sessionId } from "../../sessions/find.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { listSnapshots } from "../../store/content/snapshots.ts";
import { clientCommands } from "../table/entry.ts";
import type { Flags } from "../table/index.ts";
import { openWorkspace } from "../workspace.ts";

type Candidates = (workspace: Workspace) => readonly (readonly [value: string, about: string])[];

/** A shell expands what it is offered, so a name with its special characters is left out. */
const PLAIN = /^[\p{L}\p{N}_.,+@=-]+$/u;
/** The value that lets the shell complete file names itself. */
const FILES = ":0";

/** The script needs this function of the bash-completion package, which macOS and containers lack. */
const BASH_WORDS =
  'declare -F _get_comp_words_by_ref >/dev/null || _get_comp_words_by_ref() { words=("${COMP_WORDS[@]}"); cword=$COMP_CWORD; cur=${words[cword]}; prev=${words[cword-1]}; }';

const snapshots: Candidates = ({ home }) =>
  listSnapshots(home).snapshots.map(({ name, description, title }) => [name, description || title]);
const sessions: Candidates = ({ sources }) =>
  listSessions(sources).files.map((file) => [sessionId(file), ""]);
const tags: Candidates = ({ home }) =>
  listSnapshots(home).snapshots.flatMap((each) => each.tags.map((tag) => [tag, ""] as const));
const named =
  (names: readonly string[]): Candidates =>
  () =>
    names.map((name) => [name, ""]);

export function completionCommand({ shell }: Flags<"completion">): void {
  if (shell === "bash") console.log(BASH_WORDS);
  script(shell, "lagan", "lagan");
}

async function openTypedWorkspace(words: readonly string[]): Promise<Workspace | undefined> {
  const values = (flag: string): string[] => words.slice(0, -1).filter((_, i) => words[i - 1] === flag);
  const dir = values("--dir");
  const [home] = values("--home");
  try {
    return await openWorkspace({ ...(dir.length > 0 && { dir }), ...(home && { home }) });
  } catch (error) {
    // A prompt has no room for an error; the command itself will tell it.
    if (error instanceof LaganError) return undefined;
    throw error;
  }
}

function wantsPath(program: Command, words: readonly string[]): boolean {
  const command = program.commands.find((each) => words.includes(each.name()));
  const before = words.at(-2);
  const option = [...program.options, ...(command?.options ?? [])].find(
    ({ long, short }) => before === long || (short && before === short),
  );
  if (option?.required) return /<(?:path|file|folder)>/.test(option.flags);
  const word = words.at(-1) ?? "";
  return /[/\\]/.test(word) || (command?.name() === "import" && words.length > 1 && !word.startsWith("-"));
}

export async function printCandidates(program: Command, words: readonly string[]): Promise<void> {
  if (wantsPath(program, words)) return console.log(FILES);
  const workspace = await openTypedWorkspace(words);
  const offers: Readonly<Record<string, Candidates | undefined>> = {
    session: sessions,
    snapshot: words.includes("--session") ? sessions : snapshots,
    client: named(clientCommands(CLIENTS)),
    tag: tags,
    rule: named(RULE_NAMES),
    "no-rule": named(RULE_NAMES),
  };
  const root: RootCommand = tab(program);
  root.commands.delete("complete");
  for (const command of root.commands.values()) {
    const valued = [...command.options].filter(([, option]) => !option.isBoolean);
    for (const [name, slot] of [...command.arguments, ...valued]) {
      const candidates = offers[name];
      if (!candidates || !workspace) continue;
      slot.handler = (offer: (value: string, about: string) => void): void => {
        for (const [value, about] of candidates(workspace))
          if (PLAIN.test(value)) offer(value, headline(about, 60));
      };
    }
  }
  root.parse([...words]);
}
