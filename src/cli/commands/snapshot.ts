import { takeSnapshot } from "../../actions/snapshots/take.ts";
import { shortBytes } from "../../base/figures.ts";
import { inert } from "../../base/text.ts";
import { detailsOf } from "../../reports/cuts/tree.ts";
import { shellWord } from "../../system/shell-words.ts";
import type { SessionOptions } from "../options.ts";
import { paint, print, printJson, warn } from "../terminal.ts";
import { snapshotLines } from "../views/tree.ts";
import { chooseSession, openWorkspace } from "../workspace.ts";

export interface SnapshotOptions extends SessionOptions {
  readonly description?: string;
  readonly tag?: readonly string[];
  readonly at?: number;
}

export async function snapshot(
  name: string,
  wanted: string | undefined,
  options: SnapshotOptions,
): Promise<void> {
  const workspace = await openWorkspace(options);
  const file = chooseSession(workspace, wanted, options, "write");
  const { description = "", tag: tags = [], at } = options;
  const taken = takeSnapshot(file, { name, description, tags, at }, workspace.home, workspace.models);
  const { newBytes, warnings } = taken;
  const details = detailsOf(taken.snapshot);
  warn(warnings);
  if (options.json) return printJson({ ...details, newBytes, warnings });
  print([
    ...snapshotLines(details),
    "",
    `Saved; it added ${shortBytes(newBytes)} to the store. Start a session from it with:`,
    `  ${paint.bold(inert(`lagan branch ${shellWord(details.name)} --name NAME${options.demo ? " --demo" : ""}`))}`,
  ]);
}
