// Reads a rollout, which is Codex's file of one session (a "thread"), as a `Translated` session: the form in which
// lagan's core takes other clients' sessions (session.ts). A `Native` is an object as Codex wrote it.
//
// Each line is a record, `{ timestamp, type, payload }`. One pass takes them in order, by their type:
//
//   session_meta         the first line: the thread's id and folder, and any earlier history that it goes on from
//   turn_context         the model, effort and folder from here on
//   response_item        a message, tool call, result or some reasoning, which becomes pieces (items.ts)
//   compacted            a summary has replaced the history, so a new era begins
//   token_usage_record   a request's bill (its tokens). Older versions have only the event `token_count` (usage.ts).
//   event_msg            mostly a copy of an item for the screen, which is never sent. `#seeEvent` has the exceptions.
//
// A piece is one text, image, call or result, in the core's terms. An era is what the model is sent between two
// summaries.
//
// No item names its response or its request. So the model's items in a row count as one response, and the next bill is
// taken to be theirs.
//
// A file can hold less than its thread's history, or more. A fork, or a thread in which the user went back to an
// earlier prompt, only names the file that has its beginning, and that file is read first. A subagent, or a fork
// by an older Codex, opens with a copy of its parent's records. Records of another thread are part of the conversation,
// but are not this one's own: they add nothing to its bill, and their time is 0.
//
// Two options let `#shortcut` spare most lines from being parsed (abridged.ts). A `skim`, for reports of cost, wants the
// requests and no pieces. A search passes `least`, the worst hit that it could still show, and wants none below that.
import { asCount, asString, valueAt } from "../../base/json.ts";
import { headline } from "../../base/text.ts";
import { parseEpochMs } from "../../base/time.ts";
import { Warnings } from "../../base/warnings.ts";
import { readWhole } from "../../system/files.ts";
import { contentText } from "../passages.ts";
import { textPart } from "../translated/parts.ts";
import {
  asNative,
  asNatives,
  parseSourceNote,
  SUMMARY,
  type MessagePiece,
  type ModelResponse,
  type Native,
  type PieceEra,
  type ReadOptions,
  type Translated,
} from "../translated/session.ts";
import { eachRecord, warnUnknown, type Shortcut } from "../translated/records.ts";
import { parseHead, peekRole, parseTokenCount, withoutInstructions, skipIfOutranked } from "./abridged.ts";
import { spellCopy, spellFork } from "./copies.ts";
import { parseAgent, rolloutId, rolloutsAround, threadId, readUnpacked } from "./files.ts";
import { isFromModel, translateItem } from "./items.ts";
import { readThreadName, stripPreamble } from "./names.ts";
import { RolloutBills, type RequestFacts } from "./usage.ts";

/** Types of record that are neither sent nor billed. */
const PASSED_OVER =
  /^(?:world_state|inter_agent_communication\w*|retained_context|security_risk_score|realtime_item)$/;
/** The events that are read, apart from `token_count`. */
const EVENTS = new Set(["task_started", "thread_settings_applied", "thread_rolled_back"]);
/** Each time that the user goes back adds an earlier file. The limit ends the walk if files name each other. */
const MOST_EARLIER_FILES = 500;
const TITLE_CHARS = 120;

class RolloutReader {
  // What is being read.
  readonly #file: string;
  readonly #options: ReadOptions;
  readonly #threadId: string;
  /** The file at hand: `#file`, an earlier one of the same thread, or one of the thread that it was forked from. */
  #current: { readonly id: string; readonly isOfThread: boolean };
  #earlierFilesRead = 0;
  /** Every rollout in the same Codex home, listed when an earlier file is first needed. */
  #neighbours: string[] | undefined;
  /** True within an older fork's opening copy of its parent's records, which has their usage too. */
  #isCopy = false;
  /** A subagent's records whose running number, `ordinal`, is lower than this are its parent's. */
  #firstOwnOrdinal = 0;

  // What has been found.
  readonly #bills = new RolloutBills();
  /** Kept for writing a copy or a fork. A piece's `line` counts these, since they can come from several files. */
  readonly #records: Native[] = [];
  readonly #pieces: MessagePiece[] = [];
  readonly #eras: PieceEra[] = [{ pieces: [], kept: 0 }];
  readonly #warnings: Warnings;
  /** The payload of `#file`'s own `session_meta`. */
  #meta: Native | undefined;
  /** What lagan noted in the thread's first file, if the thread is a fork of lagan's. */
  #forkNote: unknown;
  #firstPrompt = "";
  #activeAt = 0;

  // The settings in force.
  #model = "";
  #windowTokens: number | undefined;
  /** The service tier, such as "priority", which changes the price. */
  #tier: unknown;
  #effort: string | undefined;
  #folder: string | undefined;

  // The request under way.
  /** The response whose bill has not come yet. */
  #response: ModelResponse | undefined;
  /** When the model was last given something to answer. */
  #askedAt = 0;
  /** What `#askedAt` was at the response's first item, since a result can be written before the bill. 0 until then. */
  #startedAt = 0;
  /** The model has been given nothing since the last bill. */
  #isAnswered = false;
  /** No item of the model's came before the last bill. */
  #lastBillHadNoItems = false;

  constructor(file: string, options: ReadOptions) {
    this.#file = file;
    this.#options = options;
    this.#threadId = threadId(file);
    this.#current = { id: rolloutId(file), isOfThread: true };
    this.#warnings = new Warnings(file);
  }

  read(): Translated {
    const file = this.#file;
    const options = { ...this.#options, bytes: this.#options.bytes ?? readUnpacked(file) };
    eachRecord(file, options, this.#warnings, (record, line) => this.#see(record, line), this.#shortcut);
    if (!this.#meta) this.#warnings.add(1, "the rollout does not say what session it is");
    const meta = this.#meta ?? {};
    const name = readThreadName(file)?.title || asString(valueAt(this.#forkNote, ["title"]));
    return {
      file,
      id: this.#threadId || (asString(meta.id) ?? ""),
      agent: parseAgent(meta),
      project: asString(meta.cwd) ?? "",
      note: parseSourceNote(this.#forkNote),
      title: headline(name ?? asString(meta.agent_path) ?? this.#firstPrompt, TITLE_CHARS),
      model: this.#model,
      activeAt: this.#activeAt || parseEpochMs(meta.timestamp) || 0,
      windowTokens: this.#windowTokens,
      provider: asString(meta.model_provider),
      requests: this.#bills.requests,
      readings: () => this.#bills.readings(),
      pieces: this.#pieces,
      eras: this.#eras,
      warnings: this.#warnings.list(),
      copyBefore: (prompt) => spellCopy(this.#records, prompt?.line),
      forkBytes: (fork) => spellFork(this.#records, fork, name),
    };
  }

  /**
   * Gives "skip", or a smaller record to take in the line's place, or undefined to have the line parsed. A skim needs no
   * item's text, only who spoke and when, and the start of the item's line tells that.
   */
  readonly #shortcut: Shortcut = ({ bytes }) => {
    const { least, skim } = this.#options;
    if (least) return skipIfOutranked(bytes, least);
    const head = skim && parseHead(bytes);
    if (!head) return undefined;
    const { type, kind } = head;
    if (kind === "token_count") return parseTokenCount(bytes, head);
    if (type === "event_msg") return EVENTS.has(kind) ? withoutInstructions(bytes) : "skip";
    if (type === "session_meta" || type === "turn_context") return withoutInstructions(bytes);
    if (type !== "response_item") return PASSED_OVER.test(type) ? "skip" : undefined;
    const role = kind === "message" ? peekRole(bytes) : undefined;
    if (kind === "reasoning" || kind.endsWith("_call") || role === "assistant") {
      this.#noteResponse();
      return "skip";
    }
    // Messages are parsed until the first prompt is found, for the title. So is an item of an unknown kind, for its
    // warning.
    const mayBeTitle = this.#firstPrompt === "" && role !== "developer";
    const needsParsing = kind === "message" ? mayBeTitle : !kind.endsWith("_output");
    if (needsParsing) return undefined;
    this.#noteAsked(parseEpochMs(head.timestamp));
    return "skip";
  };

  /** The pieces that the model is sent at this point of the file. */
  get #window(): MessagePiece[] {
    return this.#eras.at(-1)!.pieces;
  }

  #see(record: Native, line: number): void {
    const { type, ordinal } = record;
    const payload = asNative(record.payload);
    // An older fork's copy of its parent has the parent's first line too.
    if (type === "session_meta" && this.#meta) return;
    if (!this.#options.skim) this.#records.push(record);
    if (type === "session_meta") {
      this.#meta = payload;
      return this.#beginFile(payload);
    }
    // The ids of threads and turns sort by time, so the copy ends at the first turn with a greater id than the fork's.
    if (payload.type === "task_started" && String(payload.turn_id) > String(this.#meta?.id))
      this.#isCopy = false;
    const isOwn = this.#current.isOfThread && !this.#isCopy && asCount(ordinal) >= this.#firstOwnOrdinal;
    const at = isOwn ? parseEpochMs(record.timestamp) || 0 : 0;
    this.#activeAt = Math.max(this.#activeAt, at);
    if (type === "response_item") {
      for (const piece of this.#readItem(payload, at, line)) {
        this.#pieces.push(piece);
        this.#window.push(piece);
      }
    } else if (type === "turn_context") {
      this.#folder = asString(payload.cwd) ?? this.#folder;
      this.#effort = asString(payload.effort);
      this.#model = asString(payload.model) ?? this.#model;
    } else if (type === "compacted") this.#beginEra(payload, at, line);
    else if (type === "token_usage_record") {
      if (isOwn) this.#endRequest(this.#bills.record(payload, this.#describeRequest(at, line)));
    } else if (payload.type === "token_count")
      this.#endRequest(this.#bills.event(payload, this.#describeRequest(at, line), isOwn));
    else if (type === "event_msg") this.#seeEvent(payload);
    else if (!PASSED_OVER.test(String(type))) warnUnknown(this.#warnings, line, "records", type);
  }

  #seeEvent(event: Native): void {
    if (event.type === "task_started") {
      this.#windowTokens = asCount(event.model_context_window) || undefined;
      this.#isAnswered = false;
      // The responses that a fork took over have no bill, which would have ended their request.
      this.#startedAt = 0;
    } else if (event.type === "thread_settings_applied")
      this.#tier = valueAt(event, ["thread_settings", "service_tier"]);
    else if (event.type === "thread_rolled_back") {
      // The user has taken back the last turns. They leave the window, but can still be searched.
      for (let turns = asCount(event.num_turns); turns > 0 && this.#window.length > 0; turns--) {
        const lastPrompt = this.#window.findLastIndex(({ opens }) => opens);
        this.#window.length = Math.max(0, lastPrompt);
      }
    }
  }

  /** Notes who spoke, and returns the item's pieces. A skim has none. */
  #readItem(item: Native, at: number, line: number): MessagePiece[] {
    const { skim } = this.#options;
    const contents = translateItem(item);
    if (!contents) warnUnknown(this.#warnings, line, "items", item.type);
    const isModelItem = isFromModel(item);
    // After a prompt or a result the model's next item begins a new response, even if no bill has ended the last one.
    if (isModelItem && !skim && !this.#window.at(-1)?.response) this.#response = undefined;
    if (isModelItem) this.#noteResponse();
    else this.#noteAsked(at);
    const prompt =
      contents?.filter(({ role, part }) => role.kind === "prompt" && part.type !== "tool_result") ?? [];
    const typed = prompt.length > 0 ? stripPreamble(contentText(prompt.map(({ part }) => part))) : undefined;
    if (typed !== undefined && at > 0) this.#firstPrompt ||= headline(typed, TITLE_CHARS);
    if (skim || !contents) return [];
    return contents.map((content) => ({
      ...content,
      message: item,
      response: isModelItem ? this.#response : undefined,
      opens: content === prompt[0],
      typed: content === prompt[0] ? typed : undefined,
      at,
      line: this.#records.length,
      folder: this.#folder,
    }));
  }

  #noteAsked(at: number): void {
    this.#askedAt = at || this.#askedAt;
    this.#isAnswered = false;
  }

  #noteResponse(): void {
    this.#response ??= { model: this.#model };
    this.#startedAt ||= this.#askedAt;
  }

  #describeRequest(endedAt: number, line: number): RequestFacts {
    return {
      id: `${this.#current.id} ${line}`,
      model: this.#model,
      startedAt: this.#startedAt || this.#askedAt || endedAt,
      endedAt,
      tier: this.#tier,
      effort: this.#effort,
      headless: this.#meta?.source === "exec",
    };
  }

  /** Gives the open response its bill. `request` is undefined if the record billed nothing new. */
  #endRequest(request: ModelResponse["request"]): void {
    if (!request) return;
    if (this.#response) this.#response.request = request;
    this.#lastBillHadNoItems = !this.#response;
    this.#response = undefined;
    this.#startedAt = 0;
    this.#isAnswered = true;
  }

  /** Takes a `compacted` record: `message` is the summary, and `history` all that the model is sent from now on. */
  #beginEra({ replacement_history: history, message }: Native, at: number, line: number): void {
    // Nothing marks the request that made the summary. Older versions record its bill with no item. Newer ones
    // record the summary as a reply, after which the model is given nothing before this record.
    const last = this.#bills.requests.at(-1);
    if (last && (this.#lastBillHadNoItems || (message && this.#isAnswered))) last.purpose = "compaction";
    const pieces = asNatives(history).flatMap((item) => this.#readItem(item, 0, line));
    const summary = { part: textPart(message), role: SUMMARY, at, line: this.#records.length };
    // The oldest versions record no history. They kept the prompts and added the summary.
    if (history === undefined) pieces.push(...this.#window.filter(({ opens }) => opens), summary);
    if (message) this.#pieces.push(summary);
    this.#eras.push({ pieces, kept: pieces.length, compactedAt: at });
    this.#response = undefined;
  }

  /** Takes the `session_meta` of the file at hand, having first read any history that this file goes on from. */
  #beginFile({
    history_base: base,
    forked_from_id,
    subagent_history_start_ordinal,
    cwd,
    lagan,
  }: Native): void {
    this.#readEarlierFile(asNative(base));
    this.#folder = asString(cwd);
    this.#isCopy = forked_from_id !== undefined && !base && subagent_history_start_ordinal === undefined;
    if (!this.#current.isOfThread) return;
    this.#firstOwnOrdinal ||= asCount(subagent_history_start_ordinal);
    this.#forkNote ??= lagan;
  }

  /** Reads the first `end` bytes of the rollout `id`, which may itself go on from another. */
  #readEarlierFile({ thread_id: id, end_byte_offset: end }: Native): void {
    const { skim } = this.#options;
    const later = this.#current;
    // A thread's first file has the thread's id. Any file before that is another thread's, which a skim does not need.
    if (typeof id !== "string" || (skim && later.id === this.#threadId)) return;
    this.#neighbours ??= rolloutsAround(this.#file);
    const file = this.#neighbours.find((each) => rolloutId(each) === id);
    if (!file || ++this.#earlierFilesRead > MOST_EARLIER_FILES)
      return this.#warnings.add(1, "the file that it goes on from is gone, and with it the earlier history");
    const bytes = (readUnpacked(file) ?? readWhole(file)).subarray(0, asCount(end));
    this.#current = { id, isOfThread: threadId(file) === this.#threadId };
    let hasBegun = false;
    const visit = (record: Native, line: number): void => {
      if (record.type !== "session_meta") return this.#see(record, line);
      if (!hasBegun) this.#beginFile(asNative(record.payload));
      hasBegun = true;
    };
    eachRecord(file, { bytes }, new Warnings(file), visit, this.#shortcut);
    this.#current = later;
    // The earlier file gets a skim of its own, which counts all its requests, even those after `end`. They must not
    // count here too: this skim read that file only for its settings and its running total of tokens.
    if (skim) this.#bills.forgetRequests();
  }
}

/** Reads one rollout and the history that it goes on from. A damaged line or an unknown record only adds a warning. */
export const readRollout = (file: string, options: ReadOptions = {}): Translated =>
  new RolloutReader(file, options).read();
