// The dashboard's files and reports. It only reads: no route changes a session or spends anything.
import fs from "node:fs";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { REPORTS, type ReportName, type WorkerName } from "../../reports/index.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { ReportWorker } from "./report-worker.ts";

export interface DashboardSite {
  readonly listener: ReturnType<typeof getRequestListener>;
  readonly close: () => Promise<void>;
}

const FILE_TYPES = { html: "text/html", js: "text/javascript", css: "text/css", svg: "image/svg+xml" };

const NONE = ["'none'"];
const SELF = ["'self'"];
const HEADERS = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    baseUri: NONE,
    formAction: NONE,
    frameAncestors: NONE,
    // No string can become markup, even by a mistake in the page.
    requireTrustedTypesFor: ["'script'"],
    trustedTypes: NONE,
  },
  xFrameOptions: "DENY",
  strictTransportSecurity: false,
});
const STATUS = { usage: 400, refused: 409, failed: 500 } as const;

const isName = (name: string): name is ReportName => Object.hasOwn(REPORTS, name);

export function openSite({ models: _models, now: _now, ...place }: Workspace, path: string): DashboardSite {
  const start = (): ReportWorker => new ReportWorker({ place });
  const workers: Record<WorkerName, ReportWorker> = { history: start(), session: start(), replay: start() };
  const app = new Hono().basePath(path);
  app.use(HEADERS, async (context, next) => {
    context.header("cache-control", "no-store");
    await next();
  });
  for (const [ending, type] of Object.entries(FILE_TYPES)) {
    const file = `dashboard.${ending}`;
    const name = ending === "html" ? "" : file;
    const text = fs.readFileSync(new URL(file, import.meta.url), "utf8");
    app.get(name, (context) => context.body(text, 200, { "content-type": `${type}; charset=utf-8` }));
  }
  app.get("api/:name", async (context) => {
    const { req } = context;
    const name = req.param("name");
    if (!isName(name)) return context.json({ error: "There is no such report." }, 404);
    const reply = await workers[REPORTS[name].worker].ask(
      { name, query: req.query(), known: req.header("if-none-match") },
      req.raw.signal,
    );
    if (reply.kind === "unchanged") return context.body(null, 304);
    if (reply.kind === "error") return context.json({ error: reply.message }, STATUS[reply.fault]);
    return context.body(reply.json, 200, {
      "content-type": "application/json",
      ...(reply.tag && { etag: reply.tag }),
    });
  });
  // These two warm the workers up while the browser loads the page. Their answers are not used.
  void workers.session.ask({ name: "session", query: {}, known: undefined });
  void workers.history.ask({ name: "sessions", query: { limit: "0" }, known: undefined });
  return {
    listener: getRequestListener(app.fetch, { overrideGlobalObjects: false }),
    async close() {
      await Promise.all(Object.values(workers).map((worker) => worker.close()));
    },
  };
}
