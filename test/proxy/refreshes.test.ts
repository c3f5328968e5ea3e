// A client's refreshes of its cache, as the proxy sees them.
import { expect, test } from "vitest";
import { pointersIn } from "../support/autopilot.ts";
import { heavyTurn, last, proxied } from "../support/proxied.ts";

const INTERVAL_MS = 270_000;

test.each(["main", "subagent"])(
  "refreshes of a %s conversation are no steps, and keep it warm",
  async (kind) => {
    const { home, api, proxy, agent, turn, pause } = await proxied(["--optimize", "--policy", "cold"]);
    const headers = kind === "main" ? {} : { "x-claude-code-agent-id": "a1" };
    agent.headers = headers;
    await turn(heavyTurn());
    // Claude Code names no subagent in a refresh.
    agent.headers = {};
    const question = { role: "user", content: "." };
    for (let i = 0; i < 2; i++) {
      await pause(INTERVAL_MS);
      const body = agent.body();
      await agent.post({ ...body, messages: [...body.messages, question], max_tokens: 1 });
    }
    await pause(INTERVAL_MS);
    if (kind === "main") {
      const { sessions } = await home.json(["sessions", "--all"], {
        now: Date.now() + 3 * INTERVAL_MS - 60_000,
      });
      expect(sessions.map(({ cache }) => cache.warm)).toEqual([true]);
    }
    agent.headers = headers;
    await turn([{ text: "Done." }]);
    expect([pointersIn(last(api)), await proxy.said("finding")]).toEqual([0, []]);
    expect((await proxy.said("request")).slice(-3).map((line) => line.split(" ")[0])).toEqual([
      "refresh",
      "refresh",
      kind,
    ]);
    const { rows } = await home.json(["cost", "--by", "cause"]);
    expect(rows.find(({ key }) => key === "refresh").count).toBe(2);
    if (kind === "main") {
      const { policies } = await home.json(["bench", agent.session!]);
      expect(policies.find(({ name }) => name === "billed").usd).toBeCloseTo(api.billUsd(), 6);
    }
  },
);
