// What every client's reader needs to describe its record for the simulator.
import { textBytes } from "../base/json-strings.ts";
import { asObject, eachString } from "../base/json.ts";
import type { Block } from "../core/conversation/conversation.ts";
import { sliceBlockText } from "../core/cut/edits.ts";
import { ID_CHARS } from "../core/cut/pointer.ts";
import { hashMarks, type BlockText, type Marks } from "../core/replay/needs.ts";
import type { RecordedCut } from "../core/replay/timeline.ts";
import { heldIds, keepsPrefix, type LedgerEntry } from "../store/content/ledger.ts";
import { sha256Hex } from "../system/content.ts";

/**
 * A replay asks whether the model later needed a block, by the "marks" in its text: its identifiers and its lines. A
 * call, or an attachment's frame, is no one text. It has the marks of those of its strings that are not blocks of their own.
 */
function findFrameMarks(block: Block, siblings: readonly Block[], value: unknown): Marks {
  const own = new Set(
    siblings.flatMap((other) => (other.call === block.call && other !== block ? other.chars : [])),
  );
  const texts = [block.call?.subject ?? ""];
  const edited: string[] = [];
  const { input, attachment } = asObject(value) ?? {};
  eachString(block.call ? input : attachment, [], (text, path) => {
    if (own.has(text.length)) return;
    // Whole lines count only in text that is quoted from a file.
    if (!block.call || path.at(-1) === "old_string") edited.push(text);
    else texts.push(text);
  });
  const lined = hashMarks(edited.join("\n"));
  return {
    identifiers: hashMarks(texts.join("\n")).identifiers.concat(lined.identifiers),
    lines: lined.lines,
    lasting: hashMarks(texts[0]!).identifiers,
  };
}

/** What a replay needs of a block's text. `value` is the JSON at the block's path, and `siblings` its message's blocks. Only a session that was cut needs ids. */
export function readBlockText(
  block: Block,
  siblings: readonly Block[],
  value: unknown,
  withIds: boolean,
): BlockText | undefined {
  if (typeof value !== "string") {
    if (block.kind === "thinking") return { marks: hashMarks(String(asObject(value)?.thinking)) };
    return block.form === "text" ? { marks: findFrameMarks(block, siblings, value) } : undefined;
  }
  const text = sliceBlockText(block, value);
  const marks = hashMarks(text);
  if (!withIds || block.kind !== "result") return { marks };
  const isRefusal = block.outcome === "error" && /has not been read yet/.test(text.slice(0, 200));
  return { marks, isRefusal, id: sha256Hex(textBytes(text)).slice(0, ID_CHARS) };
}

/** A ledger's entry as a replay takes it. `after` is the last response before the cut. */
export function recordedCut(entry: LedgerEntry, after?: RecordedCut["after"]): RecordedCut {
  const { tokensBefore, tokensAfter, contentTokens } = entry;
  const cut = { entry, ids: heldIds(entry), after };
  const keepsCache = entry.kind === "arrival" || (entry.kind === "proxy" && keepsPrefix(entry));
  return keepsCache
    ? { ...cut, tokensBefore: undefined, contentTokens: tokensBefore - tokensAfter }
    : { ...cut, tokensBefore, contentTokens };
}
