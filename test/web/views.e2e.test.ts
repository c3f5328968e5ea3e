// The dashboard in a real browser.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { appendUpkeep } from "../../src/store/journals/upkeep.ts";
import { clientAvailable } from "../support/real-client/index.ts";
import { autopilot, coldSession } from "../support/autopilot.ts";
import { bill, prompted, usageOf } from "../support/billing.ts";
import { browse, browserAvailable, startUi, usd } from "../support/dashboard.ts";
import { scratchHome } from "../support/lagan.ts";
import { cutSession, proxied, running, toolNamed } from "../support/proxied.ts";
import { logModelCall } from "../support/refreshing.ts";
import { Builder, bulk, ordinary, recordsIn } from "../support/transcript.ts";

const HOSTILE = `</pre><img src=x onerror=alert(1)><script>alert(2)</script><a href="javascript:alert(3)">&lt;`;

describe.skipIf(!browserAvailable)("the dashboard", () => {
  test("shows a budget as a limit", async () => {
    const home = await scratchHome();
    home.write(".lagan/config.json", '{"budget": "$300"}');
    home.save(bill(prompted("dear", Date.now() - 20_000), { output: 500_000 }));
    const spent = usd((await home.json(["cost"])).totals.usd);
    const ui = await browse(home, (await startUi(home)).url);
    await ui.open("");
    expect(await ui.text("[aria-label=Quota]")).toContain(
      `Monthly budget: ${spent} of $300.00 at list prices`,
    );
    await ui.click("[aria-label=Quota] a");
    expect(await ui.rows("By agent")).toEqual([["main", "", expect.stringMatching(/^[\d.]+%$/)]]);
    expect(await ui.text()).not.toContain("What the quota charges");
  });

  test("shows the samples as the terminal does, and filters, sorts and searches them", async () => {
    const home = await scratchHome();
    const ui = await browse(home, (await startUi(home, "--demo")).url);
    const spent = async (...flags: string[]) =>
      usd((await home.json(["cost", "--demo", ...flags])).totals.usd);
    await ui.open("");
    expect(await ui.text("header")).toContain("Made-up samples");
    expect(await ui.tile("Spend")).toBe(await spent());
    expect(await ui.tile("The autopilot would save")).toBe(
      usd((await home.json(["--demo"])).autopilot.savedUsd),
    );
    await ui.shows("the sizes overlap");
    const { advice } = await home.json(["--demo"]);
    expect(await ui.page.locator(".action b").allTextContents()).toEqual(
      advice.map((each: { usd: number }) => usd(each.usd)),
    );
    await ui.click("a:has-text('tide-tables')");
    await ui.shows("--project");
    expect(await ui.tile("Spend")).toBe(await spent("--project", "tide-tables"));
    await ui.open("?since=3d");
    expect(await ui.tile("Spend")).toBe(await spent("--since", "3d"));
    await ui.page.getByLabel("From").fill("2099-01-01");
    await ui.shows("Nothing was billed in this selection");

    const ids = async () => (await ui.rows("Sessions")).map(([cell]) => cell!.slice(0, 8));
    const { sessions } = await home.json(["sessions", "--demo", "--sort", "size"]);
    const largestFirst = sessions.map(({ id }: { id: string }) => id.slice(0, 8));
    await ui.press("Escape", "2");
    await ui.click("th a:text('Window')");
    expect(await ids()).toEqual(largestFirst);
    await ui.click("th a:text('Window')");
    await ui.page.reload();
    await expect.poll(ids).toEqual(largestFirst.toReversed());
    await ui.press("/");
    await ui.page.keyboard.type("permits");
    await expect.poll(ids).toHaveLength(1);

    await ui.press("Escape", "j", "Enter");
    const [id] = (await home.json(["sessions", "--demo", "permits"])).sessions.map(
      (session: { id: string }) => session.id,
    );
    const { events } = await home.json(["audit", "--demo", id]);
    expect(await ui.text("[aria-label=Marks]")).toMatch(/written again.*idle[^]*summarised/);
    await ui.page.locator(".plot").focus();
    await ui.press("Home", "PageDown");
    expect(await ui.text(".readout")).toContain("Cause: idle");
    await ui.click("a:text('Audit')");
    expect((await ui.rows("Timeline")).map((row) => row[1])).toEqual(
      events.map(({ name }: { name: string }) => name),
    );

    await ui.click("a:text('Trim')");
    await ui.click("[aria-label=max] button");
    const copied: string = await ui.page.evaluate(() => navigator.clipboard.readText());
    const { tokensBefore, tokensAfter } = await home.json(copied.split(" ").slice(1));
    expect(await ui.text("[aria-label=max]")).toContain(
      `${tokensBefore.toLocaleString("en-US")} → ${tokensAfter.toLocaleString("en-US")}`,
    );
    await ui.press("5");
    expect(await ui.text("[aria-label=Lineage]")).toMatch(/session[^]*trim/);
  });

  test("keeps markup from a transcript, a snapshot and a request as text", async () => {
    const { home, proxy, agent, turn } = await proxied();
    const session = new Builder();
    session.user(HOSTILE);
    session.tool(`mcp__${HOSTILE}`, { query: HOSTILE }, HOSTILE);
    session.tool("Read", { file_path: `/app/${HOSTILE}` }, `${HOSTILE}\u001b[2J\u202e\n${bulk("page")}`);
    session.age();
    session.loose("custom-title", { customTitle: HOSTILE });
    home.save(
      session,
      `${recordsIn(session.text())
        .map((record) => JSON.stringify({ ...record, cwd: `/${HOSTILE}` }))
        .join("\n")}\n${HOSTILE}\n`,
    );
    await home.json(["snapshot", "base", session.id, "-d", HOSTILE]);
    agent.system = [HOSTILE];
    await turn([], agent, HOSTILE);

    const ui = await browse(home, proxy.dashboard);
    const own = `sessions/${session.id}`;
    const quoting = [
      "sessions",
      own,
      `${own}/audit`,
      `${own}/trim`,
      "snapshots",
      "search?words=onerror",
      `requests/${agent.session}/1?part=messages.0`,
      `sessions/${encodeURIComponent(HOSTILE)}`,
    ];
    for (const view of ["", "replay", "requests", "quota", "diet", "savings", ...quoting]) {
      await ui.open(view);
      if (quoting.includes(view)) expect(await ui.text(), view).toContain("<img src=x onerror=alert(1)>");
      expect(await ui.page.locator("main :is(img, script, a:not([href^='#/']))").count(), view).toBe(0);
    }
    await ui.open(own);
    await ui.click(".cell:has-text('tool traffic') span");
    await ui.click("[aria-label=Parts] a:text('Read')");
    await ui.click(".cell");
    expect(await ui.page.locator("pre").last().textContent()).toBe(
      `${HOSTILE}\\u001b[2J\\u202e\n${bulk("page")}`,
    );
    await ui.press("u", "u");
    expect(await ui.text("[aria-label=Level] b")).toContain("tool traffic");
  });

  test("sees a proxied request arrive, with its markers and what changed", async () => {
    const { home, api, proxy, agent, turn } = await proxied();
    const ui = await browse(home, proxy.dashboard);
    await ui.open("requests");
    await ui.shows("No proxied requests yet");
    const reset = String(Math.round(Date.now() / 1000) + 3600);
    const headers = {
      "anthropic-ratelimit-unified-5h-utilization": "0.42",
      "anthropic-ratelimit-unified-5h-reset": reset,
    };
    await turn([running(50), { headers }]);
    await ui.shows("#2");
    await ui.click("a:has-text('#2')");
    expect(await ui.tile("What changed since #1")).toBe("It only adds");
    expect(await ui.text("section[aria-label=Messages]")).toMatch(
      /messages\.2\s+user: Bash .*50 lines\s+cache marker, 5m\s*new/,
    );

    agent.fields.tools.pop();
    agent.fields.tools.push(toolNamed("Grep"));
    agent.messages[2].content[0].content = "Gone.";
    api.script = [];
    agent.messages = agent.messages.map((message) => ({
      ...message,
      content:
        typeof message.content === "string"
          ? message.content
          : message.content.filter(({ type }: { type: string }) => type !== "thinking"),
    }));
    await agent.say("Again.");
    await ui.click("a:has-text('#3')");
    expect(await ui.tile("What changed since #2")).toBe("tools changed");
    expect(await ui.text("section[aria-label=Tools]")).toMatch(/Grep\s+new[^]*Workflow\s+removed/);
    await ui.click("a:has-text('messages.2')");
    expect(await ui.text(".versions")).toMatch(/Before[^]*line 50[^]*Now[^]*Gone\./);

    await ui.open("");
    expect(await ui.text("[aria-label=Quota]")).toContain("Five-hour limit: 42% used");
    await ui.click("[aria-label=Quota] a");
    expect(await ui.tile("Five-hour limit")).toBe("42%");
    expect(await ui.rows("By agent")).toEqual([["main", "", "42.0%"]]);
    await ui.open("");
    expect(await ui.tile("Requests")).toBe("3");
    await ui.open(`sessions/${agent.session}/trim`);
    expect(await ui.text("[role=alert]")).toContain("known only from the proxy");
  });

  test("marks the proxy's cut where the window fell, and counts its saving", async () => {
    const { home, proxy, agent } = await cutSession();
    const ui = await browse(home, proxy.dashboard);
    await ui.open(`sessions/${agent.session}`);
    expect(await ui.text("[aria-label=Marks]")).toMatch(
      /Request 10: The proxy cut, .* the cache was lost anyway/,
    );
    await ui.open("");
    expect(await ui.tile("Saved by lagan")).toBe(usd((await home.json(["savings"])).totals.savedUsd));
  });

  test.skipIf(!clientAvailable)("marks the plugin's cut likewise, and as no summary", async () => {
    const pilot = await autopilot();
    const id = await coldSession(pilot);
    const client = pilot.start({ resume: id });
    await client.send("Go on.");
    await client.send("And on.");
    await client.end();
    const ui = await browse(pilot.home, (await startUi(pilot.home)).url);
    await ui.open(`sessions/${id}`);
    expect(await ui.text("[aria-label=Marks]")).toMatch(
      /Request 10: The plugin cut, .* the cache was lost anyway/,
    );
    expect(await ui.text("[aria-label=Marks]")).not.toContain("summarised");
  });

  test("shows what keeping the cache warm lost in a session that was never cut", async () => {
    const home = await scratchHome();
    const session = ordinary();
    const at = session.clock + 270_000;
    const usage = { input: 4, output: 1, write5m: 0, write1h: 0, read: 500_000 };
    logModelCall(home.save(session), { at, usage: usageOf(usage) });
    appendUpkeep(home.store, session.id, [{ kind: "refresh", at, model: session.model, ttl: "5m", usage }]);
    const { savedUsd } = (await home.json(["savings"])).totals;
    const ui = await browse(home, (await startUi(home)).url);
    await ui.open("savings");
    await ui.shows(`Keeping the cache warm lost ${usd(-savedUsd)} in 1 session`);
    expect((await ui.rows("Kept warm"))[0]!.slice(1, 4)).toEqual(["main", "1", "$0.10"]);
    await ui.open("");
    await ui.shows("cache refreshes");
    expect(await ui.tile("Lost by lagan")).toBe(usd(-savedUsd));
  });

  test("fits a narrow window, and keeps the snapshots' names there", async () => {
    const home = await scratchHome();
    const session = ordinary();
    home.save(session);
    await home.json(["snapshot", "study", session.id]);
    const ui = await browse(home, (await startUi(home)).url);
    await ui.page.setViewportSize({ width: 420, height: 900 });
    for (const view of ["", "sessions", `sessions/${session.id}`, "requests", "replay", "snapshots"]) {
      await ui.open(view);
      expect(await ui.page.evaluate("document.documentElement.scrollWidth"), view).toBe(420);
    }
    expect((await ui.page.locator(".node .name").last().boundingBox()).width).toBeGreaterThan(150);
  });

  test("starts empty, follows a session as it grows, and says what it lacks and when lagan has gone", async () => {
    const home = await scratchHome();
    const { url, stop } = await startUi(home);
    const ui = await browse(home, url);
    for (const [view, said] of Object.entries({
      replay: "No session to replay",
      snapshots: "No snapshots",
      nowhere: "no such view",
      sessions: "No sessions yet",
      "": "No sessions yet",
    })) {
      await ui.open(view);
      expect(await ui.text()).toContain(said);
    }
    const session = bill(prompted(), { input: 7000 });
    home.save(session);
    await expect.poll(() => ui.tile("Requests")).toBe("1");
    await ui.open(`sessions/${session.id}`);
    session.user("More.");
    home.save(bill(session, { input: 9123 }));
    await ui.shows("What fills it now: 9,123 tokens");

    mkdirSync(join(home.store, "recordings"));
    writeFileSync(join(home.store, "recordings", "later.wire"), '{"recording":99}\n');
    home.save(ordinary("other"));
    await ui.open("sessions");
    await ui.shows("lacks 1 file");
    await stop();
    await ui.shows("lagan does not answer");
    expect(await ui.rows("Sessions")).toHaveLength(2);
  });

  test("takes the system's theme until one is chosen", async () => {
    const home = await scratchHome();
    const second = await startUi(home);
    const ui = await browse(home, (await startUi(home)).url, { alsoAt: second.url });
    const paper = () =>
      ui.page.evaluate(() => getComputedStyle(document.querySelector("header")!).backgroundColor);
    await ui.open("");
    expect(await paper()).toBe("rgb(255, 255, 255)");
    await ui.page.emulateMedia({ colorScheme: "dark" });
    await expect.poll(paper).toBe("rgb(13, 17, 23)");
    await ui.press("t");
    // Each run has another port.
    await ui.page.goto(second.url);
    await expect.poll(paper).toBe("rgb(255, 255, 255)");
  });
});
