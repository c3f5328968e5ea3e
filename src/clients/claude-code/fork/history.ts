// A transcript's whole history, from before its summaries too.
import { valueAt } from "../../../base/json.ts";
import { Warnings } from "../../../base/warnings.ts";
import { readContent } from "../../../core/conversation/content.ts";
import type { Block } from "../../../core/conversation/conversation.ts";
import { measure } from "../../../core/conversation/tokens.ts";
import type { PastBlock } from "../../forking.ts";
import { eras } from "../transcript/chain.ts";
import type { RowBytes } from "../transcript/row-bytes.ts";
import type { Row } from "../transcript/rows.ts";
import type { Session } from "../transcript/session.ts";
import { recordOf } from "../transcript/unfolding.ts";
import { contentReader } from "./write.ts";

/** Two summaries can have the same words, but only a copy has the same time too. */
function openingOf(rows: readonly Row[]): string | undefined {
  for (const { blocks, at } of rows)
    for (const { kind, form, fingerprint } of blocks) {
      if (kind === "summary") return `${fingerprint} ${at}`;
      if (kind === "prompt" && form === "text") return `${fingerprint}`;
    }
  return undefined;
}

/** A plugin's cut writes the conversation again, so the era after it takes the place of the one before. */
function summarisedEras({ transcript, branch }: Session): (readonly Row[])[] {
  const earlier = eras({ ...transcript, warnings: new Warnings(transcript.file) }).slice(0, -1);
  const all = [...earlier, branch].map(({ rows }) => rows);
  return all.filter((rows, i) => i === all.length - 1 || openingOf(rows) !== openingOf(all[i + 1]!));
}

/** The same for a block and for the copy that a compaction keeps of it. */
const keyOf = ({ kind, toolUseId, call, fingerprint }: Block, { at }: Row): string =>
  kind === "call" || kind === "result" ? `${kind} ${toolUseId ?? call?.id}` : `${kind} ${at} ${fingerprint}`;

/** What the user typed during a turn is recorded a second time as it was sent, inside the client's own words. */
function typedIn(row: Row, bytes: RowBytes): readonly Block[] {
  if (row.type !== "queued_command" || !row.blocks.some(({ kind }) => kind === "prompt")) return row.blocks;
  const path = ["attachment", "prompt"];
  const typed = readContent(valueAt(recordOf(row, bytes), path), { source: row.index, path }, () => ({
    kind: "prompt",
  }));
  return typed.length > 0 ? typed : row.blocks;
}

/** The client makes this reply up when it resumes a session that ends with the user's message. */
const MADE_UP_REPLY = measure("No response requested.").fingerprint;

const blocksIn = (row: Row, bytes: RowBytes): readonly Block[] =>
  row.kind === "assistant" && !row.response && row.blocks[0]?.fingerprint === MADE_UP_REPLY
    ? []
    : typedIn(row, bytes);

/** `mended` is the same session, with what lagan 0.1 cut put back. */
export function historyOf(session: Session, mended: Session, bytes: RowBytes): PastBlock[] {
  const contentOf = contentReader(mended, bytes);
  const seen = new Set<string>();
  let hasEarlier = false;
  return summarisedEras({ ...session, branch: mended.branch }).flatMap((rows) => {
    const own = rows.flatMap((row) => blocksIn(row, bytes).map((block) => ({ block, row })));
    const fresh = own.filter(
      ({ block, row }) => !seen.has(keyOf(block, row)) && !(hasEarlier && block.kind === "summary"),
    );
    for (const { block, row } of fresh) seen.add(keyOf(block, row));
    hasEarlier ||= fresh.some(({ block }) => block.kind !== "injected");
    return fresh.map(({ block, row }) => ({ block, line: row.line, content: () => contentOf(block) }));
  });
}
