// The proxy's warnings of limits. The helper works them out, so that no request waits while sessions are read.
// A reply also starts the refresher of the shared folder.
import path from "node:path";
import { clientsWith } from "../clients/registry.ts";
import { limitHostAt } from "../plugin/helper-process.ts";
import { watchLimits, type LimitWatch } from "../plugin/limit-watch.ts";
import type { ProxySettings } from "../proxy/settings.ts";
import type { Workspace } from "../sessions/workspace.ts";
import { refreshShare } from "../store/shared/refreshing.ts";

export interface ProxyLimits {
  readonly answered: NonNullable<ProxySettings["answered"]>;
  /** Resolves when the warnings that are under way have been told. */
  readonly settled: () => Promise<unknown>;
}

export function proxyLimits(
  { home, program, config, sharing }: Workspace,
  tell: ProxySettings["tell"],
): ProxyLimits {
  const place = {
    node: process.execPath,
    helper: path.join(path.dirname(program), "plugin-helper.js"),
    home,
  };
  const watches = new Set<LimitWatch>();
  return {
    answered(session, userAgent, windows) {
      if (sharing) refreshShare(home, config, sharing.unattended);
      const client = clientsWith("sender").find(({ sender }) => sender.userAgent.test(userAgent));
      const warn = (text: string): void => tell({ kind: "warning", at: Date.now(), session, text });
      const host = limitHostAt(place, warn, client?.quota !== undefined && !client.isUsual);
      watches.add(watchLimits({ sessionId: session, client: client?.name, windows, shownBy: "proxy" }, host));
    },
    settled: () => Promise.all(Array.from(watches, (watch) => watch.settled)),
  };
}
