import path from "node:path";
import { localFolder, recallAdvice, resumeOf } from "../../clients/claude-code/commands.ts";
import { projectFolderName } from "../../clients/claude-code/locate.ts";
import { branchNames, makeBranches, type BranchRequest } from "../../actions/snapshots/branches.ts";
import { gitCommitOf } from "../../actions/snapshots/take.ts";
import { cutOptions } from "../../core/cut/cut.ts";
import { LaganError } from "../../base/errors.ts";
import { branchReport } from "../../reports/cuts/branch.ts";
import { choicesOf, type CutFlags } from "../../sessions/choices.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { isFolder, realPath } from "../../system/files.ts";
import { absolutePath } from "../../store/home.ts";
import { readSnapshot, type Snapshot } from "../../store/content/snapshots.ts";
import type { CommonOptions } from "../options.ts";
import { print, printJson, warn } from "../terminal.ts";
import { refuseIfUnattended, refuseWriteInClientFolder } from "../unattended.ts";
import { branchView } from "../views/trim.ts";
import { openWorkspace } from "../workspace.ts";

export interface BranchOptions extends CommonOptions, CutFlags {
  readonly name?: readonly string[];
  readonly focus?: readonly string[];
  readonly trim?: boolean;
  readonly project?: string;
  readonly out?: string;
  readonly dryRun?: boolean;
  readonly explain?: boolean;
  readonly resume?: boolean;
}

function wantedBranches(
  snapshot: Snapshot,
  home: string,
  { name, focus = [] }: BranchOptions,
): BranchRequest["branches"] {
  const taken = name ? [] : branchNames(home, snapshot);
  let number = 1;
  while (taken.includes(`${snapshot.name}-${number}`)) number++;
  const names = name ?? [`${snapshot.name}-${number}`];
  if (focus.length > 1 && focus.length !== names.length)
    throw new LaganError("Give one --focus for all the branches, or one for each name.", "usage");
  return names.map((each, i) => ({ name: each.normalize(), focus: (focus[i] ?? focus[0])?.trim() }));
}

/** An imported snapshot's project is a path on another machine, even if this one has it too. */
function placeOf(
  { sourcePath, project: old }: Snapshot,
  { roots, demo }: Workspace,
  options: BranchOptions,
): Pick<BranchRequest, "project" | "folder"> {
  const [named, out] = [options.project, options.out].map((typed) =>
    typed === undefined ? undefined : realPath(absolutePath(typed)),
  );
  for (const folder of [named, out])
    if (folder && !isFolder(folder)) throw new LaganError(`${folder} is not a folder.`, "usage");
  const own = sourcePath === null ? undefined : demo ? old : localFolder(old);
  const project = named ?? own ?? process.cwd();
  const root = roots.find((each) => sourcePath?.startsWith(each + path.sep)) ?? roots[0]!;
  return { project, folder: out ?? path.join(root, projectFolderName(project)) };
}

export async function branch(
  name: string,
  clientArgs: readonly string[],
  options: BranchOptions,
): Promise<void> {
  if (clientArgs.length > 0 && !options.resume)
    throw new LaganError('Arguments after "--" are for Claude Code, and need --resume.', "usage");
  if (options.resume && (options.name?.length ?? 1) > 1)
    throw new LaganError("--resume launches one branch; give one name.", "usage");
  if (options.resume) refuseIfUnattended(options, "lagan resumes no session.");
  const workspace = await openWorkspace(options);
  const { home, models, now } = workspace;
  const snapshot = readSnapshot(home, name);
  const { project, folder } = placeOf(snapshot, workspace, options);
  const dryRun = options.dryRun === true;
  if (!dryRun) refuseWriteInClientFolder(options, folder);
  const cutting = cutOptions(choicesOf(workspace, options));
  const request = {
    snapshot,
    branches: wantedBranches(snapshot, home, options),
    options: options.trim === false ? { ...cutting, rules: [] } : cutting,
    advice: recallAdvice(workspace.program, home),
    project,
    folder,
    dryRun,
  };
  const branched = makeBranches(request, home, models);
  const report = branchReport(branched, {
    snapshot: snapshot.name,
    dryRun,
    now,
    moved: snapshot.sourcePath === null,
    resumeCommand: (fork) => resumeOf(fork, project).command,
  });
  const commit = snapshot.gitCommit && gitCommitOf(project);
  const drifted =
    commit && commit !== snapshot.gitCommit
      ? [
          `The project is at commit ${commit.slice(0, 8)}, and was at ${snapshot.gitCommit?.slice(0, 8)}: what the session read may be out of date.`,
        ]
      : [];
  const warnings = [...report.warnings, ...drifted];
  warn(warnings);
  if (options.json) printJson({ ...report, warnings });
  else print(branchView(report, options.explain === true));
  if (options.resume) {
    const { launchClient } = await import("../../clients/claude-code/launch.ts");
    const { args, cwd } = resumeOf(branched.forks[0]!, project);
    process.exitCode = await launchClient([...args, ...clientArgs], cwd);
  }
}
