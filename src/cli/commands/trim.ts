import { resumeOf } from "../../clients/claude-code/commands.ts";
import { applyTrim } from "../../actions/trim.ts";
import { LaganError } from "../../base/errors.ts";
import { sessionSaving } from "../../reports/cuts/autopilot.ts";
import { planWith, type CutFlags } from "../../sessions/choices.ts";
import { trimReport } from "../../reports/cuts/trim.ts";
import { absolutePath } from "../../store/home.ts";
import type { SessionOptions } from "../options.ts";
import { print, printJson, warn } from "../terminal.ts";
import { refuseIfUnattended, refuseWriteInClientFolder } from "../unattended.ts";
import { trimView } from "../views/trim.ts";
import { chooseSession, loadSession, openWorkspace } from "../workspace.ts";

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
    throw new LaganError('Arguments after "--" are for Claude Code, and need --resume.', "usage");
  if (options.resume) refuseIfUnattended(options, "lagan resumes no session.");
  if (options.out !== undefined) refuseWriteInClientFolder(options, absolutePath(options.out));
  else if (!options.dryRun) refuseIfUnattended(options, "a fork needs --out.");
  const workspace = await openWorkspace(options);
  const dryRun = options.dryRun === true;
  const session = loadSession(
    workspace,
    chooseSession(workspace, wanted, options, dryRun ? "read" : "write"),
  );
  const plan = planWith(workspace, session, options);
  const out = options.out === undefined ? undefined : absolutePath(options.out);
  const trimmed = applyTrim(plan, { home: workspace.home, out, dryRun });
  const resume = resumeOf(
    trimmed.fork ?? { id: session.id, path: session.transcript.file },
    session.transcript.cwd,
  );
  const autopilot = sessionSaving(workspace, session.transcript.file, options);
  const report = trimReport(
    plan,
    { ...trimmed, dryRun, autopilot, resumeCommand: resume.command },
    workspace.now,
  );

  warn(report.warnings);
  if (options.json) printJson(report);
  else print(trimView(report, options.explain === true, workspace.now));
  if (options.resume) {
    const { launchClient } = await import("../../clients/claude-code/launch.ts");
    process.exitCode = await launchClient([...resume.args, ...clientArgs], resume.cwd);
  }
}
