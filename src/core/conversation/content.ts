// Reads Messages API content into blocks. Transcripts, the plugin and the wire all hold this format.
import {
  makeBlock,
  type Block,
  type BlockFields,
  type BlockKind,
  type Facts,
  type Form,
  type Hold,
  type Place,
} from "./conversation.ts";
import { asObject, asString, eachString, type JsonObject, type JsonPath } from "../../base/json.ts";
import { INDEX, indexIn } from "../cut/old-cuts.ts";
import { pointerForm } from "../cut/pointer.ts";
import { readLog, saidEntry, splitLog } from "../cut/log-text.ts";
import { frameIn, MOVED } from "../move/frame.ts";
import { backgroundInNotification, backgroundInResult, isShellReport } from "./background.ts";
import { gapsIn } from "./call-files.ts";
import { documentsNamedIn } from "./documents.ts";
import { codexOutput, withEnding, type Output } from "./outputs.ts";
import { showsSuccess } from "./shell.ts";
import { imageSize, measure, type Measure } from "./tokens.ts";
import { describeCall, type ToolCall } from "./tools.ts";

/** Calls that await their results, kept by a reader from one message to the next. */
export type OpenCalls = Map<string, ToolCall>;

/** What a text in a user's message is: the user's own words, or something that the client put there. */
export interface TextRole {
  readonly kind: BlockKind;
  readonly label?: string;
  readonly hold?: Hold;
  readonly envelope?: string;
  readonly form?: Form;
}

/** Tokens that the API spends on framing, measured on billed requests. */
const RESULT_FRAME = 8;
const CALL_FRAME = 36;
const FIELD_FRAME = 14;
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

/** Clients append the user's mid-turn messages and standing instructions to a result's text. */
function hasLastingAttachment(text: string): boolean {
  if (USER_ANSWERS.test(text) || USER_INTERRUPTS.test(text)) return true;
  const tag = "<system-reminder>";
  for (let at = text.indexOf(tag); at >= 0; at = text.indexOf(tag, at + 1)) {
    if (!THROWAWAY_REMINDER.test(text.slice(at + tag.length, at + tag.length + 60))) return true;
  }
  return false;
}

function framed(size: Measure, frame: number): Measure {
  return { chars: size.chars, lines: size.lines, units: size.units + frame, fingerprint: size.fingerprint };
}

function factsIn(text: string, { kind, label }: TextRole): Facts | undefined {
  if (label === "task notification" || isShellReport(text)) return backgroundInNotification(text);
  const documents = kind === "prompt" ? documentsNamedIn(text) : [];
  return documents.length > 0 ? { documents } : undefined;
}

function logBlock(log: string, place: Place, toolUseId: string): Block {
  const { said, state = [], calls, brief, guided } = readLog(log);
  const { chars: saidChars, units: saidUnits } = measure(said.map(saidEntry).join("\n"));
  const stateUnits = measure(state.join("\n")).units;
  const facts = { log: { calls, saidChars, saidUnits, stateUnits, brief, guided } };
  return makeBlock(measure(log), place, { kind: "log", label: "log", toolUseId, facts });
}

export function textBlock(text: string, place: Place, role: TextRole): Block {
  if (role.kind === "injected" && indexIn(text))
    return makeBlock(measure(text), place, { kind: "injected", label: INDEX });
  if (role.kind === "summary" && frameIn(text))
    return makeBlock(measure(text), place, { kind: "summary", label: MOVED });
  const form = role.kind === "injected" ? pointerForm(text) : undefined;
  const facts = factsIn(text, role);
  return makeBlock(measure(text), place, form || facts ? { ...role, form: form ?? role.form, facts } : role);
}

function mediaBlock(part: JsonObject, place: Place, fields: BlockFields): Block {
  const source = asObject(part.source);
  const data = asString(source?.data) ?? "";
  const form: Form = part.type === "image" ? "image" : "document";
  // A sample of both ends tells two images apart without weighing megabytes of base64.
  const sample = measure(source?.type === "text" ? data : data.slice(0, 4096) + data.slice(-4096));
  const units = source?.type === "text" ? sample.units : UNKNOWN_MEDIA_TOKENS;
  return makeBlock(
    {
      chars: data.length,
      lines: source?.type === "text" ? sample.lines : 0,
      units,
      fingerprint: sample.fingerprint,
    },
    place,
    {
      ...fields,
      form,
      image: form === "image" ? imageSize(data) : undefined,
      // Media given by URL or file id has no bytes to keep.
      hold: data === "" ? "always" : fields.hold,
    },
  );
}

/** Blocks that lagan does not understand are weighed as they stand and never cut. */
function opaqueBlock(part: unknown, place: Place, kind: BlockKind, toolUseId?: string): Block {
  const label = asString(asObject(part)?.type) ?? "unknown";
  return makeBlock(measure(JSON.stringify(part) ?? ""), place, { kind, form: "opaque", label, toolUseId });
}

/** Most blocks lie at one of a few paths, which they share to save memory. */
const sharedPaths = new WeakMap<JsonPath, Map<string | number, JsonPath>>();

function within(place: Place, ...keys: JsonPath): Place {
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

function factsOfOutput(
  text: string,
  output: Output | undefined,
  { exit_code }: JsonObject,
): Facts | undefined {
  if (output) return { frameChars: text.length - output.text.length - (output.running?.length ?? 0) };
  return typeof exit_code === "number" ? { exitCode: String(exit_code) } : undefined;
}

function resultBlocks(sent: JsonObject, place: Place, open: OpenCalls | undefined): Block[] {
  const result = withEnding(sent);
  const call = open?.get(asString(result.tool_use_id) ?? "");
  const toolUseId = call?.id ?? asString(result.tool_use_id) ?? "";
  open?.delete(toolUseId);
  // Only a check's output is worth searching for failures.
  const maybeCheck = !call || call.purpose === "check";
  const mayPrintFiles = !call || (call.printed.length > 0 && call.family !== "Read");
  const textPart = (whole: string, at: Place, first: boolean): Block[] => {
    const { own: text, log, rest } = splitLog(whole, toolUseId);
    const output = codexOutput(text, call);
    const facts = factsOfOutput(text, output, result) ?? (first ? backgroundInResult(text, call) : undefined);
    const gaps = mayPrintFiles ? gapsIn(text) : undefined;
    const own = makeBlock(framed(measure(text), first ? RESULT_FRAME : 0), at, {
      kind: "result",
      toolUseId,
      form:
        pointerForm(text) ?? (STUB.test(text) || BESIDE_CUT_MEDIA.test(text.slice(-800)) ? "stub" : "text"),
      outcome:
        result.is_error === true || Number(output?.exitCode ?? 0) !== 0
          ? "error"
          : maybeCheck && !showsSuccess(output?.text ?? text, call?.showsExitCode === true)
            ? "failing"
            : "ok",
      hold: hasLastingAttachment(text + rest) ? "always" : "none",
      facts: gaps ? { ...facts, ...gaps } : facts,
    });
    return log ? [own, logBlock(log, at, toolUseId)] : [own];
  };
  const { content } = result;
  if (!Array.isArray(content) || content.length === 0)
    return textPart(asString(content) ?? "", within(place, "content"), true);
  const blocks = content.flatMap((entry: unknown, i) => {
    const part = asObject(entry);
    const at = within(place, "content", i);
    if (part?.type === "text" && typeof part.text === "string")
      return textPart(part.text, within(at, "text"), i === 0);
    if (part?.type === "image" || part?.type === "document") {
      return mediaBlock(part, at, { kind: "result", toolUseId, hold: "none" });
    }
    return opaqueBlock(entry, at, "result", toolUseId);
  });
  // Editing a result that loaded a tool changes the tool list, and an attachment can run on into later parts.
  if (
    blocks.some(
      ({ kind, label, hold, form }) =>
        label === "tool_reference" || (kind === "result" && hold === "always" && form === "text"),
    )
  )
    for (const block of blocks) block.hold = "always";
  return blocks;
}

function callBlocks(
  use: JsonObject,
  place: Place,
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
    const label = String(path.findLast((key) => typeof key === "string"));
    const form = pointerForm(text);
    if ((text.length < MIN_INPUT_CHARS && !form) || NAMING_FIELD.test(label)) {
      units += size.units + (path.length > 2 ? 4 : 0);
    } else {
      const at = within(place, ...path);
      inputs.push(makeBlock(size, at, { kind: "input", label, form, call, hold: call.inputHold }));
    }
  });
  return [makeBlock(framed(NOTHING, units), place, { kind: "call", call }), ...inputs];
}

/** `roleOf` says what each plain text in the message is. `folder` is where its tool calls ran. */
export function readContent(
  content: unknown,
  place: Place,
  roleOf: (text: string) => TextRole,
  open?: OpenCalls,
  folder?: string,
): Block[] {
  if (typeof content === "string") return [textBlock(content, place, roleOf(content))];
  if (!Array.isArray(content)) return [];
  const parts = content.map((entry: unknown, i): Block[] => {
    const part = asObject(entry);
    const at = within(place, i);
    switch (part?.type) {
      case "text": {
        const text = asString(part.text) ?? "";
        return [textBlock(text, within(at, "text"), roleOf(text))];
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
        return [mediaBlock(part, at, { kind: roleOf("").kind, label: roleOf("").label, hold: "valued" })];
      default:
        return [opaqueBlock(entry, at, roleOf("").kind === "reply" ? "reply" : "injected")];
    }
  });
  return parts.length === 1 ? parts[0]! : parts.flat();
}
