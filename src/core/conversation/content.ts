// Reads Messages API content into blocks. Transcripts, the plugin and the wire all hold this format.
import {
  makeBlock,
  type Block,
  type BlockFields,
  type BlockKind,
  type Facts,
  type BlockPlace,
} from "./conversation.ts";
import {
  asObject,
  asString,
  eachString,
  fieldName,
  type JsonObject,
  type JsonPath,
} from "../../base/json.ts";
import { OLD_INDEX_LABEL, findOldIndex } from "../cut/old-cuts.ts";
import { pointerForm } from "../cut/pointer.ts";
import { readLog, formatSaid, splitLog } from "../cut/log-text.ts";
import { parseFrame, MOVED } from "../move/frame.ts";
import { readNotifiedTasks, readResultTasks, isShellReport } from "./background.ts";
import { findGaps } from "./call-files.ts";
import { findNamedDocuments } from "./documents.ts";
import { parseCodexOutput, markFailedEnding, type Output } from "./outputs.ts";
import { REMINDER_TAG } from "./reminders.ts";
import { showsSuccess } from "./shell.ts";
import { imageSize, measure, type TextSize } from "./tokens.ts";
import { describeCall, type ToolCall } from "./tools.ts";

/** Calls that await their results, kept by a reader from one message to the next. */
export type OpenCalls = Map<string, ToolCall>;

/** What a text in a user's message is: the user's own words, or something that the client put there. */
export type TextRole = Readonly<Pick<BlockFields, "kind" | "label" | "hold" | "envelope" | "form">>;

/** Tokens that the API spends on framing, measured on billed requests. */
const RESULT_FRAME = 8;
const CALL_FRAME = 36;
const FIELD_FRAME = 14;
const NESTED_FIELD_FRAME = 4;
/** For media whose size cannot be read, until billed growth corrects it. */
const UNKNOWN_MEDIA_TOKENS = 1500;
/** A shorter input string is weighed with its call. */
const MIN_INPUT_CHARS = 64;
/** Input fields that say what a call is about; the client and the rules both need them. */
const NAMING_FIELD = /^(?:(?:file_|notebook_)?path|filePath|url)$/;
const MAX_SHARED_PATHS = 64;
const NOTHING = measure("");

const STUB =
  /^(?:File unchanged since|Wasted call|\[Old tool result content cleared|<system-reminder>Warning: the file exists)/;
/** A plugin joins a text that it has left to the pointer for the image after it. That is no new output to cut. */
const BESIDE_CUT_MEDIA = /\n\[lagan:[0-9a-f]{12} [^\n\]]*(?:image|document)\][^\n]*$/;
const USER_ANSWERS =
  /^(?:User has answered|(?:The user doesn't want to|Permission (?:to use|for this))[^]{0,600}the user said)/i;
const USER_INTERRUPTS =
  /The user sent (?:a new message|the following message)|Approved Plan \(edited by user/;
const THROWAWAY_REMINDER =
  /^\s*(?:Whenever you read a file|This memory is|Warning: the file exists|The (?:TodoWrite|task) tools? ha|Token usage|<total_tokens>)/;

/** Whether a result has text that no cut may take. Clients append the user's mid-turn messages and standing instructions to a result's text. */
function hasLastingAttachment(text: string): boolean {
  if (USER_ANSWERS.test(text) || USER_INTERRUPTS.test(text)) return true;
  const reminders = text.split(REMINDER_TAG).slice(1);
  return reminders.some((reminder) => !THROWAWAY_REMINDER.test(reminder.slice(0, 60)));
}

function withFraming(size: TextSize, frame: number): TextSize {
  return { chars: size.chars, lines: size.lines, units: size.units + frame, fingerprint: size.fingerprint };
}

function readTextFacts(text: string, { kind, label }: TextRole): Facts | undefined {
  if (label === "task notification" || isShellReport(text)) return readNotifiedTasks(text);
  const documents = kind === "prompt" ? findNamedDocuments(text) : [];
  return documents.length > 0 ? { documents } : undefined;
}

function logBlock(log: string, place: BlockPlace, toolUseId: string): Block {
  const { said, state = [], calls, brief, guided } = readLog(log);
  const { chars: saidChars, units: saidUnits } = measure(said.map(formatSaid).join("\n"));
  const stateUnits = measure(state.join("\n")).units;
  const facts = { log: { calls, saidChars, saidUnits, stateUnits, brief, guided } };
  return makeBlock(measure(log), place, { kind: "log", label: "log", toolUseId, facts });
}

/** Makes the block for a text that is not in a tool's result, and recognises what lagan itself left there. */
export function textBlock(text: string, place: BlockPlace, role: TextRole): Block {
  if (role.kind === "injected" && findOldIndex(text))
    return makeBlock(measure(text), place, { kind: "injected", label: OLD_INDEX_LABEL });
  if (role.kind === "summary" && parseFrame(text))
    return makeBlock(measure(text), place, { kind: "summary", label: MOVED });
  const form = role.kind === "injected" ? pointerForm(text) : undefined;
  const facts = readTextFacts(text, role);
  return makeBlock(measure(text), place, form || facts ? { ...role, form: form ?? role.form, facts } : role);
}

function mediaBlock(part: JsonObject, place: BlockPlace, fields: BlockFields): Block {
  const source = asObject(part.source);
  const data = asString(source?.data) ?? "";
  const form = part.type === "image" ? "image" : "document";
  const isText = source?.type === "text";
  // A sample of both ends tells two images apart without weighing megabytes of base64.
  const sample = measure(isText ? data : data.slice(0, 4096) + data.slice(-4096));
  const size = isText ? sample : { ...sample, chars: data.length, lines: 0, units: UNKNOWN_MEDIA_TOKENS };
  const image = form === "image" ? imageSize(data) : undefined;
  // Media given by URL or file id has no bytes to keep.
  return makeBlock(size, place, { ...fields, form, image, hold: data === "" ? "always" : fields.hold });
}

/** Blocks that lagan does not understand are weighed as they stand and never cut. */
function opaqueBlock(part: unknown, place: BlockPlace, kind: BlockKind, toolUseId?: string): Block {
  const label = asString(asObject(part)?.type) ?? "unknown";
  return makeBlock(measure(JSON.stringify(part) ?? ""), place, { kind, form: "opaque", label, toolUseId });
}

/** Most blocks lie at one of a few paths, which they share to save memory. */
const sharedPaths = new WeakMap<JsonPath, Map<string | number, JsonPath>>();

/** The place that these keys lead to from `place`. */
function descend(place: BlockPlace, ...keys: JsonPath): BlockPlace {
  let { path } = place;
  for (const key of keys) {
    const known = sharedPaths.get(path) ?? new Map<string | number, JsonPath>();
    if (known.size === 0) sharedPaths.set(path, known);
    const longer = known.get(key) ?? [...path, key];
    if (known.size < MAX_SHARED_PATHS) known.set(key, longer);
    path = longer;
  }
  return { source: place.source, path };
}

function readOutputFacts(
  text: string,
  output: Output | undefined,
  { exit_code }: JsonObject,
): Facts | undefined {
  if (output) return { frameChars: text.length - output.text.length - (output.running?.length ?? 0) };
  return typeof exit_code === "number" ? { exitCode: String(exit_code) } : undefined;
}

function resultBlocks(sent: JsonObject, place: BlockPlace, open: OpenCalls | undefined): Block[] {
  const result = markFailedEnding(sent);
  const call = open?.get(asString(result.tool_use_id) ?? "");
  const toolUseId = call?.id ?? asString(result.tool_use_id) ?? "";
  open?.delete(toolUseId);
  // Only a check's output is worth searching for failures.
  const maybeCheck = !call || call.purpose === "check";
  const mayPrintFiles = !call || (call.printed.length > 0 && call.family !== "Read");
  const textPart = (whole: string, at: BlockPlace, first: boolean): Block[] => {
    const { own: text, log, rest } = splitLog(whole, toolUseId);
    const output = parseCodexOutput(text, call);
    const facts = readOutputFacts(text, output, result) ?? (first ? readResultTasks(text, call) : undefined);
    const gaps = mayPrintFiles ? findGaps(text) : undefined;
    const isStub = STUB.test(text) || BESIDE_CUT_MEDIA.test(text.slice(-800));
    let outcome: Block["outcome"] = "ok";
    if (result.is_error === true || Number(output?.exitCode ?? 0) !== 0) outcome = "error";
    else if (maybeCheck && !showsSuccess(output?.text ?? text, call?.showsExitCode === true))
      outcome = "failing";
    const own = makeBlock(withFraming(measure(text), first ? RESULT_FRAME : 0), at, {
      kind: "result",
      toolUseId,
      form: pointerForm(text) ?? (isStub ? "stub" : "text"),
      outcome,
      hold: hasLastingAttachment(text + rest) ? "always" : "none",
      facts: gaps ? { ...facts, ...gaps } : facts,
    });
    return log ? [own, logBlock(log, at, toolUseId)] : [own];
  };
  const { content } = result;
  if (!Array.isArray(content) || content.length === 0)
    return textPart(asString(content) ?? "", descend(place, "content"), true);
  const blocks = content.flatMap((entry: unknown, i) => {
    const part = asObject(entry);
    const at = descend(place, "content", i);
    if (part?.type === "text" && typeof part.text === "string")
      return textPart(part.text, descend(at, "text"), i === 0);
    if (part?.type === "image" || part?.type === "document")
      return mediaBlock(part, at, { kind: "result", toolUseId, hold: "none" });
    return opaqueBlock(entry, at, "result", toolUseId);
  });
  // Editing a result that loaded a tool changes the tool list, and an attachment can run on into later parts.
  const holdsAllParts = ({ kind, label, hold, form }: Block): boolean =>
    label === "tool_reference" || (kind === "result" && hold === "always" && form === "text");
  if (blocks.some(holdsAllParts)) for (const block of blocks) block.hold = "always";
  return blocks;
}

/** The block for a call, and one for each long string of its input. */
function callBlocks(
  use: JsonObject,
  place: BlockPlace,
  open: OpenCalls | undefined,
  folder: string | undefined,
): Block[] {
  const input = asObject(use.input) ?? {};
  const call = describeCall(asString(use.id) ?? "", asString(use.name) ?? "unknown", input, folder);
  open?.set(call.id, call);
  const inputs: Block[] = [];
  let units = CALL_FRAME + FIELD_FRAME * Object.keys(input).length;
  eachString(input, ["input"], (text, path) => {
    const size = measure(text);
    const label = fieldName(path);
    const form = pointerForm(text);
    if ((text.length < MIN_INPUT_CHARS && !form) || NAMING_FIELD.test(label)) {
      units += size.units + (path.length > 2 ? NESTED_FIELD_FRAME : 0);
    } else {
      const at = descend(place, ...path);
      inputs.push(makeBlock(size, at, { kind: "input", label, form, call, hold: call.inputHold }));
    }
  });
  return [makeBlock(withFraming(NOTHING, units), place, { kind: "call", call }), ...inputs];
}

/**
 * Makes the unweighed blocks of one message's `content`, which lies at `place`. `classifyText` says what each plain text in
 * it is. Its calls are added to `open`, and its results take theirs out. `folder` is where its tool calls ran.
 */
export function readContent(
  content: unknown,
  place: BlockPlace,
  classifyText: (text: string) => TextRole,
  open?: OpenCalls,
  folder?: string,
): Block[] {
  if (typeof content === "string") return [textBlock(content, place, classifyText(content))];
  if (!Array.isArray(content)) return [];
  const parts = content.map((entry: unknown, i): Block[] => {
    const part = asObject(entry);
    const at = descend(place, i);
    switch (part?.type) {
      case "text": {
        const text = asString(part.text) ?? "";
        return [textBlock(text, descend(at, "text"), classifyText(text))];
      }
      case "thinking":
      case "redacted_thinking":
        return [makeBlock(measure(asString(part.thinking) ?? ""), at, { kind: "thinking" })];
      case "tool_use":
        return callBlocks(part, at, open, folder);
      case "tool_result":
        return resultBlocks(part, at, open);
      case "image":
      case "document":
        return [
          mediaBlock(part, at, {
            kind: classifyText("").kind,
            label: classifyText("").label,
            hold: "valued",
          }),
        ];
      default:
        return [opaqueBlock(entry, at, classifyText("").kind === "reply" ? "reply" : "injected")];
    }
  });
  return parts.length === 1 ? parts[0]! : parts.flat();
}
