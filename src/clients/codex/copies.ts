// Writes a rollout again, so that it stands alone: as a snapshot, or as a fork.
import { timeInUuid } from "../translated/forking.ts";
import { nativeOf, type Native, type NewFork } from "../translated/session.ts";
import { linesOf } from "../translated/spelling.ts";

const kindOf = ({ type, payload }: Native): unknown => (type === "event_msg" ? nativeOf(payload).type : type);

/** The parent's records are among these, so the links to it go. */
function standingAlone([first, ...rest]: readonly Native[], meta: Native): Buffer {
  const links = {
    history_base: undefined,
    forked_from_id: undefined,
    forked_from_ordinal_exclusive: undefined,
  };
  const records: Native[] = [
    { ...first, payload: { ...nativeOf(first?.payload), ...links, ...meta } },
    ...rest,
  ];
  return linesOf(
    records.map((record, ordinal) => (first?.ordinal === undefined ? record : { ...record, ordinal })),
  );
}

/** `prompt` is the number of the record to stop before, together with the rest of its turn. */
export function copyOf(records: readonly Native[], prompt: number | undefined): Buffer {
  const earlier = records.slice(0, prompt === undefined ? undefined : prompt - 1);
  const turn = earlier.findLastIndex((record) => kindOf(record) === "task_started");
  const isBare = !earlier
    .slice(turn)
    .some((record) => kindOf(record) === "token_count" || kindOf(record) === "task_complete");
  return standingAlone(prompt !== undefined && turn > 0 && isBare ? earlier.slice(0, turn) : earlier, {});
}

/** The events that repeat a folded round for the screen stay, since they are never sent. */
function withoutItems(record: Native, gone: NewFork["gone"]): Native[] {
  if (gone.has(record.payload)) return [];
  const payload = nativeOf(record.payload);
  if (!Array.isArray(payload.replacement_history)) return [record];
  const replacement_history = payload.replacement_history.filter((item) => !gone.has(item));
  return [{ ...record, payload: { ...payload, replacement_history } }];
}

export function forkOf(
  records: readonly Native[],
  { id, note, start, gone }: NewFork,
  name: string | undefined,
): Buffer {
  const timestamp = timeInUuid(id);
  const content = [{ type: "input_text", text: start?.closing }];
  const closing = start?.closing
    ? [{ timestamp, type: "response_item", payload: { type: "message", role: "user", content } }]
    : [];
  const unbilled = records.filter(
    (record) => kindOf(record) !== "token_count" && kindOf(record) !== "token_usage_record",
  );
  const meta = {
    id,
    session_id: id,
    timestamp,
    ...(start && { cwd: start.cwd }),
    lagan: { ...note, title: start?.name ?? name },
  };
  return standingAlone([...unbilled.flatMap((record) => withoutItems(record, gone)), ...closing], meta);
}
