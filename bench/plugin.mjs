// The real client against the simulated API, with and without the plugin, on runs in which it decides not to cut.
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import { lagan, median, report, timed } from "./measure.mjs";

const ROUNDS = 25;
const here = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/** The test kit is TypeScript. It finds the client through a path relative to the project's root. */
async function loadTestKit() {
  const outfile = here("../.cache/bench/kit/index.mjs");
  const contents =
    'export * from "./support/real-client/index.ts"; export * from "./support/simulated-api/index.ts";';
  buildSync({
    stdin: { contents, resolveDir: here("../test") },
    bundle: true,
    platform: "node",
    format: "esm",
    outfile,
    external: ["*/install-client.mjs"],
  });
  timed(process.execPath, [here("../scripts/install-client.mjs")], "", { env: process.env });
  return import(pathToFileURL(outfile).href);
}

export default async function plugin(folder) {
  const { createSandbox, runClient, startSimulatedApi } = await loadTestKit();
  const box = await createSandbox();
  const api = await startSimulatedApi();
  try {
    const folderFor = (...flags) =>
      JSON.parse(
        timed(process.execPath, [lagan, "run", "--print", "--json", ...flags, "claude"], box.home).stdout,
      ).pluginDir;
    const pluginDir = folderFor();
    const offDir = folderFor("--policy", "off");
    const emptyDir = folderFor("--keep", "1");
    // The least that any plugin with a tool costs.
    const least =
      'export function register(on) { on("session.start", async ($, e, next) => { await $.tool.register({ name: "recall", description: "x", isDeferred: false }); return next(e); }); }';
    writeFileSync(join(emptyDir, "hooks", "register.js"), least);
    const compare = async (what, options, before = () => undefined) => {
      const arms = [undefined, emptyDir, offDir, pluginDir];
      const runs = arms.map(() => []);
      for (let i = 0; i < ROUNDS * arms.length; i++) {
        const arm = (i + Math.floor(i / arms.length)) % arms.length;
        before();
        const startedAt = performance.now();
        await runClient(box, api, {
          prompt: "Hello.",
          ...options,
          args: arms[arm] ? ["--plugin-dir", arms[arm]] : [],
        });
        runs[arm].push(performance.now() - startedAt);
        if (api.requests.splice(0).some(({ raw }) => raw.includes("moved old content")))
          throw new Error("The plugin cut.");
      }
      const [bare, minimal, off, loaded] = runs.map(median);
      const detail = `${loaded.toFixed(0)} ms / ${bare.toFixed(0)} ms; a one-line plugin with a tool: ${(minimal / bare).toFixed(2)}x`;
      report(`${what}, against no plugin`, loaded / bare, 1.05, "x", detail);
      report(
        `${what}, against --policy off`,
        loaded / off,
        1.05,
        "x",
        `${loaded.toFixed(0)} ms / ${off.toFixed(0)} ms`,
      );
    };
    await compare("a new session", {});

    const step = (i) => ({
      thinking: "Hm.",
      thinkingTokens: 200,
      tools: [{ name: "Bash", input: { command: `seq ${i}000 ${i + 1}900` } }],
    });
    api.script = Array.from({ length: 12 }, (_, i) => step(i + 1));
    const { sessionId, transcriptPath } = await runClient(box, api, {
      prompt: "Work.",
      args: ["--plugin-dir", pluginDir],
      env: { ENABLE_PROMPT_CACHING_1H: "1" },
    });
    const original = join(folder, "original.jsonl");
    copyFileSync(transcriptPath, original);
    await compare(
      "a warm resume of 13 requests",
      { resume: sessionId, env: { ENABLE_PROMPT_CACHING_1H: "1" } },
      () => copyFileSync(original, transcriptPath),
    );

    const empty = join(folder, "empty.js");
    writeFileSync(empty, "");
    const input = JSON.stringify({
      transcript_path: transcriptPath,
      model: { id: "claude-opus-5-6" },
      context_window: { current_usage: { input_tokens: 70_000 } },
    });
    const runs = Array.from({ length: 41 }, () =>
      [[empty], [lagan, "statusline"]].map(
        (args) => timed(process.execPath, args, box.home, { input }).wallMs,
      ),
    );
    const [bare, line] = [0, 1].map((i) => median(runs.map((run) => run[i])));
    report(
      "statusline against bare node",
      line / bare,
      2,
      "x",
      `${line.toFixed(0)} ms / ${bare.toFixed(0)} ms`,
    );
  } finally {
    await box.dispose();
    await api.close();
  }
}
