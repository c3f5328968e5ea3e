// `delete` and `gc`.
import fs from "node:fs";
import { sessionId } from "../../clients/claude-code/transcript/session.ts";
import { LaganError } from "../../base/errors.ts";
import { shortBytes } from "../../base/figures.ts";
import { headline, inert, plural } from "../../base/text.ts";
import { savingsReport } from "../../reports/cuts/savings.ts";
import { shortId } from "../../reports/words.ts";
import { forget, heldSessions, planForgetting, type Forgetting } from "../../actions/forget.ts";
import { collect, DEFAULT_RECORDING_DAYS, type Collected } from "../../actions/gc.ts";
import { withLease } from "../../store/content/leases.ts";
import { recordingsFolder } from "../../store/home.ts";
import { hasSnapshot, readSnapshot, removeSnapshot } from "../../store/content/snapshots.ts";
import { canAsk, confirm } from "../confirm.ts";
import { historyOf } from "../history.ts";
import type { CommonOptions } from "../options.ts";
import { paint, paragraph, print, printJson, table, warn } from "../terminal.ts";
import { openWorkspace } from "../workspace.ts";

export interface DeleteOptions extends CommonOptions {
  readonly session?: boolean;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

export interface GcOptions extends CommonOptions {
  readonly dryRun?: boolean;
  readonly recordingDays?: number;
}

function heldSession(home: string, typed: string): string {
  const wanted = sessionId(typed);
  const begun = heldSessions(home).filter((id) => wanted !== "" && id.startsWith(wanted));
  const found = begun.includes(wanted) ? [wanted] : begun;
  if (found.length === 1) return found[0]!;
  if (found.length === 0) throw new LaganError(`lagan holds nothing of a session "${headline(typed, 60)}".`);
  throw new LaganError(
    `"${wanted}" is ambiguous: it matches ${found.length} sessions (${found.slice(0, 5).join(", ")}).`,
    "usage",
  );
}

function describe(plan: Forgetting, verb: string): string[] {
  const parts = [
    plan.cuts > 0 && `the content of ${plural(plan.cuts, "cut")}`,
    ...plan.snapshots.map((name) => `the snapshot ${name}`),
    plan.recording && "its recording",
    plan.callRecords && "its billed calls",
  ].filter(Boolean);
  const notes = [
    `${verb} what lagan holds of session ${shortId(plan.session)}${parts.length > 0 ? `: ${parts.join(", ")}` : ""}. That frees ${shortBytes(plan.freedBytes)}.`,
    plan.forks.length > 0 &&
      `The pointers in its forks then recall nothing: ${plan.forks.map(shortId).join(", ")}.`,
    plan.sharedPieces > 0 &&
      `${plural(plan.sharedPieces, "piece")} of its content will stay until these are deleted too: ${plan.sharedWith.map(shortId).join(", ")}.`,
    plan.copiedIn.length > 0 &&
      `Snapshots of its forks repeat its conversation, and stay until you delete them: ${plan.copiedIn.join(", ")}.`,
    "The client's own transcripts are not touched.",
  ];
  return notes.flatMap((note) => (note ? paragraph(inert(note)) : []));
}

async function agreed(options: DeleteOptions, lines: readonly string[]): Promise<void> {
  if (options.yes || !canAsk()) return;
  process.stderr.write(`${lines.join("\n")}\n`);
  if (!(await confirm("This cannot be undone. Go on?")))
    throw new LaganError("Nothing was deleted.", "refused");
}

export async function deleteCommand(name: string, options: DeleteOptions): Promise<void> {
  const { home } = await openWorkspace(options);
  const dryRun = options.dryRun === true;
  if (!options.session) {
    // A damaged one cannot be read, but can be deleted.
    if (!hasSnapshot(home, name)) readSnapshot(home, name);
    if (!dryRun) await agreed(options, [`This deletes the snapshot ${inert(name)}. Its branches stay.`]);
    if (!dryRun) removeSnapshot(home, name);
    if (options.json) return printJson({ snapshot: name, dryRun });
    return print([
      paragraph(
        `${dryRun ? "Would delete" : "Deleted"} the snapshot ${inert(name)}. Its branches stay, and "lagan gc" frees its space.`,
      ),
    ]);
  }
  const session = heldSession(home, name);
  let plan = planForgetting(home, session);
  if (!dryRun) {
    await agreed(options, describe(plan, "This erases"));
    warn(withLease(home, "sweep", () => forget(home, (plan = planForgetting(home, session)))));
  }
  if (options.json) printJson({ ...plan, dryRun });
  else print(describe(plan, dryRun ? "Would erase" : "Erased"));
}

function gcView({ kinds, freedBytes }: Collected, dryRun: boolean, recordingDays: number): string[] {
  const size = (bytes: number): string => (bytes > 0 ? shortBytes(bytes) : "-");
  const rows = kinds
    .filter((row) => row.keptBytes + row.freedBytes > 0)
    .map((row) => [row.kind, size(row.keptBytes), size(row.freedBytes)]);
  const layout = [
    { title: "kind" },
    { title: "kept", right: true },
    { title: dryRun ? "to free" : "freed", right: true },
  ];
  return [
    ...(rows.length > 0 ? [...table(layout, rows), ""] : []),
    paint.bold(
      freedBytes === 0 ? "Nothing to free." : `${dryRun ? "Would free" : "Freed"} ${shortBytes(freedBytes)}.`,
    ),
    paint.dim(
      paragraph(
        `A recording is kept for ${plural(recordingDays, "day")} after its last request. Cut content and snapshots are kept until you delete them.`,
      ),
    ),
  ];
}

export async function gc(options: GcOptions): Promise<void> {
  const { home, config, models } = await openWorkspace(options);
  const recordingDays = options.recordingDays ?? config.recordingDays ?? DEFAULT_RECORDING_DAYS;
  const dryRun = options.dryRun === true || !fs.existsSync(home);
  const run = (): Collected => collect(home, { now: Date.now(), recordingDays, dryRun });
  if (!dryRun && fs.existsSync(recordingsFolder(home))) {
    // Their costs and savings outlive the recordings.
    await historyOf({ home, sources: [recordingsFolder(home)] });
    savingsReport(home, models);
  }
  const collected = dryRun ? run() : withLease(home, "sweep", run);
  warn(collected.warnings);
  if (options.json) printJson({ ...collected, dryRun, recordingDays });
  else print(gcView(collected, dryRun, recordingDays));
}
