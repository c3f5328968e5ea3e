// opencode's messages as pieces: those that 1.x and 2.x store, and those that 2.x shows a plugin.
//
// A 1.x message is `{ info, parts }`. A 2.x one has its facts at the top, and its list in `content`. Where they are
// stored, a call and its result are one entry of the model's message, whose `state` has the input and the output.
// Where 2.x shows them to a plugin, the result is a message of its own, in the role "tool".
import { asCount, asString, isObject, valueAt, type JsonObject } from "../../base/json.ts";
import { isShellReport } from "../../core/conversation/background.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { joinLog, splitLog } from "../../core/cut/log-text.ts";
import { recordedCost } from "../translated/billing.ts";
import {
  imagePart,
  parseDataUrl,
  removeEntry,
  resultPart,
  textPart,
  withPointers,
} from "../translated/parts.ts";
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

/** What the client sends in place of a result that it has cleared. */
const CLEARED = "[Old tool result content cleared]";
/** Kinds of 2.x row that are never sent. */
const UNSENT = /-switched$|^(?:idle|system|instructions)$/;

export const messageInfo = (message: Native): Native => asNative(message.info ?? message);
export const modelName = (info: Native): string | undefined =>
  asString(info.modelID ?? valueAt(info, ["model", "id"]) ?? valueAt(info, ["model", "modelID"]));
export const creationTime = (message: Native): number =>
  asCount(valueAt(messageInfo(message), ["time", "created"]));
export const isSummary = (message: Native): boolean =>
  message.info
    ? messageInfo(message).summary === true &&
      Boolean(messageInfo(message).finish) &&
      !messageInfo(message).error
    : message.type === "compaction" && Boolean(message.summary);

/** Undefined if nothing was billed. A fork copies a request under a new id, so its time and figures name it. */
export function parseRequest(message: Native, latestModel: string): ApiRequest | undefined {
  const info = messageInfo(message);
  const { input, output, reasoning, total, cache } = asNative(info.tokens);
  const read = asCount(asNative(cache).read);
  const write5m = asCount(asNative(cache).write);
  const stated = { input: asCount(input), output: asCount(output), read, write5m, write1h: 0 };
  // Up to 1.3.13 the output included the reasoning.
  const includesReasoning = asCount(total) === promptTokens(stated) + stated.output;
  const usage = includesReasoning ? stated : { ...stated, output: stated.output + asCount(reasoning) };
  if (promptTokens(usage) + usage.output === 0) return undefined;
  const model = modelName(info) ?? latestModel;
  const startedAt = creationTime(message);
  return {
    id: `opencode ${startedAt} ${model} ${Object.values(usage).join()}`,
    model,
    startedAt,
    endedAt: asCount(valueAt(info, ["time", "completed"])) || startedAt,
    usage,
    thinkingTokens: asCount(reasoning) || undefined,
    recordedUsd: recordedCost(info.cost),
    purpose: info.summary === true || message.type === "compaction" ? "compaction" : undefined,
  };
}

/** Any file that is not given as data becomes an empty part of the type "file". */
function contentPart(entry: Native): JsonObject {
  if (typeof entry.text === "string") return textPart(entry.text);
  const data = parseDataUrl(entry.url ?? entry.uri);
  return data ? imagePart(data) : { type: "file" };
}

function translateCall(id: unknown, name: unknown, holder: Native): PieceContent {
  const part = { type: "tool_use", id, name, input: holder.input };
  return { part, role: REPLY, put: (cut) => (holder.input = cut.input) };
}

/**
 * The result is `holder[key]`: a text, or a list of texts and files. Anything else is sent as JSON, and is never
 * cut.
 */
function translateResult(id: unknown, holder: Native, key: string, isError: boolean): PieceContent {
  const own = holder[key];
  const result = (content: unknown, put?: PieceContent["put"]): PieceContent => ({
    part: resultPart(id, content, isError),
    role: PROMPT,
    put,
  });
  if (typeof own === "string") return result(own, (cut) => (holder[key] = cut.content));
  if (!Array.isArray(own)) return result(JSON.stringify(own) ?? "");
  return result(asNatives(own).map(contentPart), (cut) => (holder[key] = withPointers(own, cut.content)));
}

/** Clearing only marks a result, so a log that it carried is still there. */
const clearedText = (id: unknown, { output }: Native): string =>
  joinLog(CLEARED, splitLog(asString(output) ?? "", id).log);

/** A fork sends a log again that the client has cleared. */
export function withLogShown(part: Native): Native {
  const state = asNative(part.state);
  const { compacted, ...time } = asNative(state.time);
  const output = compacted ? clearedText(part.callID, state) : CLEARED;
  return output === CLEARED ? part : { ...part, state: { ...state, output, time, attachments: undefined } };
}

/** To carry a log, a cleared result must be sent again, so the client's placeholder becomes its text. */
function clearedResult(id: unknown, state: Native): PieceContent {
  const put = ({ content }: JsonObject): void => {
    state.output = content;
    delete state.attachments;
    delete asNative(state.time).compacted;
  };
  return { part: resultPart(id, clearedText(id, state), false), role: PROMPT, put };
}

/** 1.x keeps a result's images beside its one text, which therefore takes their pointers too. */
function resultWithFiles(id: unknown, state: Native, isError: boolean): PieceContent {
  const files = asNatives(state.attachments);
  const put = ({ content }: JsonObject): void => {
    const parts = asNatives(content);
    state.output = parts.flatMap(({ text }) => asString(text) || []).join("\n");
    state.attachments = files.filter((_, i) => parts[i + 1]?.type !== "text");
  };
  return {
    part: resultPart(id, [textPart(state.output), ...files.map(contentPart)], isError),
    role: PROMPT,
    put,
  };
}

/** A stored result that the client has not cleared. */
function sentResult(id: unknown, state: Native): PieceContent {
  const metadata = asNative(state.metadata);
  // In 1.x, a command that was stopped has an exit code of null.
  const failed = state.status === "error" || metadata.exit === null || asCount(metadata.exit) > 0;
  if (state.status === "completed" && asNatives(state.attachments).length > 0)
    return resultWithFiles(id, state, failed);
  // 2.x sends an error and its content as one JSON text, in which a log would not stand as it was written.
  if (isObject(state.error))
    return translateResult(id, { sent: { error: state.error, content: state.content } }, "sent", true);
  // 1.x sends what an interrupted command had printed, in place of its error.
  if (state.status === "error" && metadata.interrupted === true && typeof metadata.output === "string")
    return translateResult(id, metadata, "output", true);
  const key = ["output", "content", "error"].find((each) => state[each] !== undefined);
  return translateResult(id, state, key ?? "", failed);
}

function storedResult(id: unknown, state: Native): PieceContent {
  const isCleared = valueAt(state, ["time", "compacted"]);
  const made = isCleared ? clearedResult(id, state) : sentResult(id, state);
  // The model is not told a command's exit code, but a log can be.
  const exit_code = valueAt(state, ["metadata", "exit"]);
  const own = typeof exit_code === "number" ? { ...made, part: { ...made.part, exit_code } } : made;
  return isCleared ? { ...own, uncleared: storedResult(id, { ...state, time: undefined }).part } : own;
}

/** As 2.x shows it to a plugin. An error is an object, which is sent as its JSON, so a text can take its place. */
function shownResult(id: unknown, result: Native): PieceContent {
  const made = translateResult(id, result, "value", result.type === "error");
  return made.put || result.type !== "error" ? made : { ...made, put: (cut) => (result.value = cut.content) };
}

/** A `synthetic` entry is one that opencode wrote, such as the text of an attached file. */
function readPrompt(entries: readonly Native[]): PieceContent[] {
  const sent = entries.filter((entry) => !entry.ignored && contentPart(entry).type !== "file");
  const first = sent.find(({ synthetic }) => !synthetic);
  return sent.map((entry) => ({
    part: contentPart(entry),
    role: entry.synthetic ? note("attached file") : PROMPT,
    opens: entry === first,
  }));
}

/** The model's own pieces come first, and then the results of its calls. `message[list]` has the entries. */
function readResponse(message: Native, list: string): PieceContent[] {
  const own: PieceContent[] = [];
  const results: PieceContent[] = [];
  for (const entry of asNatives(message[list])) {
    const { type, text, callID = entry.id, tool = entry.name } = entry;
    if (type === "text") own.push({ part: textPart(text), role: REPLY });
    else if (type === "tool-call") own.push(translateCall(callID, tool, entry));
    else if (type === "tool") {
      own.push(translateCall(callID, tool, asNative(entry.state)));
      results.push(storedResult(callID, asNative(entry.state)));
    } else if (type === "reasoning") {
      // The provider's signature is in one of these. It tells two thoughts apart where their text is hidden.
      const part = {
        type: "thinking",
        thinking: text,
        seal: [entry.metadata, entry.native, entry.providerMetadata],
      };
      own.push({ part, role: REPLY, remove: () => removeEntry(message, list, entry) });
    }
  }
  const response = { model: modelName(messageInfo(message)) ?? "", request: parseRequest(message, "") };
  return [...own.map((each) => Object.assign(each, { response })), ...results];
}

function readContents(message: Native): PieceContent[] | undefined {
  const kind = messageInfo(message).role ?? message.type;
  const list = message.info ? "parts" : "content";
  const entries = asNatives(message[list]);
  if (isSummary(message)) {
    const written = entries.map(({ type, text }) => (type === "text" ? text : "")).join("");
    return [{ part: textPart(message.summary ?? written), role: SUMMARY }];
  }
  if (kind === "assistant") return readResponse(message, list);
  if (kind === "tool") return entries.map(({ id, result }) => shownResult(id, asNative(result)));
  if (kind === "user")
    return readPrompt(
      typeof message.text === "string" ? [textPart(message.text), ...asNatives(message.files)] : entries,
    );
  if (kind === "compaction" || UNSENT.test(String(kind))) return [];
  const text = asString(message.text ?? message.output);
  if (text === undefined) return undefined;
  return [{ part: textPart(text), role: note(isShellReport(text) ? "task notification" : String(kind)) }];
}

/** Undefined for a kind of message that lagan does not know. */
export function translateMessage(message: Native, line: number, folder?: string): MessagePiece[] | undefined {
  const position = { at: creationTime(message), line, folder, message };
  return readContents(message)?.map((each) => Object.assign(each, position));
}
