// Writes the rows that a resumed session would send as a new transcript. Each is its original bytes with a few
// values spliced in, so whatever precedes the first cut reaches the API exactly as it did before.
import { isMadeDistinct } from "../../../core/billing/reply-ids.ts";
import { randomUUID } from "node:crypto";
import { type JsonBytes, rawOf } from "../../../base/json-spans.ts";
import { stringBytes, withoutLoneSurrogates } from "../../../base/json-strings.ts";
import { type Block, isMedia } from "../../../core/conversation/conversation.ts";
import { editedText, textOfBlock, type Edit } from "../../../core/cut/edits.ts";
import { type Content, contentOfMedia } from "../../../system/content.ts";
import type { BranchStart, ForkPlan, WriteRaw } from "../../forking.ts";
import { MAX_DISPLAY_COPY_BYTES } from "../transcript/records.ts";
import type { RowBytes } from "../transcript/row-bytes.ts";
import { FORK_RECORD, type Row } from "../transcript/rows.ts";
import type { Session } from "../transcript/session.ts";

interface NewFork {
  readonly id: string;
  readonly plan: ForkPlan;
  readonly edits: readonly Edit[];
  readonly start: BranchStart | undefined;
}

interface Edits extends Pick<NewFork, "start"> {
  readonly byBlock: ReadonlyMap<Block, Edit>;
  /** Results whose call is missing. They go too. */
  readonly orphans: ReadonlySet<Block>;
}

/** Records that a branch leaves out: its source's names, links and permissions, which may be a stranger's. */
const SOURCE_ONLY =
  /^(?:custom-title|agent-name|worktree-state|relocated|bridge-session|pr-link|cost-state|permission-mode)$/;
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
const holdsUserWords = (block: Block, { orphans }: Edits): boolean =>
  orphans.has(block) && block.form === "text" && block.hold === "always";

const isDropped = (block: Block, { byBlock, orphans }: Edits): boolean =>
  byBlock.get(block)?.kind === "remove" || orphans.has(block);

function writeText(json: JsonBytes, edit: Edit & { kind: "write" }): void {
  const { path } = edit.block;
  if (isMedia(edit.block)) return json.replace(path, textPart(editedText(edit, "")));
  const span = json.find(path);
  const old =
    span && json.raw[span.start] === '"' ? Buffer.from(json.raw.slice(span.start, span.end), "latin1") : '""';
  // An empty result need have no content at all.
  json.set(path, JSON.stringify(editedText(edit, String(JSON.parse(old.toString())))));
}

function editBlocks(json: JsonBytes, row: Row, edits: Edits, opensFork: boolean): void {
  let cut = false;
  for (const block of row.blocks) {
    const edit = edits.byBlock.get(block);
    if (edit?.kind === "write") writeText(json, edit);
    // An attachment goes only as a whole row.
    else if (isDropped(block, edits) && row.kind !== "note") {
      const part = block.path.slice(0, 3);
      const words = holdsUserWords(block, edits) ? json.find(block.path) : undefined;
      const whole = words && json.find(part);
      if (words && whole)
        json.splice(whole, `{"type":"text","text":${json.raw.slice(words.start, words.end)}}`);
      // A conversation must open with the user's message.
      else if (opensFork && row.kind === "user") json.replace(part, textPart(ORPHAN_NOTE));
      else json.remove(part);
    }
    cut ||= edit !== undefined || edits.orphans.has(block);
  }
  // Every branch would otherwise run its source's scheduled prompts, unasked and at a cost.
  if (edits.start && schedulesPrompt(row)) json.remove(DISPLAY_COPY);
  else if (row.kind === "user" && !holdsState(row)) editDisplayCopy(json, row, cut);
}

const schedulesPrompt = (row: Row): boolean =>
  row.blocks.some(({ call }) => call?.name === "CronCreate" || call?.name === "ScheduleWakeup");
const reportsOnAgent = (row: Row): boolean => row.blocks.some(({ call }) => call?.hold === "valued");
/** The client restores state, such as scheduled jobs, from the copies of these results. */
const holdsState = (row: Row): boolean =>
  row.blocks.some(({ call }) => call?.inputHold === "always" && call.hold === "always");

/** The client keeps a second copy of each result, for the screen. It is never sent, so a large or cut one goes. */
function editDisplayCopy(json: JsonBytes, row: Row, cut: boolean): void {
  const copy = json.find(DISPLAY_COPY);
  if (!copy || !(cut || row.copy || copy.end - copy.start > MAX_DISPLAY_COPY_BYTES)) return;
  // From a background agent's launch record the client learns, on resume, that the agent never finished.
  if (reportsOnAgent(row) && json.find([...DISPLAY_COPY, "isAsync"]))
    json.replace([...DISPLAY_COPY, "prompt"], '""');
  else json.remove(DISPLAY_COPY);
}

/** The last of each kind of metadata, and every record that lagan does not know, in file order. */
function unchainedRows({ transcript }: Session): Row[] {
  const last = new Map<string, Row>();
  for (const row of transcript.rows) if (row.kind === "metadata") last.set(row.type, row);
  last.delete(FORK_RECORD);
  return transcript.rows.filter((row) => row.kind === "unknown" || last.get(row.type) === row);
}

/** Reads back blocks' contents. Neighbouring blocks share a row, which is then read once. */
export function contentReader({ transcript }: Session, source: RowBytes): (block: Block) => Content {
  let json: JsonBytes | undefined;
  let loaded: Row | undefined;
  return (block) => {
    const row = transcript.rows[block.source]!;
    if (!json || row !== loaded) json = source.read(row, row.copy);
    loaded = row;
    // A call's input, and an attachment that has no text of its own, are kept as the JSON that they were.
    const whole =
      block.kind === "call" ? [...block.path, "input"] : block.path.length === 0 ? ["attachment"] : undefined;
    if (whole) {
      const { start = 0, end = 0 } = json.find(whole) ?? {};
      return { kind: "text", bytes: Buffer.from(json.raw.slice(start, end), "latin1") };
    }
    // An empty result need have no content at all.
    if (block.chars === 0 && !isMedia(block)) return { kind: "text", bytes: Buffer.alloc(0) };
    const span = json.find(isMedia(block) ? [...block.path, "source", "data"] : block.path);
    if (!span || json.raw[span.start] !== '"') throw source.changed();
    const bytes = stringBytes(json.raw.slice(span.start, span.end));
    // Media is base64, except a document of plain text, which is the only kind that has lines.
    if (isMedia(block) && block.lines === 0) return contentOfMedia(bytes);
    if (!row.blocks.some(({ kind }) => kind === "log")) return { kind: "text", bytes };
    // As Latin-1 every byte survives, even in text that is not valid UTF-8.
    return { kind: "text", bytes: Buffer.from(textOfBlock(block, bytes.toString("latin1")), "latin1") };
  };
}

export function writeFork(session: Session, source: RowBytes, fork: NewFork, write: WriteRaw): void {
  const { plan, start } = fork;
  const id = JSON.stringify(fork.id);
  const byBlock = new Map(fork.edits.map((edit) => [edit.block, edit]));
  const edits: Edits = { start, byBlock, orphans: session.orphans };
  const add = (record: object): void =>
    write(withoutLoneSurrogates(rawOf(`${JSON.stringify({ ...record, sessionId: fork.id })}\n`)));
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
    const goes = (block: Block): boolean => isDropped(block, edits) && !holdsUserWords(block, edits);
    if (!opensFork && row.blocks.length > 0 && row.blocks.every(goes)) continue;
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
    // With their usage zeroed, only their ids can tell apart the replies of a gateway that reuses one.
    if (row.response && isMadeDistinct(row.response.id))
      json.replace(["message", "id"], JSON.stringify(row.response.id));
    if (row.preserved) {
      json.remove(["compactMetadata", "preservedSegment"]);
      json.remove(["compactMetadata", "preservedMessages"]);
    }
    editBlocks(json, row, edits, opensFork);
    emit(json);
    parent = row.uuid ?? null;
  }

  if (start?.closing) {
    const parentUuid = parent;
    const uuid = (parent = randomUUID());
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

  for (const row of unchainedRows(session)) {
    if (start && SOURCE_ONLY.test(row.type)) continue;
    const json = source.read(row);
    if (row.type === "last-prompt") json.replace(["leafUuid"], JSON.stringify(parent));
    emit(json);
  }
  if (start) add({ type: "custom-title", customTitle: start.name });
  // The fork's usage is zeroed, so only this record tells its size.
  const note = {
    type: FORK_RECORD,
    v: 1,
    sessionId: fork.id,
    sourceId: session.id,
    level: plan.options.level,
    tokens: plan.tokensAfter,
    prefixTokens: session.window.prefixTokens,
  };
  write(rawOf(`${JSON.stringify(note)}\n`));
}
