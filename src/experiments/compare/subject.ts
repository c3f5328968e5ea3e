// What is compared: a project, and the two ways in which a run starts.
import fs from "node:fs";
import path from "node:path";
import { writeRunPlugin } from "../../clients/claude-code/setup/plugin-folder.ts";
import { writeBranches, type Branched, type BranchRequest } from "../../actions/snapshots/branches.ts";
import { withOpenSnapshot } from "../../actions/snapshots/opening.ts";
import { ID_SLOT, toolAdvice, type PluginOptions } from "../../clients/setup/plugin-setup.ts";
import type { ForkPlan } from "../../clients/forking.ts";
import { lastingRecallCommand, type PluginSource } from "../../clients/setup/program-folder.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import type { CutOptions } from "../../core/cut/cut.ts";
import type { Snapshot } from "../../store/content/snapshots.ts";
import type { Arm } from "../../store/journals/comparisons.ts";
import type { RunSite } from "./site.ts";

export interface RunStart {
  /** The size of the first request, estimated. */
  readonly tokens: Readonly<Record<Arm, number>>;
  /** Where the history has the project. */
  readonly formerFolders: readonly string[];
  /** What is sent before the task. */
  readonly firstPrompts?: (arm: Arm) => readonly string[];
  /** Prepares a run's session, and returns the client's arguments for it. */
  open(arm: Arm, site: RunSite, cwd: string): string[];
}

export interface Trimming {
  readonly source: PluginSource;
  readonly models: ModelTable;
  readonly options: CutOptions;
}

/** The client's own prompt and tools, roughly. */
const FRESH_TOKENS = 15_000;

type RunBranch = Pick<BranchRequest, "options" | "advice" | "folder"> & { readonly project: string };

/**
 * `branch` writes a run's session into the request's folder, and returns its file. Both arms get the recall tool and
 * neither is cut further, so they differ in their history alone.
 */
export function resuming(
  { source, options }: Trimming,
  branch: (request: RunBranch, name: string) => string,
): RunStart["open"] {
  return (arm, site, project) => {
    const folder = path.join(site.folder, "sessions");
    fs.mkdirSync(folder);
    const advice = toolAdvice(lastingRecallCommand(source));
    const rules = arm === "cut" ? options.rules : [];
    const file = branch({ options: { ...options, rules }, advice, folder, project }, site.name);
    return ["--plugin-dir", writeRunPlugin(source, { proxied: true }), "--resume", file];
  };
}

export function fromSnapshot(snapshot: Snapshot, trimming: Trimming): RunStart & { plan: ForkPlan } {
  const { source, models, options } = trimming;
  const branch = (request: RunBranch, name: string, dryRun: boolean): Branched =>
    withOpenSnapshot(source.home, snapshot.name, models, (open) =>
      writeBranches(open, { ...request, dryRun, names: [name] }),
    );
  const advice = toolAdvice(`lagan recall ${ID_SLOT}`);
  const preview = { options, advice, project: snapshot.project, folder: source.home };
  const { plan } = branch(preview, "lagan-compare-plan", true);
  return {
    plan,
    tokens: { cut: plan.tokensAfter, whole: plan.tokensBefore },
    formerFolders: [snapshot.project],
    open: resuming(trimming, (request, name) => branch(request, name, false).forks[0]!.path),
  };
}

export function fromNothing(source: PluginSource, autopilot: PluginOptions): RunStart {
  return {
    tokens: { cut: FRESH_TOKENS, whole: FRESH_TOKENS },
    formerFolders: [],
    open: (arm) => (arm === "cut" ? ["--plugin-dir", writeRunPlugin(source, autopilot)] : []),
  };
}
