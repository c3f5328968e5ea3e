// What `serve` and `run --proxy` share: the checks of their flags, and what they tell the user.
import type { Client } from "../clients/client.ts";
import { optimisingOf } from "../proxy/optimising.ts";
import type { Optimising } from "../proxy/settings.ts";
import { givenPolicy } from "../sessions/choices.ts";
import type { Workspace } from "../sessions/workspace.ts";
import { pluginSource } from "./plugin-source.ts";
import type { Flags } from "./table/index.ts";
import { notice, warn } from "./terminal.ts";
import { refuseIfUnattended } from "./unattended.ts";

export const LEAVING_COSTS =
  "If a session leaves the proxy, its client sends the whole uncut history: that is one full cache write, the thinking since the first cut is lost, and a history that has outgrown the window gets compacted.";

/** Undefined if the proxy is only to observe. `clients` are those that may use it, and `clientArgs` say how one is started. */
export function chosenOptimising(
  workspace: Workspace,
  flags: Flags<"run"> | Flags<"serve">,
  clients: readonly Client[],
  clientArgs: readonly string[] = [],
): Optimising | undefined {
  const { optimize, filter, dropTools } = flags;
  if (!optimize && !filter && !dropTools) return undefined;
  if (!optimize || !givenPolicy(flags))
    refuseIfUnattended(flags, "the proxy edits nothing unless the harness passes --optimize and --policy.");
  if (flags.bodies === false && (optimize || filter))
    warn(["--no-bodies does not cover cut content, which is stored so that it can be recalled."]);
  return optimisingOf(workspace, flags, {
    source: pluginSource(workspace),
    clients,
    clientArgs,
    notice,
    warn,
  });
}

/** Such as "observing" or "optimising (policy auto, filter)". */
export function modeOf(optimising: Optimising | undefined): string {
  if (!optimising) return "observing";
  const { policy, filter, dropsTool } = optimising;
  const parts = [
    `policy ${policy.name}`,
    ...(filter ? ["filter"] : []),
    ...(dropsTool ? ["dropping tools"] : []),
  ];
  return `optimising (${parts.join(", ")})`;
}

/** A client depends on the proxy, which must therefore survive a closed stdout or stderr. */
export function ignoreOutputErrors(): void {
  for (const stream of [process.stdout, process.stderr])
    stream.removeAllListeners("error").on("error", () => {});
}
