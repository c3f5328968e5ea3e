// Finds out what happened in a transcript just before a cache miss.
//
// The scan (scan.ts) parses little but usage, which shows that a request wrote again what was cached, and not why.
// Misses are rare, so for each one it comes back here with two byte offsets: those of the agent's previous response
// and of the one that missed. The records between them are parsed whole, for clues such as a compaction, a cleared
// result or a rewind. A few clues lie further back, and are found by reading backwards. agents.ts then has the core
// choose the cause.
import { asArray, asCount, asObject, asString, type JsonObject } from "../../../base/json.ts";
import { once } from "../../../base/remember.ts";
import type { MissCause } from "../../../core/billing/misses.ts";
import { cachedTokens, readUsage } from "../../../core/billing/usage.ts";
import { CLEARED_RESULT } from "../../../core/cut/cleared.ts";
import { readAt } from "../../../system/files.ts";
import { eachLine } from "../../../system/lines.ts";
import { contentParts } from "../../passages.ts";
import { readRefreshes } from "../model-calls.ts";
import { parseRecords, recordTime } from "../transcript/records.ts";
import { FORK_RECORD } from "../transcript/rows.ts";

/** A backward search reads this much, and then more, until it finds its record or gives up. */
const LOOK_BACK_BYTES = [1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 23];
/** Between a response and the next prompt there are only a few of the client's own rows. */
const MOST_ROWS_TO_RESPONSE = 16;

/** What one agent's records show, from one of its responses up to the next. */
interface MissClues {
  /** Each thing that can cause a miss, with the words that a report adds to it. */
  readonly events: Map<MissCause, string>;
  /** Whether the user typed a prompt. */
  prompted?: boolean;
  /** After a rewind, the tokens that were cached at the response that the conversation went back to. */
  rewoundToTokens?: number | undefined;
  /** A fork's estimate of its own size, if these records are what it inherited. */
  forkTokens?: number;
  /** The time of the last response among them; NaN if there is none. */
  respondedAt: number;
  /** The last message or attachment among them. */
  lastRow?: JsonObject;
}

/** A request's system prompt and its loaded tools, each as JSON. The client calls these its shape. */
type RecordedPrefix = Readonly<Record<"system" | "tools", string>>;

/** `sidechain` is true for a subagent's conversation, and false for the main one. */
const isConversationRow = ({ type, isSidechain }: JsonObject, sidechain: boolean): boolean =>
  (type === "user" || type === "attachment" || type === "assistant") && (isSidechain === true) === sidechain;

/** A response is stamped when its first block is complete; its request began with the row before. */
export function requestStart(rowBefore: JsonObject | undefined, respondedAt: number): number {
  const at = rowBefore && rowBefore.type !== "assistant" ? recordTime(rowBefore) : NaN;
  return at <= respondedAt ? at : respondedAt;
}

/** Reads parts of one open transcript again, by their byte offsets. */
export class Inspector {
  readonly #file: string;
  readonly #fd: number;
  /** The client records each shape once, and its requests name it by a hash. These are all before `#shapesReadTo`. */
  readonly #shapes = new Map<unknown, RecordedPrefix>();
  #shapesReadTo = 0;
  /** lagan's refreshes of the cache, in the file's whole session. */
  readonly refreshes = once(() => readRefreshes(this.#file));

  constructor(file: string, fd: number) {
    this.#file = file;
    this.#fd = fd;
  }

  /** Visits the records between two offsets. With `needle`, only lines that hold that text are parsed. */
  each(start: number, end: number, visit: (record: JsonObject) => void, needle?: string): void {
    eachLine({ file: this.#file, fd: this.#fd, start, end }, (line) => {
      if (needle === undefined || line.bytes.includes(needle))
        for (const { value } of parseRecords(this.#file, line)) visit(value);
    });
  }

  /** The last record before `end` whose line holds `needle`, and that `wanted` accepts. */
  #findLast(end: number, needle: string, wanted: (record: JsonObject) => boolean): JsonObject | undefined {
    for (const length of LOOK_BACK_BYTES) {
      const start = Math.max(0, end - length);
      const bytes = readAt(this.#fd, start, end - start);
      for (let to = bytes.length; to > 0;) {
        // The byte before `to` is this line's own newline, so the search starts before that.
        const from = to > 1 ? bytes.lastIndexOf(0x0a, to - 2) + 1 : 0;
        // The first line may have begun before what was read.
        if (from === 0 && start > 0) break;
        const line = { bytes: bytes.subarray(from, to), offset: start + from, number: 0, ended: true };
        const found =
          line.bytes.includes(needle) &&
          parseRecords(this.#file, line).findLast(({ value }) => wanted(value));
        if (found) return found.value;
        to = from;
      }
      if (start === 0) break;
    }
    return undefined;
  }

  /** When the request began that the response at `offset` answers. */
  findRequestStart(offset: number, respondedAt: number, sidechain: boolean): number {
    const before = this.#findLast(offset, '"timestamp"', (row) => isConversationRow(row, sidechain));
    return requestStart(before, respondedAt);
  }

  /** The shape of the request that the response at `offset` answers, if it is on record. */
  #findShape(offset: number): RecordedPrefix | undefined {
    const request = this.#findLast(offset, '"shapeHash"', ({ type }) => type === "api-request");
    if (request && !this.#shapes.has(request.shapeHash) && offset > this.#shapesReadTo) {
      const remember = ({ shapeHash, shape }: JsonObject): void => {
        const { system, tools } = asObject(shape) ?? {};
        const loaded = asArray(tools).filter((tool) => asObject(tool)?.defer_loading !== true);
        if (shape)
          this.#shapes.set(shapeHash, { system: JSON.stringify(system), tools: JSON.stringify(loaded) });
      };
      this.each(this.#shapesReadTo, offset, remember, '"api-request-shape"');
      this.#shapesReadTo = offset;
    }
    return request && this.#shapes.get(request.shapeHash);
  }

  /** Follows the parent links from the row `uuid`, before `end`, to a response, and gives what was cached then. */
  #findCachedTokens(
    uuid: string | undefined,
    end: number,
    rowsLeft = MOST_ROWS_TO_RESPONSE,
  ): number | undefined {
    if (!uuid || rowsLeft === 0) return undefined;
    const row = this.#findLast(end, uuid, (record) => record.uuid === uuid);
    if (row?.type !== "assistant")
      return this.#findCachedTokens(asString(row?.parentUuid), end, rowsLeft - 1);
    const usage = readUsage(asObject(row.message)?.usage);
    return usage && cachedTokens(usage.passes.at(-1)!);
  }

  /** `from` and `to` are the offsets of two responses of one agent. For its first response, `from` is 0. */
  findClues(from: number, to: number, sidechain: boolean): MissClues {
    const events = new Map<MissCause, string>();
    const clues: MissClues = { events, respondedAt: NaN };
    const uuids = new Set<unknown>();
    let rewoundToUuid: string | undefined;
    let isSummarised = false;
    let recordsRequests = false;
    let loadedTool = false;
    /** The plugin's cut has a boundary, as the client's compaction has, and so can the history of a fork. */
    function blameLagan(how: string): void {
      events.delete("compaction");
      events.set("lagan-cut", how);
    }
    this.each(from, to, (record) => {
      const { type, subtype, attachment } = record;
      if ("timestamp" in record && isConversationRow(record, sidechain)) clues.lastRow = record;
      if (record.uuid !== undefined && (record.isSidechain === true) !== sidechain) return;
      const content = asObject(record.message)?.content;
      const results = contentParts(content).filter((part) => part.type === "tool_result");
      if (type === "assistant") clues.respondedAt = recordTime(record);
      if (type === "user" && results.length === 0) {
        clues.prompted = true;
        // A prompt goes on from one of the rows just seen, unless the user has rewound.
        if (!uuids.has(record.parentUuid)) rewoundToUuid = asString(record.parentUuid);
      }
      uuids.add(record.uuid);
      recordsRequests ||= type === "api-request";
      isSummarised ||= record.isCompactSummary === true;
      loadedTool ||= results.some((result) =>
        contentParts(result.content).some((part) => part.type === "tool_reference"),
      );
      const isCleared = results.some((result) => CLEARED_RESULT.test(asString(result.content) ?? ""));
      if (isCleared || subtype === "microcompact_boundary") events.set("results-cleared", "by the client");
      if (subtype === "compact_boundary")
        events.set("compaction", asString(asObject(record.compactMetadata)?.trigger) ?? "");
      if (asObject(attachment)?.type === "thinking_stripped")
        events.set("thinking-dropped", "by the client, after an API error");
      // The plugin answers a compaction with pointers and logs, and no summary.
      const lacksSummary = events.has("compaction") && !isSummarised;
      if (lacksSummary && JSON.stringify(content ?? attachment ?? "").includes("[lagan:"))
        blameLagan("by the plugin");
      if (type === FORK_RECORD) {
        clues.forkTokens = asCount(record.tokens);
        blameLagan("a trimmed fork");
      }
    });
    const [before, after] = recordsRequests ? [this.#findShape(from), this.#findShape(to)] : [];
    if (before && after) {
      if (before.tools !== after.tools) events.set("tools-changed", "the recorded tool list differs");
      if (before.system !== after.system) events.set("system-changed", "the recorded prompt differs");
    } else if (loadedTool) {
      // Clients that record no requests added a loaded tool to the tool list itself.
      events.set("tools-changed", "a deferred tool was loaded");
    }
    return { ...clues, rewoundToTokens: this.#findCachedTokens(rewoundToUuid, from) };
  }
}
