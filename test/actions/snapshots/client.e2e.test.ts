// Snapshots and branches, resumed in the real client.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { clientAvailable, runClient, startClient } from "../../support/real-client/index.ts";
import {
  autopilot,
  bash,
  expectClean,
  lastResult,
  pathWithClient,
  pointersIn,
  sent,
  think,
} from "../../support/autopilot.ts";
import { filesUnder, scratchHome } from "../../support/lagan.ts";
import { plainMessages } from "../../support/proxied.ts";
import { inTerminal, tmuxAvailable } from "../../support/terminal.ts";
import { bulk } from "../../support/transcript.ts";

describe.skipIf(!clientAvailable)("with the real client", () => {
  test.each([[[]], [["--no-trim"]]])(
    "three branches %j are the same up to their focus, after the source is gone",
    async (flags) => {
      const { home, api, work } = await autopilot();
      api.script = work();
      const { transcriptPath } = await runClient(home, api, { prompt: "Study the code." });
      const studied = api.mainRequests.at(-1)!;
      await home.json(["snapshot", "study"]);
      rmSync(transcriptPath);
      const names = ["auth", "billing", "search"];
      const { branches, cuts } = await home.json([
        "branch",
        "study",
        ...flags,
        ...names.flatMap((name) => ["--name", name, "--focus", `Only "${name}" 😀`]),
      ]);
      // Three results, and the call of the one that is folded.
      expect(cuts).toHaveLength(flags.length === 0 ? 4 : 0);

      const histories = [];
      for (const [i, name] of names.entries()) {
        // By its title, as in the client's picker.
        const { sessionId } = await runClient(home, api, { resume: name, prompt: "Begin." });
        expect(sessionId).toBe(branches[i].forkId);
        const messages = plainMessages(api.mainRequests.at(-1)!);
        const at = messages.findIndex((message) => message.includes(`Only \\"${name}\\" 😀`));
        expect(at).toBeGreaterThan(16);
        const { system, tools } = api.mainRequests.at(-1)!.body;
        histories.push({ system, tools, messages: messages.slice(0, at) });
      }
      expect(histories.slice(1)).toEqual([histories[0], histories[0]]);
      if (flags.length > 0)
        expect(api.mainRequests.at(-3)!.usage!.cache_read_input_tokens).toBe(studied.promptTokens);
      expectClean(api);
      expect((await home.json(["tree", "study"])).roots[0].children).toMatchObject(
        names.map((name, i) => ({ name, usd: expect.closeTo(api.mainRequests.at(i - 3)!.usd, 6) })),
      );
    },
  );

  test("a trimmed and continued session moves to an empty home, where every pointer recalls", async () => {
    const { home, api, work } = await autopilot();
    writeFileSync(join(home.cwd, "huge"), bulk("huge", 1500));
    api.script = [
      { ...think, tools: [bash("cat huge")] },
      {
        tools: [
          { name: "Agent", input: { description: "Look", prompt: "Look around.", run_in_background: false } },
        ],
      },
      { text: "Looked." },
      ...work(),
    ];
    await runClient(home, api, { prompt: "Study the code.", allowedTools: ["Bash", "Agent"] });
    expect((await home.json(["snapshot", "first"])).files.join()).toMatch(
      /subagents\/agent-.*tool-results\//,
    );
    const trimmed = await home.json(["trim"]);
    api.script = work();
    await runClient(home, api, { prompt: "Go on.", resume: trimmed.forkId });
    await home.json(["snapshot", "handover", trimmed.forkId]);
    const archive = join(home.home, "handover.lagan");
    await home.json(["export", "handover", "-o", archive]);

    const other = await scratchHome();
    await other.json(["import", archive]);
    const originals = await Promise.all(
      trimmed.cuts.map(async ({ id }: { id: string }) => [id, (await home.run(["recall", id])).stdout]),
    );
    await home.dispose();
    const { forkId, forkPath } = await other.json(["branch", "handover", "--name", "mine"]);
    expect(forkPath).toBe(other.transcriptPath(forkId));
    await other.json(["delete", "handover", "--yes"]);
    await other.json(["gc"]);
    api.script = (request, i) =>
      i === 0 ? { tools: [bash(/On this machine.*?`([^`]+)`/.exec(sent(request))![1]!)] } : {};
    await runClient(other, api, { prompt: "Begin.", resume: forkId });
    const request = api.mainRequests.at(-1)!;
    expectClean(api);
    expect(sent(request)).toContain(`is now in ${other.cwd}`);
    const [, example] = /On this machine.*?recall (\w+)`/.exec(sent(request))!;
    expect(lastResult(api)).toMatchObject({
      is_error: false,
      content: (await other.run(["recall", example!])).stdout.trimEnd(),
    });
    expect(pointersIn(request)).toBeGreaterThanOrEqual(7);
    for (const [, id] of sent(request).matchAll(/\[lagan:([0-9a-f]{12})/g))
      expect((await other.run(["recall", id!])).code).toBe(0);
    for (const [id, content] of originals) expect((await other.run(["recall", id])).stdout).toBe(content);
    const [output] = filesUnder(/files are now in (\S+)\.\]/.exec(sent(request))![1]!);
    expect(readFileSync(output!, "utf8")).toBe(bulk("huge", 1500));
    expect((await other.json(["cost"])).totals.requests).toBe(2);
  });

  test("a branch does not run the jobs that its source scheduled", async () => {
    const { home, api } = await autopilot();
    const allowedTools = ["CronCreate", "CronList"];
    api.script = [
      { tools: [{ name: "CronCreate", input: { cron: "0 3 1 1 *", prompt: "Check the deploy." } }] },
    ];
    await runClient(home, api, { prompt: "Schedule it.", allowedTools });
    await home.json(["snapshot", "base"]);
    const { forkId } = await home.json(["branch", "base"]);
    api.script = [{ tools: [{ name: "CronList", input: {} }] }];
    await runClient(home, api, { prompt: "List the jobs.", resume: forkId, allowedTools });
    expect(sent(api.mainRequests.at(-1))).toContain("No scheduled jobs");
  });

  test("--at counts what the user typed, --resume launches the branch, and the commit is noted", async () => {
    const { home, api } = await autopilot();
    const git = (...args: string[]) =>
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
        cwd: home.cwd,
        env: home.env,
        encoding: "utf8",
        stdio: "pipe",
      });
    git("init");
    git("commit", "--allow-empty", "-m", "one");
    const client = startClient(home, api);
    for (const prompt of ["First.", "/compact", "Second.", "Third."]) await client.send(prompt);
    await client.end();
    expect(await home.json(["snapshot", "early", "--at", "2"])).toMatchObject({
      prompts: 2,
      gitCommit: git("rev-parse", "HEAD").trim(),
    });
    git("commit", "--allow-empty", "-m", "two");
    const env = { PATH: pathWithClient(home), ANTHROPIC_API_KEY: "dummy", ANTHROPIC_BASE_URL: api.url };
    const { code, stderr } = await home.spawn(["branch", "early", "--resume", "--", "-p", "Instead."], {
      env,
    });
    expect([code, stderr]).toEqual([0, expect.stringContaining("may be out of date")]);
    expect(sent(api.mainRequests.at(-1))).toMatch(/Second\..*Instead\./);
    expect(sent(api.mainRequests.at(-1))).not.toContain("Third.");
  });

  test.skipIf(!tmuxAvailable)("the resume picker shows a branch under its name", async () => {
    const { home, api, work } = await autopilot();
    api.script = work();
    await runClient(home, api, { prompt: "Study the code." });
    await home.json(["snapshot", "study"]);
    expect(
      existsSync(
        (await home.json(["branch", "study", "--name", "tidy-the-parser", "--focus", "Parsing."])).forkPath,
      ),
    ).toBe(true);
    const terminal = inTerminal(home, api, ["claude", "--resume"]);
    await terminal.shows("tidy-the-parser");
  });
});
