import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { clientAvailable, clientPath, runClient, type LiveClient } from "../client/index.ts";
import {
  autopilot,
  bash,
  coldSession,
  expectAppendOnly,
  expectClean,
  pointersIn,
  said,
  sent,
  think,
  until,
} from "../support/autopilot.ts";
import { entry, read } from "../support/lagan.ts";
import { inTerminal, tmuxAvailable } from "../support/terminal.ts";
import { bulk, imageBlock, ordinary, png, pointerIds } from "../support/transcript.ts";
import { sentOfType } from "../support/wire.ts";

const lastResult = (api: { mainRequests: Parameters<typeof sentOfType>[0][] }) =>
  sentOfType(api.mainRequests.at(-1)!, "tool_result").at(-1);

/** The command's result is followed by one more, for the compaction that it starts. */
async function trimNow(client: LiveClient) {
  const results = () => client.events.filter(({ type }) => type === "result").length;
  const before = results();
  await client.send("/lagan trim");
  await until(() => results() === before + 2);
}

describe.skipIf(!clientAvailable)("the plugin", () => {
  test("is valid, and never cuts a short warm session", async () => {
    const { home, api, pluginDir, work, start } = await autopilot();
    expect(
      execFileSync(clientPath(), ["plugin", "validate", pluginDir], { env: home.env, encoding: "utf8" }),
    ).toContain("Validation passed");
    api.script = work();
    const client = start();
    for (const prompt of ["Work.", "More.", "Again."]) await client.send(prompt);
    expect(said(client)).toEqual([]);
    expectAppendOnly(api.mainRequests);
  });

  test("cuts before the first request of a cold resume, and the cut lasts with and without the plugin", async () => {
    const pilot = await autopilot();
    const { home, api } = pilot;
    const hook = { SessionStart: [{ hooks: [{ type: "command", command: "echo FROM-MY-HOOK" }] }] };
    const resume = await coldSession(pilot);
    const before = api.mainRequests.length;
    api.script = [
      { ...think, tools: [bash("env")] },
      { ...think, text: "Back." },
    ];
    const client = pilot.start({ resume, args: ["--settings", JSON.stringify({ hooks: hook })] });
    await client.send("I am back.");
    expect(lastResult(api)?.content).not.toContain("PCT_OVERRIDE");
    await client.end();
    await runClient(home, api, { prompt: "With.", resume, args: ["--plugin-dir", pilot.pluginDir] });
    await runClient(home, api, { prompt: "Without.", resume });

    const after = api.mainRequests.slice(before);
    expectClean(api);
    expectAppendOnly(after);
    expect(after.map(pointersIn)).toEqual([3, 3, 3, 3]);
    expect(sent(after[0]).match(/FROM-MY-HOOK/g)).toHaveLength(1);
    expect(said(client)).toEqual([
      expect.stringMatching(/^Cut about \d+k of \d+k tokens .* cache has expired/),
    ]);

    const { cuts, totals } = await home.json(["savings"]);
    expect(cuts).toMatchObject([
      {
        reason: "cold",
        windowBefore: api.mainRequests[before - 1]?.promptTokens,
        windowAfter: after[0]?.promptTokens,
        requests: 4,
      },
    ]);
    expect(totals.savedUsd).toBeGreaterThan(0.1);
    expect((await home.json(["context"])).totalTokens).toBe(after.at(-1)?.promptTokens);
    expect((await home.json(["cost"])).totals.usd).toBeCloseTo(api.billUsd(), 6);
  });

  test("cuts a warm cache once the policy says that it pays, and audit names the miss", async () => {
    const { home, api, work, start } = await autopilot();
    api.script = work(40);
    const client = start();
    await client.send("Work.");
    const before = api.mainRequests.length;
    for (const prompt of ["More.", "Again."]) await client.send(prompt);
    await client.end();

    expectClean(api);
    expect(said(client)).toEqual([expect.stringContaining("pays back in")]);
    expect(api.mainRequests.slice(before - 1).map(pointersIn)).toEqual([0, 3, 3]);
    expectAppendOnly(api.mainRequests.slice(before));
    expect((await home.json(["audit"])).events).toMatchObject([{ kind: "miss", cause: "lagan-cut" }]);
    // Two requests have not yet paid for the rewrite.
    expect((await home.json(["savings"])).totals.savedUsd).toBeLessThan(0);
  });

  test("with --mid-turn cuts inside a turn, at a step without thinking", async () => {
    const { api, large, small, start } = await autopilot("--mid-turn", "--max-context", "30k");
    api.script = [{ ...think, tools: [large(), large()] }, ...small(7), ...small(3, {}), ...small(2)];
    await start().send("Work.");
    expectClean(api);
    expect(api.mainRequests.findIndex((request) => pointersIn(request) === 2)).toBe(9);
    expectAppendOnly(api.mainRequests.slice(9));
  });

  test("with --mid-turn cuts a subagent, and leaves its parent alone", async () => {
    const { home, api, large, small, start } = await autopilot("--mid-turn", "--max-context", "25k");
    const agent = {
      name: "Agent",
      input: {
        description: "Look",
        prompt: "Look around.",
        subagent_type: "general-purpose",
        run_in_background: false,
      },
    };
    api.script = [
      { tools: [agent] },
      ...small(1, {}),
      { tools: [large(), large()] },
      ...small(8, {}),
      { text: "Report." },
    ];
    const client = start({ allowedTools: ["Bash", "Agent"] });
    await client.send("Delegate.");
    await client.end();
    expectClean(api);
    expect(pointersIn(api.requests.findLast((request) => request.class === "subagent"))).toBe(2);
    expectAppendOnly(api.requests.filter((request) => request.class === "main"));
    expect((await home.json(["savings"])).cuts).toHaveLength(1);
  });

  test("cuts instead of the client's own summary, which runs only when a cut frees too little or is asked for", async () => {
    const { api, large, small, start } = await autopilot();
    const summaries = () => api.requests.filter((request) => request.class === "compaction").length;
    api.script = [
      ...Array.from({ length: 4 }, () => ({ ...think, tools: [large()] })),
      ...small(6),
      { ...think, tools: [large(), large()] },
      ...small(1),
    ];
    const client = start({ env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "100000" } });
    await client.send("Work.");
    expectClean(api);
    expect(said(client)).toEqual([expect.stringContaining("about to summarise")]);

    await client.send("/compact");
    expect(summaries()).toBe(1);
    api.script = [1, 2, 3].map((n) => ({ text: bulk(`talk ${n}`, 1300) }));
    for (const prompt of ["Talk.", "Talk.", "Talk.", "Talk."]) await client.send(prompt);
    expect(summaries()).toBe(2);
  });

  test("shows its next decision with /lagan, out of the model's sight, and cuts on /lagan trim", async () => {
    const { api, work, start } = await autopilot();
    api.script = work();
    const client = start();
    await client.send("Work.");
    expect((await client.send("/lagan")).result).toMatch(
      /Window: about \d+k[^]*warm for[^]*Next prompt: no cut[^]*would free about/,
    );
    await trimNow(client);
    expect(said(client)).toEqual([expect.stringContaining("You asked")]);
    await client.send("Go on.");
    expectClean(api);
    expect(pointersIn(api.mainRequests.at(-1))).toBe(3);
    expect(sent(api.mainRequests.at(-1))).not.toContain("Next prompt");
  });

  test("never lets /lagan trim become a summary, whatever overtakes it", async () => {
    const { api, work, start } = await autopilot();
    api.script = work();
    const client = start();
    await client.send("Work.");
    await Promise.all(["/lagan trim", "Go on.", "/lagan trim"].map((prompt) => client.send(prompt)));
    await until(() => client.events.filter(({ type }) => type === "result").length === 6);
    expectClean(api);
    expect(said(client)).toEqual([expect.stringContaining("You asked")]);
  });

  test("keeps what hooks said before a tool and after a reply, once, and hides its variables from them", async () => {
    const pilot = await autopilot();
    const { home, api, large, small } = pilot;
    const says = (hookEventName: string, additionalContext: string) =>
      `echo '${JSON.stringify({ hookSpecificOutput: { hookEventName, additionalContext } })}'`;
    const hook = (command: string) => [{ hooks: [{ type: "command", command }] }];
    const hooks = {
      PreToolUse: hook(`grep -q big0 && ${says("PreToolUse", "BEFORE-NOTE")}; true`),
      Stop: hook(`[ -e stopped ] || { touch stopped; ${says("Stop", "STOP-NOTE")}; }`),
      UserPromptSubmit: hook('echo "[$CLAUDE_AUTOCOMPACT_PCT_OVERRIDE]" >> seen'),
    };
    const args = ["--settings", JSON.stringify({ hooks })];
    api.script = [
      { tools: [large()] },
      { tools: [large()] },
      { text: "Done." },
      ...small(6),
      { ...think, text: "Done." },
    ];
    const first = pilot.start({ args });
    for (const prompt of ["Work.", "More."]) await first.send(prompt);
    await pilot.start({ args, resume: await pilot.leave(first) }).send("I am back.");

    expectClean(api);
    expect(pointersIn(api.mainRequests.at(-1))).toBe(2);
    expect(sent(api.mainRequests.at(-1)).match(/\w+-NOTE/g)).toEqual(["BEFORE-NOTE", "STOP-NOTE"]);
    expect(read(join(home.cwd, "seen"))).toBe("[]\n[]\n[]\n");
  });

  test("claims no more than the difference in the bill when the model changes with the cut", async () => {
    const bills = await Promise.all(
      ["off", "auto"].map(async (policy) => {
        const pilot = await autopilot("--policy", policy);
        pilot.api.script = pilot.work().map((reply) => ({ ...reply, thinkingTokens: 4000 }));
        const first = pilot.start();
        await first.send("Work.");
        const client = pilot.start({ resume: await pilot.leave(first), model: "claude-sonnet-5-6" });
        await client.send("I am back.");
        await client.end();
        return {
          usd: pilot.api.mainRequests.at(-1)!.usd,
          claimed: (await pilot.home.json(["savings"])).totals.savedUsd,
        };
      }),
    );
    expect(bills[1]!.claimed / (bills[0]!.usd - bills[1]!.usd)).toSatisfy(
      (ratio: number) => ratio > 0.7 && ratio < 1.15,
    );
  });

  test("only observes with auto-compaction off, and says so", async () => {
    const pilot = await autopilot();
    const client = pilot.start({ resume: await coldSession(pilot), env: { DISABLE_AUTO_COMPACT: "1" } });
    await client.send("I am back.");
    expect(said(client)).toEqual([expect.stringContaining("only observes")]);
    expect(pointersIn(pilot.api.mainRequests.at(-1))).toBe(0);
  });

  test.for(["claude-opus-5-6", "claude-sonnet-4-5"])(
    "on %s keeps all that rides beside the results",
    async (model) => {
      const pilot = await autopilot();
      const { home, api, large } = pilot;
      mkdirSync(join(home.cwd, "nested"));
      writeFileSync(join(home.cwd, "nested", "CLAUDE.md"), "NESTED-RULE");
      writeFileSync(join(home.cwd, "nested", "a.txt"), bulk("nested"));
      home.write(
        ".claude/skills/deploy/SKILL.md",
        "---\nname: deploy\ndescription: Deploys.\n---\nSKILL-BODY",
      );
      const context = JSON.stringify({
        hookSpecificOutput: { hookEventName: "PostToolUse", additionalContext: "HOOK-NOTE" },
      });
      const hooks = {
        PostToolUse: [{ matcher: "Write", hooks: [{ type: "command", command: `echo '${context}'` }] }],
      };
      const options = {
        model,
        allowedTools: ["Bash", "Read", "Write", "Skill"],
        args: ["--settings", JSON.stringify({ hooks })],
      };
      const client = pilot.start(options);
      const replies = [
        [large(), large(), bash("echo parallel")],
        [{ name: "Read", input: { file_path: join(home.cwd, "nested", "a.txt") } }],
        [{ name: "Skill", input: { skill: "deploy" } }, large()],
        [{ name: "ToolSearch", input: { query: "select:CronList" } }, large()],
        [{ name: "Write", input: { file_path: join(home.cwd, "out.txt"), content: "short" } }, large()],
        [bash(`echo '${bulk("input", 20)}' >/dev/null`)],
        [large(), bash("sleep 0.5")],
        ...pilot.small(16).map(({ tools }) => tools),
      ];
      api.script = (_, index) => {
        if (index === 6) void client.send("TYPED-MID-TURN").catch(() => undefined);
        return replies[index] ? { ...think, tools: replies[index] } : { text: "Done." };
      };
      await client.send([imageBlock(png(300, 300)), { type: "text", text: "Work." }]);
      const resume = await pilot.leave(client);
      const uncut = api.mainRequests.at(-1)!;
      await pilot.start({ ...options, resume }).send("I am back.");
      const cut = api.mainRequests.at(-1)!;

      expectClean(api);
      expect(sent(cut)).not.toMatch(/big[01] line|input line 9/);
      for (const kept of [
        "TYPED-MID-TURN",
        "NESTED-RULE",
        "SKILL-BODY",
        "HOOK-NOTE",
        '"tool_reference"',
        "parallel",
      ]) {
        expect(sent(uncut).split(kept).length, kept).toBeGreaterThan(1);
        expect(sent(cut).split(kept).length, kept).toBe(sent(uncut).split(kept).length);
      }
      expect(sentOfType(cut, "image")).toHaveLength(1);
      expect(cut.body.tools).toEqual(uncut.body.tools);
      for (const [type, field] of [
        ["tool_use", "id"],
        ["tool_result", "tool_use_id"],
      ] as const) {
        expect(sentOfType(cut, type).map((block) => block[field])).toEqual(
          sentOfType(uncut, type).map((block) => block[field]),
        );
      }
    },
  );

  test("lets the model recall an original, in pages, and refuses to write a pointer", async () => {
    const pilot = await autopilot();
    const { home, api } = pilot;
    writeFileSync(join(home.cwd, "long.txt"), bulk("long", 1200));
    api.script = [
      { tools: [{ name: "Read", input: { file_path: join(home.cwd, "long.txt") } }] },
      ...pilot.work(16),
    ];
    const first = pilot.start();
    await first.send("Work.");
    const originals = sentOfType(api.mainRequests.at(-1)!, "tool_result").map(
      ({ content }) => content as string,
    );
    const client = pilot.start({ resume: await pilot.leave(first) });
    await client.send("I am back.");
    const [long, id] = pointerIds(sent(api.mainRequests.at(-1)));
    const use = async (name: string, input: object) => {
      api.script = [{ tools: [{ name, input }] }];
      await client.send("Go on.");
      return lastResult(api)!;
    };
    const recall = async (input: object) => (await use("mcp__lagan__recall", input)).content as string;

    expect(await recall({ id })).toBe(originals[1]);
    expect(await recall({ id, pattern: "line 600" })).toMatch(
      /^600:big\d line 600 of some ordinary output\s*$/,
    );
    expect(await recall({ id, lines: "2" })).toMatch(/^big\d line 2 of some ordinary output\s*$/);
    const [page, offset] = (await recall({ id: long })).split(/\n\[lagan: .* offset (\d+)/);
    expect((page! + (await recall({ id: long, offset: Number(offset) }))).trimEnd()).toBe(
      originals[0]?.trimEnd(),
    );
    expect(await use("mcp__lagan__recall", { id: "0123456789ab" })).toMatchObject({
      is_error: true,
      content: expect.stringContaining("Nothing with the id"),
    });

    const file_path = join(home.cwd, "long.txt");
    const pointer = `[lagan:${id} content, 600 lines]`;
    expect(await use("Write", { file_path, content: pointer })).toMatchObject({
      is_error: true,
      content: expect.stringContaining("lagan pointer"),
    });
    expect(await use("Edit", { file_path, old_string: "long line 77 ", new_string: pointer })).toMatchObject({
      is_error: true,
    });
    expect(read(file_path)).toBe(bulk("long", 1200));
    await use("Write", { file_path: join(home.cwd, "doc.md"), content: `A pointer looks like ${pointer}.` });
    expect(read(join(home.cwd, "doc.md"))).toContain(pointer);
    expectClean(api);
    expect((await home.json(["savings"])).totals.recalls).toBe(6);
  });

  test("gives an image back as an image", async () => {
    const pilot = await autopilot();
    const { home, api } = pilot;
    const session = ordinary();
    session.bash("./shot", [imageBlock(png(900, 900))]);
    session.say("Seen.");
    home.save(session.age());
    const client = pilot.start({ resume: session.id });
    await trimNow(client);
    await client.send("Go on.");
    const id = /lagan:(\w+) Bash \.\/shot, 900x900 image/.exec(sent(api.mainRequests.at(-1)))?.[1];
    expect((await home.run(["recall", id!])).bytes.equals(png(900, 900))).toBe(true);
    api.script = [{ tools: [{ name: "mcp__lagan__recall", input: { id } }] }];
    await client.send("Show me.");
    expect(lastResult(api)?.content).toEqual(
      expect.arrayContaining([expect.objectContaining({ type: "image" })]),
    );
  });

  test("shortens terminal noise and exact repeats as they arrive, and keeps the originals", async () => {
    const { home, api, start } = await autopilot();
    const noisy = `${Array.from({ length: 100 }, (_, i) => `\x1b[32m${i}%\x1b[0m`).join("\r")}\n${"retrying\n".repeat(50)}finished`;
    writeFileSync(join(home.cwd, "noisy"), noisy);
    // Lines that end in a carriage return are no progress display.
    const plain = bulk("plain").replaceAll("\n", "\r");
    writeFileSync(join(home.cwd, "plain"), plain);
    api.script = ["noisy", "plain", "plain"].map((name) => ({ ...think, tools: [bash(`cat ${name}`)] }));
    const client = start();
    await client.send("Work.");
    const { sessionId } = await client.end();
    await runClient(home, api, { prompt: "Go on.", resume: sessionId });
    const [tidy, whole, repeat] = sentOfType(api.mainRequests.at(-1)!, "tool_result").map(
      ({ content }) => content as string,
    );

    expect(tidy).toMatch(/^99%\nretrying\n.*50 times.*\nfinished\n\[lagan:/);
    expect([whole, repeat]).toEqual([plain, expect.stringMatching(/^\[lagan:\w+ exactly the same[^\n]*$/)]);
    expect((await home.run(["recall", pointerIds(tidy!)[0]!])).stdout).toBe(noisy);
    expectClean(api);
    expectAppendOnly(api.mainRequests);
    expect((await home.json(["savings"])).totals).toMatchObject({
      cuts: 2,
      savedUsd: expect.toSatisfy((usd: number) => usd > 0),
    });
  });

  test.runIf(tmuxAvailable)("cuts in the interactive UI, started by lagan run", async () => {
    const pilot = await autopilot();
    const { home, api } = pilot;
    const resume = await coldSession(pilot);
    const before = api.mainRequests.length;
    const command = [
      process.execPath,
      entry,
      "run",
      "claude",
      "--resume",
      resume,
      "--permission-mode",
      "manual",
    ];
    const { screen, type } = inTerminal(home, api, command);
    await until(() => screen().includes("manual mode"));
    api.script = [{ text: "Welcome back." }];
    await type("I am back.");
    await until(() => screen().includes("Welcome back."));
    expect(screen()).toMatch(/Cut about \d+k/);
    await type("/lagan");
    await until(() => screen().includes("Next prompt: no cut"));
    expectClean(api);
    expect(api.mainRequests.slice(before).map(pointersIn)).toEqual([3]);
  });
});
