// Which bytes make up a session: its transcript up to a point, its subagents' files and its saved tool outputs.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../../../base/errors.ts";
import { parseJson } from "../../../base/json.ts";
import { plural } from "../../../base/text.ts";
import { listFolder, readAt, statsUnder, withFile } from "../../../system/files.ts";
import { eachLine } from "../../../system/lines.ts";
import { whyUnportable } from "../../../system/names.ts";
import { isChained, type Row } from "../transcript/rows.ts";
import { sessionId } from "../transcript/session.ts";
import type { Transcript } from "../transcript/transcript.ts";

export interface SourceFile {
  /** Its path within the snapshot. */
  readonly path: string;
  readonly file: string;
  readonly sizeBytes: number;
}

const OPENING_BYTES = 8192;
const LOG = /\.jsonl(?:\.record)?$/;

/** The rows at which the user said something new. A compaction's copies, and interruptions, do not count. */
export function promptsIn({ rows }: Transcript, typed: ReadonlySet<number>): Row[] {
  const seen = new Set<string>();
  return rows.filter(({ index, blocks, at }) => {
    const key = `${at} ${blocks.map(({ fingerprint }) => fingerprint).join()}`;
    return typed.has(index) && seen.size < seen.add(key).size;
  });
}

/** The last row to take: the end of the nth prompt's turn, or else the last whole record. */
export function lastRow(
  { rows }: Transcript,
  prompts: readonly Row[],
  at: number | undefined,
): Row | undefined {
  if (at !== undefined && at > prompts.length)
    throw new LaganError(
      `--at ${at} is too far: the session has ${plural(prompts.length, "prompt")}.`,
      "usage",
    );
  const next = at === undefined ? undefined : prompts[at];
  // The client logs a prompt as queued before it writes its row.
  return next ? rows.findLast((row) => row.index < next.index && isChained(row)) : rows.at(-1);
}

/** With its line's end, if that has been written. */
export function endOf(file: string, { offset, length }: Row): number {
  const after = withFile(file, (fd) => readAt(fd, offset + length, 2).toString("latin1"));
  return offset + length + (/^\r?\n/.exec(after)?.[0].length ?? 0);
}

/** How much of a log is whole lines, written by `until`. */
function wholeUntil(file: string, until: number): number {
  return withFile(file, (fd, end) => {
    let [whole, over, dated] = [0, false, until === Infinity];
    eachLine({ file, fd, end }, ({ bytes, offset, ended }) => {
      const stamp =
        until === Infinity
          ? undefined
          : /"timestamp":"([^"]+)"(?![^]*"timestamp":")/.exec(bytes.toString("latin1"))?.[1];
      over ||= Date.parse(stamp ?? "") > until || (!ended && parseJson(bytes.toString()) === undefined);
      dated ||= !over && stamp !== undefined;
      if (!over) whole = offset + bytes.length + Number(ended);
    });
    return dated ? whole : 0;
  });
}

/** Older clients kept subagents' files beside the sessions, and named the session inside. */
function looseSubagents(transcript: string): [string, string][] {
  const folder = path.dirname(transcript);
  return listFolder(folder).flatMap((entry): [string, string][] => {
    const file = path.join(folder, entry.name);
    if (!entry.isFile() || !/^agent-.*\.jsonl$/.test(entry.name)) return [];
    const opening = withFile(file, (fd) => readAt(fd, 0, OPENING_BYTES).toString());
    return opening.includes(`"sessionId":"${sessionId(transcript)}"`)
      ? [[`subagents/${entry.name}`, file]]
      : [];
  });
}

/** The files in the session's folder, as they stood at `until`. Links are not followed. */
export function sideFiles(transcript: string, until: number): SourceFile[] {
  const folder = path.join(path.dirname(transcript), sessionId(transcript));
  const own = (fs.lstatSync(folder, { throwIfNoEntry: false })?.isDirectory() ? statsUnder(folder) : [])
    .filter(({ stats }) => stats.isFile())
    .map(({ file }): [string, string] => [path.relative(folder, file).split(path.sep).join("/"), file]);
  const all = [...new Map([...looseSubagents(transcript), ...own])]
    .filter(([name]) => name.includes("/") && !name.split("/").some(whyUnportable))
    .map(([name, file]) => ({
      path: name,
      file,
      sizeBytes: LOG.test(name) ? wholeUntil(file, until) : fs.statSync(file).size,
    }));
  const logs = new Set(
    all.filter((each) => LOG.test(each.path) && each.sizeBytes > 0).map((each) => each.path),
  );
  // A saved output has no time of its own; it comes along if the text that is taken names it.
  return all.filter(
    ({ path: name }) =>
      logs.has(name) ||
      (until === Infinity ? !LOG.test(name) : logs.has(name.replace(/\.meta\.json$/, ".jsonl"))),
  );
}

/** A saved output that the text names. A fork's are in its source's folder. */
export function savedOutput(transcript: string, session: string, name: string): SourceFile | undefined {
  for (const owner of [session, sessionId(transcript)]) {
    const file = path.join(path.dirname(transcript), owner, "tool-results", name);
    const stats = whyUnportable(name) ? undefined : fs.lstatSync(file, { throwIfNoEntry: false });
    if (stats?.isFile()) return { path: `tool-results/${name}`, file, sizeBytes: stats.size };
  }
  return undefined;
}
