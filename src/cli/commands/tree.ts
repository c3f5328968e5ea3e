import { tree } from "../../reports/cuts/tree.ts";
import type { CommonOptions } from "../options.ts";
import { disclose, openSessions } from "../report.ts";
import { notice, print, printJson } from "../terminal.ts";
import { treeView } from "../views/tree.ts";

export interface TreeOptions extends CommonOptions {
  readonly tag?: readonly string[];
}

export async function treeCommand(name: string | undefined, options: TreeOptions): Promise<void> {
  const sessions = await openSessions(options);
  const report = await tree.run({ name, tags: options.tag }, sessions);
  disclose(report);
  if (options.json) printJson(report);
  else if (report.roots.length > 0) print(treeView(report.roots, name !== undefined, sessions.workspace.now));
  else
    notice(
      options.tag
        ? "No snapshot has that tag."
        : 'No snapshots or trims yet. "lagan snapshot NAME" takes one.',
    );
}
