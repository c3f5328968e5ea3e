// Makes a cut's edits on paper, in a window that has blocks and no texts.
import type { Model } from "../billing/models.ts";
import { copyBlock, makeBlock, type Block, type BlockForm } from "../conversation/conversation.ts";
import type { Cut, Replacement } from "../cut/cut.ts";
import { planEdits, type Edit } from "../cut/edits.ts";
import type { Log } from "../cut/fold.ts";

/** A log as a reader would find it in the window. */
function logBlock(log: Log, { tokenScale }: Model): Block {
  const { host, units, calls, saidChars, saidUnits, stateUnits, brief, guided } = log;
  const facts = { log: { calls, saidChars, saidUnits, stateUnits, brief, guided } };
  const size = { chars: saidChars, lines: calls, units, fingerprint: host.fingerprint };
  const block = makeBlock(size, host, { kind: "log", label: "log", toolUseId: host.toolUseId, facts });
  return copyBlock(block, host.step, Math.round(units * tokenScale));
}

/** A pointer as a reader would find it. A later fold is planned from its size, and not from its content's. */
function pointerBlock({ block, guide, freedTokens, left }: Replacement): Block {
  const form: BlockForm = guide ? "guide" : "pointer";
  // A spread would give the copy another layout, and slow down all that reads the window.
  return Object.assign(copyBlock(block, block.step, block.tokens - freedTokens), left, { form });
}

/** What stands where a block stood, once an edit has been made. */
function afterEdit(edit: Edit<Replacement, Log>, model: Model): Block[] {
  if (edit.kind === "remove") return [];
  const { block, pointer, log } = edit;
  const own = pointer ? pointerBlock(pointer) : block;
  return log ? [own, logBlock(log, model)] : [own];
}

/**
 * Edits `window` in place, for a cut that was planned on it and is not empty.
 * Returns the blocks that were edited, each with whether it left no pointer.
 */
export function cutOnPaper(window: Block[], cut: Cut, model: Model): Map<Block, boolean> {
  const edits = new Map(planEdits(cut).map((edit) => [edit.block, edit]));
  const replacedLogs = new Set(cut.logs.map(({ earlier }) => earlier));
  const edited = new Map<Block, boolean>();
  const from = window.findLastIndex(({ step }) => step < cut.firstEdit!.step) + 1;
  for (const block of window.splice(from)) {
    const edit = edits.get(block);
    if (edit) edited.set(block, edit.kind === "remove");
    if (!replacedLogs.has(block)) window.push(...(edit ? afterEdit(edit, model) : [block]));
  }
  return edited;
}
