// The first place at which a request stops repeating the one before, in the order that the cache reads them.
import { findListingIds, OLD_INDEX_END } from "../core/cut/old-cuts.ts";
import { isCut } from "../core/conversation/conversation.ts";
import { asObject, asString } from "../base/json.ts";
import type { MissCause } from "../core/billing/misses.ts";
import { headline } from "../base/text.ts";
import { contentParts } from "./canonical.ts";
import { parseMessage, type WireMessage } from "./message.ts";
import {
  messageListKey,
  loadedTools,
  systemBlocks,
  toolName,
  readFieldValue,
  type RequestField,
  type WireRequest,
} from "./request.ts";

export interface Divergence {
  /** As the API writes it, such as `messages.4.content.0`. */
  readonly path: string;
  /** The kind of thing that was there. It quotes nothing. */
  readonly what: string;
  readonly cause: MissCause;
  readonly inMessages?: true;
  /** The later request has more pointers, or a new index. */
  readonly toPointer?: boolean;
}

/** An index that lagan 0.1's plugin left can be part of a system message, or of a result's text. */
const listOldIndexes = ({ messages }: WireRequest): string[] =>
  messages.flatMap(({ bytes }) => (bytes.includes(OLD_INDEX_END) ? findListingIds(bytes.toString()) : []));

/** A change in one of these loses the messages' cache. */
const SETTINGS = ["tool_choice", "speed", "response_format"];

/** -1 if the lists are the same. */
function firstChangedField(before: readonly RequestField[], after: readonly RequestField[]): number {
  const at = before.findIndex(({ hash }, i) => hash !== after[i]?.hash);
  return at < 0 && after.length > before.length ? before.length : at;
}

/** How many messages the two begin with in common, markers aside. */
export function sharedMessages(before: WireRequest, after: WireRequest): number {
  let count = Math.min(before.messages.length, after.messages.length);
  while (count > 0 && before.messages[count - 1]!.chain !== after.messages[count - 1]!.chain) count--;
  return count;
}

/** Whether `after` went back to an earlier point: it has no response that `before` lacks. */
export function isRewind(before: WireRequest, after: WireRequest): boolean {
  const lastResponse = after.messages.findLastIndex(({ role }) => role === "assistant");
  return lastResponse >= 0 && sharedMessages(before, after) > lastResponse;
}

const countPointers = ({ messages }: WireRequest): number =>
  messages.flatMap(({ blocks }) => blocks).filter(isCut).length;

function describeChange(before: WireMessage, after: WireMessage | undefined, path: string): Divergence {
  const parts = contentParts(parseMessage(before.bytes).content);
  const at = before.hashes.findIndex((hash, i) => hash !== after?.hashes[i]);
  const type = headline(asString(asObject(parts[at])?.type) ?? "", 40);
  const block = before.blocks.find((each) => type === "" || each.path[1] === at) ?? before.blocks[0];
  const call = block?.call && ` of ${headline(block.call.name, 40)}`;
  return {
    path: type === "" ? path : `${path}.content.${at}`,
    what: (type || block?.kind || "message") + (call ?? ""),
    cause: block?.kind === "thinking" ? "thinking-dropped" : "history-changed",
    inMessages: true,
  };
}

/** The first change in the tools or the system prompt. */
export function prefixDivergence(before: WireRequest, after: WireRequest): Divergence | undefined {
  const findPosition = (key: string, field: RequestField | undefined, otherwise: number): number =>
    field ? (after.fields.get(key)?.indexOf(field) ?? otherwise) : otherwise;
  const oldTools = loadedTools(before);
  const tools = loadedTools(after);
  const tool = firstChangedField(oldTools, tools);
  if (tool >= 0) {
    const name = headline(toolName(oldTools[tool] ?? tools[tool]!), 60);
    return { path: `tools.${findPosition("tools", tools[tool], tool)}`, what: name, cause: "tools-changed" };
  }
  const block = firstChangedField(systemBlocks(before), systemBlocks(after));
  if (block < 0) return undefined;
  const path =
    after.format === "responses"
      ? "instructions"
      : `system.${findPosition("system", systemBlocks(after)[block], block)}`;
  return { path, what: "text", cause: "system-changed" };
}

/** Undefined if `after` only adds to `before`. */
export function divergence(before: WireRequest, after: WireRequest): Divergence | undefined {
  const inPrefix = prefixDivergence(before, after);
  if (inPrefix) return inPrefix;
  const thinking = (request: WireRequest): string => {
    const { type, budget_tokens } = asObject(readFieldValue(request, "thinking")) ?? {};
    return JSON.stringify([type, budget_tokens]);
  };
  const hash = ({ fields }: WireRequest, key: string): string | undefined => fields.get(key)?.[0]?.hash;
  const setting =
    thinking(before) === thinking(after)
      ? SETTINGS.find((key) => hash(before, key) !== hash(after, key))
      : "thinking";
  if (setting) return { path: setting, what: "a setting", cause: "settings-changed" };
  const at = sharedMessages(before, after);
  const message = before.messages[at];
  if (!message) return undefined;
  const found = {
    ...describeChange(message, after.messages[at], `${messageListKey(after.format)}.${at}`),
    toPointer:
      countPointers(after) > countPointers(before) ||
      listOldIndexes(after).some((each) => !listOldIndexes(before).includes(each)),
  };
  return message.role === "system" && message.step === 0 && after.format !== "messages"
    ? { ...found, cause: "system-changed" }
    : found;
}
