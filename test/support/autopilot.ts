// Drives the real client with the plugin loaded. Its scripts and checks also serve the scripted host in test/plugin/host.
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect } from "vitest";
import { clientPath, startClient, type ClientOptions, type LiveClient } from "./real-client/index.ts";
import type { SimulatedApi } from "./simulated-api/index.ts";
import { scratchHome, type Home } from "./lagan.ts";
import { bulk, recordsIn } from "./transcript.ts";
import { scratchApi, sentOfType } from "./wire.ts";

type Request = SimulatedApi["requests"][number];

export const bash = (command: string) => ({ name: "Bash", input: { command } });
export const agent = (prompt: string) => ({
  name: "Agent",
  input: { description: "Look", prompt, subagent_type: "general-purpose", run_in_background: false },
});
export const think = { thinking: "Hm.", thinkingTokens: 200 };

/** Outlasts any cache. */
export const LONG_PAUSE_MS = 2 * 3_600_000;

/** A PATH on which `claude` is the real client. */
export function pathWithClient(home: Home) {
  const bin = join(home.home, "bin");
  mkdirSync(bin, { recursive: true });
  if (!existsSync(join(bin, "claude"))) symlinkSync(clientPath(), join(bin, "claude"));
  return bin + delimiter + home.env.PATH;
}

/** Makes the session older, for the client and the API alike. */
export function idle(api: SimulatedApi, transcript: string, ms: number) {
  api.clock.advance(ms);
  const aged = readFileSync(transcript, "utf8").replace(
    /"timestamp":"([^"]+)"/g,
    (_, at) => `"timestamp":"${new Date(Date.parse(at) - ms).toISOString()}"`,
  );
  writeFileSync(transcript, aged);
}

export const said = (client: Pick<LiveClient, "events">) =>
  client.events.flatMap((event) => (event.subtype === "ui_log" ? [String(event.text)] : []));
export const sent = (request: Request | undefined) => JSON.stringify(request?.body.messages);
export const pointersIn = (request: Request | undefined) =>
  sent(request).match(/\[lagan:[0-9a-f]{12}/g)?.length ?? 0;
/** How many results are out of the window: the pointers, and the logs' lines for calls. */
export const cutsIn = (request: Request | undefined) =>
  sent(request).match(/\[lagan:[0-9a-f]{12} (?!log |end\])|\\n[0-9a-f]{8} /g)?.length ?? 0;

/** What a cut leaves of `work()`: two pointers in its first round, and both ends of the log that this carries. */
export const WORK_MARKS = 4;

export const lastResult = (api: SimulatedApi) => sentOfType(api.mainRequests.at(-1)!, "tool_result").at(-1);
export const summariesIn = (api: SimulatedApi) =>
  api.requests.filter((request) => request.class === "compaction").length;
/** The ledger's entries, as they are stored. */
export function ledgerOf({ store }: Home) {
  const file = join(store, "ledger.jsonl");
  return existsSync(file) ? recordsIn(readFileSync(file, "utf8")) : [];
}
export const reasonsIn = (home: Home) => ledgerOf(home).map(({ reason }) => reason);
export const effortOf = ({ body }: Request) =>
  body.messages.findLast((message) => message.output_config?.effort)?.output_config?.effort ??
  body.output_config?.effort;

/** No summariser ran and nothing was refused. */
export function expectClean(api: SimulatedApi) {
  expect(
    api.requests
      .filter((request) => request.class === "compaction" || request.status !== 200)
      .map(({ error }) => error ?? "a summary"),
  ).toEqual([]);
}

/** Each request reads from the cache all that the one before it sent. */
export function expectAppendOnly(requests: Request[]) {
  expect(requests.length).toBeGreaterThan(1);
  expect(requests.slice(1).map(({ usage }) => usage?.cache_read_input_tokens)).toEqual(
    requests.slice(0, -1).map(({ promptTokens }) => promptTokens),
  );
}

/** Pieces of a script for the model. */
export function scripts(home: Home) {
  let files = 0;
  /** A call whose result is about 10k tokens. */
  const large = () => {
    const name = `big${files++}`;
    writeFileSync(join(home.cwd, name), bulk(name, 600));
    return bash(`cat ${name}`);
  };
  const small = (count: number, fields: object = think) =>
    Array.from({ length: count }, (_, i) => ({ ...fields, tools: [bash(`echo ${i}`)] }));
  /** A turn with three large results and then `steps` small ones. */
  const work = (steps = 6) => [
    { ...think, tools: [large(), large()] },
    { ...think, tools: [large()] },
    ...small(steps),
    { ...think, text: "Done." },
  ];
  return { large, small, work };
}

export async function autopilot(...flags: string[]) {
  const home = await scratchHome();
  const api = await scratchApi();
  const pluginDir: string = (await home.json(["run", "--print", ...flags, "claude"])).pluginDir;
  return {
    home,
    api,
    pluginDir,
    ...scripts(home),
    start: (options: ClientOptions = {}) =>
      startClient(home, api, { ...options, args: ["--plugin-dir", pluginDir, ...(options.args ?? [])] }),
    /** Ends the client, lets the cache expire, and returns the session's id. */
    async leave(client: LiveClient) {
      const { sessionId, transcriptPath } = await client.end();
      idle(api, transcriptPath, LONG_PAUSE_MS);
      return sessionId;
    },
  };
}

export type Autopilot = Awaited<ReturnType<typeof autopilot>>;

/** The real client or the scripted host. */
export interface Pilot<Client, Options> extends ReturnType<typeof scripts> {
  home: Home;
  api: SimulatedApi;
  pluginDir: string;
  start: (options?: Options) => Client;
  leave(client: Client): Promise<string>;
}

/** Changes the plugin's `lagan.json`, for the clients that start from now on. */
export function changeSetup({ pluginDir }: { pluginDir: string }, change: object) {
  const file = join(pluginDir, "lagan.json");
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), ...change }));
}

/** A session that is worth cutting and whose cache has expired. */
export async function coldSession<Client extends { send(prompt: string): Promise<unknown> }, Options>(
  pilot: Pilot<Client, Options>,
  options?: Options,
) {
  pilot.api.script = pilot.work();
  const client = pilot.start(options);
  await client.send("Work.");
  return pilot.leave(client);
}

export async function until(condition: () => boolean) {
  await expect.poll(condition).toBe(true);
}
