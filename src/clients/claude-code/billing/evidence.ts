// Looks closely at the stretch of a transcript around one call. Misses are rare, so the scan that
// finds them can skip everything but usage, and come back here for the cause.
import { asArray, asCount, asObject, asString, type JsonObject } from "../../../base/json.ts";
import type { MissCause } from "../../../core/billing/misses.ts";
import { cachedTokens, readUsage } from "../../../core/billing/usage.ts";
import { readAt } from "../../../system/files.ts";
import { eachLine } from "../../../system/lines.ts";
import { refreshesOf, type LoggedRefresh } from "../model-calls.ts";
import { recordsOn } from "../transcript/records.ts";
import { CLEARED_RESULT } from "../../../core/cut/cleared.ts";
import { FORK_RECORD } from "../transcript/rows.ts";

const LOOK_BACK_BYTES = [1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 23];
/** Between a response and the next prompt there are only a few of the client's own rows. */
const MOST_ROWS_TO_RESPONSE = 16;

export const timeOf = (record: JsonObject): number => Date.parse(asString(record.timestamp) ?? "");

export interface Stretch {
  readonly events: Map<MissCause, string>;
  /** Whether the user typed a prompt. */
  readonly prompted: boolean;
  /** After a rewind, what was cached at the response that the conversation went back to. */
  readonly rewoundTo: number | undefined;
  /** The fork's estimate of its size, if the stretch is what a fork inherited. */
  readonly forkTokens: number | undefined;
  /** The time of the last response in the stretch. */
  readonly respondedAt: number;
  /** The last row of the conversation in the stretch. */
  readonly lastRow: JsonObject | undefined;
}

const isConversationRow = ({ type, isSidechain }: JsonObject, sidechain: boolean): boolean =>
  (type === "user" || type === "attachment" || type === "assistant") && (isSidechain === true) === sidechain;

/** A response is stamped when its first block is complete; its request began with the row before. */
export function requestStart(rowBefore: JsonObject | undefined, respondedAt: number): number {
  const at = rowBefore && rowBefore.type !== "assistant" ? timeOf(rowBefore) : NaN;
  return at <= respondedAt ? at : respondedAt;
}

export class Inspector {
  readonly #file: string;
  readonly #fd: number;
  readonly #shapes = new Map<unknown, { system: string; tools: string }>();
  #shapesReadTo = 0;
  #refreshes: readonly LoggedRefresh[] | undefined;

  constructor(file: string, fd: number) {
    this.#file = file;
    this.#fd = fd;
  }

  /** Those of the file's whole session. */
  refreshes(): readonly LoggedRefresh[] {
    return (this.#refreshes ??= refreshesOf(this.#file));
  }

  /** The scan has already warned of damage. `needle` spares parsing the lines that lack it. */
  each(start: number, end: number, visit: (record: JsonObject) => void, needle?: string): void {
    eachLine({ file: this.#file, fd: this.#fd, start, end }, (line) => {
      if (needle === undefined || line.bytes.includes(needle))
        for (const { value } of recordsOn(this.#file, line, () => undefined)) visit(value);
    });
  }

  /** The last record before `end` that has `needle` and that `wanted` accepts. */
  #lastBefore(end: number, needle: string, wanted: (record: JsonObject) => boolean): JsonObject | undefined {
    for (const length of LOOK_BACK_BYTES) {
      const start = Math.max(0, end - length);
      const bytes = readAt(this.#fd, start, end - start);
      for (let to = bytes.length; to > 0;) {
        const from = to > 1 ? bytes.lastIndexOf(0x0a, to - 2) + 1 : 0;
        if (from === 0 && start > 0) break;
        const line = { bytes: bytes.subarray(from, to), offset: start + from, number: 0, ended: true };
        const found =
          line.bytes.includes(needle) &&
          recordsOn(this.#file, line, () => undefined).findLast(({ value }) => wanted(value));
        if (found) return found.value;
        to = from;
      }
      if (start === 0) break;
    }
    return undefined;
  }

  /** When the request began that the response at `offset` answers. */
  startOf(offset: number, respondedAt: number, sidechain: boolean): number {
    const before = this.#lastBefore(offset, '"timestamp"', (row) => isConversationRow(row, sidechain));
    return requestStart(before, respondedAt);
  }

  /** The system prompt and the loaded tools of the request that `offset` answers, where they are on record. */
  #shapeAt(offset: number): { system: string; tools: string } | undefined {
    const request = this.#lastBefore(offset, '"shapeHash"', ({ type }) => type === "api-request");
    if (request && !this.#shapes.has(request.shapeHash) && offset > this.#shapesReadTo) {
      const remember = ({ shapeHash, shape }: JsonObject): void => {
        const tools = asArray(asObject(shape)?.tools).filter(
          (tool) => asObject(tool)?.defer_loading !== true,
        );
        if (shape)
          this.#shapes.set(shapeHash, {
            system: JSON.stringify(asObject(shape)?.system),
            tools: JSON.stringify(tools),
          });
      };
      this.each(this.#shapesReadTo, offset, remember, '"api-request-shape"');
      this.#shapesReadTo = offset;
    }
    return request && this.#shapes.get(request.shapeHash);
  }

  /** What was cached at the response that is, or most closely precedes, a row before `end`. */
  #cachedAt(uuid: string | undefined, end: number): number | undefined {
    for (let rows = 0, next = uuid; next && rows < MOST_ROWS_TO_RESPONSE; rows++) {
      const wanted = next;
      const row = this.#lastBefore(end, wanted, (record) => record.uuid === wanted);
      if (row?.type === "assistant") {
        const usage = readUsage(asObject(row.message)?.usage);
        return usage && cachedTokens(usage.passes.at(-1)!);
      }
      next = asString(row?.parentUuid);
    }
    return undefined;
  }

  /** What happened between the responses at two offsets. */
  between(from: number, to: number, sidechain: boolean): Stretch {
    const events = new Map<MissCause, string>();
    let prompted = false;
    let summarised = false;
    let branchedFrom: string | undefined;
    const uuids = new Set<unknown>();
    let recordsRequests = false;
    let loadedTool = false;
    let forkTokens: number | undefined;
    let respondedAt = NaN;
    let lastRow: JsonObject | undefined;
    this.each(from, to, (record) => {
      if ("timestamp" in record && isConversationRow(record, sidechain)) lastRow = record;
      if (record.uuid !== undefined && (record.isSidechain === true) !== sidechain) return;
      const content = asObject(record.message)?.content;
      const results = asArray(content).flatMap((block) =>
        asObject(block)?.type === "tool_result" ? [asObject(block)?.content] : [],
      );
      if (record.type === "assistant") respondedAt = timeOf(record);
      if (record.type === "user" && results.length === 0) {
        prompted = true;
        if (!uuids.has(record.parentUuid)) branchedFrom = asString(record.parentUuid);
      }
      uuids.add(record.uuid);
      if (record.type === "api-request") recordsRequests = true;
      loadedTool ||= results.some((result) =>
        asArray(result).some((part) => asObject(part)?.type === "tool_reference"),
      );
      if (
        record.subtype === "microcompact_boundary" ||
        results.some((result) => CLEARED_RESULT.test(asString(result) ?? ""))
      ) {
        events.set("results-cleared", "by the client");
      }
      if (record.subtype === "compact_boundary")
        events.set("compaction", asString(asObject(record.compactMetadata)?.trigger) ?? "");
      if (asObject(record.attachment)?.type === "thinking_stripped")
        events.set("thinking-dropped", "by the client, after an API error");
      // The plugin answers a compaction with pointers or an index, and no summary.
      summarised ||= record.isCompactSummary === true;
      if (
        events.has("compaction") &&
        !summarised &&
        JSON.stringify(content ?? record.attachment ?? "").includes("[lagan:")
      ) {
        events.delete("compaction");
        events.set("lagan-cut", "by the plugin");
      }
      if (record.type === FORK_RECORD) {
        forkTokens = asCount(record.tokens);
        events.delete("compaction");
        events.set("lagan-cut", "a trimmed fork");
      }
    });
    const [before, after] = recordsRequests ? [this.#shapeAt(from), this.#shapeAt(to)] : [];
    if (before && after) {
      if (before.tools !== after.tools) events.set("tools-changed", "the recorded tool list differs");
      if (before.system !== after.system) events.set("system-changed", "the recorded prompt differs");
    } else if (loadedTool) {
      // Clients that record no requests added a loaded tool to the tool list itself.
      events.set("tools-changed", "a deferred tool was loaded");
    }
    return {
      events,
      prompted,
      rewoundTo: this.#cachedAt(branchedFrom, from),
      forkTokens,
      respondedAt,
      lastRow,
    };
  }
}
