// Reads one of pi's session files as a `Translated`. Its entries form a tree, of which the last entry's path is sent.
import { asArray, asCount, asObject, asString, valueAt } from "../../base/json.ts";
import { headline } from "../../base/text.ts";
import { parseEpochMs } from "../../base/time.ts";
import { Warnings } from "../../base/warnings.ts";
import {
  asNative,
  parseSourceNote,
  type ApiRequest,
  type MessagePiece,
  type Native,
  type PieceEra,
  type ReadOptions,
  type Translated,
} from "../translated/session.ts";
import { eachRecord, warnUnknown } from "../translated/records.ts";
import { spellLines } from "../translated/spelling.ts";
import { contentText } from "../passages.ts";
import { spellFork } from "./copies.ts";
import { idInName, sessionAbove } from "./files.ts";
import { translateMessage, parseRequest } from "./messages.ts";

const LATEST_VERSION = 3;
/** The types of entry that are sent as a message, and the role that pi then gives each. */
const ROLES: Readonly<Record<string, string>> = {
  compaction: "compactionSummary",
  branch_summary: "branchSummary",
  custom_message: "custom",
};
const UNSENT =
  /^(?:session|session_info|model_change|thinking_level_change|usage|custom|label|context_edit)$/;

const asMessage = (entry: Native): Native =>
  entry.type === "message" ? asNative(entry.message) : { ...entry, role: ROLES[String(entry.type)] };

/** pi lists a change of its tools in a system message, by their names or their definitions. */
const isOnlyRecall = ([tool, ...others]: readonly unknown[]): boolean =>
  others.length === 0 && (valueAt(tool, ["name"]) ?? tool) === "lagan_recall";

/** The entries from the root to the last one, less the header. The first format has no ids, and so no branches. */
function currentBranch(entries: readonly Native[]): Native[] {
  if (entries.at(-1)?.parentId === undefined) return entries.slice(1);
  const byId = new Map(entries.slice(1).map((entry) => [entry.id, entry]));
  const found = new Set<Native>();
  for (let entry = entries.at(-1); entry && !found.has(entry); entry = byId.get(entry.parentId))
    found.add(entry);
  return [...found].toReversed();
}

const isBilledResponse = ({ message }: Native): boolean =>
  asNative(message).role === "assistant" && parseRequest(asNative(message), "", 0) !== undefined;

type ReadEntry = (entry: Native, holder?: Native) => MessagePiece[] | undefined;

/**
 * A `context_edit` entry replaces an earlier entry's content, or with null leaves that entry out. It is how the
 * autopilot's cuts are saved. With `asFirstSent`, an era has only the edits made before its first billed response.
 */
function splitEras(entries: readonly Native[], readEntry: ReadEntry, asFirstSent = false): PieceEra[] {
  const path = currentBranch(entries);
  function collectEdits(eraStart: number): Map<unknown, unknown> {
    const opening = asFirstSent ? path.findIndex((entry, i) => i >= eraStart && isBilledResponse(entry)) : -1;
    const made = (opening < 0 ? path : path.slice(0, opening)).filter(({ type }) => type === "context_edit");
    return new Map(made.map(({ targetId, replacement }) => [targetId, replacement]));
  }
  let edits = collectEdits(0);
  const sent = (entry: Native): MessagePiece[] =>
    edits.get(entry.id) === null ? [] : (readEntry(entry, asObject(edits.get(entry.id))) ?? []);
  const eras: PieceEra[] = [{ pieces: [], kept: 0 }];
  for (const [i, entry] of path.entries()) {
    if (entry.type !== "compaction") {
      eras.at(-1)!.pieces.push(...sent(entry));
      continue;
    }
    edits = collectEdits(i);
    // A summary names the first entry that it keeps: by its id, or in the first format by its number.
    const { firstKeptEntryId: id, firstKeptEntryIndex: index, timestamp } = entry;
    const from =
      id === undefined ? path.indexOf(entries[asCount(index)]!) : path.findIndex((each) => each.id === id);
    const kept = path.slice(from < 0 ? i : from, i).filter(({ type }) => type !== "compaction");
    const pieces = [entry, ...kept].flatMap(sent);
    eras.push({ pieces, kept: pieces.length, compactedAt: parseEpochMs(timestamp) || 0 });
  }
  return eras;
}

/** Why a request was made, if its usage is on an entry that is no response. */
function classifyRequest({ type, kind }: Native): ApiRequest["purpose"] {
  if (type === "compaction") return "compaction";
  return kind === "cache_warm" ? "refresh" : "side call";
}

export function readPiSession(file: string, options: ReadOptions = {}): Translated {
  const warnings = new Warnings(file);
  const entries: Native[] = [];
  const requests: ApiRequest[] = [];
  const pieces: MessagePiece[] = [];
  const numbers = new Map<Native, number>();
  const readEntry: ReadEntry = (entry, holder) => {
    if (UNSENT.test(String(entry.type))) return [];
    const position = {
      at: parseEpochMs(entry.timestamp) || 0,
      line: numbers.get(entry)!,
      folder: asString(entries[0]!.cwd),
    };
    return translateMessage(asMessage(entry), position, holder);
  };
  let model = "";
  let name = "";
  let activeAt = 0;
  let changesTools = false;
  let effort: string | undefined;
  eachRecord(file, options, warnings, (entry, line) => {
    numbers.set(entry, entries.push(entry));
    const message = asMessage(entry);
    const made = readEntry(entry);
    const at = parseEpochMs(entry.timestamp) || 0;
    if (!made) warnUnknown(warnings, line, "entries", message.role ?? entry.type);
    pieces.push(...(made ?? []));
    activeAt = Math.max(activeAt, at);
    if (entry.type === "session_info") name = asString(entry.name) ?? name;
    model = asString(message.role === "assistant" ? message.model : entry.modelId) ?? model;
    if (entry.type === "thinking_level_change") effort = asString(entry.thinkingLevel);
    changesTools ||= [message.toolsAdded, message.toolsRemoved].some((tools) => isOnlyRecall(asArray(tools)));
    const request = parseRequest(message, model, at);
    if (!request) return;
    requests.push(request);
    if (message.role === "assistant") {
      request.changesTools = changesTools;
      request.effort = effort;
      changesTools = false;
    } else request.purpose = classifyRequest(entry);
  });
  const [header = {}] = entries;
  const above = sessionAbove(file);
  if (header.type !== "session") warnings.add(1, "the file does not say what session it is");
  const version = asCount(header.version);
  if (version > LATEST_VERSION)
    warnings.add(1, `its format ${version} is newer than lagan knows, so its figures may be short`);
  return {
    file,
    id: idInName(file) || (asString(header.id) ?? ""),
    agent: above === undefined ? undefined : { session: above, type: "subagent" },
    title: headline(name || contentText([pieces.find(({ opens }) => opens)?.part]), 120),
    project: asString(header.cwd) ?? "",
    note: parseSourceNote(header.lagan),
    model,
    activeAt,
    requests,
    pieces,
    eras: splitEras(entries, readEntry),
    firstSent: () => splitEras(entries, readEntry, true),
    warnings: warnings.list(),
    copyBefore: (prompt) => spellLines(entries.slice(0, prompt && prompt.line - 1)),
    records: entries,
    forkBytes: (fork) => spellFork(file, entries, currentBranch(entries), fork),
  };
}
