// opencode 2 marks none of these endings as an error, so only the real client shows how to tell them apart.
import { expect, test } from "vitest";
import { read } from "../../support/lagan.ts";
import { available, stage } from "../../support/real-client/other-clients.ts";

test.runIf(available)(
  "a move from opencode 2 says how each command ended",
  { timeout: 100_000 },
  async () => {
    const on = await stage("opencode2", "anthropic");
    const shell = (command: string, more = {}) => ({
      tools: [{ name: "shell", input: { command, ...more } }],
    });
    await on.turn("Go.", [
      shell("true", { background: true }),
      shell("sleep 1"),
      shell("exit 3"),
      shell("kill -9 $$"),
      shell("sleep 9", { timeout: 300 }),
    ]);
    const [{ id }] = (await on.json("sessions")).sessions;
    const { forkPath, stillRunning } = await on.json("branch", id, "--to", "claude-code");
    expect(read(forkPath).match(/(?<=\w{8} shell ).*? => [\w ]+/g)).toEqual([
      "true => went on in the background",
      "sleep 1 => exit 0",
      "exit 3 => exit 3",
      "kill -9 $$ => interrupted",
      "sleep 9 => interrupted",
    ]);
    expect(stillRunning).toEqual([]);
  },
);
