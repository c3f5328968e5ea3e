// A stored tool call as text to read: its tool, each field of its input, and then its result.
import { JsonBytes } from "../../base/json-spans.ts";
import { textBytes } from "../../base/json-strings.ts";
import { isObject, parseJson, type JsonPath } from "../../base/json.ts";
import { once } from "../../base/remember.ts";
import { headline } from "../../base/text.ts";
import { readCallRecord, type CallRecord } from "../../core/cut/call-record.ts";
import { restoreInput, type ReadStored } from "../../core/cut/old-cuts.ts";
import { placedInResult } from "../../core/cut/placed.ts";
import { isPointer, readSolePointerId } from "../../core/cut/pointer.ts";
import type { PackReader } from "../../store/content/packs.ts";
import type { Content } from "../../system/content.ts";

export type StoredPiece = Content & { readonly id: string };

type CallName = Pick<CallRecord, "tool" | "subject">;

/** No pointer is longer, even with a report's opening lines. */
const MAX_POINTER_BYTES = 4000;

/** The piece's text, or nothing if it could not be a pointer. */
const readShortText = ({ kind, bytes }: Content): string =>
  kind === "text" && bytes.length < MAX_POINTER_BYTES ? bytes.toString() : "";

/** Those of the ids that are stored, with their content. */
export const findStored = (reader: PackReader, ids: readonly string[]): StoredPiece[] =>
  ids.flatMap((id) => {
    const content = reader.find(id);
    return content ? { id, ...content } : [];
  });

/** A tool's output can look like a record too: it is one only if no other record names it as a part. */
export function parseStoredRecord({ kind, bytes }: Content): CallRecord | undefined {
  const mayBeOne = kind === "text" && bytes.toString("latin1", 0, 20).includes("lagan-call");
  return mayBeOne ? readCallRecord(bytes.toString()) : undefined;
}

export const recordPartIds = ({ input, results, notes }: CallRecord): string[] => [
  ...(input === undefined ? [] : [input]),
  ...results,
  ...notes,
];

/**
 * What a piece stands for, if it is only an earlier cut's pointer and that is still stored. Otherwise the piece.
 * A result of `call` that is some other call's pointer is what the tool printed, and stands for nothing.
 */
export function followPointer(reader: PackReader, piece: StoredPiece, call?: CallName): StoredPiece {
  const text = readShortText(piece);
  const id = readSolePointerId(text);
  if (id === undefined) return piece;
  const isPlaced = !call || placedInResult(text, { ...call, name: call.tool })[0]?.id === id;
  const target = isPlaced && reader.find(id);
  return target ? followPointer(reader, { id, ...target }, call) : piece;
}

/** A plugin joins a result's pointer to whatever else the result had. This follows each part of such a text. */
export function followJoinedPointers(reader: PackReader, piece: StoredPiece, call: CallName): StoredPiece[] {
  const text = readShortText(piece);
  if (!isPointer(text)) return [piece];
  const parts = text.split(/(?:^|\n)(\[lagan:[0-9a-f]{12} .*(?:\n>.*)*)/).filter(Boolean);
  const whole = parts.map((part) =>
    followPointer(reader, { id: piece.id, kind: "text", bytes: textBytes(part) }, call),
  );
  return whole[0]!.id === piece.id ? [piece] : whole;
}

type InputField = readonly [name: string, text: string];

/** `spelled` gives a number as it was written, which may have more digits than a double holds. */
function flattenFields(value: unknown, path: JsonPath, spelled: (path: JsonPath) => string): InputField[] {
  const name = path.join(".");
  if (typeof value === "string") return [[name || "input", value]];
  const inner = typeof value === "object" && value !== null ? Object.entries(value) : [];
  if (inner.length > 0)
    return inner.flatMap(([key, each]) =>
      flattenFields(each, [...path, Array.isArray(value) ? Number(key) : key], spelled),
    );
  return name === "" ? [] : [[name, typeof value === "number" ? spelled(path) : JSON.stringify(value)]];
}

/** The values of stored JSON, such as an input, unescaped, under names such as `edits.0.old_string`. */
export function listFields(reader: PackReader, input: Buffer): InputField[] {
  const json = input.toString();
  const parsed = parseJson(json) ?? json;
  const read: ReadStored = (id) => {
    const [piece] = findStored(reader, [id]);
    return piece && followPointer(reader, piece).bytes.toString();
  };
  const value = isObject(parsed) ? restoreInput(parsed, read) : parsed;
  const bytes = once(() => new JsonBytes(input.toString("latin1")));
  const spelled = (path: JsonPath): string => {
    const { start = 0, end = 0 } = bytes().find(path) ?? {};
    return bytes().raw.slice(start, end);
  };
  return flattenFields(value, [], spelled);
}

export const formatFields = (fields: readonly InputField[]): string =>
  fields
    .map(([name, text]) =>
      text.includes("\n") ? `${name}:\n${text.replace(/\n?$/, "\n")}` : `${name}: ${text}\n`,
    )
    .join("");

/** Whether a text is JSON on one line whose strings hold lines or quotes, as attachments and many MCP results are. */
export function isEscapedJson({ kind, bytes }: Content): boolean {
  if (kind === "binary" || !/^[[{]/.test(bytes.toString("latin1", 0, 1))) return false;
  const text = bytes.toString().trimEnd();
  return !text.includes("\n") && /\\[n"]/.test(text) && parseJson(text) !== undefined;
}

/** The lines of a call's text that come before its input. */
export const HEADING_LINES = 1;

/** `media` are the images and documents of its result, which the text only names. */
export function formatStoredCall(
  reader: PackReader,
  record: CallRecord,
): { bytes: Buffer; media: StoredPiece[] } {
  const read = (id: string, call?: CallName): StoredPiece =>
    followPointer(reader, { id, ...reader.recall(id) }, call);
  const { tool, subject, turn, input } = record;
  const results = record.results.flatMap((id) => followJoinedPointers(reader, read(id, record), record));
  const heading = `[lagan: a call of ${headline(tool, 100)}, in turn ${turn}]\n`;
  const chunks = [
    Buffer.from(heading),
    textBytes(input === undefined ? `${subject}\n` : formatFields(listFields(reader, read(input).bytes))),
  ];
  const add = (title: string, parts: readonly StoredPiece[]): void => {
    for (const [i, { id, kind, bytes }] of parts.entries()) {
      if (chunks.findLast(({ length }) => length > 0)!.at(-1) !== 0x0a) chunks.push(Buffer.from("\n"));
      if (i === 0) chunks.push(Buffer.from(`[lagan: ${title}]\n`));
      chunks.push(kind === "text" ? bytes : Buffer.from(mediaLine(id)));
    }
  };
  add("its result", results);
  const unescaped = (note: StoredPiece): StoredPiece =>
    isEscapedJson(note) ? { ...note, bytes: textBytes(formatFields(listFields(reader, note.bytes))) } : note;
  const notes = record.notes.map((id) => unescaped(read(id)));
  add("what the client attached", notes);
  return { bytes: Buffer.concat(chunks), media: results.filter(({ kind }) => kind === "binary") };
}

export const mediaLine = (id: string): string =>
  `[lagan:${id} is an image or a document; recall it by itself]\n`;
