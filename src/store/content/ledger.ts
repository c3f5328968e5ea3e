// The append-only record of every cut. It says which session each piece of stored content belongs to.
// It is kept twice: content is freed by what the ledger says, so damage to one file must not free any.
import fs from "node:fs";
import { asObject, parseJson, type JsonObject } from "../../base/json.ts";
import type { Carrier } from "../../core/cut/cleared.ts";
import type { Summariser } from "../../core/cut/summary.ts";
import { replaceFile, writeNew } from "../../system/drafts.ts";
import { readWhole } from "../../system/files.ts";
import { readDamagedLine, type DamagedLine } from "./damaged-lines.ts";
import { renewLease, withLease } from "./leases.ts";
import { ledgerCopyFile, ledgerFile } from "../home.ts";
import {
  appendToJournal,
  readJournal,
  removeFromJournal,
  type Journal,
  type JournalFormat,
} from "../formats/journal.ts";
import { defineFormat, isNewer } from "../formats/format.ts";

interface ForkEntry {
  readonly kind: "fork";
  readonly at: string;
  readonly sourceId: string;
  readonly sourcePath: string;
  readonly forkId: string;
  readonly forkPath: string;
  readonly level: string;
  readonly model: string;
  readonly tokensBefore: number;
  readonly tokensAfter: number;
  /** Freed by the pointers alone, without the thinking. */
  readonly contentTokens: number;
  /** The ids of the pointers that the cut made. */
  readonly ids: readonly string[];
  /** Those that the fork took over from its source. */
  readonly inherited?: readonly string[] | undefined;
  /** Each log that the cut made, with the call whose result carries it. */
  readonly carriers?: readonly Carrier[] | undefined;
  /** The client has cleared a log in this session, so no more are made. */
  readonly logsCleared?: true | undefined;
  /** For a branch: its name, and its snapshot's id. */
  readonly branch?: { readonly name: string; readonly snapshot: string } | undefined;
  /** Set if the fork is another client's session, with the two clients' names. It owns all that it holds. */
  readonly move?: { readonly from: string; readonly to: string } | undefined;
  /** The folder that the session ran in, which still says whose the content is once the transcript is gone. */
  readonly project?: string | undefined;
}

/** A cut in a client that sends the uncut history again. Its keys are of the window that the cuts before it left. */
export interface RepeatableCut {
  readonly v: 1;
  /** The id of the first call that it folds, or else of the first whose result it cuts. */
  readonly firstCall: string;
  /** How the window ended: with this call, then this many responses, and the prompts with these keys. */
  readonly lastCall: string;
  readonly replies: number;
  readonly prompts: readonly string[];
  /** A block's key, and its pointer. */
  readonly pointers: readonly (readonly [string, string])[];
  /** The keys of the thinking that is left out. */
  readonly thinking: readonly string[];
  /** Each log, with the keys of the result that carries it and of the rounds that it replaces. */
  readonly logs: readonly {
    readonly host: string;
    readonly rounds: readonly string[];
    readonly text: string;
  }[];
}

/** A cut in a running session, or a result that 0.1.0 shortened as it arrived. */
export interface PluginEntry extends Pick<
  ForkEntry,
  "at" | "tokensBefore" | "tokensAfter" | "contentTokens" | "ids" | "carriers" | "logsCleared" | "project"
> {
  readonly kind: "plugin" | "arrival";
  readonly sessionId: string;
  readonly transcriptPath: string;
  readonly agentId?: string | undefined;
  /** The transcript's last response before the cut; for an arrival, the result's own row. */
  readonly afterUuid: string;
  readonly reason: string;
  /** When the client would have summarised, as it was at the time. Null is never. */
  readonly summariser?: Readonly<Record<"thresholdTokens" | "idleTokens", number | null>> | undefined;
  /** For pi and opencode: what to repeat on every request. It is the cut itself, or all those that a fork took over. */
  readonly repeats?: readonly RepeatableCut[] | undefined;
  /** What earlier releases wrote in its place: each block's key and its pointer, or null for thinking. */
  readonly edits?: readonly (readonly [string, string | null])[] | undefined;
  /** The keys of the inputs that lagan 0.1 made pointers, and that are sent whole from this cut on. */
  readonly undone?: readonly string[] | undefined;
}

/** An edit that the proxy repeats on every request that has its anchor, together with its parent's. */
export interface ProxyEntry extends Pick<
  PluginEntry,
  "at" | "tokensBefore" | "tokensAfter" | "contentTokens" | "ids" | "sessionId" | "agentId" | "summariser"
> {
  readonly kind: "proxy";
  /** The policy's, or: filter, tools, inherited, carried, repair. `withdrawn` takes back the entry with the same key. */
  readonly reason: string;
  readonly key: string;
  readonly parent?: string | undefined;
  readonly anchor: string;
  readonly step: number;
  /** A block's key and its pointer, or null for thinking. */
  readonly edits: readonly (readonly [string, string | null])[];
  /** The key of each block that is left out, with an empty text. In a fold of lagan 0.1, one has the index. */
  readonly folded?: readonly (readonly [string, string])[] | undefined;
  /** The names of the responses that are folded, and each log with the key of the result that carries it. */
  readonly rounds?: readonly string[] | undefined;
  readonly logs?: readonly (readonly [string, string])[] | undefined;
  /** Its edits take the place of all its forebears', except for `tools`. */
  readonly afresh?: true | undefined;
  readonly tools: readonly string[];
}

export type LedgerEntry = ForkEntry | PluginEntry | ProxyEntry;

/** The session in which an entry's pointers stand. */
export const sessionIdOf = (entry: LedgerEntry): string =>
  entry.kind === "fork" ? entry.forkId : entry.sessionId;

/** The ids of the content that an entry keeps alive. */
export const heldBy = (entry: LedgerEntry): readonly string[] =>
  entry.kind === "fork" && entry.inherited ? [...entry.ids, ...entry.inherited] : entry.ids;

/** Such an entry cut nothing: it holds what the client's summary replaced. */
export const isBeforeSummary = (entry: LedgerEntry): boolean =>
  entry.kind === "plugin" && entry.reason === "summary";

export const isMove = (entry: LedgerEntry): boolean => entry.kind === "fork" && entry.move !== undefined;

/** Such an entry only holds content: what a summary replaced, or what a move or a fork in pi or opencode took over. */
export const onlyHolds = (entry: LedgerEntry): boolean =>
  isBeforeSummary(entry) || isMove(entry) || (entry.kind === "plugin" && entry.reason === "inherited");

/** The latest word on when the session's client summarises. */
export function summariserIn(entries: readonly LedgerEntry[]): Summariser | undefined {
  const stored = entries.flatMap((entry) => (entry.kind === "fork" ? [] : (entry.summariser ?? []))).at(-1);
  return (
    stored && {
      thresholdTokens: stored.thresholdTokens ?? Infinity,
      idleTokens: stored.idleTokens ?? Infinity,
    }
  );
}

/** Whether an edit of the proxy's leaves all that was cached as it is. */
export const keepsPrefix = ({ reason }: ProxyEntry): boolean =>
  reason === "filter" || reason === "tools" || reason === "inherited";

const isText = (value: unknown): boolean => typeof value === "string";

function isEntry(line: JsonObject): boolean {
  const { kind, at, ids, sessionId } = line;
  if (!isText(at) || !Array.isArray(ids) || !ids.every(isText)) return false;
  if (kind === "fork") return [line.sourceId, line.sourcePath, line.forkId, line.forkPath].every(isText);
  if (kind === "proxy")
    return [sessionId, line.key, line.anchor].every(isText) && [line.edits, line.tools].every(Array.isArray);
  return (kind === "plugin" || kind === "arrival") && [sessionId, line.transcriptPath].every(isText);
}

const LEDGER: JournalFormat = {
  ...defineFormat({ name: "lagan-ledger", version: 1 }),
  isEntry,
  // A plugin or proxy of an older build can share the ledger with a newer lagan, and must keep working.
  skipsNewer: true,
};

/** The ledger's own file, without its copy: for what checks or mends it. */
export function readLedgerFile(home: string, fromByte = 0): Journal<LedgerEntry> {
  return readJournal(ledgerFile(home), LEDGER, fromByte);
}

export interface Ledger extends Journal<LedgerEntry> {
  /** Says so if some cut can be read from neither file. */
  readonly faults: readonly string[];
}

/** Every cut, with those that the ledger has lost taken from its copy. From a later byte, only what was appended. */
export function readLedger(home: string, fromByte = 0): Ledger {
  const own = readLedgerFile(home, fromByte);
  const sizeOfCopy = fs.statSync(ledgerCopyFile(home), { throwIfNoEntry: false })?.size;
  if (fromByte > 0 || (own.skipped.length === 0 && (sizeOfCopy ?? own.endByte) === own.endByte))
    return { ...own, faults: [] };
  const copy = readJournal<LedgerEntry>(ledgerCopyFile(home), LEDGER);
  const lost = entriesLackedBy(own, copy);
  const entries = [...own.entries, ...lost];
  if (lost.length > 0) entries.sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  // A bad line is explained by an entry that only the other file has. One that a whole copy lacks was never a cut.
  const isShort = (file: Journal<LedgerEntry>): boolean =>
    file.entries.length + file.skipped.length > entries.length;
  const isLacking = (isShort(own) && (!sizeOfCopy || isShort(copy))) || (own.endByte === 0 && isShort(copy));
  const fault = `Part of ${ledgerFile(home)} cannot be read, nor can its copy, so some cuts may be left out. Run "lagan doctor".`;
  return { ...own, entries, faults: isLacking ? [fault] : [] };
}

/** An older lagan kept no copy. The caller holds a lease. */
export function startCopy(home: string): void {
  if (!fs.existsSync(ledgerCopyFile(home)) && readLedgerFile(home).entries.length > 0)
    writeNew(ledgerCopyFile(home), readWhole(ledgerFile(home)));
}

export function appendToLedger(home: string, entry: LedgerEntry, waitMs?: number): void {
  const append = (): void => {
    renewLease();
    startCopy(home);
    appendToJournal(ledgerFile(home), LEDGER, [entry]);
    appendToJournal(ledgerCopyFile(home), LEDGER, [entry], false);
  };
  withLease(home, "write", append, waitMs);
}

/** The one change that is not an append. The caller holds the sweep's lease. */
export function removeFromLedger(
  home: string,
  remove: (entry: LedgerEntry) => boolean,
  damaged: readonly DamagedLine[],
): void {
  const unreadable = new Set(damaged.map(({ text }) => text));
  // The copy is never ahead of the ledger, unless the ledger is damaged.
  for (const file of [ledgerCopyFile(home), ledgerFile(home)])
    removeFromJournal(file, LEDGER, remove, unreadable);
}

/** A line of either file that this lagan cannot read. */
export interface UnreadLine extends DamagedLine {
  /** The entry that it was, if the other file has that whole. */
  readonly twin: LedgerEntry | undefined;
  /** A newer lagan wrote it, so it is never removed. */
  readonly isNewer: boolean;
  /** It may be a cut that took place, and it keeps more content alive than `ids` shows. */
  readonly hidesIds: boolean;
}

/** What the ledger and its copy say together. */
export interface BothLedgers {
  readonly entries: readonly LedgerEntry[];
  /** The entries that only the copy has. */
  readonly lost: readonly LedgerEntry[];
  readonly damaged: readonly UnreadLine[];
  /** False if neither file is there to say what has been cut. */
  readonly found: boolean;
}

/** Tells one cut from another, even if one of its figures or ids is damaged. */
function identityOf(entry: LedgerEntry): string {
  const own =
    entry.kind === "proxy" ? [entry.key, entry.reason] : entry.kind === "fork" ? [] : [entry.afterUuid];
  return JSON.stringify([entry.at, sessionIdOf(entry), ...own]);
}

/** `lacking` are the entries that only the other file has. */
function unreadLines(
  texts: readonly string[],
  lacking: readonly LedgerEntry[],
): Omit<UnreadLine, "hidesIds">[] {
  return texts.map(readDamagedLine).map((line) => ({
    ...line,
    twin: lacking.find(
      (entry) =>
        JSON.stringify(entry).startsWith(line.text) ||
        (entry.at === line.at &&
          line.sessions.includes(entry.kind === "fork" ? entry.sourceId : entry.sessionId)),
    ),
    isNewer: isNewer(LEDGER, asObject(parseJson(line.text))?.v),
  }));
}

function entriesLackedBy(journal: Journal<LedgerEntry>, other: Journal<LedgerEntry>): LedgerEntry[] {
  const known = new Set(journal.entries.map(identityOf));
  return other.entries.filter((entry) => !known.has(identityOf(entry)));
}

export function readBothLedgers(home: string): BothLedgers {
  // The copy is written last, so it is read first.
  const copy = readJournal<LedgerEntry>(ledgerCopyFile(home), LEDGER);
  const own = readLedgerFile(home);
  const lost = entriesLackedBy(own, copy);
  const unread = [
    unreadLines(own.skippedLines, lost),
    unreadLines(copy.skippedLines, entriesLackedBy(copy, own)),
  ];
  // An append that fails leaves a line in one file, and its cut does not take place.
  const inBoth = unread.every((lines) => lines.some((line) => !line.twin && !line.isNewer));
  const all = new Map([...own.entries, ...copy.entries].map((entry) => [JSON.stringify(entry), entry]));
  return {
    entries: [...all.values()],
    lost,
    damaged: unread
      .flat()
      .map((line) => ({ ...line, hidesIds: inBoth && !line.twin && !line.isNewer && !line.hasAllIds })),
    found: fs.existsSync(ledgerCopyFile(home)) || (own.entries.length > 0 && own.skipped.length === 0),
  };
}

/**
 * Gives the ledger back the entries that only its copy has, and drops the torn lines that they explain.
 * Returns how many it restored. The caller holds the sweep's lease.
 */
export function restoreLedger(home: string): number {
  const { entries, lost, damaged } = readBothLedgers(home);
  if (lost.length === 0) return 0;
  const own = readLedgerFile(home);
  const held = new Set(entries.flatMap(heldBy));
  // Where the copy is damaged too, a line may be all that says that a second session needs a piece.
  const copyIsWhole = readJournal(ledgerCopyFile(home), LEDGER).skipped.length === 0;
  const unexplained = own.skippedLines.filter((text) => {
    const line = damaged.find((each) => each.text === text)!;
    return line.isNewer || !(line.twin || (copyIsWhole && line.ids.every((id) => held.has(id))));
  });
  const restored = [...own.entries, ...lost].toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at));
  const lines = [...restored.map((entry) => JSON.stringify(entry)), ...unexplained];
  replaceFile(ledgerFile(home), lines.map((line) => `${line}\n`).join(""));
  return lost.length;
}
