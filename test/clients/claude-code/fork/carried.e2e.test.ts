// What a fork gets beside its transcript, in the real client: leave to recall, and its source's tasks.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { clientPath } from "../../../support/real-client/binary.ts";
import { clientAvailable, runClient } from "../../../support/real-client/index.ts";
import { clientEnv } from "../../../support/real-client/run.ts";
import { entry, scratchHome } from "../../../support/lagan.ts";
import { bulk } from "../../../support/transcript.ts";
import { scratchApi, sentOfType } from "../../../support/wire.ts";

const bash = (command: string) => ({ name: "Bash", input: { command } });
const model = "claude-sonnet-4-6";

describe.skipIf(!clientAvailable)("a fork", () => {
  test.for(["trim", "branch"])(
    "of %s --resume may recall without asking, and do nothing else",
    async (verb) => {
      const home = await scratchHome();
      const bin = join(home.home, "bin");
      mkdirSync(bin);
      symlinkSync(clientPath(), join(bin, "claude"));
      writeFileSync(join(home.cwd, "a.txt"), bulk("a", 300));
      const api = await scratchApi({ script: [{ tools: [bash("cat a.txt")] }, { tools: [bash("echo 1")] }] });
      const { sessionId } = await runClient(home, api, { prompt: "Read it.", model });
      const env = {
        ...clientEnv(home, api),
        PATH: bin + delimiter + home.env.PATH,
        LAGAN_HOME: join(home.home, "it's a store"),
      };
      const cutting = [verb, sessionId, "--level", "max"];
      const { cuts } = await home.json([...cutting, "--dry-run"], { env });
      api.script = (request, index) => {
        const advised = /`([^`]+ recall )\w+([^`]*)`/.exec(
          JSON.stringify(request.body.messages).replaceAll("\\\\", "\\"),
        )!;
        const recall =
          advised[1] + cuts.find(({ what }: { what: string }) => what.includes("300 lines")).id + advised[2];
        const commands = [
          `${recall} --grep 'LINE 7 '`,
          "touch theirs",
          `${recall} && touch chained`,
          recall.replace(/ recall \w+/, " snapshot made"),
        ];
        return index < commands.length ? { tools: [bash(commands[index]!)] } : { text: "Done." };
      };
      const own = ["Go on.", "-p", "--permission-mode", "default", "--allowedTools", "Bash(touch theirs)"];
      // From a folder whose name has to be quoted in the command, and so in the rule.
      const folder = join(home.home, "my tools, new");
      cpSync(dirname(entry), join(folder, "dist"), { recursive: true });
      cpSync(join(dirname(entry), "..", "package.json"), join(folder, "package.json"));
      const args = [join(folder, "dist", "lagan.js"), ...cutting, "--resume", "--", ...own];
      const running = promisify(execFile)(process.execPath, args, { cwd: home.cwd, env });
      running.child.stdin?.end();
      await running;

      const results = sentOfType(api.mainRequests.at(-1)!, "tool_result").slice(-4);
      expect(results[0]?.content).toMatch(/^7:a line 7 of some ordinary output\b/);
      expect(results.map(({ is_error }) => is_error === true)).toEqual([false, false, true, true]);
      expect(readdirSync(home.cwd).toSorted()).toEqual(["a.txt", "theirs"]);
    },
  );

  test("has a copy of its source's tasks, as has a branch from the end", async () => {
    const home = await scratchHome();
    const load = { tools: [{ name: "ToolSearch", input: { query: "select:TaskCreate,TaskList" } }] };
    const create = (subject: string) => ({
      tools: [{ name: "TaskCreate", input: { subject, description: "Soon." } }],
    });
    const api = await scratchApi({ script: [load, create("Paint the fence"), { tools: [bash("seq 900")] }] });
    const { sessionId } = await runClient(home, api, { prompt: "Plan it.", model });
    const tasksIn = async (resume: string, ...first: ReturnType<typeof create>[]) => {
      api.script = [...first, { tools: [{ name: "TaskList", input: {} }] }];
      await runClient(home, api, { prompt: "List them.", model, resume });
      const { content } = sentOfType(api.mainRequests.at(-1)!, "tool_result").at(-1)!;
      return (content as string).match(/\w+ the \w+/g);
    };
    expect(await tasksIn(sessionId, create("Oil the gate"))).toEqual(["Paint the fence", "Oil the gate"]);
    const folder = join(home.home, ".claude", "tasks");
    const trim = ["trim", sessionId, "--level", "max"];
    for (const args of [trim, ["branch", sessionId]]) await home.json([...args, "--dry-run"]);
    expect(readdirSync(folder)).toEqual([sessionId]);

    await home.json(["snapshot", "kept", sessionId]);
    const made = async (...args: string[]): Promise<string> => (await home.json(args)).forkId;
    const fork = await made(...trim);
    const branch = await made("branch", sessionId);
    expect(await tasksIn(fork, create("Mow the lawn"))).toEqual([
      "Paint the fence",
      "Oil the gate",
      "Mow the lawn",
    ]);
    expect(await tasksIn(sessionId, create("Fix the roof"))).toEqual([
      "Paint the fence",
      "Oil the gate",
      "Fix the roof",
    ]);
    for (const id of [branch, await made("branch", "kept")])
      expect(await tasksIn(id)).toEqual(["Paint the fence", "Oil the gate"]);
    for (const source of [sessionId, "kept"])
      expect(existsSync(join(folder, await made("branch", source, "--at", "1")))).toBe(false);
  });
});
