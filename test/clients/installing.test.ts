import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { read, scratchHome } from "../support/lagan.ts";

const CONFIG = ".codex/config.toml";

test.for([
  'model = "gpt-5.5"',
  '# mine\r\nmodel = "gpt-5.5"\r\n\r\n[mcp_servers.other]\r\ncommand = "other"\r\n',
  '\uFEFFmodel = "gpt-5.5"\n\n\n',
  "",
  '[[hooks.PreToolUse]]\nhooks = [{ type = "command", command = "mine" }]',
  "hooks.PreToolUse = []\n",
])("Codex's config %j comes back byte for byte", async (before) => {
  const home = await scratchHome();
  const file = home.write(CONFIG, before);
  for (let i = 0; i < 2; i++) await home.json(["install", "--client", "codex"]);
  expect(read(file).split("[mcp_servers.lagan]")).toHaveLength(2);
  await home.json(["uninstall", "--client", "codex"]);
  expect(read(file)).toBe(before);
});

test("the guard's hook goes after the user's, whose trust Codex keeps by their places", async () => {
  const home = await scratchHome();
  const own = '[[hooks.PreToolUse]]\nhooks = [{ type = "command", command = "mine" }]\n';
  const file = home.write(CONFIG, own);
  for (let i = 0; i < 2; i++) await home.json(["install", "--client", "codex"]);
  expect(read(file).match(/mine|codex_hook/g)).toEqual(["mine", "codex_hook"]);

  // The user takes the server out, and adds another hook.
  home.write(CONFIG, read(file).replace(/\n# Added by[^]*/, own));
  await home.json(["uninstall", "--client", "codex"]);
  expect(read(file)).toBe(own + own);
});

test("a hook that the user has indented and commented goes, and the comments stay", async () => {
  const home = await scratchHome();
  const file = home.write(CONFIG, 'model = "gpt-5.5"\n');
  await home.json(["install", "--client", "codex"]);
  const edited = read(file).replace(/^(\[\[hooks\.PreToolUse]])\n(.*)$/m, "# Above.\n  $1\n  $2 # Beside.");
  home.write(CONFIG, edited);
  await home.json(["uninstall", "--client", "codex"]);
  expect(read(file)).toBe('model = "gpt-5.5"\n\n# Above.\n  # Beside.\n');
});

test.for(['[mcp_servers.lagan]\ncommand = "mine"\n', "mcp_servers = 1\n", "model = \n"])(
  "Codex's config %j is left alone, with a message that names it",
  async (before) => {
    const home = await scratchHome();
    const file = home.write(CONFIG, before);
    const { code, stderr } = await home.run(["install", "--client", "codex"]);
    expect(code).not.toBe(0);
    expect(stderr).toContain(file);
    expect(read(file)).toBe(before);
  },
);

test.for([
  ["pi", ".pi/agent/extensions/lagan.js"],
  ["opencode", ".config/opencode/plugins/lagan.js"],
] as const)(
  "%s gets one file, which goes again, and never in place of the user's",
  async ([client, path]) => {
    const home = await scratchHome();
    await home.json(["install", "--client", client]);
    expect(existsSync(join(home.home, path))).toBe(true);
    await home.json(["uninstall", "--client", client]);
    expect(existsSync(join(home.home, path, ".."))).toBe(false);

    const file = home.write(path, "// mine\n");
    expect((await home.run(["install", "--client", client])).code).toBe(3);
    await home.run(["uninstall", "--client", client]);
    expect(read(file)).toBe("// mine\n");
  },
);
