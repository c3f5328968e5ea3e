// Scores `--keep-warm` on a table of requests' times and sizes, and counts its pauses. The table is a TSV file with
// the columns session, seconds, prompt, shared (the part of the prompt that the request before had too) and output.
import { readFileSync } from "node:fs";
import { lagan, MODEL } from "./source.mjs";

/** The tools and system prompt, which a miss usually still reads. */
const PREFIX_TOKENS = 16_000;
const model = lagan.modelTable()(MODEL);
const SETTINGS = { model, lifetime: "5m", summariser: { thresholdTokens: Infinity, idleTokens: Infinity } };
const NO_CUTS = lagan.makePolicy(SETTINGS, "off");

/** As if it had been recorded on the 1h cache. The table has no text, so every pause is a wait for a prompt. */
function makeTimeline(rows) {
  return rows.map(([seconds, prompt, shared, output], i) => {
    const read = i > 0 && seconds - rows[i - 1][0] > 3600 ? Math.min(PREFIX_TOKENS, shared) : shared;
    const passes = [{ input: 0, output, read, write5m: 0, write1h: prompt - read }];
    return {
      step: i + 1,
      call: { id: "", model: MODEL, at: seconds * 1000, terms: {}, passes },
      model,
      counted: true,
      added: [],
      foreseen: [],
      uses: [],
      atPrompt: true,
      presentShare: 1,
      restart: i === 0 ? { blocks: [], firstStep: 0, prefixTokens: PREFIX_TOKENS } : undefined,
    };
  });
}

export function readTimelines(table) {
  const sessions = new Map();
  for (const line of readFileSync(table, "utf8").trim().split("\n").slice(1)) {
    const [session, ...row] = line.split("\t").map(Number);
    if (!sessions.has(session)) sessions.set(session, []);
    sessions.get(session).push(row);
  }
  return [...sessions.values()].map(makeTimeline);
}

export function countPauses(timelines) {
  const habits = lagan.newHabits(lagan.noPauses());
  for (const timeline of timelines) lagan.playPolicy(timeline, NO_CUTS, SETTINGS, new lagan.KeepWarm(habits));
  return habits.own;
}

/** The baseline: this many refreshes in every pause. */
function fixedRefreshes(count) {
  let made = 0;
  return {
    noteRequest: () => (made = 0),
    noteRefresh: () => made++,
    wantsRefresh: () => made < count,
    chooseLifetime: () => "5m",
    noteEnd: () => undefined,
  };
}

/** Scores each half with the pauses of the other. The table names no users, so each session starts with no habits. */
export function scoreHalves(timelines) {
  const halves = [0, 1].map((half) => timelines.filter((_, i) => i % 2 === half));
  return halves.map((half, i) => {
    const usual = countPauses(halves[1 - i]);
    const bills = (makeUpkeep) =>
      half.map((each) => lagan.playPolicy(each, NO_CUTS, SETTINGS, makeUpkeep()).usd);
    const bare = bills(() => undefined);
    const total = (usds) => usds.reduce((sum, usd) => sum + usd, 0);
    const score = (usds) => ({
      saved: 1 - total(usds) / total(bare),
      dearer: usds.filter((usd, session) => usd > bare[session] * 1.02).length,
    });
    return {
      sessions: half.length,
      keepWarm: score(bills(() => new lagan.KeepWarm(lagan.newHabits(usual)))),
      threeRefreshes: score(bills(() => fixedRefreshes(3))),
    };
  });
}
