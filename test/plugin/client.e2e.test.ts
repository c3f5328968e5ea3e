// What only the real client can show: how it loads the plugin, what it attaches to results, and what it stores.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { clientAvailable, clientPath, runClient } from "../support/real-client/index.ts";
import {
  autopilot,
  bash,
  coldSession,
  expectAppendOnly,
  expectClean,
  lastResult,
  pointersIn,
  said,
  sent,
  think,
  until,
  WORK_MARKS,
} from "../support/autopilot.ts";
import { entry, read } from "../support/lagan.ts";
import { inTerminal, tmuxAvailable } from "../support/terminal.ts";
import { bulk, imageBlock, png } from "../support/transcript.ts";
import { sentOfType } from "../support/wire.ts";
import { expectGuarded } from "./guarding.ts";

describe.skipIf(!clientAvailable)("the plugin", () => {
  test("passes the client's validation", async () => {
    const { home, pluginDir } = await autopilot();
    expect(
      execFileSync(clientPath(), ["plugin", "validate", pluginDir], { env: home.env, encoding: "utf8" }),
    ).toContain("Validation passed");
  });

  test("keeps a pointer out of files, commands and prompts, and lets honest work through", async () => {
    const pilot = await autopilot();
    const allowedTools = ["Bash", "Write", "Agent"];
    await expectGuarded({ ...pilot, start: (options) => pilot.start({ ...options, allowedTools }) });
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
    expect(after.map(pointersIn)).toEqual(Array(4).fill(WORK_MARKS));
    expect(sent(after[0]).match(/FROM-MY-HOOK/g)).toHaveLength(1);
    expect(said(client)).toHaveLength(1);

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
    expect(sent(api.mainRequests.at(-1))).not.toMatch(/big[01] line 300 /);
    expect(sent(api.mainRequests.at(-1)).match(/\w+-NOTE/g)).toEqual(["BEFORE-NOTE", "STOP-NOTE"]);
    expect(read(join(home.cwd, "seen"))).toBe("[]\n[]\n[]\n");
  });

  test.for(
    ["claude-opus-5-6", "claude-sonnet-4-5"].flatMap((model) =>
      [false, true].map((folds) => [model, folds] as const),
    ),
  )("on %s keeps all that the client attached to the results (folding: %s)", async ([model, folds]) => {
    const pilot = await autopilot(...(folds ? [] : ["--no-fold"]));
    const { home, api, large } = pilot;
    mkdirSync(join(home.cwd, "nested"));
    writeFileSync(join(home.cwd, "nested", "CLAUDE.md"), "NESTED-RULE");
    writeFileSync(join(home.cwd, "nested", "a.txt"), bulk("nested"));
    home.write(".claude/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Deploys.\n---\nSKILL-BODY");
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
      ...pilot.small(folds ? 22 : 16).map(({ tools }) => tools),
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
    expect(sent(cut)).not.toMatch(/big[01] line 300 /);
    expect(sent(cut).includes("input line 19")).toBe(!folds);
    for (const kept of [
      "TYPED-MID-TURN",
      "NESTED-RULE",
      "SKILL-BODY",
      '"tool_reference"',
      ...(folds ? [] : ["HOOK-NOTE", "parallel"]),
    ]) {
      expect(sent(uncut).split(kept).length, kept).toBeGreaterThan(1);
      expect(sent(cut).split(kept).length, kept).toBe(sent(uncut).split(kept).length);
    }
    expect(sentOfType(cut, "image")).toHaveLength(1);
    expect(cut.body.tools).toEqual(uncut.body.tools);
    expect(/\[lagan:\w+ log /.test(sent(cut))).toBe(folds);
    if (folds) return;
    for (const [type, field] of [
      ["tool_use", "id"],
      ["tool_result", "tool_use_id"],
    ] as const) {
      expect(sentOfType(cut, type).map((block) => block[field])).toEqual(
        sentOfType(uncut, type).map((block) => block[field]),
      );
    }
  });

  test.runIf(tmuxAvailable)("cuts in the interactive UI, and forgets the last cut at a rewind", async () => {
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
    const { screen, type, press, shows } = inTerminal(home, api, command);
    await until(() => screen().includes("manual mode"));
    api.script = [{ text: "Welcome back." }];
    await type("I am back.");
    await until(() => screen().includes("Welcome back."));
    expect(screen()).toMatch(/Cut about \d+k/);
    await type("/lagan");
    await until(() => screen().includes("Next prompt: no cut"));
    expectClean(api);
    expect(api.mainRequests.slice(before).map(pointersIn)).toEqual([WORK_MARKS]);

    expect(screen()).toContain("Last cut");
    await type("/rewind");
    await shows("(current)");
    press("Up");
    await shows("❯ I am back.");
    press("Enter");
    await shows("Restore conversation");
    press("Enter");
    await shows("manual mode");
    await expect.poll(screen).not.toContain("Last cut");
  });
});
