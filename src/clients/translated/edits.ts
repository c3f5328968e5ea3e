// Reads what a cut takes out of a translated session's pieces, and writes the cut's edits back into the client's own
// messages. Forks and extensions both go through here.
import { asObject, asString, valueAt, withValueAt, type JsonObject } from "../../base/json.ts";
import { isMedia, sumTokens, type Block, type Conversation } from "../../core/conversation/conversation.ts";
import { isPaired, thinkingAfter, type Cut } from "../../core/cut/cut.ts";
import { editedText, textOfBlock, type Edit } from "../../core/cut/edits.ts";
import { valueOf } from "./conversation.ts";
import { textPart, type Native, type Piece } from "./session.ts";

/** A block's own text: a result's is without its log, and a call's is its input as JSON. */
export function textOf(pieces: readonly Piece[], block: Block): string {
  const { part, spelledInput } = pieces[block.source]!;
  if (block.kind === "call") return spelledInput ?? JSON.stringify(part.input ?? {});
  return textOfBlock(block, asString(valueOf(pieces, block)) ?? "");
}

/** What is stored for a block: its text, or its media in base64. */
export function cutOut(pieces: readonly Piece[], block: Block): { text: string } | { base64: string } {
  return isMedia(block)
    ? { base64: asString(valueAt(valueOf(pieces, block), ["source", "data"])) ?? "" }
    : { text: textOf(pieces, block) };
}

/**
 * Changes the client's messages in place, and returns those of which nothing is left. The caller must leave these
 * out. The pieces keep their parts, so the same edits can be written again.
 */
export function writeEdits(pieces: readonly Piece[], edits: Iterable<Edit>): Set<Native> {
  const removed = new Set<Piece>();
  const written = new Map<Piece, JsonObject>();
  for (const edit of edits) {
    const { block } = edit;
    const piece = pieces[block.source]!;
    if (edit.kind === "remove") {
      removed.add(piece);
      continue;
    }
    const text = editedText(edit, asString(valueOf(pieces, block)) ?? "");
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

/** A cut with the thinking that must also go once an earlier block, `changed`, has been put back as it was. */
export function droppingThinkingAfter(
  cut: Cut,
  { blocks, model }: Conversation,
  changed: Block | undefined,
): Cut {
  const dropped = new Set(cut.droppedThinking);
  const more = thinkingAfter(blocks, changed).filter(
    (block) => !dropped.has(block) && !isPaired(block, model),
  );
  if (more.length === 0) return cut;
  for (const block of more) dropped.add(block);
  const droppedThinking = blocks.filter((block) => dropped.has(block));
  return { ...cut, droppedThinking, freedTokens: cut.freedTokens + sumTokens(more) };
}
