// All the text in a transcript, on its live chain or not.
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asArray, asObject, asString, valueAt, type JsonObject } from "../../base/json.ts";
import { timeOf } from "../../base/time.ts";
import { listFolder } from "../../system/files.ts";
import { eachLineOf } from "../../system/lines.ts";
import { passagesIn, textIn, type PassageKind, type PassageRequest, type PassagesRead } from "../passages.ts";
import { fallsShort } from "./passage-sieve.ts";
import { attachmentBlocks, userTextRole } from "./transcript/injected.ts";
import { promptFinder } from "./transcript/prompts.ts";
import { recordsOn } from "./transcript/records.ts";
import { FORK_RECORD } from "./transcript/rows.ts";
import { sessionId } from "./transcript/session.ts";
import { Titles } from "./transcript/titles.ts";

/** Lines that say what the session is called and where it ran, and those that can be prompts. */
const ABOUT = /"type": ?"(?:user|summary|ai-title|custom-title|relocated|lagan-fork)"/;
/** Any other line has only notes of the client's, which are no prompts. */
const SAYS = /"(?:message|queued_command)"/;
const RESULT = /"type": ?"tool_result"/;

function kindIn(record: JsonObject, text: string): PassageKind {
  if (record.type === "assistant") return "reply";
  const { kind } = userTextRole(record, text);
  // What opens a subagent's file is its parent's words.
  if (kind === "prompt") return record.isSidechain === true ? "input" : kind;
  return kind === "summary" ? kind : "result";
}

function textsOf(record: JsonObject): ReturnType<typeof passagesIn> {
  // Older clients kept a subagent's messages only in its parent's progress notes.
  const noted = record.type === "progress" && asObject(valueAt(record, ["data", "message"]));
  if (noted) return textsOf({ ...noted, isSidechain: true });
  if (record.type !== "attachment")
    return passagesIn(valueAt(record, ["message", "content"]), (text) => kindIn(record, text));
  const { type, prompt, commandMode, content, snippet } = asObject(record.attachment) ?? {};
  if (type === "queued_command")
    return passagesIn(prompt, () => (commandMode === "task-notification" ? "result" : "prompt"));
  const texts =
    type === "file"
      ? [valueAt(content, ["file", "content"])]
      : String(type).startsWith("hook_")
        ? [content, ...asArray(content)]
        : [snippet];
  return texts.flatMap((text) => (typeof text === "string" ? { kind: "result", text } : []));
}

export function passagesOf(file: string, request: PassageRequest): PassagesRead {
  const { wants, visit, visitNote, bytes } = request;
  const titles = new Titles();
  const isPrompt = promptFinder();
  const prompts: { at: number; text: string }[] = [];
  const isAgent = path.basename(file).startsWith("agent-");
  let parent: string | undefined = undefined;
  let forkOf: string | undefined = undefined;
  let at: number = 0;
  // Taken from the lines that are always read, so that it does not depend on what is asked for.
  let lastAskedAt = 0;
  eachLineOf(file, bytes, (line) => {
    const least = titles.clues.cwd === undefined ? undefined : request.least;
    if (least && fallsShort(line.bytes, least)) return;
    const raw = line.bytes.toString("latin1");
    const wanted = (least?.kind !== "prompt" || SAYS.test(raw)) && wants(raw);
    if (!wanted && (!ABOUT.test(raw) || RESULT.test(raw))) return;
    for (const { value: record } of recordsOn(file, line, () => undefined)) {
      titles.see(record);
      at = timeOf(record.timestamp) || at;
      if (record.type === "user" && !RESULT.test(raw)) lastAskedAt = timeOf(record.timestamp) || lastAskedAt;
      parent ??= asString(record.sessionId);
      if (record.type === FORK_RECORD) forkOf = asString(record.sourceId);
      if (isPrompt(record)) prompts.push({ at, text: textIn(valueAt(record, ["message", "content"])) });
      if (visitNote && wanted && record.type === "attachment")
        for (const block of attachmentBlocks(record, 0))
          visitNote(asString(valueAt(record, block.path)) ?? "");
      for (const passage of wanted ? textsOf(record) : []) visit({ ...passage, at, prompt: prompts.length });
    }
  });
  const activeAt = lastAskedAt || at;
  const { custom, generated, cwd = "" } = titles.clues;
  if (custom || generated)
    visit({
      kind: "title",
      text: titles.title,
      at: prompts[0]?.at ?? activeAt,
      prompt: Math.min(1, prompts.length),
    });
  const id = (isAgent && parent) || sessionId(file);
  return { id, title: titles.title, project: cwd, forkOf: forkOf ?? null, activeAt, prompts };
}

/** The files to which the client moved results that were too large. */
export function savedOutputsOf(file: string): string[] {
  const folder = path.join(file.replace(/\.jsonl$/i, ""), "tool-results");
  return (unlessFault(() => listFolder(folder)) ?? []).flatMap((entry) =>
    entry.isFile() && /\.(?:txt|json)$/.test(entry.name) ? path.join(folder, entry.name) : [],
  );
}
