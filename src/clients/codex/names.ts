// What a thread is called: the name that the user gave it, or else the words that they typed first.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asString, parseJson } from "../../base/json.ts";
import { rememberLast } from "../../base/remember.ts";
import { readWhole, formatStamp } from "../../system/files.ts";
import type { FileState } from "../client.ts";
import { asNative } from "../translated/session.ts";
import { homeAround, threadId } from "./files.ts";

const lastNames = rememberLast<ReadonlyMap<unknown, string>>();

/**
 * Each thread's name, by its id. The last line for an id counts. Like Codex, this passes over a line that it cannot
 * read.
 */
function readNames(index: string): Map<unknown, string> {
  const lines = (unlessFault(() => readWhole(index).toString()) ?? "").split("\n");
  const entries = lines.map((line) => asNative(parseJson(line.trim())));
  return new Map(entries.map(({ id, thread_name }) => [id, asString(thread_name)?.trim() ?? ""]));
}

/** Codex keeps names in one file beside its sessions, so a thread can be renamed while its rollout stays as it was. */
export function readThreadName(file: string): FileState["named"] {
  const home = homeAround(file);
  if (home === undefined) return undefined;
  const index = path.join(home, "session_index.jsonl");
  if (!fs.existsSync(index)) return undefined;
  const stats = fs.statSync(index);
  const names = lastNames(`${index} ${formatStamp(stats)}`, () => readNames(index));
  return { title: names.get(threadId(file)) ?? "", changedAt: stats.ctimeMs };
}

/** The editor extension and the app put the open tabs, the selection or the attached files before what was typed. */
const PREAMBLE = /^\s*#[^]*\n## My request(?: for Codex)?:\s*(?=\S)/;

export const stripPreamble = (prompt: string): string => prompt.replace(PREAMBLE, "");
