// Edits the messages of a request. Each edit is spliced into the message's own bytes, since parsing and printing JSON
// would respell numbers and escapes. The same edits always give the same bytes, so the provider's cache keeps matching.
//
// An edit names a block by its key (`WireMessage.keys`), which is the same in every request that holds the block.
// `editMessage` changes one message: it puts a pointer in a result's place, adds a log after a result, leaves thinking
// out, and adds or removes cache markers. `editedMessages` does that for all, and leaves folded rounds out:
//
//   assistant  call 1                    assistant  call 1
//   user       result 1          ->      user       a pointer to result 1, and a log of call 2
//   assistant  call 2
//   user       result 2
//
// Leaving out a single message can break the API's rule that a system message follows the user's and precedes the
// model's, which is then mended too. An "index" is what lagan 0.1 left for the calls that it folded. The ledger may
// still have such edits, and they must be repeated as they were.
import { JsonBytes, toLatin1Bytes } from "../base/json-spans.ts";
import { textBytes } from "../base/json-strings.ts";
import { asArray, asObject, asString, valueAt } from "../base/json.ts";
import { isMedia, type Block } from "../core/conversation/conversation.ts";
import { splitAttachment } from "../core/conversation/reminders.ts";
import { applyEdit, sliceBlockText } from "../core/cut/edits.ts";
import { contentOfMedia, type Content } from "../system/content.ts";
import type { MessageRole } from "./blocks.ts";
import { parseMessage, takesMarker, type WireMessage } from "./message.ts";
import { CALLS, readImageData, readInputText } from "./openai-parts.ts";
import type { WireRequest } from "./request.ts";

export interface WireEdits {
  /** By a block's key: its pointer, or null for thinking that is left out. */
  readonly blocks: ReadonlyMap<string, string | null>;
  /** The keys of blocks that are left out. In a fold that lagan 0.1 made, one has the index that stands for them. */
  readonly folded: ReadonlyMap<string, string>;
  /** The responses that are left out with all that answers them, by `WireMessage.response`. */
  readonly rounds: ReadonlySet<string>;
  /** By `carrierKey`: the log that follows a result. */
  readonly logs: ReadonlyMap<string, string>;
  readonly tools: ReadonlySet<string>;
}

export interface Marking {
  /** The marker to add to some messages, by their index. */
  readonly add: ReadonlyMap<number, string>;
  /** The messages from this one on lose their markers. */
  readonly clearFrom: number;
}

export const NO_EDITS: WireEdits = {
  blocks: new Map(),
  folded: new Map(),
  rounds: new Set(),
  logs: new Map(),
  tools: new Set(),
};

/** Does not depend on the result's text, so a log stays in place if the client clears the result that carries it. */
export const carrierKey = ({ response }: WireMessage, { toolUseId }: Block): string =>
  `${response} ${toolUseId}`;

export const NO_MARKING: Marking = { add: new Map(), clearFrom: Infinity };

const textPart = (text: string): object => ({ type: "text", text });
const textMessage = (role: MessageRole, text: string): Buffer =>
  Buffer.from(JSON.stringify({ role, content: [textPart(text)] }));
/** A message may not be empty. */
const NO_THINKING = JSON.stringify(textPart("[lagan: thinking left out]"));
/** Stands between two messages whose roles may not follow each other. */
const FILLER = "[lagan: tool calls were folded here]";

const asContent = (text: string): Content => ({ kind: "text", bytes: textBytes(text) });

/** The content to store before the block is folded or replaced by a pointer. */
export function readBlockContent(message: WireMessage, block: Block): Content {
  if (block.kind === "call" && block.path[0] === CALLS[0])
    return asContent(readInputText(parseMessage(message.bytes), Number(block.path[1])));
  if (block.kind === "call") {
    const span = new JsonBytes(message.bytes.toString("latin1")).find([...block.path, "input"]);
    return { kind: "text", bytes: message.bytes.subarray(span?.start, span?.end ?? 0) };
  }
  const value = block.chars === 0 && !isMedia(block) ? "" : valueAt(parseMessage(message.bytes), block.path);
  if (typeof value === "string") {
    const [own, attachment] =
      block.toolUseId === undefined ? [value, value] : splitAttachment(value, block.toolUseId);
    return asContent(block.kind === "injected" ? attachment : sliceBlockText(block, own));
  }
  const { type, data = readImageData(value) } = asObject(asObject(value)?.source) ?? {};
  if (typeof data !== "string") throw new Error("a block to cut has no content");
  return type === "text" ? asContent(data) : contentOfMedia(Buffer.from(data));
}

interface EditedMessage {
  /** Undefined if nothing is left of it. */
  readonly bytes: Buffer | undefined;
  /** Set if an index is all that is left. */
  readonly index?: string | undefined;
}

/** Each part that is folded, by its position, with what stands in its place. */
function foldedParts({ blocks, keys }: WireMessage, { folded }: WireEdits): Map<number, string> {
  const parts = new Map<number, string>();
  for (const [i, { path }] of blocks.entries()) {
    const text = folded.get(keys[i]!);
    const at = Number(path[1] ?? 0);
    if (text !== undefined) parts.set(at, parts.get(at) || text);
  }
  return parts;
}

/** The log that is to follow a block, if that is the last part of a result that carries one. */
function logAfter(block: Block, message: WireMessage, { logs }: WireEdits): string | undefined {
  const log = block.kind === "result" && logs.size > 0 ? logs.get(carrierKey(message, block)) : undefined;
  const isLast = (): boolean =>
    block ===
    message.blocks.findLast(({ kind, toolUseId }) => kind === "result" && toolUseId === block.toolUseId);
  return log !== undefined && isLast() ? log : undefined;
}

/** Adds a marker to the last part of a message that can take one. `raw` is the message as Latin-1. */
function withMarker(raw: string, marker: string): string {
  const content = asArray(parseMessage(Buffer.from(raw, "latin1")).content);
  const end = new JsonBytes(raw).find(["content", content.findLastIndex(takesMarker)])?.end;
  return end ? raw.slice(0, end - 1) + toLatin1Bytes(`,"cache_control":${marker}`) + raw.slice(end - 1) : raw;
}

/** `marker` is a cache marker to add, and `clear` says to remove the client's. */
function editMessage(
  message: WireMessage,
  edits: WireEdits,
  marker: string | undefined,
  clear: boolean,
): EditedMessage {
  const json = new JsonBytes(message.bytes.toString("latin1"));
  const value = parseMessage(message.bytes);
  const folded = foldedParts(message, edits);
  const droppedThoughts = message.keys.filter((key) => edits.blocks.get(key) === null).length;
  const isAllFolded =
    folded.size > 0 && folded.size + droppedThoughts >= (asArray(value.content).length || 1);
  const index = [...folded.values()].find(Boolean);
  if (isAllFolded && !index) return { bytes: undefined };
  for (const [at, text] of folded) {
    if (text) json.replace(["content", at], JSON.stringify(textPart(text)));
    else json.remove(["content", at]);
  }
  for (const [i, block] of message.blocks.entries()) {
    const pointer = edits.blocks.get(message.keys[i]!);
    const log = logAfter(block, message, edits);
    if (pointer === undefined && (log === undefined || isMedia(block))) continue;
    const old = valueAt(value, block.path);
    const wouldLeaveNothing = i === 0 && droppedThoughts === message.blocks.length;
    if (pointer === null && wouldLeaveNothing) json.replace(block.path, NO_THINKING);
    else if (pointer === null) json.remove(block.path);
    else if (isMedia(block)) {
      // An image becomes a text part, which keeps the image's marker.
      const cache_control = clear ? undefined : asObject(old)?.cache_control;
      const text = applyEdit({ block, pointer, log }, "");
      const type = asObject(old)?.type === "input_image" ? "input_text" : "text";
      json.replace(block.path, JSON.stringify({ type, text, cache_control }));
    } else {
      // A note that the client has appended to a result stays, after the new text.
      const whole = asString(old) ?? "";
      const [own, attachment] =
        block.kind === "result" ? splitAttachment(whole, block.toolUseId) : [whole, ""];
      json.set(block.path, JSON.stringify(applyEdit({ block, pointer, log }, own) + attachment));
    }
  }
  if (clear) for (const { path } of message.markers) json.remove(path);
  const raw = marker === undefined ? json.edited() : withMarker(json.edited(), marker);
  return { bytes: Buffer.from(raw, "latin1"), index: isAllFolded ? index : undefined };
}

/** A log or an index opens with its own hash, so this much of it tells it from any other. */
const ID_PREFIX_CHARS = 40;
const lastEdited = new WeakMap<WireMessage, EditedMessage & { readonly changes: string }>();

/** Undefined if nothing in the message changes. Requests share their messages, so the last result is reused. */
function editMessageOnce(
  message: WireMessage,
  edits: WireEdits,
  marker: string | undefined,
  clear: boolean,
): EditedMessage | undefined {
  // A short text that differs whenever the edits of this message do.
  let changes = (marker ?? "") + (clear && message.markers.length > 0 ? "-" : "");
  for (const key of message.keys) {
    const edit = edits.blocks.get(key);
    const index = edits.folded.get(key);
    if (edit !== undefined) changes += key + edit;
    if (index !== undefined) changes += `${key}/${index.length}${index.slice(0, ID_PREFIX_CHARS)}`;
  }
  for (const block of message.blocks)
    changes += logAfter(block, message, edits)?.slice(0, ID_PREFIX_CHARS) ?? "";
  if (changes === "") return undefined;
  if (lastEdited.get(message)?.changes !== changes)
    lastEdited.set(message, { changes, ...editMessage(message, edits, marker, clear) });
  return lastEdited.get(message);
}

export const editsMessages = ({ blocks, folded, logs }: WireEdits): boolean =>
  blocks.size + folded.size + logs.size > 0;

/**
 * A round that was folded must be sent after all if a new prompt follows it, as after a rewind, or if one of its
 * calls gets another result later, as a script that Codex has left running can.
 */
function foldedSteps(messages: readonly WireMessage[], { rounds }: WireEdits): Set<number> {
  const steps = new Set<number>();
  const stepOfCall = new Map<string | undefined, number>();
  for (const { step, response, callIds, blocks } of rounds.size > 0 ? messages : []) {
    for (const id of callIds) stepOfCall.set(id, step);
    if (callIds.length > 0 && rounds.has(response)) steps.add(step);
    for (const { kind, toolUseId } of blocks) {
      const asked = kind === "result" ? (stepOfCall.get(toolUseId) ?? step) : step;
      if (kind === "prompt" || asked !== step) steps.delete(asked);
    }
  }
  return steps;
}

/** The messages that go out in one message's place: none if it is left out. Undefined if it goes out unchanged. */
type StandIns = Buffer[] | undefined;

const isOnlyThinking = ({ blocks }: WireMessage): boolean =>
  blocks.length > 0 && blocks.every(({ kind }) => kind === "thinking");

/**
 * Once a response that was only thinking has gone, the system messages before it would precede the user's next
 * message. They follow it instead, so that nothing has to be made up in the assistant's role.
 */
function postponeSystem(standIns: StandIns[], messages: readonly WireMessage[]): StandIns[] {
  // The indexes of the messages whose stand-ins end in system messages that no response has followed yet.
  let waiting: number[] = [];
  let hasLostThought = false;
  for (const [i, message] of messages.entries()) {
    if (standIns[i]?.length === 0) {
      hasLostThought ||= waiting.length > 0 && isOnlyThinking(message);
    } else if (message.role === "system") {
      waiting.push(i);
    } else if (message.role === "user" && hasLostThought) {
      // From a user's message that took some over earlier, only those move on, and not the message itself.
      const moved = waiting.flatMap((at) => {
        const { bytes, role } = messages[at]!;
        return (standIns[at] ??= [bytes]).splice(role === "system" ? 0 : 1);
      });
      standIns[i] = [standIns[i]?.at(-1) ?? message.bytes, ...moved];
      waiting = [i];
    } else {
      waiting = [];
      hasLostThought = false;
    }
  }
  return standIns;
}

/** Returns the stand-ins of each message. Among several, the message itself is the last one in its role. */
export function editedMessages(
  { messages, format }: WireRequest,
  edits: WireEdits,
  marking: Marking,
): StandIns[] {
  const onlyMarks = !editsMessages(edits);
  const gone = foldedSteps(messages, edits);
  // The role of the last message that goes out, and the same again if a single message has been left out since.
  let lastRole: MessageRole | undefined;
  let beforeGap: MessageRole | undefined;
  const standIns = messages.map((message, i): StandIns => {
    // Most requests get only a marker, and looking into every message would delay each of them.
    if (onlyMarks && i < marking.clearFrom && !marking.add.has(i)) return undefined;
    if (gone.has(message.step)) return [];
    const edited = editMessageOnce(message, edits, marking.add.get(i), i >= marking.clearFrom);
    if (edited && !edited.bytes) {
      beforeGap = lastRole;
      return [];
    }
    const userAfterSystem = beforeGap === "system" && message.role === "user";
    const systemAfterModel = beforeGap === "assistant" && message.role === "system";
    // An index can be sent as one more system message, which leaves the gap open for the next message.
    if (userAfterSystem && edited?.index) return [textMessage("system", edited.index)];
    lastRole = message.role;
    beforeGap = undefined;
    const bytes = edited?.bytes ?? message.bytes;
    if (userAfterSystem) return [textMessage("assistant", FILLER), bytes];
    if (systemAfterModel) return [textMessage("user", FILLER), bytes];
    return edited && [bytes];
  });
  return onlyMarks || format !== "messages" ? standIns : postponeSystem(standIns, messages);
}
