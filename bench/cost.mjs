// `cost` beside ccusage, the usual tool for the job, which is a Rust binary.
// LAGAN_BENCH_ROUNDS sets the number of runs.
import { appendFileSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { requireClient } from "../scripts/install-client.mjs";
import {
  bareEnv,
  lagan,
  loadStoryteller,
  median,
  profiled,
  report,
  timed,
  writeHistory,
} from "./measure.mjs";
import { realFolder, repeatHistory } from "./real.mjs";

/** A tenth of this is a usual month of history. */
const TOTAL_BYTES = 1e9;
const ROUNDS = Number(process.env.LAGAN_BENCH_ROUNDS ?? 5);
/** The reports that need each transcript's whole text, and keep what they take from it in the index. */
const WHOLE_TEXT = ["cost --by tool", "audit --all", "diet --all"];

function expectSameTotals(ours, theirs) {
  const [a, b] = [ours, theirs].map(({ stdout }) => JSON.parse(stdout).totals);
  const totals = [
    [a.inputTokens, a.outputTokens, a.cacheWriteTokens, a.cacheReadTokens],
    [b.inputTokens, b.outputTokens, b.cacheCreationTokens, b.cacheReadTokens],
  ].map((counts) => counts.join(", "));
  if (totals[0] !== totals[1]) throw new Error(`lagan counts ${totals[0]}, and ccusage ${totals[1]}.`);
}

function against(what, rounds, name, limit) {
  const [ours, theirs] = [name, "ccusage"].map((side) => median(rounds.map((round) => round[side].wallMs)));
  report(what, ours / theirs, limit, "x", `${ours.toFixed(0)} ms / ${theirs.toFixed(0)} ms`);
}

export default async function cost(folder) {
  const binary = requireClient("ccusage");
  const tell = await loadStoryteller(folder);
  const [large, small, home] = ["large", "small", "home"].map((name) => join(folder, name));
  const write = realFolder ? repeatHistory : (config, sizeBytes) => writeHistory(tell, config, sizeBytes);
  const latest = write(large, TOTAL_BYTES);
  write(small, TOTAL_BYTES / 10);

  const run = (config, command = "cost") =>
    profiled([lagan, ...command.split(" "), "--json", "--dir", join(config, "projects")], home);
  const firstRun = (config) => {
    rmSync(home, { recursive: true, force: true });
    mkdirSync(home);
    return run(config);
  };
  const grow = () => appendFileSync(latest, '{"type":"last-prompt"}\n');
  const runCcusage = () =>
    timed(binary, ["claude", "daily", "--json", "--offline"], home, {
      env: { ...bareEnv(home), CLAUDE_CONFIG_DIR: large },
    });
  // In turns, so that other load on the machine falls on both alike.
  const rounds = Array.from({ length: ROUNDS }, () => {
    const tenth = firstRun(small);
    const first = firstRun(large);
    const repeat = run(large);
    grow();
    const grown = run(large);
    const ccusage = runCcusage();
    // Real sessions hold kinds of request that ccusage leaves out.
    for (const ours of realFolder ? [] : [first, repeat, grown]) expectSameTotals(ours, ccusage);
    return { tenth, first, repeat, grown, ccusage };
  });

  const typical = (name, key) => median(rounds.map((round) => round[name][key]));
  against("1 GB, first run against ccusage", rounds, "first", 0.7);
  against("1 GB, repeat run against ccusage", rounds, "repeat", 0.1);
  against("1 GB, after one file grew, against ccusage", rounds, "grown", 0.2);
  report("1 GB, peak memory", Math.max(...rounds.map(({ first }) => first.peakMb)), 250, " MB");
  const largeMs = typical("first", "cpuMs");
  const smallMs = typical("tenth", "cpuMs");
  const detail = `${largeMs.toFixed(0)} ms / ${smallMs.toFixed(0)} ms`;
  report("1 GB, CPU per byte against 100 MB", largeMs / smallMs / 10, 1.2, "x", detail);

  const fresh = new Map(WHOLE_TEXT.map((command) => [command, run(large, command).stdout]));
  const laterRounds = Array.from({ length: ROUNDS }, () => {
    const runs = new Map(WHOLE_TEXT.map((command) => [command, run(large, command)]));
    const differing = WHOLE_TEXT.find((command) => runs.get(command).stdout !== fresh.get(command));
    if (differing) throw new Error(`"${differing}" gave another report from the index.`);
    return { ...Object.fromEntries(runs), ccusage: runCcusage() };
  });
  for (const command of WHOLE_TEXT)
    against(`1 GB, second ${command} against ccusage`, laterRounds, command, 0.5);
}
