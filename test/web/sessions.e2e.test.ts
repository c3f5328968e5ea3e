// The dashboard's pages on one session and on one request, in a real browser.
import { once } from "node:events";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { clientAvailable } from "../support/real-client/index.ts";
import { autopilot, bash } from "../support/autopilot.ts";
import { bill, prompted } from "../support/billing.ts";
import { browse, browserAvailable, startUi, usd } from "../support/dashboard.ts";
import { history } from "../support/diet-history.ts";
import { scratchHome, type Home } from "../support/lagan.ts";
import { Agent, cutSession, proxied, running, startProxy } from "../support/proxied.ts";
import { Builder, bulk, ordinary, uuidOf } from "../support/transcript.ts";

const visit = async (home: Home, ...flags: string[]) => browse(home, (await startUi(home, ...flags)).url);

describe.skipIf(!browserAvailable)("a session's page", () => {
  test("opens for a branch in a folder of the user's, and its pointers and logs open too", async () => {
    const home = await scratchHome();
    const session = ordinary();
    for (let i = 0; i < 30; i++) session.bash(`./job ${i}`, bulk(`job${i}`));
    home.save(session.age());
    mkdirSync(join(home.cwd, "out"));
    const { forkId } = await home.json(["branch", session.id, "--name", "aside", "--out", "out"]);
    const ui = await visit(home);
    await ui.open("snapshots");
    await ui.click("a:text('aside')");
    await ui.shows("What fills it now");

    await ui.open(`sessions/${forkId}?part0=tool+traffic&part1=Read&part2=/made/up/import.ts`);
    await ui.click("pre button");
    expect(await ui.text(".recalled pre")).toBe(bulk("import"));
    await ui.open(`sessions/${forkId}?part0=logs+of+folded+calls`);
    // The first is the log's own id, and the second starts its first line.
    await ui.click("pre button:nth-of-type(2)");
    expect(await ui.text(".recalled pre")).toContain(bulk("profile").trim());
    await ui.click("a:text-is('Cuts')");
    await ui.click("tr:has-text('node profile.js, 60 lines') button");
    expect(await ui.text(".recalled pre")).toBe(bulk("profile"));

    await ui.open(`sessions/${session.id}/trim`);
    const rows = await ui.rows("What standard frees");
    const tokens = rows.map(([, figure]) => Number(figure!.replaceAll(",", "")));
    const { tokensBefore, tokensAfter } = await home.json(["trim", session.id, "--dry-run"]);
    expect(rows.join()).toContain("the logs");
    expect(tokens.pop()).toBe(tokensBefore - tokensAfter);
    expect(tokens.reduce((a, b) => a + b)).toBe(tokensBefore - tokensAfter);

    const moved = await home.json(["branch", session.id, "--to", "codex"]);
    await ui.open("snapshots");
    await ui.click(".node:has-text('moved to codex') a");
    expect(ui.page.url()).toContain(moved.forkId);
    expect(await ui.text(".titles")).toContain(`moved from claude-code's ${session.id.slice(0, 8)}`);
  });

  test("opens from a hit, whose whole text shows the match, and the focus is kept on the way", async () => {
    const home = await scratchHome();
    const session = ordinary();
    const long = (lines: number) =>
      `${"plain filler line\n".repeat(lines)}the Wombat sleeps\n${bulk("rest")}`;
    session.bash("./near", long(500));
    session.bash("./far", long(20_000));
    home.save(session);
    const ui = await visit(home);
    const focused = () => ui.page.locator(":focus");
    await ui.open("search?words=wombat&limit=1");
    await ui.click("button:text('Show more')");
    expect(await focused().getAttribute("href")).toBe(`#/sessions/${session.id}`);
    for (const hit of ["li:nth-child(1)", "li:nth-child(2)"]) {
      await ui.click(`.hits > ${hit} button:text('Whole text')`);
      const [box, mark] = ["pre", "pre mark"].map((part) => ui.page.locator(`.hits > ${hit} ${part}`));
      expect(await mark!.innerText()).toBe("Wombat");
      const { y, height } = (await box!.boundingBox())!;
      const below = (await mark!.boundingBox())!.y - y;
      expect(below).toBeGreaterThan(0);
      expect(below).toBeLessThan(height);
    }
    await ui.open("sessions");
    await ui.press("j", "Enter");
    await ui.shows("What fills it now");
    await ui.page.goBack();
    await expect.poll(() => focused().getAttribute("href")).toBe(`#/sessions/${session.id}`);
  });

  test("shows its subagents' work and cost", async () => {
    const home = await scratchHome();
    const session = bill(prompted(), { input: 1000 });
    session.tool("Agent", { description: "Count the files", prompt: "Count every file." }, "Nine.");
    const folder = join(home.save(session).replace(/\.jsonl$/, ""), "subagents");
    const helper = bill(bill(prompted("the review"), { input: 400_000 }), { input: 500_000 });
    mkdirSync(folder, { recursive: true });
    const rows = helper.records.map((row) =>
      JSON.stringify({ ...row, isSidechain: true, sessionId: session.id }),
    );
    writeFileSync(join(folder, "agent-a1.jsonl"), `${rows.join("\n")}\n`);
    writeFileSync(join(folder, "agent-a1.meta.json"), '{"agentType":"Explore","description":"Review it"}');
    for (const [id, prompt] of [
      ["a2", "Count every file."],
      ["a3", "No call has this prompt."],
    ] as const) {
      const bare = new Builder(id, Date.now());
      bare.user(prompt);
      bare.bash("ls", bulk(id));
      const own = bare.records.map((row) =>
        JSON.stringify({ ...row, isSidechain: true, sessionId: session.id }),
      );
      writeFileSync(join(folder, `agent-${id}.jsonl`), `${own.join("\n")}\n`);
    }
    const { totals, agents } = await home.json(["cost", session.id]);
    const ui = await visit(home);
    await ui.open(`sessions/${session.id}`);
    expect(await ui.text(".titles")).toContain(`${usd(totals.usd)} in 6 requests`);
    expect((await ui.rows("Agents"))[1]).toEqual(["Explore Review it", "2 requests", usd(agents[1].usd)]);
    expect(agents.slice(2).map(({ task }: any) => task)).toEqual([
      "Count the files",
      "No call has this prompt.",
    ]);
    expect((await home.run(["context", agents[2].transcript.path])).code).toBe(0);
    await ui.click("a:text('Count the files')");
    expect(await ui.text("h1")).toBe("Count the files");
    expect(await ui.text(".titles")).toMatch(/A subagent of .* in 1 request/);
    await ui.open(`sessions/${session.id}%2Fagent-a2?part0=conversation&part1=your+prompts`);
    expect(await ui.text("pre")).toBe("Count every file.");
  });

  test("counts history that it shares with another session the same in its heading and its chart", async () => {
    const home = await scratchHome();
    const session = ordinary();
    home.save(session);
    const copy = Object.assign(session.age(2), { id: uuidOf("copy") });
    home.save(copy);
    const ui = await visit(home);
    for (const tab of ["/audit", "/trim", ""]) {
      await ui.open(`sessions/${copy.id}${tab}`);
      expect(await ui.text(".titles")).toMatch(/in 19 requests, of which .* is its own/);
    }
    await ui.page.locator(".plot").focus();
    expect(await ui.text(".readout b")).toContain("Request 19,");
  });

  test("marks each compaction on the first request after it, and gives a file one total", async () => {
    const home = await scratchHome();
    const session = new Builder().age(1);
    session.compact("First summary.");
    session.age(3);
    session.compact("Second summary.");
    session.tool("Read", { file_path: "/made/up/a.ts" }, bulk("a"));
    session.tool(
      "Edit",
      { file_path: "/made/up/a.ts", old_string: bulk("old"), new_string: bulk("new") },
      "Done.",
    );
    home.save(session.age(1));
    const ui = await visit(home);
    await ui.open(`sessions/${session.id}`);
    const marks = async () =>
      (await ui.text("[aria-label=Marks]"))
        .match(/[\w ]+(?=: The client summarised)/g)
        ?.map((each) => each.trim());
    expect(await marks()).toEqual(["Request 2", "Request 5"]);
    const { parts } = await home.json(["context", session.id]);
    const traffic = parts.find(({ name }: any) => name === "tool traffic").tokens.toLocaleString("en-US");
    expect(await ui.rows("Tokens by file")).toEqual([
      [expect.stringContaining("/made/up/a.ts"), "", `~${traffic}`],
    ]);

    session.compact("Third summary.");
    home.save(session);
    await ui.shows("Since the last request: The client summarised");
  });

  test.for([[], ["--no-bodies"]])(
    "opens for a session that only the proxy knows %s, also from another folder",
    async (flags) => {
      const { home, proxy, agent, turn } = await proxied(flags);
      await turn([running(50)]);
      await proxy.settle();
      cpSync(join(home.store, "recordings"), join(home.cwd, "copied"), { recursive: true });
      mkdirSync(join(home.cwd, "empty"));
      for (const dir of [[], ["--dir", "empty"], ["--dir", "copied", "--home", "other"]]) {
        const ui = await visit(home, ...dir);
        await ui.open(`sessions/${agent.session}`);
        expect(await ui.text()).toMatch(/in 2 requests[^]*What fills it now/);
        expect(await ui.page.locator("[role=alert]").count()).toBe(0);
        await ui.click("[aria-label=Session] a:text('Requests')");
        await ui.click("a:has-text('#2')");
        expect(await ui.text("h1")).toContain("Request 2");
      }
    },
  );

  test.skipIf(!clientAvailable)("follows the real client as it writes the transcript", async () => {
    const pilot = await autopilot();
    const client = pilot.start();
    await client.send("Begin.");
    const ui = await visit(pilot.home);
    await ui.open("sessions");
    await ui.click("[data-row]");
    await ui.shows("in 1 request");
    pilot.api.script = [{ tools: [pilot.large()] }, { tools: [bash("echo done")] }];
    await client.send("Go on.");
    await ui.shows(
      `What fills it now: ${pilot.api.mainRequests.at(-1)!.promptTokens!.toLocaleString("en-US")} tokens`,
    );
    await expect.poll(() => ui.text("main")).toContain("in 4 requests");
    await client.end();
  });
});

test.skipIf(!browserAvailable)("the diet's changes stand together, above what is left as it is", async () => {
  const names = Array.from({ length: 30 }, (_, i) => `/made/up/rule${i}.md`);
  const { home, actions } = await history(20, (session) => {
    session.attach({ type: "instructions", files: names.map((path) => ({ path, content: bulk(path, 2) })) });
    session.say("Read.");
  });
  const all = Object.entries(await actions());
  const changes = all.filter(([, action]) => action !== "keep" && action !== "show").map(([name]) => name);
  const ui = await visit(home);
  await ui.open("diet");
  expect(changes.length).toBeGreaterThan(2);
  expect((await ui.rows("Actions")).map(([item]) => item)).toEqual(
    changes.map((name) => expect.stringContaining(name)),
  );
  expect(await ui.rows("Items")).toHaveLength(20);
  await ui.click("button:text('Show more')");
  expect(await ui.rows("Items")).toHaveLength(all.length - changes.length);
  expect(await ui.page.locator("[aria-label=Items] tbody tr:nth-child(21):focus").count()).toBe(1);
});

describe.skipIf(!browserAvailable)("a request's page", () => {
  test("gives a failure's message, and the real cause after a retry or a switch of model", async () => {
    const { home, api, proxy, agent, turn } = await proxied();
    await turn([]);
    agent.messages.push({ role: "user", content: "More." });
    api.script = [{ error: { status: 529, type: "overloaded_error", message: "Too busy just now" } }];
    await agent.post();
    await agent.step();
    agent.fields.model = "claude-sonnet-5-6";
    await turn([]);
    const ui = await browse(home, proxy.dashboard);
    await ui.open(`requests/${agent.session}/2`);
    expect(await ui.text("[role=alert]")).toMatch(/529.*Too busy just now/);
    await ui.open(`requests/${agent.session}/3`);
    expect(await ui.tile("What changed")).toBe("It is a retry");
    await ui.open(`requests/${agent.session}/4`);
    expect(await ui.tile("What changed since #3")).toBe("model switch");
  });

  test("shows a stream that failed part-way, by an error or by a lost connection", async () => {
    const event = (data: Record<string, unknown> & { type: string }) =>
      `event: ${data.type}\ndata: ${JSON.stringify(data)}\n\n`;
    let count = 0;
    const upstream = createServer((request, response) => {
      request.resume();
      const message = {
        id: `msg_${++count}`,
        model: "claude-opus-5-6",
        usage: { input_tokens: 900, output_tokens: 1 },
      };
      response.writeHead(200, { "content-type": "text/event-stream" });
      response.write(event({ type: "message_start", message }), () =>
        count === 1
          ? response.end(event({ type: "error", error: { message: "Gave up half-way" } }))
          : response.destroy(),
      );
    });
    await once(upstream.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => upstream.close().closeAllConnections());
    const home = await scratchHome();
    const proxy = await startProxy(home, `http://127.0.0.1:${(upstream.address() as AddressInfo).port}`);
    const agent = new Agent(proxy.url);
    agent.messages.push({ role: "user", content: "Go." });
    for (let i = 0; i < 2; i++) await expect(agent.post()).rejects.toThrow(/./);
    const ui = await browse(home, proxy.dashboard);
    await ui.open(`requests/${agent.session}/1`);
    expect(await ui.text("[role=alert]")).toMatch(/broken off.*Gave up half-way/);
    await ui.open(`requests/${agent.session}/2`);
    expect(await ui.text("[role=alert]")).toMatch(/broken off/);
    expect(await ui.text("[role=alert]")).not.toContain("No message");
  });

  test("gives the size that the proxy sent, and the audit does not take its cut for the client's", async () => {
    const { home, api, proxy, agent } = await cutSession();
    const session = Object.assign(new Builder("same", Date.now()), { id: agent.session });
    for (const { response } of api.requests) {
      session.user("Go on.");
      session.row("assistant", { message: { ...response, content: [{ type: "text", text: "Done." }] } });
    }
    home.save(session);
    const ui = await browse(home, proxy.dashboard);
    await ui.open(`requests/${agent.session}/10`);
    expect(await ui.text(".titles")).toContain(`${Math.round(api.requests[9]!.raw.length / 1000)} kB sent`);
    expect(await ui.tile("Kept out by lagan")).toMatch(/^~\d\dk tokens/);
    expect(await ui.tile("What changed since #9")).toBe("lagan cut");
    await ui.open(`sessions/${agent.session}/audit`);
    expect(await ui.text()).not.toContain("window shrank");
    await ui.open("savings");
    expect((await ui.rows("Cuts"))[0]!.at(-1)).toBe(usd((await home.json(["savings"])).totals.savedUsd));
  });
});
