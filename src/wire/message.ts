// One message of a request. It is parsed once, and shared by the later requests that repeat it.
import type { OpenCalls } from "../core/conversation/content.ts";
import type { Block } from "../core/conversation/conversation.ts";
import { asArray, asObject, asString, valueAt, type JsonObject, type JsonPath } from "../base/json.ts";
import type { Ttl } from "../core/billing/usage.ts";
import { readBlocks, readRole, type MessageRole } from "./blocks.ts";
import { contentHash, contentParts, shortHash } from "./canonical.ts";
import type { Format } from "./route.ts";

export interface Marker {
  readonly path: JsonPath;
  readonly ttl: Ttl;
  /** The client's own object, with any fields that lagan does not know. */
  readonly json: string;
}

export interface WireMessage {
  readonly bytes: Buffer;
  readonly role: MessageRole;
  /** The response that it is part of or follows, from 1; 0 before the first. */
  readonly step: number;
  /** A hash of each part of its content, and then one of its other fields. */
  readonly hashes: readonly string[];
  /** A hash of all messages up to and including this one, markers aside. */
  readonly chain: string;
  /** An id for the latest response, which stays the same when earlier thinking or results are edited. */
  readonly response: string;
  readonly blocks: readonly Block[];
  readonly callIds: readonly (string | undefined)[];
  /** For each block, a unique key that is the same in every request. Edits are stored by these. */
  readonly keys: readonly string[];
  /** Ids for its prompts and results that last even if a result is cleared. A cut is found again by one. */
  readonly anchors: readonly string[];
  readonly markers: readonly Marker[];
  /** The last of its parts that can take a marker; -1 if there is none. */
  readonly markable: number;
  /** The deferred tools that it loads or refers to. */
  readonly references: readonly string[];
}

export function readMarker(part: unknown, path: JsonPath): Marker[] {
  const marker = asObject(asObject(part)?.cache_control);
  const ttl = marker?.ttl === "1h" ? "1h" : "5m";
  return marker ? [{ path: [...path, "cache_control"], ttl, json: JSON.stringify(marker) }] : [];
}

/** Each part, after those inside it. */
function nestedParts(content: unknown, path: JsonPath): (readonly [unknown, JsonPath])[] {
  return asArray(content).flatMap((part, i) => [
    ...nestedParts(asObject(part)?.content, [...path, i, "content"]),
    [part, [...path, i]] as const,
  ]);
}

function readToolReference(part: unknown): string[] {
  const { type, tool_name, name, tool } = asObject(part) ?? {};
  const named = asString(tool_name ?? name ?? asObject(tool)?.name);
  return named && /^tool_(?:reference|addition|removal)$/.test(String(type)) ? [named] : [];
}

export function takesMarker(part: unknown): boolean {
  const { type, text } = asObject(part) ?? {};
  return type === "tool_use" || type === "tool_result" || (type === "text" && Boolean(text));
}

function makeBlockKey(block: Block, message: JsonObject, response: string): string {
  if (block.kind === "thinking") return `t ${contentHash(valueAt(message, block.path))}`;
  const owner = `${response} ${block.toolUseId ?? block.call?.id}`;
  return `${block.kind[0]} ${shortHash(`${owner} ${block.label} ${block.chars} ${block.fingerprint}`)}`;
}

/** Counts tool call ids in a request's messages. The list only grows, so counting resumes where it stopped. */
const tallies = new WeakMap<
  readonly WireMessage[],
  { counted: number; uses: Map<string | undefined, number> }
>();

function countUses(id: string | undefined, earlier: readonly WireMessage[]): number {
  const tally = tallies.get(earlier) ?? { counted: 0, uses: new Map<string | undefined, number>() };
  tallies.set(earlier, tally);
  for (; tally.counted < earlier.length; tally.counted++)
    for (const each of new Set(earlier[tally.counted]!.callIds))
      tally.uses.set(each, (tally.uses.get(each) ?? 0) + 1);
  return tally.uses.get(id) ?? 0;
}

function responseId(blocks: readonly Block[], earlier: readonly WireMessage[]): string {
  let name = earlier.at(-1)?.response ?? "";
  for (const { kind, call, fingerprint } of blocks) {
    // Some providers give every call the same id.
    if (kind === "call") name = shortHash(`${call?.id} ${countUses(call?.id, earlier)}`);
    if (kind === "reply") name = shortHash(name, String(fingerprint));
  }
  return name;
}

function openCalls(earlier: readonly WireMessage[], step: number): OpenCalls {
  const open: OpenCalls = new Map();
  for (let i = earlier.length - 1; earlier[i]?.step === step; i--)
    for (const { kind, call } of earlier[i]!.blocks) if (kind === "call" && call) open.set(call.id, call);
  return open;
}

export function parseMessage(bytes: Buffer): JsonObject {
  const message = asObject(JSON.parse(bytes.toString()));
  if (!message) throw new SyntaxError("a message is not an object");
  return message;
}

/** `earlier` are the messages before it in its request. Throws a SyntaxError if it is not a JSON object. */
export function readMessage(bytes: Buffer, format: Format, earlier: readonly WireMessage[]): WireMessage {
  const message = parseMessage(bytes);
  const before = earlier.at(-1);
  const role = readRole(message);
  const step = (before?.step ?? 0) + Number(role === "assistant" && before?.role !== "assistant");
  const open = openCalls(earlier, step);
  const blocks = readBlocks(message, format, earlier.length, new Map(open));
  for (const block of blocks) {
    block.step = step;
    block.call ??= open.get(block.toolUseId ?? "");
  }
  const response = responseId(blocks, earlier);
  const { content, ...otherFields } = message;
  const hashes = [...contentParts(content), otherFields].map(contentHash);
  const parts = nestedParts(content, ["content"]);
  const takesMarkers = format === "messages" && role !== "system";
  return {
    bytes,
    role,
    step,
    hashes,
    chain: shortHash(before?.chain ?? "", ...hashes),
    response,
    blocks,
    callIds: blocks.flatMap(({ kind, call }) => (kind === "call" ? [call?.id] : [])),
    keys: blocks.map((block) => makeBlockKey(block, message, response)),
    anchors: blocks
      .filter(({ kind }) => kind === "result" || kind === "prompt")
      .map(({ toolUseId, chars, fingerprint }) =>
        shortHash(response, toolUseId ?? `${chars} ${fingerprint}`),
      ),
    markers: parts.flatMap(([part, path]) => readMarker(part, path)),
    markable: takesMarkers ? asArray(content).findLastIndex(takesMarker) : -1,
    references: parts.flatMap(([part]) => readToolReference(part)),
  };
}
