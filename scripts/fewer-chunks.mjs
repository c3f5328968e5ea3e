// esbuild makes a chunk for each set of entry points that share some code, so a report loaded over a hundred, and Node
// takes longer to load a small chunk than to compile it. This plugin keeps each layer below in one chunk: a module
// that imports any part of a layer is made to import the layer's root, and so all of it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

/** A layer is all that its root imports, less the layers before it. A `loose` one is not for others to load whole. */
const LAYERS = [
  { root: "src/reports/status/status.ts" },
  { root: "src/core/options.ts" },
  { root: "src/cli/program.ts", loose: true },
  { root: "src/plugin/helper.ts", loose: true },
  { root: "src/store/config-schema.ts", loose: true },
  { root: "src/store/shared/exchange-entry.ts", loose: true },
  { root: "src/clients/registry.ts" },
  { root: "src/sessions/sessions.ts" },
];

export async function fewerChunks(options) {
  const { inputs } = (await build({ ...options, write: false })).metafile;
  const importsOf = (file) =>
    inputs[file].imports.flatMap(({ path, kind }) =>
      kind !== "dynamic-import" && path in inputs ? path : [],
    );
  const layerOf = new Map();
  const claim = (file, layer) => {
    if (layerOf.has(file)) return;
    layerOf.set(file, layer);
    for (const imported of importsOf(file)) claim(imported, layer);
  };
  for (const layer of LAYERS) claim(layer.root, layer);

  const inCheckout = (file) => join(options.absWorkingDir, file);
  const addedImports = new Map(
    Object.keys(inputs).map((file) => {
      const used = new Set(importsOf(file).map((imported) => layerOf.get(imported)));
      const whole = LAYERS.filter((layer) => used.has(layer) && layer !== layerOf.get(file) && !layer.loose);
      return [
        inCheckout(file),
        whole.map(({ root }) => `\nimport ${JSON.stringify(inCheckout(root))};`).join(""),
      ];
    }),
  );
  return {
    name: "fewer-chunks",
    setup: (bundler) =>
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => ({
        contents: readFileSync(path, "utf8") + (addedImports.get(path) ?? ""),
        loader: "ts",
      })),
  };
}
