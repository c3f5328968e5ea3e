// Installs the Claude Code build that the real-client tests run. It is some 300 MB and not ours to
// redistribute, so it lives in a git-ignored cache, apart from the project's dependencies.
import { spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const clientVersion = "2.1.358";

const cacheDir = fileURLToPath(new URL("../.cache", import.meta.url));
const installDir = join(cacheDir, `client-${clientVersion}`);
const onWindows = process.platform === "win32";

/** The path of the client's binary, or undefined while it is not installed. */
export function findClient(dir = installDir) {
  const scopeDir = join(dir, "node_modules", "@anthropic-ai");
  if (!existsSync(scopeDir)) return undefined;
  const platform = `claude-code-${process.platform}-${process.arch}`;
  // Older npm versions ignore `libc` and install both Linux builds.
  const builds = readdirSync(scopeDir).filter((name) => name.startsWith(platform));
  const build = builds.length > 1 ? platform + (usesMusl() ? "-musl" : "") : builds[0];
  if (build === undefined) return undefined;
  const binary = join(scopeDir, build, onWindows ? "claude.exe" : "claude");
  return existsSync(binary) ? binary : undefined;
}

function usesMusl() {
  return process.report.getReport().header.glibcVersionRuntime === undefined;
}

function install() {
  mkdirSync(cacheDir, { recursive: true });
  const stagingDir = mkdtempSync(`${installDir}.partial-`);
  try {
    const manifest = { private: true, dependencies: { "@anthropic-ai/claude-code": clientVersion } };
    writeFileSync(join(stagingDir, "package.json"), JSON.stringify(manifest));
    // Through a shell because npm is a .cmd file on Windows. `--prefix .` overrides the prefix that
    // `npm run` exports, and few retries keep an offline run short.
    const npm = spawnSync(
      "npm install --prefix . --ignore-scripts --include=optional --no-audit --no-fund --fetch-retries=0 --loglevel=error",
      { cwd: stagingDir, shell: true, stdio: ["ignore", "ignore", "inherit"] },
    );
    if (npm.status !== 0) throw npm.error ?? new Error(`npm ended with ${npm.status ?? npm.signal}`);
    // npm reports success when an optional dependency fails, and the binary is one.
    if (!findClient(stagingDir)) throw new Error(`npm gave no build for ${process.platform}-${process.arch}`);
    // A run started at the same time may have got there first.
    if (findClient()) return;
    rmSync(installDir, { recursive: true, force: true });
    renameSync(stagingDir, installDir);
  } finally {
    rmSync(stagingDir, { recursive: true, force: true });
  }
}

const isMain =
  process.argv[1] !== undefined &&
  existsSync(process.argv[1]) &&
  realpathSync(process.argv[1]) === fileURLToPath(import.meta.url);

if (isMain && !findClient()) {
  console.error(`Installing Claude Code ${clientVersion} into ${installDir}`);
  try {
    install();
  } catch (error) {
    const required = process.env.LAGAN_TEST_REQUIRE_CLIENT === "1";
    console.error(
      `Could not install the client: ${error.message}.${required ? "" : " Tests that need it will be skipped."}`,
    );
    process.exitCode = required ? 1 : 0;
  }
}
