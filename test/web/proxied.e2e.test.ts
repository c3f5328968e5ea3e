// The dashboard beside `serve`, in a real browser: the page, the terminal and the proxy's own lines give one cause.
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { browse, browserAvailable, startUi } from "../support/dashboard.ts";
import { scratchHome } from "../support/lagan.ts";
import { Agent, heavyTurn, proxied, running, startProxy } from "../support/proxied.ts";
import { bulk } from "../support/transcript.ts";

const STREAM = { "content-type": "text/event-stream" };
const event = (type: string, fields = {}) =>
  `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
const opening = (id: string) =>
  event("message_start", {
    message: { id, model: "claude-opus-5-6", usage: { input_tokens: 900, output_tokens: 1 } },
  });

describe.skipIf(!browserAvailable)("the dashboard beside serve", () => {
  test("names a switch of model and a restart without --optimize, and numbers requests as the list does", async () => {
    const { home, api, proxy, agent, turn } = await proxied(["--optimize"]);
    const ui = await browse(home, (await startUi(home)).url);
    agent.messages.push({ role: "user", content: "Tune the quokka importer." });
    api.script = [{ error: { status: 529, type: "overloaded_error", message: "Too busy" } }];
    await agent.post();
    api.script = heavyTurn();
    while (await agent.step());
    agent.fields.model = "claude-sonnet-5-6";
    await turn([{ tools: running(2).tools }, { text: "Done." }], agent, bulk("a long prompt", 200));
    await proxy.settle();

    await ui.open(`sessions/${agent.session}`);
    const marks = await ui.text("[aria-label=Marks]");
    expect(marks).toMatch(/Request 11: The proxy cut, .* lost anyway/);
    expect(marks).toMatch(/Request 11: .* Cause: model switch .*so the proxy cut it/);
    expect(marks).not.toMatch(/lagan cut|expired/);
    await ui.page.locator(".plot").focus();
    await ui.press("PageUp", "Enter");
    expect(await ui.text("h1")).toContain("Request 11 of");
    expect(await ui.text(".titles")).toContain("miss: model switch");
    expect(await ui.tile("What changed since #10")).toBe("model switch");
    await ui.click("a:has-text('messages.2')");
    await ui.page
      .locator("pre button", { hasText: /^[0-9a-f]{8}$/ })
      .first()
      .click();
    await expect.poll(() => ui.text(".recalled pre")).toMatch(/job\d+x \d+ line 1 /);

    // A client whose reply was lost sends the same bytes again.
    await proxy.restart([]);
    expect((await agent.post(agent.bodies.at(-1))).status).toBe(200);
    await proxy.settle();
    await ui.open(`requests/${agent.session}/13`);
    expect(await ui.tile("What changed since #12")).toBe("cuts lifted");
    expect(await ui.text()).not.toMatch(/retry|history changed/);
    const { events } = await home.json(["audit", agent.session!]);
    expect(events.flatMap(({ cause }: any) => cause ?? [])).toEqual(["model-switch", "cuts-lifted"]);
    expect((await proxy.said("finding")).join()).toMatch(/model switch.*cuts lifted/);

    const body = agent.body();
    await agent.post({
      ...body,
      messages: [...body.messages, { role: "user", content: "." }],
      max_tokens: 1,
    });
    await proxy.settle();
    await ui.open(`requests/${agent.session}/14`);
    expect(await ui.tile("What changed")).toBe("It is a refresh");
    expect((await home.json(["cost", agent.session!])).agents[1]).toMatchObject({
      type: "cache refresh",
      task: "",
    });

    await ui.open("search?words=quokka");
    const [, ...args] = (await ui.text(".hits .command code")).split(" ");
    expect(await home.run(args)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("quokka importer"),
    });

    await ui.page.setViewportSize({ width: 360, height: 800 });
    await ui.open("requests");
    const clipped = await ui.page.evaluate(`[...document.querySelectorAll("td .badge")].map((badge) =>
      badge.getBoundingClientRect().right > Math.min(badge.parentElement.getBoundingClientRect().right, innerWidth))`);
    expect(new Set(clipped as boolean[])).toEqual(new Set([false]));
  });

  test("follows requests while one streams, and shows a blank answer and a stopped proxy as failures", async () => {
    const waiting: ServerResponse[] = [];
    const seen: string[] = [];
    const upstream = createServer((request, response) => {
      request.resume();
      if (request.method === "HEAD") return void response.end();
      seen.push(request.url!);
      waiting.push(response);
    });
    await once(upstream.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => upstream.close().closeAllConnections());
    const home = await scratchHome();
    const proxy = await startProxy(home, `http://127.0.0.1:${(upstream.address() as AddressInfo).port}`);
    const agent = new Agent(proxy.url);
    agent.messages.push({ role: "user", content: "Go." });
    async function ask(headers: Record<string, string>, first: string) {
      const reply = fetch(`${proxy.url}/v1/messages`, {
        method: "POST",
        headers: { "x-claude-code-session-id": agent.session! },
        body: JSON.stringify(agent.body()),
      });
      await expect.poll(() => waiting.length).toBe(1);
      const response = waiting.pop()!.writeHead(200, headers);
      response.write(first);
      return { response, reply: await reply };
    }

    const held = await ask(STREAM, opening("msg_1"));
    const ui = await browse(home, proxy.dashboard);
    await ui.open("requests");
    await ui.shows("No proxied requests yet");
    held.response.end(event("message_stop"));
    expect(await held.reply.text()).toBe(opening("msg_1") + event("message_stop"));
    await ui.shows("#1");

    const blanks = [
      [STREAM, ""],
      [STREAM, event("ping")],
      [{ "content-type": "text/html" }, "<!doctype html><h1>Sign in</h1>"],
    ] as const;
    for (const [headers, body] of blanks) {
      const { response, reply } = await ask(headers, body);
      response.end();
      expect(await reply.text()).toBe(body);
    }
    await ui.shows("#4");
    expect((await ui.rows("Requests")).map((row) => row.at(-1))).toEqual([
      "no reply",
      "no reply",
      "no reply",
      "",
    ]);
    await ui.click("a:has-text('#4')");
    expect(await ui.text("[role=alert]")).toMatch(/no reply.*web page/);
    expect(seen).toEqual(Array(4).fill("/v1/messages"));

    const stopped = await ask(STREAM, opening("msg_5"));
    await proxy.restart();
    await expect(stopped.reply.text()).rejects.toThrow(/./);
    const { requests } = await home.json(["audit", agent.session!, "--requests"]);
    expect(requests.find(({ number }: any) => number === 5).error).toMatch(/^The proxy was stopped/);
    const { stdout } = await home.run(["audit", agent.session!, "--requests"]);
    for (const text of [stdout, (await proxy.said("request")).join("\n")]) {
      expect(text.match(/no reply/g)).toHaveLength(3);
      expect(text.match(/proxy stopped/g)).toHaveLength(1);
    }
  });
});
