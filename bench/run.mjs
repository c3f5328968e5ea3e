// Runs the benchmarks, or only those named: `npm run bench -- trim`. Each compares lagan with a
// baseline measured in the same run, so the ratios hold on other machines even where the times do not.
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { results } from "./measure.mjs";

const SUITES = [
  "startup",
  "trim",
  "cost",
  "machines",
  "codex",
  "search",
  "replay",
  "scale",
  "plugin",
  "proxy",
  "dashboard",
];

/** The ratios that users feel most, each with its suite and the results that it stands for. */
const SUMMARY = [
  ["bench on 6,000 requests, against 600", "scale", /^bench/],
  ["recall with 2,000 cuts stored, against 200", "scale", /^recall/],
  ["The plugin's step at 440k tokens, against 145k", "scale", /plugin/],
  ["Second cost --by tool of 1 GB, against ccusage", "cost", /second cost/],
  ["Second audit --all of 1 GB, against ccusage", "cost", /second audit/],
  ["Second diet --all of 1 GB, against ccusage", "cost", /second diet/],
  ["First cost of Codex sessions, against ccusage", "codex", /first run/],
  ["First cost of 1 GB, against ccusage", "cost", /first run/],
  ["Repeated cost of 1 GB, against ccusage", "cost", /repeat run/],
  ["search for a common word, against a rare one", "search", /common/],
  ["trim of 100 MB, against readline + JSON.parse", "trim", /^100 MB, CPU/],
  ["Repeated cost of 20 machines, against one", "machines", /20 machines/],
  ["The optimising proxy's first byte, against a pipe", "proxy", /first byte.*optimising/],
  ["The proxy's memory after 20,000 requests, against 4,000", "proxy", /^memory/],
  ["Replay's first chart, against the empty dashboard", "dashboard", /replay/],
  ["Any other view, against the empty dashboard", "dashboard", /^(?!.*replay)/],
];

function printSummary(bySuite) {
  console.log(`\n${"Job".padEnd(58)}${"Ratio".padEnd(14)}Limit`);
  for (const [job, suite, pattern] of SUMMARY) {
    const found = bySuite.get(suite)?.filter(({ what }) => pattern.test(what));
    if (!found?.length) continue;
    const values = found.map(({ value }) => value);
    const ends = new Set([Math.min(...values), Math.max(...values)].map((value) => value.toFixed(2)));
    console.log(`${job.padEnd(58)}${`${[...ends].join("-")}x`.padEnd(14)}${found[0].limit}x`);
  }
}

const wanted = process.argv.length > 2 ? process.argv.slice(2) : SUITES;
const unknown = wanted.find((name) => !SUITES.includes(name));
if (unknown) throw new Error(`No benchmark "${unknown}". There are: ${SUITES.join(", ")}.`);

console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}`);
const bySuite = new Map();
for (const name of wanted) {
  const folder = mkdtempSync(join(tmpdir(), "lagan-bench-"));
  try {
    console.log(`\n${name}`);
    await (await import(`./${name}.mjs`)).default(folder);
    bySuite.set(name, results.splice(0));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
if (SUMMARY.some(([, suite]) => bySuite.has(suite))) printSummary(bySuite);
