// Reads what a cut takes out of a translated session's pieces, and writes the cut's edits back into the client's own
// messages. Forks and extensions both go through here.
import { textBytes } from "../../base/json-strings.ts";
import { asObject, asString, valueAt, withValueAt, type JsonObject } from "../../base/json.ts";
import { isMedia, sumTokens, type Block, type Conversation } from "../../core/conversation/conversation.ts";
import { isPairedThinking, findThinkingAfter, type Cut } from "../../core/cut/cut.ts";
import { applyEdit, sliceBlockText, type Edit } from "../../core/cut/edits.ts";
import { readCutInput, isInputPointer, type ReadStored } from "../../core/cut/old-cuts.ts";
import { contentOfMedia, type Content } from "../../system/content.ts";
import { blockValue } from "./conversation.ts";
import { textPart } from "./parts.ts";
import type { Native, MessagePiece, Translated } from "./session.ts";
import { spellingWithin } from "./spelling.ts";

/** A block's own text: a result's is without its log, and a call's is its input as JSON. */
export function blockText(pieces: readonly MessagePiece[], block: Block): string {
  const { part, spelledInput } = pieces[block.source]!;
  if (block.kind === "call") return spelledInput ?? JSON.stringify(part.input ?? {});
  return sliceBlockText(block, asString(blockValue(pieces, block)) ?? "");
}

/** What is stored for a block: its text, or its media in base64. */
export function blockContent(
  pieces: readonly MessagePiece[],
  block: Block,
): { text: string } | { base64: string } {
  return isMedia(block)
    ? { base64: asString(valueAt(blockValue(pieces, block), ["source", "data"])) ?? "" }
    : { text: blockText(pieces, block) };
}

/** A block's exact bytes. For a call they are its input, as the session's file spells it. */
export function blockBytes({ records }: Translated, pieces: readonly MessagePiece[], block: Block): Content {
  const { part, line } = pieces[block.source]!;
  const spelled = block.kind === "call" && records && spellingWithin(records[line - 1]!, part.input);
  const own = spelled ? { text: spelled } : blockContent(pieces, block);
  return "text" in own
    ? { kind: "text", bytes: textBytes(own.text) }
    : contentOfMedia(Buffer.from(own.base64));
}

/** An edit that writes a string of a call's input back where lagan 0.1 left a pointer. `pointer` is that string. */
export type Restoration = Edit & { readonly kind: "write"; readonly pointer: string };

/** An edit for each of `blocks` that is such a pointer, if the store still has its string. */
export function restoreInputs(
  pieces: readonly MessagePiece[],
  blocks: readonly Block[],
  read: ReadStored,
): Restoration[] {
  return blocks.filter(isInputPointer).flatMap((block) => {
    const text = readCutInput(String(blockValue(pieces, block)), block.label, read);
    return text === undefined ? [] : { kind: "write", block, pointer: text };
  });
}

/** A call's input as JSON, with its strings restored. Undefined for any block but a call that has one restored. */
export function restoredCallText(
  pieces: readonly MessagePiece[],
  call: Block,
  all: readonly Restoration[],
): string | undefined {
  const own = call.kind === "call" ? all.filter(({ block }) => block.source === call.source) : [];
  if (own.length === 0) return undefined;
  let part: unknown = pieces[call.source]!.part;
  for (const { block, pointer } of own) part = withValueAt(part, block.path.slice(1), pointer);
  return JSON.stringify(valueAt(part, ["input"]));
}

/**
 * Changes the client's messages in place, and returns those of which nothing is left. The caller must leave these
 * out. The pieces keep their parts, so the same edits can be written again.
 */
export function writeEdits(pieces: readonly MessagePiece[], edits: Iterable<Edit>): Set<Native> {
  const removed = new Set<MessagePiece>();
  const written = new Map<MessagePiece, JsonObject>();
  for (const edit of edits) {
    const { block } = edit;
    const piece = pieces[block.source]!;
    if (edit.kind === "remove") {
      removed.add(piece);
      continue;
    }
    const text = applyEdit(edit, asString(blockValue(pieces, block)) ?? "");
    const value = isMedia(block) ? textPart(text) : text;
    written.set(piece, asObject(withValueAt(written.get(piece) ?? piece.part, block.path.slice(1), value))!);
  }
  for (const [piece, part] of written) piece.put?.(part);
  const staying = new Set(pieces.flatMap((piece) => (removed.has(piece) ? [] : piece.message)));
  const gone = new Set<Native>();
  for (const { message, remove } of removed) {
    if (message && !staying.has(message)) gone.add(message);
    else remove?.();
  }
  return gone;
}

/**
 * Thinking is bound to all that came before it. So once `changed` is restored, the cut also drops the thinking
 * after it.
 */
export function droppingThinkingAfter(
  cut: Cut,
  { blocks, model }: Conversation,
  changed: Block | undefined,
): Cut {
  const dropped = new Set(cut.droppedThinking);
  const more = findThinkingAfter(blocks, changed).filter(
    (block) => !dropped.has(block) && !isPairedThinking(block, model),
  );
  if (more.length === 0) return cut;
  for (const block of more) dropped.add(block);
  const droppedThinking = blocks.filter((block) => dropped.has(block));
  return { ...cut, droppedThinking, freedTokens: cut.freedTokens + sumTokens(more) };
}
