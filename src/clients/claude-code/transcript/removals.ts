// What the client took out of a conversation, as far as its transcript shows.
import { asArray, asCount, asObject, asString, type JsonObject } from "../../../base/json.ts";
import { measure } from "../../../core/conversation/tokens.ts";
import { CLEARED_RESULT } from "../../../core/cut/cleared.ts";
import { limitInRefusal } from "../../../wire/reply.ts";
import { contentParts, contentText } from "../../passages.ts";
import type { Row } from "./rows.ts";

type Removal =
  /** `units` is what was lost, where the record says; else the earlier form of the result shows it. */
  | {
      readonly kind: "result-cleared" | "result-capped" | "result-moved";
      readonly toolUseId: string;
      readonly units?: number;
    }
  | { readonly kind: "thinking-stripped" }
  | { readonly kind: "compaction"; readonly trigger: string; readonly preTokens: number }
  | { readonly kind: "made-up-rate-limit"; readonly text: string }
  | { readonly kind: "window-limit"; readonly limitTokens: number };

export interface FoundRemoval {
  readonly removal: Removal;
  /** The same in every copy of the record, and in every request that carries the result. */
  readonly key: string;
  readonly row: Row;
  readonly at: number;
}

/** For text that is gone, of which only the length is known. */
const CHARS_PER_UNIT = 2.3;
const UNIT_BYTES: Readonly<Record<string, number>> = { K: 1 << 10, M: 1 << 20 };
const MOVED =
  /^(?:<persisted-output>\s*Output too large \(([\d.]+) ?([KM]?)B\)|Error: result \(([\d,]+) characters[^)]*\) exceeds maximum allowed tokens)/;
const CAPPED = /(?:^|\n)\.\.\. \[(\d+) (characters|lines) truncated\] \.\.\.(?:$|\n)/;

function findResultRemoval(toolUseId: string, text: string): Removal | undefined {
  if (CLEARED_RESULT.test(text)) return { kind: "result-cleared", toolUseId };
  const moved = MOVED.exec(text);
  if (moved) {
    const [, size, unit, characters] = moved;
    const chars = characters
      ? Number(characters.replaceAll(",", ""))
      : Number(size) * (UNIT_BYTES[unit!] ?? 1);
    return { kind: "result-moved", toolUseId, units: Math.max(0, chars - text.length) / CHARS_PER_UNIT || 0 };
  }
  const capped = text.includes(" truncated] ...") && CAPPED.exec(text);
  if (!capped) return undefined;
  const kept = measure(text);
  const [, count, counted] = capped;
  const units = (Number(count) * kept.units) / (counted === "lines" ? kept.lines : kept.chars);
  return { kind: "result-capped", toolUseId, units };
}

function findRemovals(row: Row, record: JsonObject): Removal[] {
  const content = asObject(record.message)?.content;
  // A blob is a message as it went out, which can differ from the row that it came from.
  if (row.kind === "user" || row.type === "api-request-blob") {
    const results = contentParts(content).filter(({ type }) => type === "tool_result");
    return results.flatMap(
      (part) => findResultRemoval(asString(part.tool_use_id) ?? "", contentText(part.content)) ?? [],
    );
  }
  if (row.type === "content-replacement") {
    return asArray(record.replacements).map((entry) => ({
      kind: "result-moved",
      toolUseId: asString(asObject(entry)?.toolUseId) ?? "",
    }));
  }
  if (record.subtype === "microcompact_boundary") {
    const ids = asArray(asObject(record.microcompactMetadata)?.compactedToolIds);
    return ids.map((id) => ({ kind: "result-cleared", toolUseId: asString(id) ?? "" }));
  }
  if (row.type === "thinking_stripped") return [{ kind: "thinking-stripped" }];
  if (row.kind === "boundary") {
    const { trigger, preTokens } = asObject(record.compactMetadata) ?? {};
    return [{ kind: "compaction", trigger: asString(trigger) ?? "unknown", preTokens: asCount(preTokens) }];
  }
  if (row.kind !== "assistant" || row.response) return [];
  const text = contentText(content);
  const limit = limitInRefusal(text);
  if (limit) return [{ kind: "window-limit", limitTokens: limit }];
  // A refusal that came from the API has a request id or a status.
  const madeUp =
    record.requestId === undefined && record.apiErrorStatus === undefined && !/\b429\b/.test(text);
  return madeUp && (record.error === "rate_limit" || /rate.?limit|limit reached/i.test(text))
    ? [{ kind: "made-up-rate-limit", text }]
    : [];
}

/** Collects removals from a transcript's records, each once. */
export class RemovalList {
  readonly #found = new Map<string, FoundRemoval>();
  #at = 0;

  readonly see = (row: Row, record: JsonObject): void => {
    this.#at = row.at || this.#at;
    for (const removal of findRemovals(row, record)) {
      const key = `${removal.kind} ${"toolUseId" in removal ? removal.toolUseId : row.uuid}`;
      if (!this.#found.has(key)) this.#found.set(key, { removal, key, row, at: this.#at });
    }
  };

  list(): FoundRemoval[] {
    return [...this.#found.values()];
  }
}
