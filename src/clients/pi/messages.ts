// pi's messages, as pieces.
import { asCount, asString, type JsonObject } from "../../base/json.ts";
import { timeOf } from "../../base/time.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import {
  imagePart,
  nativeOf,
  recordedCost,
  nativesIn,
  note,
  PROMPT,
  REPLY,
  SUMMARY,
  textPart,
  withPointers,
  without,
  type Native,
  type Piece,
  type Request,
} from "../translated/session.ts";

/** Undefined if nothing was billed, as for an error. Entries' own ids are too short to tell copies apart by. */
export function requestIn(
  { usage: raw, responseId, model: own, responseModel, timestamp }: Native,
  model: string,
  endedAt: number,
): Request | undefined {
  const { input, output, cacheRead, cacheWrite, cacheWrite1h, reasoning, cost } = nativeOf(raw);
  const write1h = asCount(cacheWrite1h);
  const usage = {
    input: asCount(input),
    output: asCount(output),
    read: asCount(cacheRead),
    write1h,
    write5m: Math.max(0, asCount(cacheWrite) - write1h),
  };
  if (promptTokens(usage) + usage.output === 0) return undefined;
  const about = {
    model: asString(responseModel ?? own) ?? model,
    startedAt: timeOf(timestamp) || endedAt,
    endedAt,
  };
  const id = asString(responseId) || `pi ${about.startedAt} ${about.model} ${Object.values(usage).join()}`;
  return {
    id,
    ...about,
    usage,
    thinkingTokens: asCount(reasoning) || undefined,
    recordedUsd: recordedCost(nativeOf(cost).total),
  };
}

function partOf(entry: Native): JsonObject {
  const { type, data, id, name } = entry;
  if (type === "toolCall") return { type: "tool_use", id, name, input: entry.arguments };
  return type === "image" ? imagePart(data) : { ...entry };
}

const entriesOf = ({ content }: Native): Native[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : nativesIn(content);

/** `holder` has the content that is sent, which a later edit can have replaced. Undefined for a role that lagan does not know. */
export function piecesOf(
  message: Native,
  holder: Native,
  place: Pick<Piece, "at" | "line" | "folder">,
): Piece[] | undefined {
  const entries = entriesOf(holder);
  const where = { ...place, message };
  switch (message.role) {
    case "system":
      return [];
    case "user":
      return entries.map((entry, i) => ({ part: partOf(entry), role: PROMPT, opens: i === 0, ...where }));
    case "assistant": {
      const response = { model: asString(message.model) ?? "", request: requestIn(message, "", where.at) };
      return entries.map((entry) => ({
        part: partOf(entry),
        role: REPLY,
        response,
        put: (cut) => void (entry.arguments = cut.input),
        remove: () => void (holder.content = without(holder.content, entry)),
        ...where,
      }));
    }
    case "toolResult": {
      const part = {
        type: "tool_result",
        tool_use_id: message.toolCallId,
        content: entries.map(partOf),
        is_error: message.isError,
      };
      return [
        {
          part,
          role: PROMPT,
          put: (cut) => void (holder.content = withPointers(entries, cut.content)),
          ...where,
        },
      ];
    }
    case "bashExecution":
      if (message.excludeFromContext) return [];
      return [message.command, message.output].map((text) => ({
        part: textPart(text),
        role: note("command output"),
        ...where,
      }));
    case "custom":
    case "hookMessage":
      return entries.map((entry) => ({ part: partOf(entry), role: note("extensions' messages"), ...where }));
    case "branchSummary":
    case "compactionSummary":
      return [{ part: textPart(message.summary), role: SUMMARY, ...where }];
    default:
      return undefined;
  }
}
