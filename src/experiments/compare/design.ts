// Turns the arguments of `compare` into an experiment, or says what is wrong with them.
import { flagValue } from "../../base/arguments.ts";
import { LaganError } from "../../base/errors.ts";
import { shortCount } from "../../base/figures.ts";
import type { PluginSource } from "../../clients/setup/program-folder.ts";
import { SMALL_WINDOW, type Model } from "../../core/billing/models.ts";
import { cutOptions } from "../../core/cut/cut.ts";
import { POLICY_OPTIONS, type Options } from "../../core/options.ts";
import type { ArmNames } from "../../reports/experiments/comparison.ts";
import { readCutChoices, givenPolicy, readOptions } from "../../sessions/choices.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { readSnapshot, type Snapshot } from "../../store/content/snapshots.ts";
import { absolutePath } from "../../store/home.ts";
import { sha256Hex } from "../../system/content.ts";
import { isFolder, localFolder, realPath } from "../../system/files.ts";
import { addWorktree, findCheckout, type Checkout } from "./checkout.ts";
import { checkClientArgs } from "./confinement.ts";
import { HIDDEN_TESTS, SAMPLE_FILES, SAMPLE_TASK } from "./sample-project.ts";
import { fromSampleStudy, laySampleOut } from "./sample.ts";
import { fromNothing, fromSnapshot, type RunStart } from "./subject.ts";
import type { Experiment } from "./trial.ts";

export interface DesignFlags extends Options {
  readonly task?: readonly string[];
  readonly check?: string;
  readonly autopilot?: boolean;
  readonly sample?: boolean;
  /** The client summarises the second arm. */
  readonly againstSummary?: boolean;
  readonly setup?: string;
  /** In seconds. */
  readonly timeout: number;
  readonly project?: string;
}

export interface Design {
  readonly experiment: Experiment;
  readonly names: ArmNames;
  /** Finishes the plan's first sentence. */
  readonly about: string;
  readonly checkout: Checkout | undefined;
  readonly historyModel: string | undefined;
  /** The model that the cost estimate assumes. */
  readonly model: Model;
}

interface Arms extends Pick<Design, "names" | "about"> {
  readonly start: RunStart;
  /** The options in force. They are part of the comparison's id, so other options start another one. */
  readonly choices: object;
}

/** Only for the estimate, where nothing says which model the client will choose. */
const USUAL_MODEL = "claude-opus-5-6";
const BRANCHES: ArmNames = { cut: "trimmed", whole: "untrimmed" };

function checkUsage(name: string | undefined, options: DesignFlags): void {
  const { sample, autopilot, task, check } = options;
  const wrong = (message: string): never => {
    throw new LaganError(message, "usage");
  };
  if (name === undefined && !sample && !autopilot) wrong("Name a snapshot, or pass --autopilot or --sample.");
  if (name !== undefined && (sample || autopilot))
    wrong(`${sample ? "--sample" : "--autopilot"} starts from no snapshot, so name none.`);
  if (autopilot && givenPolicy(options) === "off")
    wrong('With the policy "off", both arms would be the same.');
  if (sample) return;
  if (!task?.every((each) => each.trim())) wrong("Say what the agent is to do, with --task.");
  if (!check?.trim()) wrong("Give a command that exits 0 if the task is done, with --check.");
}

function chooseProject(snapshot: Snapshot | undefined, { project }: DesignFlags): string {
  const named = project === undefined ? undefined : realPath(absolutePath(project));
  if (named && !isFolder(named)) throw new LaganError(`${named} is not a folder.`, "usage");
  return named ?? (snapshot?.sourcePath ? localFolder(snapshot.project) : undefined) ?? process.cwd();
}

function designArms(
  snapshot: Snapshot | undefined,
  workspace: Workspace,
  source: PluginSource,
  options: DesignFlags,
): Arms {
  const { config, models } = workspace;
  if (options.autopilot) {
    const given = readOptions(workspace, options, POLICY_OPTIONS);
    // A config that turns the autopilot off does not turn off the arm that tests it.
    const policy = given.policy === "off" ? undefined : given.policy;
    const choices = { ...given, policy, holdout: undefined };
    return {
      names: { cut: "autopilot on", whole: "autopilot off" },
      about: "with the autopilot on and off, from a fresh session",
      start: fromNothing(source, { ...choices, models: config.models }),
      choices,
    };
  }
  const chosen = readCutChoices(workspace, options);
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

/** The second arm gets the client's summary: of its history before the task, or whenever its window reaches 167k. */
function summarised({ names, about, start, choices }: Arms, { autopilot }: DesignFlags): Arms {
  const early = ["--autocompact", String(SMALL_WINDOW)];
  return {
    names: { cut: names.cut, whole: "summarised" },
    about: `${about}; in the second arm the client summarises ${autopilot ? "at 167k" : "first"}`,
    start: autopilot
      ? { ...start, open: (arm, ...rest) => [...start.open(arm, ...rest), ...(arm === "whole" ? early : [])] }
      : { ...start, firstPrompts: (arm) => (arm === "whole" ? ["/compact"] : []) },
    choices: { ...choices, againstSummary: true },
  };
}

export function designComparison(
  name: string | undefined,
  clientArgs: readonly string[],
  options: DesignFlags,
  workspace: Workspace,
  source: PluginSource,
): Design {
  checkUsage(name, options);
  checkClientArgs(clientArgs);
  const { home, models } = workspace;
  const snapshot = name === undefined ? undefined : readSnapshot(home, name);
  const checkout = options.sample
    ? undefined
    : findCheckout(chooseProject(snapshot, options), snapshot?.gitCommit ?? null);
  const usual = designArms(snapshot, workspace, source, options);
  const { start, choices, ...words } = options.againstSummary ? summarised(usual, options) : usual;
  const work = {
    tasks: options.task ?? [SAMPLE_TASK],
    check: options.check === undefined ? { module: HIDDEN_TESTS } : { line: options.check },
    setup: options.setup,
    timeoutMs: options.timeout * 1000,
    clientArgs,
  };
  const project = checkout ? [checkout.root, checkout.prefix, checkout.commit] : SAMPLE_FILES;
  const id = sha256Hex(Buffer.from(JSON.stringify([home, snapshot?.id, project, choices, work]))).slice(
    0,
    12,
  );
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
