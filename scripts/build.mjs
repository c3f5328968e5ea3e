// Bundles lagan into dist/, with the licences of the code that it bundles. `--types` adds declarations.
//
// All dependencies are bundled, so that installing the package needs no install script and no native code.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

await import("./install-tools.mjs");
await import("./generate-prices.mjs");
await import("./generate-sieve.mjs");
const { build } = await import("esbuild");
const { fewerChunks } = await import("./fewer-chunks.mjs");

const root = fileURLToPath(new URL("..", import.meta.url));
const manifestOf = (folder) => JSON.parse(readFileSync(join(root, folder, "package.json"), "utf8"));

/** What the index keeps of a transcript's text holds only for the code that read it. */
function revision() {
  const sources = readdirSync(join(root, "src"), { recursive: true, encoding: "utf8" }).filter((name) =>
    name.endsWith(".ts"),
  );
  const hash = createHash("sha256").update(readFileSync(join(root, "package.json")));
  for (const name of sources.toSorted((a, b) => (a < b ? -1 : 1)))
    hash.update(readFileSync(join(root, "src", name)));
  return hash.digest("hex").slice(0, 16);
}

rmSync(join(root, "dist"), { recursive: true, force: true });
const program = {
  absWorkingDir: root,
  entryPoints: {
    lagan: "src/cli/main.ts",
    index: "src/index.ts",
    "plugin-helper": "src/plugin/helper.ts",
    "dashboard-worker": "src/web/server/worker.ts",
    "otlp-worker": "src/otlp/worker.ts",
    "scan-worker": "src/sessions/billing/scan-worker.ts",
    "shared-exchange": "src/store/shared/exchange-entry.ts",
    "shared-refresher": "src/plugin/refresher.ts",
    "compare-guard": "src/experiments/compare/guard.ts",
  },
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  // The UMD builds that `main` names hide their imports from the bundler.
  mainFields: ["module", "main"],
  // Bundled CommonJS still calls require() for Node's own modules. Few chunks do, so it is made only when called.
  banner: {
    js: 'import { createRequire as laganRequire } from "node:module"; const require = (id) => laganRequire(import.meta.url)(id);',
  },
  define: {
    LAGAN_VERSION: JSON.stringify(manifestOf(".").version),
    LAGAN_REVISION: JSON.stringify(revision()),
  },
  // Inlines the constants of the scanners' inner loops, which bundling turns into variables.
  minifySyntax: true,
  metafile: true,
  logLevel: "warning",
};
const { metafile } = await build({ ...program, plugins: [await fewerChunks(program)] });

// The client loads the hooks as one module, with no Node and no import().
await build({
  absWorkingDir: root,
  entryPoints: {
    "plugin-hooks": "src/plugin/hooks/register.ts",
    "probe-hooks": "src/plugin/hooks/probe.ts",
    "diet-hooks": "src/plugin/hooks/diet.ts",
  },
  outdir: "dist",
  bundle: true,
  format: "esm",
  platform: "neutral",
  mainFields: ["module", "main"],
  target: "es2023",
  // The client parses the whole module at every start.
  minify: true,
  logLevel: "warning",
});

// pi and opencode each load one file, with nothing beside it.
await build({
  absWorkingDir: root,
  entryPoints: {
    "pi-extension": "src/plugin/extensions/pi.ts",
    "opencode-extension": "src/plugin/extensions/opencode.ts",
  },
  outdir: "dist",
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20",
  logLevel: "warning",
});

const page = await build({
  absWorkingDir: root,
  entryPoints: [
    "src/web/app/main.tsx",
    "src/web/app/style.css",
    "src/web/app/index.html",
    "src/web/app/icon.svg",
  ].map((file) => ({ in: file, out: "dashboard" })),
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: "dist",
  bundle: true,
  format: "esm",
  target: "es2023",
  minify: true,
  metafile: true,
  logLevel: "warning",
});

const bundled = Object.keys({ ...metafile.inputs, ...page.metafile.inputs }).flatMap(
  (file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? [],
);
// The price table is made from this package's data.
bundled.push("node_modules/@pydantic/genai-prices");
const notices = [...new Set(bundled)].toSorted().map((folder) => {
  const { name, version, license, author } = manifestOf(folder);
  const file = readdirSync(join(root, folder)).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file && (license !== "MIT" || typeof author !== "string"))
    throw new Error(`${name} is bundled but has no licence file`);
  const text = file
    ? readFileSync(join(root, folder, file), "utf8")
    : readFileSync(join(root, "LICENSE"), "utf8").replace(/^Copyright .*/m, `Copyright (c) ${author}`);
  return `${name} ${version} (${license})\n\n${text.trim()}\n`;
});
writeFileSync(join(root, "dist", "THIRD-PARTY-NOTICES.txt"), notices.join(`\n${"-".repeat(80)}\n\n`));

if (process.argv.includes("--types")) {
  const tsc = join(root, "node_modules", "typescript", manifestOf("node_modules/typescript").bin.tsc);
  execFileSync(process.execPath, [tsc, "-p", "tsconfig.types.json"], { cwd: root, stdio: ["ignore", 2, 2] });
}
