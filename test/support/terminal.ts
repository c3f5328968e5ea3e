// Runs a program in a real terminal, with the client on its PATH and past its first-run questions.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect } from "vitest";
import { clientEnv } from "./real-client/index.ts";
import { pathWithClient } from "./autopilot.ts";
import type { Home } from "./lagan.ts";

/** True whenever it is required, so that its absence fails. */
export const tmuxAvailable =
  !spawnSync("tmux", ["-V"]).error || process.env.LAGAN_TEST_REQUIRE_CLIENT === "1";

// tmux can lose a pane's last lines when its program ends, and does not always say how it ended. So a shell stays.
const STAYING = [
  "sh",
  "-c",
  `trap : INT; "$@"; ended=$?; trap "" INT; echo "exit code $ended"; exec sleep 900`,
  "sh",
];

let terminals = 0;

export function inTerminal(
  home: Home,
  api: { url: string },
  command: string[],
  more: Record<string, string> = {},
  width = 120,
) {
  const trusted = {
    hasCompletedOnboarding: true,
    customApiKeyResponses: { approved: ["dummy"] },
    projects: { [home.cwd]: { hasTrustDialogAccepted: true } },
  };
  home.write(".claude.json", JSON.stringify(trusted));
  const env = {
    ...clientEnv(home, api),
    PATH: pathWithClient(home),
    TERM: "xterm-256color",
    LANG: "C.UTF-8",
    ...more,
  };
  const socket = join(home.home, `tmux${terminals++}`);
  const tmux = (...args: string[]) =>
    spawnSync("tmux", ["-S", socket, ...args], { env, cwd: home.cwd, encoding: "utf8" }).stdout;
  home.onDispose(async () => tmux("kill-server"));
  const screen = () => tmux("capture-pane", "-J", "-p", "-S", "-200");
  const shows = (text: string) => expect.poll(screen).toContain(text);
  tmux("new", "-d", "-x", String(width), "-y", "50", ...STAYING, ...command);
  return {
    screen,
    press: (key: string) => tmux("send-keys", key),
    shows,
    type: async (text: string) => {
      // An Enter that is read together with the text counts as pasted, and the screen may hold the same text already.
      const copies = () => screen().split(text).length;
      const before = copies();
      tmux("send-keys", "-l", text);
      await expect.poll(copies).toBeGreaterThan(before);
      tmux("send-keys", "Enter");
    },
  };
}
