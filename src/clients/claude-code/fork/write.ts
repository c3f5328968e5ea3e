// Writes a fork: a new transcript that holds what the source session would send, with a cut's edits made. In order:
//
// 1. The rows of the source's chain, each linked to the one before, so that no reader has to recover parallel results
//    or preserved messages. A row whose blocks are all removed is left out.
// 2. For a branch, which is a fork with a name and a folder of its own, its closing message.
// 3. The last record of each kind of metadata, without which the client can hang, and every record of an unknown kind.
// 4. lagan's own record, with the source's id and the fork's size, which its zeroed usage cannot tell.
//
// A row is never parsed and serialised again, which would change numbers' spelling and the order of keys. It is its
// original bytes with a few values spliced in (`JsonBytes`), so all that precedes the first edit reaches the API
// exactly as it did before, and can still be read from the cache.
import { randomUUID } from "node:crypto";
import { toLatin1Bytes, type JsonBytes } from "../../../base/json-spans.ts";
import { withoutLoneSurrogates } from "../../../base/json-strings.ts";
import { isMadeDistinct } from "../../../core/billing/reply-ids.ts";
import { isMedia, type Block } from "../../../core/conversation/conversation.ts";
import { applyEdit, type Edit } from "../../../core/cut/edits.ts";
import type { BranchStart, ForkPlan, WriteRaw } from "../../forking.ts";
import { MAX_DISPLAY_COPY_BYTES } from "../transcript/records.ts";
import type { RowBytes } from "../transcript/row-bytes.ts";
import { FORK_RECORD, isMessage, type Row } from "../transcript/rows.ts";
import type { Session } from "../transcript/session.ts";

interface ForkToWrite {
  readonly id: string;
  readonly plan: ForkPlan;
  readonly edits: readonly Edit[];
  /** Set for a branch. */
  readonly start: BranchStart | undefined;
}

interface RowEdits {
  readonly isBranch: boolean;
  readonly byBlock: ReadonlyMap<Block, Edit>;
  /** Results whose call is missing. The client would not send them, so they go too. */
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
  if (!usage) return;
  json.splice(usage, json.raw.slice(usage.start, usage.end).replace(/":\s*(?:-?\d[\d.eE+-]*|"\d+")/g, '":0'));
}

/** An orphaned result can carry the user's words, which stay as plain text. */
const holdsUserWords = (block: Block, { orphans }: RowEdits): boolean =>
  orphans.has(block) && block.form === "text" && block.hold === "always";

const isDropped = (block: Block, { byBlock, orphans }: RowEdits): boolean =>
  byBlock.get(block)?.kind === "remove" || orphans.has(block);

function writeText(json: JsonBytes, edit: Edit & { kind: "write" }): void {
  const { path } = edit.block;
  if (isMedia(edit.block)) return json.replace(path, textPart(applyEdit(edit, "")));
  const span = json.find(path);
  const old =
    span && json.raw[span.start] === '"' ? Buffer.from(json.raw.slice(span.start, span.end), "latin1") : '""';
  // An empty result need have no content at all.
  json.set(path, JSON.stringify(applyEdit(edit, String(JSON.parse(old.toString())))));
}

/** `opensFork` is true for the fork's first message, which must not be left empty. */
function editBlocks(json: JsonBytes, row: Row, edits: RowEdits, opensFork: boolean): void {
  let cut = false;
  for (const block of row.blocks) {
    const edit = edits.byBlock.get(block);
    if (edit?.kind === "write") writeText(json, edit);
    // An attachment goes only as a whole row.
    else if (isDropped(block, edits) && row.kind !== "note") {
      // The entry of `message.content` that the block is, or lies in.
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
  if (edits.isBranch && schedulesPrompt(row)) json.remove(DISPLAY_COPY);
  else if (row.kind === "user" && !holdsState(row)) editDisplayCopy(json, row, cut);
}

/** The client schedules the prompt again when it resumes a session that has this result's display copy. */
const schedulesPrompt = (row: Row): boolean =>
  row.blocks.some(({ call }) => call?.name === "CronCreate" || call?.name === "ScheduleWakeup");
/** The result of a call that starts a subagent, whose report is held as `valued`. */
const reportsOnAgent = (row: Row): boolean => row.blocks.some(({ call }) => call?.hold === "valued");
/** The client restores state, such as scheduled jobs, from the display copies of these results. */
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

/**
 * The last of each kind of metadata, and every record that lagan does not know, in file order. They stay outside the
 * chain, because the client loses all history behind a row that it does not know.
 */
function unchainedRows({ transcript }: Session): Row[] {
  const last = new Map<string, Row>();
  for (const row of transcript.rows) if (row.kind === "metadata") last.set(row.type, row);
  last.delete(FORK_RECORD);
  return transcript.rows.filter((row) => row.kind === "unknown" || last.get(row.type) === row);
}

/** Whether the row is left out, as nothing of it would remain. */
const isEmptied = ({ blocks }: Row, edits: RowEdits): boolean =>
  blocks.length > 0 && blocks.every((block) => isDropped(block, edits) && !holdsUserWords(block, edits));

/** Makes a row the child of `parent`, and takes out what only held where it stood in the source. */
function relink(json: JsonBytes, row: Row, parent: string | null, source: RowBytes): void {
  const uuid = json.find(["uuid"]);
  if (!uuid) throw source.changed();
  if (parent !== row.parentUuid) {
    const link = JSON.stringify(parent);
    if (json.find(["parentUuid"])) json.replace(["parentUuid"], link);
    else json.splice({ start: uuid.end, end: uuid.end }, toLatin1Bytes(`,"parentUuid":${link}`));
  }
  if (row.kind === "assistant") zeroUsage(json);
  // With their usage zeroed, only their ids can tell apart the replies of a gateway that reuses one.
  if (row.response && isMadeDistinct(row.response.id))
    json.replace(["message", "id"], JSON.stringify(row.response.id));
  if (row.preserved)
    for (const key of ["preservedSegment", "preservedMessages"]) json.remove(["compactMetadata", key]);
}

/** Gives `write` the fork's records, one at a time. Throws if the source has been rewritten since it was read. */
export function writeFork(session: Session, source: RowBytes, fork: ForkToWrite, write: WriteRaw): void {
  const { id: sessionId, plan, start } = fork;
  const byBlock = new Map(fork.edits.map((edit) => [edit.block, edit]));
  const edits: RowEdits = { isBranch: start !== undefined, byBlock, orphans: session.orphans };
  // The API refuses a request that has half of a surrogate pair, so none is carried over.
  const writeLine = (raw: string): void => write(withoutLoneSurrogates(`${raw}\n`));
  const writeNew = (record: object): void =>
    writeLine(toLatin1Bytes(JSON.stringify({ ...record, sessionId })));
  function writeCopy(json: JsonBytes): void {
    json.replace(["sessionId"], JSON.stringify(sessionId));
    if (start) {
      json.replace(["cwd"], JSON.stringify(start.cwd));
      json.remove(["permissionMode"]);
      // The client's resume picker leaves out sessions that a program started.
      json.replace(["entrypoint"], '"cli"');
    }
    writeLine(json.edited());
  }

  let parentUuid: string | null = null;
  let hasMessage = false;
  for (const row of session.branch.rows) {
    const opensFork: boolean = !hasMessage && row.kind === "user";
    if (!opensFork && isEmptied(row, edits)) continue;
    hasMessage ||= isMessage(row);
    // A large display copy that is sure to go is not even read.
    const dropsCopy = row.kind === "user" && !reportsOnAgent(row) && !holdsState(row);
    const json = source.read(row, dropsCopy ? row.copy : undefined);
    relink(json, row, parentUuid, source);
    editBlocks(json, row, edits, opensFork);
    writeCopy(json);
    parentUuid = row.uuid ?? null;
  }

  if (start?.closing) {
    const uuid = randomUUID();
    const message = { role: "user", content: start.closing };
    const timestamp = new Date().toISOString();
    writeNew({ parentUuid, isSidechain: false, type: "user", message, uuid, timestamp, cwd: start.cwd });
    parentUuid = uuid;
  }

  for (const row of unchainedRows(session)) {
    if (start && SOURCE_ONLY.test(row.type)) continue;
    const json = source.read(row);
    if (row.type === "last-prompt") json.replace(["leafUuid"], JSON.stringify(parentUuid));
    writeCopy(json);
  }
  if (start) writeNew({ type: "custom-title", customTitle: start.name });
  const sizes = { tokens: plan.tokensAfter, prefixTokens: session.window.prefixTokens };
  writeNew({ type: FORK_RECORD, v: 1, sessionId, sourceId: session.id, level: plan.options.level, ...sizes });
}
