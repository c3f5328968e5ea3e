// A repeated `cost` over 20 machines, against the same for one. Each machine has shared 100,000 requests.
import { cpSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import { bareEnv, here, lagan, median, report, timed } from "./measure.mjs";

const MACHINES = 20;
const SESSIONS = 500;
const REQUESTS = 200;
/** Between a session's requests: 30 in a quarter of an hour. */
const GAP_MS = 30_000;
const SPAN_MS = 180 * 86_400_000;
const ROUNDS = 9;

async function loadStore(folder) {
  const outfile = join(folder, "store.mjs");
  const contents = ["store/billing/call-records", "store/billing/charge-table", "core/billing/charge"]
    .map((name) => `export * from "./${name}.ts";`)
    .join("");
  buildSync({
    stdin: { contents, resolveDir: here("../src") },
    bundle: true,
    platform: "node",
    format: "esm",
    outfile,
  });
  return import(pathToFileURL(outfile).href);
}

/** Puts sessions on record whose transcripts are gone, which is the least that one machine's `cost` has to do. */
function record({ writeSegment, tabulate, chargeKey }, home, name, sessions, endAt) {
  const batches = Array.from({ length: sessions }, (_, n) => {
    const session = `${name}-${n}`;
    const startAt = endAt - (n * SPAN_MS) / SESSIONS - REQUESTS * GAP_MS;
    const charges = Array.from({ length: REQUESTS }, (_, i) => ({
      key: chargeKey(`${session} ${i}`),
      at: startAt + i * GAP_MS,
      model: "claude-opus-5-6",
      agent: "main",
      usage: { input: 3, output: 400, write5m: 0, write1h: 900, read: 20_000 + i * 900 },
      terms: {},
      webSearches: 0,
      request: true,
    }));
    const path = join(home, ".claude", "projects", "p", `${session}.jsonl`);
    const about = { path, session, main: true, project: `/samples/project-${n % 12}`, title: "Benchmark" };
    return { origin: { ...about, generation: 1, readFrom: 0, readTo: 1 }, table: tabulate(charges) };
  });
  mkdirSync(join(home, ".claude", "projects"), { recursive: true });
  writeSegment(join(home, ".lagan"), batches);
}

export default async function machines(folder) {
  const store = await loadStore(folder);
  const place = (name) => (mkdirSync(join(folder, name), { recursive: true }), join(folder, name));
  const cost = (home, shared, expected) => {
    const env = { ...bareEnv(home), LAGAN_SHARED: shared };
    const { wallMs, stdout } = timed(process.execPath, [lagan, "cost", "--json"], home, { env });
    const { requests } = JSON.parse(stdout).totals;
    if (requests !== expected) throw new Error(`lagan counts ${requests} requests, not ${expected}.`);
    return wallMs;
  };
  const each = SESSIONS * REQUESTS;
  const all = place("all");
  for (let i = 1; i < MACHINES; i++) {
    const home = place(`m${i}`);
    record(store, home, `m${i}`, SESSIONS, Date.now());
    cost(home, place(`m${i}/out`), each);
    cpSync(join(home, "out"), all, { recursive: true });
    if (i > 1) rmSync(home, { recursive: true });
  }
  const one = place("one");
  const many = place("many");
  for (const home of [one, many]) record(store, home, "m0", SESSIONS, Date.now());
  const firstMs = cost(many, all, MACHINES * each);
  cost(one, place("alone"), each);

  // In turns, so that other load on the machine falls on both alike.
  const rounds = Array.from({ length: ROUNDS }, () => [
    cost(many, all, MACHINES * each),
    cost(one, place("alone"), each),
    cost(one, "", each),
  ]);
  const [manyMs, oneMs, unsharedMs] = [0, 1, 2].map((i) => median(rounds.map((round) => round[i])));
  record(store, place("m1"), "more", 1, Date.now());
  cost(place("m1"), place("m1/out"), each + REQUESTS);
  cpSync(place("m1/out"), all, { recursive: true });
  const changedMs = cost(many, all, MACHINES * each + REQUESTS);
  const times = [manyMs, oneMs, unsharedMs, changedMs, firstMs].map((ms) => `${ms.toFixed(0)} ms`);
  report(
    "repeated cost, 20 machines against one",
    manyMs / oneMs,
    3,
    "x",
    `${times[0]} / ${times[1]}; with no folder ${times[2]}; after a change ${times[3]}; first ${times[4]}`,
  );
}
