// A whole client, to show what adding one takes: one descriptor, and one line in clients/registry.ts.
// The test builds lagan with the two put together.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { REPORTS, type ReportName } from "../../src/reports/index.ts";
import { entry, scratchHome } from "../support/lagan.ts";
import { bulk } from "../support/transcript.ts";

/** A `.toy` file is a JSON list of Messages API messages. Each response has its `id`, `at` and `usage`. */
const TOY_CLIENT = `
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { valueAt } from "../base/json.ts";
import { chargeKey } from "../core/billing/charge.ts";
import { promptTokens, STANDARD_TERMS as terms } from "../core/billing/usage.ts";
import { readContent } from "../core/conversation/content.ts";
import { weighWindow } from "../core/conversation/weights.ts";
import { buildTimeline } from "../core/replay/timeline.ts";
import { tabulate } from "../store/billing/charge-table.ts";
import { formatStamp } from "../system/files.ts";

const [model, project, title] = ["claude-opus-5-6", "/toys", "A toy session"];

function read(file) {
  const messages = JSON.parse(fs.readFileSync(file, "utf8"));
  const calls = messages.flatMap(({ id, at, usage }) => (usage ? { id, at, model, terms, passes: [usage] } : []));
  const { at, passes } = calls.at(-1);
  const summary = { model, ttl: "5m", tokens: promptTokens(passes[0]), basis: "billed", lastUsedAt: at, activeAt: at };
  return { messages, calls, summary };
}

const toy = {
  name: "toy",
  program: { command: "toy", title: "Toy" },
  files: {
  folders: () => [path.join(os.homedir(), ".toy")],
  depth: 1,
  classify: (name) => (name.endsWith(".toy") ? "session" : undefined),
  sessionId: (file) => path.parse(file).name,
  },
  quota: {
    readReadings: (file) => [
      { client: "toy", source: "transcript", at: read(file).summary.activeAt, windows: [{ name: "five_hour", usedPercent: 37, resetsAt: Date.now() + 60_000 }] },
    ],
  },
  reading: {
  readOffers: () => ({
    offers: [{ kind: "tool", name: "wind_up", units: 900, nameUnits: 3, isDefinition: true, from: 0, until: Infinity }],
    uses: [],
    firstRequestUnits: 0,
  }),
  scan(file) {
    const [{ calls, summary }, stats] = [read(file), fs.statSync(file)];
    const range = { generation: stats.ctimeMs, readFrom: 0, readTo: stats.size };
    const origin = { path: file, session: toy.files.sessionId(file), main: true, project, title, ...range };
    const charges = calls.map(({ id, at, passes: [usage] }) => (
      { key: chargeKey(id), at, model, agent: "main", usage, terms, webSearches: 0, request: true }
    ));
    return {
      file: { origin, stamp: formatStamp(stats), forkOf: null, warnings: [], summary },
      batch: { origin, table: tabulate(charges) },
    };
  },
  open(file, models) {
    const { messages, calls, summary } = read(file);
    const unweighed = {
      calls,
      model: models(model),
      blocks: messages.flatMap(({ content, usage }, source) =>
        readContent(content, { source, path: ["content"] }, () => ({ kind: usage ? "reply" : "prompt" })),
      ),
      stepOf: (source) => messages.slice(0, source + 1).filter(({ usage }) => usage).length,
    };
    const weighed = weighWindow(unweighed, models, () => ({}));
    const facts = { id: toy.files.sessionId(file), path: file, title, project, forkOf: null };
    return {
      window: () => ({ ...weighed, facts, summary, warnings: [], read: (block) => valueAt(messages[block.source], block.path) }),
      audit: () => ({ events: [], warnings: [], size: { liveTokens: summary.tokens, everReadTokens: summary.tokens } }),
      eras: () => [{ conversation: weighed.conversation, prefixTokens: weighed.window.prefixTokens }],
      replay: (counts) => ({
        timeline: buildTimeline({ windows: [{ conversation: unweighed }], models, texts: new Map(), counts }),
        messages: messages.length,
        warnings: [],
        end: { ...weighed, ttl: "5m" },
      }),
    };
  },
  },
};
`;

const ROUNDS = 12;
const PREFIX_TOKENS = 5000;
const ROUND_TOKENS = 8000;

function toySession() {
  const rounds = Array.from({ length: ROUNDS }, (_, i) => {
    const read = i === 0 ? 0 : PREFIX_TOKENS + (i - 1) * ROUND_TOKENS;
    const usage = { input: 0, output: 40, read, write5m: i === 0 ? PREFIX_TOKENS : ROUND_TOKENS, write1h: 0 };
    const call = { type: "tool_use", id: `call${i}`, name: "wind_up", input: {} };
    return [
      { id: `toy${i}`, at: Date.now() - 3_600_000 + i * 10_000, usage, content: [call] },
      { content: [{ type: "tool_result", tool_use_id: call.id, content: bulk(`spring ${i}`, 500) }] },
    ];
  });
  return JSON.stringify([{ content: "Play." }, ...rounds.flat()]);
}

async function buildWithToy(outdir: string) {
  const source = (path: string) => fileURLToPath(new URL(`../../src/${path}`, import.meta.url));
  const list = readFileSync(source("clients/registry.ts"), "utf8");
  const contents =
    TOY_CLIENT.replace('import path from "node:path";', "") +
    list.replace(/(PROGRAMS: readonly Client\[\] = \[[^\]]*)/, "$1, toy");
  cpSync(dirname(entry), outdir, { recursive: true, filter: (file) => !/chunk-|types$/.test(file) });
  await build({
    entryPoints: { lagan: source("cli/main.ts"), "dashboard-worker": source("web/server/worker.ts") },
    outdir,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    mainFields: ["module", "main"],
    banner: { js: 'import { createRequire as c } from "node:module"; const require = c(import.meta.url);' },
    define: { LAGAN_VERSION: '"0.0.0"' },
    plugins: [
      {
        name: "toy",
        setup: (bundler) =>
          bundler.onLoad({ filter: /clients.registry\.ts$/ }, () => ({ contents, loader: "ts" })),
      },
    ],
  });
  return join(outdir, "lagan.js");
}

/** Each report's query, and what its answer must hold. */
function answers(tokens: number, usd: number): Record<ReportName, [query: string, answer: object]> {
  const robot = "id=robot";
  const unrecorded = { error: "The proxy has no recording of that session." };
  return {
    choices: ["", { clients: ["toy"] }],
    about: ["", { clients: expect.arrayContaining(["Toy"]) }],
    sessions: ["client=toy", { sessions: [{ id: "robot", client: "toy" }] }],
    bill: [robot, { cost: { usd } }],
    cost: ["by=client", { rows: [{ key: "toy", usd }] }],
    spend: ["", { clients: [{ key: "toy" }] }],
    limits: ["", { windows: [{ usedPercent: 37 }] }],
    context: [robot, { totalTokens: tokens }],
    session: [robot, { context: { totalTokens: tokens } }],
    text: [`${robot}&part0=conversation`, { passages: [{ text: "Play." }] }],
    audit: [robot, { sessions: [{ id: "robot", liveTokens: tokens }] }],
    diet: ["", { items: [{ name: "wind_up" }] }],
    search: ["words=Play.", { hits: [{ sessionId: "robot" }] }],
    prompts: [robot, { prompts: [{ text: "Play.", usd }] }],
    autopilot: ["", { wouldSave: { billedUsd: expect.closeTo(usd), clients: [{ client: "toy" }] } }],
    week: ["", { clients: ["toy"], totals: { usd }, quota: [{ usedPercent: 37 }] }],
    replay: ["", { report: { sessions: [{ id: "robot" }] } }],
    // The rest are about forks, cuts and recordings, and the toy has none.
    trims: [robot, { error: "Session robot belongs to toy, which cannot resume a fork." }],
    tree: ["", { roots: [] }],
    cuts: [robot, { pieces: [] }],
    savings: ["", { cuts: [] }],
    passage: ["id=0123456789ab&session=robot", { error: expect.stringContaining("0123456789ab") }],
    requests: [robot, { requests: [] }],
    request: [`${robot}&number=1`, unrecorded],
    requestPart: [`${robot}&number=1`, unrecorded],
  };
}

test("a new client's sessions show in every report", async () => {
  const home = await scratchHome();
  home.write(".toy/robot.toy", toySession());
  const program = await buildWithToy(dirname(home.write("built/package.json", '{"type":"module"}')));
  const json = async (...args: string[]) =>
    JSON.parse(
      (await promisify(execFile)(process.execPath, [program, "--json", ...args], { env: home.env })).stdout,
    );
  const tokens = PREFIX_TOKENS + (ROUNDS - 1) * ROUND_TOKENS;

  expect((await json("sessions")).sessions).toMatchObject([{ id: "robot", title: "A toy session", tokens }]);
  const { totals } = await json("cost", "--client", "toy");
  expect(totals).toMatchObject({ requests: ROUNDS, outputTokens: ROUNDS * 40 });
  expect((await json("cost", "--client", "codex")).totals.requests).toBe(0);
  const context = await json("context", "rob");
  expect(context.totalTokens).toBe(tokens);
  expect(JSON.stringify(context.parts)).toContain("wind_up");
  const { policies, sessions } = await json("bench", "--all");
  expect(policies.find(({ name }: { name: string }) => name === "billed").usd).toBeCloseTo(totals.usd, 9);
  expect(sessions[0].reductionPercent).toBeGreaterThan(40);

  const dashboard = spawn(process.execPath, [program, "ui", "--json", "--port", "0"], { env: home.env });
  home.onDispose(async () => (dashboard.kill(), once(dashboard, "close")));
  const { url } = JSON.parse(String((await once(dashboard.stdout, "data"))[0]));
  const expected = answers(tokens, totals.usd);
  expect(Object.keys(expected).toSorted()).toEqual(Object.keys(REPORTS).toSorted());
  for (const [name, [query, answer]] of Object.entries(expected))
    expect.soft(await (await fetch(`${url}api/${name}?${query}`)).json(), name).toMatchObject(answer);
});
