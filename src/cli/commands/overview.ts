import { shellWord } from "../../claude-code/commands.ts";
import { listSessions } from "../../claude-code/locate.ts";
import { inert } from "../../core/text.ts";
import { contextReport } from "../../reports/context.ts";
import { trimOutlook } from "../../reports/trim.ts";
import { planWith } from "../cutting.ts";
import type { CommonOptions } from "../options.ts";
import { notice, paint, paragraph, print, printJson, warn } from "../terminal.ts";
import { contextView } from "../views/context.ts";
import { shortId } from "../views/session.ts";
import { sizeChange, verdictSentence } from "../views/trim.ts";
import { openSession, openWorkspace } from "../workspace.ts";

export async function overview(options: CommonOptions): Promise<void> {
  let workspace = await openWorkspace(options);
  const { files, faults } = listSessions(workspace.roots);
  if (files.length + faults.length === 0 && !options.dir) {
    notice(`No sessions in ${workspace.roots.join(" or ")}.`);
    workspace = await openWorkspace({ demo: true });
  }
  const { now, demo } = workspace;
  const session = openSession(workspace, undefined, options, "read");
  const context = contextReport(session, now, 2);
  const trim = trimOutlook(planWith(workspace, session, {}), now);
  warn(context.warnings);
  if (options.json) return printJson({ context, trim });

  const where = demo ? ["--demo"] : (options.dir ?? []).flatMap((dir) => ["--dir", dir]);
  const command = ["lagan", "trim", shortId(session.id), ...where].map(shellWord).join(" ");
  const advice =
    trim.rules.length === 0
      ? ["A trim would free nothing yet."]
      : [
          paragraph(`A trim: ${sizeChange(trim)} (estimated). ${verdictSentence(trim, context.session)}`),
          `  ${paint.bold(inert(command))}`,
        ];
  print([...contextView(context, now), "", ...advice]);
}
