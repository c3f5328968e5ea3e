// What `serve` and `run --proxy` share: the checks of their flags, the watcher of requests, and what they tell the user.
import path from "node:path";
import type { Client } from "../clients/client.ts";
import { clientsWith } from "../clients/registry.ts";
import { createLimitHost } from "../plugin/helper-process.ts";
import { watchLimits, type LimitWatch } from "../plugin/limit-watch.ts";
import { resolveOptimising } from "../proxy/optimising.ts";
import type { Optimising, ProxySettings } from "../proxy/settings.ts";
import { watch } from "../proxy/watch.ts";
import { givenPolicy } from "../sessions/choices.ts";
import type { Workspace } from "../sessions/workspace.ts";
import { refreshShare } from "../store/shared/refreshing.ts";
import type { Flags } from "./table/index.ts";
import { notice, warn } from "./terminal.ts";
import { refuseIfUnattended } from "./unattended.ts";
import { pluginSource } from "./workspace.ts";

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
  return resolveOptimising(workspace, flags, {
    source: pluginSource(workspace),
    clients,
    clientArgs,
    notice,
    warn,
  });
}

interface Watching {
  /** Sees every request that a relay carries. */
  readonly tap: ReturnType<typeof watch>;
  readonly warn: (text: string) => void;
  /** Resolves when the warnings of limits that are under way have been told. */
  readonly settled: () => Promise<unknown>;
}

/**
 * Sets up the recording and editing of requests. After each reply it also refreshes the shared folder and checks the
 * user's limits. The plugin's helper process works those out, so that no request waits while sessions are read.
 */
export function watchRequests(
  { home, models, program, config, sharing }: Workspace,
  settings: Pick<ProxySettings, "bodies" | "project" | "optimising" | "tell">,
): Watching {
  const helper = path.join(path.dirname(program), "plugin-helper.js");
  const watches = new Set<LimitWatch>();
  const makeWarner = (session: string | undefined) => (text: string) =>
    settings.tell({ kind: "warning", at: Date.now(), session, text });
  const answered: ProxySettings["answered"] = (session, userAgent, windows) => {
    if (sharing) refreshShare(home, config, sharing.unattended);
    const client = clientsWith("sender").find(({ sender }) => sender.userAgent.test(userAgent));
    const hasOwnQuota = client?.quota !== undefined && !client.isUsual;
    const host = createLimitHost({ node: process.execPath, helper, home }, makeWarner(session), hasOwnQuota);
    watches.add(watchLimits({ sessionId: session, client: client?.name, windows, shownBy: "proxy" }, host));
  };
  return {
    tap: watch({ ...settings, home, models, answered }),
    warn: makeWarner(undefined),
    settled: () => Promise.all(Array.from(watches, (each) => each.settled)),
  };
}

/** Such as "observing" or "optimising (policy auto, filter)". */
export function describeMode(optimising: Optimising | undefined): string {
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
