// A session's history as it happened. What lagan took out of it before, into pointers, logs or an earlier move, is read
// back from the store, so that a session can move any number of times and never holds one history inside another.
import { asObject, parseJson } from "../../base/json.ts";
import type { PastBlock } from "../../clients/forking.ts";
import { isShellReport } from "../../core/conversation/background.ts";
import { isMedia, type Block } from "../../core/conversation/conversation.ts";
import { describeCall } from "../../core/conversation/tools.ts";
import { readLog, readStoredLog, type Said, type Speaker } from "../../core/cut/log-text.ts";
import { OLD_INDEX_LABEL, findOldIndex, readListingId } from "../../core/cut/old-cuts.ts";
import { parseEnding } from "../../core/move/calls.ts";
import { parseFrame, readMovedWords } from "../../core/move/frame.ts";
import { followPointer, parseStoredRecord, followJoinedPointers } from "../../sessions/recall/call-text.ts";
import type { PackReader } from "../../store/content/packs.ts";
import type { Content } from "../../system/content.ts";

export interface PastCall {
  readonly kind: "call";
  readonly name: string;
  /** JSON. */
  readonly input: Content;
  readonly results: readonly Content[];
  readonly failed: boolean;
  /** Set if the result's text need not say it. */
  readonly exitCode: string | undefined;
  readonly line: number;
}

export interface PastAttachment {
  readonly kind: "attached";
  readonly label: string;
  readonly content: Content;
  readonly line: number;
}

/** One event of a session. `line` is where in the source file it is recorded. */
export type Happening = Said | PastCall | PastAttachment;

const REPORT = "task notification";
/** What the client added that is part of the work. Its instructions and reminders are its own, and stay behind. */
const CARRIED = new Set([
  REPORT,
  "command output",
  "command text",
  "attached file",
  "agents' messages",
  "extensions' messages",
]);
const SPEAKERS: Partial<Record<Block["kind"], Speaker>> = {
  prompt: "user",
  reply: "assistant",
  summary: "summary",
};

const isReadable = ({ form, chars, kind }: Block): boolean =>
  form !== "opaque" && (chars > 0 || (kind === "result" && form === "text"));

/** The parts of each call's result. Where an id is used again, the nearest call before the result counts. */
function resultsByCall(history: readonly PastBlock[]): Map<PastBlock, PastBlock[]> {
  const results = new Map<PastBlock, PastBlock[]>();
  const open = new Map<string | undefined, PastBlock[]>();
  for (const past of history) {
    const { kind, call, toolUseId } = past.block;
    if (kind === "result") open.get(toolUseId)?.push(past);
    if (kind !== "call") continue;
    results.set(past, []);
    open.set(call?.id, results.get(past)!);
  }
  return results;
}

export class PastReader {
  /** How many logs, histories and calls are named, and are no longer in the store. */
  missing = 0;
  readonly #packs: PackReader;

  constructor(packs: PackReader) {
    this.#packs = packs;
  }

  *read(history: readonly PastBlock[]): Generator<Happening> {
    const results = resultsByCall(history);
    for (const past of history) {
      const { block, line, content } = past;
      const by = SPEAKERS[block.kind];
      if (block.kind === "call") yield this.#call(past, results.get(past)!);
      else if (!isReadable(block)) continue;
      else if (block.kind === "log") yield* this.#log(content().bytes.toString(), line);
      else if (by && isMedia(block)) yield { kind: "attached", label: "pasted", content: content(), line };
      else if (by) yield* this.#words(by, content().bytes.toString(), line);
      else if (block.kind === "injected") yield* this.#note(past);
    }
  }

  #call({ block, content, line }: PastBlock, parts: readonly PastBlock[]): PastCall {
    const { name: tool, subject } = block.call!;
    const [first] = parts;
    const own = parts.filter((part) => isReadable(part.block)).map((part) => part.content());
    // A result that only loaded a tool has no text.
    if (first && own.length === 0) own.push({ kind: "text", bytes: Buffer.alloc(0) });
    return {
      kind: "call",
      name: tool,
      input: content(),
      results: own.flatMap((part) => this.#uncut(part, { tool, subject })),
      failed: first?.block.outcome === "error",
      exitCode: first?.block.facts?.exitCode,
      line: first?.line ?? line,
    };
  }

  /** A part of a result, with what was cut from it in place of any pointers. */
  #uncut(part: Content, call: { tool: string; subject: string }): Content[] {
    return followJoinedPointers(this.#packs, followPointer(this.#packs, { id: "", ...part }, call), call);
  }

  *#note({ block: { label }, content, line }: PastBlock): Generator<Happening> {
    if (label === OLD_INDEX_LABEL) {
      const listing = this.#packs.find(readListingId(findOldIndex(content().bytes.toString())!));
      if (listing) yield { kind: "attached", label: "the list of older calls", content: listing, line };
    }
    if (!CARRIED.has(label)) return;
    const whole = followPointer(this.#packs, { id: "", ...content() });
    if (!whole.bytes.subarray(0, 40).includes("<local-command-caveat>"))
      yield { kind: "attached", label, content: whole, line };
  }

  /** An earlier move's history is read from the store. If it is gone there, its words are still in the text. */
  #words(by: Speaker, text: string, line: number): Happening[] {
    const frame = by === "summary" ? parseFrame(text) : undefined;
    if (!frame) return text.trim() === "" ? [] : [{ kind: "words", by, text }];
    return (
      this.#stored(frame.id, line) ??
      readMovedWords(text, frame).map((words) => ({ kind: "words", ...words }))
    );
  }

  #log(log: string, line: number): Happening[] {
    const { id, said } = readLog(log);
    return this.#stored(id, line) ?? said.map((text) => ({ kind: "words", by: "assistant", text }));
  }

  #find(id: string): Content | undefined {
    const content = this.#packs.find(id);
    if (!content) this.missing++;
    return content;
  }

  /** All that a stored log or history tells. Undefined if it is gone. */
  #stored(id: string, line: number): Happening[] | undefined {
    const stored = this.#find(id);
    if (!stored) return undefined;
    let repeatedWords = 0;
    return readStoredLog(stored.bytes.toString()).flatMap((entry): Happening[] => {
      if (entry.kind === "words") return repeatedWords-- > 0 ? [] : [entry];
      if (entry.kind === "call") return this.#recorded(entry.id, entry.text, line);
      if (entry.kind === "attached") {
        const content = this.#find(entry.id);
        return content ? [{ kind: "attached", label: entry.text.split(", ")[0]!, content, line }] : [];
      }
      // An earlier log is named, and then its text follows. Only its own stored copy has the whole ids of its calls.
      const earlier = this.#stored(entry.id, line) ?? [];
      repeatedWords = earlier.filter(({ kind }) => kind === "words").length;
      return earlier;
    });
  }

  /** The call that a record tells of, and the reports that came with it. `text` is its line in the log. */
  #recorded(id: string, text: string, line: number): Happening[] {
    const stored = this.#find(id);
    const record = stored && parseStoredRecord(stored);
    const input = record?.input === undefined ? undefined : this.#find(record.input);
    if (!record || !input) return [];
    const fields = asObject(parseJson(input.bytes.toString())) ?? {};
    const results = record.results.flatMap((each) => this.#find(each) ?? []);
    const reports = record.notes
      .flatMap((each) => this.#packs.find(each) ?? [])
      .map((note) => followPointer(this.#packs, { id: "", ...note }))
      .filter(({ bytes }) => bytes.includes("<task-notification>") || isShellReport(bytes.toString()));
    return [
      {
        kind: "call",
        name: record.tool,
        input,
        results: results.flatMap((part) => this.#uncut(part, record)),
        ...parseEnding(text, describeCall("", record.tool, fields), fields),
        line,
      },
      ...reports.map((content): PastAttachment => ({ kind: "attached", label: REPORT, content, line })),
    ];
  }
}
