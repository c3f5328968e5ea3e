// Starts Claude Code, and asks for its version.
import { LaganError } from "../../base/errors.ts";
import { captureOutput, launch, type Program } from "../../system/programs.ts";

/** The first client that has every event that the plugin hooks. An earlier one loads none of the plugin. */
export const FIRST_WITH_HOOKS = "2.1.333";

export const CLAUDE_CODE: Program = { command: "claude", title: "Claude Code" };

export const NOT_FOUND = '"claude" is not on the PATH, or does not run.';

export function launchClient(args: readonly string[], cwd: string | undefined): Promise<number> {
  return launch(CLAUDE_CODE, args, { cwd });
}

export const hasHooks = (version: string): boolean =>
  version.localeCompare(FIRST_WITH_HOOKS, "en", { numeric: true }) >= 0;

/** Undefined if there is no client that runs. */
export function clientVersion(): string | undefined {
  const { stdout } = captureOutput("claude", ["--version"], { timeout: 10_000 });
  return /\d+\.\d+\.\d+/.exec(stdout ?? "")?.[0];
}

/** `advice` says what else the user can do with an older client. */
export function requireHooks(advice: string): void {
  const version = clientVersion();
  if (!version) throw new LaganError(`Cannot start Claude Code: ${NOT_FOUND}`);
  if (hasHooks(version)) return;
  throw new LaganError(
    `Claude Code ${version} lacks function hooks that the plugin needs (${FIRST_WITH_HOOKS} or later). ${advice}`,
    "refused",
  );
}
