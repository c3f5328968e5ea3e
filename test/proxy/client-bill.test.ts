// What only the proxy saw of a session is its client's, whether a report is split by client or narrowed to one.
import { expect, test } from "vitest";
import { newFolder } from "../sessions/machines/machines.ts";
import { bill, prompted } from "../support/billing.ts";
import { Agent, proxied } from "../support/proxied.ts";

test("--client gives the total of that client's row in --by client", async () => {
  const { home, proxy, agent, turn } = await proxied();
  await turn([{}]);
  await turn([{}], new Agent(proxy.url));
  await proxy.settle();
  const session = bill(prompted(), { input: 1000 });
  const text = session.text().replaceAll(session.id, agent.session);
  home.write(`.claude/projects/p/${agent.session}.jsonl`, text);

  for (const env of [{ LAGAN_SHARED: "" }, { LAGAN_SHARED: await newFolder() }]) {
    const { totals } = await home.json(["cost", "--client", "claude-code"], { env });
    expect(totals.requests).toBe(2);
    const { rows } = await home.json(["cost", "--by", "client"], { env });
    expect(rows).toHaveLength(2);
    expect(rows).toContainEqual({ key: "claude-code", ...totals, usd: expect.closeTo(totals.usd, 9) });
  }
});
