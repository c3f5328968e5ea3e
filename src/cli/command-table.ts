// Every command: its help, flags and examples, and the code that it runs, which loads only then.
import { Argument, Option, type Command } from "commander";
import { PASSAGE_KINDS } from "../clients/passage-kinds.ts";
import { MISS_CAUSES } from "../core/billing/misses.ts";
import { RULES } from "../core/cut/rules.ts";
import { CUT_OPTIONS, namesAbout, PLUGIN_OPTIONS, POLICY_OPTIONS } from "../core/options.ts";
import type { Client } from "../clients/client.ts";
import { GROUPINGS, SESSION_ORDERS } from "../reports/cost/groupings.ts";
import {
  commandsOf,
  byteCount,
  commaList,
  count,
  port,
  policyOptionNames,
  positiveCount,
  projectOption,
  receiverOption,
  rejectTyped,
  repeated,
  share,
  wasTyped,
  withCutFlags,
  withOptions,
  withOtlpFlags,
  withProxyFlags,
  withRange,
  withUntil,
  withRunFlags,
  withSession,
  withSpendFlags,
} from "./options.ts";

interface Invocation {
  readonly command: Command;
  readonly args: readonly string[];
  /** The command's flags and the common ones, as the type that the command's code asks for. */
  readonly flags: <Flags extends object>() => Flags;
  readonly clientArgs: readonly string[];
}

/** What each line of arguments does. */
export type Examples = Readonly<Record<string, string>>;

export interface CommandEntry {
  readonly description: string;
  readonly examples?: Examples;
  /** Adds the arguments and flags, in the order of the help. */
  readonly declare?: (command: Command, clients: readonly Client[]) => Command;
  /** Set if an argument or a flag of its own takes a client. Otherwise `declare` may be given none. */
  readonly namesClient?: true;
  /** The common flags that change nothing here. They are accepted, and left out of its help. */
  readonly ignores?: string;
  /** What follows `--` goes to the client. */
  readonly takesClientArgs?: true;
  readonly run: (invocation: Invocation) => Promise<void>;
}

const withForkFlags = (command: Command, resumed: string): Command =>
  command
    .option("--dry-run", "show the plan and write nothing")
    .option("--explain", "list every cut with its rule")
    .addOption(
      new Option("--resume", `launch the client on ${resumed}; arguments after -- go to it`).conflicts([
        "dryRun",
        "demo",
      ]),
    );

const pickOption = (): Option =>
  new Option("-i, --pick", "browse them, and resume, trim, snapshot or branch one").conflicts("json");

const rulesHelp = (): string =>
  [
    "\nRules, and the level at which each starts:",
    ...RULES.map(({ name, level, summary }) => `  ${name.padEnd(16)} ${level.padEnd(9)} ${summary}`),
  ].join("\n");

export const MAIN_EXAMPLES: Examples = {
  "": "the last week, and what is worth doing",
  install: "cut automatically, whenever that pays",
  "ui --demo": "the dashboard, on made-up sessions",
  "help cost": "one command's options and examples",
  "help all": "every command",
};

/** What `lagan --help` lists, in its order. */
export const EVERYDAY = "install uninstall cost limits context search trim recall diet savings ui".split(" ");

/** By heading in `lagan help all`, then by name. */
export const COMMANDS: Readonly<Record<string, Readonly<Record<string, CommandEntry>>>> = {
  See: {
    sessions: {
      description: "list sessions, with their size and cache state",
      ignores: "unattended",
      examples: {
        "sessions --sort size": "the largest first",
        "sessions --warm": "those that are cheap to go on with",
      },
      declare: (command) =>
        command
          .argument("[text]", "only those with these words in the title, project or id")
          .addOption(pickOption())
          .addOption(projectOption())
          .option("--model <text>", "only models whose id has this")
          .option("--warm", "only those whose cache is still warm")
          .option("--min-tokens <n>", "only windows of at least this size", count)
          .addOption(new Option("--sort <key>", "the order").choices(SESSION_ORDERS).default("age"))
          .option("--reverse", "reverse the order")
          .option("--limit <n>", "show at most n (default: 20; all with --json)", positiveCount)
          .option("--all", "show every match"),
      run: async ({ args, flags }) =>
        (await import("./commands/sessions.ts")).sessionsCommand(args[0], flags()),
    },
    context: {
      description: "show what fills a session's window",
      ignores: "unattended",
      examples: { "context --depth 3": "down to files and commands" },
      declare: (command) =>
        withSession(command)
          .option("--depth <n>", "levels to show; 3 reaches files and commands (default: 2)", positiveCount)
          .addOption(
            new Option("--prompts", "list its prompts, with their numbers, window and cost").conflicts([
              "request",
              "raw",
            ]),
          )
          .option("--request <n>", "the nth request that the proxy recorded", positiveCount)
          .option("--raw", "print that request's bytes")
          .option("--sent", "as it went upstream, not as the client sent it"),
      run: async ({ args, flags }) =>
        (await import("./commands/context.ts")).contextCommand(args[0], flags()),
    },
    search: {
      description: "find words in every past session, and go on from there",
      ignores: "unattended",
      examples: {
        "search GH013 push": "these words, in any order",
        'search "rule violation"': "a phrase",
        "search --file src/auth.ts": "who read or changed it",
      },
      declare: (command) =>
        withRange(command.argument("[words...]", "in any order and case; quotes make a phrase"))
          .addOption(new Option("--kind <kind>", "only this kind of text").choices(PASSAGE_KINDS))
          .option("--file <path>", "only sessions that read or changed this file")
          .option("--limit <n>", "show at most n (default: 10; 50 with --json or --pick)", positiveCount)
          .addOption(pickOption()),
      run: async ({ args, flags }) => (await import("./commands/search.ts")).searchCommand(args, flags()),
    },
    cost: {
      description: "show what was spent, and on what",
      ignores: "unattended",
      examples: {
        "cost --by cause --since 7d": "why the last week cost what it did",
        "cost --by project --csv": "for a spreadsheet",
      },
      declare: (command) =>
        withOtlpFlags(withRange(command))
          .argument("[session]", "only this session, with its subagents as a tree")
          .option("--latest", "only the latest session")
          .addOption(new Option("--by <what>", "the rows").choices(GROUPINGS).default("day"))
          .option("--depth <n>", "with --by tool, 2 reaches files and commands (default: 2)", positiveCount)
          .option("--csv", "print the rows as CSV"),
      run: async ({ args, flags }) => (await import("./commands/cost.ts")).costCommand(args[0], flags()),
    },
    limits: {
      description: "show your quota and budget, their pace, and who used them",
      ignores: "unattended",
      examples: { "limits --check": "for cron and CI" },
      declare: (command) => command.option("--check", "exit with 3 if a limit or a budget is used up"),
      run: async ({ flags }) => (await import("./commands/limits.ts")).limitsCommand(flags()),
    },
    audit: {
      description: "list cache misses with their causes, and what the client removed",
      ignores: "unattended",
      examples: { "audit --all --since 7d": "every miss of the last week" },
      declare: (command) =>
        withRange(withSession(command))
          .option("--all", "every session")
          .addOption(
            new Option("--cause <cause>", "only the misses with this cause").choices(
              Object.keys(MISS_CAUSES),
            ),
          )
          .addOption(new Option("--sort <key>", "the order (default: time)").choices(["time", "cost"]))
          .option("--requests", "list the requests that the proxy recorded")
          .option("--limit <n>", "show the last n events (default: 40; all with --json)", positiveCount),
      run: async ({ args, flags }) => (await import("./commands/audit.ts")).auditCommand(args[0], flags()),
    },
    ui: {
      description: "open the dashboard in a browser",
      examples: { "ui --demo": "look around, on made-up sessions" },
      declare: (command) =>
        command
          .option("--port <n>", "listen on this port (default: any free one)", port)
          .option("--no-open", "only print the address"),
      run: async ({ flags }) => (await import("./commands/ui.ts")).ui(flags()),
    },
  },

  Cut: {
    trim: {
      description: "write a smaller fork of a session, to resume",
      examples: {
        "trim --dry-run --explain": "list what would be cut",
        "trim --resume": "go on in the fork",
      },
      declare: (command) => {
        withCutFlags(withSession(command)).option("--out <path>", "write the fork to this file or folder");
        return withForkFlags(command, "the fork").addHelpText("after", rulesHelp);
      },
      takesClientArgs: true,
      run: async ({ args, clientArgs, flags }) =>
        (await import("./commands/trim.ts")).trim(args[0], clientArgs, flags()),
    },
    diet: {
      description: "shrink the tools and listings that every request carries",
      ignores: "client",
      examples: {
        "diet --apply": "keep what is rarely used out of new sessions",
        "diet --apply jira": "turn off a server that is never used",
      },
      declare: (command) =>
        withRange(command)
          .option("--all", "every project (default: this one)")
          .option("--limit <n>", "show the n dearest items (default: 25; all with --json)", positiveCount)
          .option("--apply [names...]", "defer and shorten; or take the actions of just these items")
          .addOption(new Option("--undo", "take back what --apply changed").conflicts("apply"))
          .option("-y, --yes", "do not ask"),
      run: async ({ flags }) => (await import("./commands/diet.ts")).dietCommand(flags()),
    },
    recall: {
      description: "print what was cut, or list it",
      ignores: "unattended",
      examples: {
        "recall 9f2c41d07be3 --lines 10-40": "part of what a pointer stands for",
        "recall src/auth.ts": "that file as the latest session last saw it",
        "recall --grep ENOENT": "search all that the latest session has had cut",
      },
      declare: (command) =>
        command
          .argument("[what...]", "ids from [lagan:ID ...] or a log, a file's path, or words")
          .option("--session <id>", "look in this session (default: this project's latest)")
          .option("--lines <range>", "only these lines, such as 10-40")
          .option("--grep <pattern>", "only lines that match this regex, in any case"),
      run: async ({ args, flags }) => (await import("./commands/recall.ts")).recall(args, flags()),
    },
  },

  Keep: {
    snapshot: {
      description: "keep a copy of a session, to start others from",
      ignores: "unattended",
      examples: { 'snapshot study -d "Knows the API"': "keep this session under a name" },
      declare: (command) =>
        withSession(command.argument("<name>", "a new name"))
          .option("-d, --description <text>", "what it is")
          .option("-t, --tag <tag>", "a tag (repeatable)", commaList)
          .option("--at <n>", "only up to the end of the nth prompt's turn", positiveCount),
      run: async ({ args, flags }) =>
        (await import("./commands/snapshot.ts")).snapshot(args[0]!, args[1], flags()),
    },
    branch: {
      description: "start new sessions from a snapshot or a session, trimmed",
      examples: {
        "branch study --name auth --resume": "start a task from a snapshot",
        "branch 76731dd6 --at 4": "go on from a session's fourth prompt",
        "branch 76731dd6 --at 4 --to codex": "the same, in another client",
      },
      declare: (command, clients) => {
        command
          .argument("<snapshot>", "a snapshot's name, or a session")
          .option("--at <n>", "from the end of the nth prompt's turn", positiveCount)
          .addOption(receiverOption(clients))
          .option("-n, --name <names...>", "the new session's title; several make several", commaList)
          .option("--focus <text>", "tell the model what it is for (once, or once for each name)", repeated)
          .option("--no-trim", "keep everything");
        withCutFlags(command)
          .option("--project <folder>", "where it works (default: the snapshot's project, else here)")
          .option("--out <folder>", "write the sessions there, not among the client's");
        return withForkFlags(command, "it");
      },
      takesClientArgs: true,
      async run({ command, args, clientArgs, flags }) {
        if (wasTyped(command, "trim"))
          rejectTyped(command, [...CUT_OPTIONS, "rule", "noRule"], "cannot be used with --no-trim");
        const rejectCutFlags = (): void =>
          rejectTyped(
            command,
            [...CUT_OPTIONS, "rule", "noRule", "trim"],
            "cannot be used in a move to another client",
          );
        await (await import("./commands/branch.ts")).branch(args[0]!, clientArgs, flags(), rejectCutFlags);
      },
    },
    tree: {
      description: "show snapshots, branches and trims as a lineage",
      ignores: "unattended",
      examples: { "tree study": "one snapshot and its branches" },
      declare: (command) =>
        command
          .argument("[snapshot]", "a snapshot or branch, to see in detail")
          .option("-t, --tag <tag>", "only snapshots with this tag (repeatable)", commaList),
      run: async ({ args, flags }) => (await import("./commands/tree.ts")).treeCommand(args[0], flags()),
    },
    export: {
      description: "write a snapshot and its cut content to one archive",
      ignores: "dir client",
      examples: { "export study -o study.lagan": "one file, for another machine" },
      declare: (command) =>
        command
          .argument("<snapshot>", "a snapshot's name")
          .option("-o, --out <file>", "the archive (default: NAME.lagan)")
          .option("--force", "replace the file if it is there"),
      run: async ({ args, flags }) =>
        (await import("./commands/archives.ts")).exportCommand(args[0]!, flags()),
    },
    import: {
      description: "read a lagan or CMV archive",
      ignores: "dir client unattended",
      examples: { "import study.lagan --name theirs": "under a name of your own" },
      declare: (command) =>
        command
          .argument("<file>", "the archive")
          .option("-n, --name <name>", "give the snapshot another name")
          .option("--max-size <bytes>", "refuse one that expands past this (default: 2GB)", byteCount),
      run: async ({ args, flags }) =>
        (await import("./commands/archives.ts")).importCommand(args[0]!, flags()),
    },
    delete: {
      description: "delete a snapshot, or erase all that lagan holds of sessions",
      ignores: "client unattended",
      examples: {
        "delete study --dry-run": "what deleting a snapshot would do",
        "delete --until 30d --dry-run": "sessions unused for 30 days",
      },
      declare: (command) =>
        withUntil(
          command
            .argument("[snapshot]", "a snapshot's name; with --session, a session's id or a prefix")
            .option("--session", "erase a session's cut content, snapshots, recording and calls"),
          "erase every session last used up to this date",
        )
          .option("--dry-run", "show what would go")
          .option("-y, --yes", "do not ask; required without a terminal"),
      run: async ({ args, flags }) => (await import("./commands/delete.ts")).deleteCommand(args[0], flags()),
    },
    gc: {
      description: "free the space of what was deleted, and of old recordings",
      ignores: "dir client unattended",
      examples: { "gc --dry-run": "sizes by kind, and what would go" },
      declare: (command) =>
        withOptions(
          command
            .option("--dry-run", "show the sizes and free nothing")
            .option("--unclaimed", "also erase content that no record names, though pointers may"),
          ["recordingDays"],
        ),
      run: async ({ flags }) => (await import("./commands/gc.ts")).gc(flags()),
    },
  },

  Automate: {
    run: {
      description: "run a client with the autopilot, changing no settings",
      ignores: "dir client demo",
      examples: {
        "run claude --continue": "with the autopilot, for this run only",
        "run --proxy codex": "only record its requests",
      },
      namesClient: true,
      declare: (command, clients) =>
        withRunFlags(command)
          .usage("[options] <client> [its arguments]")
          .argument("<client>", `${commandsOf(clients).join(", ")}; all that follows goes to it`),
      run: async ({ command, args, clientArgs }) =>
        (await import("./commands/run.ts")).run(args[0]!, clientArgs, command),
    },
    serve: {
      description: "run the proxy, to record any client's requests or cut them",
      ignores: "client demo",
      examples: { "serve --optimize": "cut any client's requests on their way" },
      declare: (command) => {
        withProxyFlags(withOptions(command, ["port", "upstream"]));
        return withOtlpFlags(withOptions(command, POLICY_OPTIONS));
      },
      async run({ command, flags }) {
        if (!wasTyped(command, "optimize")) rejectTyped(command, POLICY_OPTIONS, "needs --optimize");
        await (await import("./commands/serve.ts")).serve(flags());
      },
    },
    install: {
      description: "set up the autopilot, which cuts whenever that pays",
      ignores: "dir demo",
      examples: {
        "install --policy cold": "cut only when the cache has expired",
        "install --client pi": "for another client than Claude Code",
      },
      declare: (command) =>
        withOptions(command, PLUGIN_OPTIONS)
          .option("--reset [names]", "forget these remembered options (default: all)", policyOptionNames)
          .option("--status-line", "also add the status line, without asking"),
      run: async ({ flags }) => (await import("./commands/install.ts")).install(flags()),
    },
    uninstall: {
      description: "remove the autopilot; what it cut stays recallable",
      ignores: "dir demo",
      run: async ({ flags }) => (await import("./commands/install.ts")).uninstall(flags()),
    },
    mcp: {
      description: "let the model search and recall past sessions, over MCP",
      ignores: "json unattended",
      declare: (command) => command.option("--all", "every project (default: the one that it is started in)"),
      run: async ({ flags }) => (await import("./commands/mcp.ts")).mcp(flags()),
    },
    statusline: {
      description: "print a line for Claude Code's status bar",
      ignores: "json dir client demo unattended",
      run: async ({ flags }) => (await import("./commands/statusline.ts")).statusline(flags()),
    },
  },

  Prove: {
    bench: {
      description: "replay past sessions: would cutting beat the client's summary?",
      examples: { "bench --all --chart bench.svg": "replay every session, and draw it" },
      declare: (command) =>
        withOptions(withCutFlags(withRange(withSession(command).option("--all", "every session"))), [
          "maxContext",
          "meter",
        ])
          .option("--details", "also other tools' methods, and what was cut")
          .option("--model <id>", "price every request as this model")
          .addOption(
            new Option("--cache-lifetime <lifetime>", "replay in a client that caches for this long").choices(
              ["5m", "1h"],
            ),
          )
          .option(
            "--cache-hit-rate <share>",
            "assume that only this share of cache reads hit, such as 0.9",
            share,
          )
          .option("--out <file>", "save the figures, with no text or paths")
          .addOption(
            new Option("--from <file>", "show saved figures again").conflicts(
              "all latest since until project model cacheLifetime cacheHitRate maxContext rule noRule".split(
                " ",
              ),
            ),
          )
          .option("--chart <file>", "draw the charts into this SVG file")
          .option("--split", "with --chart, one file for each panel")
          .addOption(
            new Option("--theme <theme>", "the charts' colours").choices(["light", "dark"]).default("light"),
          ),
      async run({ command, args, flags }) {
        if (wasTyped(command, "from") && CUT_OPTIONS.some((name) => wasTyped(command, name)))
          command.error("error: option '--from <file>' cannot be used with --level, --keep or --min-size");
        await (await import("./commands/bench.ts")).benchCommand(args[0], flags());
      },
    },
    savings: {
      description: "show what the cuts have saved, against the client alone",
      ignores: "unattended",
      declare: (command) => withOptions(command, ["meter"]),
      run: async ({ flags }) => (await import("./commands/savings.ts")).savingsCommand(flags()),
    },
    probe: {
      description: "measure how your client and account treat the cache; spends money",
      ignores: "dir client demo",
      examples: { "probe effort --model sonnet": "does a switch of effort keep the cache?" },
      declare: (command) => {
        command
          .addArgument(
            new Argument("<what>", "a switch of effort, cuts, or a refresh").choices([
              "effort",
              "cut",
              "refresh",
            ]),
          )
          .option("--model <id>", "the model to probe (default: the client's)")
          .addOption(
            new Option("--at <step>", "for effort, switch only here (default: both)").choices([
              "mid-loop",
              "turn-start",
            ]),
          );
        return withSpendFlags(command, "1");
      },
      async run({ command, args, flags }) {
        const what = args[0] as "effort" | "cut";
        if (what === "cut") rejectTyped(command, ["at"], "is only for probe effort");
        await (await import("./commands/probe.ts")).probe(what, flags());
      },
    },
    compare: {
      description: "run one task trimmed and untrimmed, and compare (spends money)",
      ignores: "dir client demo",
      examples: { "compare --sample -- --permission-mode acceptEdits": "on a sample project" },
      declare: (command) => {
        command
          .usage("[options] [snapshot] [-- arguments for Claude Code]")
          .argument("[snapshot]", "the snapshot that each run starts from")
          .option("--task <text>", "what the model is to do (repeat it for several prompts)", repeated)
          .option("--check <command>", "a shell command that exits 0 if the task is done")
          .option("--runs <n>", "runs for each arm", positiveCount, 5)
          .option("--autopilot", "compare the autopilot on and off, from a fresh session")
          .option("--against-summary", "let the client summarise the uncut arm")
          .option("--sample", "use lagan's own sample project, task and check")
          .option("--setup <command>", "prepare each worktree, such as npm ci")
          .option("--timeout <seconds>", "the limit for --check and --setup", positiveCount, 600)
          .option("--project <folder>", "the checkout (default: the snapshot's project, else here)")
          .option("--fresh", "forget this comparison's earlier runs");
        return withOptions(withSpendFlags(command, "twice the estimate"), POLICY_OPTIONS);
      },
      takesClientArgs: true,
      async run({ command, args, clientArgs, flags }) {
        if (wasTyped(command, "sample"))
          rejectTyped(command, ["task", "check", "setup", "project"], "cannot be used with --sample");
        if (!wasTyped(command, "autopilot")) rejectTyped(command, namesAbout("policy"), "needs --autopilot");
        await (await import("./commands/compare.ts")).compare(args[0], clientArgs, flags());
      },
    },
  },

  Also: {
    doctor: {
      description: "check the client, its settings and lagan's store",
      run: async ({ flags }) => (await import("./commands/doctor.ts")).doctor(flags()),
    },
    completion: {
      description: "print a shell's completion script",
      ignores: "json dir client demo home unattended",
      examples: { "completion bash": "a script for your shell to source" },
      declare: (command) =>
        command.addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish", "powershell"])),
      run: async ({ args }) => (await import("./commands/completion.ts")).printScript(args[0]!),
    },
  },
};
