// Mends a session's history before a fork of it is planned. Two things need that:
//
// - lagan 0.1 replaced tool inputs by pointers, and whole rounds by an index. A model imitates those, so the inputs and
//   the rounds are put back from the store. core/cut/unfold.ts plans this "unfolding", and here it becomes rows.
// - The client can clear old results, and a log that one of them carried goes with it. A note at the end then tells the
//   model how to recall those logs, and the fork makes no new ones, which would be cleared in their turn.
//
// The result is a second `Session`, which the cut is planned on and the fork is written from. Its new rows exist only in
// memory: they come after the transcript's own in `rows`, and carry their bytes in `made`. The source is not changed.
import { toLatin1Bytes } from "../../../base/json-spans.ts";
import { asObject, asString, valueAt, type JsonObject } from "../../../base/json.ts";
import {
  assembleConversation,
  originalBlock,
  sumTokens,
  type Block,
} from "../../../core/conversation/conversation.ts";
import { REMINDER_TAG } from "../../../core/conversation/reminders.ts";
import { estimateTokens } from "../../../core/conversation/weights.ts";
import { clearedLogPointer, clearedLogsNote, findClearedResults } from "../../../core/cut/cleared.ts";
import type { CutOptions, RecallAdvice } from "../../../core/cut/cut.ts";
import { hasOldCuts } from "../../../core/cut/old-cuts.ts";
import { contentOfRound, type RestoredRound, type Unfolding } from "../../../core/cut/unfold.ts";
import type { EarlierCuts } from "../../../store/content/earlier-cuts.ts";
import type { Restored } from "../../forking.ts";
import { contentParts } from "../../passages.ts";
import { withRowBytes, type RowBytes } from "../transcript/row-bytes.ts";
import { RowReader, type Row } from "../transcript/rows.ts";
import { collectChain, type Session } from "../transcript/session.ts";
import { unfoldChain } from "../transcript/unfolding.ts";
import { hashToUuid } from "./places.ts";

export interface RestoredSession extends Restored {
  /** Its chain's `firstBreak` is the first row that differs from the source's. */
  readonly session: Session;
  readonly addedTokens: number;
}

/** Makes rows that come after all of the transcript's own. */
class RowMaker {
  readonly rows: Row[];
  readonly #session: Session;
  readonly #reader = new RowReader();

  constructor(session: Session) {
    this.#session = session;
    this.rows = [...session.transcript.rows];
  }

  /** `near` is the source's row beside which it will stand. It takes that row's line number, for messages. */
  add(value: JsonObject, near: Row): Row {
    const made = toLatin1Bytes(JSON.stringify(value));
    const record = { value, offset: 0, length: made.length, copy: undefined };
    this.rows.push({ ...this.#reader.read(record, near.line, this.rows.length), made });
    return this.rows.at(-1)!;
  }

  /** Its uuid is a hash of `seed`, since the same trim must give the same file. The writer links it to its parent. */
  message(seed: string, near: Row, message: JsonObject, fields: JsonObject = {}): Row {
    const { id: sessionId, transcript } = this.#session;
    const timestamp = Number.isNaN(near.at) ? undefined : new Date(near.at).toISOString();
    const about = { uuid: hashToUuid(seed), timestamp, sessionId, cwd: transcript.cwd };
    const record = { parentUuid: null, isSidechain: false, type: message.role, message, ...about, ...fields };
    return this.add(record, near);
  }

  /** A response and its results, with one row for each block, as the client writes them. */
  round(round: RestoredRound, near: Row): Row[] {
    const { response, results } = contentOfRound(round);
    const { id } = round;
    const model =
      near.response?.model ?? this.#session.branch.rows.find((row) => row.response)?.response?.model;
    const usage = { input_tokens: 0, output_tokens: 0 };
    const message = { id, type: "message", role: "assistant", model, stop_reason: "tool_use", usage };
    return [
      ...response.map((part, i) => this.message(`${id} ${i}`, near, { ...message, content: [part] })),
      ...results.map((part, i) => this.message(`${id} result ${i}`, near, { role: "user", content: [part] })),
    ];
  }
}

/** The chain as the unfolding lays it out: with its rounds put in, its indexes left out, and the calls' inputs whole. */
function applyUnfolding(rows: readonly Row[], unfolding: Unfolding, maker: RowMaker, bytes: RowBytes): Row[] {
  const byUuid = new Map(rows.map((row) => [row.uuid, row]));
  const inputs = new Map<unknown, JsonObject>(unfolding.inputs.map(({ id, input }) => [id, input]));
  let near = rows[0]!;
  return unfolding.rows.flatMap((placed) => {
    if (placed.kind === "round") return maker.round(placed, near);
    near = byUuid.get(placed.key)!;
    if (placed.kind === "goes") return [];
    if (!near.blocks.some(({ kind, call }) => kind === "call" && inputs.has(call!.id))) return near;
    const record = bytes.parse(near);
    const message = asObject(record.message)!;
    const content = contentParts(message.content).map((part) =>
      inputs.has(part.id) ? { ...part, input: inputs.get(part.id) } : part,
    );
    return { ...maker.add({ ...record, message: { ...message, content } }, near), response: near.response };
  });
}

/**
 * The session with `rows` as its chain, and `all` as its transcript's rows. Old blocks keep their weights. The bills say
 * nothing of new ones, which are estimated.
 */
function withChain(session: Session, rows: readonly Row[], all: readonly Row[]): Session {
  const { branch, conversation } = session;
  const { model } = conversation;
  const transcript = { ...session.transcript, rows: all };
  const assembled = assembleConversation({
    ...collectChain({ ...branch, rows }, transcript, () => model),
    model,
  });
  const old = new Set(conversation.blocks);
  for (const block of assembled.conversation.blocks)
    block.tokens = old.has(originalBlock(block)) ? originalBlock(block).tokens : estimateTokens(block, model);
  // Assembling copies each block, and the cut's edits will name the copies, so the chain's rows must hold those.
  const copies = new Map(
    [...assembled.conversation.blocks, ...assembled.orphans].map((block) => [block.origin, block]),
  );
  const chain = rows.map((row) => ({ ...row, blocks: row.blocks.map((block) => copies.get(block)!) }));
  const firstBreak = chain.find((_, i) => rows[i] !== branch.rows[i] || rows[i] === branch.firstBreak);
  return { ...session, ...assembled, transcript, branch: { ...branch, rows: chain, firstBreak } };
}

/** Undefined if the session can be cut as it stands. `earlier` is what the ledger and the store hold of its past cuts. */
export function restoreSession(
  session: Session,
  options: CutOptions,
  advice: RecallAdvice,
  earlier: EarlierCuts,
): RestoredSession | undefined {
  const { transcript, branch, conversation } = session;
  const { blocks } = conversation;
  const isSummarised = branch.rows[0]?.kind === "boundary";
  // A cleared result is a stub. Few sessions have any of these, and the others need no text read.
  const hasStub = blocks.some(({ kind, form }) => kind === "result" && form === "stub");
  if (!isSummarised && !hasStub && !hasOldCuts(blocks, true)) return undefined;
  return withRowBytes(transcript.file, (bytes) => {
    const readText = ({ source, path }: Block): string =>
      asString(valueAt(bytes.parse(transcript.rows[source]!), path)) ?? "";
    const cleared = findClearedResults(blocks, readText);
    const logByCall = new Map(cleared.length > 0 ? earlier.listLogs(session.id).carriers : []);
    const lostLogs = cleared.flatMap(({ toolUseId }) => logByCall.get(toolUseId!) ?? []);
    // A summary takes the cleared results away, and then only the ledger knows.
    const logsCleared = lostLogs.length > 0 || (isSummarised && earlier.listLogs(session.id).cleared);
    // An index is undone only if the new cut can fold its rounds again.
    const folds = options.fold !== undefined && !logsCleared;
    const unfolding = hasOldCuts(blocks, folds) ? unfoldChain(transcript, branch, earlier, folds) : undefined;
    if (!unfolding && !logsCleared) return undefined;

    const maker = new RowMaker(session);
    const rows = unfolding ? applyUnfolding(branch.rows, unfolding, maker, bytes) : [...branch.rows];
    const notes = lostLogs.length > 0 ? blocks.filter(({ kind }) => kind === "injected").map(readText) : [];
    const untold = lostLogs.filter((id) => !notes.some((note) => note.includes(clearedLogPointer(id))));
    if (untold.length > 0) {
      const content = `${REMINDER_TAG}\n${clearedLogsNote(untold, advice)}\n</system-reminder>`;
      rows.push(maker.message(content, rows.at(-1)!, { role: "user", content }, { isMeta: true }));
    }
    const restored = withChain(session, rows, maker.rows);
    return {
      session: restored,
      addedTokens: sumTokens(restored.conversation.blocks) - sumTokens(blocks),
      blocks: restored.conversation.blocks,
      changes: unfolding !== undefined || untold.length > 0,
      unfolded: unfolding,
      logsCleared,
    };
  });
}
