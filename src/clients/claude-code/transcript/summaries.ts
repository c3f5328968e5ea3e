// Finds the summaries in a transcript. A plugin's cut leaves the same boundary, but no summary after it.
import { asCount, asObject, asString, type JsonObject } from "../../../base/json.ts";
import { canonicalModelId } from "../../../core/billing/model-ids.ts";
import { askedWindow } from "../../../core/billing/models.ts";
import { IDLE_SUMMARY_MS, type PastSummary, type SummaryEvidence } from "../../../core/cut/summary.ts";
import { MOVED } from "../../../core/move/frame.ts";
import { billedTokens, type Row } from "./rows.ts";

export class Summaries {
  /** By the index of the boundary's row. */
  readonly found = new Map<number, PastSummary>();
  readonly #seen = new Set<string>();
  /** The latest boundary's index, and what it is if a summary follows. */
  #boundary: readonly [number, PastSummary] | undefined;
  #lastActiveAt = NaN;
  #lastTokens = 0;
  #peakTokens = 0;
  #headless = false;
  #windowTokens: number | undefined;

  see(row: Row, record: JsonObject): void {
    if (row.response?.usage) {
      this.#lastTokens = billedTokens(row);
      this.#peakTokens = Math.max(this.#peakTokens, this.#lastTokens);
      this.#headless = asString(record.entrypoint)?.startsWith("sdk") === true;
    }
    // Responses name the model without `[1m]`. Only the client's notice of the model in use has it.
    const attachment = asObject(record.attachment);
    const named = attachment?.type === "model" && asString(asObject(attachment.identity)?.modelId);
    if (named) this.#windowTokens = askedWindow(canonicalModelId(named), /\[1m\]$/i.test(named));
    if (row.kind === "boundary") {
      const { trigger, preTokens } = asObject(record.compactMetadata) ?? {};
      // The boundary is stamped after the summary, and the pause is counted from the request before it.
      const unasked = row.at - this.#lastActiveAt > IDLE_SUMMARY_MS * 0.8 ? "idle" : "full";
      const cause = trigger === "manual" ? "asked" : unasked;
      this.#boundary = [row.index, { cause, tokensBefore: asCount(preTokens) || this.#lastTokens }];
    }
    if (record.isCompactSummary === true && row.blocks[0]?.label !== MOVED) {
      // A cut writes an earlier summary again, under a new boundary.
      const key = `${row.blocks[0]?.fingerprint} ${row.at}`;
      if (this.#boundary && !this.#seen.has(key)) this.found.set(...this.#boundary);
      this.#seen.add(key);
    }
    if (row.kind === "assistant") {
      this.#boundary = undefined;
      this.#lastActiveAt = row.at;
    }
    if (row.kind === "user" && !this.#boundary) this.#lastActiveAt = row.at;
  }

  get evidence(): SummaryEvidence {
    const full = [...this.found.values()].flatMap(({ cause, tokensBefore }) =>
      cause === "full" ? tokensBefore : [],
    );
    return {
      summarisedAtTokens: full.length > 0 ? Math.max(...full) : undefined,
      windowTokens: this.#windowTokens,
      peakTokens: this.#peakTokens,
      headless: this.#headless,
    };
  }
}
