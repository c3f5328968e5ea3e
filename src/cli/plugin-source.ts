import path from "node:path";
import { clientVersion, FIRST_WITH_HOOKS, hasHooks } from "../claude-code/launch.ts";
import { LaganError } from "../core/errors.ts";
import type { Source } from "../plugin/folder.ts";
import { entryFile } from "./entry-file.ts";

/** The running program, as that from which a plugin is laid out. */
export function sourceOf(home: string, version: string): Source {
  return { programDir: path.dirname(entryFile()), version, home };
}

export function requireHooks(): void {
  const version = clientVersion();
  if (!version)
    throw new LaganError('Cannot start Claude Code: "claude" is not on the PATH, or does not run.');
  if (hasHooks(version)) return;
  throw new LaganError(
    `Claude Code ${version} has no function hooks, which the plugin needs (${FIRST_WITH_HOOKS} or later). ` +
      'Upgrade it, cut between sessions with "lagan trim --resume", or cut through the proxy with "lagan run --optimize claude".',
    "refused",
  );
}
