import { Option, type Command } from "commander";
import type { ExportOptions, ImportOptions } from "../commands/archives.ts";
import type { BranchOptions } from "../commands/branch.ts";
import type { DeleteOptions } from "../commands/delete.ts";
import type { GcOptions } from "../commands/gc.ts";
import type { SnapshotOptions } from "../commands/snapshot.ts";
import type { TreeOptions } from "../commands/tree.ts";
import { byteCount, count, positiveCount, rejectTyped, withCutFlags, withSession } from "../options.ts";

const each = (typed: string, earlier: readonly string[] = []): string[] => [...earlier, typed];
const listed = (typed: string, earlier: readonly string[] = []): string[] => [
  ...earlier,
  ...typed.split(",").map((item) => item.trim()),
];

export function declareKeeping(program: Command, clientArgs: readonly string[]): void {
  program.commandsGroup("Keep:");
  withSession(program.command("snapshot").argument("<name>", "a new name"))
    .description("keep a copy of a session, to start others from")
    .option("-d, --description <text>", "what it is")
    .option("-t, --tag <tag>", "a tag (repeatable)", listed)
    .option("--at <n>", "only up to the end of the nth prompt's turn", positiveCount)
    .action(async (name: string, session: string | undefined, _: unknown, command: Command) => {
      await (
        await import("../commands/snapshot.ts")
      ).snapshot(name, session, command.optsWithGlobals<SnapshotOptions>());
    });
  withCutFlags(
    program
      .command("branch")
      .argument("<snapshot>", "a snapshot's name")
      .option("-n, --name <names...>", "the new session's title; several make several", listed)
      .option("--focus <text>", "tell the model what it is for (once, or once for each name)", each)
      .option("--no-trim", "keep everything"),
  )
    .description("start new sessions from a snapshot, trimmed")
    .option("--project <folder>", "where it works (default: the snapshot's project, else here)")
    .option("--out <folder>", "write the sessions there, not among the client's")
    .option("--dry-run", "show the plan and write nothing")
    .option("--explain", "list every cut with its rule")
    .addOption(
      new Option("--resume", "launch Claude Code on it; arguments after -- go to it").conflicts([
        "dryRun",
        "demo",
      ]),
    )
    .action(async (snapshot: string, _: unknown, command: Command) => {
      const options = command.optsWithGlobals<BranchOptions>();
      if (options.trim === false)
        rejectTyped(command, ["level", "keep", "minSize", "rule", "noRule"], "cannot be used with --no-trim");
      await (await import("../commands/branch.ts")).branch(snapshot, clientArgs, options);
    });
  program
    .command("tree")
    .description("show snapshots, branches and trims as a lineage")
    .argument("[snapshot]", "a snapshot or branch, to see in detail")
    .option("-t, --tag <tag>", "only snapshots with this tag (repeatable)", listed)
    .action(async (name: string | undefined, _: unknown, command: Command) => {
      await (await import("../commands/tree.ts")).treeCommand(name, command.optsWithGlobals<TreeOptions>());
    });
  program
    .command("export")
    .description("write a snapshot and its cut content to one archive")
    .argument("<snapshot>", "a snapshot's name")
    .option("-o, --out <file>", "the archive (default: NAME.lagan)")
    .option("--force", "replace the file if it is there")
    .action(async (name: string, _: unknown, command: Command) => {
      await (
        await import("../commands/archives.ts")
      ).exportCommand(name, command.optsWithGlobals<ExportOptions>());
    });
  program
    .command("import")
    .description("read a lagan or CMV archive")
    .argument("<file>", "the archive")
    .option("-n, --name <name>", "give the snapshot another name")
    .option("--max-size <bytes>", "refuse one that expands past this (default: 2GB)", byteCount)
    .action(async (file: string, _: unknown, command: Command) => {
      await (
        await import("../commands/archives.ts")
      ).importCommand(file, command.optsWithGlobals<ImportOptions>());
    });
  program
    .command("delete")
    .description("delete a snapshot, or erase all that lagan holds of a session")
    .argument("<snapshot>", "a snapshot's name; with --session, a session's id or a prefix")
    .option("--session", "erase a session's cut content, snapshots, recording and calls")
    .option("--dry-run", "show what would go")
    .option("-y, --yes", "do not ask")
    .action(async (name: string, _: unknown, command: Command) => {
      await (
        await import("../commands/delete.ts")
      ).deleteCommand(name, command.optsWithGlobals<DeleteOptions>());
    });
  program
    .command("gc")
    .description("free the space of what was deleted, and of old recordings")
    .option("--dry-run", "show the sizes and free nothing")
    .option("--recording-days <n>", "keep a recording this long after its last request (default: 30)", count)
    .action(async (_: unknown, command: Command) => {
      await (await import("../commands/gc.ts")).gc(command.optsWithGlobals<GcOptions>());
    });
}
