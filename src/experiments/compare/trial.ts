// One run of a comparison: makes a worktree, gives the client its task, and runs the check.
import path from "node:path";
import { sumBy } from "../../base/lists.ts";
import { LaganError } from "../../base/errors.ts";
import { asArray, asObject } from "../../base/json.ts";
import type { PluginSource } from "../../clients/setup/program-folder.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { headline } from "../../base/text.ts";
import { appendToComparison, type Arm, type ComparisonRun } from "../../store/journals/comparisons.ts";
import type { SpendingLimit } from "../budget.ts";
import { runHeadless, type HeadlessEnd } from "../headless.ts";
import { runCommand, type CheckCommand, type Finished } from "./command.ts";
import { confine, modeArgs } from "./confinement.ts";
import { RunCounter } from "./observer.ts";
import { withToolsShuffled } from "./own-cache.ts";
import { listSiteCuts, withSite, type RunSite } from "./site.ts";
import type { RunStart } from "./subject.ts";

export interface Experiment {
  readonly id: string;
  readonly source: PluginSource;
  readonly models: ModelTable;
  /** Makes the worktree, and returns the project's folder in it. */
  readonly layOut: (worktree: string) => string;
  readonly start: RunStart;
  readonly tasks: readonly string[];
  readonly setup: string | undefined;
  readonly check: CheckCommand;
  readonly timeoutMs: number;
  readonly clientArgs: readonly string[];
}

/** Reaching a limit that the user set is a result of the run, and not a fault of the client. */
const USERS_LIMIT = /^error_max_(?:turns|budget_usd)$/;
const UNGUARDED =
  "Claude Code did not run the hook that keeps file tools in the worktree; a managed setting may forbid hooks.";

/** Makes the worktree and runs --setup there. Returns the project's folder in it. */
async function prepare(experiment: Experiment, site: RunSite, signal: AbortSignal): Promise<string> {
  const { layOut, setup, timeoutMs } = experiment;
  const cwd = layOut(site.worktree);
  const done = setup === undefined ? undefined : await runCommand({ line: setup }, cwd, timeoutMs, signal);
  if (done && done.outcome !== "passed" && !signal.aborted)
    throw new LaganError(
      `--setup ${done.outcome.replace("-", " ")}: ${headline(done.lastLine, 200) || "no output"}`,
    );
  return cwd;
}

/** Tries the check on an untouched worktree, where a missing command cannot be the model's doing. */
export function tryCheck(experiment: Experiment, signal: AbortSignal): Promise<Finished["outcome"]> {
  const { source, id, check, timeoutMs } = experiment;
  return withSite(source.home, id, async (site) => {
    const cwd = await prepare(experiment, site, signal);
    const { outcome, missing, lastLine } = await runCommand(check, cwd, timeoutMs, signal);
    if (!missing) return outcome;
    throw new LaganError(
      `--check cannot be run in a fresh worktree: ${headline(lastLine, 200)}. A worktree has only committed files; --setup can add others.`,
    );
  });
}

function clientFault({ failure }: HeadlessEnd, { lastFailure }: RunCounter): LaganError {
  const { status, reply } = lastFailure ?? {};
  const words = reply?.error ?? failure;
  if (status === 401 || status === 403 || /not logged in|\/login/i.test(failure ?? ""))
    return new LaganError(`Claude Code cannot log in: ${words}`);
  if (status === undefined) return new LaganError(`Claude Code could not run: ${failure}`);
  if (status === 0) return new LaganError(`The API cannot be reached: ${words}`);
  const busy = status === 429 || status >= 500;
  return new LaganError(
    `The API ${busy ? "is overloaded or limiting" : "failed a request"} (${status}): ${words}`,
  );
}

/** Undefined if the budget or the user stopped it. Throws if the client could not do its part. */
export function runTrial(
  experiment: Experiment,
  arm: Arm,
  budget: SpendingLimit,
  signal: AbortSignal,
): Promise<ComparisonRun | undefined> {
  const { id, source, models, start, tasks, clientArgs } = experiment;
  const { home } = source;
  return withSite(home, id, async (site) => {
    const cwd = await prepare(experiment, site, signal);
    const guard = confine(source.programDir, site.worktree, path.join(site.folder, "guard.log"));
    const observer = new RunCounter([cwd, ...start.formerFolders]);
    const fault = new AbortController();
    const note = `[You are now in ${cwd}, a copy of the project. Work only there, in the shell too; file tools are refused elsewhere.]`;
    const ended = await runHeadless({
      command: "compare",
      home,
      cwd,
      models,
      budget,
      args: [...start.open(arm, site, cwd), ...modeArgs(clientArgs), ...clientArgs],
      settings: guard.settings,
      prompts: [...(start.firstPrompts?.(arm) ?? []), ...tasks.with(0, `${tasks[0]}\n\n${note}`)],
      signal: AbortSignal.any([signal, fault.signal]),
      edit({ body, request, kind }) {
        if (kind === "main" && !guard.isActive()) fault.abort(new LaganError(UNGUARDED, "refused"));
        return { body: request && withToolsShuffled(body, request, site.name), refused: () => false };
      },
      onBilled(billed) {
        observer.add(billed);
        try {
          if (billed.charges.length > 0) appendToComparison(home, id, { kind: "request", usd: billed.usd });
        } catch (error) {
          fault.abort(error);
        }
      },
    });
    fault.signal.throwIfAborted();
    if (signal.aborted || (ended.failure && budget.stop)) return undefined;
    if (ended.failure && !USERS_LIMIT.test(String(ended.results.at(-1)?.subtype)))
      throw clientFault(ended, observer);
    const refused = guard.isActive() ? guard.refused() : [];
    const figures = observer.figures(refused);
    if (figures.requests === 0)
      throw new LaganError(
        `Claude Code answered without a request that lagan could meter: ${headline(String(ended.results[0]?.result), 200)}`,
      );
    const { outcome } = await runCommand(experiment.check, cwd, experiment.timeoutMs, signal);
    if (signal.aborted) return undefined;
    const denials = ended.results.flatMap((result) => asArray(result.permission_denials));
    return {
      arm,
      outcome,
      ...figures,
      turnsWithoutCalls: ended.turnsWithoutCalls,
      cutTokens: sumBy(listSiteCuts(home, site.name), (cut) => cut.tokensBefore - cut.tokensAfter),
      confined: refused.length,
      denied: denials.filter((denial) => !refused.includes(String(asObject(denial)?.tool_use_id))).length,
    };
  });
}
