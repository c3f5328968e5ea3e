// Runs a probe's conversation through the user's client, once for each arm.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { PROBE_TOOL } from "../../clients/claude-code/plugin-files.ts";
import type { PluginSource } from "../../clients/setup/program-folder.ts";
import { writePrice } from "../../core/billing/cache.ts";
import type { ProbeSetting } from "../../core/cut/effort.ts";
import { LaganError } from "../../base/errors.ts";
import { findListPrices, type Model, type ModelTable } from "../../core/billing/models.ts";
import { measure } from "../../core/conversation/tokens.ts";
import { writeProbePlugin, writeRunPlugin } from "../../clients/claude-code/setup/plugin-folder.ts";
import { LOWERED_EFFORT, SESSION_EFFORT, type ProbeRun } from "../../reports/experiments/probe.ts";
import { makePrivateFolder } from "../../system/files.ts";
import { appendToProbes, type ProbeName, type ProbeRequest } from "../../store/journals/probes.ts";
import { askedTtl, loadedTools, toolName, type WireRequest } from "../../wire/request.ts";
import { SpendingLimit } from "../budget.ts";
import { runHeadless, type HeadlessEnd } from "../headless.ts";
import {
  estimatedTokens,
  unpricedMessage,
  type BudgetTapOptions,
  type PendingRequest,
} from "../budget-tap.ts";
import { SCRIPTS } from "./scripts.ts";
import { ProbeObserver, type ProbeArm } from "./observer.ts";
import { launchesFolder } from "../../store/home.ts";

export interface Probe {
  readonly name: ProbeName;
  readonly arms: readonly ProbeArm[];
  /** Undefined for the client's own choice. */
  readonly model: string | undefined;
  readonly source: PluginSource;
  readonly models: ModelTable;
  readonly signal: AbortSignal;
}

export interface Preview extends ProbeSetting {
  readonly requests: number;
  readonly estimateUsd: number;
}

export const PROBE_ARMS = {
  control: { name: "control" },
  "mid-loop": { name: "mid-loop", lower: { turn: 1, step: 1 } },
  "turn-start": { name: "turn-start", lower: { turn: 2, step: 0 } },
  cut: { name: "cut", cuts: true },
  refresh: { name: "refresh", refreshes: true },
} as const satisfies Record<string, ProbeArm>;

/** For the estimate: a short answer, with some thinking. */
const OUTPUT_TOKENS = 300;

/** Options with which the plugin cuts all that it can at every prompt. */
const EAGER = { policy: "auto", level: "max", keep: 0, fold: true, midTurn: false, maxContext: 1 } as const;

const BARE = [
  // A client with no built-in tool at all takes none from a plugin. This one has nothing to find.
  "--tools=ToolSearch",
  "--strict-mcp-config",
  "--disable-slash-commands",
  "--setting-sources=user",
  "--no-session-persistence",
  "--permission-mode=manual",
];

/** Nothing of a probe is left in the user's store or among their sessions. */
async function converse(
  probe: Probe,
  arm: ProbeArm,
  tapOptions: Omit<BudgetTapOptions, "models">,
): Promise<HeadlessEnd> {
  const { name, model, source, models, signal } = probe;
  const { prompts, pages } = SCRIPTS[name];
  const scratch = path.join(launchesFolder(source.home), `probe-${randomUUID()}`);
  try {
    const cwd = path.join(scratch, "project");
    makePrivateFolder(cwd);
    const lower = arm.lower && { ...arm.lower, effort: LOWERED_EFFORT };
    const setup = { nonce: randomUUID(), pages, lower, refreshes: arm.refreshes === true };
    const plugins = [writeProbePlugin(path.join(scratch, "probe"), source, setup)];
    if (name === "cut") {
      // The control has the same tools, but never cuts.
      plugins.push(writeRunPlugin({ ...source, home: scratch }, arm.cuts ? EAGER : { proxied: true }));
    }
    const args = [
      ...BARE,
      `--effort=${SESSION_EFFORT}`,
      ...(model === undefined ? [] : ["--model", model]),
      ...plugins.flatMap((folder) => ["--plugin-dir", folder]),
    ];
    const settings = { env: { CLAUDE_CODE_EFFORT_LEVEL: SESSION_EFFORT }, autoMemoryEnabled: false };
    const run = {
      command: "probe",
      home: source.home,
      models,
      cwd,
      args,
      settings,
      prompts,
      signal,
    } as const;
    return await runHeadless({ ...tapOptions, ...run });
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true });
  }
}

/** Each arm writes the conversation to the cache once, and each request reads it. `first` is the first request. */
function estimateUsd({ name, arms }: Probe, first: WireRequest, model: Model): number {
  const { pages, requests } = SCRIPTS[name];
  const tokens = estimatedTokens(first, model) + measure(pages.join()).units * model.tokenScale;
  const prices = findListPrices(model, tokens);
  if (!prices) throw new LaganError(unpricedMessage(model.id), "refused");
  const write = writePrice(prices, askedTtl(first) ?? "5m");
  const perRequest = tokens * prices.read + OUTPUT_TOKENS * prices.output;
  return (arms.length * (tokens * write + requests * perRequest)) / 1e6;
}

/** Starts the client with nothing to spend, to see the request that it would send. */
export async function previewProbe(probe: Probe): Promise<Preview> {
  let first: PendingRequest | undefined;
  const { failure } = await converse(probe, PROBE_ARMS.control, {
    budget: new SpendingLimit(0),
    onPending(pending) {
      if (pending.kind === "main") first ??= pending;
    },
    onBilled: () => undefined,
  });
  if (!first?.request)
    throw new LaganError(
      `Claude Code could not run, and nothing was spent: ${failure ?? "it sent no request"}`,
    );
  const { request, model, platform, clientVersion } = first;
  if (!loadedTools(request).some((tool) => toolName(tool) === PROBE_TOOL))
    throw new LaganError(
      "Claude Code did not load the probe's plugin; a setting may forbid plugins or hooks. Nothing was spent.",
    );
  return {
    client: clientVersion,
    model: model.id,
    platform,
    requests: SCRIPTS[probe.name].requests,
    estimateUsd: estimateUsd(probe, request, model),
  };
}

interface Measured {
  readonly runs: readonly ProbeRun[];
  /** Why the runs are incomplete. */
  readonly stop: LaganError | undefined;
}

export async function runProbe(
  probe: Probe,
  setting: ProbeSetting,
  id: string,
  budget: SpendingLimit,
): Promise<Measured> {
  const runs: ProbeRun[] = [];
  for (const arm of probe.arms) {
    let fault: LaganError | undefined;
    const record = (row: ProbeRequest): void => {
      try {
        const stamp = { id, at: new Date().toISOString(), probe: probe.name, ...setting };
        appendToProbes(probe.source.home, [{ kind: "request", ...stamp, run: arm.name, ...row }]);
      } catch (error) {
        if (!(error instanceof LaganError)) throw error;
        fault = error;
        budget.halt(error.message);
      }
    };
    const { edit, onBilled, rows } = new ProbeObserver(arm, SCRIPTS[probe.name].prompts, record);
    const { failure } = await converse(probe, arm, { budget, edit, onBilled });
    runs.push({ name: arm.name, requests: rows });
    if (fault) return { runs, stop: fault };
    if (probe.signal.aborted) return { runs, stop: new LaganError("Interrupted.") };
    if (budget.stop) return { runs, stop: new LaganError(budget.stop, "refused") };
    if (failure)
      return { runs, stop: new LaganError(`Claude Code could not finish the conversation: ${failure}`) };
  }
  return { runs, stop: undefined };
}
