// The everyday commands on Windows' own Node, under Wine. The tests share one Wine and one home, and run in order.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { describeCall, isRecall } from "../../../src/core/conversation/tools.ts";
import { createSandbox, type Sandbox } from "../../support/real-client/index.ts";
import { read } from "../../support/lagan.ts";
import { BILLED, MADE_UP } from "../../support/other-clients.ts";
import { bulk, ordinary } from "../../support/transcript.ts";
import { HOME, NODE_FOLDER, PROJECT, startWindows, wineAvailable } from "./wine.ts";

const SESSIONS = [HOME, ".claude", "projects", PROJECT.replace(/[^a-zA-Z0-9]/g, "-")].join("\\");
const inJson = (text: string) => JSON.stringify(text).slice(1, -1);

describe.skipIf(!wineAvailable)("on Windows", () => {
  const session = ordinary();
  const transcript = `${SESSIONS}\\${session.id}.jsonl`;
  let box: Sandbox;
  let windows: Awaited<ReturnType<typeof startWindows>>;

  beforeAll(async () => {
    box = await createSandbox();
    windows = await startWindows(box);
    const text = session.text().replaceAll("/made/up/", inJson(`${PROJECT}\\src\\`));
    windows.write(transcript, text.replaceAll("/made/up", inJson(PROJECT)));
    // A client that prints its arguments, behind the kind of file that npm installs on Windows.
    windows.write(String.raw`C:\tools\claude.cmd`, `@"${NODE_FOLDER}\\node.exe" "%~dp0\\claude.js" %*\r\n`);
    windows.write(String.raw`C:\tools\claude.js`, "console.log(JSON.stringify(process.argv.slice(2)));");
  }, 240_000);
  afterAll(() => box.dispose());

  /** What a command that must succeed prints to a pipe, which must have no colour. */
  async function printed(...given: Parameters<typeof windows.lagan>) {
    const { code, stdout, stderr } = await windows.lagan(...given);
    expect(code, stdout + stderr).toBe(0);
    expect(stdout + stderr).not.toContain("\x1b");
    return stdout;
  }
  const json = async (...args: string[]) => JSON.parse(await printed(["--json", ...args]));

  test("the reports find this project's session", async () => {
    expect(await printed([])).toContain("Find out why");
    expect((await json("sessions", "--project", ".")).sessions).toMatchObject([
      { id: session.id, path: transcript },
    ]);
    expect(await printed(["cost", "--by", "project"])).toContain("the shop");
    expect(await printed(["context"])).toContain("tool traffic");
    expect((await json("search", "parser", "twice")).hits).toMatchObject([{ sessionId: session.id }]);
    expect((await json("search", "--file", "src/import.ts")).hits).toHaveLength(1);
    expect((await json("limits")).windows).toEqual([]);
  });

  test("the status line reads its input", async () => {
    const input = JSON.stringify({ session_id: session.id, transcript_path: transcript, cwd: PROJECT });
    expect(await printed(["statusline"], { input, env: { NO_COLOR: "1" } })).toMatch(/\dk/);
  });

  test.for([
    { where: "on the PATH", env: {}, node: "node", word: "node" },
    {
      where: "elsewhere",
      env: { PATH: String.raw`C:\tools` },
      node: "C:/Program Files/nodejs/node.exe",
      word: 'C:/"Program Files/nodejs/node.exe"',
    },
  ])(
    "with Node $where, a fork names a recall command that shells can run and the client allows",
    async ({ env, node, word }) => {
      const output = await printed(["trim", session.id, "--no-fold", "--resume"], { env });
      const args: string[] = JSON.parse(output.trim().split("\n").at(-1)!);
      const fork = read(windows.local(`${SESSIONS}\\${args.at(-1)}.jsonl`));
      const [, escaped, id] = /`([^`]+ recall) ([0-9a-f]{12})`/.exec(fork)!;
      const prefix: string = JSON.parse(`"${escaped}"`);
      // PowerShell takes a line that starts with a quote for a string.
      expect(prefix.startsWith(`${word} "C:/`), prefix).toBe(true);
      expect(args).toEqual([
        "--allowedTools",
        `Bash(${prefix}:*)`,
        `PowerShell(${prefix}:*)`,
        "--resume",
        expect.any(String),
      ]);
      const command = `${prefix} ${id}`;
      expect(await windows.cmd(command, { env })).toMatchObject({ code: 0, stdout: bulk("import") });
      const bashWords = execFileSync("bash", ["-c", `printf '%s\\n' ${command}`], {
        env: box.env,
        encoding: "utf8",
      });
      expect(bashWords.trim().split("\n")).toEqual([
        node,
        expect.stringMatching(/^C:.*lagan\.js$/),
        "recall",
        id,
      ]);
      for (const shell of ["Bash", "PowerShell"])
        expect(isRecall(describeCall("", shell, { command }))).toBe(true);
    },
  );

  test("recall takes a path in either spelling, and a pattern", async () => {
    expect(await printed(["recall", "src/import.ts"])).toBe(bulk("import"));
    expect(await printed(["recall", String.raw`src\import.ts`])).toBe(bulk("import"));
    expect(await printed(["recall", "--grep", "profile line 17"])).toContain("profile line 17");
  });

  test("a snapshot is branched, exported, deleted and imported", async () => {
    await printed(["snapshot", "base", session.id]);
    const { forkPath } = await json("branch", "base");
    expect(read(windows.local(forkPath))).toContain("The parser runs twice.");
    expect(await printed(["tree"])).toContain("base");
    await printed(["export", "base", "-o", "base.lagan"]);
    await printed(["delete", "base", "--yes"]);
    expect((await json("import", "base.lagan")).name).toBe("base");
  });

  test("Codex's and pi's sessions are counted and trimmed", async () => {
    for (const client of ["codex", "pi"] as const) {
      const { id, path, text } = MADE_UP[client](PROJECT);
      windows.write(`${HOME}\\${path.replace(/[\\:]/g, "-").replaceAll("/", "\\")}`, text);
      expect((await json("cost", "--client", client)).totals).toMatchObject(BILLED);
      expect(existsSync(windows.local((await json("trim", id)).forkPath))).toBe(true);
    }
  });

  test("deleting a session erases what was cut from it, and leaves a store that doctor finds whole", async () => {
    const other = ordinary("other");
    windows.write(`${SESSIONS}\\${other.id}.jsonl`, other.text().replaceAll("profile line", "secret line"));
    const { forkId, cuts } = await json("trim", other.id, "--no-fold");
    expect(await printed(["recall", cuts[1].id])).toContain("secret line");
    await printed(["delete", "--session", forkId, "--yes"]);
    expect((await windows.lagan(["recall", cuts[1].id])).code).toBe(1);
    await printed(["gc"]);
    expect(await printed(["doctor"])).toMatch(/ok +Store/i);
  });
});
