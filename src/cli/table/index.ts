// The table of commands, and the type of each command's flags, which follows from its entry.
import type { Values } from "../../core/inputs.ts";
import { SPENDING_FILTER } from "../../reports/inputs.ts";
import { ALSO, AUTOMATE } from "./automate.ts";
import { CUT, KEEP } from "./cut.ts";
import type { COMMON_FLAGS, CommandEntry, CommandGroup } from "./entry.ts";
import { PROVE } from "./prove.ts";
import { SEE } from "./see.ts";

/** By their headings in `lagan help all`. */
export const GROUPS = { See: SEE, Cut: CUT, Keep: KEEP, Automate: AUTOMATE, Prove: PROVE, Also: ALSO };

/** What `lagan --help` lists, in its order. */
export const EVERYDAY = "install uninstall cost limits context search trim recall diet savings ui".split(" ");

/** `lagan` with no command. */
export const OVERVIEW = {
  description:
    "See what your coding sessions carry, cut the dead weight, and get it back.\nWith no command, shows the last week and what is worth doing.",
  flags: SPENDING_FILTER,
  examples: {
    "": "the last week, and what is worth doing",
    install: "cut automatically, whenever that pays",
    "ui --demo": "the dashboard, on made-up sessions",
    "help cost": "one command's options and examples",
    "help all": "every command",
  },
  load: async () => (await import("../commands/overview.ts")).overviewCommand,
} satisfies CommandEntry;

const NAMED = { ...SEE, ...CUT, ...KEEP, ...AUTOMATE, ...PROVE, ...ALSO };
type EntryByName = typeof NAMED & { overview: typeof OVERVIEW };

export type CommonFlags = Values<typeof COMMON_FLAGS>;

/** What a command is given: the values of the common flags and of its own. */
export type Flags<Name extends keyof EntryByName> = CommonFlags & Values<EntryByName[Name]["flags"]>;

/** The compiler holds each entry to this: its code takes its flags, and a flag's rules name only flags that exist. */
interface Consistent<Name extends keyof EntryByName, FlagName = keyof Flags<Name>> {
  flags: Record<string, { flag: string; conflicts?: readonly FlagName[]; needs?: FlagName }>;
  load: () => Promise<(flags: Flags<Name>, clientArgs: readonly string[]) => unknown>;
}

export const COMMANDS: CommandGroup = NAMED satisfies { [Name in keyof typeof NAMED]: Consistent<Name> };
