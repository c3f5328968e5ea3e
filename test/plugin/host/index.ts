// The scripted twin of `autopilot()`: the same home, API and scripts, with no client process.
import { startCaller } from "../../simulated-api/caller.ts";
import type { SimulatedApiOptions } from "../../simulated-api/index.ts";
import { LONG_PAUSE_MS, scripts } from "../../support/autopilot.ts";
import { scratchHome } from "../../support/lagan.ts";
import { ScriptedClient, type HostOptions } from "./client.ts";
import { Session } from "./session.ts";

export type { HostOptions, ScriptedClient };

interface Setup extends SimulatedApiOptions {
  /** Of `lagan run`. */
  flags?: string[];
  /** lagan's `config.json`. */
  config?: object;
}

export async function scriptedHost({ flags = [], config, ...apiOptions }: Setup = {}) {
  const [home, api] = [await scratchHome(), await startCaller(apiOptions)];
  if (config) home.write(".lagan/config.json", JSON.stringify(config));
  const pluginDir: string = (await home.json(["run", "--print", ...flags, "claude"])).pluginDir;
  const sessions = new Map<string, Session>();

  function start({ resume, ...options }: HostOptions & { resume?: string } = {}) {
    const session = resume === undefined ? new Session(home, api) : sessions.get(resume)!;
    sessions.set(session.id, session);
    return new ScriptedClient({ home, api, pluginDir, session }, options);
  }

  /** Ends the client, lets the cache expire, and returns the session's id. */
  async function leave(client: ScriptedClient) {
    const { sessionId } = await client.end();
    api.clock.advance(LONG_PAUSE_MS);
    return sessionId;
  }

  return { home, api, pluginDir, ...scripts(home), start, leave };
}

export type ScriptedHost = Awaited<ReturnType<typeof scriptedHost>>;
