// Which bytes make up a session: its transcript up to a point, its subagents' files, its saved tool outputs and its tasks.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../../../base/errors.ts";
import { asObject, parseJson, type JsonObject } from "../../../base/json.ts";
import { plural } from "../../../base/text.ts";
import type { ModelTable } from "../../../core/billing/models.ts";
import { TRANSCRIPT } from "../../../store/content/snapshots.ts";
import { listFolder, readAt, readWhole, statsUnder, withFile } from "../../../system/files.ts";
import { eachLine } from "../../../system/lines.ts";
import { whyUnportable } from "../../../system/names.ts";
import { TASK_LIST, type SnapshotSource, type SourceFile } from "../../forking.ts";
import { promptFinder } from "../transcript/prompts.ts";
import { RowBytes } from "../transcript/row-bytes.ts";
import { isChained, type Row } from "../transcript/rows.ts";
import { type Session, sessionId, sessionOf } from "../transcript/session.ts";
import { readTranscript, type Transcript } from "../transcript/transcript.ts";
import { taskFiles } from "./task-list.ts";

const OPENING_BYTES = 8192;
const LOG = /\.jsonl(?:\.record)?$/i;
const SAVED_OUTPUT = /([\w-]{8,64})[\\/]+tool-results[\\/]+([\w.-]{0,200}\w)(?=[^\w.-]|\.\W)/g;

function promptsIn({ file, rows }: Transcript): Row[] {
  const isPrompt = promptFinder();
  return withFile(file, (fd) => {
    const source = new RowBytes(file, fd);
    const recordOf = (row: Row): JsonObject =>
      asObject(parseJson(Buffer.from(source.read(row).raw, "latin1").toString())) ?? {};
    return rows.filter((row) => row.blocks.some(({ kind }) => kind === "prompt") && isPrompt(recordOf(row)));
  });
}

/** The last row to take: the end of the nth prompt's turn, or else the last whole record. */
function lastRow({ rows }: Transcript, prompts: readonly Row[], at: number | undefined): Row | undefined {
  if (at !== undefined && at > prompts.length)
    throw new LaganError(
      `--at ${at} is too far: the session has ${plural(prompts.length, "prompt")}.`,
      "usage",
    );
  const next = at === undefined ? undefined : prompts[at];
  // The client logs a prompt as queued before it writes its row.
  return next ? rows.findLast((row) => row.index < next.index && isChained(row)) : rows.at(-1);
}

/** The offset after a row, and after its newline if that has been written. */
function endOf(file: string, { offset, length }: Row): number {
  const after = withFile(file, (fd) => readAt(fd, offset + length, 2).toString("latin1"));
  return offset + length + (/^\r?\n/.exec(after)?.[0].length ?? 0);
}

/** How many bytes of a log are whole lines that were written by the time `until`. */
function bytesWrittenBy(file: string, until: number): number {
  return withFile(file, (fd, end) => {
    let whole = 0;
    let over = false;
    let dated = until === Infinity;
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
    if (!entry.isFile() || !/^agent-.*\.jsonl$/i.test(entry.name)) return [];
    const opening = withFile(file, (fd) => readAt(fd, 0, OPENING_BYTES).toString());
    return opening.includes(`"sessionId":"${sessionId(transcript)}"`)
      ? [[`subagents/${entry.name}`, file]]
      : [];
  });
}

/** The files in the session's folder, as they stood at `until`. Links are not followed. */
function sideFiles(transcript: string, until: number): SourceFile[] {
  const folder = path.join(path.dirname(transcript), sessionId(transcript));
  const own = (fs.lstatSync(folder, { throwIfNoEntry: false })?.isDirectory() ? statsUnder(folder) : [])
    .filter(({ stats }) => stats.isFile())
    .map(({ file }): [string, string] => [path.relative(folder, file).split(path.sep).join("/"), file]);
  const all = [...new Map([...looseSubagents(transcript), ...own])]
    .filter(([name]) => name.includes("/") && !name.split("/").some(whyUnportable))
    .map(([name, file]) => ({
      path: name,
      file,
      sizeBytes: LOG.test(name) ? bytesWrittenBy(file, until) : fs.statSync(file).size,
    }));
  const logs = new Set(
    all.filter((each) => LOG.test(each.path) && each.sizeBytes > 0).map((each) => each.path.toLowerCase()),
  );
  // A saved output has no timestamp, so a snapshot that stops early gets only those that its text names.
  return all.filter(
    ({ path: name }) =>
      logs.has(name.toLowerCase()) ||
      (until === Infinity
        ? !LOG.test(name)
        : logs.has(name.toLowerCase().replace(/\.meta\.json$/, ".jsonl"))),
  );
}

/** Looks first under `session`, which the text names as the owner: a fork's outputs are in its source's folder. */
function savedOutput(transcript: string, session: string, name: string): SourceFile | undefined {
  for (const owner of [session, sessionId(transcript)]) {
    const file = path.join(path.dirname(transcript), owner, "tool-results", name);
    const stats = whyUnportable(name) ? undefined : fs.lstatSync(file, { throwIfNoEntry: false });
    if (stats?.isFile()) return { path: `tool-results/${name}`, file, sizeBytes: stats.size };
  }
  return undefined;
}

function taskSource(file: string): SourceFile {
  // The client rewrites a task in place, so it is read at once.
  const bytes = readWhole(file);
  return { path: TASK_LIST + path.basename(file), file, sizeBytes: bytes.length, bytes };
}

export function snapshotSource(
  whole: Session,
  lastPrompt: number | undefined,
  models: ModelTable,
): SnapshotSource {
  const { file } = whole.transcript;
  const allPrompts = promptsIn(whole.transcript);
  const last = lastRow(whole.transcript, allPrompts, lastPrompt);
  const sizeBytes = last ? endOf(file, last) : 0;
  const partial = last !== whole.transcript.rows.at(-1);
  const session = partial ? sessionOf(readTranscript(file, undefined, sizeBytes), models) : whole;
  const { transcript, branch } = session;
  if (branch.sidechain)
    throw new LaganError(`${file} is a subagent's transcript. Its parent session holds it.`, "refused");
  if (branch.rows.length === 0) throw new LaganError(`${file} holds no conversation.`);
  const prompts = allPrompts.filter(({ offset }) => offset < sizeBytes);
  const ownerByOutput = new Map<string, string>();
  return {
    facts: {
      title: transcript.title,
      project: transcript.cwd ?? "",
      model: session.conversation.model.id,
      tokens: session.window.totalTokens,
      prompts: prompts.length,
    },
    warnings: transcript.warnings.list(),
    files() {
      const turnEnds = prompts
        .slice(1)
        .flatMap((_, i) => lastRow(transcript, prompts, i + 1) ?? [])
        .map(({ offset, length }) => offset + length + 1);
      return [
        { path: TRANSCRIPT, file, sizeBytes, turnEnds },
        ...sideFiles(file, partial ? session.activeAt : Infinity),
        ...(partial ? [] : taskFiles(file).map(taskSource)),
      ];
    },
    see(text) {
      if (text.includes("tool-results"))
        for (const [, owner, name] of text.matchAll(SAVED_OUTPUT)) ownerByOutput.set(name!, owner!);
    },
    *namedFiles() {
      for (const [name, owner] of ownerByOutput) {
        const found = savedOutput(file, owner, name);
        if (found) yield found;
      }
    },
  };
}
