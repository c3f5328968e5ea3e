// `cost` beside ccusage, the usual tool for the job, which is a Rust binary.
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
const ROUNDS = 5;

function expectSameTotals(ours, theirs) {
  const [a, b] = [ours, theirs].map(({ stdout }) => JSON.parse(stdout).totals);
  const totals = [
    [a.inputTokens, a.outputTokens, a.cacheWriteTokens, a.cacheReadTokens],
    [b.inputTokens, b.outputTokens, b.cacheCreationTokens, b.cacheReadTokens],
  ].map((counts) => counts.join(", "));
  if (totals[0] !== totals[1]) throw new Error(`lagan counts ${totals[0]}, and ccusage ${totals[1]}.`);
}

export default async function cost(folder) {
  const [binary, tell] = [requireClient("ccusage"), await loadStoryteller(folder)];
  const [large, small, home] = ["large", "small", "home"].map((name) => join(folder, name));
  const write = realFolder ? repeatHistory : (config, sizeBytes) => writeHistory(tell, config, sizeBytes);
  const latest = write(large, TOTAL_BYTES);
  write(small, TOTAL_BYTES / 10);

  const run = (config) => profiled([lagan, "cost", "--json", "--dir", join(config, "projects")], home);
  const firstRun = (config) => {
    rmSync(home, { recursive: true, force: true });
    mkdirSync(home);
    return run(config);
  };
  // In turns, so that other load on the machine falls on both alike.
  const rounds = Array.from({ length: ROUNDS }, () => {
    const [tenth, first, repeat] = [firstRun(small), firstRun(large), run(large)];
    appendFileSync(latest, '{"type":"last-prompt"}\n');
    const grown = run(large);
    const ccusage = timed(binary, ["claude", "daily", "--json", "--offline"], home, {
      env: { ...bareEnv(home), CLAUDE_CONFIG_DIR: large },
    });
    // Real sessions hold kinds of request that ccusage leaves out.
    for (const ours of realFolder ? [] : [first, repeat, grown]) expectSameTotals(ours, ccusage);
    return { tenth, first, repeat, grown, ccusage };
  });

  const typical = (name, key) => median(rounds.map((round) => round[name][key]));
  const against = (what, name, limit) => {
    const [ours, theirs] = [typical(name, "wallMs"), typical("ccusage", "wallMs")];
    report(what, ours / theirs, limit, "x", `${ours.toFixed(0)} ms / ${theirs.toFixed(0)} ms`);
  };
  against("1 GB, first run against ccusage", "first", 0.7);
  against("1 GB, repeat run against ccusage", "repeat", 0.09);
  against("1 GB, after one file grew, against ccusage", "grown", 0.2);
  report("1 GB, peak memory", Math.max(...rounds.map(({ first }) => first.peakMb)), 250, " MB");
  const [largeMs, smallMs] = [typical("first", "cpuMs"), typical("tenth", "cpuMs")];
  const detail = `${largeMs.toFixed(0)} ms / ${smallMs.toFixed(0)} ms`;
  report("1 GB, CPU per byte against 100 MB", largeMs / smallMs / 10, 1.2, "x", detail);
}
