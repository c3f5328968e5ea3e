// Turns the arguments of `compare` into an experiment, or says what is wrong with them.
import { localFolder } from "../../clients/claude-code/commands.ts";
import { cutOptions } from "../../core/cut/cut.ts";
import { LaganError } from "../../base/errors.ts";
import { shortCount } from "../../base/figures.ts";
import type { Model } from "../../core/billing/models.ts";
import { addWorktree, checkoutOf, type Checkout } from "./checkout.ts";
import { checkClientArgs } from "./confinement.ts";
import { fromSampleStudy, laySampleOut } from "./sample.ts";
import { HIDDEN_TESTS, SAMPLE_FILES, SAMPLE_TASK } from "./sample-project.ts";
import { fromNothing, fromSnapshot, type Start } from "./subject.ts";
import type { Experiment } from "./trial.ts";
import type { PluginSource } from "../../actions/install/plugin-folder.ts";
import { flagValue } from "../../base/arguments.ts";
import { choicesOf } from "../../sessions/choices.ts";
import type { ArmNames } from "../../reports/experiments/comparison.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { isFolder, realPath } from "../../system/files.ts";
import { absolutePath } from "../../store/home.ts";
import { digestOf } from "../../system/content.ts";
import { readSnapshot, type Snapshot } from "../../store/content/snapshots.ts";
import type { CompareOptions } from "../../cli/commands/compare.ts";
import { midTurnOf } from "../../cli/options.ts";
import { pluginSource } from "../../cli/plugin-source.ts";

export interface Design {
  readonly experiment: Experiment;
  readonly names: ArmNames;
  /** Finishes the plan's first sentence. */
  readonly about: string;
  readonly checkout: Checkout | undefined;
  readonly historyModel: string | undefined;
  /** The one that the estimate is for. */
  readonly model: Model;
}

interface Arms extends Pick<Design, "names" | "about"> {
  readonly start: Start;
  /** What tells these arms from those of another comparison. */
  readonly choices: object;
}

/** Only for the estimate, where nothing says which model the client will choose. */
const USUAL_MODEL = "claude-opus-5-6";
const BRANCHES: ArmNames = { cut: "trimmed", whole: "untrimmed" };

function checkUsage(
  name: string | undefined,
  { sample, autopilot, task, check, policy }: CompareOptions,
): void {
  const wrong = (message: string): never => {
    throw new LaganError(message, "usage");
  };
  if (name === undefined && !sample && !autopilot) wrong("Name a snapshot, or pass --autopilot or --sample.");
  if (name !== undefined && (sample || autopilot))
    wrong(`${sample ? "--sample" : "--autopilot"} starts from no snapshot, so name none.`);
  if (autopilot && policy === "off") wrong('With the policy "off", both arms would be the same.');
  if (sample) return;
  if (!task?.every((each) => each.trim())) wrong("Say what the agent is to do, with --task.");
  if (!check?.trim()) wrong("Give a command that exits 0 if the task is done, with --check.");
}

function projectOf(snapshot: Snapshot | undefined, { project }: CompareOptions): string {
  const named = project === undefined ? undefined : realPath(absolutePath(project));
  if (named && !isFolder(named)) throw new LaganError(`${named} is not a folder.`, "usage");
  return named ?? (snapshot?.sourcePath ? localFolder(snapshot.project) : undefined) ?? process.cwd();
}

function armsOf(
  snapshot: Snapshot | undefined,
  workspace: Workspace,
  source: PluginSource,
  options: CompareOptions,
): Arms {
  const { config, models } = workspace;
  const chosen = choicesOf(workspace, options);
  if (options.autopilot) {
    const policy = options.policy ?? config.policy;
    const choices = {
      policy: policy === "off" ? undefined : policy,
      level: chosen.level,
      keep: chosen.keep,
      minSize: chosen.minChars,
      maxContext: chosen.maxContext,
      midTurn: midTurnOf(options) ?? config.midTurn,
      shorten: options.shorten !== false && config.shorten !== false,
    };
    return {
      names: { cut: "autopilot on", whole: "autopilot off" },
      about: "with the autopilot on and off, from a fresh session",
      start: fromNothing(source, { ...choices, models: config.models }),
      choices,
    };
  }
  // The sample's session is so short that the usual last five requests would be most of it.
  const choices = cutOptions({ ...chosen, keep: chosen.keep ?? (snapshot ? undefined : 0) });
  const trimming = { source, models, options: choices };
  if (!snapshot) {
    const about = "trimmed and untrimmed, from a made-up session that has read the sample project";
    return { names: BRANCHES, about, start: fromSampleStudy(trimming), choices };
  }
  const { plan, ...start } = fromSnapshot(snapshot, trimming);
  if (plan.cut.replacements.length === 0)
    throw new LaganError(
      `Level ${choices.level} cuts nothing from "${snapshot.name}", so both arms would be the same. Try --keep 0 or --level max.`,
      "refused",
    );
  const about = `from "${snapshot.name}", trimmed (about ${shortCount(plan.tokensAfter)} tokens) and untrimmed (${shortCount(plan.tokensBefore)})`;
  return { names: BRANCHES, about, start, choices };
}

export function designComparison(
  name: string | undefined,
  clientArgs: readonly string[],
  options: CompareOptions,
  workspace: Workspace,
): Design {
  checkUsage(name, options);
  checkClientArgs(clientArgs);
  const { home, models } = workspace;
  const source = pluginSource(workspace);
  const snapshot = name === undefined ? undefined : readSnapshot(home, name);
  const checkout = options.sample
    ? undefined
    : checkoutOf(projectOf(snapshot, options), snapshot?.gitCommit ?? null);
  const { start, choices, ...words } = armsOf(snapshot, workspace, source, options);
  const work = {
    tasks: options.task ?? [SAMPLE_TASK],
    check: options.check === undefined ? { module: HIDDEN_TESTS } : { line: options.check },
    setup: options.setup,
    timeoutMs: options.timeout * 1000,
    clientArgs,
  };
  const project = checkout ? [checkout.root, checkout.prefix, checkout.commit] : SAMPLE_FILES;
  const id = digestOf(Buffer.from(JSON.stringify([home, snapshot?.id, project, choices, work]))).slice(0, 12);
  const layOut = checkout ? (worktree: string): string => addWorktree(checkout, worktree) : laySampleOut;
  const likely = [flagValue(clientArgs, "--model"), snapshot?.model, USUAL_MODEL].map((each) =>
    models(each ?? ""),
  );
  return {
    ...words,
    experiment: { id, source, models, layOut, start, ...work },
    checkout,
    historyModel: snapshot?.model ? models(snapshot.model).id : undefined,
    model: likely.find(({ prices }) => prices) ?? models(USUAL_MODEL),
  };
}
