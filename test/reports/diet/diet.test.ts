import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { chooseLever } from "../../../src/clients/claude-code/setup/levers.ts";
import { history, NOW } from "../../support/diet-history.ts";
import { read } from "../../support/lagan.ts";

test("each item gets the gentlest action, and what is in use is left alone", async () => {
  const { home, actions } = await history(20, (session, i) => {
    if (i === 0) session.user("<command-name>/deploy</command-name>");
    if (i === 1) session.tool("Sketch", {}, "ok");
    if (i === 19) session.tool("Timer", {}, "ok");
  });
  expect(await actions()).toEqual({
    Bash: "keep",
    ToolSearch: "keep",
    Sketch: "defer",
    Timer: "keep",
    deploy: "keep",
    chart: "shorten",
    "kit:pack": "shorten",
    kit: "keep",
    critic: "turn-off",
    "my jira": "turn-off",
    "/made/up/CLAUDE.md": "show",
  });
  expect(await home.screen(["diet"], { now: NOW })).toMatchSnapshot();
  expect((await home.json([], { now: NOW })).actions.map(({ command }) => command)).toContain(
    "lagan diet --all",
  );
});

test("nineteen sessions are too few, and it says so", async () => {
  const { home, actions, settings } = await history(19);
  expect(new Set(Object.values(await actions()))).toEqual(new Set(["keep", "show"]));
  expect(await home.screen(["diet"])).toContain("only 19");
  expect((await home.json(["diet", "--apply", "--yes"])).applied).toEqual([]);
  expect(existsSync(settings)).toBe(false);
});

test("--apply asks first, turns off only what is named, and is undone whatever the user has added", async () => {
  const { home, actions, settings } = await history(20);
  const mine = '{"env": {"CLAUDE_CODE_PLUGIN_DIRS": "/mine"}, "permissions": {"deny": ["WebFetch"]}}';
  home.write(".claude/settings.json", mine);
  expect([(await home.run(["diet", "--apply"])).code, read(settings)]).toEqual([3, mine]);
  await home.json(["diet", "--apply", "--yes"]);
  expect(JSON.parse(read(settings))).toEqual({
    env: { CLAUDE_CODE_PLUGIN_DIRS: expect.stringMatching(/^\/mine.+diet$/) },
    skillOverrides: { deploy: "name-only", chart: "name-only" },
    permissions: { deny: ["WebFetch"] },
  });
  await home.json(["diet", "--yes", "--apply", "CRITIC", "my jira"]);
  expect(JSON.parse(read(settings))).toMatchObject({
    permissions: { deny: ["Agent(critic)", "WebFetch"] },
    deniedMcpServers: [{ serverName: "my jira" }],
  });
  expect(new Set(Object.values(await actions()))).toEqual(new Set(["keep", "show"]));
  home.write(
    ".claude/settings.json",
    JSON.stringify({ ...JSON.parse(read(settings)), model: "opus" }, undefined, 3),
  );
  await home.json(["diet", "--undo"]);
  expect(JSON.parse(read(settings))).toEqual({ ...JSON.parse(mine), model: "opus" });
});

test("settings that cannot be parsed, an unknown name and an item in use change nothing", async () => {
  const { home, settings } = await history(20);
  expect((await home.run(["diet", "--yes", "--apply", "nothing"])).code).toBe(2);
  expect((await home.run(["diet", "--yes", "--apply", "Bash"])).code).toBe(3);
  home.write(".claude/settings.json", '{"env":');
  expect([(await home.run(["diet", "--apply", "--yes"])).code, read(settings)]).toEqual([1, '{"env":']);
});

test.each([
  ["skill", "chart", { skillOverrides: { chart: "on" } }],
  ["skill", "kit:pack", { enabledPlugins: { "kit@m": true } }],
  ["mcp", "jira", { allowedMcpServers: [{ serverName: "jira" }] }],
  ["tool", "Sketch", { permissions: { allow: ["Sketch"] } }],
])("a managed setting keeps the %s %s", (kind, name, managed) => {
  const item = {
    kind,
    name,
    sessions: 30,
    sessionsUsing: 0,
    lastUsedAt: 0,
    isCurrent: true,
    isDefinition: true,
    savedUsd: 1,
  };
  const actionUnder = (settings) =>
    chooseLever(item, { now: NOW, settings, hasToolSearch: true, handled: [] }).action;
  expect(actionUnder({ merged: {}, managed: [] })).not.toBe("keep");
  expect(actionUnder({ merged: {}, managed: [managed] })).toBe("keep");
});

test("where plugins are barred, it offers only what still takes effect", async () => {
  const { home, actions } = await history(20);
  home.write(".claude.json", '{"oauthAccount": {"organizationType": "claude_team"}}');
  expect(await actions()).toMatchObject({ Sketch: "defer", chart: "shorten", "kit:pack": "keep" });
  home.write(
    "managed/managed-settings.json",
    '{"pluginConfigs": {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": true}}}}',
  );
  expect(await actions()).toMatchObject({ Sketch: "keep", chart: "shorten", "kit:pack": "keep" });
});

test("doctor loads the diet's plugin", async () => {
  const { home } = await history(20);
  await home.json(["diet", "--apply", "--yes"], { now: NOW });
  const found = async () =>
    JSON.parse((await home.run(["doctor", "--json"], { env: { PATH: home.cwd } })).stdout).checks.find(
      ({ name }) => name === "diet",
    );
  expect(await found()).toMatchObject({ status: "ok" });
  home.write(".lagan/plugin/diet/hooks/register.js", "export function (");
  expect(await found()).toMatchObject({ status: "problem" });
});
