// How long each view of the dashboard takes to show in Chromium, with a session of 2,000 requests, and then with 5,000 sessions as well.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { launchChromium, settled } from "../test/support/chromium.mjs";
import { bareEnv, here, lagan, loadStoryteller, median, report, timed, writeSession } from "./measure.mjs";
import { startSession } from "./proxy-session.mjs";
import { send, start } from "./servers.mjs";

const SESSIONS = 5000;
const SESSION_BYTES = [20e3, 40e3, 80e3, 160e3];
const LONG_REQUESTS = 2000;
const ROUNDS = 3;
const LIMIT = 2;
/** Made-up sessions have no readings and no listings. */
const NEED_A_CLIENT = new Set(["quota", "diet"]);
const HOUR_MS = 3_600_000;

function fileOf(folder, seed, name) {
  const project = join(folder, ".claude", "projects", `-samples-project-${seed % 40}`);
  mkdirSync(project, { recursive: true });
  return join(project, `${name}.jsonl`);
}

function writeLongSession(tell, folder) {
  const ids = new Set();
  const isFull = ({ type, message }) => type === "assistant" && ids.add(message.id).size >= LONG_REQUESTS;
  const story = { seed: SESSIONS + 1, breaks: { 20: 75, 60: 130, 100: 90 } };
  return writeSession(tell, fileOf(folder, 0, "long"), isFull, story, Date.now() - 24 * HOUR_MS);
}

/** Spread over the 30 days that the client keeps. */
function writeHistory(tell, folder) {
  let sizeBytes = 0;
  for (let seed = 1; seed <= SESSIONS; seed++) {
    const story = { seed, title: `Session ${seed}`, cwd: `/samples/project-${seed % 40}` };
    const startAt = Date.now() - HOUR_MS - (seed / SESSIONS) * 30 * 24 * HOUR_MS;
    sizeBytes += writeSession(
      tell,
      fileOf(folder, seed, `session-${seed}`),
      SESSION_BYTES[seed % 4],
      story,
      startAt,
    );
  }
  return sizeBytes;
}

/** Returns its id. */
async function recordLongSession(folder) {
  const stops = [];
  try {
    const upstream = await start([here("proxy-upstream.mjs")], folder, stops);
    const proxy = await start(
      [lagan, "serve", "--json", "--port", "0", "--upstream", upstream.url],
      folder,
      stops,
    );
    const session = startSession(800);
    for (let i = 0; i < LONG_REQUESTS; i++) await send(proxy, session.next());
    return session.id;
  } finally {
    await Promise.all(stops.map((stop) => stop()));
  }
}

/** From a blank tab, on a server that has just started and so remembers nothing. */
async function timeView(browser, folder, view, mayBeEmpty = false) {
  const page = await browser.newPage();
  // Chromium goes on setting a new tab up, and would take a core from the server.
  await page.waitForTimeout(1000);
  const { url, stop } = await start([lagan, "ui", "--json"], folder, []);
  try {
    const startedAt = performance.now();
    await page.goto(`${url}#/${view}`, { waitUntil: "commit" });
    await settled(page, false);
    if (view === "replay") await page.locator(".panel").first().waitFor();
    const shownMs = performance.now() - startedAt;
    await settled(page);
    const problems = await page.locator("[role=alert], .empty").allInnerTexts();
    if (problems.length > 0 && !mayBeEmpty) throw new Error(`${view}: ${problems.join(" ")}`);
    return { shownMs, wholeMs: performance.now() - startedAt };
  } finally {
    await page.close();
    await stop();
  }
}

const run = (folder, ...args) => timed(process.execPath, [lagan, ...args], folder).wallMs;

async function timeViews(folder, title, views) {
  run(folder, "cost");
  const empty = join(folder, "empty");
  const browser = await launchChromium(bareEnv(folder));
  try {
    const blanks = [];
    for (let round = 0; round < 2 * ROUNDS; round++)
      blanks.push((await timeView(browser, empty, "", true)).shownMs);
    const emptyMs = median(blanks);
    console.log(`  ${title}; against the empty dashboard's ${emptyMs.toFixed(0)} ms`);
    for (const [name, view] of Object.entries(views)) {
      const times = [];
      for (let round = 0; round < ROUNDS; round++)
        times.push(await timeView(browser, folder, view, NEED_A_CLIENT.has(view)));
      const shownMs = median(times.map((each) => each.shownMs));
      const { wholeMs } = times[0];
      const asides =
        wholeMs > times[0].shownMs + 200 ? `; its replays first end at ${wholeMs.toFixed(0)} ms` : "";
      report(name, shownMs / emptyMs, LIMIT, "x", `${shownMs.toFixed(0)} ms${asides}`);
    }
  } finally {
    await browser.close();
  }
}

export default async function dashboard(folder) {
  const tell = await loadStoryteller(folder);
  const longBytes = writeLongSession(tell, folder);
  run(folder, "snapshot", "study", "long");
  run(folder, "trim", "long", "--out", join(folder, "fork.jsonl"));
  const recorded = await recordLongSession(folder);
  const views = {
    overview: "",
    sessions: "sessions?sort=cost",
    "the long session": "sessions/long",
    "its text": "sessions/long?part0=conversation&part1=your+prompts",
    "its audit": "sessions/long/audit",
    "its trims": "sessions/long/trim",
    requests: "requests",
    [`request ${LONG_REQUESTS}`]: `requests/${recorded}/${LONG_REQUESTS}`,
    "the recorded session": `sessions/${recorded}`,
    "the first chart of replay": "replay",
    quota: "quota",
    savings: "savings",
    diet: "diet",
    search: "search?words=outlive",
    snapshots: "snapshots",
  };
  const megabytes = (sizeBytes) => `${(sizeBytes / 1e6).toFixed(0)} MB`;
  await timeViews(
    folder,
    `${LONG_REQUESTS} requests in a transcript of ${megabytes(longBytes)}, and in a recording`,
    views,
  );
  const sizeBytes = writeHistory(tell, folder);
  await timeViews(folder, `With ${SESSIONS} more sessions, of ${megabytes(sizeBytes)}`, {
    ...views,
    "one of those": "sessions/session-3",
  });
}
