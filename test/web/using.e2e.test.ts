// Filtering, typing, going back and tapping in the dashboard, in a real browser.
import { rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { keepReading } from "../../src/store/journals/readings.ts";
import { bill, prompted } from "../support/billing.ts";
import { settled } from "../support/chromium.mjs";
import { browse, browserAvailable, startUi, usd } from "../support/dashboard.ts";
import { scratchHome, type Home } from "../support/lagan.ts";
import { ordinary, type Builder } from "../support/transcript.ts";

const day = (date: string) => Date.parse(`${date}T12:00Z`);

function saveIn(home: Home, cwd: string, session: Builder) {
  return home.save(session, session.text().replaceAll("/made/up", cwd));
}

const visit = async (home: Home, options?: object) => browse(home, (await startUi(home)).url, options);

describe.skipIf(!browserAvailable)("using the dashboard", () => {
  test("the quota has a model's own limit, the split by model and the other account", async () => {
    const home = await scratchHome();
    const now = Date.now();
    const use = (name: string, usedPercent: number, days: number) => ({
      name,
      usedPercent,
      resetsAt: now + days * 86_400_000,
    });
    keepReading(home.store, { at: now - 7_200_000, source: "proxy", windows: [use("seven_day", 88, 5)] });
    const windows = [use("seven_day", 50, 2), use("seven_day_overage_included", 100, 2)];
    keepReading(home.store, { at: now, source: "proxy", extraUsage: true, windows });
    home.save(bill(prompted("one", now - 120_000), { write5m: 1000 }));
    const ui = await visit(home);
    await ui.open("quota");
    expect(await ui.tile("Weekly Fable limit")).toBe("100%");
    expect(await ui.text()).toMatch(/But the weekly Fable limit is used up[^]*paying for extra usage/);
    expect(await ui.rows("By model")).toEqual([["claude-opus-5-6", "", "50.0%"]]);
    expect(await ui.text("[aria-label='Other accounts']")).toContain("Weekly limit 88%");
  });

  test("a project that is chosen is that project alone, and Back undoes the choice", async () => {
    const home = await scratchHome();
    const folders = [
      "/srv/api",
      "/srv/api-gateway",
      "/home/user/srv/api",
      ...Array.from("abcdefg", (name) => `/srv/${name}`),
    ];
    for (const [i, cwd] of folders.entries())
      saveIn(home, cwd, bill(prompted(cwd), { input: 1e6 - i * 1e4 }));
    const own = usd((await home.json(["cost", "--by", "project"])).rows[0].usd);
    const ui = await visit(home);
    await ui.open("?since=2026-11-01&until=2026-11-30");
    const all = await ui.tile("Spend");
    await ui.click("button:text('and 2 more')");
    expect(await ui.rows("By project")).toHaveLength(10);
    expect(await ui.text()).toContain("From 2026-11-01 to 2026-11-30");

    await ui.click("a:text-is('/srv/api')");
    expect(await ui.tile("Spend")).toBe(own);
    await ui.page.goBack();
    await ui.page.getByLabel("Project", { exact: true }).selectOption({ label: "/srv/api" });
    await expect.poll(() => ui.tile("Spend")).toBe(own);
    await ui.page.goBack();
    await expect.poll(() => ui.tile("Spend")).toBe(all);
    expect(await ui.page.getByLabel("From").inputValue()).toBe("2026-11-01");

    const [{ key: first }] = (await home.json(["cost"])).rows;
    await ui.click("a:text-is('All time')");
    await expect.poll(() => ui.text()).toContain(`From ${first} to`);
  });

  test("a date can be typed into a filled box, and into an empty one while a transcript grows", async () => {
    const home = await scratchHome();
    const session = bill(prompted(), { input: 1000 });
    home.save(session);
    const ui = await visit(home);
    await ui.open("?since=2026-10-15");
    await ui.page.getByLabel("From").focus();
    await ui.page.keyboard.type("09032026", { delay: 60 });
    expect(await ui.page.getByLabel("From").inputValue()).toBe("2026-09-03");

    await ui.page.getByLabel("to", { exact: true }).focus();
    await ui.page.keyboard.type("120");
    home.save(bill(session, { input: 1000 }));
    await expect.poll(() => ui.tile("Requests")).toBe("2");
    await ui.page.keyboard.type("52026", { delay: 60 });
    expect(ui.page.url()).toContain("since=2026-09-03&until=2026-12-05");
    await ui.open("?since=2026-11-03&until=2026-11-01");
    expect(await ui.text("[role=alert]")).not.toContain("--");
  });

  test("Sessions keeps its place, its search, and a session whose transcript is deleted", async () => {
    const home = await scratchHome();
    for (let i = 0; i < 70; i++) home.save(bill(prompted(`task ${i}`), { input: 1000 + i }));
    const dearest = home.save(bill(prompted("the dearest"), { input: 900_000 }));
    const ui = await visit(home);
    await ui.open("sessions?sort=cost");
    const row = ui.page.locator("[data-row]").nth(59);
    await row.scrollIntoViewIfNeeded();
    const { y } = await row.boundingBox();
    await row.click();
    await ui.shows("What fills it now");
    await ui.page.goBack();
    await expect.poll(async () => (await row.boundingBox()).y).toBe(y);

    await ui.press("/");
    await ui.page.keyboard.type("dearest");
    await ui.press("Escape");
    expect(await ui.page.getByLabel("Search").inputValue()).toBe("dearest");
    const [before] = await ui.rows("Sessions");
    expect(await ui.rows("Sessions")).toHaveLength(1);

    rmSync(dearest);
    await ui.shows("transcript deleted");
    expect((await ui.rows("Sessions"))[0]![4]).toBe(before![4]);
    await ui.click("[data-row]");
    expect(await ui.text()).toContain(`It cost ${before![4]} in 1 request`);
  });

  test("Replay fills once there is a session, and ends in two tabs at once", async () => {
    const home = await scratchHome();
    const ui = await visit(home);
    await ui.open("replay");
    await ui.shows("No session to replay");
    home.save(ordinary());
    await ui.shows("on 1 session");

    for (let i = 0; i < 40; i++) home.save(ordinary(`session ${i}`));
    await expect
      .poll(async () => (await (await fetch(ui.page.url().replace(/#.*/, "api/sessions"))).json()).total)
      .toBe(41);
    const other = await ui.page.context().newPage();
    await Promise.all([other.goto(ui.page.url()), ui.page.reload()]);
    await Promise.all([settled(other), settled(ui.page)]);
    for (const page of [other, ui.page])
      await expect
        .poll(() => page.locator(".lead").innerText(), { timeout: 30_000 })
        .toContain("on 41 sessions");
    const { policies } = await home.json(["bench", "--all"]);
    expect((await ui.rows("Strategies"))[0]).toContain(
      usd(policies.find(({ name }: any) => name === "billed").usd),
    );
  });

  test("a tap picks the bar under it, and a bar that the filter cuts short has its real dates", async () => {
    const home = await scratchHome();
    for (const date of ["2026-06-01", "2026-11-02", "2026-11-03", "2026-11-06"])
      home.save(bill(prompted(date, day(date)), { input: 1000 }));
    const ui = await visit(home, { hasTouch: true });
    await ui.open("?until=2026-11-04");
    await ui.page.locator(".plot").focus();
    expect(await ui.text(".readout b")).toContain("2026-11-02 to 2026-11-04");

    await ui.open("?since=2026-11-01");
    await ui.page.locator(".plot").blur();
    await ui.page.locator(".plot").tap({ position: { x: 100, y: 200 } });
    await expect.poll(() => ui.page.url()).toContain("since=2026-11-02&until=2026-11-02");
  });

  test("at 420 px, every view has its names beside its figures, and nothing off the screen", async () => {
    const home = await scratchHome();
    const ui = await browse(home, (await startUi(home, "--demo")).url);
    const [{ id }] = (await home.json(["sessions", "--demo"])).sessions;
    await ui.page.setViewportSize({ width: 420, height: 900 });
    for (const view of [
      "",
      "sessions",
      `sessions/${id}`,
      `sessions/${id}/audit`,
      "replay",
      "quota",
      "diet",
      "search?words=tide",
    ]) {
      await ui.open(view);
      const clipped = await ui.page.evaluate(() =>
        [...document.querySelectorAll("html, .card, td, .cell small")].flatMap((each) =>
          each.scrollWidth > each.clientWidth + 1 ? each.textContent!.slice(0, 60) : [],
        ),
      );
      expect(clipped, view).toEqual([]);
    }
    await ui.open("sessions");
    expect(await ui.text()).toMatch(/Split invoices by berth\s+\d+k\s+\$\d/);
    await ui.open("replay");
    expect(await ui.text()).toMatch(/\nauto\s+\$[\d.]+\s+[\d.]+%/);
  });

  test("a search leads to the whole text, and to the command that goes on from there", async () => {
    const home = await scratchHome();
    home.save(ordinary());
    const ui = await visit(home);
    await ui.open("search");
    await ui.page.getByLabel("Search").fill("twice parser");
    await ui.press("Enter");
    expect(await ui.page.locator("mark").allInnerTexts()).toEqual(["parser", "twice"]);
    expect(await ui.text(".command code")).toBe(
      (await home.json(["search", "twice", "parser"])).hits[0].command,
    );
    await ui.click("button:text('Whole text')");
    expect(await ui.text("pre")).toBe("The parser runs twice.");
  });
});
