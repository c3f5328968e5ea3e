// What a subagent was asked to do. Newer clients note that beside its transcript; else its parent's call says.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asObject, asString, parseJson, type JsonObject } from "../../base/json.ts";
import { rememberLast } from "../../base/remember.ts";
import { fileStamp, readWhole } from "../../system/files.ts";
import { contentParts, contentText } from "../passages.ts";
import { findOwnerFolder, sideFolder } from "./locate.ts";
import { eachRecord } from "./transcript/records.ts";

const STARTS_AGENT = /"name": ?"(?:Agent|Task)"/;

/** Each task's description, by the prompt that went with it. A call has no result yet while its agent runs. */
function readTasks(transcript: string): Map<string, string> {
  const tasks = new Map<string, string>();
  const startsAgent = (bytes: Buffer): boolean => STARTS_AGENT.test(bytes.toString("latin1"));
  eachRecord(transcript, startsAgent, ({ message }) => {
    for (const { input } of contentParts(asObject(message)?.content)) {
      const { prompt, description } = asObject(input) ?? {};
      if (typeof prompt === "string" && typeof description === "string") tasks.set(prompt, description);
    }
  });
  return tasks;
}

/** A session's subagents are described one after another, so its tasks are read only once. */
const lastTasks = rememberLast<Map<string, string>>();

/** The description in the call that started the subagent, or else its whole prompt. */
function findTask(file: string): string | undefined {
  let prompt: string | undefined;
  const isSearching = (): boolean => prompt === undefined;
  eachRecord(file, isSearching, ({ type, message }) => {
    if (type === "user") prompt ??= contentText(asObject(message)?.content);
  });
  const owner = findOwnerFolder(file);
  if (prompt === undefined || owner === undefined) return prompt;
  const transcript = `${owner}.jsonl`;
  const tasks = unlessFault(() =>
    lastTasks(`${transcript} ${fileStamp(transcript)}`, () => readTasks(transcript)),
  );
  return tasks?.get(prompt) ?? prompt;
}

/** The small file beside a subagent's transcript. Empty if it is missing or damaged. */
export function readAgentMeta(file: string): JsonObject {
  const meta = `${sideFolder(file)}.meta.json`;
  return asObject(fs.existsSync(meta) && unlessFault(() => parseJson(readWhole(meta).toString()))) ?? {};
}

export function describeAgent(file: string): { task: string | undefined; parent: string | undefined } {
  const { description, parentAgentId } = readAgentMeta(file);
  const parent = asString(parentAgentId);
  return {
    task: asString(description) ?? unlessFault(() => findTask(file)),
    parent: parent && path.join(path.dirname(file), `agent-${parent}.jsonl`),
  };
}
