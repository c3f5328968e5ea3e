// `install` in a real terminal, with the real client.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { clientAvailable } from "../support/real-client/index.ts";
import { pathWithClient } from "../support/autopilot.ts";
import { history, NOW } from "../support/diet-history.ts";
import { entry, scratchHome, type Home } from "../support/lagan.ts";
import { inTerminal, tmuxAvailable } from "../support/terminal.ts";
import { scratchApi } from "../support/wire.ts";
import { week } from "../reports/advice/histories.ts";

/** Short pauses and long turns, so that both additions pay. */
async function user() {
  const home = await scratchHome();
  week(home, Date.now(), { pauseMinutes: 8, turns: 20 });
  week(home, Date.now(), { turns: 1, callsPerTurn: 150, resultLines: 150 }, 1, "long");
  return home;
}

const install = async (home: Home, flags: string[] = [], env = {}) =>
  inTerminal(home, await scratchApi(), [process.execPath, entry, "install", ...flags], env, 80);
const optionsIn = async (home: Home) =>
  (await home.json(["install"], { env: { PATH: pathWithClient(home) } })).options;

describe.skipIf(!clientAvailable || !tmuxAvailable)("install in a terminal", () => {
  test("shows what each option would have saved, and takes only a yes for a yes", async () => {
    const home = await user();
    const terminal = await install(home);
    await terminal.shows("--keep-warm: Keep");
    expect(terminal.screen()).toMatch(
      /\(modelled\)[^]*the autopilot +\$.*\n +--keep-warm +\$.*\n +--mid-turn +\$/,
    );
    terminal.press("Enter");
    await terminal.shows("--mid-turn: Also");
    await terminal.type("yes");
    await terminal.shows("status line? [y/N]");
    terminal.press("Enter");
    await terminal.shows("exit code 0");
    expect(await optionsIn(home)).toEqual({ midTurn: true });
  });

  test("changes nothing after Ctrl-C, even at the last question", async () => {
    const home = await user();
    const terminal = await install(home, [], { LAGAN_MID_TURN: "0" });
    await terminal.shows("--keep-warm: Keep");
    await terminal.type("yes");
    await terminal.shows("status line? [y/N]");
    terminal.press("C-c");
    await terminal.shows("exit code 3");
    expect(terminal.screen()).not.toContain("--mid-turn: Also");
    for (const file of [".claude/settings.json", ".claude/plugins"])
      expect(existsSync(join(home.home, file))).toBe(false);
  });

  test("offers a subscriber no refreshes, and does not ask about a flag that was given", async () => {
    const subscribed = {
      ANTHROPIC_API_KEY: "",
      CLAUDE_CODE_OAUTH_TOKEN: "dummy",
      CLAUDE_CODE_SUBSCRIPTION_TYPE: "max",
    };
    const terminal = await install(await user(), ["--mid-turn", "--status-line"], subscribed);
    await terminal.shows("exit code 0");
    expect(terminal.screen().replace(/\s+/g, " ")).toContain("in the subscription meter");
    expect(terminal.screen()).not.toMatch(/keep-warm|y\/N/);
  });

  test("applies a diet that pays", async () => {
    const { home } = await history(24, (session) => session.age(6));
    const terminal = await install(home, ["--status-line"]);
    await terminal.shows("Make these changes? [y/N]");
    expect(terminal.screen()).toMatch(/the diet +\$/);
    await terminal.type("yes");
    await terminal.shows("exit code 0");
    expect((await home.json(["diet", "--undo"], { now: NOW })).undone).not.toEqual([]);
  });
});
