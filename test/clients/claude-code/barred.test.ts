// Where Claude Code bars plugins, no command promises a cut.
import { chmodSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { scratchHome } from "../../support/lagan.ts";

const MANAGED = "managed/managed-settings.json";
const TEAM = { ".claude.json": { oauthAccount: { organizationType: "claude_team" } } };
const modsOnly = (value: unknown) => ({
  pluginConfigs: { "cc-plugin-sec-default@builtin": { options: { allowManagedModsOnly: value } } },
});
const token = (plan: string) => ({
  CLAUDE_CODE_OAUTH_TOKEN: "dummy-secret",
  CLAUDE_CODE_SUBSCRIPTION_TYPE: plan,
});

type Case = [name: string, files: Record<string, object>, env: Record<string, string>, bar?: string];

test.for<Case>([
  ["a Team sign-in", TEAM, {}, "cutting on a Team plan"],
  ["an Enterprise token", {}, token("enterprise"), "cutting on an Enterprise plan"],
  ["managed settings", { [MANAGED]: { model: "opus" } }, {}, "cutting under managed settings"],
  ["managed servers", { "managed/managed-mcp.json": {} }, {}, "cutting under managed settings"],
  ["delivered settings", { ".claude/remote-settings.json": { model: "opus" } }, {}, "cutting under managed"],
  [
    "only managed mods",
    { [MANAGED]: modsOnly("true") },
    {},
    "loading under the managed setting allowManagedModsOnly",
  ],
  ["any mods", { [MANAGED]: modsOnly(false) }, {}, "cutting under managed settings"],
  [
    "hooks turned off",
    { ".claude/settings.json": { disableAllHooks: true } },
    {},
    "loading under your setting",
  ],
  ["a Max token over a Team sign-in", TEAM, token("max")],
  ["a key over a Team sign-in", TEAM, { ANTHROPIC_API_KEY: "dummy-secret" }],
  ["nothing delivered", { ".claude/remote-settings.json": {} }, {}],
  ["a guard that is left out", { ...TEAM, [MANAGED]: { prependPlugins: ["own@tools"] } }, {}],
])("doctor and run tell the truth with %s", async ([, files, variables, bar]) => {
  const home = await scratchHome();
  for (const [name, content] of Object.entries(files)) home.write(name, JSON.stringify(content));
  const env = { PATH: home.cwd, ...variables };
  const { checks } = await home.json(["doctor"], { env });
  const { status, message } = checks.find(({ name }) => name === "plugin");
  const { stderr } = await home.run(["run", "--print", "claude"], { env });
  expect(status).toBe(bar ? "warning" : "ok");
  for (const said of [message, stderr.replaceAll(/\s+/g, " ")]) {
    if (bar) expect(said).toMatch(new RegExp(`bars plugins from ${bar}.*still work`));
    else expect(said).not.toContain("bars");
    expect(said).not.toContain("dummy-secret");
  }
});

test.skipIf(process.platform === "win32")(
  "the client names a plan that only its credentials hold",
  async () => {
    const home = await scratchHome();
    home.write(".claude/.credentials.json", "not for lagan to parse");
    const client = home.write(
      "bin/claude",
      `#!/bin/sh\necho '{"version": "2.1.358", "subscriptionType": "team"}'\n`,
    );
    chmodSync(client, 0o700);
    expect((await home.run(["doctor", "--json"], { env: { PATH: dirname(client) } })).stdout).toContain(
      "on a Team plan",
    );
  },
);

test("a plugin that an administrator has seated is not barred", async () => {
  const home = await scratchHome();
  home.write(MANAGED, JSON.stringify({ ...modsOnly(true), appendPlugins: ["lagan@lagan"] }));
  expect((await home.run(["doctor"], { env: { PATH: home.cwd } })).stdout).not.toContain("bars");
});

test("the overview does not advise installing a plugin that is barred", async () => {
  const home = await scratchHome();
  const { sessions } = await home.json(["sessions", "--demo", "--all"]);
  const commands = async (env: Record<string, string>) =>
    (await home.json(["--dir", dirname(dirname(sessions[0].path))], { env })).actions.map(
      ({ command }) => command,
    );
  expect(await commands(token("max"))).toContain("lagan install");
  const barred = await commands(token("team"));
  expect(barred).toContain("lagan doctor");
  expect(barred).not.toContain("lagan install");
});
