// A request body, read as its messages and its other fields.
import { getOrInsert } from "../base/lists.ts";
import { asObject, asString } from "../base/json.ts";
import { measure } from "../core/conversation/tokens.ts";
import type { Ttl } from "../core/billing/usage.ts";
import { readRole } from "./blocks.ts";
import { findSlots } from "./body.ts";
import { contentHash, contentParts, shortHash } from "./canonical.ts";
import type { Span } from "../base/json-spans.ts";
import { readMarker, parseMessage, readMessage, type Marker, type WireMessage } from "./message.ts";
import type { Format } from "./route.ts";
import type { Block } from "../core/conversation/conversation.ts";

/** A top-level value, or one element of a top-level list. */
export interface RequestField {
  readonly bytes: Buffer;
  readonly value: unknown;
  readonly hash: string;
  /** Its size, in the estimator's units. */
  readonly units: number;
}

export interface PlacedItem extends Span {
  readonly key: string;
  readonly item: RequestField | WireMessage;
}

export interface WireRequest {
  readonly format: Format;
  readonly sizeBytes: number;
  /** Where each field and message lies in the body, in order. */
  readonly places: readonly PlacedItem[];
  readonly fields: ReadonlyMap<string, readonly RequestField[]>;
  readonly messages: readonly WireMessage[];
}

export const messageListKey = (format: Format): string => (format === "responses" ? "input" : "messages");

function readField(bytes: Buffer, key: string): RequestField {
  const text = bytes.toString();
  const value: unknown = JSON.parse(text);
  const said = key === "tools" ? text : (asString(value) ?? asString(asObject(value)?.text) ?? "");
  const hash = contentHash(typeof value === "string" ? contentParts(value)[0] : value);
  return { bytes, value, hash, units: measure(said).units };
}

/** A slice would keep its whole request in memory, and a pooled copy its neighbours. */
function copyBytes(body: Buffer, start: number, end: number): Buffer {
  const copy = Buffer.allocUnsafeSlow(end - start);
  body.copy(copy, 0, start, end);
  return copy;
}

function unlessMalformed<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** Undefined for a body that is not a JSON object. What is the same in `earlier` is not read again. */
export function readRequest(body: Buffer, format: Format, earlier?: WireRequest): WireRequest | undefined {
  const like = earlier?.format === format ? earlier : undefined;
  const listKey = messageListKey(format);
  const places: PlacedItem[] = [];
  const fields = new Map<string, RequestField[]>();
  const messages: WireMessage[] = [];
  const expected = (key: string, index: number | undefined): Buffer | undefined =>
    (key === listKey && index !== undefined ? like?.messages[index] : like?.fields.get(key)?.[index ?? 0])
      ?.bytes;
  return unlessMalformed(() => {
    for (const { key, index, start, end, same } of findSlots(body, expected)) {
      const bytes = same ? expected(key, index)! : copyBytes(body, start, end);
      let item: RequestField | WireMessage;
      if (key === listKey && index !== undefined) {
        // A message's keys and step depend on those before it, so it is reused only after the same history.
        const samePlace = same && like?.messages[index - 1]?.chain === messages.at(-1)?.chain;
        item = samePlace ? like!.messages[index]! : readMessage(bytes, format, messages);
        messages.push(item);
      } else {
        item = same ? like!.fields.get(key)![index ?? 0]! : readField(bytes, key);
        getOrInsert(fields, key, () => []).push(item);
      }
      places.push({ key, start, end, item });
    }
    return { format, sizeBytes: body.length, places, fields, messages };
  });
}

/** A hash of the user's messages before the first reply: an id for clients that send none. */
export function hashOpening(body: Buffer, format: Format): string | undefined {
  const hashes: string[] = [];
  unlessMalformed(() => {
    for (const { key, index, start, end } of findSlots(body)) {
      if (key !== messageListKey(format)) continue;
      const bytes = body.subarray(start, end);
      const message =
        index === undefined ? { content: JSON.parse(bytes.toString()) as unknown } : parseMessage(bytes);
      if (readRole(message) === "assistant") break;
      if (readRole(message) === "user") hashes.push(...contentParts(message.content).map(contentHash));
    }
  });
  return hashes.length > 0 ? shortHash(...hashes) : undefined;
}

export const readFieldValue = ({ fields }: WireRequest, key: string): unknown => fields.get(key)?.[0]?.value;

export const countResponses = ({ messages }: WireRequest): number => messages.at(-1)?.step ?? 0;

/** Every block, with the key by which an edit names it. */
export const keyedBlocks = ({ messages }: WireRequest): { block: Block; key: string }[] =>
  messages.flatMap(({ blocks, keys }) => blocks.map((block, i) => ({ block, key: keys[i]! })));

/** The last response, and the messages after it. */
export function latestMessages(request: WireRequest): readonly WireMessage[] {
  const step = countResponses(request);
  return request.messages.slice(request.messages.findLastIndex((message) => message.step < step) + 1);
}

/** The response whose history the server holds, if the body has only what came after it. */
export function continuedResponseId(request: WireRequest): string | undefined {
  const thread = asObject(readFieldValue(request, "thread"));
  const conversation = readFieldValue(request, "conversation");
  if (thread?.type === "continue") return asString(thread.previous_message_id) ?? "";
  return asString(
    readFieldValue(request, "previous_response_id") ?? asObject(conversation)?.id ?? conversation,
  );
}

const isAttribution = ({ value }: RequestField): boolean =>
  asString(asObject(value)?.text)?.startsWith("x-anthropic-billing-header:") === true;

/** Without the client's attribution block, which changes freely and which the API strips. */
export function systemBlocks({ fields }: WireRequest): readonly RequestField[] {
  const system = fields.get("system") ?? fields.get("instructions") ?? [];
  return system[0] && isAttribution(system[0]) ? system.slice(1) : system;
}

export function toolName({ value }: RequestField): string {
  const { name, type, function: inner } = asObject(value) ?? {};
  return asString(name ?? asObject(inner)?.name ?? type) ?? "";
}

/** A deferred tool is not part of the prefix. */
export function loadedTools({ fields }: WireRequest): readonly RequestField[] {
  return fields.get("tools")?.filter(({ value }) => asObject(value)?.defer_loading !== true) ?? [];
}

/** The markers of each region, in the order of the prompt. `last` is the top-level one, which marks the last block. */
export function listMarkers(
  request: WireRequest,
): Readonly<Record<"tools" | "system" | "messages" | "last", readonly Marker[]>> {
  const on = (key: string): Marker[] =>
    (request.fields.get(key) ?? []).flatMap(({ value }, i) => readMarker(value, [key, i]));
  const messages: Marker[] = [];
  request.messages.forEach(({ markers }, i) => {
    for (const marker of markers) messages.push({ ...marker, path: ["messages", i, ...marker.path] });
  });
  const last = readMarker({ cache_control: readFieldValue(request, "cache_control") }, []);
  return { tools: on("tools"), system: on("system"), messages, last };
}

/** The cache lifetime that the request asks for, which is that of its last marker. */
export function askedTtl(request: WireRequest): Ttl | undefined {
  return Object.values(listMarkers(request)).flat().at(-1)?.ttl;
}
