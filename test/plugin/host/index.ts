// The scripted twin of `autopilot()`: the same home, API and scripts, with no client process.
import { dirname, join } from "node:path";
import {
  ID_SLOT,
  SETUP_FILE,
  type PluginOptions,
  type Setup,
} from "../../../src/clients/setup/plugin-setup.ts";
import { startCaller } from "../../support/simulated-api/caller.ts";
import type { SimulatedApiOptions } from "../../support/simulated-api/index.ts";
import { LONG_PAUSE_MS, scripts } from "../../support/autopilot.ts";
import { entry, scratchHome } from "../../support/lagan.ts";
import { ScriptedClient, type HostOptions } from "./client.ts";
import { Session } from "./session.ts";

export type { HostOptions, ScriptedClient };

export interface Given extends SimulatedApiOptions {
  /** The plugin's options, as `lagan run` makes them from its flags and the config. */
  options?: PluginOptions;
}

export async function scriptedHost({ options = {}, ...apiOptions }: Given = {}) {
  const home = await scratchHome();
  const api = await startCaller(apiOptions);
  // `lagan run` would also copy the whole program, which takes longer than most tests do.
  const setup: Setup = {
    version: 1,
    kind: "run",
    node: process.execPath,
    helper: join(dirname(entry), "plugin-helper.js"),
    home: home.store,
    timeoutMs: 20_000,
    recallCommand: `lagan recall ${ID_SLOT}`,
    options,
  };
  const pluginDir = dirname(home.write(`plugin/${SETUP_FILE}`, JSON.stringify(setup)));
  const sessions = new Map<string, Session>();

  function start({ resume, ...rest }: HostOptions & { resume?: string } = {}) {
    const session = resume === undefined ? new Session(home, api) : sessions.get(resume)!;
    sessions.set(session.id, session);
    return new ScriptedClient({ home, api, pluginDir, session }, rest);
  }

  /** Makes a transcript a session that can be resumed, and returns its id. */
  function adopt(transcript: string) {
    const session = new Session(home, api);
    session.main.load(transcript);
    sessions.set(session.id, session);
    return session.id;
  }

  /** Ends the client, lets the cache expire, and returns the session's id. */
  async function leave(client: ScriptedClient) {
    const { sessionId } = await client.end();
    api.clock.advance(LONG_PAUSE_MS);
    return sessionId;
  }

  return { home, api, pluginDir, ...scripts(home), start, leave, adopt, sessions };
}

export type ScriptedHost = Awaited<ReturnType<typeof scriptedHost>>;
