// A translated session's whole history, from before its summaries too.
import { textBytes } from "../../base/json-strings.ts";
import { readContent } from "../../core/conversation/content.ts";
import { contentOfMedia, type Content } from "../../system/content.ts";
import type { PastBlock } from "../forking.ts";
import { textIn } from "../passages.ts";
import { cutOut } from "./edits.ts";
import type { Piece, Translated } from "./session.ts";

/** Codex records the request for a summary as if it were a step, so the summary also stands there as a reply. */
function withoutSummaryReply(earlier: readonly Piece[], kept: readonly Piece[]): Piece[] {
  const last = earlier.at(-1);
  const reply = last?.role.kind === "reply" ? textIn([last.part]) : "";
  const isSummary = kept.some(
    ({ role, part }) => role.kind === "summary" && textIn([part]).endsWith(`\n${reply}`),
  );
  return reply && isSummary ? earlier.slice(0, -1) : [...earlier];
}

function piecesOnce({ stretches }: Translated): Piece[] {
  let all: Piece[] = [];
  for (const { pieces, kept } of stretches) {
    const hasEarlier = all.some(({ role }) => role.kind !== "injected");
    all = withoutSummaryReply(all, pieces.slice(0, kept)).concat(pieces.slice(hasEarlier ? kept : 0));
  }
  return all;
}

export function historyOf(translated: Translated): PastBlock[] {
  return piecesOnce(translated).flatMap((piece) => {
    const whole = { ...piece, part: piece.uncleared ?? piece.part };
    return readContent([whole.part], { source: 0, path: [] }, () => piece.role).map((block) => ({
      block,
      line: piece.line,
      content(): Content {
        const spelled = block.kind === "call" ? translated.spelledInput?.(piece) : undefined;
        const own = spelled === undefined ? cutOut([whole], block) : { text: spelled };
        return "text" in own
          ? { kind: "text", bytes: textBytes(own.text) }
          : contentOfMedia(Buffer.from(own.base64));
      },
    }));
  });
}
