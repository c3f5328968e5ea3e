import fs from "node:fs";
import { Calendar } from "../../base/calendar.ts";
import { recovering } from "../../base/errors.ts";
import { percent, shortCount } from "../../base/figures.ts";
import { formatThousands, inert, plural } from "../../base/text.ts";
import type { ClientFlags } from "../../clients/client.ts";
import { findCapableClient } from "../../clients/registry.ts";
import { describeQuota } from "../../core/billing/quota-sources.ts";
import { audit, type AuditEvent, type AuditReport } from "../../reports/audit.ts";
import { AUDIT_PRICES, formatPrice, shortId } from "../../reports/words.ts";
import { listAgentBills } from "../../sessions/billing/session-bill.ts";
import { dearestFirst } from "../../sessions/billing/spending.ts";
import { isThere } from "../../sessions/find.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { withFile } from "../../system/files.ts";
import { columns, fit, flexible, footnote, paint, paragraph, right, shortTime, table } from "../layout.ts";
import { disclose, openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { printReport, warn } from "../terminal.ts";
import { agentsView } from "../views/agents.ts";
import { chooseSession } from "../workspace.ts";
import { listRequests } from "./requests.ts";

type AuditFlags = Flags<"audit">;

const SCREENFUL = 40;

function timeline(events: readonly AuditEvent[], calendar: Calendar, all: boolean): string[] {
  const oneYear = events[0]?.at?.slice(0, 4) === events.at(-1)?.at?.slice(0, 4);
  const formatTime = (at: string): string =>
    all && oneYear ? shortTime(calendar, at) : calendar.minute(Date.parse(at));
  const rows = events.map(({ at, session, name, kind, detail, agent, tokens, usd, basis }) => {
    const mark = basis === "billed" ? "" : "~";
    const what = (kind === "miss" ? paint.yellow(name) : name) + (agent ? ` (${inert(agent)})` : "");
    // Without colour, nothing else would tell the name from its detail.
    const about = detail && paint.dim(`, ${inert(detail.replace(/^idle /, ""))}`);
    return [
      at === null ? "?" : formatTime(at),
      ...(all ? [shortId(session)] : []),
      tokens > 0 ? (basis === "estimated" ? mark : "") + shortCount(tokens) : "",
      tokens > 0 ? (usd === null ? "" : mark) + formatPrice(usd) : "",
      what + about,
    ];
  });
  const lines = table(
    ["time", ...(all ? ["session"] : []), right("tokens"), right("price"), flexible("event")],
    rows,
  );
  // For these events the detail is what the user came for, so it is repeated in full if the table cut it short.
  return lines.flatMap((line, i) => {
    const { kind, detail = "" } = events[i - 1] ?? {};
    const cutShort =
      line.includes("…") && (kind === "drift" || kind === "quota" || detail.includes("diverged at"));
    return cutShort ? [line, paint.dim(`    ${paragraph(inert(detail), 4)}`)] : line;
  });
}

function quotaView(quota: AuditReport["quota"], calendar: Calendar): string[] {
  if (!quota || quota.windows.length === 0) return [];
  const at = Date.parse(quota.at);
  return [
    "",
    `Quota at ${calendar.minute(at)}:`,
    ...quota.windows.map((window) => `  ${inert(describeQuota(window, at))}`),
  ];
}

function flagsView(found: ClientFlags | null): string[] {
  if (!found) return [];
  const flags = Object.entries(found.flags).map(
    ([name, value]) =>
      `  ${paragraph(`${inert(name)} = ${inert(JSON.stringify(value, undefined, 1).replaceAll(/\n */g, " "))}`, 2)}`,
  );
  const title = findCapableClient("settings").program?.title;
  const file = fit(found.file, columns() - 45, "start");
  return [
    "",
    flags.length > 0
      ? `Flags that have ${title} clear or shorten results, in ${file}:`
      : `No flag in ${file} has ${title} clear or shorten results.`,
    ...flags,
  ];
}

/** The dearest events, dearest first; or the latest events, in the order of time. */
const selectEvents = (
  events: AuditReport["events"],
  { sort, limit }: AuditFlags,
  most: number,
): AuditEvent[] =>
  sort === "cost" ? dearestFirst(events).slice(0, limit ?? most) : events.slice(-(limit ?? most));

function view(report: AuditReport, calendar: Calendar, flags: AuditFlags): string[] {
  const shown = selectEvents(report.events, flags, SCREENFUL);
  const live = report.sessions.reduce((sum, { liveTokens }) => sum + liveTokens, 0);
  const ever = report.sessions.reduce((sum, { everReadTokens }) => sum + everReadTokens, 0);
  const whose = flags.all
    ? plural(report.sessions.length, "session")
    : `Session ${shortId(report.sessions[0]?.id ?? "")}`;
  const headline = `${paint.bold(whose)}: ${formatThousands(live)} tokens are live, ${percent(live, ever)} of about ${shortCount(ever)} ever read.`;
  // A subagent's file and a deleted transcript have events, but no live conversation.
  const lines = report.sessions.length > 0 ? [paragraph(headline), ""] : [];
  if (shown.length === 0) {
    const narrowed = [flags.project, flags.since, flags.until, flags.cause].some(
      (flag) => flag !== undefined,
    );
    const nothing = narrowed
      ? "No cache miss or removal matches --cause, --project, --since and --until as given."
      : "No cache misses, and nothing removed.";
    return [...lines, nothing, ...quotaView(report.quota, calendar), ...flagsView(report.clientFlags)];
  }
  if (shown.length < report.events.length)
    lines.push(
      paint.dim(
        `The ${flags.sort === "cost" ? "dearest" : "last"} ${shown.length} of ${report.events.length} events; --limit shows more.`,
      ),
    );
  const sums = report.summary.map(({ name, count, tokens, usd, basis }) => [
    name,
    formatThousands(count),
    tokens > 0 ? shortCount(tokens) : "",
    tokens > 0 ? (basis === "billed" || usd === null ? "" : "~") + formatPrice(usd) : "",
  ]);
  return [
    ...lines,
    ...timeline(shown, calendar, flags.all === true),
    "",
    ...table(["in all", right("events"), right("tokens"), right("price")], sums),
    "",
    footnote(AUDIT_PRICES),
    ...quotaView(report.quota, calendar),
    ...flagsView(report.clientFlags),
  ];
}

function clientFlags({ demo, roots }: Workspace, { dir }: AuditFlags): ClientFlags | null {
  if (demo) return null;
  return recovering(
    () => findCapableClient("settings").settings.flags(dir && roots) ?? null,
    ({ message }) => {
      warn([message]);
      return null;
    },
  );
}

export async function auditCommand(given: AuditFlags): Promise<void> {
  // --project alone means all of that project's sessions, since the latest session may belong to another.
  const wholeProject = given.project !== undefined && given.session === undefined && !given.latest;
  const flags = { ...given, all: given.all === true || wholeProject };
  const sessions = await openSessions(flags);
  const { workspace } = sessions;
  const file = flags.all ? undefined : chooseSession(workspace, flags, "read");
  // Opening the one file here makes a fault in it an error. The report itself would only warn.
  if (file && (!isThere(file) || fs.existsSync(file))) withFile(file, () => undefined);
  if (flags.requests) return listRequests(sessions, file, flags);
  const audited = await audit.run({ ...flags, file }, sessions);
  const report = { ...audited, clientFlags: clientFlags(workspace, flags) };
  disclose(report);
  const agents = file === undefined ? [] : listAgentBills(workspace.home, file, workspace.models);
  printReport(flags, { ...report, events: selectEvents(report.events, flags, Infinity), agents }, () => [
    ...view(report, new Calendar(flags.timezone), flags),
    ...agentsView(agents),
  ]);
}
