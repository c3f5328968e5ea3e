// What the commands that set the plugin up need: this build.
import path from "node:path";
import type { PluginSource } from "../clients/setup/program-folder.ts";
import type { Workspace } from "../sessions/workspace.ts";

/** The running program, as that from which a plugin is laid out. */
export function pluginSource({ program, version, home }: Workspace): PluginSource {
  return { programDir: path.dirname(program), version, home };
}
