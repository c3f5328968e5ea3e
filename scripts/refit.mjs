// Scores the autopilot on sessions that did not tune it: `node scripts/refit.mjs PROJECTS MANIFEST [--mid-turn]`.
// MANIFEST is a TSV file whose first columns are a transcript's path and `owner/repository`. Each of the two
// largest owners, and then all the others, is left out in turn; the constants are fitted on the rest.
import { mkdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

const [projects, manifest] = process.argv.slice(2);
if (!manifest) throw new Error("Usage: node scripts/refit.mjs PROJECTS MANIFEST [--mid-turn]");
const root = fileURLToPath(new URL("..", import.meta.url));
const outfile = join(root, ".cache", "refit.mjs");
mkdirSync(join(root, ".cache"), { recursive: true });
const contents = `
  export { modelTable, readReplayable } from "./src/index.ts";
  export { playPolicy, policyOf, replayAuto } from "./src/core/replay/strategies.ts";
  export { listSessions, oldestFirst } from "./src/sessions/find.ts";`;
await build({
  stdin: { contents, resolveDir: root },
  bundle: true,
  platform: "node",
  format: "esm",
  packages: "external",
  outfile,
});
const lagan = await import(pathToFileURL(outfile).href);

/** The search starts from each list's first value, and not from what lagan ships with. */
const CANDIDATES = {
  requestsLeftPerRequest: [0.2, 0.35, 0.6, 1],
  mostRequestsLeft: [75, 150, 300],
  recalledPointerShare: [0.08, 0.04, 0.02],
  recalledTokenShare: [0.2, 0.1, 0.05],
  turnsLeft: [0, 1, 2],
  patience: [1.4, 1, 0.7],
  keep: [8, 5],
};
/** A fit may make this share of its sessions over 2% dearer. */
const MOST_DEARER = 0.05;

const owners = new Map(
  readFileSync(manifest, "utf8")
    .split("\n")
    .map((line) => line.split("\t"))
    .map(([path, source = ""]) => [basename(path), source.split("/")[0]]),
);
const seen = new Set();
const sessions = lagan.oldestFirst(lagan.listSessions([projects]).files).flatMap((file) => {
  const { eras } = lagan.readReplayable(file, lagan.modelTable(), ({ id }) => seen.size < seen.add(id).size);
  const { billed, client } = lagan.replayAuto(eras, {});
  return billed.priced && billed.usd > 0 ? { eras, owner: owners.get(basename(file)), billed, client } : [];
});

const sum = (some, of) => some.reduce((total, each) => total + of(each), 0);
const tried = new Map();

function score(constants, some) {
  const key = JSON.stringify(constants);
  const { keep, ...expectations } = constants;
  const settings = { choices: { keep }, expectations };
  const policy = lagan.policyOf(settings, "auto", process.argv.includes("--mid-turn"));
  if (!tried.has(key))
    tried.set(key, new Map(sessions.map((each) => [each, lagan.playPolicy(each.eras, policy, settings)])));
  const cut = tried.get(key);
  const usd = sum(some, (each) => cut.get(each).usd);
  return {
    usd,
    saved: 1 - usd / sum(some, ({ billed }) => billed.usd),
    savedVsClient: 1 - usd / sum(some, ({ client }) => client.usd),
    dearer: some.filter((each) => cut.get(each).usd > each.billed.usd * 1.02).length,
    summaries: sum(some, (each) => cut.get(each).summaries),
  };
}

function fit(some) {
  const merit = (constants) => {
    const { saved, dearer } = score(constants, some);
    return saved - Math.max(0, dearer / some.length - MOST_DEARER);
  };
  let best = Object.fromEntries(Object.entries(CANDIDATES).map(([name, [first]]) => [name, first]));
  for (let before; before !== best;) {
    before = best;
    for (const [name, values] of Object.entries(CANDIDATES))
      for (const value of values)
        if (merit({ ...best, [name]: value }) > merit(best)) best = { ...best, [name]: value };
  }
  return best;
}

const ownedBy = (owner) => sessions.filter((each) => each.owner === owner);
const requestsOf = (owner) => sum(ownedBy(owner), ({ billed }) => billed.requests);
const large = [...new Set(owners.values())].toSorted((a, b) => requestsOf(b) - requestsOf(a)).slice(0, 2);
const groups = {
  "the largest owner": ownedBy(large[0]),
  "the second owner": ownedBy(large[1]),
  "all the others": sessions.filter(({ owner }) => !large.includes(owner)),
};
const percent = (share) => `${(share * 100).toFixed(1)}%`;
let totalUsd = 0;
for (const [name, group] of Object.entries(groups)) {
  const constants = fit(sessions.filter((each) => !group.includes(each)));
  const { usd, saved, savedVsClient, dearer, summaries } = score(constants, group);
  totalUsd += usd;
  console.log(
    `${name}, ${group.length} sessions: ${percent(savedVsClient)} against the client, ${percent(saved)} against the sessions as they ran, ` +
      `${dearer} dearer, ${summaries} summaries\n  ${JSON.stringify(constants)}`,
  );
}
const against = (row) => percent(1 - totalUsd / sum(sessions, (each) => each[row].usd));
console.log(
  `pooled: ${against("client")} against the client, ${against("billed")} against the sessions as they ran`,
);
