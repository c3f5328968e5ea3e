// pi's messages, as pieces.
import { asCount, asString, type JsonObject } from "../../base/json.ts";
import { parseEpochMs } from "../../base/time.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { recordedCost } from "../translated/billing.ts";
import { imagePart, removeEntry, resultPart, textPart, withPointers } from "../translated/parts.ts";
import {
  asNative,
  asNatives,
  note,
  PROMPT,
  REPLY,
  SUMMARY,
  type ApiRequest,
  type MessagePiece,
  type Native,
  type PieceContent,
} from "../translated/session.ts";

/** Undefined if nothing was billed, as for an error. `latestModel` is for a message that names none. */
export function parseRequest(message: Native, latestModel: string, endedAt: number): ApiRequest | undefined {
  const { input, output, cacheRead, cacheWrite, cacheWrite1h, reasoning, cost } = asNative(message.usage);
  const write1h = asCount(cacheWrite1h);
  const write5m = Math.max(0, asCount(cacheWrite) - write1h);
  const usage = {
    input: asCount(input),
    output: asCount(output),
    read: asCount(cacheRead),
    write1h,
    write5m,
  };
  if (promptTokens(usage) + usage.output === 0) return undefined;
  const model = asString(message.responseModel ?? message.model) ?? latestModel;
  const startedAt = parseEpochMs(message.timestamp) || endedAt;
  // An entry's own id is too short to tell the requests of all sessions apart.
  const id = asString(message.responseId) || `pi ${startedAt} ${model} ${Object.values(usage).join()}`;
  const thinkingTokens = asCount(reasoning) || undefined;
  const recordedUsd = recordedCost(asNative(cost).total);
  return { id, model, startedAt, endedAt, usage, thinkingTokens, recordedUsd };
}

function translateEntry(entry: Native): JsonObject {
  const { type, data, id, name } = entry;
  if (type === "toolCall") return { type: "tool_use", id, name, input: entry.arguments };
  return type === "image" ? imagePart(data) : { ...entry };
}

function readContents(message: Native, holder: Native, at: number): PieceContent[] | undefined {
  const { content } = holder;
  const entries = typeof content === "string" ? [textPart(content)] : asNatives(content);
  switch (message.role) {
    case "system":
      return [];
    case "user":
      return entries.map((entry, i) => ({ part: translateEntry(entry), role: PROMPT, opens: i === 0 }));
    case "assistant": {
      const response = { model: asString(message.model) ?? "", request: parseRequest(message, "", at) };
      return entries.map((entry: Native) => ({
        part: translateEntry(entry),
        role: REPLY,
        response,
        put: (cut) => (entry.arguments = cut.input),
        remove: () => removeEntry(holder, "content", entry),
      }));
    }
    case "toolResult": {
      const part = resultPart(message.toolCallId, entries.map(translateEntry), message.isError);
      return [{ part, role: PROMPT, put: (cut) => (holder.content = withPointers(entries, cut.content)) }];
    }
    case "bashExecution": {
      const texts = message.excludeFromContext ? [] : [message.command, message.output];
      return texts.map((text) => ({ part: textPart(text), role: note("command output") }));
    }
    case "custom":
    case "hookMessage":
      return entries.map((entry) => ({ part: translateEntry(entry), role: note("extensions' messages") }));
    case "branchSummary":
    case "compactionSummary":
      return [{ part: textPart(message.summary), role: SUMMARY }];
    default:
      return undefined;
  }
}

type PiecePosition = Pick<MessagePiece, "at" | "line" | "folder">;

/**
 * Undefined for a role that lagan does not know. `holder` has the content that is sent: it is the message itself,
 * unless a later edit has replaced the content.
 */
export function translateMessage(
  message: Native,
  position: PiecePosition,
  holder = message,
): MessagePiece[] | undefined {
  return readContents(message, holder, position.at)?.map((each) =>
    Object.assign(each, position, { message }),
  );
}

/** The entry of a branch's or a move's last message, in the user's name. */
export const closingEntry = (text: string, timestamp: string): Native => ({
  type: "message",
  message: { role: "user", content: text, timestamp: Date.parse(timestamp) },
});
