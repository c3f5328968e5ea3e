// opencode's messages as pieces: those that 1.x and 2.x store, and those that 2.x shows a plugin.
import { asCount, asString, isObject, valueAt, type JsonObject } from "../../base/json.ts";
import { isShellReport } from "../../core/conversation/background.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { joinLog, splitLog } from "../../core/cut/log-text.ts";
import {
  base64In,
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

type Made = Pick<Piece, "part" | "role" | "put" | "remove" | "uncleared">;

/** What the client sends in place of a result that it has cleared. */
const CLEARED = "[Old tool result content cleared]";
/** Kinds of 2.x row that are never sent. */
const UNSENT = /-switched$|^(?:idle|system|instructions)$/;

export const infoOf = (message: Native): Native => nativeOf(message.info ?? message);
export const modelOf = (info: Native): string | undefined =>
  asString(info.modelID ?? valueAt(info, ["model", "id"]) ?? valueAt(info, ["model", "modelID"]));
export const createdAt = (message: Native): number => asCount(valueAt(infoOf(message), ["time", "created"]));
export const isSummary = (message: Native): boolean =>
  message.info
    ? infoOf(message).summary === true && Boolean(infoOf(message).finish) && !infoOf(message).error
    : message.type === "compaction" && Boolean(message.summary);

/** Undefined if nothing was billed. A fork copies a request under a new id, so its time and figures name it. */
export function requestIn(message: Native, latestModel: string): Request | undefined {
  const info = infoOf(message);
  const { input, output, reasoning, total, cache } = nativeOf(info.tokens);
  const read = asCount(nativeOf(cache).read);
  const write5m = asCount(nativeOf(cache).write);
  const stated = { input: asCount(input), output: asCount(output), read, write5m, write1h: 0 };
  // Up to 1.3.13 the output included the reasoning.
  const usage =
    asCount(total) === promptTokens(stated) + stated.output
      ? stated
      : { ...stated, output: stated.output + asCount(reasoning) };
  if (promptTokens(usage) + usage.output === 0) return undefined;
  const model = modelOf(info) ?? latestModel;
  const startedAt = createdAt(message);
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

function contentPart(entry: Native): JsonObject {
  const data = base64In(entry.url ?? entry.uri);
  return typeof entry.text === "string" ? textPart(entry.text) : data ? imagePart(data) : { type: "file" };
}

function callOf(id: unknown, name: unknown, holder: Native): Made {
  return {
    part: { type: "tool_use", id, name, input: holder.input },
    role: REPLY,
    put: (cut) => void (holder.input = cut.input),
  };
}

/** The result is `holder[key]`: a text, or a list of texts and files. */
function resultOf(id: unknown, holder: Native, key: string, is_error: boolean): Made {
  const own = holder[key];
  const isText = typeof own === "string";
  const content = isText
    ? own
    : Array.isArray(own)
      ? nativesIn(own).map(contentPart)
      : (JSON.stringify(own) ?? "");
  const put: Made["put"] = (cut) =>
    void (holder[key] = isText ? cut.content : withPointers(own, cut.content));
  return {
    part: { type: "tool_result", tool_use_id: id, content, is_error },
    role: PROMPT,
    put: isText || Array.isArray(own) ? put : undefined,
  };
}

/** Clearing only marks a result, so a log that it carried is still there. */
const clearedText = (id: unknown, { output }: Native): string =>
  joinLog(CLEARED, splitLog(asString(output) ?? "", id).log);

/** A fork sends a log again that the client has cleared. */
export function withLogShown(part: Native): Native {
  const state = nativeOf(part.state);
  const { compacted, ...time } = nativeOf(state.time);
  const output = compacted ? clearedText(part.callID, state) : CLEARED;
  return output === CLEARED ? part : { ...part, state: { ...state, output, time, attachments: undefined } };
}

/** To carry a log it must be sent again, so the client's placeholder becomes its text. */
function clearedResult(id: unknown, state: Native): Made {
  const put: Made["put"] = ({ content }) => {
    state.output = content;
    delete state.attachments;
    delete nativeOf(state.time).compacted;
  };
  return { ...resultOf(id, { output: clearedText(id, state) }, "output", false), put };
}

/** 1.x keeps a result's images beside its one text, which therefore takes their pointers too. */
function resultWithFiles(id: unknown, state: Native, is_error: boolean): Made {
  const files = nativesIn(state.attachments);
  const put: Made["put"] = ({ content }) => {
    const parts = nativesIn(content);
    state.output = parts.flatMap(({ text }) => asString(text) || []).join("\n");
    state.attachments = files.filter((_, i) => parts[i + 1]?.type !== "text");
  };
  const content = [textPart(state.output), ...files.map(contentPart)];
  return { part: { type: "tool_result", tool_use_id: id, content, is_error }, role: PROMPT, put };
}

function storedResult(id: unknown, state: Native): Made {
  const made = resultIn(id, state);
  // The model is not told a command's exit code, but a log can be.
  const exit_code = valueAt(state, ["metadata", "exit"]);
  const own = typeof exit_code === "number" ? { ...made, part: { ...made.part, exit_code } } : made;
  if (!valueAt(state, ["time", "compacted"])) return own;
  return { ...own, uncleared: storedResult(id, { ...state, time: undefined }).part };
}

function resultIn(id: unknown, state: Native): Made {
  // In 1.x, a command that was stopped has an exit code of null.
  const exit = valueAt(state, ["metadata", "exit"]);
  const failed = state.status === "error" || exit === null || asCount(exit) > 0;
  if (valueAt(state, ["time", "compacted"])) return clearedResult(id, state);
  if (state.status === "completed" && nativesIn(state.attachments).length > 0)
    return resultWithFiles(id, state, failed);
  // 2.x sends an error and its content as one JSON text, in which a log would not stand as it was written.
  if (isObject(state.error))
    return resultOf(id, { sent: { error: state.error, content: state.content } }, "sent", true);
  const metadata = nativeOf(state.metadata);
  // 1.x sends what an interrupted command had printed, in place of its error.
  if (state.status === "error" && metadata.interrupted === true && typeof metadata.output === "string")
    return resultOf(id, metadata, "output", true);
  return resultOf(
    id,
    state,
    ["output", "content", "error"].find((key) => state[key] !== undefined) ?? "",
    failed,
  );
}

/** As 2.x shows it to a plugin. An error is an object, which is sent as its JSON, so a text can take its place. */
function shownResult(id: unknown, result: Native): Made {
  const made = resultOf(id, result, "value", result.type === "error");
  return made.put || result.type !== "error"
    ? made
    : { ...made, put: (cut) => void (result.value = cut.content) };
}

/** Undefined for a kind of message that lagan does not know. */
export function piecesOf(message: Native, line: number, folder?: string): Piece[] | undefined {
  const info = infoOf(message);
  const kind = info.role ?? message.type;
  const where = { at: createdAt(message), line, folder, message };
  const list = message.info ? "parts" : "content";
  const entries = nativesIn(message[list]);
  if (isSummary(message))
    return [
      {
        part: textPart(
          message.summary ?? entries.map(({ type, text }) => (type === "text" ? text : "")).join(""),
        ),
        role: SUMMARY,
        ...where,
      },
    ];
  if (kind === "user") {
    const said =
      typeof message.text === "string"
        ? [{ type: "text", text: message.text }, ...nativesIn(message.files)]
        : entries;
    const sent = said.filter((entry) => !entry.ignored && contentPart(entry).type !== "file");
    const first = sent.find(({ synthetic }) => !synthetic);
    return sent.map((entry) => ({
      part: contentPart(entry),
      role: entry.synthetic ? note("attached file") : PROMPT,
      opens: entry === first,
      ...where,
    }));
  }
  if (kind === "tool")
    return entries.map(({ id, result }) => ({ ...shownResult(id, nativeOf(result)), ...where }));
  if (kind === "compaction" || UNSENT.test(String(kind))) return [];
  if (kind !== "assistant") {
    const text = asString(message.text ?? message.output);
    if (text === undefined) return undefined;
    const label = isShellReport(text) ? "task notification" : String(kind);
    return [{ part: textPart(text), role: note(label), ...where }];
  }
  const response = { model: modelOf(info) ?? "", request: requestIn(message, "") };
  const results: Made[] = [];
  const made = entries.flatMap((entry): Made[] => {
    const { type, text, callID = entry.id, tool = entry.name } = entry;
    if (type === "text") return [{ part: textPart(text), role: REPLY }];
    if (type === "tool-call") return [callOf(callID, tool, entry)];
    if (type === "tool") results.push(storedResult(callID, nativeOf(entry.state)));
    if (type === "tool") return [callOf(callID, tool, nativeOf(entry.state))];
    const part = {
      type: "thinking",
      thinking: text,
      seal: [entry.metadata, entry.native, entry.providerMetadata],
    };
    return type === "reasoning"
      ? [{ part, role: REPLY, remove: () => void (message[list] = without(message[list], entry)) }]
      : [];
  });
  return [
    ...made.map((each) => ({ ...each, response, ...where })),
    ...results.map((each) => ({ ...each, ...where })),
  ];
}
