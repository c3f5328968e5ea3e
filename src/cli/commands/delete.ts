// `delete`: one snapshot, or all that lagan holds of the sessions that --session, --until or --project name.
import { forget, planForgetting, selectSessions, type Forgetting } from "../../actions/forget.ts";
import { findHeldSession, type SessionSelection } from "../../actions/held-sessions.ts";
import { unshare } from "../../actions/unshare.ts";
import { Calendar } from "../../base/calendar.ts";
import { shortBytes } from "../../base/figures.ts";
import { inert, plural } from "../../base/text.ts";
import { reject } from "../../core/inputs.ts";
import { shortId } from "../../reports/words.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { hasSnapshot, readSnapshot, removeSnapshot } from "../../store/content/snapshots.ts";
import { requireConsent } from "../confirm.ts";
import { paragraph } from "../layout.ts";
import type { Flags } from "../table/index.ts";
import { print, printJson, warn } from "../terminal.ts";
import { openWorkspace } from "../workspace.ts";

type DeleteFlags = Flags<"delete">;

const MOST_LISTED = 20;

function listed(sessions: readonly string[]): string {
  const more = sessions.length > MOST_LISTED ? ` and ${sessions.length - MOST_LISTED} more` : "";
  return sessions.slice(0, MOST_LISTED).map(shortId).join(", ") + more;
}

const paragraphs = (notes: readonly (string | false)[]): string[] =>
  notes.flatMap((note) => (note ? paragraph(inert(note)) : []));

function describe(plan: Forgetting, verb: string): string[] {
  const { sessions } = plan;
  const one = sessions.length === 1;
  const its = one ? "its" : "their";
  const subject = one ? `session ${listed(sessions)}` : `${sessions.length} sessions (${listed(sessions)})`;
  const parts = [
    plan.cuts > 0 && `the content of ${plural(plan.cuts, "cut")}`,
    ...plan.snapshots.map((name) => `the snapshot ${name}`),
    plan.recording && (one ? "its recording" : "their recordings"),
    plan.callRecords && `${its} billed calls`,
    plan.untitled.length > 0 && `the title of ${plural(plan.untitled.length, "fork")}`,
  ].filter(Boolean);
  return paragraphs([
    `${verb} what lagan holds of ${subject}${parts.length > 0 ? `: ${parts.join(", ")}` : ""}. That frees ${shortBytes(plan.freedBytes)}.`,
    plan.forks.length > 0 && `The pointers in ${its} forks then recall nothing: ${listed(plan.forks)}.`,
    plan.sharedPieces > 0 &&
      `${plural(plan.sharedPieces, "piece")} of ${its} content will stay until these are deleted too: ${listed(plan.sharedWith) || "a damaged line of the ledger"}.`,
    plan.copiedIn.length > 0 &&
      `Snapshots of ${its} forks repeat ${its} conversation, and stay until you delete them: ${plan.copiedIn.join(", ")}.`,
    plan.repeatedIn.length > 0 &&
      `The recordings, later cuts and moved histories of these forks can repeat it, and stay until you delete them: ${listed(plan.repeatedIn)}.`,
    "The client's own transcripts are not touched.",
  ]);
}

function describeLeft({ spared, unplaced }: SessionSelection): string[] {
  return paragraphs([
    spared.length > 0 && `Kept for a fork that does not match: ${listed(spared)}.`,
    unplaced.length > 0 &&
      `Kept because their project cannot be told: ${listed(unplaced)}. --session or --until alone erases them.`,
  ]);
}

async function confirmDeletion(flags: DeleteFlags, lines: readonly string[]): Promise<void> {
  if (!flags.yes) process.stderr.write(`${lines.join("\n")}\n`);
  await requireConsent("This cannot be undone. Go on?", flags.yes, "Nothing was deleted.");
}

async function deleteSnapshot(home: string, name: string, flags: DeleteFlags): Promise<void> {
  const dryRun = flags.dryRun === true;
  // Read only to fail for an unknown name: a damaged snapshot cannot be read, but can be deleted.
  if (!hasSnapshot(home, name)) readSnapshot(home, name);
  if (!dryRun) {
    await confirmDeletion(flags, [`This deletes the snapshot ${inert(name)}. Its branches stay.`]);
    removeSnapshot(home, name);
  }
  if (flags.json) return printJson({ snapshot: name, dryRun });
  print([
    paragraph(
      `${dryRun ? "Would delete" : "Deleted"} the snapshot ${inert(name)}. Its branches stay, and "lagan gc" frees its space.`,
    ),
  ]);
}

/** `found` says how the sessions were chosen, in the JSON and in words. */
async function deleteSessions(
  workspace: Workspace,
  sessions: readonly string[],
  flags: DeleteFlags,
  found: { readonly fields: object; readonly lines: readonly string[] },
): Promise<void> {
  const { home, sources } = workspace;
  const dryRun = flags.dryRun === true;
  let plan = planForgetting(home, sessions, sources);
  if (!dryRun && sessions.length > 0) {
    await confirmDeletion(flags, [...describe(plan, "This erases"), ...found.lines]);
    const { erased, faults } = forget(home, sessions);
    warn([...faults, ...(await unshare(workspace))]);
    plan = { ...erased, forks: [...new Set([...plan.forks, ...erased.forks])] };
  }
  if (flags.json) return printJson({ ...found.fields, ...plan, dryRun });
  const outcome =
    sessions.length > 0 ? describe(plan, dryRun ? "Would erase" : "Erased") : ["Nothing to erase."];
  print([...outcome, ...found.lines]);
}

export async function deleteCommand(flags: DeleteFlags): Promise<void> {
  const { name, project } = flags;
  const isFiltered = flags.until !== undefined || project !== undefined;
  if (isFiltered === (name !== undefined))
    reject(
      "Name either one snapshot or session, or else the sessions to erase with --until, --project or both.",
    );
  // An unset shell variable gives an empty text, which is part of every path and would select every session.
  if (project?.trim() === "") reject("--project needs part of a project's path.");
  const { until } = await new Calendar(flags.timezone).range(undefined, flags.until, Date.now());
  const workspace = await openWorkspace(flags);
  const { home } = workspace;
  if (name === undefined) {
    const selection = selectSessions(home, { until, project }, workspace.sources);
    return deleteSessions(workspace, selection.sessions, flags, {
      fields: selection,
      lines: describeLeft(selection),
    });
  }
  if (!flags.session) return deleteSnapshot(home, name, flags);
  const session = findHeldSession(home, name);
  return deleteSessions(workspace, [session], flags, { fields: { session }, lines: [] });
}
