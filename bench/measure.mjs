import { spawnSync } from "node:child_process";
import { closeSync, mkdirSync, openSync, readFileSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { buildSync } from "esbuild";

export const here = (relative) => fileURLToPath(new URL(relative, import.meta.url));

export const lagan = here("../dist/lagan.js");
export const readlineBaseline = here("readline-baseline.mjs");

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export const bareEnv = (home) => ({ HOME: home, USERPROFILE: home, PATH: dirname(process.execPath) });

/** Wall time of one run, in milliseconds. */
export function timed(program, args, home, options = {}, status = 0) {
  const startedAt = performance.now();
  const run = spawnSync(program, args, { env: bareEnv(home), maxBuffer: 1 << 30, ...options });
  const wallMs = performance.now() - startedAt;
  if (run.status !== status)
    throw new Error(`${args.join(" ")} failed: ${run.error?.message ?? run.stderr.toString()}`);
  return { wallMs, stdout: run.stdout?.toString() };
}

/** Wall time, CPU time of all threads, and peak memory of one Node program. */
export function profiled(args, home) {
  const run = timed(process.execPath, ["--require", here("report-usage.cjs"), ...args], home);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(readFileSync(join(home, "usage.json"), "utf8"));
  return { ...run, cpuMs: (userCPUTime + systemCPUTime) / 1000, peakMb: (maxRSS * 1024) / 1e6 };
}

export const results = [];

/** Prints one result against its limit. A miss fails the run, once all results are in. */
export function report(what, value, limit, unit, detail = "") {
  results.push({ what, value, limit });
  const met = value <= limit;
  if (!met) process.exitCode = 1;
  const figure = value.toFixed(unit === "x" ? 2 : 0) + unit;
  console.log(
    `  ${met ? "ok  " : "MISS"} ${what}: ${figure} (limit ${limit}${unit})${detail && `  ${detail}`}`,
  );
}

/** The generator behind `--demo`, which the bundle does not export. */
export async function loadStoryteller(folder) {
  const outfile = join(folder, "story.mjs");
  buildSync({
    entryPoints: [here("../src/clients/claude-code/samples/story.ts")],
    bundle: true,
    format: "esm",
    outfile,
  });
  return (await import(pathToFileURL(outfile).href)).tell;
}

/** Writes a made-up session of about `size` bytes, or up to the record for which `size` is true. */
export function writeSession(tell, file, size, story = {}, startAt = Date.UTC(2026, 10, 1)) {
  const fd = openSync(file, "w");
  const full = new Error("full");
  let written = 0;
  try {
    const endless = {
      seed: 1,
      title: "Benchmark",
      cwd: "/samples/bench",
      model: "claude-opus-5-6",
      ttl: "1h",
      turns: Infinity,
    };
    tell({ ...endless, ...story }, startAt, (record) => {
      written += writeSync(fd, `${JSON.stringify(record)}\n`);
      if (typeof size === "number" ? written >= size : size(record)) throw full;
    });
  } catch (error) {
    if (error !== full) throw error;
  } finally {
    closeSync(fd);
  }
  return written;
}

const SESSION_BYTES = [0.1e6, 0.3e6, 0.6e6, 1e6, 3e6];

/** Writes sessions with distinct ids under `config`, and gives the last one's path. */
export function writeHistory(tell, config, totalBytes) {
  let file;
  for (let seed = 1, written = 0; written < totalBytes; seed++) {
    const project = join(config, "projects", `-samples-project-${seed % 12}`);
    mkdirSync(project, { recursive: true });
    file = join(project, `session-${seed}.jsonl`);
    const story = { seed, cwd: `/samples/project-${seed % 12}` };
    const startAt = Date.UTC(2026, 10, 1) + (seed % 720) * 3_600_000;
    written += writeSession(tell, file, SESSION_BYTES[seed % SESSION_BYTES.length], story, startAt);
  }
  return file;
}
