// Bundles measured.mjs, and loads it for the scripts that measure.
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

const entry = fileURLToPath(new URL("measured.mjs", import.meta.url));
const outfile = fileURLToPath(new URL("../.cache/measured.mjs", import.meta.url));
await build({
  entryPoints: [entry],
  bundle: true,
  platform: "node",
  format: "esm",
  packages: "external",
  outfile,
});

export const lagan = await import(pathToFileURL(outfile).href);
/** Today's default model, as which the figures are priced. */
export const MODEL = "claude-opus-5-6";
