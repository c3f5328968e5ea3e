// Runs before every suite. Builds dist/ if it is out of date, and from it the functions that in-process.ts calls.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { builtinModules } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build, type Plugin } from "esbuild";
import { functionFile, PROGRAMS } from "./in-process.ts";

const root = fileURLToPath(new URL("../..", import.meta.url));
const changedAt = (file: string) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function sourceChangedAt() {
  const source = readdirSync(join(root, "src"), { recursive: true, encoding: "utf8" });
  const inputs = [
    "src",
    "package.json",
    "package-lock.json",
    "scripts/build.mjs",
    "scripts/fewer-chunks.mjs",
  ];
  return Math.max(
    ...source.map((name) => changedAt(join(root, "src", name))),
    ...inputs.map((name) => changedAt(join(root, name))),
  );
}

/** A function's body cannot hold an `import`, so Node's own modules come from its `builtin` argument. */
const builtinsByArgument: Plugin = {
  name: "builtins-by-argument",
  setup(bundler) {
    bundler.onResolve({ filter: new RegExp(`^(node:)?(${builtinModules.join("|")})$`) }, ({ path }) => ({
      path: path.replace(/^node:/, ""),
      namespace: "builtin",
    }));
    bundler.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = builtin(${JSON.stringify(path)});`,
    }));
  },
};

async function wrapInFunction(program: string) {
  const entry = join(root, "dist", program);
  const file = functionFile(program);
  if (changedAt(file) > Math.max(changedAt(entry), changedAt(fileURLToPath(import.meta.url)))) return;
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    format: "esm",
    platform: "node",
    target: "node20",
    define: { "import.meta.url": JSON.stringify(pathToFileURL(entry).href) },
    plugins: [builtinsByArgument],
    write: false,
    logLevel: "error",
  });
  const body = outputFiles[0]!.text.replace(/^#!.*/, "");
  mkdirSync(dirname(file), { recursive: true });
  // Where .cache was copied with hard links, writing in place would give other checkouts this program.
  rmSync(file, { force: true });
  writeFileSync(
    file,
    `"use strict";\nmodule.exports = async ({ process, console, Date, builtin }) => {${body}};\n`,
  );
}

export async function setup() {
  // The notices are the last file that the build writes.
  if (changedAt(join(root, "dist", "THIRD-PARTY-NOTICES.txt")) <= sourceChangedAt())
    execFileSync(process.execPath, [join(root, "scripts", "build.mjs")], { stdio: "inherit" });
  await Promise.all(PROGRAMS.map(wrapInFunction));
}
