// What a command's entry in the table holds, and the flags that several commands share.
import type { Client } from "../../clients/client.ts";
import { flag, reject, SWITCH, TEXT, TEXTS, type Flag } from "../../core/inputs.ts";
import { OPTIONS } from "../../core/options.ts";

export interface CommandFlag extends Flag {
  /** For a flag that names a client: its help and its reader, once the list of clients has been loaded. */
  readonly withClients?: (clients: readonly Client[]) => Partial<Flag>;
}

export type FlagTable = Readonly<Record<string, CommandFlag>>;

/** Each key is a line of arguments, and its value says what that line does. */
export type Examples = Readonly<Record<string, string>>;

export interface CommandEntry {
  readonly description: string;
  /** Replaces the usage line that the flags would give. */
  readonly usage?: string;
  /** Its arguments and flags, in the order of the help. */
  readonly flags: FlagTable;
  /** The common flags that change nothing here. They are accepted, and left out of its help. */
  readonly ignores?: readonly (keyof typeof COMMON_FLAGS)[];
  /** Help to print after the flags. */
  readonly notes?: string;
  readonly examples?: Examples;
  /** What follows `--` goes to the client. */
  readonly takesClientArgs?: true;
  /** Loads the function that runs it, which is given the flags' values and the client's arguments. */
  readonly load: () => Promise<unknown>;
}

export type CommandGroup = Readonly<Record<string, CommandEntry>>;

/** The commands that start these clients, such as `claude`, which is how `run` names one. */
export const clientCommands = (clients: readonly Client[]): string[] =>
  clients.flatMap(({ program }) => program?.command ?? []).toSorted();

export const listNames = (clients: readonly Client[]): string => clients.map(({ name }) => name).join(", ");

/** Returns the name of the client that was typed, either by that name or by the command that starts it. */
export function readClientName(clients: readonly Client[], typed: string): string {
  const word = typed.trim().toLowerCase();
  const client = clients.find(({ name, program }) => name === word || program?.command === word);
  return client?.name ?? reject(`The clients are ${listNames(clients)}.`);
}

/** Every command takes these, before or after its name. */
export const COMMON_FLAGS = {
  json: flag("--json", "print the report as JSON", SWITCH),
  dir: flag("--dir <path>", "read only this folder of sessions (repeatable)", TEXTS),
  client: {
    ...flag("--client <name>", 'only this client; "lagan help all" names them', TEXT),
    withClients: (clients: readonly Client[]) => ({
      help: `only this client: ${listNames(clients.filter(({ observes }) => !observes))}`,
      read: (typed: string) => readClientName(clients, typed),
    }),
  },
  demo: flag("--demo", "use made-up sample sessions", SWITCH, { conflicts: ["dir", "home"] }),
  home: flag("--home <path>", "lagan's own folder (default: $LAGAN_HOME, else ~/.lagan)", TEXT),
  unattended: OPTIONS.unattended,
};

/** For a command that works on one session. `chooseSession` turns them into a file. */
export const SESSION_FLAGS = {
  session: flag("[session]", "an id, a unique prefix or a path (default: this project's latest)", TEXT),
  latest: flag("--latest", "the latest session of any project", SWITCH, { conflicts: ["session"] }),
};

export const ALL_SESSIONS = flag("--all", "every session", SWITCH, { conflicts: ["session", "latest"] });

export const OTLP_FLAGS = {
  // The URL is checked later, since the parser's errors quote the value and a URL can hold a password.
  // It has no variable, so that nothing is sent unasked.
  otlp: flag("--otlp <url>", "send new calls' figures to an OpenTelemetry collector", TEXT),
  otlpProjects: flag("--otlp-projects", "also send the name of each project's folder", SWITCH, {
    needs: "otlp",
  }),
};
