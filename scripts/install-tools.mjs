// Installs the build and test tools when they are missing or the lock file has changed.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const lockFile = join(root, "package-lock.json");
const stamp = join(root, "node_modules", ".lagan-installed");
const wanted = createHash("sha256").update(readFileSync(lockFile)).digest("hex");

/** True after the user's own `npm install`, which leaves no stamp. */
function matchesLock() {
  const { packages } = JSON.parse(readFileSync(lockFile, "utf8"));
  return Object.entries(packages).every(([folder, { version, optional }]) => {
    const manifest = join(root, folder, "package.json");
    return (
      optional || (existsSync(manifest) && JSON.parse(readFileSync(manifest, "utf8")).version === version)
    );
  });
}

if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== wanted) {
  if (!matchesLock()) {
    console.error("Installing lagan's build tools...");
    // A global install from git runs this with its own settings exported, and they would redirect this one.
    const env = Object.fromEntries(
      Object.entries(process.env).filter(
        ([name]) => !/^npm_config_(global|prefix|location|omit|dry_run)$/i.test(name),
      ),
    );
    // Through a shell because npm is a .cmd file on Windows.
    const npm = spawnSync(
      "npm ci --prefix . --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error",
      {
        cwd: root,
        env,
        shell: true,
        stdio: ["ignore", 2, 2],
      },
    );
    if (npm.status !== 0) process.exit(npm.status ?? 1);
  }
  writeFileSync(stamp, wanted);
}
