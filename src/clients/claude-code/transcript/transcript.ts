// Reads a transcript file into rows, in one streaming pass.
import { LaganError } from "../../../base/errors.ts";
import { asArray, asCount, asObject, asString, type JsonObject } from "../../../base/json.ts";
import { headline } from "../../../base/text.ts";
import { Warnings } from "../../../base/warnings.ts";
import { measure } from "../../../core/conversation/tokens.ts";
import type { PastSummary, SummaryEvidence } from "../../../core/cut/summary.ts";
import { readAt, withFile } from "../../../system/files.ts";
import { eachLine, type FileLine } from "../../../system/lines.ts";
import type { RecordedPrefix } from "../../client.ts";
import { parseRecords, limitUselessLines } from "./records.ts";
import { FORK_RECORD, RowReader, type Row } from "./rows.ts";
import { Summaries } from "./summaries.ts";
import { Titles } from "./titles.ts";

/** The client's note of which branch to resume. */
interface LeafNote {
  readonly index: number;
  readonly uuid: string | undefined;
  /** Set by a rewind: later rows on that branch are meant to be left out. */
  readonly explicit: boolean;
}

/** What a fork records about itself, because its own usage is zeroed. */
interface ForkRecord {
  readonly index: number;
  readonly sourceId: string;
  readonly tokens: number;
  readonly prefixTokens: number;
}

export interface Transcript {
  readonly file: string;
  /** How much of the file was read; a running client may have added more. */
  readonly sizeBytes: number;
  readonly rows: readonly Row[];
  /** The rows at which a summary or a cut started the window again. */
  readonly boundaries: readonly Row[];
  readonly title: string;
  readonly cwd: string | undefined;
  readonly prefix: RecordedPrefix | undefined;
  readonly leafNote: LeafNote | undefined;
  readonly forkNote: ForkRecord | undefined;
  /** By the index of each one's boundary. */
  readonly summaries: ReadonlyMap<number, PastSummary>;
  readonly summaryEvidence: SummaryEvidence;
  readonly warnings: Warnings;
}

/** So many lines without one known record: this is some other kind of file. */
const GIVE_UP_LINES = 1000;
const KNOWN_OPAQUE =
  /^(?:tool_reference|search_result|compaction|fallback|(?:server|mcp)_tool_use|\w+_tool_result)$/;

/** Measures a request's system prompt and its loaded tools. */
export function measurePrefix(system: unknown, tools: unknown): RecordedPrefix {
  const texts = [system].flat().map((part) => asString(asObject(part)?.text ?? part) ?? "");
  return {
    systemUnits: texts.reduce((sum, text) => sum + measure(text).units, 0),
    tools: asArray(tools)
      .map((entry) => asObject(asObject(entry)?.schema ?? entry) ?? {})
      .filter((tool) => tool.defer_loading !== true)
      .map((tool) => ({
        name: asString(tool.name) ?? "unnamed",
        units: measure(JSON.stringify(tool)).units,
      })),
  };
}

/** Follows a response to its request, and the request to the system prompt and tools that it carried. */
class PrefixFinder {
  readonly #shapes = new Map<unknown, RecordedPrefix>();
  #request: JsonObject | undefined;
  #sent: RecordedPrefix | undefined;
  #snapshot: RecordedPrefix | undefined;

  see(row: Row, record: JsonObject): void {
    if (row.type === "api-request-shape") {
      const shape = asObject(record.shape);
      this.#shapes.set(record.shapeHash, measurePrefix(shape?.system, shape?.tools));
    } else if (row.type === "api-request") {
      this.#request = record;
    } else if (row.type === "prompt_snapshot") {
      const snapshot = asObject(record.attachment);
      if (snapshot?.tools) this.#snapshot = measurePrefix(snapshot.systemPrompt, snapshot.tools);
    } else if (row.response && this.#request && record.requestRef === this.#request.id) {
      this.#sent = this.#shapes.get(this.#request.shapeHash);
    }
  }

  /** That of the last request that was answered, or else of the client's last snapshot of its prompt. */
  get prefix(): RecordedPrefix | undefined {
    return this.#sent ?? this.#snapshot;
  }
}

function noteUnknown(row: Row, warnings: Warnings): void {
  if (row.kind === "unknown") {
    const known = /^(?:user|assistant|system|attachment|)$/.test(row.type);
    const what = known
      ? `incomplete ${row.type} record`.replace("  ", " ")
      : `unknown record type "${headline(row.type, 40)}"`;
    warnings.once(row.line, `${what}; not counted, and kept in forks`);
  }
  for (const { form, label } of row.blocks) {
    if (form !== "opaque" || KNOWN_OPAQUE.test(label)) continue;
    warnings.once(row.line, `unknown block type "${headline(label, 40)}"; estimated, and never cut`);
  }
}

/** A blank line, or a new session's only line while it is half written. */
const isHarmless = ({ bytes, ended }: FileLine): boolean =>
  (ended ? /^\s*$/ : /^\s*(?:\{"|$)/).test(bytes.toString("utf8", 0, 200));

function notATranscript(file: string, why = "it holds no conversation records"): LaganError {
  return new LaganError(`${file} is not a Claude Code transcript: ${why}.`);
}

/** `observe` sees each record once, for facts that a row does not keep. */
export function readTranscript(
  file: string,
  observe?: (row: Row, record: JsonObject) => void,
  endByte = Infinity,
): Transcript {
  return withFile(file, (fd, wholeBytes) => {
    const sizeBytes = Math.min(wholeBytes, endByte);
    const opening = readAt(fd, 0, 64).toString("latin1");
    if (/^(?:\xff\xfe|\xfe\xff)/.test(opening))
      throw notATranscript(file, "it is UTF-16, and transcripts are UTF-8");
    const rows: Row[] = [];
    const warnings = new Warnings(file);
    const warn = warnings.add.bind(warnings);
    const titles = new Titles();
    const summaries = new Summaries();
    const prefixes = new PrefixFinder();
    const reader = new RowReader();
    let leafNote: LeafNote | undefined;
    let forkNote: ForkRecord | undefined;
    const count = limitUselessLines(file);
    let hasKnownRecord = false;
    let hasStrangeLine = false;

    eachLine({ file, fd, end: sizeBytes }, (line) => {
      const records = parseRecords(file, line, warn);
      count(line, records[0]?.value.type !== undefined);
      if (!hasKnownRecord) hasStrangeLine ||= records.length > 0 || !isHarmless(line);
      for (const raw of records) {
        const record = raw.value;
        const row = reader.read(raw, line.number, rows.length);
        rows.push(row);
        hasKnownRecord ||= row.kind !== "unknown";
        noteUnknown(row, warnings);
        titles.see(record);
        summaries.see(row, record);
        observe?.(row, record);
        if (!row.sidechain) prefixes.see(row, record);
        if (row.kind === "boundary" && !row.sidechain) leafNote = undefined;
        if (row.type === "last-prompt" && record.leafUuid !== undefined) {
          const uuid = asString(record.leafUuid);
          const repeated = leafNote?.explicit === true && leafNote.uuid === uuid;
          if (!repeated) leafNote = { index: row.index, uuid, explicit: record.explicit === true };
        }
        if (row.type === FORK_RECORD && record.v === 1) {
          const tokens = asCount(record.tokens);
          const prefixTokens = asCount(record.prefixTokens);
          forkNote = { index: row.index, sourceId: asString(record.sourceId) ?? "", tokens, prefixTokens };
        }
      }
      if (!hasKnownRecord && hasStrangeLine && line.number >= GIVE_UP_LINES) throw notATranscript(file);
    });

    if (!hasKnownRecord && hasStrangeLine) throw notATranscript(file);
    return {
      file,
      sizeBytes,
      rows,
      boundaries: rows.filter(({ kind }) => kind === "boundary"),
      title: titles.title,
      cwd: titles.clues.cwd,
      prefix: prefixes.prefix,
      leafNote,
      forkNote,
      summaries: summaries.found,
      summaryEvidence: summaries.evidence,
      warnings,
    };
  });
}
