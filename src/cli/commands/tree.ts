import { treeReport } from "../../reports/cuts/tree.ts";
import { disclose, spendingOf } from "../history.ts";
import type { CommonOptions } from "../options.ts";
import { notice, print, printJson } from "../terminal.ts";
import { treeView } from "../views/tree.ts";
import { openWorkspace } from "../workspace.ts";

export interface TreeOptions extends CommonOptions {
  readonly tag?: readonly string[];
}

export async function tree(name: string | undefined, options: TreeOptions): Promise<void> {
  const workspace = await openWorkspace(options);
  const report = treeReport(
    workspace.home,
    await spendingOf(workspace),
    { name, tags: options.tag },
    workspace.now,
  );
  disclose(report);
  if (options.json) printJson(report);
  else if (report.roots.length > 0) print(treeView(report.roots, name !== undefined, workspace.now));
  else
    notice(
      options.tag
        ? "No snapshot has that tag."
        : 'No snapshots or trims yet. "lagan snapshot NAME" takes one.',
    );
}
