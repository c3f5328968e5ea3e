// The session that a fork is planned on when its history must be mended first: with what lagan 0.1 cut put back,
// and with a note for the logs that the client has cleared. The new rows exist only in memory.
import { rawOf } from "../../../base/json-spans.ts";
import { asArray, asObject, asString, valueAt, type JsonObject } from "../../../base/json.ts";
import { assemble, originOf, sumTokens, type Block } from "../../../core/conversation/conversation.ts";
import { REMINDER_TAG } from "../../../core/conversation/reminders.ts";
import { unanchoredTokens } from "../../../core/conversation/weights.ts";
import { clearedLogPointer, clearedLogsNote, clearedResults } from "../../../core/cut/cleared.ts";
import type { CutOptions, RecallAdvice } from "../../../core/cut/cut.ts";
import { hasOldCuts } from "../../../core/cut/old-cuts.ts";
import { contentOfRound, type Round, type Unfolding } from "../../../core/cut/unfold.ts";
import type { EarlierCuts } from "../../../store/content/earlier-cuts.ts";
import { digestOf } from "../../../system/content.ts";
import { withFile } from "../../../system/files.ts";
import type { Restored } from "../../forking.ts";
import { RowBytes } from "../transcript/row-bytes.ts";
import { RowReader, type Row } from "../transcript/rows.ts";
import { unweighed, weighedChain, type Session } from "../transcript/session.ts";
import { recordOf, unfoldChain } from "../transcript/unfolding.ts";

export interface RestoredSession extends Restored {
  /** Its `firstBreak` is the first row that differs. */
  readonly session: Session;
  readonly addedTokens: number;
}

/** The same trim must give the same file, so nothing here is random. */
const uuidFrom = (seed: string): string =>
  digestOf(Buffer.from(seed)).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");

/** Makes rows that come after all of the transcript's own. */
class RowMaker {
  readonly rows: Row[];
  readonly #session: Session;
  readonly #reader = new RowReader();

  constructor(session: Session) {
    this.#session = session;
    this.rows = [...session.transcript.rows];
  }

  /** The row takes its line from `near`. */
  add(value: JsonObject, near: Row): Row {
    const made = rawOf(JSON.stringify(value));
    const record = { value, offset: 0, length: made.length, copy: undefined };
    this.rows.push({ ...this.#reader.read(record, near.line, this.rows.length), made });
    return this.rows.at(-1)!;
  }

  message(seed: string, near: Row, message: JsonObject, fields: JsonObject = {}): Row {
    const { id: sessionId, transcript } = this.#session;
    const timestamp = Number.isNaN(near.at) ? undefined : new Date(near.at).toISOString();
    const about = { uuid: uuidFrom(seed), timestamp, sessionId, cwd: transcript.cwd };
    return this.add(
      { parentUuid: null, isSidechain: false, type: message.role, message, ...about, ...fields },
      near,
    );
  }

  /** One row for each block, as the client writes them. */
  round(round: Round, near: Row): Row[] {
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

function unfoldedRows(rows: readonly Row[], unfolding: Unfolding, maker: RowMaker, bytes: RowBytes): Row[] {
  const byUuid = new Map(rows.map((row) => [row.uuid, row]));
  const inputs = new Map<unknown, JsonObject>(unfolding.inputs.map(({ id, input }) => [id, input]));
  let near = rows[0]!;
  return unfolding.rows.flatMap((placed) => {
    if (placed.kind === "round") return maker.round(placed, near);
    near = byUuid.get(placed.key)!;
    if (placed.kind === "goes") return [];
    if (!near.blocks.some(({ kind, call }) => kind === "call" && inputs.has(call!.id))) return near;
    const record = asObject(recordOf(near, bytes))!;
    const message = asObject(record.message)!;
    const content = asArray(message.content).map((part) => {
      const input = inputs.get(asObject(part)?.id);
      return input ? { ...asObject(part), input } : part;
    });
    const row = maker.add({ ...record, message: { ...message, content } }, near);
    return { ...row, response: near.response };
  });
}

/** The logs that the client has cleared, each with the result that carried it. */
function clearedLogs(
  { id, conversation }: Session,
  earlier: EarlierCuts,
  textOf: (block: Block) => string,
): Map<Block, string> {
  const cleared = clearedResults(conversation.blocks, textOf);
  const logs = new Map(cleared.length > 0 ? earlier.logsOf(id).carriers : []);
  return new Map(
    cleared.flatMap((block) => (logs.has(block.toolUseId!) ? [[block, logs.get(block.toolUseId!)!]] : [])),
  );
}

/** Old blocks keep their weights. The bills say nothing of new ones, which are estimated. */
function sessionWith(session: Session, rows: readonly Row[], all: readonly Row[]): Session {
  const { model } = session.conversation;
  const transcript = { ...session.transcript, rows: all };
  const chain = {
    ...session.branch,
    rows,
    firstBreak: rows.find((row, i) => row !== session.branch.rows[i] || row === session.branch.firstBreak),
  };
  const assembled = assemble({ ...unweighed(chain, transcript, () => model), model });
  const weighed = new Set(session.conversation.blocks);
  for (const block of assembled.conversation.blocks)
    block.tokens = weighed.has(originOf(block)) ? originOf(block).tokens : unanchoredTokens(block, model);
  return { ...session, ...assembled, transcript, branch: weighedChain(chain, assembled) };
}

/** Undefined if the session can be cut as it stands. */
export function restoreSession(
  session: Session,
  options: CutOptions,
  advice: RecallAdvice,
  earlier: EarlierCuts,
): RestoredSession | undefined {
  const { transcript, branch, conversation } = session;
  const { blocks } = conversation;
  const isSummarised = branch.rows[0]?.kind === "boundary";
  if (
    !isSummarised &&
    !hasOldCuts(blocks, true) &&
    !blocks.some(({ kind, form }) => kind === "result" && form === "stub")
  )
    return undefined;
  return withFile(transcript.file, (fd) => {
    const bytes = new RowBytes(transcript.file, fd);
    const textOf = ({ source, path }: Block): string =>
      asString(valueAt(recordOf(transcript.rows[source]!, bytes), path)) ?? "";
    const cleared = clearedLogs(session, earlier, textOf);
    // A summary takes the cleared results away, and then only the ledger knows.
    const logsCleared = cleared.size > 0 || (isSummarised && earlier.logsOf(session.id).cleared);
    const folds = options.fold !== undefined && !logsCleared;
    const unfolding = hasOldCuts(blocks, folds) ? unfoldChain(transcript, branch, earlier, folds) : undefined;
    if (!unfolding && !logsCleared) return undefined;

    const maker = new RowMaker(session);
    const rows = unfolding ? unfoldedRows(branch.rows, unfolding, maker, bytes) : [...branch.rows];
    const notes = cleared.size > 0 ? blocks.filter(({ kind }) => kind === "injected").map(textOf) : [];
    const untold = [...cleared.values()].filter(
      (id) => !notes.some((note) => note.includes(clearedLogPointer(id))),
    );
    if (untold.length > 0) {
      const content = `${REMINDER_TAG}\n${clearedLogsNote(untold, advice)}\n</system-reminder>`;
      rows.push(maker.message(content, rows.at(-1)!, { role: "user", content }, { isMeta: true }));
    }
    const restored = sessionWith(session, rows, maker.rows);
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
