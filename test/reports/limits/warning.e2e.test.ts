import { expect, test } from "vitest";
import { clientAvailable } from "../../support/real-client/index.ts";
import { autopilot, said } from "../../support/autopilot.ts";
import { read } from "../../support/lagan.ts";

/** The client reads the quota's headers only when it is signed in to a subscription. */
const env = { ANTHROPIC_API_KEY: "", CLAUDE_CODE_OAUTH_TOKEN: "dummy" };

test.runIf(clientAvailable)(
  "in the real client, a rising reading gives each warning once, and none reaches the model",
  async () => {
    const { api, start } = await autopilot();
    const reset = String(Math.floor(Date.now() / 1000) + 3 * 3600);
    const shownBy = (client: ReturnType<typeof start>) =>
      said(client).map((line) => Number(/Five-hour limit: (\d+)% used/.exec(line)?.[1] ?? NaN));
    async function rise(client: ReturnType<typeof start>, percents: number[], expected: number[]) {
      for (const percent of percents) {
        const headers = {
          "anthropic-ratelimit-unified-status": "allowed",
          "anthropic-ratelimit-unified-5h-utilization": String(percent / 100),
          "anthropic-ratelimit-unified-5h-reset": reset,
        };
        api.script = [{ headers, text: "Done." }];
        expect((await client.send("Go on.")).result).toBe("Done.");
        await expect.poll(() => shownBy(client)).toEqual(expected.filter((each) => each <= percent));
      }
      return client.end();
    }

    const first = start({ env });
    const { sessionId } = await rise(first, [20, 60, 70, 81, 90], [60, 81]);
    expect(said(first)[0]).toMatch(/Used by: project .*this session/);
    const { transcriptPath } = await rise(start({ env, resume: sessionId }), [91, 96, 97, 100], [96, 100]);
    await rise(start({ env, resume: sessionId }), [100], []);

    expect(api.mainRequests).toHaveLength(10);
    const words = /Five-hour limit|lagan limits/;
    expect(JSON.stringify(api.requests.map(({ body }) => body))).not.toMatch(words);
    expect(read(transcriptPath)).not.toMatch(words);
  },
);
