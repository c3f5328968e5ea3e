// `trim`.
import fs from "node:fs";
import { writeTrim } from "../../actions/trim.ts";
import { LaganError } from "../../base/errors.ts";
import { sessionSaving } from "../../reports/cuts/autopilot.ts";
import { trimReport } from "../../reports/cuts/trim.ts";
import { planWith, type CutFlags } from "../../sessions/choices.ts";
import { recallPrefix } from "../../clients/setup/recall-command.ts";
import { openForking } from "../../sessions/open.ts";
import { absolutePath } from "../../store/home.ts";
import { tuneForSession } from "../../system/engine.ts";
import type { SessionOptions } from "../options.ts";
import { print, printJson, warn } from "../terminal.ts";
import { refuseIfUnattended, refuseWriteInClientFolder } from "../unattended.ts";
import { trimView } from "../views/trim.ts";
import { chooseSession, openWorkspace } from "../workspace.ts";

export interface TrimOptions extends SessionOptions, CutFlags {
  readonly out?: string;
  readonly dryRun?: boolean;
  readonly explain?: boolean;
  readonly resume?: boolean;
}

export async function trim(
  wanted: string | undefined,
  clientArgs: readonly string[],
  options: TrimOptions,
): Promise<void> {
  if (clientArgs.length > 0 && !options.resume)
    throw new LaganError('Arguments after "--" are for the client, and need --resume.', "usage");
  if (options.resume) refuseIfUnattended(options, "lagan resumes no session.");
  const out = options.out === undefined ? undefined : absolutePath(options.out);
  if (out !== undefined) refuseWriteInClientFolder(options, out);
  else if (!options.dryRun) refuseIfUnattended(options, "a fork needs --out.");
  const workspace = await openWorkspace(options);
  const dryRun = options.dryRun === true;
  const file = chooseSession(workspace, wanted, options, dryRun ? "read" : "write");
  tuneForSession(fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0);
  const forking = openForking(file, workspace.models, workspace.home);
  const plan = planWith(workspace, forking, options);
  const trimmed = writeTrim(forking, plan, { home: workspace.home, out, dryRun });
  const autopilot = sessionSaving(workspace, file, options);
  const report = trimReport(forking, plan, { ...trimmed, dryRun, autopilot }, workspace.now);

  warn(report.warnings);
  if (options.json) printJson(report);
  else print(trimView(report, options.explain === true, workspace.now));
  if (options.resume)
    process.exitCode = await forking.resume(trimmed.fork).launch(clientArgs, recallPrefix(workspace.program));
}
