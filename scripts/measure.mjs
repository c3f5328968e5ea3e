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
  { title: "API key, 5m cache (its default)", lifetime: "5m", meter: "api" },
  { title: "API key, 5m cache, with `--keep-warm`", lifetime: "5m", meter: "api", keepWarm: true },
  { title: "API key, 1h cache", lifetime: "1h", meter: "api" },
  { title: "API key, 1h cache, with `--keep-warm`", lifetime: "1h", meter: "api", keepWarm: true },
  { title: "Subscription, in quota", lifetime: "1h", meter: "subscription" },
];
const WINDOWS = [
  { title: "200k", windowTokens: 200_000 },
  { title: "1M", windowTokens: 1_000_000 },
];
const STRATEGIES = {
  client: "The client alone",
  billed: "As it ran",
  "summarise-early": "Summarising at 167k",
  cold: "`cold`",
  auto: "**`auto`**",
  "auto-mid-turn": "`auto --mid-turn`",
  "auto-keep-warm": "`auto --keep-warm`",
  "auto-proxy": "`auto`, through the proxy",
  hindsight: "Best in hindsight",
  "other-lifetime": "The other cache lifetime",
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
const thousands = (count) => `${grouped(Math.round(count / 1000))}k`;
const capital = (word) => word[0].toUpperCase() + word.slice(1);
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
  const cells = ({ saved, dearer }) => [tenths(100 * saved), dearer];
  return table(
    [
      "Half",
      "Sessions",
      "`--keep-warm`: saved",
      "over 2% dearer",
      "Three refreshes: saved",
      "over 2% dearer",
    ],
    scoreHalves(timelines).map(({ sessions, keepWarm, threeRefreshes }, i) => [
      ["First", "Second"][i],
      sessions,
      ...cells(keepWarm),
      ...cells(threeRefreshes),
    ]),
  );
}

function leftOutBlocks(score) {
  const payers = PAYERS.map(({ title, ...setup }) => ({
    title,
    cells: WINDOWS.map(({ windowTokens }) => score({ ...setup, windowTokens })),
  }));
  const { sessions, groups } = payers[0].cells[0];
  const [largest, second, others] = groups.map((group) => group.sessions);
  const ofOthers = payers.flatMap(({ cells }) => cells.map((cell) => cell.groups[2].pooled));
  const [short, , long] = payers.map(({ cells }) => cells.at(-1).clientUsd);
  const quota = (countedIn) => tenths(100 * score({ ...PAYERS.at(-1), ...WINDOWS.at(-1), countedIn }).pooled);
  return {
    savings: table(
      ["You pay by", ...WINDOWS.flatMap(({ title }) => [`${title} window: all sessions`, "the median one"])],
      payers.map(({ title, cells }) => [
        title,
        ...cells.flatMap(({ pooled, median }) => [`**${whole(pooled)}**`, whole(median)]),
      ]),
    ),
    sample: `Of those ${sessions} sessions, ${largest + second} are from two owners. The other ${others}, taken alone, give from ${whole(Math.min(...ofOthers))} to ${whole(Math.max(...ofOthers))} across the table.`,
    lifetime: `On the 5m cache, much of the saving is on rewrites after a pause. Setting the client to the 1h cache, with no lagan, saves ${whole(1 - long / short)} in a 1M window.`,
    quota: `Nobody outside knows what a read weighs in a quota. In a 1M window, the same cuts save ${quota("read=0")} of it if reads weigh nothing, and ${quota("read=1")} if they weigh their price.`,
    groups: table(
      [
        "Paid by, and window",
        `The largest owner (${largest})`,
        `The second (${second})`,
        `All the others (${others})`,
        `Over 2% dearer, of ${sessions}`,
        "Summaries: the client's",
        "lagan's",
      ],
      payers.flatMap(({ title, cells }) =>
        cells.map((cell, i) => [
          `${title}; ${WINDOWS[i].title}`,
          ...cell.groups.map(({ pooled }) => tenths(100 * pooled)),
          cell.dearer,
          cell.clientSummaries,
          cell.summaries,
        ]),
      ),
    ),
  };
}

function strategiesTable(results) {
  return table(
    ["Strategy", "Bill", "Saved", "Summaries", "Mean context", "Over 2% dearer", "Worst session"],
    Object.entries(STRATEGIES).map(([name, title]) => {
      const row = rowOf(results, name);
      const compared = (cell) => (name === "client" ? "" : cell);
      return [
        title,
        dollars(row.usd),
        compared(tenths(row.savedVsClientPercent)),
        row.summaries,
        thousands(row.meanContextTokens),
        compared(row.dearerVsClientSessions),
        compared(tenths(row.worstVsClientPercent)),
      ];
    }),
  );
}

function needsTable({ rules }) {
  const row = (title, some) => [
    title,
    thousands(sum(some, "tokens")),
    ...["soleTokens", "neededTokens", "involvedTokens"].map((field) =>
      tenths((100 * sum(some, field)) / sum(some, "tokens")),
    ),
  ];
  return table(
    ["What `auto` cut", "Tokens", "Least", "Charged", "Most"],
    [...rules.map((rule) => row(`\`${rule.rule}\``, [rule])), row("All", rules)],
  );
}

function profilesTable({ profiles }) {
  return table(
    ["Profile", "Sessions", "Median reduction", "Median penalty", "Median break-even"],
    profiles.map(({ profile, sessions, never, reductionPercent, penaltyUsd, breakEven }) => [
      capital(profile),
      sessions,
      whole(reductionPercent.median / 100),
      dollars(penaltyUsd.median),
      `${breakEven.median === null ? "never" : Math.round(breakEven.median)}${never > 0 ? ` (${never} never)` : ""}`,
    ]),
  );
}

function benchBlocks() {
  const results = bench("projects", "--model", MODEL, "--chart", "docs/bench.svg");
  const auto = rowOf(results, "auto");
  const early = rowOf(results, "summarise-early");
  return {
    strategies: [
      strategiesTable(results),
      "",
      `- That is ${results.sessions.length} sessions, with ${grouped(sum(results.sessions, "requests"))} requests.`,
      `- \`auto\`'s saving is gone if each cut causes ${Math.round(auto.spareRequestsPerCut)} extra requests.`,
      `- With \`--no-fold\` it is ${autoSaved(bench("projects", "--model", MODEL, "--no-fold"))}.`,
      `- At each session's own prices, which are older, it is ${autoSaved(bench("projects"))}.`,
    ].join("\n"),
    early: `Setting the client to summarise at 167k is free, and forgets. With each session on the cache that it had, that saves ${whole(early.savedVsClientPercent / 100)} with ${early.summaries} summaries, and lagan ${whole(auto.savedVsClientPercent / 100)} with ${auto.summaries}.`,
    clients: table(
      ["Client", "Sessions", "Requests", "Summaries as it ran", "`auto` against the client"],
      Object.entries(OTHER_CLIENTS).map(([folder, title]) => {
        const own = bench(folder);
        const requests = grouped(sum(own.sessions, "requests"));
        return [title, own.sessions.length, requests, rowOf(own, "billed").summaries, autoSaved(own)];
      }),
    ),
    needs: needsTable(results),
    profiles: profilesTable(results),
  };
}

const timelines = readTimelines(pausesTable);
const { pauses, score } = leaveOut(join(corpus, "projects"), manifest, countPauses(timelines));
writeUsualPauses(pauses);
execFileSync(process.execPath, ["scripts/build.mjs"], { cwd: root });
const blocks = { ...benchBlocks(), ...leftOutBlocks(score), pauses: pausesBlock(timelines) };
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
