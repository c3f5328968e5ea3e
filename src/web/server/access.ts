// The dashboard's address, and who may come in. The rest is loaded at the first visit.
import { randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Workspace } from "../../sessions/workspace.ts";
import type { DashboardSite } from "./site.ts";
import { crossSiteEvidence, hasLoopbackHost } from "../../system/network.ts";

export interface Dashboard {
  /** The path holds this run's secret. A cookie would not do: it goes to every server on this machine, and upstream. */
  readonly path: string;
  /** False for a request that is not for the dashboard. */
  readonly serve: (request: IncomingMessage, response: ServerResponse) => boolean;
  /** Starts on the history before a browser asks for it. */
  readonly prepare: () => void;
  readonly close: () => Promise<void>;
}

const PREFIX = "/lagan/";
export const WRONG_ADDRESS =
  "Open the whole address that lagan printed. It changes each time that lagan starts.";

export function turnAway(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, {
    "content-type": "text/plain; charset=utf-8",
    "x-content-type-options": "nosniff",
  });
  response.end(`${text}\n`);
}

export function dashboard(workspace: Workspace): Dashboard {
  const path = `${PREFIX}${randomBytes(18).toString("base64url")}/`;
  let site: Promise<DashboardSite> | undefined;

  const opened = (): Promise<DashboardSite> =>
    (site ??= import("./site.ts").then(({ openSite }) => openSite(workspace, path)));

  function findRefusal(request: IncomingMessage): string | undefined {
    if (!hasLoopbackHost(request)) return "Use 127.0.0.1 or localhost.";
    // A link from another page is harmless: that page cannot read what it opens.
    const followsLink =
      request.headers["sec-fetch-dest"] === "document" && request.headers.origin === undefined;
    if (!followsLink && crossSiteEvidence(request)) return "Other web pages may not use the dashboard.";
    const given = Buffer.alloc(path.length);
    given.write(request.url ?? "");
    return timingSafeEqual(given, Buffer.from(path)) ? undefined : WRONG_ADDRESS;
  }

  return {
    path,
    serve(request, response) {
      if (!request.url?.startsWith(PREFIX)) return false;
      const refusal = findRefusal(request);
      if (refusal !== undefined) turnAway(response, 403, refusal);
      else {
        opened()
          .then(({ listener }) => listener(request, response))
          .catch((error: unknown) =>
            turnAway(response, 500, `The dashboard cannot be loaded: ${String(error)}`),
          );
      }
      return true;
    },
    // A failure is told to the first visitor.
    prepare: () => void opened().catch(() => undefined),
    close: async () => (await site?.catch(() => undefined))?.close(),
  };
}
