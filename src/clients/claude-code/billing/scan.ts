// Reads a transcript for its bill alone. This runs over every file of the user's history, so it parses few lines:
//
// - A line with usage is skimmed (skim.ts), and goes to agents.ts, which makes the charges and finds the misses.
// - A line without usage is parsed only if it can give the session's title or folder, or if it looks damaged.
//
// The result has a bookmark, which the index keeps. If the file has only grown by the next scan, that starts at the
// byte where this one stopped, and returns only the new charges. A file that was rewritten is read from its start.
import fs from "node:fs";
import path from "node:path";
import { recovering } from "../../../base/errors.ts";
import { asString } from "../../../base/json.ts";
import { scanGeneration, type Origin } from "../../../store/billing/call-records.ts";
import { rowCount, tabulate } from "../../../store/billing/charge-table.ts";
import { sha256Hex } from "../../../system/content.ts";
import { attempt, readAt, formatStamp, withFile } from "../../../system/files.ts";
import { eachLine, type FileLine } from "../../../system/lines.ts";
import type { Scan, ScannedFile } from "../../client.ts";
import type { WindowSummary } from "../../summary.ts";
import { isNamedAsTranscript, readOpening } from "../identify.ts";
import { findOwnerFolder, isAgentFile, sessionId } from "../locate.ts";
import { readLastRefreshTime } from "../model-calls.ts";
import { readAgentMeta } from "../subagents.ts";
import { parseRecords, recordTime, limitUselessLines } from "../transcript/records.ts";
import { FORK_RECORD } from "../transcript/rows.ts";
import { readSession, summariseSession } from "../transcript/session.ts";
import { Titles, type TitleClues } from "../transcript/titles.ts";
import { readTranscript } from "../transcript/transcript.ts";
import { BilledResponses, MAIN, type LastRequest, type ResponseState } from "./agents.ts";
import { Inspector } from "./evidence.ts";
import { Skimmer } from "./skim.ts";

/** Where a scan stopped, and what it knew then. */
interface Bookmark extends ResponseState {
  /** A hash of the first and last bytes that were read, to tell growth from a rewrite. */
  readonly fingerprint: string;
  /** How many whole lines were read. */
  readonly lines: number;
  readonly clues: TitleClues;
}

type EarlierScan = ScannedFile & Bookmark;

const FINGERPRINT_BYTES = 4096;
const SHORTEST_RECORD_BYTES = 10;
/** A record that gives a title or a folder is shorter than this. */
const SHORT_LINE_BYTES = 700;
/** The first real prompt comes early or not at all. */
const OPENING_LINES = 200;
const MAX_WARNINGS = 3;
/** The end of `_tokens"`, which every count in a usage has. A search is fastest from a rare first letter. */
const USAGE = Buffer.from('kens"');
const ABOUT_SESSION = new RegExp(`"(?:custom-title|ai-title|summary|relocated|${FORK_RECORD})"`);
const CLOSE_OBJECT = 0x7d;

/** The brace can be followed by a carriage return. */
const endsAsRecord = (bytes: Buffer): boolean =>
  bytes[bytes.length - 1] === CLOSE_OBJECT || bytes[bytes.length - 2] === CLOSE_OBJECT;

function hashEnds(fd: number, end: number): string {
  const length = Math.min(end, FINGERPRINT_BYTES);
  return sha256Hex(Buffer.concat([readAt(fd, 0, length), readAt(fd, end - length, length)])).slice(0, 16);
}

function hasOnlyGrown({ stamp, origin, fingerprint }: EarlierScan, fd: number, stats: fs.Stats): boolean {
  const [size, , , inode] = stamp.split(" ").map(Number);
  return stats.ino === inode && stats.size > size! && hashEnds(fd, origin.readTo) === fingerprint;
}

/** The last request tells the window's state. After a compaction or a rewind, only the full reader can. */
function summariseWindow(
  file: string,
  end: number,
  inspector: Inspector,
  last?: LastRequest,
): WindowSummary | undefined {
  let hasChanged = false;
  let activeAt = last?.at ?? NaN;
  if (last)
    inspector.each(last.offset, end, (record) => {
      hasChanged ||= record.subtype === "compact_boundary" || record.explicit === true;
      if (record.uuid !== undefined && recordTime(record) > activeAt) activeAt = recordTime(record);
    });
  if (!last || hasChanged) {
    const session = readSession(file);
    return session.branch.rows.length === 0 || session.branch.sidechain
      ? undefined
      : summariseSession(session);
  }
  const { model, ttl } = last.setting;
  const lastUsedAt = inspector.findRequestStart(last.offset, last.at, false) || null;
  return { model, ttl, tokens: last.windowTokens, basis: "billed", lastUsedAt, activeAt: activeAt || null };
}

/** `reused` is given only when it reads a file for the second time: the response ids that name several replies. */
function scan(file: string, fd: number, known: EarlierScan | undefined, reused: string[] = []): Scan {
  const stats = fs.fstatSync(fd);
  const earlier = known && hasOnlyGrown(known, fd, stats) ? known : undefined;
  const owner = findOwnerFolder(file);
  const main = !owner && !isAgentFile(file);
  const inspector = new Inspector(file, fd);
  const agentType = main ? undefined : asString(readAgentMeta(file).agentType) || "subagent";
  const start = earlier ?? { threads: [], inherited: false, ids: { reused } };
  const responses = new BilledResponses(inspector, agentType, start);
  const titles = new Titles(earlier?.clues);
  // What was wrong with an unfinished last line may have been mended since.
  const warnings =
    earlier?.warnings.filter((warning) => !warning.startsWith(`${file}:${earlier.lines + 1}:`)) ?? [];
  const warn = (number: number, message: string): void => {
    if (warnings.length < MAX_WARNINGS) warnings.push(`${file}:${number}: ${message}`);
  };
  // An old client's subagent file lies beside the sessions, and only its records say whose it is.
  let session = main ? sessionId(file) : earlier?.origin.session;
  if (owner) session = path.basename(owner);
  let forkOf = earlier?.forkOf ?? null;
  let lines = earlier?.lines ?? 0;
  let readTo = earlier?.origin.readTo ?? 0;

  const countLine = limitUselessLines(file);
  const skimmer = new Skimmer();
  const isCallLog = file.endsWith(".record");
  const isWanted = ({ bytes, number }: FileLine): boolean =>
    (titles.clues.prompt === undefined && number <= OPENING_LINES) ||
    (bytes.length < SHORT_LINE_BYTES && ABOUT_SESSION.test(bytes.toString("latin1"))) ||
    isCallLog;
  eachLine({ file, fd, start: readTo, firstLine: lines + 1, end: stats.size }, (line) => {
    const { bytes } = line;
    // An unfinished line is read again once the file has grown.
    if (line.ended) {
      lines = line.number;
      readTo = line.offset + bytes.length + 1;
    }
    const closed = endsAsRecord(bytes);
    countLine(line, bytes.length > SHORTEST_RECORD_BYTES && (closed || bytes.includes(CLOSE_OBJECT, -8)));
    const billed = bytes.includes(USAGE);
    // The first rows are parsed whole, for the folder and the session.
    const skimmed = billed && session !== undefined && titles.clues.cwd !== undefined && skimmer.skim(bytes);
    if (skimmed === "repeat") return;
    if (skimmed) return responses.see(skimmed, line.offset);
    // A line that does not end as a record does may be a torn one that had usage.
    if (!billed && closed && !isWanted(line)) return;
    for (const { value } of parseRecords(file, line, warn)) {
      titles.see(value);
      responses.see(value, line.offset);
      session ??= asString(value.sessionId);
      if (value.type === FORK_RECORD) forkOf = asString(value.sourceId) ?? null;
    }
  });

  // The first reply with a reused id was taken for the only one, so the file is read again knowing better.
  if (reused.length === 0 && responses.ids.reused.length > start.ids.reused.length)
    return scan(file, fd, undefined, responses.ids.reused);
  const charges = responses.charges();
  // Only the full reader can tell a subagent that has no bill yet from a file of another kind, for which it throws.
  if (!main && !earlier && charges.length === 0) readTranscript(file);
  const origin: Origin = {
    path: file,
    session: session ?? sessionId(file),
    main,
    project: titles.clues.cwd ?? "",
    title: main ? titles.title : "",
    generation: earlier?.origin.generation ?? scanGeneration(stats.ctimeMs),
    readFrom: earlier?.origin.readTo ?? 0,
    readTo,
    ...(responses.replaced.size > 0 && { replaces: [...responses.replaced] }),
  };
  const bookmark: Bookmark = {
    fingerprint: hashEnds(fd, readTo),
    lines,
    clues: titles.clues,
    threads: [...responses.latest],
    inherited: responses.inherited,
    ids: responses.ids,
  };
  const summary = main ? summariseWindow(file, stats.size, inspector, responses.latest.get(MAIN)) : undefined;
  const refreshedAt = isCallLog ? readLastRefreshTime(file) : undefined;
  return {
    file: { origin, stamp: formatStamp(stats), forkOf, warnings, summary, refreshedAt, bookmark },
    batch: { origin, table: tabulate(charges) },
  };
}

/** Workflows, hooks and plugins leave logs among the transcripts. They are neither sessions nor faults. */
function describeForeignFile(file: string): Scan {
  const stats = attempt(`read ${file}`, () => fs.statSync(file));
  const read = { generation: scanGeneration(stats.ctimeMs), readFrom: 0, readTo: stats.size };
  const origin = { path: file, session: "", main: false, project: "", title: "", ...read };
  return {
    file: {
      origin,
      stamp: formatStamp(stats),
      forkOf: null,
      warnings: [],
      summary: undefined,
      foreign: true,
    },
    batch: { origin, table: tabulate([]) },
  };
}

/** Throws for a transcript that cannot be read. A file that is neither named as one nor holds a conversation is `foreign`. */
export function scanTranscript(file: string, earlier: ScannedFile | undefined): Scan {
  const known = earlier?.bookmark ? { ...earlier, ...(earlier.bookmark as Bookmark) } : undefined;
  const read = (): Scan => withFile(file, (fd) => scan(file, fd, known));
  if (isNamedAsTranscript(file) || file.endsWith(".record")) return read();
  const found = recovering(read, (error) => {
    // An error with a cause is the system's, and says nothing of what the file holds.
    if (error.cause || readOpening(file).firstUuid) throw error;
    return undefined;
  });
  const isSession =
    found && (found.file.summary || rowCount(found.batch.table) > 0 || found.file.origin.readFrom > 0);
  return isSession ? found : describeForeignFile(file);
}

/** The version of Claude Code that made the latest request in these files. */
export function lastClientVersion(files: readonly ScannedFile[]): string | undefined {
  const latest = files.flatMap(({ bookmark }) => (bookmark as Partial<Bookmark> | undefined)?.threads ?? []);
  return latest.toSorted((a, b) => b[1].at - a[1].at)[0]?.[1].setting.client;
}
