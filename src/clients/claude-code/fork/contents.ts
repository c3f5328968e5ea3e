// Reads back the exact bytes of a session's blocks, which is what a cut stores.
import type { JsonBytes } from "../../../base/json-spans.ts";
import { stringBytes } from "../../../base/json-strings.ts";
import { isMedia, type Block } from "../../../core/conversation/conversation.ts";
import { sliceBlockText } from "../../../core/cut/edits.ts";
import { contentOfMedia, type Content } from "../../../system/content.ts";
import type { RowBytes } from "../transcript/row-bytes.ts";
import type { Row } from "../transcript/rows.ts";
import type { Session } from "../transcript/session.ts";

/** Neighbouring blocks share a row, which is then read once. */
export function contentReader({ transcript }: Session, source: RowBytes): (block: Block) => Content {
  let json: JsonBytes | undefined;
  let loaded: Row | undefined;
  return (block) => {
    const row = transcript.rows[block.source]!;
    if (!json || row !== loaded) json = source.read(row, row.copy);
    loaded = row;
    // A call's input, and an attachment that has no text of its own, are kept as the JSON that they were.
    if (block.kind === "call" || block.path.length === 0) {
      const { start = 0, end = 0 } =
        json.find(block.kind === "call" ? [...block.path, "input"] : ["attachment"]) ?? {};
      return { kind: "text", bytes: Buffer.from(json.raw.slice(start, end), "latin1") };
    }
    // An empty result need have no content at all.
    if (block.chars === 0 && !isMedia(block)) return { kind: "text", bytes: Buffer.alloc(0) };
    const span = json.find(isMedia(block) ? [...block.path, "source", "data"] : block.path);
    if (!span || json.raw[span.start] !== '"') throw source.changed();
    const bytes = stringBytes(json.raw.slice(span.start, span.end));
    // Media is base64, except a document of plain text, which is the only kind that has lines.
    if (isMedia(block) && block.lines === 0) return contentOfMedia(bytes);
    if (!row.blocks.some(({ kind }) => kind === "log")) return { kind: "text", bytes };
    // As Latin-1 every byte survives, even in text that is not valid UTF-8.
    return { kind: "text", bytes: Buffer.from(sliceBlockText(block, bytes.toString("latin1")), "latin1") };
  };
}
