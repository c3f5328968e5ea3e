// What the client attaches to rows goes when the plugin builds a row anew. These hold the plugin to how it really does.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { clientAvailable, startClient, type LiveClient } from "../support/real-client/index.ts";
import { autopilot, bash, expectClean, ledgerOf, sent, think } from "../support/autopilot.ts";
import { startProxy } from "../support/proxied.ts";
import { bulk } from "../support/transcript.ts";
import { sentOfType } from "../support/wire.ts";

const count = (text: string, word: string) => text.split(word).length - 1;
const hook = (command: string) => [{ hooks: [{ type: "command", command }] }];

describe.skipIf(!clientAvailable).each(["claude-opus-5-6", "claude-opus-4-6"])("on %s", (model) => {
  async function session() {
    const pilot = await autopilot();
    const { home, api } = pilot;
    return {
      ...pilot,
      read(name: string, text: string) {
        writeFileSync(join(home.cwd, name), text);
        return { name: "Read", input: { file_path: join(home.cwd, name) } };
      },
      /** Cuts, and returns the request of the next prompt. */
      async cut(client: LiveClient) {
        const cuts = ledgerOf(home).length;
        await client.send("/lagan trim");
        await expect
          .poll(() => client.events.filter(({ subtype }) => subtype === "compact_boundary"))
          .toHaveLength(cuts + 1);
        api.script = [];
        void client.send(`After cut ${cuts}.`).catch(() => undefined);
        await expect.poll(() => sent(api.mainRequests.at(-1))).toContain(`After cut ${cuts}.`);
        return sent(api.mainRequests.at(-1));
      },
    };
  }

  test("a nested CLAUDE.md is sent once, after two cuts and a resume", async () => {
    const s = await session();
    mkdirSync(join(s.home.cwd, "nested"));
    writeFileSync(join(s.home.cwd, "nested", "CLAUDE.md"), "NESTED-RULE");
    const options = { model, allowedTools: ["Bash", "Read"] };
    const comeBack = async (client: LiveClient, script: object[] = []) => {
      const next = s.start({ ...options, resume: await s.leave(client) });
      const first = s.api.mainRequests.length;
      s.api.script = script;
      await next.send("I am back.");
      return [next, sent(s.api.mainRequests[first])] as const;
    };
    const first = s.start(options);
    s.api.script = [...s.small(2), { tools: [s.read("nested/a.txt", bulk("nested", 600))] }, ...s.work(16)];
    await first.send("Work.");
    const [second, once] = await comeBack(first, s.work(16));
    const [third, twice] = await comeBack(second);
    const [, resumed] = await comeBack(third);

    expectClean(s.api);
    expect(ledgerOf(s.home)).toHaveLength(2);
    expect(once).not.toContain("nested line 300 ");
    expect([once, twice, resumed].map((text) => count(text, "NESTED-RULE"))).toEqual([1, 1, 1]);
  });

  test("a nested CLAUDE.md and a rule for its path are each sent once, over cuts inside one turn", async () => {
    const s = await session();
    for (const folder of ["nested", ".claude/rules"])
      mkdirSync(join(s.home.cwd, folder), { recursive: true });
    writeFileSync(join(s.home.cwd, "nested", "CLAUDE.md"), "NESTED-RULE");
    writeFileSync(join(s.home.cwd, ".claude/rules/a.md"), '---\npaths: ["nested/**"]\n---\nPATH-RULE');
    const client = s.start({
      model,
      allowedTools: ["Bash", "Read"],
      env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "100000" },
    });
    const large = Array.from({ length: 14 }, () => ({ ...think, tools: [s.large()] }));
    s.api.script = [{ tools: [s.read("nested/a.txt", bulk("nested", 600))] }, ...large];
    await client.send("Work.");

    expectClean(s.api);
    expect(ledgerOf(s.home).length).toBeGreaterThan(2);
    const texts = s.api.mainRequests.slice(1).map(sent);
    expect(texts.at(-1)).not.toContain("nested line 300 ");
    for (const rule of ["NESTED-RULE", "PATH-RULE"])
      expect(texts.map((text) => count(text, rule))).toEqual(texts.map(() => 1));
  });

  test.for([0, 1, 2])("a message typed during a batch stays, when call %i ends last", async (slow) => {
    const s = await session();
    const client = s.start({ model });
    const batch = [0, 1, 2].map((i) => bash(`${s.large().input.command}${i === slow ? "; sleep 1" : ""}`));
    const steps = [...s.small(1), { ...think, tools: batch }, ...s.work(16)];
    s.api.script = (_, i) => {
      if (i === 1) void client.send("TYPED-MID-TURN").catch(() => undefined);
      return steps[i];
    };
    await client.send("Work.");
    s.api.script = [];
    await s.start({ model, resume: await s.leave(client) }).send("I am back.");

    expectClean(s.api);
    const cut = sent(s.api.mainRequests.at(-1));
    expect(count(cut, "TYPED-MID-TURN")).toBe(1);
    expect(cut.match(/big[012] line 300 /g)).toHaveLength(1);
  });

  test("a prompt sheds a file's change and a hook's output, and keeps all else", async () => {
    const s = await session();
    const hooks = {
      UserPromptSubmit: hook(`grep -q "^.*prompt.:.Second" && echo '${bulk("HOOKED", 40)}'; true`),
    };
    const options = {
      model,
      allowedTools: ["Bash", "Write"],
      args: ["--settings", JSON.stringify({ hooks })],
    };
    const client = s.start(options);
    const turn = async (prompt: string, script: object[]) => {
      s.api.script = [...script, { text: "Done." }];
      await client.send(prompt);
    };
    const write = (name: string) => ({
      name: "Write",
      input: { file_path: join(s.home.cwd, name), content: "one\n" },
    });
    await turn("First.", [{ tools: [write("a.txt")] }, { tools: [write("b.txt")] }]);
    writeFileSync(join(s.home.cwd, "a.txt"), bulk("CHANGED", 40));
    await turn("Second,\n\n  with its spaces.", s.small(1));
    writeFileSync(join(s.home.cwd, "b.txt"), bulk("BESIDE", 40));
    writeFileSync(join(s.home.cwd, "c.txt"), "MENTIONED");
    await turn("Third, about @c.txt", s.work(16));
    const uncut = sent(s.api.mainRequests.at(-1));
    s.api.script = [];
    await s.start({ ...options, resume: await s.leave(client) }).send("I am back.");

    expectClean(s.api);
    const cut = sent(s.api.mainRequests.at(-1));
    const words = [
      "CHANGED line 30 ",
      "HOOKED line 30 ",
      "MENTIONED",
      "Second,\\n\\n  with its spaces.",
      "Third, about",
    ];
    expect(words.map((word) => count(uncut, word))).toEqual([1, 1, 1, 1, 1]);
    expect(words.map((word) => count(cut, word))).toEqual([0, 0, 1, 1, 1]);
  });

  test("a running shell's id and output file stay", async () => {
    const s = await session();
    const client = s.start({ model });
    const shell = { name: "Bash", input: { command: "sleep 60", run_in_background: true } };
    s.api.script = [...s.small(2), { tools: [shell] }, ...s.work(16)];
    await client.send("Work.");
    const launch = sentOfType(s.api.mainRequests.at(-1)!, "tool_result")[2]!.content as string;
    const [, id, file] = /ID: (\w+).*?(\/\S+\.output)/.exec(launch)!;
    const cut = await s.cut(client);

    expectClean(s.api);
    expect(cut).not.toContain("big0 line 300 ");
    for (const kept of [`ID: ${id}`, file!, "sleep 60"]) expect(cut).toContain(kept);
  });

  test("work that has ended in the background is not reported as unfinished, after a cut or a trim", async () => {
    const s = await session();
    const options = { model, allowedTools: ["Bash", "Agent"] };
    const client = s.start(options);
    const shell = { name: "Bash", input: { command: "sleep 1", run_in_background: true } };
    const agent = (prompt: string) => ({
      name: "Agent",
      input: { description: "Look", prompt, run_in_background: true },
    });
    const steps = [
      ...s.small(1),
      { tools: [shell] },
      { tools: [agent("Be quick.")] },
      { tools: [bash("sleep 2")] },
      { tools: [agent("Be slow.")] },
      { text: "Waiting." },
    ];
    let step = 0;
    s.api.script = (request) => {
      if (request.class === "main") return steps[step++] ?? { text: "Noted." };
      const waits = sent(request).includes("Be slow.") && !sent(request).includes("sleep 2");
      return waits ? { tools: [bash("sleep 2")] } : { text: bulk("report", 100) };
    };
    s.api.sideScript = s.api.script;
    await client.send("Work.");
    await expect.poll(() => count(sent(s.api.mainRequests.at(-1)), "<status>completed")).toBe(3);
    await expect.poll(() => client.events.filter(({ type }) => type === "result")).toHaveLength(2);
    s.api.script = s.work(16);
    await client.send("More.");
    const resume = await s.leave(client);
    const { forkId } = await s.home.json(["trim", resume]);
    const ended = async (id: string) => {
      s.api.script = [];
      const next = s.start({ ...options, resume: id });
      await next.send("I am back.");
      await next.end();
      const text = sent(s.api.mainRequests.at(-1));
      expect(text).not.toContain("big0 line 300 ");
      return text.match(/<status>(?!completed)\w+|.{40}n't finish.{40}/g);
    };
    expect([await ended(forkId), await ended(resume), await ended(resume)]).toEqual([null, null, null]);
    expectClean(s.api);
  });

  test.for(["plugin", "proxy"])("the client's reminders do not stop the %s from folding", async (way) => {
    const s = await session();
    const front =
      way === "proxy" ? await startProxy(s.home, s.api.url, ["--optimize"], { asChild: true }) : s.api;
    const options = { model, args: ["--plugin-dir", s.pluginDir] };
    const first = startClient(s.home, s.api, options);
    s.api.script = s.work(45);
    await first.send("Work.");
    await startClient(s.home, front, { ...options, resume: await s.leave(first) }).send("I am back.");

    expectClean(s.api);
    // The carrier's two calls, and the latest rounds.
    expect(sentOfType(s.api.mainRequests.at(-1)!, "tool_use").length).toBeLessThanOrEqual(2 + 7);
  });
});
