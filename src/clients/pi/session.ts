// Reads one of pi's session files as a `Translated`. Its entries form a tree, of which the last entry's path is sent.
import { asArray, asCount, asObject, asString, valueAt } from "../../base/json.ts";
import { headline } from "../../base/text.ts";
import { timeOf } from "../../base/time.ts";
import { Warnings } from "../../base/warnings.ts";
import {
  forkNoteIn,
  nativeOf,
  type Translated,
  type Native,
  type Piece,
  type ReadOptions,
  type Request,
  type Stretch,
} from "../translated/session.ts";
import { eachRecord } from "../translated/records.ts";
import { linesOf, spellingWithin } from "../translated/spelling.ts";
import { textIn } from "../passages.ts";
import { forkOf } from "./copies.ts";
import { idInName, sessionAbove } from "./files.ts";
import { piecesOf, requestIn } from "./messages.ts";

const LATEST_VERSION = 3;
const ROLES: Readonly<Record<string, string>> = {
  compaction: "compactionSummary",
  branch_summary: "branchSummary",
  custom_message: "custom",
};
const UNSENT =
  /^(?:session|session_info|model_change|thinking_level_change|usage|custom|label|context_edit)$/;

const messageIn = (entry: Native): Native =>
  entry.type === "message" ? nativeOf(entry.message) : { ...entry, role: ROLES[String(entry.type)] };

/** pi lists a change of its tools in a system message, by their names or their definitions. */
const isOnlyRecall = ([tool, ...others]: readonly unknown[]): boolean =>
  others.length === 0 && (valueAt(tool, ["name"]) ?? tool) === "lagan_recall";

/** The first format has no ids, and one line of descent. */
function pathOf(entries: readonly Native[]): Native[] {
  const byId = new Map(entries.slice(1).map((entry) => [entry.id, entry]));
  if (entries.at(-1)?.parentId === undefined) return entries.slice(1);
  const found = new Set<Native>();
  for (let entry = entries.at(-1); entry && !found.has(entry); entry = byId.get(entry.parentId))
    found.add(entry);
  return [...found].toReversed();
}

/** The position of the first billed response from a point of the path on. */
function openingOf(line: readonly Native[], from: number): number {
  const isBilled = ({ message }: Native): boolean =>
    nativeOf(message).role === "assistant" && requestIn(nativeOf(message), "", 0) !== undefined;
  const first = line.findIndex((entry, i) => i >= from && isBilled(entry));
  return first < 0 ? line.length : first;
}

/** `editsUntil` is given where a stretch starts on the path, and says up to where on it the edits count. */
function stretchesOf(
  entries: readonly Native[],
  piecesIn: (entry: Native, holder?: Native) => Piece[] | undefined,
  editsUntil: (line: readonly Native[], from: number) => number = ({ length }) => length,
): Stretch[] {
  const line = pathOf(entries);
  const editsFor = (from: number): Map<unknown, unknown> =>
    new Map(
      line
        .slice(0, editsUntil(line, from))
        .flatMap(({ type, targetId, replacement }) =>
          type === "context_edit" ? [[targetId, replacement]] : [],
        ),
    );
  let edits = editsFor(0);
  const sent = (entry: Native): Piece[] =>
    edits.get(entry.id) === null ? [] : (piecesIn(entry, asObject(edits.get(entry.id))) ?? []);
  const stretches: Stretch[] = [{ pieces: [], kept: 0 }];
  for (const [i, entry] of line.entries()) {
    if (entry.type !== "compaction") {
      stretches.at(-1)!.pieces.push(...sent(entry));
      continue;
    }
    edits = editsFor(i);
    const { firstKeptEntryId: id, firstKeptEntryIndex: index, timestamp } = entry;
    const from = line.findIndex((each) =>
      id === undefined ? each === entries[asCount(index)] : each.id === id,
    );
    const pieces = [
      entry,
      ...line.slice(from < 0 ? i : from, i).filter(({ type }) => type !== "compaction"),
    ].flatMap(sent);
    stretches.push({ pieces, kept: pieces.length, compactedAt: timeOf(timestamp) || 0 });
  }
  return stretches;
}

export function readPiSession(file: string, options: ReadOptions = {}): Translated {
  const warnings = new Warnings(file);
  const entries = [] as Native[];
  const requests = [] as Request[];
  const pieces = [] as Piece[];
  const numbers = new Map<Native, number>();
  const piecesIn = (entry: Native, holder?: Native): Piece[] | undefined => {
    if (UNSENT.test(String(entry.type))) return [];
    const message = messageIn(entry);
    return piecesOf(message, holder ?? message, {
      at: timeOf(entry.timestamp) || 0,
      line: numbers.get(entry)!,
      folder: asString(entries[0]!.cwd),
    });
  };
  let model = "";
  let name = "";
  let activeAt = 0;
  let changesTools = false;
  let effort: string | undefined;
  eachRecord(file, options, warnings, (entry, line) => {
    numbers.set(entry, entries.push(entry));
    const message = messageIn(entry);
    const made = piecesIn(entry);
    const at = timeOf(entry.timestamp) || 0;
    if (!made)
      warnings.once(
        line,
        `lagan does not know entries of the type "${headline(String(message.role ?? entry.type), 40)}"; they are left as they are`,
      );
    pieces.push(...(made ?? []));
    activeAt = Math.max(activeAt, at);
    if (entry.type === "session_info") name = asString(entry.name) ?? name;
    model = asString(message.role === "assistant" ? message.model : entry.modelId) ?? model;
    if (entry.type === "thinking_level_change") effort = asString(entry.thinkingLevel);
    const request = requestIn(message, model, at);
    if (request && message.role !== "assistant")
      request.purpose =
        entry.type === "compaction" ? "compaction" : entry.kind === "cache_warm" ? "refresh" : "side call";
    changesTools ||= [message.toolsAdded, message.toolsRemoved].some((tools) => isOnlyRecall(asArray(tools)));
    if (request && !request.purpose) {
      request.changesTools = changesTools;
      request.effort = effort;
      changesTools = false;
    }
    if (request) requests.push(request);
  });
  const [header = {}] = entries;
  const above = sessionAbove(file);
  if (header.type !== "session") warnings.add(1, "the file does not say what session it is");
  if (asCount(header.version) > LATEST_VERSION)
    warnings.add(
      1,
      `its format ${asCount(header.version)} is newer than lagan knows, so its figures may be short`,
    );
  return {
    file,
    id: idInName(file) || (asString(header.id) ?? ""),
    agent: above === undefined ? undefined : { session: above, type: "subagent" },
    title: headline(name || textIn([pieces.find(({ opens }) => opens)?.part]), 120),
    project: asString(header.cwd) ?? "",
    note: forkNoteIn(valueAt(header, ["lagan"])),
    model,
    activeAt,
    requests,
    pieces,
    stretches: stretchesOf(entries, piecesIn),
    firstSent: () => stretchesOf(entries, piecesIn, openingOf),
    warnings: warnings.list(),
    copyBefore: (prompt) => linesOf(entries.slice(0, prompt && prompt.line - 1)),
    spelledInput: ({ part, line }) => spellingWithin(entries.slice(line - 1, line), part.input),
    forkBytes: (fork) => forkOf(file, entries, pathOf(entries), fork),
  };
}
