// Replays made-up sessions, or the `projects` folder that LAGAN_BENCH_DIR names, which it only reads.
import { mkdirSync, readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import {
  lagan,
  loadStoryteller,
  median,
  profiled,
  readlineBaseline,
  report,
  writeSession,
} from "./measure.mjs";
import { realFolder } from "./real.mjs";

const SESSIONS = 60;

async function madeUp(folder) {
  const tell = await loadStoryteller(folder);
  const project = join(folder, "projects", "-samples-bench");
  mkdirSync(project, { recursive: true });
  for (let seed = 1; seed <= SESSIONS; seed++) {
    const story = { seed, ttl: seed % 2 ? "1h" : "5m" };
    writeSession(tell, join(project, `session-${seed}.jsonl`), 0.5e6 * (1 + (seed % 7)), story);
  }
  return join(folder, "projects");
}

export default async function replay(folder) {
  const root = resolve(realFolder || (await madeUp(folder)));
  const files = readdirSync(root, { recursive: true })
    .filter((name) => name.endsWith(".jsonl"))
    .map((name) => join(root, name));
  const runs = Array.from({ length: 5 }, () => {
    const baseline = profiled([readlineBaseline, ...files], folder);
    const bench = profiled([lagan, "bench", "--all", "--dir", root], folder);
    if (!bench.stdout.includes("The autopilot would have"))
      throw new Error(`Nothing was replayed:\n${bench.stdout}`);
    return { baselineMs: baseline.cpuMs, cpuMs: bench.cpuMs };
  });
  const [baselineMs, cpuMs] = ["baselineMs", "cpuMs"].map((key) => median(runs.map((run) => run[key])));
  const sizeMb = files.reduce((sum, file) => sum + statSync(file).size, 0) / 1e6;
  const detail = `${cpuMs.toFixed(0)} ms / ${baselineMs.toFixed(0)} ms`;
  report(`${sizeMb.toFixed(0)} MB, CPU against readline + JSON.parse`, cpuMs / baselineMs, 4, "x", detail);
}
