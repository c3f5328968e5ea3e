// Reads a transcript for its bill alone, parsing few lines but those with usage. A file that has
// only grown is read from where the last reading stopped.
import fs from "node:fs";
import path from "node:path";
import { recovering } from "../../../base/errors.ts";
import { asObject, asString, type JsonObject } from "../../../base/json.ts";
import type { Origin } from "../../../store/billing/call-records.ts";
import { tabulate } from "../../../store/billing/charge-table.ts";
import { readAt, stampOf, withFile } from "../../../system/files.ts";
import { eachLine, type Line } from "../../../system/lines.ts";
import { digestOf } from "../../../system/content.ts";
import { isRecording } from "../../recorded/recordings.ts";
import { glanceAt, type Glance } from "../../summary.ts";
import { recordsOn } from "../transcript/records.ts";
import { FORK_RECORD } from "../transcript/rows.ts";
import { readSession, sessionId } from "../transcript/session.ts";
import { Titles } from "../transcript/titles.ts";
import { readTranscript } from "../transcript/transcript.ts";
import { Inspector, timeOf } from "./evidence.ts";
import type { Reading, Scanned } from "../../reading.ts";
import { scanRecording } from "../../recorded/scan.ts";
import { Skimmer } from "./skim.ts";
import { MAIN, Threads, type Thread } from "./agents.ts";

export interface Job {
  readonly file: string;
  readonly sizeBytes: number;
  readonly earlier: Reading | undefined;
}

export type Outcome = Scanned | { readonly fault: string };

const FINGERPRINT_BYTES = 4096;
const SHORT_LINE_BYTES = 700;
/** The first real prompt comes early or not at all. */
const OPENING_LINES = 200;
const MAX_WARNINGS = 3;
/** Ends the name of every count in a usage. The search is fastest from a rare first letter. */
const USAGE = Buffer.from('kens"');
const TITLE_OR_FORK = new RegExp(`"(?:custom-title|ai-title|summary|${FORK_RECORD})"`);

const skimmer = new Skimmer();

function fingerprintOf(fd: number, end: number): string {
  const length = Math.min(end, FINGERPRINT_BYTES);
  return digestOf(Buffer.concat([readAt(fd, 0, length), readAt(fd, end - length, length)])).slice(0, 16);
}

function hasOnlyGrown(earlier: Reading, fd: number, stats: fs.Stats): boolean {
  const [size, , , inode] = earlier.stamp.split(" ").map(Number);
  return (
    stats.ino === inode &&
    stats.size > size! &&
    fingerprintOf(fd, earlier.origin.readTo) === earlier.fingerprint
  );
}

/** A subagent's type is in a small file beside its transcript. */
function agentTypeOf(file: string): string {
  const meta = file.replace(/\.jsonl$/, ".meta.json");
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
function glanceFrom(
  inspector: Inspector,
  thread: Thread | undefined,
  file: string,
  end: number,
): Glance | undefined {
  let settled = thread !== undefined;
  let activeAt = thread?.at ?? NaN;
  if (thread) {
    inspector.each(thread.offset, end, (record: JsonObject) => {
      settled &&= record.subtype !== "compact_boundary" && record.explicit !== true;
      if (record.uuid !== undefined && timeOf(record) > activeAt) activeAt = timeOf(record);
    });
  }
  if (!thread || !settled) {
    const session = readSession(file);
    return session.branch.rows.length === 0 || session.branch.sidechain ? undefined : glanceAt(session);
  }
  const { model, ttl } = thread.setting;
  const lastUsedAt = inspector.startOf(thread.offset, thread.at, false);
  return {
    model,
    ttl,
    tokens: thread.windowTokens,
    basis: "billed",
    lastUsedAt: lastUsedAt || null,
    activeAt: activeAt || null,
  };
}

function read({ file, earlier: known }: Job, fd: number): Outcome {
  const stats = fs.fstatSync(fd);
  const earlier = known && hasOnlyGrown(known, fd, stats) ? known : undefined;
  const parent = /.*[/\\]([^/\\]+)[/\\]subagents[/\\](?:.*[/\\])?(?:agent-[^/\\]*|[^/\\]*\.record)$/.exec(
    file,
  )?.[1];
  const main = parent === undefined && !path.basename(file).startsWith("agent-");
  const inspector = new Inspector(file, fd);
  const threads = new Threads(
    inspector,
    main ? "subagent" : agentTypeOf(file),
    earlier?.threads ?? [],
    earlier?.inherited ?? false,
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

  const sideCalls = file.endsWith(".record");
  const wanted = ({ bytes, number }: Line): boolean =>
    // Not ending as a record does, it may be a torn one that had usage.
    (bytes[bytes.length - 1] !== 0x7d && bytes[bytes.length - 2] !== 0x7d) ||
    (titles.clues.prompt === undefined && number <= OPENING_LINES) ||
    (bytes.length < SHORT_LINE_BYTES && TITLE_OR_FORK.test(bytes.toString("latin1"))) ||
    sideCalls;
  eachLine({ file, fd, start: readTo, firstLine: lines + 1, end: stats.size }, (line) => {
    // An unfinished line is read again once the file has grown.
    if (line.ended) [lines, readTo] = [line.number, line.offset + line.bytes.length + 1];
    const billed = line.bytes.includes(USAGE);
    // A skim leaves out the folder and the session, which the first rows give.
    const skimmed =
      billed && session !== undefined && titles.clues.cwd !== undefined && skimmer.skim(line.bytes);
    if (skimmed) return threads.see(skimmed, line.offset, !main);
    if (!billed && !wanted(line)) return;
    for (const { value } of recordsOn(file, line, warn)) {
      skimmer.learn(value);
      titles.see(value);
      threads.see(value, line.offset, !main);
      session ??= asString(value.sessionId);
      if (value.type === FORK_RECORD) forkOf = asString(value.sourceId) ?? null;
    }
  });

  const charges = threads.charges();
  // Only the full reader can tell an empty session from a file of another kind.
  if (!main && !earlier && charges.length === 0) readTranscript(file);
  const origin: Origin = {
    path: file,
    session: session ?? sessionId(file),
    main,
    project: titles.clues.cwd ?? "",
    title: main ? titles.title : "",
    generation: earlier?.origin.generation ?? stats.ctimeMs,
    readFrom: earlier?.origin.readTo ?? 0,
    readTo,
  };
  const reading: Reading = {
    origin,
    stamp: stampOf(stats),
    fingerprint: fingerprintOf(fd, readTo),
    lines,
    clues: titles.clues,
    threads: [...threads.latest],
    inherited: threads.inherited,
    forkOf,
    warnings,
    glance: main ? glanceFrom(inspector, threads.latest.get(MAIN), file, stats.size) : undefined,
  };
  return { reading, batch: { origin, table: tabulate(charges) } };
}

export function scan(job: Job): Outcome {
  return recovering(
    () => (isRecording(job.file) ? scanRecording(job.file) : withFile(job.file, (fd) => read(job, fd))),
    ({ message }) => ({ fault: message }),
  );
}
