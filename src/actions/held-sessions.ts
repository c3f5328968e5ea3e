// The sessions of which lagan holds anything, whether or not their transcripts are still there, and which
// of them a `delete` means.
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../base/errors.ts";
import { asObject, asString, parseJson } from "../base/json.ts";
import { groupBy, maxBy } from "../base/lists.ts";
import { headline } from "../base/text.ts";
import { Recording } from "../recordings/recordings.ts";
import { sessionId, statSession } from "../sessions/find.ts";
import { matchesProject } from "../sessions/projects.ts";
import { readRecords } from "../store/billing/call-records.ts";
import { listColumn, rowTime } from "../store/billing/charge-table.ts";
import { readRoots } from "../store/content/sweep.ts";
import { isRecordingFile, recordingsFolder, sessionJournalFolders } from "../store/home.ts";
import { readMembers } from "../store/journals/holdout.ts";
import { readAt, statFilesUnder, withFile } from "../system/files.ts";
import { fromLastLine } from "../system/lines.ts";

const OPENING_BYTES = 1 << 20;

/** What one of lagan's records says of a session. */
interface Trace {
  readonly session: string;
  /** When the session was in use, in epoch milliseconds. */
  readonly at?: number;
  readonly project?: string | undefined;
  /** Its transcript or recording, which may be gone. */
  readonly file?: string | undefined;
}

function* findTraces(home: string): Generator<Trace> {
  const { entries, damaged, pending, snapshots, deleted } = readRoots(home);
  for (const entry of entries) {
    const at = Date.parse(entry.at);
    if (entry.kind === "fork") {
      yield { session: entry.sourceId, at, project: entry.project, file: entry.sourcePath };
      yield { session: entry.forkId, at, project: entry.project, file: entry.forkPath };
    } else {
      const file = entry.kind === "proxy" ? undefined : entry.transcriptPath;
      yield { session: entry.sessionId, at, project: entry.project, file };
    }
  }
  for (const line of damaged)
    for (const session of line.sessions) yield { session, at: Date.parse(line.at ?? "") };
  for (const note of pending.values()) if (note) yield { session: note.sessionId, at: Date.parse(note.at) };
  for (const snapshot of [...snapshots, ...deleted.values()]) {
    if (!snapshot) continue;
    const { sessionId: session, createdAt, project, sourcePath } = snapshot;
    yield { session, at: Date.parse(createdAt), project, file: sourcePath ?? undefined };
  }
  for (const { file } of statFilesUnder(recordingsFolder(home)))
    if (isRecordingFile(file)) yield { session: path.parse(file).name, file };
  for (const [session, { at, transcriptPath }] of readMembers(home))
    yield { session, at: Date.parse(at), file: transcriptPath };
  for (const { file, stats } of sessionJournalFolders.flatMap((locate) => statFilesUnder(locate(home))))
    yield { session: path.parse(file).name, at: stats.mtimeMs };
  for (const { origin, table } of readRecords(home).batches) {
    const at = maxBy(listColumn(table, rowTime), (time) => time);
    const { session, main, project } = origin;
    if (session !== "") yield { session, at, ...(main && { project, file: origin.path }) };
  }
}

const groupTraces = (home: string): Map<string, Trace[]> =>
  groupBy(findTraces(home), ({ session }) => session);

export function findHeldSession(home: string, typed: string): string {
  const wanted = sessionId(typed);
  const begun = [...groupTraces(home).keys()].filter((id) => wanted !== "" && id.startsWith(wanted));
  const found = begun.includes(wanted) ? [wanted] : begun;
  if (found.length === 1) return found[0]!;
  if (found.length === 0) throw new LaganError(`lagan holds nothing of a session "${headline(typed, 60)}".`);
  throw new LaganError(
    `"${wanted}" is ambiguous: it matches ${found.length} sessions (${found.slice(0, 5).join(", ")}).`,
    "usage",
  );
}

const listTracedFiles = (traces: Trace[]): string[] => [...new Set(traces.flatMap(({ file }) => file || []))];

/** By the file's last line, where that has a time: a file's own time of change is reset when it is copied. */
export function readLastWriteTime(file: string): number | undefined {
  const parseTime = (line: string): number | undefined =>
    Date.parse(asString(asObject(parseJson(line))?.timestamp) ?? "") || undefined;
  const stamped = file.endsWith(".jsonl")
    ? unlessFault(() => withFile(file, (fd, size) => fromLastLine(fd, size, parseTime)))
    : undefined;
  return stamped ?? unlessFault(() => statSession(file))?.mtimeMs;
}

function findLastUseTime(traces: Trace[]): number {
  const times = [...traces.map(({ at }) => at), ...listTracedFiles(traces).map(readLastWriteTime)];
  return maxBy(times, (at) => at || 0);
}

function readProject(file: string): string | undefined {
  if (!fs.existsSync(file)) return undefined;
  if (isRecordingFile(file)) return Recording.read(file).about.project;
  const opening = withFile(file, (fd) => readAt(fd, 0, OPENING_BYTES).toString());
  return asString(parseJson(/"cwd": ?("(?:[^"\\]|\\.)*")/.exec(opening)?.[1] ?? ""));
}

function findProject(traces: Trace[]): string | undefined {
  let project = traces.findLast((trace) => trace.project)?.project;
  for (const file of listTracedFiles(traces)) project ||= unlessFault(() => readProject(file));
  return project;
}

export interface SessionFilter {
  /** Sessions that were last used before this time. */
  readonly until: number;
  /** As `matchesProject` takes it. */
  readonly project: string | undefined;
}

export interface SessionSelection {
  readonly sessions: readonly string[];
  /** Those that match, but have a fork that does not and that needs their content. */
  readonly spared: readonly string[];
  /** Those that were left because their project cannot be told. */
  readonly unplaced: readonly string[];
}

/** `forksOf` gives all the sessions that descend from one. */
export function selectHeldSessions(
  home: string,
  { until, project }: SessionFilter,
  forksOf: (session: string) => readonly string[],
): SessionSelection {
  const held = groupTraces(home);
  const folders = new Map<string, string | undefined>();
  if (project !== undefined) {
    for (const [session, traces] of held) folders.set(session, findProject(traces));
    // A fork runs where its source did, so either can say where that was.
    for (const session of held.keys()) {
      const family = [session, ...forksOf(session)];
      const known = family.map((id) => folders.get(id)).find(Boolean);
      for (const id of family) folders.set(id, folders.get(id) || known);
    }
  }
  const old = [...held.keys()].filter(
    (session) => until === Infinity || findLastUseTime(held.get(session)!) < until,
  );
  const unplaced = new Set(old.filter((session) => project !== undefined && !folders.get(session)));
  const matching = new Set(
    old.filter((session) => !unplaced.has(session) && matchesProject(folders.get(session) ?? "", project)),
  );
  const spared = new Set([...matching].filter((session) => forksOf(session).some((id) => !matching.has(id))));
  const sessions = [...matching].filter((session) => !spared.has(session));
  return { sessions, spared: [...spared], unplaced: [...unplaced] };
}
