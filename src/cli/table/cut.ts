// The commands that cut a session, and those that keep and erase copies of one.
import type { Client } from "../../clients/client.ts";
import { RULES } from "../../core/cut/rules.ts";
import { commaList, flag, POSITIVE_COUNT, reject, SWITCH, TEXT, TEXTS } from "../../core/inputs.ts";
import { OPTIONS } from "../../core/options.ts";
import { CUT_INPUTS, SPENDING_FILTER, TREE_INPUTS } from "../../reports/inputs.ts";
import { listNames, readClientName, SESSION_FLAGS, type CommandFlag, type CommandGroup } from "./entry.ts";

const FORK_FLAGS = {
  dryRun: flag("--dry-run", "show the plan and write nothing", SWITCH),
  explain: flag("--explain", "list every cut with its rule", SWITCH),
  resume: flag("--resume", "launch the client on it; arguments after -- go to it", SWITCH, {
    conflicts: ["dryRun", "demo"],
  }),
};

const RULES_HELP = [
  "Rules, and the level at which each starts:",
  ...RULES.map(({ name, level, summary }) => `  ${name.padEnd(16)} ${level.padEnd(9)} ${summary}`),
].join("\n");

const BYTES_PER_UNIT: Readonly<Record<string, number>> = { k: 1e3, m: 1e6, g: 1e9 };

function readBytes(typed: string): number {
  const [, digits, unit = ""] = /^(\d+(?:\.\d+)?) ?([kMG]?)B?$/i.exec(typed.trim()) ?? [];
  const bytes = Number(digits) * (BYTES_PER_UNIT[unit.toLowerCase()] ?? 1);
  return bytes > 0 ? bytes : reject("It must be a size, such as 500MB or 4GB.");
}

/** Completes `--to`, which takes only the clients that a session can be moved to. */
function withReceivers(clients: readonly Client[]): Partial<CommandFlag> {
  const receivers = clients.filter(({ receiver }) => receiver);
  return {
    help: `move it to another client: ${listNames(receivers)}`,
    read: (typed) => readClientName(receivers, typed),
  };
}

export const CUT = {
  trim: {
    description: "write a smaller fork of a session, to resume",
    flags: {
      ...SESSION_FLAGS,
      ...CUT_INPUTS,
      out: flag("--out <path>", "write the fork to this file or folder", TEXT),
      ...FORK_FLAGS,
    },
    notes: RULES_HELP,
    examples: { "trim --dry-run --explain": "list what would be cut", "trim --resume": "go on in the fork" },
    takesClientArgs: true,
    load: async () => (await import("../commands/trim.ts")).trimCommand,
  },
  diet: {
    description: "shrink the tools and listings that every request carries",
    flags: {
      ...SPENDING_FILTER,
      all: flag("--all", "every project (default: this one)", SWITCH),
      limit: flag("--limit <n>", "show the n dearest items (default: 25; all with --json)", POSITIVE_COUNT),
      apply: flag("--apply [names...]", "defer and shorten; or take the actions of just these items", TEXTS, {
        bare: [],
      }),
      undo: flag("--undo", "take back what --apply changed", SWITCH, { conflicts: ["apply"] }),
      yes: flag("-y, --yes", "do not ask", SWITCH),
    },
    ignores: ["client"],
    examples: {
      "diet --apply": "keep what is rarely used out of new sessions",
      "diet --apply jira": "turn off a server that is never used",
    },
    load: async () => (await import("../commands/diet.ts")).dietCommand,
  },
  recall: {
    description: "print what was cut, or list it",
    flags: {
      what: flag("[what...]", "ids from [lagan:ID ...] or a log, a file's path, or words", TEXTS),
      session: flag("--session <id>", "look in this session (default: this project's latest)", TEXT),
      lines: flag("--lines <range>", "only these lines, such as 10-40", TEXT),
      grep: flag("--grep <pattern>", "only lines that match this regex, in any case", TEXT),
    },
    ignores: ["unattended"],
    examples: {
      "recall 9f2c41d07be3 --lines 10-40": "part of what a pointer stands for",
      "recall src/auth.ts": "that file as the latest session last saw it",
      "recall --grep ENOENT": "search all that the latest session has had cut",
    },
    load: async () => (await import("../commands/recall.ts")).recallCommand,
  },
} satisfies CommandGroup;

export const KEEP = {
  snapshot: {
    description: "keep a copy of a session, to start others from",
    flags: {
      name: flag("<name>", "a new name", TEXT),
      ...SESSION_FLAGS,
      description: flag("-d, --description <text>", "what it is", TEXT),
      tags: flag("-t, --tag <tag>", "a tag (repeatable)", commaList(TEXT)),
      at: flag("--at <n>", "only up to the end of the nth prompt's turn", POSITIVE_COUNT),
    },
    ignores: ["unattended"],
    examples: { 'snapshot study -d "Knows the API"': "keep this session under a name" },
    load: async () => (await import("../commands/snapshot.ts")).snapshotCommand,
  },
  branch: {
    description: "start new sessions from a snapshot or a session, trimmed",
    flags: {
      snapshot: flag("<snapshot>", "a snapshot's name, or a session", TEXT),
      at: flag("--at <n>", "from the end of the nth prompt's turn", POSITIVE_COUNT),
      to: { ...flag("--to <client>", "move it to another client", TEXT), withClients: withReceivers },
      names: flag("-n, --name <names...>", "the new session's title; several make several", commaList(TEXT)),
      focus: flag("--focus <text>", "tell the model what it is for (once, or once for each name)", TEXTS),
      trim: flag("--no-trim", "keep everything", SWITCH),
      ...CUT_INPUTS,
      project: flag(
        "--project <folder>",
        "where it works (default: the snapshot's project, else here)",
        TEXT,
      ),
      out: flag("--out <folder>", "write the sessions there, not among the client's", TEXT),
      ...FORK_FLAGS,
    },
    examples: {
      "branch study --name auth --resume": "start a task from a snapshot",
      "branch 76731dd6 --at 4": "go on from a session's fourth prompt",
      "branch 76731dd6 --at 4 --to codex": "the same, in another client",
    },
    takesClientArgs: true,
    load: async () => (await import("../commands/branch.ts")).branchCommand,
  },
  tree: {
    description: "show snapshots, branches and trims as a lineage",
    flags: TREE_INPUTS,
    ignores: ["unattended"],
    examples: { "tree study": "one snapshot and its branches" },
    load: async () => (await import("../commands/tree.ts")).treeCommand,
  },
  export: {
    description: "write a snapshot and its cut content to one archive",
    flags: {
      snapshot: flag("<snapshot>", "a snapshot's name", TEXT),
      out: flag("-o, --out <file>", "the archive (default: NAME.lagan)", TEXT),
      force: flag("--force", "replace the file if it is there", SWITCH),
    },
    ignores: ["dir", "client"],
    examples: { "export study -o study.lagan": "one file, for another machine" },
    load: async () => (await import("../commands/archives.ts")).exportCommand,
  },
  import: {
    description: "read a lagan or CMV archive",
    flags: {
      file: flag("<file>", "the archive", TEXT),
      name: flag("-n, --name <name>", "give the snapshot another name", TEXT),
      maxSize: flag("--max-size <bytes>", "refuse one that expands past this (default: 2GB)", {
        read: readBytes,
      }),
    },
    ignores: ["dir", "client", "unattended"],
    examples: { "import study.lagan --name theirs": "under a name of your own" },
    load: async () => (await import("../commands/archives.ts")).importCommand,
  },
  delete: {
    description: "delete a snapshot, or erase all that lagan holds of sessions",
    flags: {
      name: flag("[snapshot]", "a snapshot's name; with --session, a session's id or a prefix", TEXT),
      session: flag("--session", "erase a session's cut content, snapshots, recording and calls", SWITCH),
      until: { ...SPENDING_FILTER.until, help: "erase every session last used up to this date" },
      timezone: SPENDING_FILTER.timezone,
      project: SPENDING_FILTER.project,
      dryRun: flag("--dry-run", "show what would go", SWITCH),
      yes: flag("-y, --yes", "do not ask; required without a terminal", SWITCH),
    },
    ignores: ["client", "unattended"],
    examples: {
      "delete study --dry-run": "what deleting a snapshot would do",
      "delete --until 30d --dry-run": "sessions unused for 30 days",
    },
    load: async () => (await import("../commands/delete.ts")).deleteCommand,
  },
  gc: {
    description: "free the space of what was deleted, and of old recordings",
    flags: {
      dryRun: flag("--dry-run", "show the sizes and free nothing", SWITCH),
      unclaimed: flag("--unclaimed", "also erase content that no record names, though pointers may", SWITCH),
      recordingDays: OPTIONS.recordingDays,
    },
    ignores: ["dir", "client", "unattended"],
    examples: { "gc --dry-run": "sizes by kind, and what would go" },
    load: async () => (await import("../commands/gc.ts")).gcCommand,
  },
} satisfies CommandGroup;
