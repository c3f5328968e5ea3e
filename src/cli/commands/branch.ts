// `branch`.
import { branchFrom } from "../../actions/snapshots/branches.ts";
import { LaganError } from "../../base/errors.ts";
import { cutOptions } from "../../core/cut/cut.ts";
import { branchReport } from "../../reports/cuts/branch.ts";
import { choicesOf, type CutFlags } from "../../sessions/choices.ts";
import { recallPrefix } from "../../clients/setup/recall-command.ts";
import type { CommonOptions } from "../options.ts";
import { print, printJson, warn } from "../terminal.ts";
import { refuseIfUnattended, refuseWriteInClientFolder } from "../unattended.ts";
import { branchView } from "../views/trim.ts";
import { openWorkspace } from "../workspace.ts";

export interface BranchOptions extends CommonOptions, CutFlags {
  readonly name?: readonly string[];
  readonly focus?: readonly string[];
  readonly at?: number;
  readonly trim?: boolean;
  readonly project?: string;
  readonly out?: string;
  readonly dryRun?: boolean;
  readonly explain?: boolean;
  readonly resume?: boolean;
}

export async function branch(
  name: string,
  clientArgs: readonly string[],
  options: BranchOptions,
): Promise<void> {
  if (clientArgs.length > 0 && !options.resume)
    throw new LaganError('Arguments after "--" are for the client, and need --resume.', "usage");
  if (options.resume && (options.name?.length ?? 1) > 1)
    throw new LaganError("--resume launches one branch; give one name.", "usage");
  if (options.resume) refuseIfUnattended(options, "lagan resumes no session.");
  const workspace = await openWorkspace(options);
  const cutting = cutOptions(choicesOf(workspace, options));
  const branched = branchFrom(workspace, name, {
    names: options.name,
    at: options.at,
    focus: options.focus,
    options: options.trim === false ? { ...cutting, rules: [] } : cutting,
    project: options.project,
    out: options.out,
    dryRun: options.dryRun === true,
    checkFolder: (folder) => refuseWriteInClientFolder(options, folder),
  });
  const report = branchReport(branched, workspace.now);
  warn(report.warnings);
  if (options.json) printJson(report);
  else print(branchView(report, options.explain === true));
  if (options.resume)
    process.exitCode = await branched.forking
      .resume(branched.forks[0], branched.project)
      .launch(clientArgs, recallPrefix(workspace.program));
}
