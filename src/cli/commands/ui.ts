import { createServer } from "node:http";
import spawn from "cross-spawn";
import { listBilledFiles } from "../../sessions/find.ts";
import { tuneForReports } from "../../system/engine.ts";
import { listen } from "../../system/network.ts";
import { untilSignalled } from "../../system/signals.ts";
import { dashboard, turnAway, WRONG_ADDRESS } from "../../web/server/access.ts";
import { paint } from "../layout.ts";
import type { Flags } from "../table/index.ts";
import { notice, print } from "../terminal.ts";
import { isUnattended } from "../unattended.ts";
import { openWorkspace } from "../workspace.ts";

const OPENERS: Partial<Record<NodeJS.Platform, readonly [string, ...string[]]>> = {
  darwin: ["open"],
  win32: ["rundll32", "url.dll,FileProtocolHandler"],
};

/** The address is on the screen, so a browser that does not start is no fault. */
function openBrowser(url: string): void {
  const [command, ...args] = OPENERS[process.platform] ?? ["xdg-open"];
  spawn(command, [...args, url], { stdio: "ignore", detached: true })
    .on("error", () => undefined)
    .unref();
}

export async function uiCommand(flags: Flags<"ui">): Promise<void> {
  const workspace = await openWorkspace({ ...flags, live: true });
  tuneForReports();
  const site = dashboard(workspace);
  site.prepare();
  const server = createServer((request, response) => {
    if (!site.serve(request, response)) turnAway(response, 403, WRONG_ADDRESS);
  });
  const url = `http://127.0.0.1:${await listen(server, flags.port ?? 0)}${site.path}`;
  const signalled = untilSignalled();
  print(
    flags.json
      ? [JSON.stringify({ url })]
      : [
          "The dashboard is at",
          `  ${paint.bold(url)}`,
          "Anyone on this machine with that address can read your sessions. Ctrl-C ends it.",
        ],
  );
  if (listBilledFiles(workspace.sources).files.length === 0)
    notice(`No sessions in ${workspace.roots.join(" or ")} yet. "lagan ui --demo" shows samples.`);
  if (flags.open !== false && process.stdout.isTTY && !isUnattended(flags)) openBrowser(url);
  await signalled;
  server.close();
  server.closeAllConnections();
  await site.close();
}
