import { sourceClient, writeMove } from "../../actions/move/move.ts";
import { branchInOwnClient, withBranchSource, type TypedRequest } from "../../actions/snapshots/branches.ts";
import type { Resume } from "../../clients/forking.ts";
import { clientsWith } from "../../clients/registry.ts";
import { recallPrefix } from "../../clients/setup/recall-command.ts";
import { cutOptions } from "../../core/cut/cut.ts";
import { reject } from "../../core/inputs.ts";
import { CUT_OPTIONS } from "../../core/options.ts";
import { branchReport } from "../../reports/cuts/branch.ts";
import { moveReport } from "../../reports/cuts/move.ts";
import { readCutChoices } from "../../sessions/choices.ts";
import { rejectFlags } from "../combinations.ts";
import type { Flags } from "../table/index.ts";
import { printReport, warn } from "../terminal.ts";
import { checkResume, refuseWriteInClientFolder } from "../unattended.ts";
import { moveView } from "../views/move.ts";
import { branchView } from "../views/trim.ts";
import { openWorkspace } from "../workspace.ts";

interface Written {
  readonly report: { readonly warnings: readonly string[] };
  readonly view: () => string[];
  readonly resume: Resume;
}

const CUT_FLAGS = [...CUT_OPTIONS, "rule", "noRule"] as const;

export async function branchCommand(flags: Flags<"branch">, clientArgs: readonly string[]): Promise<void> {
  if (flags.trim === false) rejectFlags(flags, CUT_FLAGS, "cannot be used with --no-trim");
  if (flags.resume && (flags.names?.length ?? 1) > 1) reject("--resume launches one branch; give one name.");
  checkResume(flags, clientArgs);
  const workspace = await openWorkspace(flags);
  const cutting = cutOptions(readCutChoices(workspace, flags));
  const request: TypedRequest = {
    names: flags.names,
    at: flags.at,
    focus: flags.focus,
    options: flags.trim === false ? { ...cutting, rules: [] } : cutting,
    project: flags.project,
    out: flags.out,
    dryRun: flags.dryRun === true,
    checkFolder: (folder) => refuseWriteInClientFolder(flags, folder),
  };
  const explain = flags.explain === true;
  const client = clientsWith("receiver").find((each) => each.name === flags.to);
  const target = client && { client, receiverFor: await client.receiver(), args: clientArgs };
  const { report, view, resume } = withBranchSource(
    workspace,
    flags.snapshot,
    request,
    (open, place): Written => {
      if (!target || target.client === sourceClient(open)) {
        const branched = branchInOwnClient(workspace, open, request, place);
        const made = branchReport(branched, workspace.now);
        const own = branched.forking.resume(branched.forks[0], branched.project);
        return { report: made, view: () => branchView(made, explain), resume: own };
      }
      rejectFlags(flags, [...CUT_FLAGS, "trim"], "cannot be used in a move to another client");
      // The samples must not turn up among a real client's sessions.
      const out = place.out ?? (workspace.demo ? workspace.roots[0] : undefined);
      const moved = writeMove(workspace, open, target, request, { ...place, out });
      const made = moveReport(moved);
      return { report: made, view: () => moveView(made, explain), resume: moved.sessions[0]!.resume };
    },
  );
  warn(report.warnings);
  printReport(flags, report, view);
  if (flags.resume) process.exitCode = await resume.launch(clientArgs, recallPrefix(workspace.program));
}
