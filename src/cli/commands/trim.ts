import fs from "node:fs";
import { writeTrim } from "../../actions/trim.ts";
import { recallPrefix } from "../../clients/setup/recall-command.ts";
import { sessionSaving } from "../../reports/cuts/autopilot.ts";
import { trimReport } from "../../reports/cuts/trim.ts";
import { planWithFlags } from "../../sessions/choices.ts";
import { openForking } from "../../sessions/open.ts";
import { absolutePath } from "../../store/home.ts";
import { tuneForSession } from "../../system/engine.ts";
import type { Flags } from "../table/index.ts";
import { printReport, warn } from "../terminal.ts";
import { checkResume, refuseIfUnattended, refuseWriteInClientFolder } from "../unattended.ts";
import { trimView } from "../views/trim.ts";
import { chooseSession, openWorkspace } from "../workspace.ts";

export async function trimCommand(flags: Flags<"trim">, clientArgs: readonly string[]): Promise<void> {
  checkResume(flags, clientArgs);
  const out = flags.out === undefined ? undefined : absolutePath(flags.out);
  if (out !== undefined) refuseWriteInClientFolder(flags, out);
  else if (!flags.dryRun) refuseIfUnattended(flags, "a fork needs --out.");
  const workspace = await openWorkspace(flags);
  const dryRun = flags.dryRun === true;
  const file = chooseSession(workspace, flags, dryRun ? "read" : "write");
  tuneForSession(fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0);
  const forking = openForking(file, workspace.models, workspace.home);
  const plan = planWithFlags(workspace, forking, flags);
  const trimmed = writeTrim(forking, plan, { home: workspace.home, out, dryRun });
  const autopilot = sessionSaving(workspace, file, flags);
  const report = trimReport(forking, plan, { ...trimmed, dryRun, autopilot }, workspace.now);

  warn(report.warnings);
  printReport(flags, report, () => trimView(report, flags.explain === true, workspace.now));
  if (flags.resume)
    process.exitCode = await forking.resume(trimmed.fork).launch(clientArgs, recallPrefix(workspace.program));
}
