// Turns each of a transcript's records into a row: its kind, its links, and its blocks with their sizes. A row keeps
// no text, only where its bytes are, so that a huge transcript fits in memory.
import { asArray, asObject, asString, type JsonObject } from "../../../base/json.ts";
import { windowTokens } from "../../../core/billing/usage.ts";
import { readContent, type OpenCalls, type TextRole } from "../../../core/conversation/content.ts";
import type { Block } from "../../../core/conversation/conversation.ts";
import { attachmentBlocks, userTextRole } from "./injected.ts";
import { recordTime, type RawRecord } from "./records.ts";
import { Responses, type RowResponse } from "./responses.ts";

/**
 * The type of a new fork's last record: `{type, v, sessionId, sourceId, level, tokens, prefixTokens}`. It marks where
 * the inherited rows end, and holds the sizes that their zeroed usage no longer gives. Claude Code ignores it.
 * Another client's fork has `lagan: {v, sourceId, tokens, prefixTokens}` in its header or, in opencode, its `metadata`.
 */
export const FORK_RECORD = "lagan-fork";

type RowKind =
  | "user"
  | "assistant"
  /** An attachment or a system note: chained, but nobody's message. */
  | "note"
  /** Where a compaction, or a plugin's cut, starts the window again. */
  | "boundary"
  /** State of the session, of which the last record counts. */
  | "metadata"
  /** The client's own accounts, which a resumed session does without. */
  | "bookkeeping"
  | "unknown";

/** Messages that a compaction kept. They lie before its boundary and belong after the anchor. */
interface Preserved {
  readonly anchor: string | undefined;
  readonly uuids: readonly string[];
  readonly head: string | undefined;
  readonly tail: string | undefined;
}

export interface Row extends Omit<RawRecord, "value"> {
  /** Its place among the rows, which is the `source` of its blocks. */
  readonly index: number;
  readonly line: number;
  readonly kind: RowKind;
  /** The record's type; for an attachment, the attachment's. */
  readonly type: string;
  readonly uuid: string | undefined;
  readonly parentUuid: string | undefined;
  /** A subagent's row. */
  readonly sidechain: boolean;
  /** A message that the client wrote in the user's name. */
  readonly meta: boolean;
  readonly at: number;
  /** Absent on the notices that the client makes up without a request. */
  readonly response: RowResponse | undefined;
  readonly preserved: Preserved | undefined;
  readonly blocks: readonly Block[];
  /** The bytes, as Latin-1, of a row that lagan made and that is in no file. */
  readonly made?: string;
}

const wordSet = (list: string): ReadonlySet<string> => new Set(list.split(" "));

const METADATA = wordSet(
  "summary ai-title custom-title agent-name agent-color agent-setting tag last-prompt mode permission-mode pr-link " +
    `frame-link relocated bridge-session worktree-state atis-latch cost-state api-request-route ${FORK_RECORD}`,
);
const BOOKKEEPING = wordSet(
  "progress queue-operation file-history-snapshot file-history-delta api-request api-request-shape api-request-blob " +
    "call-started tools-used",
);

const CONTENT = ["message", "content"];
const NO_BLOCKS: readonly Block[] = [];
const REPLY: TextRole = { kind: "reply" };

function classify(type: string, record: JsonObject): RowKind {
  if (METADATA.has(type)) return "metadata";
  if (BOOKKEEPING.has(type)) return "bookkeeping";
  if (typeof record.uuid !== "string") return "unknown";
  if (type === "user" || type === "assistant") return asObject(record.message) ? type : "unknown";
  if (type === "system") return record.subtype === "compact_boundary" ? "boundary" : "note";
  return type === "attachment" ? "note" : "unknown";
}

function readPreserved(record: JsonObject): Preserved | undefined {
  const compaction = asObject(record.compactMetadata);
  const messages = asObject(compaction?.preservedMessages);
  const segment = asObject(compaction?.preservedSegment);
  if (!messages && !segment) return undefined;
  return {
    anchor: asString(messages?.anchorUuid) ?? asString(segment?.anchorUuid),
    uuids: asArray(messages?.uuids).filter((uuid) => typeof uuid === "string"),
    head: asString(segment?.headUuid),
    tail: asString(segment?.tailUuid),
  };
}

function readBlocks(kind: RowKind, record: JsonObject, source: number, open: OpenCalls): readonly Block[] {
  const content = asObject(record.message)?.content;
  const userRole = (text: string): TextRole => userTextRole(record, text);
  if (kind === "user") return readContent(content, { source, path: CONTENT }, userRole, open);
  if (kind === "assistant" && record.isApiErrorMessage !== true)
    return readContent(content, { source, path: CONTENT }, () => REPLY, open, asString(record.cwd));
  if (kind !== "note") return NO_BLOCKS;
  if (record.type === "attachment") return attachmentBlocks(record, source);
  if (record.subtype !== "local_command") return NO_BLOCKS;
  return readContent(record.content, { source, path: ["content"] }, userRole);
}

/** Reads one file's records, in order. */
export class RowReader {
  readonly #open: OpenCalls = new Map();
  readonly #responses = new Responses();
  #afterReply = false;
  #uuid: string | undefined;

  read({ value: record, offset, length, copy }: RawRecord, line: number, index: number): Row {
    const type = asString(record.type) ?? "";
    const kind = classify(type, record);
    const blocks = readBlocks(kind, record, index, this.#open);
    const at = recordTime(record);
    const response = kind === "assistant" ? this.#responses.see(record, at, this.#afterReply) : undefined;
    if (kind === "assistant" || kind === "user") this.#afterReply = kind === "assistant";
    // Sharing the previous row's string, and trimming an array's spare capacity, add up over a million rows.
    const parentUuid = record.parentUuid === this.#uuid ? this.#uuid : asString(record.parentUuid);
    this.#uuid = asString(record.uuid);
    return {
      index,
      line,
      offset,
      length,
      copy,
      kind,
      type: (kind === "note" && asString(asObject(record.attachment)?.type)) || type,
      uuid: this.#uuid,
      parentUuid,
      sidechain: record.isSidechain === true,
      meta: record.isMeta === true,
      at,
      response,
      preserved: kind === "boundary" ? readPreserved(record) : undefined,
      blocks: blocks.length === 0 ? NO_BLOCKS : blocks.slice(),
    };
  }
}

export const isMessage = ({ kind }: Row): boolean => kind === "user" || kind === "assistant";

/** Whether the client itself follows parent links through this row. */
export const isChained = (row: Row): boolean =>
  isMessage(row) || row.kind === "note" || row.kind === "boundary";

/** The size of the window that the row's response was billed for; 0 for any other row. */
export const billedTokens = ({ response }: Row): number =>
  response?.usage ? windowTokens(response.usage) : 0;

/** A response is stamped when its first block is complete; its request began when the row before was written. */
export function requestStart(response: Row, previous: Row | undefined): number {
  return previous && previous.kind !== "assistant" && previous.at <= response.at ? previous.at : response.at;
}
