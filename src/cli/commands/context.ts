import { LaganError } from "../../base/errors.ts";
import { showControls } from "../../base/text.ts";
import { bodyOf, recordedCall } from "../../recordings/eras.ts";
import { context } from "../../reports/context/context.ts";
import { readLedger } from "../../store/content/ledger.ts";
import type { SessionOptions } from "../options.ts";
import { disclose, openSessions } from "../report.ts";
import { Calendar } from "../../base/calendar.ts";
import { plural } from "../../base/text.ts";
import { shortId } from "../../reports/words.ts";
import { promptsView } from "../views/search.ts";
import { notice, print, printJson, warn } from "../terminal.ts";
import { agentsOf } from "../../sessions/billing/session-bill.ts";
import { agentsView } from "../views/agents.ts";
import { contextView } from "../views/context.ts";
import { chooseSession } from "../workspace.ts";

export interface ContextOptions extends SessionOptions {
  readonly depth?: number;
  readonly request?: number;
  readonly prompts?: boolean;
  readonly raw?: boolean;
  readonly sent?: boolean;
}

export async function contextCommand(wanted: string | undefined, options: ContextOptions): Promise<void> {
  if (options.sent && !options.raw) throw new LaganError("--sent needs --raw.", "usage");
  if (options.raw && options.json) throw new LaganError("Pass --raw or --json, not both.", "usage");
  const sessions = await openSessions(options);
  const file = chooseSession(sessions.workspace, wanted, options, "read");
  if (options.prompts) {
    const listed = await (await import("../../reports/search/prompts.ts")).prompts.run({ file }, sessions);
    if (options.json) return printJson(listed);
    print(promptsView(listed.prompts, new Calendar()));
    if (listed.abandoned)
      notice(`Not shown: ${plural(listed.abandoned.requests, "request")} of turns that you went back on.`);
    return notice(
      `Billed, at list prices. "lagan branch ${shortId(listed.sessionId)} --at N" goes on from the end of a turn.`,
    );
  }
  if (options.raw) {
    const recording = sessions.recordings.of(file);
    const call = recordedCall(recording, options.request);
    const bytes = bodyOf(recording, call, options.sent ? "sent" : "agent's");
    return void process.stdout.write(process.stdout.isTTY ? `${showControls(bytes.toString())}\n` : bytes);
  }
  const depth = options.depth ?? (options.json ? Infinity : 2);
  const report = await context.run({ file, depth, request: options.request }, sessions);
  warn(report.warnings);
  const { home, models, now } = sessions.workspace;
  disclose({ warnings: [], unreadable: [...readLedger(home).faults] });
  const agents = agentsOf(home, file, models);
  if (options.json) printJson({ ...report, agents });
  else print([...contextView(report, now), ...agentsView(agents)]);
}
