// Reads one of Codex's rollouts as a `Translated`.
import { asCount, asString, valueAt } from "../../base/json.ts";
import { headline } from "../../base/text.ts";
import { timeOf } from "../../base/time.ts";
import { Warnings } from "../../base/warnings.ts";
import { readWhole } from "../../system/files.ts";
import type { Line } from "../../system/lines.ts";
import {
  forkNoteIn,
  nativeOf,
  nativesIn,
  SUMMARY,
  textPart,
  type Translated,
  type Native,
  type Piece,
  type ReadOptions,
  type Response,
  type Stretch,
} from "../translated/session.ts";
import { eachRecord } from "../translated/records.ts";
import { textIn, type Least } from "../passages.ts";
import { headOf, roleOn, tokenCountOn, withoutInstructions, withoutLesser } from "./abridged.ts";
import { copyOf, forkOf } from "./copies.ts";
import { agentIn, rolloutId, rolloutsAround, threadId, unpacked } from "./files.ts";
import { isFromModel, piecesOf } from "./items.ts";
import { nameOf, typedIn } from "./names.ts";
import { Accounts } from "./usage.ts";

/** Records that are neither sent nor billed. */
const PASSED_OVER =
  /^(?:world_state|inter_agent_communication\w*|retained_context|security_risk_score|realtime_item)$/;
const EVENTS = new Set(["task_started", "thread_settings_applied", "thread_rolled_back"]);
/** Each edited prompt adds one. The limit is for files that name each other. */
const MOST_ANCESTORS = 500;

class Rollout {
  readonly accounts = new Accounts();
  readonly records: Native[] = [];
  readonly pieces: Piece[] = [];
  readonly stretches: Stretch[] = [{ pieces: [], kept: 0 }];
  readonly warnings: Warnings;
  /** As the file's name has it. */
  readonly id: string;
  meta: Native | undefined;
  title = "";
  model = "";
  activeAt = 0;
  windowTokens: number | undefined;
  readonly #file: string;
  readonly #skim: boolean;
  readonly #least: Least | undefined;
  #tier: unknown;
  #effort: string | undefined;
  #folder: string | undefined;
  #response: Response | undefined;
  /** When the model was last given something to answer, and when the request under way began. */
  #askedAt = 0;
  #startedAt = 0;
  /** Nothing has been put to the model since its last response. */
  #replied = false;
  /** An older fork opens with a copy of its parent's records, usage and all. */
  #copying = false;
  /** A subagent's records before this one are its parent's. */
  #firstOwnOrdinal = 0;
  #ancestors = 0;
  #around: string[] | undefined;
  /** The file that is being read: this one, an earlier one of the same thread, or one of the thread it was forked from. */
  #part: { readonly id: string; readonly isOfThread: boolean };
  /** What lagan noted in the thread's first file, if it is a fork of lagan's. */
  lagan: unknown;

  constructor(file: string, skim: boolean, least: Least | undefined) {
    this.#least = least;
    [this.#file, this.id, this.#skim, this.warnings] = [file, threadId(file), skim, new Warnings(file)];
    this.#part = { id: rolloutId(file), isOfThread: true };
  }

  /** Most of a rollout's bytes are items and their display copies, which a bill does without. */
  readonly shortcut = ({ bytes }: Line): boolean | Native | undefined => {
    if (this.#least) return withoutLesser(bytes, this.#least);
    const head = this.#skim && headOf(bytes);
    if (!head) return false;
    const { type, kind } = head;
    if (kind === "token_count") return tokenCountOn(bytes, head);
    if (type === "event_msg") return !EVENTS.has(kind) || withoutInstructions(bytes);
    if (type === "session_meta" || type === "turn_context") return withoutInstructions(bytes);
    if (type !== "response_item") return PASSED_OVER.test(type);
    const role = kind === "message" ? roleOn(bytes) : undefined;
    if (kind === "reasoning" || kind.endsWith("_call") || role === "assistant") {
      this.#response ??= { model: this.model };
      this.#startedAt ||= this.#askedAt;
      return true;
    }
    // The title is the user's first message that is no note of the client's.
    if (kind === "message" ? this.title === "" && role !== "developer" : !kind.endsWith("_output"))
      return false;
    this.#asked(timeOf(head.timestamp));
    return true;
  };

  #asked(at: number): void {
    this.#askedAt = at || this.#askedAt;
    this.#replied = false;
  }

  #startTask({ model_context_window }: Native): void {
    this.windowTokens = asCount(model_context_window) || undefined;
    this.#replied = false;
    // The responses that a fork took over have no bill, which would have ended their request.
    this.#startedAt = 0;
  }

  #add(item: Native, at: number, line: number, into: Piece[][]): void {
    const made = piecesOf(item);
    if (!made)
      this.warnings.once(
        line,
        `lagan does not know items of the type "${headline(String(item.type), 40)}"; they are left as they are`,
      );
    const own = isFromModel(item);
    if (!own) this.#asked(at);
    if (own && (!this.#response || (!this.#skim && !this.stretches.at(-1)!.pieces.at(-1)?.response)))
      this.#response = { model: this.model };
    if (own) this.#startedAt ||= this.#askedAt;
    const first = made?.find(({ role, part }) => role.kind === "prompt" && part.type !== "tool_result");
    const typed =
      first && typedIn(textIn(made!.filter(({ role }) => role === first.role).map(({ part }) => part)));
    if (typed !== undefined && at > 0 && this.title === "") this.title = headline(typed, 120);
    for (const each of this.#skim ? [] : (made ?? [])) {
      const piece = {
        ...each,
        message: item,
        response: own ? this.#response : undefined,
        opens: each === first,
        typed: each === first ? typed : undefined,
        at,
        line: this.records.length,
        folder: this.#folder,
      };
      for (const list of into) list.push(piece);
    }
  }

  #compact({ replacement_history: history, message }: Native, at: number, line: number): void {
    const last = this.accounts.requests.at(-1);
    const pieces = [] as Piece[];
    // Newer versions record the summary as a reply, after which the model is asked nothing before this record.
    if (last && (!this.#answered.has(last) || (message && this.#replied))) last.purpose = "compaction";
    for (const item of nativesIn(history)) this.#add(item, 0, line, [pieces]);
    const summary = { part: textPart(message), role: SUMMARY, at, line: this.records.length };
    // Before it recorded the new history, the client kept the prompts and added the summary.
    if (history === undefined)
      pieces.push(...this.stretches.at(-1)!.pieces.filter(({ opens }) => opens), summary);
    if (message) this.pieces.push(summary);
    this.stretches.push({ pieces, kept: pieces.length, compactedAt: at });
    this.#response = undefined;
  }

  readonly #answered = new Set<object>();

  #bill(type: unknown, payload: Native, at: number, line: number, isOwn: boolean): void {
    const place = `${this.#part.id} ${line}`;
    const about = {
      model: this.model,
      startedAt: this.#startedAt || this.#askedAt || at,
      endedAt: at,
      tier: this.#tier,
      effort: this.#effort,
      headless: this.meta?.source === "exec",
      place,
    };
    const request =
      type === "event_msg"
        ? this.accounts.event(payload, about, isOwn)
        : isOwn && this.accounts.record(payload, about);
    if (!request) return;
    if (this.#response) this.#answered.add((this.#response.request = request));
    this.#response = undefined;
    this.#startedAt = 0;
    this.#replied = true;
  }

  /** Takes the `session_meta` of the file that is being read, and reads the history that it goes on from. */
  #begin(payload: Native): void {
    const { history_base: base, forked_from_id, subagent_history_start_ordinal, cwd, lagan } = payload;
    this.#inherit(base);
    this.#folder = asString(cwd);
    this.#copying = forked_from_id !== undefined && !base && subagent_history_start_ordinal === undefined;
    if (!this.#part.isOfThread) return;
    this.#firstOwnOrdinal ||= asCount(subagent_history_start_ordinal);
    this.lagan ??= lagan;
  }

  /** A newer fork copies nothing, nor does a thread that goes back. Each names the stretch of an earlier file. */
  #inherit(base: unknown): void {
    const { thread_id: id, end_byte_offset: end } = nativeOf(base);
    const later = this.#part;
    // A bill needs nothing from another thread.
    if (typeof id !== "string" || (this.#skim && later.id === this.id)) return;
    const file = (this.#around ??= rolloutsAround(this.#file)).find((each) => rolloutId(each) === id);
    if (!file || ++this.#ancestors > MOST_ANCESTORS)
      return this.warnings.add(1, "the file that it goes on from is gone, and with it the earlier history");
    const bytes = (unpacked(file) ?? readWhole(file)).subarray(0, asCount(end));
    this.#part = { id, isOfThread: threadId(file) === this.id };
    let hasBegun = false;
    const visit = (record: Native, line: number): void => {
      if (record.type !== "session_meta") return this.see(record, line);
      if (!hasBegun) this.#begin(nativeOf(record.payload));
      hasBegun = true;
    };
    eachRecord(file, { bytes }, new Warnings(file), visit, this.shortcut);
    this.#part = later;
    // A scan bills each file for its own requests, abandoned ones included.
    if (this.#skim) this.accounts.forgetRequests();
  }

  see(record: Native, line: number): void {
    const { type, ordinal } = record;
    const payload = nativeOf(record.payload);
    if (type === "session_meta" && this.meta) return;
    if (!this.#skim) this.records.push(record);
    if (type === "session_meta") return this.#begin((this.meta = payload));
    if (payload.type === "task_started" && String(payload.turn_id) > String(this.meta?.id))
      this.#copying = false;
    const isOwn = this.#part.isOfThread && !this.#copying && asCount(ordinal) >= this.#firstOwnOrdinal;
    const at = isOwn ? timeOf(record.timestamp) || 0 : 0;
    this.activeAt = Math.max(this.activeAt, at);
    const live = this.stretches.at(-1)!.pieces;
    if (type === "turn_context") {
      this.#folder = asString(payload.cwd) ?? this.#folder;
      this.#effort = asString(payload.effort);
    }
    if (type === "response_item") this.#add(payload, at, line, [this.pieces, live]);
    else if (type === "compacted") this.#compact(payload, at, line);
    else if (type === "turn_context") this.model = asString(payload.model) ?? this.model;
    else if (type === "token_usage_record" || payload.type === "token_count")
      this.#bill(type, payload, at, line, isOwn);
    else if (payload.type === "task_started") this.#startTask(payload);
    else if (payload.type === "thread_settings_applied")
      this.#tier = valueAt(payload, ["thread_settings", "service_tier"]);
    else if (payload.type === "thread_rolled_back")
      for (let left = asCount(payload.num_turns); left > 0 && live.length > 0; left--)
        live.length = Math.max(
          0,
          live.findLastIndex(({ opens }) => opens),
        );
    else if (type !== "event_msg" && !PASSED_OVER.test(String(type)))
      this.warnings.once(
        line,
        `lagan does not know records of the type "${headline(String(type), 40)}"; any usage in them is not counted`,
      );
  }
}

export function readRollout(
  file: string,
  { skim = false, least, bytes = unpacked(file) }: ReadOptions = {},
): Translated {
  const rollout = new Rollout(file, skim, least);
  eachRecord(
    file,
    { bytes, skim, least },
    rollout.warnings,
    (record, line) => rollout.see(record, line),
    rollout.shortcut,
  );
  const { meta, accounts, records, title, model, activeAt, windowTokens, pieces, stretches, warnings } =
    rollout;
  const name = nameOf(file)?.title || asString(valueAt(rollout.lagan, ["title"]));
  if (!meta) warnings.add(1, "the rollout does not say what session it is");
  return {
    file,
    id: rollout.id || (asString(meta?.id) ?? ""),
    agent: agentIn(meta ?? {}),
    project: asString(meta?.cwd) ?? "",
    note: forkNoteIn(rollout.lagan),
    title: headline(name ?? asString(meta?.agent_path) ?? title, 120),
    model,
    activeAt: activeAt || timeOf(meta?.timestamp) || 0,
    windowTokens,
    provider: asString(meta?.model_provider),
    requests: accounts.requests,
    readings: () => accounts.readings(),
    pieces,
    stretches,
    warnings: warnings.list(),
    copyBefore: (prompt) => copyOf(records, prompt?.line),
    forkBytes: (fork) => forkOf(records, fork, name),
  };
}
