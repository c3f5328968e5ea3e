import { tree } from "../../reports/cuts/tree.ts";
import { disclose, openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { notice, print, printJson } from "../terminal.ts";
import { treeView } from "../views/tree.ts";

export async function treeCommand(flags: Flags<"tree">): Promise<void> {
  const sessions = await openSessions(flags);
  const report = await tree.run(flags, sessions);
  disclose(report);
  if (flags.json) printJson(report);
  else if (report.roots.length > 0)
    print(treeView(report.roots, flags.name !== undefined, sessions.workspace.now));
  else
    notice(
      flags.tags
        ? "No snapshot has that tag."
        : 'No snapshots or trims yet. "lagan snapshot NAME" takes one.',
    );
}
