// Reads a transcript for replaying: every era, with what each block's text holds.
import type { Block } from "../../../core/conversation/conversation.ts";
import { asObject, eachString, valueAt, type JsonObject } from "../../../base/json.ts";
import type { ModelTable } from "../../../core/billing/models.ts";
import { textOfBlock } from "../../../core/cut/edits.ts";
import { marksOf, type Marks } from "../../../core/replay/needs.ts";
import { eraOf, type Era } from "../../../core/replay/timeline.ts";
import type { Call } from "../../../core/billing/usage.ts";
import { eras } from "./chain.ts";
import { hintsFor, sessionOf, unweighed, type Session } from "./session.ts";
import { readTranscript } from "./transcript.ts";
import { Warnings } from "../../../base/warnings.ts";

export interface Replayable {
  readonly session: Session;
  readonly eras: readonly Era[];
}

export function marksIn(block: Block, siblings: readonly Block[], record: JsonObject): Marks | undefined {
  const value = valueAt(record, block.path);
  if (typeof value === "string") return marksOf(textOfBlock(block, value));
  if (block.kind === "thinking") return marksOf(String(asObject(value)?.thinking));
  if (block.form !== "text") return undefined;

  // A call, or an attachment's frame, holds the strings that are not blocks of their own.
  const own = new Set(
    siblings.flatMap((other) => (other.call === block.call && other !== block ? other.chars : [])),
  );
  const texts = [block.call?.subject ?? ""];
  const edited: string[] = [];
  eachString(block.call ? asObject(value)?.input : record.attachment, [], (text, path) => {
    if (!own.has(text.length)) (!block.call || path.at(-1) === "old_string" ? edited : texts).push(text);
  });
  const [plain, lined] = [marksOf(texts.join("\n")), marksOf(edited.join("\n"))];
  return {
    identifiers: plain.identifiers.concat(lined.identifiers),
    lines: lined.lines,
    lasting: marksOf(texts[0]!).identifiers,
  };
}

/** `counts` says whether a call is this session's own, and not shared with one that was read before. */
export function readReplayable(
  file: string,
  models: ModelTable,
  counts: (call: Call) => boolean = () => true,
): Replayable {
  const marks = new Map<Block, Marks | undefined>();
  const transcript = readTranscript(file, ({ blocks }, record) => {
    for (const block of blocks) marks.set(block, marksIn(block, blocks, record));
  });
  const played = eras({ ...transcript, warnings: new Warnings(file) }).flatMap((branch) => {
    const conversation = unweighed(branch, transcript, models);
    const { prefixTokens } = hintsFor(transcript, branch, conversation);
    if (!conversation.calls.some(Boolean)) return [];
    const era = eraOf(conversation, { models, marks: (block) => marks.get(block), counts, prefixTokens });
    return { ...era, summary: transcript.summaries.get(branch.rows[0]!.index) };
  });
  return { session: sessionOf(transcript, models, true), eras: played };
}
