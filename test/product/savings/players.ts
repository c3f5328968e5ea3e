// Each real client behind one interface, so that one story can be played in all of them, with lagan and without.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { runClient } from "../../support/real-client/index.ts";
import { stage, type Name, type Stage } from "../../support/real-client/other-clients.ts";
import { autopilot, bash, idle, summariesIn, think } from "../../support/autopilot.ts";
import { filesUnder, type Home } from "../../support/lagan.ts";
import { startProxy } from "../../support/proxied.ts";
import { bulk } from "../../support/transcript.ts";

export type ClientName = "claude" | Name;
export type Way = "bare" | "fork" | "autopilot" | "proxy";

/** Codex's autopilot is the proxy, under `lagan run`. */
export const waysOf = (client: ClientName): Way[] =>
  client === "codex" ? ["fork", "proxy"] : ["fork", "autopilot", "proxy"];

export interface Setup {
  /** The client summarises once the conversation has grown by about this much. Otherwise it has its own window. */
  roomTokens?: number;
  /** The autopilot and the proxy cut once the conversation has grown by about this much. */
  cutAtTokens?: number;
}

export interface Player {
  home: Home;
  /** One prompt in a new process: commands with large results, then commands with small ones. */
  turn(large: number, small: number): Promise<unknown>;
  /** Lets the cache expire. */
  pause(): Promise<void>;
  /** From now on lagan cuts. A fork is made now, and later turns resume it. */
  join(): Promise<void>;
  leave(): Promise<void>;
  bill(): { usd: number; summaries: number; errors: string[] };
  savings(): Promise<{ savedUsd: number; cuts: number }>;
}

/** About 24,000 characters, which no client shortens. */
export const LARGE_LINES = 620;
const PAUSE_MS = 2 * 86_400_000;
/** Roughly what each sends before the first prompt. */
const OPENING_TOKENS = { claude: 20_000, codex: 9000, pi: 2000, opencode: 9000, opencode2: 7000 };

function flagsFor(client: ClientName, { cutAtTokens }: Setup) {
  const limit = cutAtTokens ? ["--max-context", String(OPENING_TOKENS[client] + cutAtTokens)] : [];
  return ["--keep", "1", "--mid-turn", ...limit];
}

async function claudeCode(way: Way, setup: Setup): Promise<Player> {
  const flags = flagsFor("claude", setup);
  const { home, api, pluginDir } = await autopilot(...flags);
  // It summarises 33k below its window, which cannot be under 100k.
  const window = setup.roomTokens ? OPENING_TOKENS.claude + setup.roomTokens + 33_000 : 1_000_000;
  const env = { CLAUDE_CODE_AUTO_COMPACT_WINDOW: String(window) };
  Object.assign(home.env, env);
  const proxy = way === "proxy" ? await startProxy(home, api.url) : undefined;
  let session: string | undefined;
  let args: string[] = [];
  let files = 0;
  const read = () => {
    writeFileSync(join(home.cwd, `big${++files}`), bulk(`big${files}`, LARGE_LINES));
    return bash(`cat big${files}`);
  };
  return {
    home,
    async turn(large, small) {
      const calls = [
        ...Array.from({ length: large }, read),
        ...Array.from({ length: small }, () => bash("echo step")),
      ];
      api.script = [...calls.map((call) => ({ ...think, tools: [call] })), { ...think, text: "Done." }];
      const run = await runClient(home, proxy ?? api, {
        prompt: "Go on.",
        args,
        env,
        resume: session,
        timeoutMs: 600_000,
      });
      session = run.sessionId;
    },
    async pause() {
      if (!proxy) return idle(api, home.transcriptPath(session!), PAUSE_MS);
      await proxy.settle();
      proxy.advance(PAUSE_MS);
      api.clock.advance(PAUSE_MS);
    },
    async join() {
      if (way === "fork") session = (await home.json(["trim", session!, "--keep", "1"])).forkId;
      if (way === "autopilot") args = ["--plugin-dir", pluginDir];
      await proxy?.restart(["--optimize", ...flags]);
    },
    async leave() {
      args = [];
      await proxy?.restart([]);
    },
    bill: () => ({
      usd: api.billUsd(),
      summaries: summariesIn(api),
      // After its own summary, and once it has left the proxy, it sends stale thinking and then tries without.
      errors: api.requests.flatMap(({ error }) =>
        error && !error.includes("Invalid `signature`") ? error : [],
      ),
    }),
    async savings() {
      await proxy?.settle();
      return (await home.json(["savings"])).totals;
    },
  };
}

/** Runs on the Node that has SQLite. Every time that opencode stores is in epoch milliseconds. */
const AGE_DATABASE = String.raw`
  const [file, ms] = process.argv.slice(1);
  const db = new (require("node:sqlite").DatabaseSync)(file);
  db.function("aged", (text) => text.replace(/(?<=":)1\d{12}\b/g, (at) => at - ms));
  const tables = db.prepare("select name from sqlite_master where name in ('message', 'part', 'session_message')");
  for (const { name } of tables.all())
    db.exec("update " + name + " set data = aged(data), time_created = time_created - " + ms + ", time_updated = time_updated - " + ms);`;

/** Makes all that the client has stored older. */
async function age({ client, home, succeed }: Stage, ms: number) {
  if (client === "opencode") {
    await succeed(
      "node",
      "-e",
      AGE_DATABASE,
      join(home.home, ".local/share/opencode/opencode.db"),
      String(ms),
    );
    return;
  }
  for (const file of filesUnder(
    join(home.home, client === "pi" ? ".pi/agent/sessions" : ".codex/sessions"),
  )) {
    const aged = readFileSync(file, "utf8")
      .replace(/(?<="timestamp":")[^"]+/g, (at) => new Date(Date.parse(at) - ms).toISOString())
      .replace(/(?<="timestamp":)\d+/g, (at) => String(Number(at) - ms));
    writeFileSync(file, aged);
  }
}

export async function otherClient(name: Name, way: Way, setup: Setup) {
  const on = await stage(name, name === "codex" || name === "opencode2" ? "openai" : "anthropic");
  const flags = flagsFor(name, setup);
  if (setup.roomTokens) on.summariseAt(OPENING_TOKENS[name] + setup.roomTokens);
  const proxy = way === "proxy" && name !== "codex" ? await startProxy(on.home, on.url) : undefined;
  if (proxy) writeFileSync(on.settings, readFileSync(on.settings, "utf8").replace(on.url, proxy.url));
  let session: string | undefined;
  let turns = 0;
  let via: string[] = [];
  const latest = async () => (session ??= (await on.json("sessions", "--client", on.client)).sessions[0].id);
  async function play(steps: Parameters<Stage["turn"]>[1]) {
    await on.turn("Go on.", steps, { via, resume: turns++ > 0 ? await latest() : undefined });
  }
  const player: Player = {
    home: on.home,
    turn: (large, small) =>
      play([
        ...on.reads(large, LARGE_LINES),
        ...Array.from({ length: small }, (_, i) => on.shell(`echo ${i}`)),
      ]),
    async pause() {
      on.wait(PAUSE_MS);
      await proxy?.settle();
      if (proxy) proxy.advance(PAUSE_MS);
      else await age(on, PAUSE_MS);
    },
    async join() {
      if (proxy) await proxy.restart(["--optimize", ...flags]);
      else if (way === "fork") session = (await on.json("trim", "--client", on.client, "--keep", "1")).forkId;
      else if (way !== "bare") via = ["lagan", "run", ...flags];
    },
    async leave() {
      via = [];
      await proxy?.restart([]);
    },
    bill: () => ({
      usd: on.seen().reduce((sum, { usd, isTitle }) => sum + (isTitle ? 0 : usd), 0),
      summaries: on.seen().filter(({ isSummary }) => isSummary).length,
      errors: on.seen().flatMap(({ error }) => error ?? []),
    }),
    async savings() {
      await proxy?.settle();
      const { totals, unreadable } = await on.json("savings");
      expect(unreadable).toEqual([]);
      return totals;
    },
  };
  return { ...player, on, play };
}

export const playerOf = (client: ClientName, way: Way, setup: Setup): Promise<Player> =>
  client === "claude" ? claudeCode(way, setup) : otherClient(client, way, setup);
