// `audit` and `cost` on sessions that the real client recorded against the simulated API.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { clientAvailable, runClient, type ClientOptions } from "../support/real-client/index.ts";
import { read, scratchHome } from "../support/lagan.ts";
import { bulk } from "../support/transcript.ts";
import { scratchApi } from "../support/wire.ts";

const GAP_MS = 2 * 3_600_000;

test.skipIf(!clientAvailable)("each miss is named, and the bill is the API's", async () => {
  const home = await scratchHome();
  writeFileSync(join(home.cwd, "a.txt"), bulk("a", 400));
  const bash = (command: string) => ({ tools: [{ name: "Bash", input: { command } }] });
  const api = await scratchApi({
    script: [bash("cat a.txt"), { text: bulk("findings", 300) }],
    sideScript: () => ({ text: `<summary>${bulk("summary", 300)}</summary>` }),
  });
  let model = "claude-opus-5-6";
  let { sessionId, transcriptPath } = await runClient(home, api, { prompt: "Read a.txt.", model });
  let known = 0;
  /** Takes a turn, and gives the events that it added. */
  const turn = async (options: ClientOptions & { prompt?: string } = {}) => {
    await runClient(home, api, { prompt: "Go on.", resume: sessionId, model, ...options });
    const events: { name: string }[] = (await home.json(["audit", "--all"])).events;
    return events.slice(known, (known = events.length)).map(({ name }) => name);
  };

  expect(await turn()).toEqual([]);

  api.clock.advance(GAP_MS);
  const earlier = (stamp: string) => new Date(Date.parse(stamp) - GAP_MS).toISOString();
  writeFileSync(transcriptPath, read(transcriptPath).replace(/(?<="timestamp":")[^"]+/g, earlier));
  expect(await turn()).toEqual(["miss: idle"]);

  model = "claude-sonnet-5-6";
  expect(await turn()).toEqual(["miss: model switch"]);

  const args = ["--disallowedTools", "Write"];
  expect(await turn({ args })).toEqual(["miss: tools changed"]);

  sessionId = (await home.json(["trim", sessionId, "--level", "max"])).forkId;
  expect(await turn({ args })).toEqual(["miss: lagan cut"]);

  expect([...(await turn({ args, prompt: "/compact" })), ...(await turn({ args }))]).toEqual([
    "compaction",
    "miss: compaction",
  ]);

  const { totals } = await home.json(["cost"]);
  expect(totals.requests).toBe(api.requests.filter(({ usage }) => usage).length);
  expect(totals.usd).toBeCloseTo(api.billUsd(), 9);
});
