// `lagan serve` beside a bare pipe, each in its own process, in front of one mock upstream.
//
// It times the first byte of the reply to a growing request. Optimising, the proxy has to take in and compare the whole
// request before it sends any of it.
import { execFileSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { here, lagan, median, report, timed } from "./measure.mjs";
import { startSession } from "./proxy-session.mjs";
import { agent, send, start } from "./servers.mjs";

const WARM_UP_ROUNDS = 50;
const TIMED_ROUNDS = 200;
const STREAMS = 100;
const REQUESTS = 20_000;
const SETTLED_AFTER = 4000;
/** Sessions end and others begin, so a proxy that forgets none of them grows. */
const ROUNDS_PER_SESSION = 40;

const recordingOf = ({ home }, id) => join(home, ".lagan", "recordings", `${id}.wire`);

function residentMb({ pid }) {
  const [program, ...args] =
    process.platform === "win32"
      ? ["powershell", "-Command", `(Get-Process -Id ${pid}).WorkingSet64 -shr 10`]
      : ["ps", "-o", "rss=", "-p", String(pid)];
  const kilobytes =
    process.platform === "linux"
      ? /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]
      : execFileSync(program, args, { encoding: "utf8" });
  return (Number(kilobytes) * 1024) / 1e6;
}

async function latency(pipe, observing, optimising) {
  const session = startSession(1000);
  session.growTo(850_000);
  const proxies = [pipe, observing, optimising];
  const samples = proxies.map(() => []);
  let largestBytes = 0;
  for (let round = 0; round < WARM_UP_ROUNDS + TIMED_ROUNDS; round++) {
    const call = session.next();
    largestBytes = call.body.length;
    // The order turns, and each proxy finishes its bookkeeping before the next is timed.
    for (let turn = 0; turn < proxies.length; turn++) {
      const index = (round + turn) % proxies.length;
      samples[index].push((await send(proxies[index], call)).firstByteMs);
      await sleep(15);
    }
  }
  const [piped, observed, optimised] = samples.map((all) => median(all.slice(WARM_UP_ROUNDS)));
  const ms = (value) => `${value.toFixed(2)} ms`;
  report(
    "first byte at 1 MB, observing, against a pipe",
    observed / piped,
    1.3,
    "x",
    `${ms(observed)} / ${ms(piped)}`,
  );
  report(
    "first byte at 1 MB, optimising, against a pipe",
    optimised / piped,
    1.25,
    "x",
    `${ms(optimised)} / ${ms(piped)}`,
  );

  await Promise.all([observing.stop(), optimising.stop()]);
  for (const [mode, proxy] of Object.entries({ observing, optimising })) {
    const { size } = statSync(recordingOf(proxy, session.id));
    const detail = `${(size / 1e6).toFixed(2)} MB for ${WARM_UP_ROUNDS + TIMED_ROUNDS} requests`;
    report(`recording against the largest request, ${mode}`, size / largestBytes, 3, "x", detail);
  }
}

/** The upstream ends no stream of a wave until all are open, so a proxy that queues would never finish. */
async function load(proxy) {
  const ids = [];
  const residents = [];
  let sessions = [];
  let altered = 0;
  for (let wave = 0; wave < REQUESTS / STREAMS; wave++) {
    if (wave % ROUNDS_PER_SESSION === 0) {
      sessions = Array.from({ length: STREAMS }, () => startSession(2000));
      ids.push(...sessions.map(({ id }) => id));
    }
    const replies = await Promise.all(sessions.map((session) => send(proxy, session.next(), STREAMS)));
    altered += replies.filter(({ intact }) => !intact).length;
    residents.push(residentMb(proxy));
  }
  await proxy.stop();
  return { ids, altered, settledMb: residents[SETTLED_AFTER / STREAMS - 1], endMb: residents.at(-1) };
}

async function endurance(pipe, proxy) {
  const baseline = await load(pipe);
  const { ids, altered, ...memory } = await load(proxy);
  const growth = ({ endMb, settledMb }) => `${endMb.toFixed(0)} MB / ${settledMb.toFixed(0)} MB`;
  const detail = `${growth(memory)}; the pipe: ${growth(baseline)}`;
  report(
    `memory at the end against request ${SETTLED_AFTER}`,
    memory.endMb / memory.settledMb,
    1.1,
    "x",
    detail,
  );

  const lines = ids.flatMap((id) => readFileSync(recordingOf(proxy, id), "utf8").split("\n"));
  const recorded = lines.filter((line) => line.startsWith('{"call":')).length;
  const { totals } = JSON.parse(timed(process.execPath, [lagan, "cost", "--json"], proxy.home).stdout);
  report(
    `lost of ${REQUESTS} requests, ${STREAMS} at a time`,
    Math.max(altered, Math.abs(REQUESTS - recorded), Math.abs(REQUESTS - totals.requests)),
    0,
    "",
    `${REQUESTS - altered} delivered, ${recorded} recorded, ${totals.requests} counted`,
  );
}

export default async function proxy(folder) {
  const children = [];
  try {
    const upstream = await start([here("proxy-upstream.mjs")], folder, children);
    const pipe = () => start([here("pipe-proxy.mjs"), upstream.url], folder, children);
    const serve = (name, ...flags) =>
      start(
        [lagan, "serve", "--port", "0", "--upstream", upstream.url, ...flags, "--json"],
        join(folder, name),
        children,
      );
    await latency(await pipe(), await serve("observing"), await serve("optimising", "--optimize"));
    await endurance(await pipe(), await serve("load", "--optimize"));
  } finally {
    await Promise.all(children.map((stop) => stop()));
    agent.destroy();
  }
}
