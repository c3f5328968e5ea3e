// The warning that an autopilot shows in a session: which limit is running out, what is using it, and what would help.
import { percent } from "../../base/figures.ts";
import { headline, inert } from "../../base/text.ts";
import { chosenClient, clientsWith, USUAL_CLIENT } from "../../clients/registry.ts";
import { groupByAccount } from "../../core/billing/accounts.ts";
import { isSameWindow, RESET_SLACK_MS } from "../../core/billing/quota.ts";
import { judgeLevel, THRESHOLDS, type Audience } from "../../core/billing/thresholds.ts";
import { clientFiles } from "../../sessions/billing/history.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { spellCommand } from "../../sessions/workspace.ts";
import { readReadings } from "../../store/journals/readings.ts";
import { appendWarned, readWarned, type Warned } from "../../store/journals/warned.ts";
import { isInstalled } from "../../system/programs.ts";
import type { Advice } from "../advice/advice.ts";
import { sizeWords } from "../advice/words.ts";
import { lastSegment, shortId } from "../words.ts";
import { budgetWindows } from "./budget.ts";
import { gatherReadings, limits } from "./limits.ts";
import type { LimitWindow } from "./users.ts";
import { everyStatus, windowStatuses, type WindowStatus } from "./windows.ts";
import { runsShort, windowTitle, windowWords } from "./words.ts";

const isSameLimit = (a: WindowStatus, b: WindowStatus): boolean =>
  a.name === b.name && a.client === b.client && a.resetsAt === b.resetsAt;

/** The open windows of the quota that this session draws on, and not those of another account or client. */
async function findSessionQuota({ client, windows }: Audience, sessions: Sessions): Promise<WindowStatus[]> {
  const { workspace } = sessions;
  const { quota, isUsual } = chosenClient(client);
  if (windows.length === 0) {
    if (!quota || isUsual) return [];
    const readings = gatherReadings(await sessions.spending(), { ...workspace, client }, [], true);
    return everyStatus(readings, workspace.now).filter(({ expired }) => !expired);
  }
  const isOwn = ({ name, resetsAt, expired }: WindowStatus): boolean =>
    !expired && windows.some((own) => isSameWindow(own, { name, resetsAt: Date.parse(resetsAt) }));
  const byAccount = groupByAccount(readReadings(workspace.home)).map((account) =>
    windowStatuses(account, workspace.now).filter(isOwn),
  );
  // Two accounts' short windows can end together, so the one that shares most is the session's.
  return byAccount.toSorted((a, b) => b.length - a.length)[0] ?? [];
}

/** The largest project, session and cause, each with its share of what has been used. */
function usersWords({ usedBy, usedPercent, unexplainedPercent }: LimitWindow, sessionId: string): string {
  const names = {
    project: (name: string) => `project ${headline(lastSegment(name), 40)}`,
    session: (name: string) => (name === sessionId ? "this session" : `session ${shortId(name)}`),
    cause: String,
  };
  const share = (points: number): string => percent(Math.min(points, usedPercent), usedPercent);
  const users = Object.entries(names).flatMap(([by, describe]) =>
    usedBy[by as keyof typeof names]
      .slice(0, 1)
      .map((user) => `${describe(user.name)} ${share(user.percent)}`),
  );
  if (unexplainedPercent >= usedPercent / 10) users.push(`elsewhere ${share(unexplainedPercent)}`);
  return users.length > 0 ? `Used by: ${users.join(", ")}` : "";
}

/** A move to the installed client that has the most quota left. Of a client with no reading, that is not known. */
async function moveWords(
  audience: Audience,
  every: readonly WindowStatus[],
  sessions: Sessions,
): Promise<string> {
  const { sessionId, client } = audience;
  const { history } = await sessions.spending();
  if (!clientFiles(history).some(({ origin }) => origin.session === sessionId)) return "";
  const [best] = clientsWith("receiver")
    .flatMap(({ name, program }) => {
      const own = every.filter(
        (each) => !each.budget && !each.title && (each.client ?? USUAL_CLIENT.name) === name,
      );
      const used = Math.max(...own.map(({ usedPercent }) => usedPercent));
      const hasRoom = own.length > 0 && used < THRESHOLDS[0];
      return name !== client && hasRoom && program && isInstalled(program) ? { name, program, used } : [];
    })
    .toSorted((a, b) => a.used - b.used);
  if (!best) return "";
  const command = spellCommand(sessions.workspace, "branch", shortId(sessionId), "--to", best.name);
  return `${best.program.title} had ${Math.round(100 - best.used)}% of its quota left when last read: ${command}`;
}

/** The largest lever that bears on this limit. The session has its autopilot already. */
function leverWords(advice: readonly Advice[], { budget, client = USUAL_CLIENT.name }: WindowStatus): string {
  const lever = advice.find((each) => !each.isAutopilot && (budget || (each.client ?? client) === client));
  return lever ? `${lever.title}. ${sizeWords(lever).replace(/\.$/, ":")} ${lever.command}` : "";
}

async function describeDetails(
  due: readonly WindowStatus[],
  audience: Audience,
  sessions: Sessions,
): Promise<string[][]> {
  const { windows } = await limits.run({}, sessions);
  const move = await moveWords(audience, windows, sessions);
  const { overview } = await import("../overview.ts");
  const { advice } = await overview.run({}, sessions);
  return due.map((status) => {
    const window = windows.find((each) => isSameLimit(each, status));
    return [window ? usersWords(window, audience.sessionId) : "", move, leverWords(advice, status)];
  });
}

/**
 * The warnings that this session has not had, each one line, which are then recorded as given. Every session is told
 * for itself: the one that saw a threshold first may be a script's, or in a terminal that nobody is looking at.
 */
export async function takeNewWarnings(audience: Audience, sessions: Sessions): Promise<string[]> {
  const { home, now } = sessions.workspace;
  const warned = readWarned(home, audience.sessionId);
  const changes: Warned[] = [];
  const due: WindowStatus[] = [];
  const statuses = [...(await findSessionQuota(audience, sessions)), ...(await budgetWindows(sessions))];
  for (const status of statuses) {
    // A budget that has been changed is a new limit.
    const key = [audience.shownBy, status.name, status.budget?.limitUsd].filter(Boolean).join(" ");
    const resetsAt = Date.parse(status.resetsAt);
    const { warns, told } = judgeLevel(
      { usedPercent: status.usedPercent, runsShort: runsShort(status) },
      warned.findLast((each) => each.key === key && Math.abs(each.resetsAt - resetsAt) < RESET_SLACK_MS),
    );
    if (told) changes.push({ key, resetsAt, ...told });
    if (warns) due.push(status);
  }
  // The figures are worth telling even if the rest cannot be worked out, and "lagan limits" then shows why.
  const details = due.length > 0 ? await describeDetails(due, audience, sessions).catch(() => []) : [];
  appendWarned(home, audience.sessionId, changes);
  const more = `More: ${spellCommand(sessions.workspace, "limits")}`;
  return due.map((status, i) => {
    const parts = [
      `${windowTitle(status)}: ${windowWords(status, now, statuses).replace(/\.$/, "")}`,
      ...(details[i] ?? []),
      more,
    ];
    return parts.filter(Boolean).map(inert).join(" · ");
  });
}
