// The sessions never compact, so every row is live and has to be written again: the worst case.
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import {
  lagan,
  loadStoryteller,
  median,
  profiled,
  readlineBaseline,
  report,
  writeSession,
} from "./measure.mjs";
import { chainSessions, realFolder } from "./real.mjs";

function trimOnce(file, folder) {
  const home = join(folder, "home");
  mkdirSync(home);
  const baseline = profiled([readlineBaseline, file], home);
  const trim = profiled([lagan, "trim", file, "--out", home], home);
  if (!trim.stdout.includes("Wrote a new session")) throw new Error(`Nothing was trimmed:\n${trim.stdout}`);
  rmSync(home, { recursive: true });
  return { baselineMs: baseline.cpuMs, cpuMs: trim.cpuMs, peakMb: trim.peakMb };
}

export default async function trim(folder) {
  const tell = await loadStoryteller(folder);
  const file = join(folder, "session.jsonl");
  const measureAt = (sizeBytes, count) => {
    if (realFolder) chainSessions(file, sizeBytes);
    else writeSession(tell, file, sizeBytes);
    const runs = Array.from({ length: count }, () => trimOnce(file, folder));
    const [baselineMs, cpuMs] = ["baselineMs", "cpuMs"].map((key) => median(runs.map((run) => run[key])));
    const detail = `${cpuMs.toFixed(0)} ms / ${baselineMs.toFixed(0)} ms`;
    return { baselineMs, cpuMs, detail, peakMb: Math.max(...runs.map((run) => run.peakMb)) };
  };

  const small = measureAt(100e6, 5);
  report("100 MB, CPU against readline + JSON.parse", small.cpuMs / small.baselineMs, 2, "x", small.detail);
  report("100 MB, peak memory", small.peakMb, 250, " MB");
  const large = measureAt(1e9, 1);
  report("1 GB, CPU per byte against 100 MB", large.cpuMs / small.cpuMs / 10, 1.2, "x", large.detail);
  report("1 GB, peak memory", large.peakMb, 700, " MB");
}
