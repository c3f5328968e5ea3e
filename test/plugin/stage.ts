// The real client against the simulated API, with the pieces of a script that can be played in several ways.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { startClient, type ClientOptions } from "../support/real-client/index.ts";
import { autopilot, bash, idle, LONG_PAUSE_MS, think } from "../support/autopilot.ts";
import { startProxy } from "../support/proxied.ts";
import { bulk, recordsIn } from "../support/transcript.ts";

export type Way = "bare" | "plugin" | "proxy";

export async function stage(way: Way, window: number, env: ClientOptions["env"] = {}) {
  const { home, api, pluginDir } = await autopilot();
  const options = {
    args: way === "bare" ? [] : ["--plugin-dir", pluginDir],
    env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: String(window), ...env },
    allowedTools: ["Read", "Bash", "Agent"],
    timeoutMs: 1_800_000,
  };
  const front = way === "proxy" ? await startProxy(home, api.url, ["--optimize"], { env: options.env }) : api;
  let client = startClient(home, front, options);
  let files = 0;
  const file = (bytes: number) => {
    const name = `f${files++}.txt`;
    writeFileSync(join(home.cwd, name), bulk(name, bytes / 20).slice(0, bytes));
    return name;
  };
  const steps = (count: number, tool: () => object) =>
    Array.from({ length: count }, () => ({ ...think, tools: [tool() as ReturnType<typeof bash>] }));
  const restart = async (change: (transcript: string) => void) => {
    const { sessionId, transcriptPath } = await client.end();
    change(transcriptPath);
    client = startClient(home, front, { ...options, resume: sessionId });
  };
  return {
    home,
    api,
    reads: (count: number, bytes: number) =>
      steps(count, () => ({ name: "Read", input: { file_path: join(home.cwd, file(bytes)) } })),
    cats: (count: number, bytes: number) => steps(count, () => bash(`cat ${file(bytes)}`)),
    async turn(script: object[], prompt = "Go on.") {
      api.script = [...script, { ...think, text: "Done." }];
      expect((await client.send(prompt)).result).toBe("Done.");
    },
    pause: () => restart((transcript) => idle(api, transcript, LONG_PAUSE_MS)),
    /** As /rewind does, to the end of the first turn. */
    rewind: () =>
      restart((transcript) => {
        const { uuid, sessionId } = recordsIn(readFileSync(transcript, "utf8")).find(
          ({ message }) => message?.content?.[0]?.text === "Done.",
        );
        appendFileSync(
          transcript,
          `${JSON.stringify({ type: "last-prompt", leafUuid: uuid, explicit: true, sessionId })}\n`,
        );
      }),
    end: () => client.end(),
  };
}

export type Stage = Awaited<ReturnType<typeof stage>>;
