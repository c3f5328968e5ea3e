// Installs lagan outside the checkout, in each way that a user might, and trims a session with it.
// The clone and the git installs use the last commit. With `--run-with CMD...`, lagan runs through CMD, followed by a home folder.
// Packing builds dist/ afresh, so beside running tests LAGAN_TEST_TARBALL names a tarball that is packed already.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "lagan-install-"));
const wrapper = process.argv[2] === "--run-with" ? process.argv.slice(3) : [];
const npm = (cwd, ...args) =>
  execFileSync("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"], {
    cwd,
    stdio: ["ignore", "ignore", "inherit"],
  });

/** A command that runs with `folder` as its home. */
const confined = (folder, command) => [
  ...(wrapper.length > 0 ? [...wrapper, folder] : []),
  "env",
  `TMPDIR=${folder}`,
  ...command,
];

/** Follows the README in an empty home, with this `lagan`. */
function followReadme(bin) {
  const variables = ["CI=true", "LAGAN_TEST_REQUIRE_CLIENT=1", `LAGAN_TEST_BIN=${bin}`];
  const [program, ...args] = confined(mkdtempSync(join(scratch, "t")), [
    ...variables,
    "node_modules/.bin/vitest",
    "run",
    "--project",
    "manual",
    "-t",
    "README.md",
  ]);
  execFileSync(program, args, { cwd: root, stdio: "inherit" });
}

function check(name, install) {
  const folder = join(scratch, name.replaceAll(" ", "-"));
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), "{}");
  const path = [dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter);
  const run = (...command) => {
    const [program, ...args] = confined(folder, command);
    return execFileSync(program, args, {
      cwd: folder,
      env: { HOME: folder, PATH: `${path}:/usr/sbin` },
      stdio: "pipe",
      encoding: "utf8",
    });
  };
  const bin = install(folder, run);
  const report = JSON.parse(run(bin, "trim", "--demo", "--json"));
  assert.ok(report.tokensAfter < report.tokensBefore && existsSync(report.forkPath));
  const [largest] = report.cuts.toSorted((a, b) => b.tokens - a.tokens);
  assert.ok(run(bin, "recall", "--demo", largest.id).length > 100);
  if (bin.includes("node_modules")) {
    const script = `import { readSession } from "lagan-cli"; console.log(readSession(process.argv[1]).window.totalTokens);`;
    assert.equal(
      Number(run("node", "--input-type=module", "-e", script, report.forkPath)),
      report.tokensAfter,
    );
    assert.deepEqual(
      readdirSync(join(folder, "node_modules")).filter((entry) => !entry.startsWith(".")),
      ["lagan-cli"],
    );
    for (const file of ["types/index.d.ts", "THIRD-PARTY-NOTICES.txt"])
      assert.ok(existsSync(join(folder, "node_modules/lagan-cli/dist", file)), file);
    const readme = readFileSync(join(folder, "node_modules/lagan-cli/README.md"), "utf8");
    for (const [, file] of readme.matchAll(/\]\(([^:#)]+)[#)]/g))
      assert.ok(existsSync(join(folder, "node_modules/lagan-cli", file)), `The README links to ${file}.`);
  }
  console.log(`${name}: trimmed ${report.tokensBefore} tokens to ${report.tokensAfter}`);
  return bin;
}

function installLocally(folder, source) {
  npm(folder, "install", source);
  return join(folder, "node_modules", ".bin", "lagan");
}

function installGlobally(folder, ...source) {
  npm(folder, "install", "--global", "--prefix", folder, ...source);
  return join(folder, "bin", "lagan");
}

function fromClone(folder, run) {
  const clone = join(folder, "clone");
  execFileSync("git", ["clone", "--quiet", root, clone]);
  npm(clone, "install", "--global", "--prefix", folder, ".");
  assert.match(run("npm", "start", "--prefix", clone), /Worth doing/);
  return join(folder, "bin", "lagan");
}

function pack() {
  npm(root, "pack", "--pack-destination", scratch);
  return join(scratch, readdirSync(scratch)[0]);
}

try {
  const tarball = process.env.LAGAN_TEST_TARBALL ?? pack();
  const gitUrl = `git+${pathToFileURL(root).href}`;
  check("tarball", (folder) => installLocally(folder, tarball));
  followReadme(check("global tarball", (folder) => installGlobally(folder, tarball)));
  followReadme(check("clone", fromClone));
  check("git URL", (folder) => installLocally(folder, gitUrl));
  check("global git URL", (folder) => installGlobally(folder, "--install-links", gitUrl));
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
