import { duration, shortCount } from "../../base/figures.ts";
import { inert } from "../../base/text.ts";
import type { SessionSummary } from "../../clients/summary.ts";
import { lastSegment, shortId, shortModel } from "../../reports/words.ts";
import { columns, fit, flexible, paint, right, table } from "../layout.ts";
import { clientsNote } from "./notes.ts";

function age({ activeAt }: SessionSummary, now: number): string {
  return activeAt === null ? "?" : duration(now - Date.parse(activeAt));
}

export function sessionHeading(session: SessionSummary, now: number): string[] {
  const { cache, forkOf } = session;
  const facts = [
    shortId(session.id),
    fit(lastSegment(session.project), 22),
    shortModel(session.model),
    ...(session.activeAt === null ? [] : [`${age(session, now)} ago`]),
    cache.warm ? `cache warm for ${duration(cache.remainingMs)}` : "cache cold",
  ];
  const origin = forkOf === null ? "" : ` (forked from ${shortId(forkOf)})`;
  return [
    paint.bold(fit(session.title || "Untitled session", columns() - origin.length)) + origin,
    paint.dim(fit(facts.join(" · "), columns())),
  ];
}

export function sessionsTable(sessions: readonly SessionSummary[], now: number, indent = ""): string[] {
  const mixed = sessions.some(({ client }) => clientsNote([client]).length > 0);
  return table(
    ["id", right("age"), right("window"), "cache", mixed ? "client" : "model", "project", flexible("title")],
    sessions.map((session) => [
      shortId(session.id),
      age(session, now),
      (session.basis === "billed" ? "" : "~") + shortCount(session.tokens),
      session.cache.warm ? paint.green(`${duration(session.cache.remainingMs)} left`) : paint.dim("cold"),
      mixed ? (session.client ?? "") : shortModel(session.model),
      fit(lastSegment(session.project), Math.floor(columns() / 7)),
      (session.forkOf === null ? "" : paint.dim("fork: ")) + inert(session.title),
    ]),
    indent,
  );
}
