// Splices edits into a request's own bytes. The same edits always give the same bytes.
import { isMedia, type Block } from "../core/conversation/conversation.ts";
import { asObject, asString, valueAt } from "../base/json.ts";
import { splitAttachment } from "../core/conversation/reminders.ts";
import { contentOfMedia, type Content } from "../system/content.ts";
import { JsonBytes, rawOf } from "../base/json-spans.ts";
import { textBytes } from "../base/json-strings.ts";
import { parseMessage, type Message } from "./message.ts";
import { listKeyOf, loadedTools, toolName, valueOf, type Field, type Request } from "./request.ts";

export interface Edits {
  /** By a block's key: its pointer, or null for thinking that is left out. */
  readonly blocks: ReadonlyMap<string, string | null>;
  readonly tools: ReadonlySet<string>;
}

export interface Marking {
  /** The marker to add to some messages, by their index. */
  readonly add: ReadonlyMap<number, string>;
  /** The messages from this one on lose their markers. */
  readonly clearFrom: number;
}

export const NO_EDITS: Edits = { blocks: new Map(), tools: new Set() };
export const NO_MARKING: Marking = { add: new Map(), clearFrom: Infinity };

/** A message may not be empty. */
const NO_THINKING = JSON.stringify({ type: "text", text: "[lagan: thinking left out]" });
const COMMA = Buffer.from(",");

/** The content to store before the block is replaced by a pointer. */
export function contentOf(message: Message, block: Block): Content {
  const value = valueAt(parseMessage(message.bytes), block.path);
  if (typeof value === "string")
    return { kind: "text", bytes: textBytes(block.kind === "result" ? splitAttachment(value)[0] : value) };
  const { type, data } = asObject(asObject(value)?.source) ?? {};
  if (typeof data !== "string") throw new Error("a block to cut has no content");
  return type === "text" ? { kind: "text", bytes: textBytes(data) } : contentOfMedia(Buffer.from(data));
}

function editMessage(message: Message, edits: Edits, marker: string | undefined, clear: boolean): Buffer {
  const json = new JsonBytes(message.bytes.toString("latin1"));
  const value = parseMessage(message.bytes);
  const emptied = message.blocks.every((_, i) => edits.blocks.get(message.keys[i]!) === null);
  for (const [i, block] of message.blocks.entries()) {
    const pointer = edits.blocks.get(message.keys[i]!);
    if (pointer === undefined) continue;
    const old = valueAt(value, block.path);
    if (pointer === null && emptied && i === 0) json.replace(block.path, NO_THINKING);
    else if (pointer === null) json.remove(block.path);
    else if (isMedia(block)) {
      const cache_control = clear ? undefined : asObject(old)?.cache_control;
      json.replace(block.path, JSON.stringify({ type: "text", text: pointer, cache_control }));
    } else {
      const attachment = block.kind === "result" ? splitAttachment(asString(old) ?? "")[1] : "";
      json.replace(block.path, JSON.stringify(pointer + attachment));
    }
  }
  if (clear) for (const { path } of message.markers) json.remove(path);
  const end = marker === undefined ? undefined : json.find(["content", message.markable])?.end;
  if (end) json.splice({ start: end - 1, end: end - 1 }, rawOf(`,"cache_control":${marker}`));
  return Buffer.from(json.edited(), "latin1");
}

const lastEdited = new WeakMap<Message, { readonly changes: string; readonly bytes: Buffer }>();

function editedBytes(
  message: Message,
  edits: Edits,
  marker: string | undefined,
  clear: boolean,
): Buffer | undefined {
  let changes = (marker ?? "") + (clear && message.markers.length > 0 ? "-" : "");
  for (const key of message.keys) {
    const edit = edits.blocks.get(key);
    if (edit !== undefined) changes += key + edit;
  }
  if (changes === "") return undefined;
  if (lastEdited.get(message)?.changes !== changes)
    lastEdited.set(message, { changes, bytes: editMessage(message, edits, marker, clear) });
  return lastEdited.get(message)!.bytes;
}

/** Those of the named tools that the request can do without: loaded, and not forced. */
export function droppableTools(request: Request, drops: (name: string) => boolean): readonly Field[] {
  const loaded = loadedTools(request);
  const named = loaded.filter((tool) => drops(toolName(tool)));
  if (named.length === 0) return named;
  const choice = JSON.stringify(valueOf(request, "tool_choice") ?? "");
  const free = named.filter((tool) => !choice.includes(`"${toolName(tool)}"`));
  return free.length < loaded.length ? free : [];
}

/** A tool that the history refers to cannot be removed. Deferring it keeps it out of the prefix just as well. */
function deferTool({ bytes }: Field): Buffer {
  const json = new JsonBytes(bytes.toString("latin1"));
  for (const key of ["cache_control", "defer_loading"]) json.remove([key]);
  return Buffer.from(`${json.edited().slice(0, -1)},"defer_loading":true}`, "latin1");
}

/** The body with the edits made, in parts; undefined if none applies. */
export function rewrite(
  body: Buffer,
  request: Request,
  edits: Edits,
  marking = NO_MARKING,
): Buffer[] | undefined {
  const dropped = new Set<unknown>(
    edits.tools.size > 0 ? droppableTools(request, (name) => edits.tools.has(name)) : [],
  );
  const referred = new Set(dropped.size > 0 ? request.messages.flatMap(({ references }) => references) : []);
  const listKey = listKeyOf(request.format);
  const parts: Buffer[] = [];
  let [at, index, keptTools, inTools] = [0, 0, 0, false];
  for (const { key, start, end, item } of request.places) {
    if (key === "tools" && dropped.size > 0 && "value" in item) {
      if (!inTools) parts.push(body.subarray(at, start));
      const form = dropped.has(item) ? referred.has(toolName(item)) && deferTool(item) : item.bytes;
      if (form) parts.push(...(keptTools++ > 0 ? [COMMA] : []), form);
      [at, inTools] = [end, true];
    } else if (key === listKey && "blocks" in item) {
      const form = editedBytes(item, edits, marking.add.get(index), index++ >= marking.clearFrom);
      if (!form) continue;
      parts.push(body.subarray(at, start), form);
      at = end;
    }
  }
  return parts.length > 0 ? [...parts, body.subarray(at)] : undefined;
}
