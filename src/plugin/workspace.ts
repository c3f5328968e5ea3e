// The workspace of a command with no flags, for the processes that an autopilot starts.
import { fileURLToPath } from "node:url";
import { modelTable } from "../core/billing/models.ts";
import { foldersToRead, type Workspace } from "../sessions/workspace.ts";
import { readConfig } from "../store/config.ts";
import { laganHome } from "../store/home.ts";
import { resolveSharing } from "../store/shared/sharing.ts";

/** Set by the build. */
declare const LAGAN_VERSION: string;

export async function openWorkspace(home: string, now: number): Promise<Workspace> {
  const config = await readConfig(home);
  return {
    home,
    config,
    models: modelTable(config.models),
    ...foldersToRead(home, config, undefined),
    demo: false,
    sharing: resolveSharing(home, config),
    flags: home === laganHome() ? [] : ["--home", home],
    program: fileURLToPath(new URL("lagan.js", import.meta.url)),
    version: LAGAN_VERSION,
    now,
  };
}
