// `delete`: one snapshot, or with --session all that lagan holds of a session.
import { findHeldSession, forget, planForgetting, type Forgetting } from "../../actions/forget.ts";
import { LaganError } from "../../base/errors.ts";
import { shortBytes } from "../../base/figures.ts";
import { inert, plural } from "../../base/text.ts";
import { shortId } from "../../reports/words.ts";
import { hasSnapshot, readSnapshot, removeSnapshot } from "../../store/content/snapshots.ts";
import { canAsk, confirm } from "../confirm.ts";
import type { CommonOptions } from "../options.ts";
import { paragraph, print, printJson, warn } from "../terminal.ts";
import { openWorkspace } from "../workspace.ts";

export interface DeleteOptions extends CommonOptions {
  readonly session?: boolean;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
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

async function confirmDeletion(options: DeleteOptions, lines: readonly string[]): Promise<void> {
  if (options.yes || !canAsk()) return;
  process.stderr.write(`${lines.join("\n")}\n`);
  if (!(await confirm("This cannot be undone. Go on?")))
    throw new LaganError("Nothing was deleted.", "refused");
}

export async function deleteCommand(name: string, options: DeleteOptions): Promise<void> {
  const { home } = await openWorkspace(options);
  const dryRun = options.dryRun === true;
  if (!options.session) {
    // Read only to fail for an unknown name: a damaged snapshot cannot be read, but can be deleted.
    if (!hasSnapshot(home, name)) readSnapshot(home, name);
    if (!dryRun)
      await confirmDeletion(options, [`This deletes the snapshot ${inert(name)}. Its branches stay.`]);
    if (!dryRun) removeSnapshot(home, name);
    if (options.json) return printJson({ snapshot: name, dryRun });
    return print([
      paragraph(
        `${dryRun ? "Would delete" : "Deleted"} the snapshot ${inert(name)}. Its branches stay, and "lagan gc" frees its space.`,
      ),
    ]);
  }
  const session = findHeldSession(home, name);
  let plan = planForgetting(home, session);
  if (!dryRun) {
    await confirmDeletion(options, describe(plan, "This erases"));
    const { erased, faults } = forget(home, session);
    warn(faults);
    plan = erased;
  }
  if (options.json) printJson({ ...plan, dryRun });
  else print(describe(plan, dryRun ? "Would erase" : "Erased"));
}
