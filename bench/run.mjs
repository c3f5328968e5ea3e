// Runs the benchmarks, or only those named: `npm run bench -- trim`. Each compares lagan with a
// baseline measured in the same run, so the ratios hold on other machines even where the times do not.
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";

const SUITES = [
  "startup",
  "trim",
  "cost",
  "codex",
  "search",
  "replay",
  "scale",
  "plugin",
  "proxy",
  "dashboard",
];

const wanted = process.argv.length > 2 ? process.argv.slice(2) : SUITES;
const unknown = wanted.find((name) => !SUITES.includes(name));
if (unknown) throw new Error(`No benchmark "${unknown}". There are: ${SUITES.join(", ")}.`);

console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}`);
for (const name of wanted) {
  const folder = mkdtempSync(join(tmpdir(), "lagan-bench-"));
  try {
    console.log(`\n${name}`);
    await (await import(`./${name}.mjs`)).default(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
