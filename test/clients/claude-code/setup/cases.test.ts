import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, afterEach, describe, expect, test } from "vitest";
import { history } from "../../../support/diet-history.ts";
import { filesUnder, laganIn, read } from "../../../support/lagan.ts";
import { createSandbox } from "../../../support/real-client/index.ts";
import { addFakeClaude } from "./fake-claude.ts";

const SETTINGS = ".claude/settings.json";

// The first install in a home copies the whole program, so the cases share one.
const box = await createSandbox();
afterAll(() => box.dispose());
const shared = laganIn(box);

describe.runIf(process.platform !== "win32")("install", () => {
  const home = shared;
  const claude = addFakeClaude(home);
  afterEach(() => rmSync(join(home.store, "config.json"), { force: true }));

  test.for([
    ["claude-code", ".lagan/plugin/marketplace/lagan/lagan.json"],
    ["pi", ".pi/agent/extensions/lagan.js"],
    ["opencode", ".config/opencode/plugins/lagan.js"],
  ] as const)("keeps the options of %s, and changes only those given", async ([client, path]) => {
    const file = join(home.home, path);
    const install = (...flags: string[]) => home.screen(["install", "--client", client, ...flags]);
    const stored = () => JSON.parse(/"options": ?(\{[^}]*\})/.exec(read(file))![1]!);
    await install("--policy", "off", "--holdout", "0.2", "--no-fold");
    // 0.1.0 could store this option, which has gone since.
    writeFileSync(file, read(file).replace(/"options": ?\{/, '$&"shorten":false,'));
    home.write(".lagan/config.json", '{"level": "max"}');
    const again = await install();
    expect(stored()).toEqual({ policy: "off", holdout: 0.2, fold: false });
    expect(again).toContain("--policy off\n  --level max (from config.json)\n  --no-fold\n  --holdout 0.2\n");
    expect(again).not.toMatch(/cuts\sold/);
    await install("--keep", "0", "--reset", "holdout,no-fold");
    expect(stored()).toEqual({ policy: "off", keep: 0 });
    expect((await home.run(["install", "--client", client, "--reset", "colour"])).code).toBe(2);
    await install("--reset");
    expect(stored()).toEqual({});
    await home.json(["uninstall", "--client", client]);
  });

  test("leaves a disabled plugin off, stores no secret, and uninstall puts the bytes back", async () => {
    const mine = '{\r\n\t"z": 1.0,\r\n\t"env": {"TOKEN": "planted-secret"}, "enabledPlugins": {}\r\n}';
    const file = home.write(SETTINGS, mine);
    await home.json(["install", "--status-line"]);
    expect(filesUnder(home.store).filter((each) => read(each).includes("planted-secret"))).toEqual([]);
    await home.json(["uninstall"]);
    expect(read(file)).toBe(mine);

    await home.json(["install"], { env: { SET_MEANWHILE: '{"model": "opus"}' } });
    execFileSync(claude, ["plugin", "disable", "lagan@lagan"], { env: home.env });
    expect(await home.screen(["install"])).toContain("You have disabled it");
    const { checks } = JSON.parse((await home.run(["doctor", "--json"])).stdout);
    expect(JSON.stringify(checks)).toContain("claude plugin enable lagan@lagan");
    expect(JSON.parse(read(file)).enabledPlugins).toEqual({ "lagan@lagan": false });
    await home.json(["uninstall"]);
    expect(JSON.parse(read(file))).toEqual({ ...JSON.parse(mine), model: "opus" });
  });
});

describe("Codex", () => {
  const OTHER = '[mcp_servers.other]\ncommand = "other"\n';
  async function installed() {
    const file = shared.write(".codex/config.toml", OTHER);
    const run = (command: string) => shared.run([command, "--client", "codex"]);
    await run("install");
    return { file, run };
  }

  test("uninstall leaves a server whose name starts like lagan's", async () => {
    const { file, run } = await installed();
    const mine = '\n[mcp_servers.lagan-all]\ncommand = "lagan"\n';
    writeFileSync(file, read(file) + mine);
    await run("uninstall");
    expect(read(file)).toBe(OTHER + mine);
  });

  test.for(["", "\n"])(
    "enabled = false after %j stays with lagan's server, and goes with it",
    async (gap) => {
      const { file, run } = await installed();
      const edited = `${read(file).replace('"mcp",', '"mcp", "--all",')}${gap}enabled = false\n`;
      writeFileSync(file, edited.replace(JSON.stringify(process.execPath), '"/gone/node"'));
      expect((await run("install")).stderr).toMatch(/stays\soff/);
      expect(read(file)).toBe(edited);
      expect((await run("uninstall")).stderr).toContain("enabled");
      expect(read(file)).toBe(OTHER);
    },
  );

  test.for([
    [
      "[mcp_servers]\nlagan = { COMMAND, ARGS } # why\nx.command = 'x'\n",
      "[mcp_servers]\n# why\nx.command = 'x'\n",
    ],
    ["mcp_servers.lagan.COMMAND\na = 1\nmcp_servers.'lagan'.ARGS\n", "a = 1\n"],
    ["mcp_servers = { lagan.COMMAND, x = {}, lagan.ARGS }\n", "mcp_servers = { x = {} }\n"],
    [
      '[ mcp_servers . "lagan" ]\nCOMMAND\n# why\nARGS\n[a]\n[mcp_servers.lagan.env]\nA = "1"\n',
      "# why\n[a]\n",
    ],
  ] as const)("the server is still found as %j", async ([spelling, rest]) => {
    const { file, run } = await installed();
    const [command, args] = read(file).trim().split("\n").slice(-2);
    const text = spelling.replace("COMMAND", command!).replace("ARGS", args!);
    writeFileSync(file, text);
    expect((await run("install")).code).toBe(0);
    expect(read(file).split("\n[[hooks.PreToolUse]]")).toEqual([text, expect.stringContaining("codex_hook")]);
    await run("uninstall");
    expect(read(file)).toBe(rest);
  });
});

describe("diet --undo", () => {
  const APPLY = ["diet", "--apply", "--yes"];

  test("takes only lagan's folder out of a variable that the user has added to", async () => {
    const { home, settings } = await history(20);
    await home.json(APPLY);
    const edited = JSON.parse(read(settings));
    edited.env.CLAUDE_CODE_PLUGIN_DIRS += `${delimiter}/mine`;
    delete edited.skillOverrides.chart;
    writeFileSync(settings, JSON.stringify(edited));
    expect(await home.screen(["diet", "--undo"])).toBe("Took back 2 settings.\n");
    expect(JSON.parse(read(settings))).toEqual({ env: { CLAUDE_CODE_PLUGIN_DIRS: "/mine" } });
  });

  test("goes by the settings where the record no longer agrees with them", async () => {
    const { home, settings } = await history(20);
    const applied = async () => (await home.json(APPLY)).applied.map(({ name }) => name);
    expect(await applied()).toContain("Sketch");
    writeFileSync(settings, "{}");
    expect(await applied()).toContain("Sketch");
    // 0.1.0 could forget its changes and leave its folder in the variable.
    rmSync(join(home.store, "settings-changes"));
    expect(await applied()).toEqual([]);
    await home.json(["diet", "--undo"]);
    expect(read(settings)).not.toContain(home.store);
  });

  // Under Linux's limit on a path's length the file can be read, but a draft beside it cannot be made.
  test.runIf(process.platform === "linux")("finds nothing after an apply that failed", async () => {
    const { home, settings } = await history(20);
    let folder = home.home;
    while (folder.length < 4080) folder = join(folder, "d".repeat(Math.min(200, 4081 - folder.length)));
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "s"), "{}");
    rmSync(settings, { force: true });
    symlinkSync(join(folder, "s"), settings);
    expect((await home.run(APPLY)).code).toBe(1);
    expect(await home.screen(["diet", "--undo"])).toBe("No diet is applied.\n");
  });

  test("says that its record is damaged, unloads the plugin, and never writes over the record", async () => {
    const { home, settings } = await history(20);
    await home.json(APPLY);
    const record = home.write(".lagan/settings-changes", "torn");
    for (const args of [
      ["diet", "--undo"],
      [...APPLY, "--apply", "critic"],
    ])
      expect(await home.run(args)).toMatchObject({ code: 1, stderr: expect.stringContaining(record) });
    expect(read(settings)).not.toContain(home.store);
    expect(read(record)).toBe("torn");
  });
});
