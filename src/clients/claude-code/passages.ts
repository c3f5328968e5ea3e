// All the text in a transcript, on its live chain or not.
import { asObject, asString, valueAt, type JsonObject } from "../../base/json.ts";
import { parseEpochMs } from "../../base/time.ts";
import { eachFileLine } from "../../system/lines.ts";
import {
  splitPassages,
  contentText,
  type PassageKind,
  type PassageRequest,
  type PassagesRead,
} from "../passages.ts";
import { isAgentFile, sessionId } from "./locate.ts";
import { fallsShort } from "./passage-sieve.ts";
import { attachmentBlocks, userTextRole } from "./transcript/injected.ts";
import { promptFinder } from "./transcript/prompts.ts";
import { parseRecords } from "./transcript/records.ts";
import { FORK_RECORD } from "./transcript/rows.ts";
import { Titles } from "./transcript/titles.ts";

/** Lines that say what the session is called and where it ran, and those that can be prompts. */
const ABOUT = /"type": ?"(?:user|summary|ai-title|custom-title|relocated|lagan-fork)"/;
/** Any other line has only notes of the client's, which are no prompts. */
const SAYS = /"(?:message|queued_command)"/;
const RESULT = /"type": ?"tool_result"/;

function classifyText(record: JsonObject, text: string): PassageKind {
  if (record.type === "assistant") return "reply";
  const { kind } = userTextRole(record, text);
  // What opens a subagent's file is its parent's words.
  if (kind === "prompt") return record.isSidechain === true ? "input" : kind;
  return kind === "summary" ? kind : "result";
}

function splitRecord(record: JsonObject): ReturnType<typeof splitPassages> {
  // Older clients kept a subagent's messages only in its parent's progress notes.
  const noted = record.type === "progress" && asObject(valueAt(record, ["data", "message"]));
  if (noted) return splitRecord({ ...noted, isSidechain: true });
  if (record.type !== "attachment")
    return splitPassages(valueAt(record, ["message", "content"]), (text) => classifyText(record, text));
  const { type, prompt, commandMode, content, snippet } = asObject(record.attachment) ?? {};
  if (type === "queued_command")
    return splitPassages(prompt, () => (commandMode === "task-notification" ? "result" : "prompt"));
  const texts = String(type).startsWith("hook_")
    ? [content].flat()
    : [type === "file" ? valueAt(content, ["file", "content"]) : snippet];
  return texts.flatMap((text) => (typeof text === "string" ? { kind: "result", text } : []));
}

export function readPassages(file: string, request: PassageRequest): PassagesRead {
  const { wants, visit, visitNote, bytes } = request;
  const titles = new Titles();
  const isPrompt = promptFinder();
  const prompts: { at: number; text: string }[] = [];
  let parent: string | undefined;
  let forkOf: string | undefined;
  let at = 0;
  // Taken from the lines that are always read, so that it does not depend on what is asked for.
  let lastAskedAt = 0;
  eachFileLine(file, bytes, (line) => {
    // No line is passed over until the session's folder is known.
    const least = titles.clues.cwd === undefined ? undefined : request.least;
    if (least && fallsShort(line.bytes, least)) return;
    const raw = line.bytes.toString("latin1");
    const wanted = (least?.kind !== "prompt" || SAYS.test(raw)) && wants(raw);
    if (!wanted && (!ABOUT.test(raw) || RESULT.test(raw))) return;
    for (const { value: record } of parseRecords(file, line)) {
      titles.see(record);
      at = parseEpochMs(record.timestamp) || at;
      if (record.type === "user" && !RESULT.test(raw))
        lastAskedAt = parseEpochMs(record.timestamp) || lastAskedAt;
      parent ??= asString(record.sessionId);
      if (record.type === FORK_RECORD) forkOf = asString(record.sourceId);
      if (isPrompt(record)) prompts.push({ at, text: contentText(valueAt(record, ["message", "content"])) });
      if (visitNote && wanted && record.type === "attachment")
        for (const block of attachmentBlocks(record, 0))
          visitNote(asString(valueAt(record, block.path)) ?? "");
      for (const passage of wanted ? splitRecord(record) : [])
        visit({ ...passage, at, prompt: prompts.length });
    }
  });
  const activeAt = lastAskedAt || at;
  const { custom, generated, cwd = "" } = titles.clues;
  const opening = { at: prompts[0]?.at ?? activeAt, prompt: Math.min(1, prompts.length) };
  if (custom || generated) visit({ kind: "title", text: titles.title, ...opening });
  const id = (isAgentFile(file) && parent) || sessionId(file);
  return { id, title: titles.title, project: cwd, forkOf: forkOf ?? null, activeAt, prompts };
}
