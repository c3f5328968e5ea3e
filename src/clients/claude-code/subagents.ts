// What a subagent was asked to do. Newer clients note that beside its transcript; else its parent's call says.
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asArray, asObject, asString, parseJson, valueAt } from "../../base/json.ts";
import { rememberLast } from "../../base/remember.ts";
import { fileStamp, readWhole } from "../../system/files.ts";
import { eachLineOf } from "../../system/lines.ts";
import { textIn } from "../passages.ts";
import { recordsOn } from "./transcript/records.ts";

const STARTS_AGENT = /"name": ?"(?:Agent|Task)"/;
const SESSION_FOLDER = /^(.*)[/\\]subagents[/\\]/;

/** Each task's description, by the prompt that went with it. A call has no result yet while its agent runs. */
function tasksIn(transcript: string): Map<string, string> {
  const tasks = new Map<string, string>();
  eachLineOf(transcript, undefined, (line) => {
    if (!STARTS_AGENT.test(line.bytes.toString("latin1"))) return;
    for (const { value } of recordsOn(transcript, line, () => undefined))
      for (const block of asArray(valueAt(value, ["message", "content"]))) {
        const { prompt, description } = asObject(asObject(block)?.input) ?? {};
        if (typeof prompt === "string" && typeof description === "string") tasks.set(prompt, description);
      }
  });
  return tasks;
}

/** A session's subagents are described one after another. */
const lastTasks = rememberLast<Map<string, string>>();

function promptOf(file: string): string | undefined {
  let prompt: string | undefined;
  eachLineOf(file, undefined, (line) => {
    if (prompt !== undefined) return;
    for (const { value } of recordsOn(file, line, () => undefined))
      if (value.type === "user") prompt ??= textIn(valueAt(value, ["message", "content"]));
  });
  return prompt;
}

function taskOf(file: string): string | undefined {
  const prompt = promptOf(file);
  const folder = SESSION_FOLDER.exec(file)?.[1];
  if (prompt === undefined || folder === undefined) return prompt;
  const transcript = `${folder}.jsonl`;
  const tasks = unlessFault(() =>
    lastTasks(`${transcript} ${fileStamp(transcript)}`, () => tasksIn(transcript)),
  );
  return tasks?.get(prompt) ?? prompt;
}

export function describeAgent(file: string): { task: string | undefined; parent: string | undefined } {
  const meta = asObject(
    unlessFault(() => parseJson(readWhole(file.replace(/\.jsonl$/i, ".meta.json")).toString())),
  );
  const parent = asString(meta?.parentAgentId);
  return {
    task: asString(meta?.description) ?? unlessFault(() => taskOf(file)),
    parent: parent && path.join(path.dirname(file), `agent-${parent}.jsonl`),
  };
}
