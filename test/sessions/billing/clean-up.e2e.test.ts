// The real client deletes its old transcripts, and lagan's figures stay.
import { existsSync, readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { clientAvailable, startClient } from "../../support/real-client/index.ts";
import { bill, prompted } from "../../support/billing.ts";
import { startUi } from "../../support/dashboard.ts";
import { scratchHome } from "../../support/lagan.ts";
import { scratchApi } from "../../support/wire.ts";

const DAY_MS = 86_400_000;

test.runIf(clientAvailable)(
  "a session that the client's clean-up deletes keeps its bill and its row",
  async () => {
    const home = await scratchHome();
    const then = Date.now() - 60 * DAY_MS;
    const old = bill(prompted("old", then), { input: 400_000 });
    const file = home.save(old);
    const recent = home.save(bill(prompted("recent", Date.now() - DAY_MS), { input: 100_000 }));
    const folder = file.replace(/\.jsonl$/, "");
    const agent = bill(prompted("agent", then), { input: 200_000 });
    home.write(join(folder.slice(home.home.length), "subagents", "agent-1.jsonl"), agent.text());
    const inside = readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) =>
      join(folder, name),
    );
    for (const each of [file, folder, ...inside]) utimesSync(each, then / 1000, then / 1000);
    const before = await home.json(["cost", "--by", "session"]);
    expect(before.totals.inputTokens).toBe(700_000);

    // It cleans up in the background, some seconds after it starts.
    startClient(home, await scratchApi());
    await expect.poll(() => existsSync(file)).toBe(false);
    expect(existsSync(recent)).toBe(true);

    const { totals, rows } = await home.json(["cost", "--by", "session"]);
    expect({ totals, rows }).toEqual({ totals: before.totals, rows: before.rows });
    const listed = await (await fetch(`${(await startUi(home)).url}api/sessions?sort=cost`)).json();
    expect(listed.totals.usd).toBeCloseTo(totals.usd, 9);
    expect(listed.sessions[0]).toMatchObject({
      id: old.id,
      title: "Work on old.",
      gone: true,
      cost: { inputTokens: 600_000 },
    });
  },
);
