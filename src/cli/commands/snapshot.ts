import { takeSnapshot } from "../../actions/snapshots/take.ts";
import { shortBytes } from "../../base/figures.ts";
import { describeSnapshot } from "../../reports/cuts/tree.ts";
import { shellWord } from "../../system/shell-words.ts";
import { commandLine } from "../layout.ts";
import type { Flags } from "../table/index.ts";
import { print, printJson, warn } from "../terminal.ts";
import { snapshotLines } from "../views/tree.ts";
import { chooseSession, openWorkspace } from "../workspace.ts";

export async function snapshotCommand(flags: Flags<"snapshot">): Promise<void> {
  const workspace = await openWorkspace(flags);
  const file = chooseSession(workspace, flags, "write");
  const { name, description = "", tags = [], at } = flags;
  const taken = takeSnapshot(file, { name, description, tags, at }, workspace.home, workspace.models);
  const { newBytes, warnings } = taken;
  const details = describeSnapshot(taken.snapshot);
  warn(warnings);
  if (flags.json) return printJson({ ...details, newBytes, warnings });
  print([
    ...snapshotLines(details),
    "",
    `Saved; it added ${shortBytes(newBytes)} to the store. Start a session from it with:`,
    commandLine(`lagan branch ${shellWord(details.name)} --name NAME${flags.demo ? " --demo" : ""}`),
  ]);
}
