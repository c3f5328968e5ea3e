// Types commands into a real terminal, and does what each then asks of a user.
import { execFileSync } from "node:child_process";
import { chmodSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { otherAgent } from "../../support/real-client/binary.ts";
import { bash, pathWithClient } from "../../support/autopilot.ts";
import { entry, scratchHome } from "../../support/lagan.ts";
import { responsesMock } from "../../support/responses-mock.ts";
import { inTerminal } from "../../support/terminal.ts";
import { bulk } from "../../support/transcript.ts";
import { scratchApi } from "../../support/wire.ts";

const ENDED = /exit code (\d+) *$/m;
/** The longest example runs the client twenty times, which takes a minute on a busy machine. */
const STUCK_AFTER_MS = 360_000;
const ANSWER = "That is done now.";

/** `LAGAN_TEST_BIN` names an installed lagan to use in place of the build. */
export async function newUser() {
  const home = await scratchHome();
  const api = await scratchApi({ script: () => ({ text: ANSWER }) });
  pathWithClient(home);
  symlinkSync(process.env.LAGAN_TEST_BIN ?? entry, join(home.home, "bin", "lagan"));
  symlinkSync(otherAgent("codex").path(), join(home.home, "bin", "codex"));
  chmodSync(home.write("bin/xdg-open", '#!/bin/sh\necho "$1" > "$HOME/opened"\n'), 0o755);
  symlinkSync("xdg-open", join(home.home, "bin", "open"));
  // The terminal's default mode asks a classifier, which the simulated API cannot stand in for.
  home.write(
    ".claude/settings.json",
    JSON.stringify({ permissions: { defaultMode: "manual", allow: ["Bash(cat:*)"] } }),
  );
  const { url } = await responsesMock({ name: "exec_command", input: { cmd: "true" } });
  home.write(
    ".codex/config.toml",
    `model = "gpt-5.5"\nmodel_provider = "mock"\nanalytics.enabled = false\nfeatures.plugins = false\ncheck_for_update_on_startup = false
[model_providers.mock]\nname = "Mock"\nbase_url = "${url}/v1"\n[projects.${JSON.stringify(home.cwd)}]\ntrust_level = "trusted"`,
  );
  writeFileSync(join(home.cwd, "notes"), bulk("notes"));
  writeFileSync(join(home.cwd, "package.json"), '{"scripts": {"test": "exit 1"}}');
  writeFileSync(join(home.cwd, "package-lock.json"), '{"lockfileVersion": 3, "packages": {"": {}}}');
  for (const args of [
    "init -q",
    "add .",
    "-c user.name=lagan -c user.email=lagan@example.invalid commit -qm start",
  ])
    execFileSync("git", args.split(" "), { cwd: home.cwd, env: home.env });

  async function talk(terminal: ReturnType<typeof inTerminal>) {
    const answer = `${ANSWER} (${api.requests.length})`;
    api.script = [...Array.from({ length: 7 }, () => ({ tools: [bash("cat notes")] })), { text: answer }];
    await terminal.type("Read the notes.");
    await terminal.shows(answer);
    await terminal.type("/exit");
    api.script = () => ({ text: ANSWER });
  }

  /** Returns the screen once the command has ended well. A server is ended once `whileServing` has run. */
  async function run(
    command: string,
    whileServing: (screen: string) => Promise<unknown> = async () => undefined,
  ) {
    const terminal = inTerminal(home, api, ["bash", "-c", `trap : INT\n${command}`], {
      npm_config_update_notifier: "false",
      npm_config_audit: "false",
      // Whatever an agent fetches for itself stays on this machine.
      HTTPS_PROXY: url,
      NO_PROXY: "127.0.0.1",
    });
    const reactions = new Map<RegExp, (screen: string) => Promise<unknown>>([
      [/manual mode/, () => talk(terminal)],
      [/\/lagan\/[\w-]{24}\//, (screen) => whileServing(screen).then(() => terminal.press("C-c"))],
    ]);
    for (const deadline = Date.now() + STUCK_AFTER_MS; Date.now() < deadline; await sleep(100)) {
      const screen = terminal.screen();
      if (ENDED.test(screen)) break;
      for (const [sign, react] of reactions)
        if (sign.test(screen) && reactions.delete(sign)) await react(screen);
      // A command can ask several questions.
      if (/\[y\/N\]\s*$/.test(screen)) await terminal.type("yes");
      // Codex ignores keys until it is ready. Unlike Ctrl-C, a Ctrl-D that comes too late does no harm.
      if (/OpenAI Codex|Meet GPT/.test(screen)) terminal.press("C-d");
    }
    expect(ENDED.exec(terminal.screen())?.[1], `${command}\n${terminal.screen().trim()}`).toBe("0");
    return terminal.screen();
  }
  return { home, api, run };
}
