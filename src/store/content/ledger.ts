// The ledger is the record of every cut: one JSON line for each, appended before the cut takes effect. A cut's content
// is in the packs, which do not say whose it is. The ledger does: an entry lists the ids of the content that it
// "holds", and a sweep frees nothing that an entry holds. Entries are removed only by `delete`, and by `compare` for
// its own runs. There are three kinds, by who made the cut: a fork, a plugin or the proxy.
//
//   {"v":1,"kind":"fork","at":"2026-12-01T10:00:00.000Z","sourceId":"…","forkId":"…","ids":["9f2c41d07be3"],…}
//
// Some clients send their whole, uncut history with every request. There an entry also says how to make the same edits
// again. It names each block by its "key", a hash of tool ids and text measures, so the measure is part of this format.
//
// Damage to one file must not free content, so each line is written to `ledger.jsonl` and then to `ledger.copy.jsonl`.
// `readLedger` takes from the copy whatever the ledger has lost. ledger-damage.ts deals with unreadable lines.
import fs from "node:fs";
import type { JsonObject } from "../../base/json.ts";
import type { Carrier } from "../../core/cut/cleared.ts";
import type { Summariser } from "../../core/cut/summary.ts";
import { writeNew } from "../../system/drafts.ts";
import { readWhole } from "../../system/files.ts";
import { Journal, type JournalContents } from "../formats/journal.ts";
import { ledgerCopyFile, ledgerFile } from "../home.ts";
import { renewLease, withLease } from "./leases.ts";

interface CommonFields {
  readonly at: string;
  /** The size of the window before and after the cut. */
  readonly tokensBefore: number;
  readonly tokensAfter: number;
  /** What the pointers and logs freed, not counting the thinking that was dropped. */
  readonly contentTokens: number;
  /** The ids of the content that the cut stored, in the conversation's order. */
  readonly ids: readonly string[];
  // The proxy writes none of the next three.
  /** Each log that the cut made, with the call whose result carries it. */
  readonly carriers?: readonly Carrier[] | undefined;
  /** The client has cleared a log in this session, so no more are made. */
  readonly logsCleared?: true | undefined;
  /** The folder that the session ran in, which still says whose the content is once the transcript is gone. */
  readonly project?: string | undefined;
}

/** A new session that lagan wrote: a trim, a branch or a move. */
interface ForkEntry extends CommonFields {
  readonly kind: "fork";
  readonly sourceId: string;
  readonly sourcePath: string;
  readonly forkId: string;
  readonly forkPath: string;
  readonly level: string;
  readonly model: string;
  /** The ids of earlier cuts' content that the fork still points to. It holds these too. */
  readonly inherited?: readonly string[] | undefined;
  /** For a branch: its name, and its snapshot's id. */
  readonly branch?: { readonly name: string; readonly snapshot: string } | undefined;
  /** For a move: the two clients' names. Such an entry belongs to the new session alone, and outlives its source. */
  readonly move?: { readonly from: string; readonly to: string } | undefined;
}

/** A cut in a running session. */
interface LiveFields extends CommonFields {
  readonly sessionId: string;
  /** Set for a subagent. */
  readonly agentId?: string | undefined;
  /** Why the policy cut, or one of the special reasons that the two kinds list. */
  readonly reason: string;
  /** When the client would have summarised, as it was at the time. Null is never. */
  readonly summariser?: Readonly<Record<"thresholdTokens" | "idleTokens", number | null>> | undefined;
}

/** Pairs a block's key with the pointer that replaces it, or with null for thinking that is left out. */
type KeyedEdits = readonly (readonly [key: string, pointer: string | null])[];

/**
 * A cut in pi or opencode, which is made again on every request. A session's cuts are repeated in order, each on the
 * window that the one before left. One with another `v` is passed over.
 */
export interface RepeatableCut {
  readonly v: 1;
  /** The id of the first call that it folds, or else whose result it cuts. A request without that call skips the cut. */
  readonly firstCall: string;
  /**
   * How the window ended: with this call, then this many responses, and the prompts with these keys. A fork of the
   * session takes the cut over only if it has that call and those prompts.
   */
  readonly lastCall: string;
  readonly replies: number;
  readonly prompts: readonly string[];
  readonly pointers: readonly (readonly [key: string, pointer: string])[];
  /** The keys of the thinking that is left out. */
  readonly thinking: readonly string[];
  /** Each log, with the keys of the result that carries it and of the rounds that must follow that, which it replaces. */
  readonly logs: readonly {
    readonly host: string;
    readonly rounds: readonly string[];
    readonly text: string;
  }[];
}

/**
 * A cut by a client's plugin or extension. Two reasons mark an entry that cut nothing and only holds content: `summary`
 * for what the client's summary replaced, and `inherited` for what a fork in pi or opencode took over.
 */
export interface PluginEntry extends LiveFields {
  /** Only 0.1.0 wrote an `arrival`: a result that it shortened as it arrived. */
  readonly kind: "plugin" | "arrival";
  readonly transcriptPath: string;
  /** The last response before the cut. In pi and opencode it is a tool call's id, and for an arrival the result's row. */
  readonly afterUuid: string;
  /** For pi and opencode: the cut itself, or all those that a fork took over. */
  readonly repeats?: readonly RepeatableCut[] | undefined;
  /** What earlier releases wrote instead of `repeats`. These edits are made first. */
  readonly edits?: KeyedEdits | undefined;
  /** The keys of the inputs that 0.1.0 made pointers, and that are sent whole from this cut on. */
  readonly undone?: readonly string[] | undefined;
}

/**
 * An edit by the proxy. Its special reasons are `filter`, `tools`, `inherited`, `carried`, `repair`, and `withdrawn`,
 * which cancels the entry with the same `key`.
 */
export interface ProxyEntry extends LiveFields {
  readonly kind: "proxy";
  /** Names this edit. `parent` names the one that it was made on top of. */
  readonly key: string;
  readonly parent?: string | undefined;
  /** A hash of a point in the conversation. A request gets the edit whose anchor comes last in it, and its forebears. */
  readonly anchor: string;
  readonly step: number;
  readonly edits: KeyedEdits;
  /** The key of each block that is left out, with an empty text. In a fold of lagan 0.1, one has the index. */
  readonly folded?: readonly (readonly [string, string])[] | undefined;
  /** The names of the responses that are folded, and each log with the key of the result that carries it. */
  readonly rounds?: readonly string[] | undefined;
  readonly logs?: readonly (readonly [string, string])[] | undefined;
  /** Its edits take the place of all its forebears', except for `tools`. */
  readonly afresh?: true | undefined;
  /** The names of the tools whose definitions are left out. */
  readonly tools: readonly string[];
}

export type LedgerEntry = ForkEntry | PluginEntry | ProxyEntry;

/** The session in which an entry's pointers stand. */
export const entrySessionId = (entry: LedgerEntry): string =>
  entry.kind === "fork" ? entry.forkId : entry.sessionId;

/** The ids of the content that an entry keeps alive. */
export const heldIds = (entry: LedgerEntry): readonly string[] =>
  entry.kind === "fork" && entry.inherited ? [...entry.ids, ...entry.inherited] : entry.ids;

/** Such an entry cut nothing: it holds what the client's summary replaced. */
export const isBeforeSummary = (entry: LedgerEntry): boolean =>
  entry.kind === "plugin" && entry.reason === "summary";

export const isMove = (entry: LedgerEntry): boolean => entry.kind === "fork" && entry.move !== undefined;

/** Such an entry only holds content: what a summary replaced, or what a move or a fork in pi or opencode took over. */
export const onlyHolds = (entry: LedgerEntry): boolean =>
  isBeforeSummary(entry) || isMove(entry) || (entry.kind === "plugin" && entry.reason === "inherited");

/** When the session's client summarises, according to the latest of these entries that says. */
export function findLatestSummariser(entries: readonly LedgerEntry[]): Summariser | undefined {
  const stored = entries.flatMap((entry) => (entry.kind === "fork" ? [] : (entry.summariser ?? []))).at(-1);
  if (!stored) return undefined;
  return { thresholdTokens: stored.thresholdTokens ?? Infinity, idleTokens: stored.idleTokens ?? Infinity };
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

// A plugin or proxy of an older build can share the ledger with a newer lagan, so it skips lines that are too new.
export const LEDGER = new Journal<LedgerEntry>({
  name: "lagan-ledger",
  version: 1,
  isEntry,
  skipsNewer: true,
});

/** What one of the two files holds. */
type LedgerFile = JournalContents<LedgerEntry>;

/** Reads `ledger.jsonl` without its copy, for the code that checks or mends it. */
export const readLedgerFile = (home: string): LedgerFile => LEDGER.read(ledgerFile(home));

export const byTime = (a: LedgerEntry, b: LedgerEntry): number => Date.parse(a.at) - Date.parse(b.at);

/** Tells one cut from another, even if one of its figures or ids is damaged. */
function identify(entry: LedgerEntry): string {
  const fields = [entry.at, entrySessionId(entry)];
  if (entry.kind === "proxy") fields.push(entry.key, entry.reason);
  else if (entry.kind !== "fork") fields.push(entry.afterUuid);
  return JSON.stringify(fields);
}

/** The entries that `other` has and `file` lacks. */
export function findLostEntries(file: LedgerFile, other: LedgerFile): LedgerEntry[] {
  const known = new Set(file.entries.map(identify));
  return other.entries.filter((entry) => !known.has(identify(entry)));
}

/**
 * Every cut, oldest first. `faults` has a warning if some cut can be read from neither file. With `fromByte`, which is
 * an earlier call's `endByte`, it gives only what has been appended to the ledger since.
 */
export function readLedger(home: string, fromByte = 0): LedgerFile & { readonly faults: readonly string[] } {
  const own = LEDGER.read(ledgerFile(home), fromByte);
  const sizeOfCopy = fs.statSync(ledgerCopyFile(home), { throwIfNoEntry: false })?.size;
  // Nearly always the two files are the same, and the copy need not be read.
  const isSound = own.skipped.length === 0 && (sizeOfCopy ?? own.endByte) === own.endByte;
  if (fromByte > 0 || isSound) return { ...own, faults: [] };
  const copy = LEDGER.read(ledgerCopyFile(home));
  const lost = findLostEntries(own, copy);
  const entries = [...own.entries, ...lost];
  if (lost.length > 0) entries.sort(byTime);
  // A file with more lines than there are entries has a line that neither file can explain. If the other file is whole,
  // that line is an append that failed, and its cut never took place. Otherwise it may be a real cut.
  const hasExtraLines = (file: LedgerFile): boolean =>
    file.entries.length + file.skipped.length > entries.length;
  const isOwnUnexplained = hasExtraLines(own) && (!sizeOfCopy || hasExtraLines(copy));
  const isCopyUnexplained = hasExtraLines(copy) && own.endByte === 0;
  const fault = `Part of ${ledgerFile(home)} cannot be read, nor can its copy, so some cuts may be left out. Run "lagan doctor".`;
  return { ...own, entries, faults: isOwnUnexplained || isCopyUnexplained ? [fault] : [] };
}

/** Makes the copy if there is none, as in a store that 0.1.0 left. The caller holds a lease. */
export function startCopy(home: string): void {
  if (!fs.existsSync(ledgerCopyFile(home)) && readLedgerFile(home).entries.length > 0)
    writeNew(ledgerCopyFile(home), readWhole(ledgerFile(home)));
}

/** Call it once the entry's content is in a pack, and before anything points to that content. */
export function appendToLedger(home: string, entry: LedgerEntry, waitMs?: number): void {
  const append = (): void => {
    renewLease();
    startCopy(home);
    LEDGER.append(ledgerFile(home), [entry]);
    // One durable line is enough, so the copy is not flushed to the disk.
    LEDGER.append(ledgerCopyFile(home), [entry], false);
  };
  withLease(home, "write", append, waitMs);
}
