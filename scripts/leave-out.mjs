// Scores the autopilot on sessions that did not tune it. Each of the two largest owners, and then all the others,
// is left out in turn. The policy's constants are fitted on the rest, and the left-out group is replayed with them.
//
// The age of a fold and the rule for files in use are not refitted. Sessions keep their recorded pauses, though someone
// with a 5m cache might pause less. A pause in which the client was closed cannot be told from one in which it was
// open, so its refreshes are both charged and credited.
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { countPauses } from "./pauses.mjs";
import { lagan, MODEL } from "./source.mjs";

/** The search starts from each list's first value, and not from what lagan ships with. */
const CANDIDATES = {
  requestsLeftPerRequest: [0.2, 0.35, 0.6],
  mostRequestsLeft: [75, 150, 300],
  recalledPointerShare: [0.08, 0.04, 0.02],
  recalledTokenShare: [0.2, 0.1, 0.05],
  turnsLeft: [0, 1, 2],
  patience: [1.4, 1, 0.7],
  keep: [8, 5],
};
/** lagan ships one set of constants for everyone, so they are fitted in one setup. */
const FITTED_IN = { lifetime: "1h", meter: "api", windowTokens: 1_000_000 };
/** The one constant of `--keep-warm` that a table of pauses cannot fit, since it is about cuts. */
const CARRIED_REQUESTS = [15, 30, 60];
/** A fit may make this share of its sessions over 2% dearer. */
const MOST_DEARER = 0.05;

const builtIn = lagan.modelTable();
/** Every session gets the window of `MODEL`, which a setup's client then narrows. */
const models = (id) => ({ ...builtIn(id), windowTokens: builtIn(MODEL).windowTokens });
const sum = (some, of) => some.reduce((total, each) => total + of(each), 0);

const makeSettings = ({ lifetime, meter, countedIn = meter, windowTokens }) => ({
  model: builtIn(MODEL),
  lifetime,
  meter: lagan.parseMeter(countedIn),
  policyMeter: lagan.parseMeter(meter),
  client: { windowTokens },
});

/** Remembers a replay of a session for each value of its other arguments. */
function remembered(replay) {
  const known = new Map();
  return (session, ...rest) => {
    const key = JSON.stringify([session.file, ...rest]);
    if (!known.has(key)) known.set(key, replay(session, ...rest));
    return known.get(key);
  };
}

const clientAlone = remembered(({ eras }, setup) => lagan.replayAuto(eras, makeSettings(setup)).client);

function play({ eras }, setup, { keep, ...expectations }, upkeep) {
  const settings = { ...makeSettings(setup), choices: { keep }, expectations };
  return lagan.playPolicy(eras, lagan.makePolicy(settings, "auto"), settings, upkeep);
}

const autopilot = remembered(play);

/** Replays sessions in order of age. Each owner starts from everyone else's pauses, and learns their own. */
function keepingWarm(sessions, setup, findUsual, findFit) {
  const habits = new Map(sessions.map(({ owner }) => [owner, lagan.newHabits(findUsual(owner))]));
  return new Map(
    sessions.map((session) => {
      const { constants, carriedRequests } = findFit(session);
      const upkeep = new lagan.KeepWarm(habits.get(session.owner), carriedRequests);
      return [session, play(session, setup, constants, upkeep)];
    }),
  );
}

/** `findAccount` gives a session's bill under lagan. */
function score(sessions, setup, findAccount) {
  const pairs = sessions.map((session) => ({
    client: clientAlone(session, setup),
    auto: findAccount(session),
  }));
  const saved = pairs.map(({ client, auto }) => 1 - auto.usd / client.usd);
  return {
    sessions: sessions.length,
    pooled: 1 - sum(pairs, ({ auto }) => auto.usd) / sum(pairs, ({ client }) => client.usd),
    clientUsd: sum(pairs, ({ client }) => client.usd),
    median: lagan.measureSpread(saved).median,
    dearer: saved.filter((share) => share < -0.02).length,
    summaries: sum(pairs, ({ auto }) => auto.summaries),
    clientSummaries: sum(pairs, ({ client }) => client.summaries),
  };
}

/** Changes one constant at a time, until no change helps. */
function fit(sessions) {
  const merit = (constants) => {
    const { pooled, dearer } = score(sessions, FITTED_IN, (session) =>
      autopilot(session, FITTED_IN, constants),
    );
    return pooled - Math.max(0, dearer / sessions.length - MOST_DEARER);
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

/** A request that forks share counts once, for the oldest session that has it. */
function readSessions(projects, manifest) {
  const owners = new Map(
    readFileSync(manifest, "utf8")
      .split("\n")
      .map((line) => line.split("\t"))
      .map(([path, source = ""]) => [basename(path), source.split("/")[0]]),
  );
  const seen = new Set();
  const isNew = ({ id }) => {
    if (seen.has(id)) return false;
    seen.add(id);
    return true;
  };
  return lagan.oldestFirst(lagan.listSessions([projects]).files).flatMap((file) => {
    const { eras } = lagan.readReplayable(file, models, isNew);
    const session = { file, eras, owner: owners.get(basename(file)) };
    return clientAlone(session, FITTED_IN).usd > 0 ? session : [];
  });
}

/**
 * `manifest` is a TSV file whose first columns are a transcript's path and `owner/repository`. `otherPauses` are
 * those of people outside the corpus. Returns everyone's pauses, and a function that scores a setup.
 */
export function leaveOut(projects, manifest, otherPauses) {
  const sessions = readSessions(projects, manifest);
  const ownedBy = (owner) => sessions.filter((each) => each.owner === owner);
  const countRequests = (owner) => sum(ownedBy(owner), (each) => clientAlone(each, FITTED_IN).requests);
  const owners = [...new Set(sessions.map(({ owner }) => owner))];
  const large = owners.toSorted((a, b) => countRequests(b) - countRequests(a)).slice(0, 2);
  const groups = [...large.map(ownedBy), sessions.filter(({ owner }) => !large.includes(owner))];
  const pausesByOwner = new Map(
    owners.map((owner) => [owner, countPauses(ownedBy(owner).map(({ eras }) => eras))]),
  );
  const pausesWithout = (...leftOut) => {
    const total = structuredClone(otherPauses);
    for (const [owner, pauses] of pausesByOwner) if (!leftOut.includes(owner)) lagan.addPauses(total, pauses);
    return total;
  };
  const fits = new Map();
  for (const group of groups) {
    const rest = sessions.filter((each) => !group.includes(each));
    const constants = fit(rest);
    const findUsual = (owner) => pausesWithout(owner, ...group.map((each) => each.owner));
    const bills = CARRIED_REQUESTS.map((carriedRequests) => {
      const accounts = keepingWarm(rest, FITTED_IN, findUsual, () => ({ constants, carriedRequests }));
      return sum([...accounts.values()], ({ usd }) => usd);
    });
    const fitted = { constants, carriedRequests: CARRIED_REQUESTS[bills.indexOf(Math.min(...bills))] };
    console.error(`Without ${group.length} sessions: ${JSON.stringify(fitted)}`);
    for (const session of group) fits.set(session, fitted);
  }
  const scoreSetup = ({ keepWarm, ...setup }) => {
    const warm = keepWarm && keepingWarm(sessions, setup, pausesWithout, (session) => fits.get(session));
    const findAccount = (session) =>
      warm ? warm.get(session) : autopilot(session, setup, fits.get(session).constants);
    const scored = (some) => score(some, setup, findAccount);
    return { ...scored(sessions), groups: groups.map(scored) };
  };
  return { pauses: pausesWithout(), score: scoreSetup };
}
