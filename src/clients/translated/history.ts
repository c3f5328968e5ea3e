// A translated session's whole history, from before its summaries too.
import { readContent } from "../../core/conversation/content.ts";
import type { PastBlock } from "../forking.ts";
import { contentText } from "../passages.ts";
import { blockBytes } from "./edits.ts";
import type { MessagePiece, Translated } from "./session.ts";

/** Codex records the request for a summary as if it were a step, so the summary also stands there as a reply. */
function withoutSummaryReply(
  earlier: readonly MessagePiece[],
  kept: readonly MessagePiece[],
): MessagePiece[] {
  const last = earlier.at(-1);
  const reply = last?.role.kind === "reply" ? contentText([last.part]) : "";
  const isSummary = kept.some(
    ({ role, part }) => role.kind === "summary" && contentText([part]).endsWith(`\n${reply}`),
  );
  return reply && isSummary ? earlier.slice(0, -1) : [...earlier];
}

/**
 * What an era kept from the one before is left out, and so is its summary, unless the file lacks what that
 * replaced.
 */
function piecesOnce({ eras }: Translated): MessagePiece[] {
  let all: MessagePiece[] = [];
  for (const { pieces, kept } of eras) {
    const hasEarlier = all.some(({ role }) => role.kind !== "injected");
    all = withoutSummaryReply(all, pieces.slice(0, kept)).concat(pieces.slice(hasEarlier ? kept : 0));
  }
  return all;
}

export function readHistory(translated: Translated): PastBlock[] {
  return piecesOnce(translated).flatMap((piece) => {
    const whole = { ...piece, part: piece.uncleared ?? piece.part };
    return readContent([whole.part], { source: 0, path: [] }, () => piece.role).map((block) => ({
      block,
      line: piece.line,
      content: () => blockBytes(translated, [whole], block),
    }));
  });
}
