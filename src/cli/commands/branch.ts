// `branch`.
import { sourceClient, writeMove } from "../../actions/move/move.ts";
import { branchOpen, withBranchSource, type TypedRequest } from "../../actions/snapshots/branches.ts";
import { LaganError } from "../../base/errors.ts";
import type { Resume } from "../../clients/forking.ts";
import { clientsWith } from "../../clients/registry.ts";
import { cutOptions } from "../../core/cut/cut.ts";
import { branchReport } from "../../reports/cuts/branch.ts";
import { moveReport } from "../../reports/cuts/move.ts";
import { choicesOf, type CutFlags } from "../../sessions/choices.ts";
import { recallPrefix } from "../../clients/setup/recall-command.ts";
import type { CommonOptions } from "../options.ts";
import { print, printJson, warn } from "../terminal.ts";
import { refuseIfUnattended, refuseWriteInClientFolder } from "../unattended.ts";
import { moveView } from "../views/move.ts";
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
  /** A client's name. */
  readonly to?: string;
}

interface Made {
  readonly report: { readonly warnings: readonly string[] };
  readonly view: () => string[];
  readonly resume: Resume;
}

/** `rejectCutFlags` throws if the user has said how to cut, which a move has no choice in. */
export async function branch(
  name: string,
  clientArgs: readonly string[],
  options: BranchOptions,
  rejectCutFlags?: () => void,
): Promise<void> {
  if (clientArgs.length > 0 && !options.resume)
    throw new LaganError('Arguments after "--" are for the client, and need --resume.', "usage");
  if (options.resume && (options.name?.length ?? 1) > 1)
    throw new LaganError("--resume launches one branch; give one name.", "usage");
  if (options.resume) refuseIfUnattended(options, "lagan resumes no session.");
  const workspace = await openWorkspace(options);
  const cutting = cutOptions(choicesOf(workspace, options));
  const request: TypedRequest = {
    names: options.name,
    at: options.at,
    focus: options.focus,
    options: options.trim === false ? { ...cutting, rules: [] } : cutting,
    project: options.project,
    out: options.out,
    dryRun: options.dryRun === true,
    checkFolder: (folder) => refuseWriteInClientFolder(options, folder),
  };
  const explain = options.explain === true;
  const client = clientsWith("receiver").find((each) => each.name === options.to);
  const target = client && { client, receiverFor: await client.receiver(), args: clientArgs };
  const { report, view, resume } = withBranchSource(workspace, name, request, (open, place): Made => {
    if (!target || target.client === sourceClient(open)) {
      const branched = branchOpen(workspace, open, request, place);
      const made = branchReport(branched, workspace.now);
      const own = branched.forking.resume(branched.forks[0], branched.project);
      return { report: made, view: () => branchView(made, explain), resume: own };
    }
    rejectCutFlags?.();
    // The samples must not turn up among a real client's sessions.
    const out = place.out ?? (workspace.demo ? workspace.roots[0] : undefined);
    const moved = writeMove(workspace, open, target, request, { ...place, out });
    const made = moveReport(moved);
    return { report: made, view: () => moveView(made, explain), resume: moved.sessions[0]!.resume };
  });
  warn(report.warnings);
  if (options.json) printJson(report);
  else print(view());
  if (options.resume) process.exitCode = await resume.launch(clientArgs, recallPrefix(workspace.program));
}
