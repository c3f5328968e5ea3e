// Every view of the dashboard, on real sessions. LAGAN_SCREENSHOTS names a folder for a picture of each.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { browse, usd } from "../../support/dashboard.ts";
import { heavyTurn, proxied, running } from "../../support/proxied.ts";
import { mainSessions, projects } from "./corpus.ts";

const grouped = (count: number) => count.toLocaleString("en-US");

async function scene() {
  const { home, proxy, agent, turn, pause } = await proxied(["--optimize"], {}, { asChild: true });
  cpSync(projects, join(home.home, ".claude", "projects"), { recursive: true });
  const ui = await browse(home, proxy.dashboard);
  async function look(name: string, view?: string) {
    if (view !== undefined) await ui.open(view);
    expect(await ui.page.locator("[role=alert]").allInnerTexts(), name).toEqual([]);
    expect(await ui.page.locator("main").innerHTML(), name).not.toMatch(
      /="[^"]*NaN|>[^<]{0,9}(?:NaN|Infinity|undefined)[^<]{0,9}</,
    );
    expect(await ui.page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), name).toBe(true);
    const folder = process.env.LAGAN_SCREENSHOTS;
    for (const colorScheme of folder && !name.startsWith(" ") ? ["dark", "light"] : []) {
      await ui.page.emulateMedia({ colorScheme });
      await ui.page.screenshot({
        path: join(folder!, `${name}-${colorScheme}.png`),
        fullPage: name !== "sessions",
      });
    }
  }
  return { home, ui, look, agent, turn, pause };
}

test("the page's totals are the terminal's, and every view can be walked", async () => {
  const { home, ui, look, agent, turn, pause } = await scene();
  await look("requests-empty", "requests");
  await look("overview", "");
  const { totals, rows } = await home.json(["cost", "--by", "cause"]);
  expect([await ui.tile("Spend"), await ui.tile("Requests")]).toEqual([usd(totals.usd), "10,584"]);
  expect((await ui.rows("By cause")).map((row) => Number(row[3]!.replace(/[$,]/g, "")))).toEqual(
    rows.map((row: { usd: number }) => expect.closeTo(row.usd, 1)),
  );
  const spend = await ui.page.evaluate(() => fetch("api/spend").then((response) => response.json()));
  expect(spend.cost.totals).toEqual(totals);
  expect(spend.periods.reduce((sum: number, period: { usd: number }) => sum + period.usd, 0)).toBeCloseTo(
    totals.usd,
    6,
  );

  await look("sessions", "sessions?sort=cost");
  const [dearest] = (await home.json(["cost", "--by", "session"])).rows;
  expect((await ui.rows("Sessions"))[0]).toContain(usd(dearest.usd));
  expect(await ui.rows("Sessions")).toHaveLength((await home.json(["sessions"])).total);
  await look("replay", "replay");
  const { savedVsClientPercent } = (await home.json(["bench", "--all"])).policies.find(
    ({ name }: { name: string }) => name === "auto",
  );
  expect(await ui.text()).toContain(`would have cost ${savedVsClientPercent.toFixed(1)}% less`);

  const view = `sessions/${dearest.key}`;
  await look("session", view);
  expect(await ui.text()).toContain(
    `${grouped((await home.json(["context", dearest.key])).totalTokens)} tokens`,
  );
  await ui.click("[aria-label=Parts] a:text('tool traffic')");
  await look("session-tools");
  for (let level = 0; level < 2; level++) await ui.click("[aria-label=Parts] a");
  await look("session-text");
  expect((await ui.page.locator("pre").allInnerTexts()).join().length).toBeGreaterThan(500);
  await look("session-audit", `${view}/audit`);
  expect(await ui.rows("Timeline")).toHaveLength((await home.json(["audit", dearest.key])).events.length);
  await look("session-trim", `${view}/trim`);

  await home.json(["snapshot", "analysis", dearest.key, "-d", "Knows the whole build", "-t", "build"]);
  await home.json(["branch", "analysis", "--name", "speed", "--name", "docs", "--out", home.projectDir]);
  await look("snapshots", "snapshots");
  // The branches lie outside the folder that is read, so their cost is unknown.
  expect(await ui.page.locator("main").innerText()).not.toContain("unpriced");
  expect(await ui.text()).toMatch(/analysis[^]*speed[^]*docs/);

  await ui.open("requests");
  await turn(heavyTurn());
  await pause();
  await turn([running(2)]);
  await ui.shows("#11");
  await look("requests");
  await look("request", `requests/${agent.session}/10?part=messages.2`);
});

test("every session's window, text and trims can be drawn, and its chart ends at the billed window", async () => {
  const { ui, look } = await scene();
  for (const { id } of mainSessions) {
    await look(` ${id}`, `sessions/${id}`);
    const report = (name: string) =>
      ui.page.evaluate(
        (url: string) => fetch(url).then((response) => response.json()),
        `api/${name}&id=${id}`,
      );
    const { context, history } = await report("session?");
    if (context.basis === "billed") expect(history.points.at(-1).tokens, id).toBe(context.totalTokens);
    for (const part of ["conversation", "injected context", "thinking", "tool traffic"]) {
      const { passages } = await report(`text?part0=${part}`);
      expect(
        passages.filter(({ text, tokens }: { text: string; tokens: number }) => tokens > 20 && !text),
        `${id} ${part}`,
      ).toEqual([]);
    }
    await look(` ${id}`, `sessions/${id}/trim`);
  }
});
