// Writes a rollout again, so that it needs no earlier file: as a snapshot, or as a fork.
import { timeInUuid } from "../translated/dialect.ts";
import { asNative, type Native, type ForkSpec } from "../translated/session.ts";
import { spellLines } from "../translated/spelling.ts";
import { userItem } from "./items.ts";

const NO_LINKS = {
  history_base: undefined,
  forked_from_id: undefined,
  forked_from_ordinal_exclusive: undefined,
};

const recordKind = ({ type, payload }: Native): unknown =>
  type === "event_msg" ? asNative(payload).type : type;

/** The records include those of any earlier file, so the links to that go. `meta` is laid over the first record. */
function spellUnlinked([first, ...rest]: readonly Native[], meta?: Native): Buffer {
  const records = [{ ...first, payload: { ...asNative(first?.payload), ...NO_LINKS, ...meta } }, ...rest];
  const isNumbered = first?.ordinal !== undefined;
  return spellLines(isNumbered ? records.map((record, ordinal) => ({ ...record, ordinal })) : records);
}

/** `prompt` is the number of the record to stop before. The records that opened that prompt's turn go too. */
export function spellCopy(records: readonly Native[], prompt: number | undefined): Buffer {
  if (prompt === undefined) return spellUnlinked(records);
  const earlier = records.slice(0, prompt - 1);
  const kinds = earlier.map(recordKind);
  const turn = kinds.lastIndexOf("task_started");
  const isAnswered = kinds.includes("token_count", turn) || kinds.includes("task_complete", turn);
  return spellUnlinked(turn > 0 && !isAnswered ? earlier.slice(0, turn) : earlier);
}

/** The events that repeat a folded round for the screen stay, since they are never sent. */
function withoutItems(record: Native, gone: ForkSpec["gone"]): Native[] {
  if (gone.has(record.payload)) return [];
  const payload = asNative(record.payload);
  if (!Array.isArray(payload.replacement_history)) return [record];
  const replacement_history = payload.replacement_history.filter((item) => !gone.has(item));
  return [{ ...record, payload: { ...payload, replacement_history } }];
}

/** `name` is the source's, which Codex keeps in another file, so the fork carries it in lagan's note. */
export function spellFork(records: readonly Native[], fork: ForkSpec, name: string | undefined): Buffer {
  const { id, note, start, gone } = fork;
  const timestamp = timeInUuid(id);
  const kept = records
    .filter((record) => recordKind(record) !== "token_count" && recordKind(record) !== "token_usage_record")
    .flatMap((record) => withoutItems(record, gone));
  if (start?.closing) kept.push({ timestamp, type: "response_item", payload: userItem(start.closing) });
  const lagan = { ...note, title: start?.name ?? name };
  return spellUnlinked(kept, { id, session_id: id, timestamp, ...(start && { cwd: start.cwd }), lagan });
}
