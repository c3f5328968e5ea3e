// Writes the rows that a resumed session would send as a new transcript. Each is its original bytes with a few
// values spliced in, so whatever precedes the first cut reaches the API exactly as it did before.
import { isMadeDistinct } from "../../../core/billing/reply-ids.ts";
import { randomUUID } from "node:crypto";
import { type JsonBytes, rawOf } from "../../../base/json-spans.ts";
import { stringBytes, withoutLoneSurrogates } from "../../../base/json-strings.ts";
import { type Block, isMedia } from "../../../core/conversation/conversation.ts";
import { indexFor, pointerFor, type StoredCut } from "../../../core/cut/cut.ts";
import { type Content, contentOfMedia, digestOf } from "../../../system/content.ts";
import type { BranchStart, ForkPlan, WriteRaw } from "../../forking.ts";
import { MAX_DISPLAY_COPY_BYTES } from "../transcript/records.ts";
import type { RowBytes } from "../transcript/row-bytes.ts";
import { FORK_RECORD, type Row } from "../transcript/rows.ts";
import type { Session } from "../transcript/session.ts";

interface NewFork {
  readonly id: string;
  readonly plan: ForkPlan;
  readonly stored: StoredCut;
  readonly start: BranchStart | undefined;
}

interface Edits extends Pick<NewFork, "start"> {
  /** The pointer that replaces each cut block; undefined for a block that stays. Asked once a block, in order. */
  readonly pointerOf: (block: Block) => string | undefined;
  /** Folded blocks, thinking and orphaned results. */
  readonly dropped: ReadonlySet<Block>;
}

/** Records that a branch leaves out: its source's names, links and permissions, which may be a stranger's. */
const SOURCE_ONLY =
  /^(?:custom-title|agent-name|worktree-state|relocated|bridge-session|pr-link|cost-state|permission-mode)$/;
const DISPLAY_COPY = ["toolUseResult"];
const ORPHAN_NOTE = "[lagan: a tool result whose call is not in this session was left out]";

const uuidFrom = (seed: string): string =>
  digestOf(Buffer.from(seed)).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");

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
const holdsUserWords = ({ kind, form, hold }: Block): boolean =>
  kind === "result" && form === "text" && hold === "always";

function editBlocks(json: JsonBytes, row: Row, edits: Edits, opensFork: boolean): void {
  let cut = false;
  for (const block of row.blocks) {
    const pointer = edits.pointerOf(block);
    if (pointer !== undefined) {
      json.replace(block.path, isMedia(block) ? textPart(pointer) : JSON.stringify(pointer));
    } else if (edits.dropped.has(block)) {
      // An attachment goes only as a whole row.
      if (row.kind === "note") continue;
      const part = block.path.slice(0, 3);
      const words = holdsUserWords(block) ? json.find(block.path) : undefined;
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
    return isMedia(block) && block.lines === 0 ? contentOfMedia(bytes) : { kind: "text", bytes };
  };
}

export function writeFork(session: Session, source: RowBytes, fork: NewFork, write: WriteRaw): void {
  const { plan, stored, start } = fork;
  const id = JSON.stringify(fork.id);
  const contentOf = contentReader(session, source);
  const textOf = (block: Block): string => contentOf(block).bytes.toString();
  const { replacements, droppedThinking, index } = plan.cut;
  const folded = new Set(replacements.flatMap(({ block, as }) => (as === "folded" ? block : [])));
  // Blocks are written in the order of the plan, so only its next replacement can match.
  let next = 0;
  const edits: Edits = {
    start,
    dropped: new Set([...droppedThinking, ...session.orphans, ...folded]),
    pointerOf(block) {
      const replacement = replacements[next];
      if (replacement?.block !== block) return undefined;
      const pointerId = stored.ids[next++]!;
      return folded.has(block)
        ? undefined
        : pointerFor(replacement, pointerId, plan.advice, () => textOf(block));
    },
  };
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
  const addIndex = (after: Row): void => {
    const content = indexFor(plan.cut, stored, plan.advice, textOf);
    // The same cut must give the same file, so nothing here is random.
    const uuid = uuidFrom(`${stored.listingId} ${after.uuid}`);
    const timestamp = Number.isNaN(after.at) ? undefined : new Date(after.at).toISOString();
    const message = { role: "user", content };
    const cwd = start?.cwd ?? session.transcript.cwd;
    add({
      parentUuid: parent,
      isSidechain: false,
      type: "user",
      message,
      isMeta: true,
      uuid,
      timestamp,
      cwd,
    });
    [parent, opened] = [uuid, true];
  };
  let indexAfter: Row | undefined;
  for (const row of session.branch.rows) {
    if (indexAfter) addIndex(indexAfter);
    indexAfter = index && row.blocks.includes(index.after) ? row : undefined;
    const opensFork: boolean =
      !opened && row.kind === "user" && !row.blocks.some((block) => folded.has(block));
    if (
      !opensFork &&
      row.blocks.length > 0 &&
      row.blocks.every((block) => edits.dropped.has(block) && !holdsUserWords(block))
    ) {
      for (const block of row.blocks) edits.pointerOf(block);
      continue;
    }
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

  if (indexAfter) addIndex(indexAfter);
  if (next !== replacements.length) throw source.changed();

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
