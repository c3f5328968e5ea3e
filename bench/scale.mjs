// How the work grows: `bench` with a session's length, `recall` with the store, and the plugin's step with the window.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import { here, lagan, loadStoryteller, median, profiled, report, timed, writeSession } from "./measure.mjs";

const PIECES_PER_CUT = 100;
const STEPS = 60;

function compare(what, [small, large], limit) {
  report(what, large / small, limit, "x", `${large.toFixed(1)} ms / ${small.toFixed(1)} ms`);
}

/** In turns, so that other load on the machine falls on both alike. */
function medians(rounds, inputs, measure) {
  const runs = Array.from({ length: rounds }, () => inputs.map(measure));
  return inputs.map((_, i) => median(runs.map((run) => run[i])));
}

async function replay(folder) {
  const tell = await loadStoryteller(folder);
  const files = [600, 6000].map((requests) => {
    const ids = new Set();
    const file = join(folder, `${requests}.jsonl`);
    writeSession(
      tell,
      file,
      ({ type, message }) => type === "assistant" && ids.add(message.id).size >= requests,
    );
    return file;
  });
  const cpuMs = medians(3, files, (file) => profiled([lagan, "bench", file], folder).cpuMs);
  compare("bench, CPU for 6,000 requests against 600", cpuMs, 12);
}

async function recall(folder) {
  const outfile = join(folder, "packs.mjs");
  buildSync({
    entryPoints: [here("../src/store/content/packs.ts")],
    bundle: true,
    platform: "node",
    format: "esm",
    outfile,
  });
  const { PackWriter } = await import(pathToFileURL(outfile).href);
  const stores = [200, 2000].map((cuts) => {
    const home = join(folder, `store-${cuts}`);
    mkdirSync(home);
    let id;
    for (let cut = 0; cut < cuts; cut++) {
      const pack = new PackWriter(home, { reuse: false });
      for (let i = 0; i < PIECES_PER_CUT; i++)
        id = pack.put({ kind: "text", bytes: Buffer.from(`Result ${i} of ${cut}`) });
      pack.commit();
    }
    return ["recall", id.slice(0, 12), "--home", home];
  });
  const wallMs = medians(21, stores, (args) => timed(process.execPath, [lagan, ...args], folder).wallMs);
  compare("recall, with 2,000 cuts stored against 200", wallMs, 1.5);
}

/** The built hooks under a stand-in for the client, which hands the window over as JSON. No cut comes due. */
async function stepMs(folder, tokens) {
  const { register } = await import(`${pathToFileURL(here("../dist/plugin-hooks.js")).href}?${tokens}`);
  const hooks = new Map();
  register((name, ...rest) => (hooks.set(name, rest.at(-1)), { catch() {} }));
  const messages = [{ role: "user", content: "Review the project." }];
  let size = 18_000;
  const grow = () => {
    const id = `toolu_${messages.length}`;
    const content = `export const value${messages.length} = lookUp("name", 12);\n`.repeat(90);
    messages.push({
      role: "assistant",
      content: [{ type: "tool_use", id, name: "Bash", input: { command: "./job" } }],
    });
    messages.push({ role: "user", content: [{ type: "tool_result", tool_use_id: id, content }] });
    size += 1500;
  };
  while (size < tokens - (STEPS / 2) * 1500) grow();
  const setup = { kind: "run", home: folder, options: { policy: "cold", midTurn: true, meter: "api" } };
  let reads = 0;
  const $ = {
    plugin: { root: folder },
    ui: {
      log(text) {
        throw new Error(text);
      },
    },
    clock: { now: async () => Date.now() },
    env: { get: async () => undefined },
    fs: { read: async () => JSON.stringify(setup), exists: async () => false },
    session: {
      id: async () => "session",
      model: async () => "claude-opus-5-6",
      usage: async () => ({}),
      messages: async () => (reads++, JSON.parse(JSON.stringify(messages))),
    },
  };
  let totalMs = 0;
  for (let step = 0; step < STEPS; step++) {
    const usage = {
      input_tokens: 2,
      cache_read_input_tokens: size,
      output_tokens: 50,
      model: "claude-opus-5-6",
    };
    await hooks
      .get("turn.step")($, {}, async function* () {
        yield* [];
        return { usage };
      })
      .next();
    grow();
    const startedAt = performance.now();
    await hooks.get("classic.PostToolBatch")($, {}, async () => ({}));
    totalMs += performance.now() - startedAt;
  }
  if (reads === 0) throw new Error("The plugin never looked at the window.");
  return totalMs / STEPS;
}

export default async function scale(folder) {
  await replay(folder);
  await recall(folder);
  const means = [[], []];
  for (let round = 0; round < 5; round++)
    for (const [i, tokens] of [145_000, 440_000].entries())
      means[i].push(await stepMs(folder, tokens + round));
  compare("the plugin's mean step, at 440k tokens against 145k", means.map(median), 1.5);
}
