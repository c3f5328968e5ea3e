// Every check of the project but the benchmarks: `npm run check`. It installs the build tools, the real clients and
// Node 24 itself, and needs tmux. Tests in Chromium or Wine are skipped without them, unless
// LAGAN_TEST_REQUIRE_CLIENT is 1. Those on real transcripts run only if LAGAN_CORPUS names their folder.
//
// With `--run-with PROGRAM`, each suite runs as `PROGRAM HOME_FOLDER COMMAND...`. The program must give the command a
// network of its own, which lets the long suites run side by side without their ports clashing.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { findClient } from "./install-client.mjs";

const REPEATED_LINES = 70;

const root = fileURLToPath(new URL("..", import.meta.url));
const sandbox = parseArgs({ options: { "run-with": { type: "string" } } }).values["run-with"];
const corpus = process.env.LAGAN_CORPUS && resolve(process.env.LAGAN_CORPUS);
const scratch = mkdtempSync(join(tmpdir(), "lagan-check-"));

/** A command that runs tests, in the sandbox if there is one. */
const suite = (...command) => [
  ...(sandbox ? [sandbox, scratch] : []),
  "env",
  "CI=true",
  "NO_COLOR=1",
  `LAGAN_TEST_REQUIRE_CLIENT=${process.env.LAGAN_TEST_REQUIRE_CLIENT ?? ""}`,
  ...command,
];

/** Each check gives its commands, which run in order until one fails. */
const CHECKS = {
  clients: () => [["env", "LAGAN_TEST_REQUIRE_CLIENT=1", "node", "scripts/install-client.mjs"]],
  source: () => [
    ["node", "scripts/install-tools.mjs"],
    ["npm", "run", "format:check"],
    ["npm", "run", "lint"],
    ["npm", "run", "typecheck"],
    ["npm", "pack", "--pack-destination", scratch, "--loglevel=error"],
  ],
  unit: () => [suite("npm", "test")],
  // The properties that guard against losing content get more cases than `npm test` has time for.
  properties: () => [suite("LAGAN_TEST_RUNS=24", "npm", "test", "--", "conformance", "store/damage")],
  corpus: () => [suite(`LAGAN_CORPUS=${corpus}`, "npm", "run", "test:corpus")],
  e2e() {
    const withNode24 = `PATH=${dirname(findClient("node"))}${delimiter}${process.env.PATH}`;
    const script = 'node --version | grep "^v24\\." && npm test && npm run test:e2e -- process.e2e';
    return [suite("npm", "run", "test:e2e"), suite(withNode24, "sh", "-c", script)];
  },
  manual() {
    const packed = readdirSync(scratch).find((name) => name.endsWith(".tgz"));
    const install = ["node", "scripts/check-install.mjs", ...(sandbox ? ["--run-with", sandbox] : [])];
    return [
      suite("npm", "run", "test:manual"),
      ["env", `LAGAN_TEST_TARBALL=${join(scratch, packed)}`, ...install],
    ];
  },
};

/** Prints a check's output as it comes, and returns the end of it if the check failed. */
async function runCheck(name) {
  const lines = [];
  const print = (line) => {
    lines.push(`[${name}] ${line}`);
    console.log(lines.at(-1));
  };
  for (const [program, ...args] of CHECKS[name]()) {
    const child = spawn(program, args, { cwd: root, stdio: ["ignore", "pipe", "pipe"] });
    for (const input of [child.stdout, child.stderr]) createInterface({ input }).on("line", print);
    const [exitCode] = await once(child, "close");
    if (exitCode !== 0) return [...lines.slice(-REPEATED_LINES), `Failed: ${name}`].join("\n");
  }
  print(`Passed, ${Math.round(process.uptime())} s after the start.`);
  return undefined;
}

const longSuites = [...(corpus ? ["corpus"] : []), "e2e", "manual", "properties"];
const stages = [
  ["clients", "source"],
  ["unit"],
  ...(sandbox ? [longSuites] : longSuites.map((name) => [name])),
];
try {
  for (const stage of stages) {
    const failures = (await Promise.all(stage.map(runCheck))).filter(Boolean);
    if (failures.length === 0) continue;
    // Repeated last, where the other checks' output cannot bury it.
    console.error(failures.join("\n\n"));
    process.exitCode = 1;
    break;
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
if (!corpus) console.log("The tests on real transcripts did not run: LAGAN_CORPUS is not set.");
