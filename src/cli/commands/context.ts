import { Calendar } from "../../base/calendar.ts";
import { plural } from "../../base/text.ts";
import { readCallBody, recordedCall } from "../../recordings/eras.ts";
import { context } from "../../reports/context/context.ts";
import { shortId } from "../../reports/words.ts";
import { listAgentBills } from "../../sessions/billing/session-bill.ts";
import { readLedger } from "../../store/content/ledger.ts";
import { disclose, openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { notice, print, printBytes, printJson, printReport, warn } from "../terminal.ts";
import { agentsView } from "../views/agents.ts";
import { contextView } from "../views/context.ts";
import { promptsView } from "../views/search.ts";
import { chooseSession } from "../workspace.ts";

export async function contextCommand(flags: Flags<"context">): Promise<void> {
  const sessions = await openSessions(flags);
  const file = chooseSession(sessions.workspace, flags, "read");
  if (flags.prompts) {
    const listed = await (await import("../../reports/search/prompts.ts")).prompts.run({ file }, sessions);
    if (flags.json) return printJson(listed);
    print(promptsView(listed.prompts, new Calendar()));
    if (listed.abandoned)
      notice(`Not shown: ${plural(listed.abandoned.requests, "request")} of turns that you went back on.`);
    return notice(
      `Billed, at list prices. "lagan branch ${shortId(listed.sessionId)} --at N" goes on from the end of a turn.`,
    );
  }
  if (flags.raw) {
    const recording = sessions.recordings.of(file);
    const call = recordedCall(recording, flags.request);
    const bytes = readCallBody(recording, call, flags.sent ? "sent" : "agent's");
    return printBytes(bytes);
  }
  const depth = flags.depth ?? (flags.json ? Infinity : 2);
  const report = await context.run({ file, depth, request: flags.request }, sessions);
  warn(report.warnings);
  const { home, models, now } = sessions.workspace;
  disclose({ warnings: [], unreadable: [...readLedger(home).faults] });
  const agents = listAgentBills(home, file, models);
  printReport(flags, { ...report, agents }, () => [...contextView(report, now), ...agentsView(agents)]);
}
