// Writes a session's live branch as a new transcript. Each row is its original bytes with a few
// values spliced in, so whatever precedes the first cut reaches the API exactly as it did before.
import { randomUUID } from "node:crypto";
import { isMedia, type Block } from "../../../core/conversation/conversation.ts";
import { rawOf, type JsonBytes } from "../../../base/json-spans.ts";
import { withoutLoneSurrogates } from "../../../base/json-strings.ts";
import { MAX_DISPLAY_COPY_BYTES } from "../transcript/records.ts";
import type { RowBytes } from "../transcript/row-bytes.ts";
import { FORK_RECORD, type Row } from "../transcript/rows.ts";
import type { Session } from "../transcript/session.ts";

/** What makes a fork a session of its own. */
export interface Start {
  /** Its title. */
  readonly name: string;
  readonly cwd: string;
  /** A last message in the user's name; empty for none. */
  readonly closing: string;
}

export interface ForkEdits {
  readonly id: string;
  /** The pointer that replaces each cut block; undefined for a block that stays. Asked once a block, in order. */
  readonly pointerOf: (block: Block) => string | undefined;
  /** Thinking and orphaned results. */
  readonly dropped: ReadonlySet<Block>;
  readonly start: Start | undefined;
  /** Fields of the record that ends the fork. */
  readonly note: Readonly<Record<string, string | number>>;
}

/** The names, ties and permissions of the session that a branch came from, which may be a stranger's. */
const OF_THE_SOURCE =
  /^(?:custom-title|agent-name|worktree-state|bridge-session|pr-link|cost-state|permission-mode)$/;
const DISPLAY_COPY = ["toolUseResult"];
const ORPHAN_NOTE = "[lagan: a tool result whose call is not in this session was left out]";

const textPart = (text: string): string => JSON.stringify({ type: "text", text });

/** Old usage would make the client compact a small fork, and would count the bill twice. */
export function zeroUsage(json: JsonBytes): void {
  const usage = json.find(["message", "usage"]);
  if (usage)
    json.splice(
      usage,
      json.raw.slice(usage.start, usage.end).replace(/":\s*(?:-?\d[\d.eE+-]*|"\d+")/g, '":0'),
    );
}

/** An orphaned result can carry the user's words, which stay as plain text. */
const saysSomething = ({ kind, form, hold }: Block): boolean =>
  kind === "result" && form === "text" && hold === "always";

function editBlocks(json: JsonBytes, row: Row, edits: ForkEdits, opensFork: boolean): void {
  let cut = false;
  for (const block of row.blocks) {
    const pointer = edits.pointerOf(block);
    if (pointer !== undefined) {
      json.replace(block.path, isMedia(block) ? textPart(pointer) : JSON.stringify(pointer));
    } else if (edits.dropped.has(block)) {
      const part = block.path.slice(0, 3);
      const words = saysSomething(block) ? json.find(block.path) : undefined;
      const whole = words && json.find(part);
      if (words && whole)
        json.splice(whole, `{"type":"text","text":${json.raw.slice(words.start, words.end)}}`);
      // A conversation must open with the user's message.
      else if (opensFork && row.kind === "user") json.replace(part, textPart(ORPHAN_NOTE));
      else json.remove(part);
    }
    cut ||= pointer !== undefined || edits.dropped.has(block);
  }
  // Every branch would otherwise run its source's scheduled prompts, unasked and at a cost.
  if (edits.start && schedules(row)) json.remove(DISPLAY_COPY);
  else if (row.kind === "user" && !holdsState(row)) editDisplayCopy(json, row, cut);
}

const schedules = (row: Row): boolean =>
  row.blocks.some(({ call }) => call?.name === "CronCreate" || call?.name === "ScheduleWakeup");
const reportsOnAgent = (row: Row): boolean => row.blocks.some(({ call }) => call?.hold === "valued");
/** The client restores state, such as scheduled jobs, from the copies of these results. */
const holdsState = (row: Row): boolean =>
  row.blocks.some(({ call }) => call?.inputHold === "always" && call.hold === "always");

/** The client's second copy of a result is never sent. */
function editDisplayCopy(json: JsonBytes, row: Row, cut: boolean): void {
  const copy = json.find(DISPLAY_COPY);
  if (!copy || !(cut || row.copy || copy.end - copy.start > MAX_DISPLAY_COPY_BYTES)) return;
  // From a background agent's launch record the client learns, on resume, that the agent never finished.
  if (reportsOnAgent(row) && json.find([...DISPLAY_COPY, "isAsync"]))
    json.replace([...DISPLAY_COPY, "prompt"], '""');
  else json.remove(DISPLAY_COPY);
}

/** The last of each kind of metadata, and every record that lagan does not know, in file order. */
function looseRows({ transcript }: Session): Row[] {
  const last = new Map<string, Row>();
  for (const row of transcript.rows) if (row.kind === "metadata") last.set(row.type, row);
  last.delete(FORK_RECORD);
  return transcript.rows.filter((row) => row.kind === "unknown" || last.get(row.type) === row);
}

/** `write` gets each line's bytes as a Latin-1 string. */
export function writeFork(
  session: Session,
  source: RowBytes,
  edits: ForkEdits,
  write: (raw: string) => void,
): void {
  const id = JSON.stringify(edits.id);
  const { start } = edits;
  const add = (record: object): void =>
    write(withoutLoneSurrogates(rawOf(`${JSON.stringify({ ...record, sessionId: edits.id })}\n`)));
  const emit = (json: JsonBytes): void => {
    json.replace(["sessionId"], id);
    if (start) json.replace(["cwd"], JSON.stringify(start.cwd));
    if (start) json.remove(["permissionMode"]);
    // The client's resume picker leaves out sessions that a program started.
    if (start) json.replace(["entrypoint"], '"cli"');
    write(withoutLoneSurrogates(`${json.edited()}\n`));
  };

  // One straight chain, so that no reader has to recover parallel results or preserved messages.
  let parent: string | null = null;
  let opened = false;
  for (const row of session.branch.rows) {
    const opensFork: boolean = !opened && row.kind === "user";
    if (
      !opensFork &&
      row.blocks.length > 0 &&
      row.blocks.every((block) => edits.dropped.has(block) && !saysSomething(block))
    )
      continue;
    opened ||= row.kind === "user" || row.kind === "assistant";
    const json = source.read(
      row,
      row.kind === "user" && !reportsOnAgent(row) && !holdsState(row) ? row.copy : undefined,
    );
    const uuid = json.find(["uuid"]);
    if (!uuid) throw source.changed();
    if (parent !== row.parentUuid) {
      const link = JSON.stringify(parent);
      if (json.find(["parentUuid"])) json.replace(["parentUuid"], link);
      else json.splice({ start: uuid.end, end: uuid.end }, rawOf(`,"parentUuid":${link}`));
    }
    if (row.kind === "assistant") zeroUsage(json);
    if (row.preserved) {
      json.remove(["compactMetadata", "preservedSegment"]);
      json.remove(["compactMetadata", "preservedMessages"]);
    }
    editBlocks(json, row, edits, opensFork);
    emit(json);
    parent = row.uuid ?? null;
  }

  if (start?.closing) {
    const [parentUuid, uuid] = [parent, (parent = randomUUID())];
    const message = { role: "user", content: start.closing };
    add({
      parentUuid,
      isSidechain: false,
      type: "user",
      message,
      uuid,
      timestamp: new Date().toISOString(),
      cwd: start.cwd,
    });
  }

  for (const row of looseRows(session)) {
    if (start && OF_THE_SOURCE.test(row.type)) continue;
    const json = source.read(row);
    if (row.type === "last-prompt") json.replace(["leafUuid"], JSON.stringify(parent));
    emit(json);
  }
  if (start) add({ type: "custom-title", customTitle: start.name });
  write(rawOf(`${JSON.stringify({ type: FORK_RECORD, v: 1, sessionId: edits.id, ...edits.note })}\n`));
}
