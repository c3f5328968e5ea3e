// Reads a transcript for its bill alone, parsing few lines but those with usage. A file that has
// only grown is read from where the last reading stopped.
import fs from "node:fs";
import path from "node:path";
import { recovering } from "../../../base/errors.ts";
import { asObject, asString, type JsonObject } from "../../../base/json.ts";
import { generationOf, type Origin } from "../../../store/billing/call-records.ts";
import { rowCount, tabulate } from "../../../store/billing/charge-table.ts";
import { digestOf } from "../../../system/content.ts";
import { attempt, readAt, stampOf, withFile } from "../../../system/files.ts";
import { eachLine, type Line } from "../../../system/lines.ts";
import type { Scan, ScannedFile } from "../../client.ts";
import type { WindowSummary } from "../../summary.ts";
import { identify, isNamedAsTranscript } from "../identify.ts";
import { lastRefreshAt } from "../model-calls.ts";
import { recordsOn, uselessLineLimit } from "../transcript/records.ts";
import { FORK_RECORD } from "../transcript/rows.ts";
import { readSession, sessionId, summaryOf } from "../transcript/session.ts";
import { Titles, type TitleClues } from "../transcript/titles.ts";
import { readTranscript } from "../transcript/transcript.ts";
import { MAIN, BilledResponses, type LastRequest, type ReplyIds } from "./agents.ts";
import { Inspector, timeOf } from "./evidence.ts";
import { Skimmer } from "./skim.ts";

/** Where a scan stopped, and what it knew then. */
export interface Bookmark {
  /** A hash of the first and last bytes that were read, to tell growth from a rewrite. */
  readonly fingerprint: string;
  readonly lines: number;
  readonly clues: TitleClues;
  /** Each agent's latest request. The index stores it under this name. */
  readonly threads: readonly (readonly [string, LastRequest])[];
  readonly inherited: boolean;
  readonly ids: ReplyIds;
}

type Earlier = ScannedFile & Bookmark;

const FINGERPRINT_BYTES = 4096;
const SHORTEST_RECORD_BYTES = 10;
const SHORT_LINE_BYTES = 700;
/** The first real prompt comes early or not at all. */
const OPENING_LINES = 200;
const MAX_WARNINGS = 3;
/** Ends the name of every count in a usage. The search is fastest from a rare first letter. */
const USAGE = Buffer.from('kens"');
const ABOUT_SESSION = new RegExp(`"(?:custom-title|ai-title|summary|relocated|${FORK_RECORD})"`);

const endsAsRecord = (bytes: Buffer): boolean =>
  bytes[bytes.length - 1] === 0x7d || bytes[bytes.length - 2] === 0x7d;

function fingerprintOf(fd: number, end: number): string {
  const length = Math.min(end, FINGERPRINT_BYTES);
  return digestOf(Buffer.concat([readAt(fd, 0, length), readAt(fd, end - length, length)])).slice(0, 16);
}

function hasOnlyGrown(earlier: Earlier, fd: number, stats: fs.Stats): boolean {
  const [size, , , inode] = earlier.stamp.split(" ").map(Number);
  return (
    stats.ino === inode &&
    stats.size > size! &&
    fingerprintOf(fd, earlier.origin.readTo) === earlier.fingerprint
  );
}

/** A subagent's type is in a small file beside its transcript. */
function agentTypeOf(file: string): string {
  const meta = file.replace(/\.jsonl$/i, ".meta.json");
  try {
    return (
      (meta !== file &&
        fs.existsSync(meta) &&
        asString(asObject(JSON.parse(fs.readFileSync(meta, "utf8")))?.agentType)) ||
      "subagent"
    );
  } catch {
    return "subagent";
  }
}

/** The last call tells a session's state, unless something after it changed the window. */
function summaryAfter(
  inspector: Inspector,
  last: LastRequest | undefined,
  file: string,
  end: number,
): WindowSummary | undefined {
  let settled = last !== undefined;
  let activeAt = last?.at ?? NaN;
  if (last) {
    inspector.each(last.offset, end, (record: JsonObject) => {
      settled &&= record.subtype !== "compact_boundary" && record.explicit !== true;
      if (record.uuid !== undefined && timeOf(record) > activeAt) activeAt = timeOf(record);
    });
  }
  if (!last || !settled) {
    const session = readSession(file);
    return session.branch.rows.length === 0 || session.branch.sidechain ? undefined : summaryOf(session);
  }
  const { model, ttl } = last.setting;
  const lastUsedAt = inspector.startOf(last.offset, last.at, false);
  return {
    model,
    ttl,
    tokens: last.windowTokens,
    basis: "billed",
    lastUsedAt: lastUsedAt || null,
    activeAt: activeAt || null,
  };
}

function scan(file: string, fd: number, known: Earlier | undefined, reused: string[] = []): Scan {
  const stats = fs.fstatSync(fd);
  const earlier = known && hasOnlyGrown(known, fd, stats) ? known : undefined;
  const parent = /.*[/\\]([^/\\]+)[/\\]subagents[/\\](?:.*[/\\])?(?:agent-[^/\\]*|[^/\\]*\.record)$/.exec(
    file,
  )?.[1];
  const main = parent === undefined && !path.basename(file).startsWith("agent-");
  const inspector = new Inspector(file, fd);
  const responses = new BilledResponses(
    inspector,
    main ? "subagent" : agentTypeOf(file),
    earlier?.threads ?? [],
    earlier?.inherited ?? false,
    earlier?.ids ?? { reused },
  );
  const titles = new Titles(earlier?.clues);
  // What was wrong with an unfinished last line may have been mended since.
  const warnings =
    earlier?.warnings.filter((warning) => !warning.startsWith(`${file}:${earlier.lines + 1}:`)) ?? [];
  const warn = (number: number, message: string): void => {
    if (warnings.length < MAX_WARNINGS) warnings.push(`${file}:${number}: ${message}`);
  };
  let session = parent ?? (main ? sessionId(file) : earlier?.origin.session);
  let forkOf = earlier?.forkOf ?? null;
  let lines = earlier?.lines ?? 0;
  let readTo = earlier?.origin.readTo ?? 0;

  const count = uselessLineLimit(file);
  const skimmer = new Skimmer();
  const sideCalls = file.endsWith(".record");
  const wanted = ({ bytes, number }: Line): boolean =>
    (titles.clues.prompt === undefined && number <= OPENING_LINES) ||
    (bytes.length < SHORT_LINE_BYTES && ABOUT_SESSION.test(bytes.toString("latin1"))) ||
    sideCalls;
  eachLine({ file, fd, start: readTo, firstLine: lines + 1, end: stats.size }, (line) => {
    const { bytes } = line;
    // An unfinished line is read again once the file has grown.
    if (line.ended) {
      lines = line.number;
      readTo = line.offset + bytes.length + 1;
    }
    const closed = endsAsRecord(bytes);
    count(line, bytes.length > SHORTEST_RECORD_BYTES && (closed || bytes.includes(0x7d, -8)));
    const billed = bytes.includes(USAGE);
    // The first rows are parsed whole, for the folder and the session.
    const skimmed = billed && session !== undefined && titles.clues.cwd !== undefined && skimmer.skim(bytes);
    if (skimmed === "repeat") return;
    if (skimmed) return responses.see(skimmed, line.offset, !main);
    // A line that does not end as a record does may be a torn one that had usage.
    if (!billed && closed && !wanted(line)) return;
    for (const { value } of recordsOn(file, line, warn)) {
      titles.see(value);
      responses.see(value, line.offset, !main);
      session ??= asString(value.sessionId);
      if (value.type === FORK_RECORD) forkOf = asString(value.sourceId) ?? null;
    }
  });

  // The first reply with a reused id was taken for the only one, so the file is read again knowing better.
  if (responses.ids.reused.length > (earlier?.ids.reused ?? reused).length && reused.length === 0)
    return scan(file, fd, undefined, responses.ids.reused);
  const charges = responses.charges();
  // Only the full reader can tell an empty session from a file of another kind.
  if (!main && !earlier && charges.length === 0) readTranscript(file);
  const origin: Origin = {
    path: file,
    session: session ?? sessionId(file),
    main,
    project: titles.clues.cwd ?? "",
    title: main ? titles.title : "",
    generation: earlier?.origin.generation ?? generationOf(stats.ctimeMs),
    readFrom: earlier?.origin.readTo ?? 0,
    readTo,
    ...(responses.replaced.size > 0 && { replaces: [...responses.replaced] }),
  };
  const bookmark: Bookmark = {
    fingerprint: fingerprintOf(fd, readTo),
    lines,
    clues: titles.clues,
    threads: [...responses.latest],
    inherited: responses.inherited,
    ids: responses.ids,
  };
  const summary = main ? summaryAfter(inspector, responses.latest.get(MAIN), file, stats.size) : undefined;
  const refreshedAt = sideCalls ? lastRefreshAt(file) : undefined;
  return {
    file: { origin, stamp: stampOf(stats), forkOf, warnings, summary, refreshedAt, bookmark },
    batch: { origin, table: tabulate(charges) },
  };
}

/** Workflows, hooks and plugins leave logs among the transcripts. They are neither sessions nor faults. */
function otherKindOfFile(file: string): Scan {
  const stats = attempt(`read ${file}`, () => fs.statSync(file));
  const read = { generation: generationOf(stats.ctimeMs), readFrom: 0, readTo: stats.size };
  const origin = { path: file, session: "", main: false, project: "", title: "", ...read };
  return {
    file: { origin, stamp: stampOf(stats), forkOf: null, warnings: [], summary: undefined, foreign: true },
    batch: { origin, table: tabulate([]) },
  };
}

export function scanTranscript(file: string, earlier: ScannedFile | undefined): Scan {
  const known = earlier?.bookmark ? { ...earlier, ...(earlier.bookmark as Bookmark) } : undefined;
  const read = (): Scan => withFile(file, (fd) => scan(file, fd, known));
  if (isNamedAsTranscript(file) || file.endsWith(".record")) return read();
  const found = recovering(read, (error) => {
    if (error.cause || identify(file).firstUuid) throw error;
    return undefined;
  });
  return found && (found.file.summary || rowCount(found.batch.table) > 0 || found.file.origin.readFrom > 0)
    ? found
    : otherKindOfFile(file);
}

/** The version of Claude Code that made the latest request in these files. */
export function lastClientVersion(files: readonly ScannedFile[]): string | undefined {
  const latest = files.flatMap(({ bookmark }) => (bookmark as Partial<Bookmark> | undefined)?.threads ?? []);
  return latest.toSorted((a, b) => b[1].at - a[1].at)[0]?.[1].setting.client;
}
