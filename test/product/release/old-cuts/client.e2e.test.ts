// The real client goes on with a fork that the release folded, and the plugin's next cut mends it.
import { expect, test } from "vitest";
import { clientAvailable, startClient } from "../../../support/real-client/index.ts";
import { autopilot, expectClean, sent, until } from "../../../support/autopilot.ts";
import { savedFork } from "./fixtures.ts";
import { expectMended, story, TYPED } from "./story.ts";

test.skipIf(!clientAvailable).each([true, false])(
  "the plugin mends a release's fork, which then resumes without it (its source is there: %s)",
  { timeout: 60_000 },
  async (exact) => {
    const { home, api, start } = await autopilot();
    const { id } = savedFork(home, "fork-folded");
    if (exact) home.save(story());
    const client = start({ resume: id });
    await client.send("/lagan trim");
    await until(() => client.events.filter(({ type }) => type === "result").length === 2);
    await client.send("And now?");
    await client.end();
    const bare = startClient(home, api, { resume: id });
    await bare.send("And without the plugin?");
    await bare.end();

    expectClean(api);
    expect(api.mainRequests).toHaveLength(2);
    for (const request of api.mainRequests) {
      expectMended(request.body.messages, { exact });
      expect(sent(request).split(TYPED)).toHaveLength(2);
    }
  },
);
