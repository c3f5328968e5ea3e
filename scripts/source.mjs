// The parts of the source that the measurements run, bundled so that Node can load them.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const outfile = join(root, ".cache", "measured.mjs");
mkdirSync(join(root, ".cache"), { recursive: true });
const contents = `
  export { modelTable, readReplayable } from "./src/index.ts";
  export { parseMeter } from "./src/core/billing/meter.ts";
  export { playPolicy, policyOf, replayAuto } from "./src/core/replay/strategies.ts";
  export { KeepWarm, newHabits } from "./src/core/upkeep/keep-warm.ts";
  export { addPauses, noPauses } from "./src/core/upkeep/pauses.ts";
  export { spreadOf } from "./src/reports/bench/session.ts";
  export { listSessions, oldestFirst } from "./src/sessions/find.ts";`;
await build({
  stdin: { contents, resolveDir: root },
  bundle: true,
  platform: "node",
  format: "esm",
  packages: "external",
  outfile,
});

export const lagan = await import(pathToFileURL(outfile).href);
/** Today's default model, as which the figures are priced. */
export const MODEL = "claude-opus-5-6";
