// A transcript's whole history, from before its summaries too, for a move to another client. Each block is given once.
import { valueAt } from "../../../base/json.ts";
import { readContent } from "../../../core/conversation/content.ts";
import type { Block } from "../../../core/conversation/conversation.ts";
import { measure } from "../../../core/conversation/tokens.ts";
import type { PastBlock } from "../../forking.ts";
import { listEras } from "../transcript/chain.ts";
import type { RowBytes } from "../transcript/row-bytes.ts";
import type { Row } from "../transcript/rows.ts";
import type { Session } from "../transcript/session.ts";
import { contentReader } from "./contents.ts";

/** Identifies an era's first prompt or summary. Two summaries can have the same words, but only a copy has the same time too. */
function openingKey(rows: readonly Row[]): string | undefined {
  for (const { blocks, at } of rows)
    for (const { kind, form, fingerprint } of blocks) {
      if (kind === "summary") return `${fingerprint} ${at}`;
      if (kind === "prompt" && form === "text") return `${fingerprint}`;
    }
  return undefined;
}

/** A plugin's cut writes the conversation again, so the era after it takes the place of the one before. */
function summarisedEras({ transcript, branch }: Session): (readonly Row[])[] {
  const earlier = listEras(transcript).slice(0, -1);
  const all = [...earlier, branch].map(({ rows }) => rows);
  return all.filter((rows, i) => i === all.length - 1 || openingKey(rows) !== openingKey(all[i + 1]!));
}

/** The same for a block and for the copy that a compaction keeps of it. */
const blockKey = ({ kind, toolUseId, call, fingerprint }: Block, { at }: Row): string =>
  kind === "call" || kind === "result" ? `${kind} ${toolUseId ?? call?.id}` : `${kind} ${at} ${fingerprint}`;

/** The client makes this reply up when it resumes a session that ends with the user's message. */
const MADE_UP_REPLY = measure("No response requested.").fingerprint;

/** A row's blocks, less what the client has put into the mouth of the model or the user. */
function readTrueBlocks(row: Row, bytes: RowBytes): readonly Block[] {
  if (row.kind === "assistant" && !row.response && row.blocks[0]?.fingerprint === MADE_UP_REPLY) return [];
  if (row.type !== "queued_command" || !row.blocks.some(({ kind }) => kind === "prompt")) return row.blocks;
  // What the user typed during a turn is recorded twice: as typed, and as sent, inside the client's own words.
  const path = ["attachment", "prompt"];
  const place = { source: row.index, path };
  const typed = readContent(valueAt(bytes.parse(row), path), place, () => ({ kind: "prompt" }));
  return typed.length > 0 ? typed : row.blocks;
}

/** `mended` is the same session, with what lagan 0.1 cut put back. */
export function readHistory(session: Session, mended: Session, bytes: RowBytes): PastBlock[] {
  const blockContent = contentReader(mended, bytes);
  const seen = new Set<string>();
  let hasEarlier = false;
  return summarisedEras({ ...session, branch: mended.branch }).flatMap((rows) => {
    const own = rows.flatMap((row) => readTrueBlocks(row, bytes).map((block) => ({ block, row })));
    const fresh = own.filter(
      ({ block, row }) => !seen.has(blockKey(block, row)) && !(hasEarlier && block.kind === "summary"),
    );
    for (const { block, row } of fresh) seen.add(blockKey(block, row));
    hasEarlier ||= fresh.some(({ block }) => block.kind !== "injected");
    return fresh.map(({ block, row }) => ({ block, line: row.line, content: () => blockContent(block) }));
  });
}
