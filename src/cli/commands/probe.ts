import { randomUUID } from "node:crypto";
import { SpendingLimit } from "../../experiments/budget.ts";
import { requireClient } from "../../experiments/headless.ts";
import { PROBE_ARMS, previewProbe, runProbe, type Preview, type Probe } from "../../experiments/probe/run.ts";
import {
  LOWERED_EFFORT,
  SESSION_EFFORT,
  judgeProbe,
  type ProbeReport,
} from "../../reports/experiments/probe.ts";
import { changeHabits } from "../../store/habits.ts";
import { probesFile } from "../../store/home.ts";
import { appendToProbes, INCONCLUSIVE, readVerdicts } from "../../store/journals/probes.ts";
import { withAbortOnSignal } from "../../system/signals.ts";
import { rejectFlags } from "../combinations.ts";
import { agreeToSpend, refuseToExperiment } from "../consent.ts";
import type { Flags } from "../table/index.ts";
import { print, printJson } from "../terminal.ts";
import { probeView } from "../views/probe.ts";
import { openWorkspace, pluginSource } from "../workspace.ts";

function describePlan({ name, arms }: Omit<Probe, "signal">, { client, model, requests }: Preview): string[] {
  const places = arms
    .slice(1)
    .map((arm) => (arm.name === "mid-loop" ? "inside a tool loop" : "at a turn's first step"));
  const change = {
    cut: "then with a cut by the plugin, a cut inside a turn, and an edit that keeps its thinking",
    effort: `then with one request lowered from ${SESSION_EFFORT} to ${LOWERED_EFFORT} effort, ${places.join(" and, in another run, ")}`,
    refresh: "then with one refresh of the cache, as --keep-warm makes them",
  }[name];
  return [
    `This runs a made-up conversation of ${requests} requests through Claude Code ${client} on ${model}: once as a control, ${change}. The model gets no tool that can reach your files.`,
  ];
}

export async function probeCommand(flags: Flags<"probe">): Promise<void> {
  const name = flags.what;
  if (name === "cut") rejectFlags(flags, ["at"], "is only for probe effort");
  refuseToExperiment(flags, "probe");
  const workspace = await openWorkspace(flags);
  const { home, models } = workspace;
  requireClient();
  // A ledger that cannot be used is found before anything is spent.
  readVerdicts(home);
  const switches = flags.at ? [PROBE_ARMS[flags.at]] : [PROBE_ARMS["mid-loop"], PROBE_ARMS["turn-start"]];
  const arms = [PROBE_ARMS.control, ...(name === "effort" ? switches : [PROBE_ARMS[name]])];
  const plan = { name, arms, model: flags.model, source: pluginSource(workspace), models };
  const seen = await withAbortOnSignal((signal) => previewProbe({ ...plan, signal }));
  const budget = new SpendingLimit(flags.maxUsd);
  await agreeToSpend(
    { lines: describePlan(plan, seen), estimateUsd: seen.estimateUsd, maxUsd: budget.maxUsd },
    flags.yes,
  );

  const id = randomUUID();
  const setting = { client: seen.client, model: seen.model, platform: seen.platform };
  const { runs, stop } = await withAbortOnSignal((signal) =>
    runProbe({ ...plan, signal }, setting, id, budget),
  );
  const verdicts = stop ? [] : judgeProbe(name, runs);
  const report: ProbeReport = {
    probe: name,
    ...setting,
    runs,
    verdicts,
    usd: budget.spentUsd,
    ledger: probesFile(home),
  };
  if (flags.json) printJson(report);
  else if (report.usd > 0) print(probeView(report));
  if (stop) throw stop;
  const stamp = { kind: "verdict", id, at: new Date().toISOString(), probe: name, ...setting } as const;
  appendToProbes(
    home,
    verdicts.map((verdict) => ({ ...stamp, ...verdict })),
  );
  const { verdict = INCONCLUSIVE } = verdicts.find(({ question }) => question === "refresh") ?? {};
  if (verdict === INCONCLUSIVE) return;
  const reason =
    verdict === "reads" ? null : `a probe's ${verdict === "refused" ? "was refused" : "missed the cache"}`;
  changeHabits(home, { at: Date.now(), stop: [seen.model, reason] });
}
