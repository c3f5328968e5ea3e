// `install` and `uninstall`.
import { installPlugin, uninstallPlugin } from "../../actions/install/install.ts";
import { LaganError } from "../../base/errors.ts";
import { inert } from "../../base/text.ts";
import { PLUGIN_OPTIONS, resolveOptions, type Options } from "../../core/options.ts";
import { laganHome } from "../../store/home.ts";
import type { CommonOptions } from "../options.ts";
import { pluginSource, requireHooks, WITHOUT_HOOKS } from "../plugin-source.ts";
import { paragraph, print, printJson } from "../terminal.ts";
import { refuseIfUnattended } from "../unattended.ts";
import { openWorkspace } from "../workspace.ts";

export async function install(options: CommonOptions & Options): Promise<void> {
  refuseIfUnattended(options, "lagan installs nothing.");
  if (options.demo) throw new LaganError("The plugin cannot be installed with --demo.", "usage");
  requireHooks(WITHOUT_HOOKS);
  // A variable holds for the shell that has it, so only flags are remembered.
  const remembered = resolveOptions(PLUGIN_OPTIONS, { flags: options, variables: {} });
  const { folder, wasInstalled } = installPlugin(pluginSource(await openWorkspace(options)), remembered);
  if (options.json) return printJson({ installed: true, folder });
  print([
    paragraph(
      `The plugin is ${wasInstalled ? "up to date" : "installed"}. From the next session on it cuts old tool output when that pays, and keeps it for the model to recall.`,
    ),
    "",
    "What each cut costs:",
    "  - The model loses its earlier thinking, from the first cut block on.",
    "  - /rewind can no longer restore code from before the cut.",
    "  - The transcript file grows by a copy of the remaining conversation.",
    "",
    paragraph(
      'In a session, /lagan shows the next decision. "lagan savings" shows the result, and "lagan uninstall" removes the plugin.',
    ),
  ]);
}

export function uninstall(options: CommonOptions): void {
  refuseIfUnattended(options, "lagan installs and removes nothing.");
  if (options.demo) throw new LaganError("The plugin cannot be removed with --demo.", "usage");
  const home = laganHome(options.home);
  const wasInstalled = uninstallPlugin(home);
  if (options.json) return printJson({ installed: false });
  print([
    paragraph(
      `The plugin ${wasInstalled ? "is removed" : "was not installed"}. What it cut stays in ${inert(home)}, for "lagan recall".`,
    ),
  ]);
}
