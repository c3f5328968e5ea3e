// Which bytes make up a session: its transcript up to a point, its subagents' files, its saved tool outputs and its tasks.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../../../base/errors.ts";
import { parseJson } from "../../../base/json.ts";
import { plural } from "../../../base/text.ts";
import type { ModelTable } from "../../../core/billing/models.ts";
import { TRANSCRIPT } from "../../../store/content/snapshots.ts";
import { readAt, readWhole, statFilesUnder, withFile } from "../../../system/files.ts";
import { eachFileLine } from "../../../system/lines.ts";
import { whyUnportable } from "../../../system/names.ts";
import { TASK_LIST, type SnapshotSource, type SourceFile } from "../../forking.ts";
import { listMatchingFiles, sessionId, sideFolder } from "../locate.ts";
import { promptFinder } from "../transcript/prompts.ts";
import { withRowBytes } from "../transcript/row-bytes.ts";
import { isChained, type Row } from "../transcript/rows.ts";
import { buildSession, type Session } from "../transcript/session.ts";
import { readTranscript, type Transcript } from "../transcript/transcript.ts";
import { listTaskFiles } from "./task-list.ts";

const OPENING_BYTES = 8192;
const LOG = /\.jsonl(?:\.record)?$/i;
const LAST_TIMESTAMP = /"timestamp":"([^"]+)"(?![^]*"timestamp":")/;
/** The path of a saved output, in a text: its session's id, and its own name. */
const SAVED_OUTPUT = /([\w-]{8,64})[\\/]+tool-results[\\/]+([\w.-]{0,200}\w)(?=[^\w.-]|\.\W)/g;

function findPrompts({ file, rows }: Transcript): Row[] {
  const isPrompt = promptFinder();
  return withRowBytes(file, (bytes) =>
    rows.filter((row) => row.blocks.some(({ kind }) => kind === "prompt") && isPrompt(bytes.parse(row))),
  );
}

/** The last row to take: the end of the nth prompt's turn, or else the last whole record. */
function findLastRow({ rows }: Transcript, prompts: readonly Row[], at: number | undefined): Row | undefined {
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
function offsetAfter(file: string, { offset, length }: Row): number {
  const after = withFile(file, (fd) => readAt(fd, offset + length, 2).toString("latin1"));
  return offset + length + (/^\r?\n/.exec(after)?.[0].length ?? 0);
}

/** How many bytes of a log are whole lines that were written by the time `until`. */
function bytesWrittenBy(file: string, until: number): number {
  const takesAll = until === Infinity;
  let wholeBytes = 0;
  let isPast = false;
  let hasBegun = takesAll;
  eachFileLine(file, undefined, ({ bytes, offset, ended }) => {
    const stamp = takesAll ? undefined : LAST_TIMESTAMP.exec(bytes.toString("latin1"))?.[1];
    isPast ||= Date.parse(stamp ?? "") > until || (!ended && parseJson(bytes.toString()) === undefined);
    if (isPast) return;
    hasBegun ||= stamp !== undefined;
    wholeBytes = offset + bytes.length + Number(ended);
  });
  return hasBegun ? wholeBytes : 0;
}

/** Older clients kept subagents' files beside the sessions, and named the session inside. */
function looseSubagents(transcript: string): [string, string][] {
  return listMatchingFiles(path.dirname(transcript), /^agent-.*\.jsonl$/i).flatMap(
    (file): [string, string][] => {
      const opening = withFile(file, (fd) => readAt(fd, 0, OPENING_BYTES).toString());
      const isOwn = opening.includes(`"sessionId":"${sessionId(transcript)}"`);
      return isOwn ? [[`subagents/${path.basename(file)}`, file]] : [];
    },
  );
}

/** The files in the session's folder, as they stood at `until`. Links are not followed. */
function sideFiles(transcript: string, until: number): SourceFile[] {
  const folder = sideFolder(transcript);
  const own = (fs.lstatSync(folder, { throwIfNoEntry: false })?.isDirectory() ? statFilesUnder(folder) : [])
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
  return all.filter(({ path: name }) => {
    const log = name.toLowerCase().replace(/\.meta\.json$/, ".jsonl");
    return logs.has(log) || (until === Infinity && !LOG.test(name));
  });
}

/** Looks first under `session`, which the text names as the owner: a fork's outputs are in its source's folder. */
function findSavedOutput(transcript: string, session: string, name: string): SourceFile | undefined {
  for (const owner of [session, sessionId(transcript)]) {
    const file = path.join(path.dirname(transcript), owner, "tool-results", name);
    const stats = whyUnportable(name) ? undefined : fs.lstatSync(file, { throwIfNoEntry: false });
    if (stats?.isFile()) return { path: `tool-results/${name}`, file, sizeBytes: stats.size };
  }
  return undefined;
}

function readTask(file: string): SourceFile {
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
  const allPrompts = findPrompts(whole.transcript);
  const last = findLastRow(whole.transcript, allPrompts, lastPrompt);
  const sizeBytes = last ? offsetAfter(file, last) : 0;
  const partial = last !== whole.transcript.rows.at(-1);
  const session = partial ? buildSession(readTranscript(file, undefined, sizeBytes), models) : whole;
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
        .flatMap((_, i) => findLastRow(transcript, prompts, i + 1) ?? [])
        .map(({ offset, length }) => offset + length + 1);
      return [
        { path: TRANSCRIPT, file, sizeBytes, turnEnds },
        ...sideFiles(file, partial ? session.activeAt : Infinity),
        ...(partial ? [] : listTaskFiles(file).map(readTask)),
      ];
    },
    see(text) {
      if (text.includes("tool-results"))
        for (const [, owner, name] of text.matchAll(SAVED_OUTPUT)) ownerByOutput.set(name!, owner!);
    },
    // What is seen of one saved output can name another, so this must go on to entries that are added meanwhile.
    *namedFiles() {
      for (const [name, owner] of ownerByOutput) {
        const found = findSavedOutput(file, owner, name);
        if (found) yield found;
      }
    },
  };
}
