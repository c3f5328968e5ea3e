// Writes every replayed figure of the README and docs/measurements.md, and docs/bench.svg:
// `npm run measure -- CORPUS MANIFEST PAUSES`. CORPUS holds the folders `projects` (Claude Code), `codex`, `pi` and
// `opencode`, and PAUSES is the table of pauses.mjs. It also writes the pauses that `--keep-warm` starts from.
// In a page, a figure's place is between `<!-- measured: NAME -->` and `<!-- end -->`.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { leaveOut } from "./leave-out.mjs";
import { countPauses, readTimelines, scoreHalves } from "./pauses.mjs";
import { MODEL } from "./source.mjs";

const PAGES = ["README.md", "docs/measurements.md"];
const USUAL_PAUSES = "src/core/upkeep/usual-pauses.ts";
const OTHER_CLIENTS = { codex: "Codex", pi: "pi", opencode: "opencode" };
const PAYERS = [
  { title: "API key, 5m cache (its default)", short: "5m", lifetime: "5m", meter: "api" },
  {
    title: "The same, with `--keep-warm`",
    short: "5m, kept warm",
    lifetime: "5m",
    meter: "api",
    keepWarm: true,
  },
  { title: "API key, 1h cache", short: "1h", lifetime: "1h", meter: "api" },
  {
    title: "The same, with `--keep-warm`",
    short: "1h, kept warm",
    lifetime: "1h",
    meter: "api",
    keepWarm: true,
  },
  { title: "Subscription, in quota", short: "Subscription", lifetime: "1h", meter: "subscription" },
];
const WINDOWS = [
  { title: "200k", windowTokens: 200_000 },
  { title: "1M", windowTokens: 1_000_000 },
];
const STRATEGIES = {
  client: "The client alone",
  "summarise-early": "Summarising at 167k",
  cold: "`cold`",
  auto: "**`auto`**",
  "auto-keep-warm": "`auto --keep-warm`",
  hindsight: "Best in hindsight",
  "cmv-trim": "One CMV-style trim",
  "prune-old": "Prune after 6 turns",
  "send-once": "winnow's send-once filter",
};

const root = fileURLToPath(new URL("..", import.meta.url));
const [corpus, manifest, pausesTable] = process.argv.slice(2).map((path) => resolve(path));
if (!pausesTable) throw new Error("Usage: npm run measure -- CORPUS MANIFEST PAUSES");
for (const folder of ["projects", ...Object.keys(OTHER_CLIENTS)])
  if (!existsSync(join(corpus, folder))) throw new Error(`${corpus} has no folder "${folder}".`);

const sum = (some, field) => some.reduce((total, each) => total + each[field], 0);
const grouped = (count) => count.toLocaleString("en-US");
const dollars = (usd) => usd.toLocaleString("en-US", { style: "currency", currency: "USD" });
const tenths = (percent) => `${(Math.round(percent * 10) / 10 || 0).toFixed(1)}%`;
const whole = (share) => `${Math.round(share * 100) || 0}%`;
const rowOf = ({ policies }, name) => policies.find((policy) => policy.name === name);
const autoSaved = (results) => tenths(rowOf(results, "auto").savedVsClientPercent);

function table(titles, rows) {
  const rule = titles.map((_, i) => (i === 0 ? "---" : "--:"));
  return [titles, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/** Runs the built command in an empty home, so that nobody's own settings move a figure. */
function bench(folder, ...flags) {
  const home = mkdtempSync(join(tmpdir(), "lagan-measure-"));
  const args = ["dist/lagan.js", "bench", "--all", "--json", "--dir", join(corpus, folder), ...flags];
  try {
    const options = { cwd: root, env: { HOME: home }, maxBuffer: Infinity, encoding: "utf8", stdio: "pipe" };
    return JSON.parse(execFileSync(process.execPath, args, options));
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}

function writeUsualPauses(pauses) {
  const text = `// Written by \`npm run measure\`: the pauses of the public sessions that docs/measurements.md credits.
import type { Pauses } from "./pauses.ts";

export const USUAL_PAUSES: Pauses = ${JSON.stringify(pauses)};
`;
  writeFileSync(join(root, USUAL_PAUSES), text);
}

function pausesBlock(timelines) {
  const halves = scoreHalves(timelines);
  const outcome = (name) => {
    const saved = halves.map((half) => tenths(100 * half[name].saved)).join(" and ");
    const dearer = halves.reduce((total, half) => total + half[name].dearer, 0);
    return `${saved}, and makes ${dearer} sessions over 2% dearer`;
  };
  return `It saves ${outcome("keepWarm")}. Always making three refreshes saves ${outcome("threeRefreshes")}.`;
}

function leftOutBlocks(score) {
  const payers = PAYERS.map(({ title, short, ...setup }) => ({
    title,
    short,
    cells: WINDOWS.map(({ windowTokens }) => score({ ...setup, windowTokens })),
  }));
  const { sessions, groups } = payers[0].cells[0];
  const [shortLived, , longLived] = payers.map(({ cells }) => cells.at(-1).clientUsd);
  const quota = (countedIn) => tenths(100 * score({ ...PAYERS.at(-1), ...WINDOWS.at(-1), countedIn }).pooled);
  return {
    savings: table(
      ["You pay by", ...WINDOWS.flatMap(({ title }) => [`${title} window: all sessions`, "the median one"])],
      payers.map(({ title, cells }) => [
        title,
        ...cells.flatMap(({ pooled, median }) => [`**${whole(pooled)}**`, whole(median)]),
      ]),
    ),
    groups: table(
      [
        "Window, cache",
        `Saved without the two owners (${groups[2].sessions} sessions)`,
        `Over 2% dearer, of ${sessions}`,
        "Summaries: client/lagan",
      ],
      WINDOWS.flatMap(({ title }, i) =>
        payers.map(({ short, cells }) => [
          `${title}, ${short}`,
          tenths(100 * cells[i].groups[2].pooled),
          cells[i].dearer,
          `${cells[i].clientSummaries}/${cells[i].summaries}`,
        ]),
      ),
    ),
    quota: [
      `In a 1M window, the client's own 1h cache saves ${whole(1 - longLived / shortLived)} against the 5m one, with no lagan.`,
      `The subscription's figure there is ${quota("read=0")} if cache reads weigh nothing in a quota, and ${quota("read=1")} if they weigh their price.`,
    ].join(" "),
  };
}

function strategiesTable(results) {
  return table(
    ["Strategy", "Saved", "Summaries", "Worst session"],
    Object.entries(STRATEGIES).map(([name, title]) => {
      const row = rowOf(results, name);
      return [title, tenths(row.savedVsClientPercent), row.summaries, tenths(row.worstVsClientPercent)];
    }),
  );
}

function strategiesBlock() {
  const results = bench("projects", "--model", MODEL, "--chart", "docs/bench.svg");
  const { rules } = results;
  const recalled = tenths((100 * sum(rules, "neededTokens")) / sum(rules, "tokens"));
  const others = Object.entries(OTHER_CLIENTS).map(([folder, title]) => {
    const own = bench(folder);
    return `${autoSaved(own)} in ${own.sessions.length} sessions of ${title}`;
  });
  return [
    strategiesTable(results),
    "",
    `- The client alone costs ${dollars(rowOf(results, "client").usd)}, in ${grouped(sum(results.sessions, "requests"))} requests.`,
    `- \`auto\` is charged for fetching back ${recalled} of what it cuts. Its saving is gone if each cut causes ${Math.round(rowOf(results, "auto").spareRequestsPerCut)} extra requests.`,
    `- With \`--no-fold\` it saves ${autoSaved(bench("projects", "--model", MODEL, "--no-fold"))}.`,
    `- In other clients' published sessions, at their own prices, it saves ${new Intl.ListFormat("en-GB").format(others)}.`,
  ].join("\n");
}

const timelines = readTimelines(pausesTable);
const { pauses, score } = leaveOut(join(corpus, "projects"), manifest, countPauses(timelines));
writeUsualPauses(pauses);
execFileSync(process.execPath, ["scripts/build.mjs"], { cwd: root });
const blocks = { strategies: strategiesBlock(), ...leftOutBlocks(score), pauses: pausesBlock(timelines) };
const unplaced = new Set(Object.keys(blocks));
for (const page of PAGES.map((name) => join(root, name))) {
  const marked = /(<!-- measured: (\w+) -->).*?(<!-- end -->)/gs;
  const text = readFileSync(page, "utf8").replace(marked, (_, start, name, end) => {
    if (!(name in blocks)) throw new Error(`${page} asks for "${name}", which is not measured.`);
    unplaced.delete(name);
    return `${start}\n\n${blocks[name]}\n\n${end}`;
  });
  writeFileSync(page, text);
}
execFileSync(join(root, "node_modules", ".bin", "oxfmt"), [...PAGES, USUAL_PAUSES], { cwd: root });
if (unplaced.size > 0) throw new Error(`No page has a place for: ${[...unplaced].join(", ")}.`);
