// What the commands that set the plugin up need: this build, and a client that is new enough.
import path from "node:path";
import { clientVersion, FIRST_WITH_HOOKS, hasHooks } from "../clients/claude-code/launch.ts";
import { LaganError } from "../base/errors.ts";
import type { PluginSource } from "../actions/install/plugin-folder.ts";
import type { Workspace } from "../sessions/workspace.ts";

/** The running program, as that from which a plugin is laid out. */
export function pluginSource({ program, version, home }: Workspace): PluginSource {
  return { programDir: path.dirname(program), version, home };
}

export const WITHOUT_HOOKS =
  'Upgrade it, cut between sessions with "lagan trim --resume", or cut through the proxy with "lagan run --optimize claude".';

/** `advice` says what else the user can do with an older client. */
export function requireHooks(advice = "Upgrade it."): void {
  const version = clientVersion();
  if (!version)
    throw new LaganError('Cannot start Claude Code: "claude" is not on the PATH, or does not run.');
  if (hasHooks(version)) return;
  throw new LaganError(
    `Claude Code ${version} lacks function hooks that the plugin needs (${FIRST_WITH_HOOKS} or later). ${advice}`,
    "refused",
  );
}
