// Reads the ledger and its copy together, for the code that frees content or mends the ledger. That code must also
// reckon with lines that do not parse: a full disk leaves the start of a line in one file, and damage can leave
// anything, in either file or in both. Such a line is searched as text for the sessions and ids that it names.
import fs from "node:fs";
import { asObject, parseJson } from "../../base/json.ts";
import { replaceFile } from "../../system/drafts.ts";
import { isNewer } from "../formats/format.ts";
import { ledgerCopyFile, ledgerFile } from "../home.ts";
import { byTime, findLostEntries, heldIds, LEDGER, readLedgerFile, type LedgerEntry } from "./ledger.ts";

/** A line of either file that this lagan cannot read. */
export interface DamagedLine {
  readonly text: string;
  /** The sessions that it concerns: a fork's line has two. None if that cannot be told. */
  readonly sessions: readonly string[];
  readonly at: string | undefined;
  /** Whatever looks like a pointer's id. */
  readonly ids: readonly string[];
  /** The entry that it was, if the other file has that whole. */
  readonly twin: LedgerEntry | undefined;
  /** A newer lagan wrote it, so it is never removed. */
  readonly isNewer: boolean;
  /** It may be a cut that took place, and that holds more content than `ids` shows. */
  readonly hidesIds: boolean;
}

export interface BothLedgers {
  /** Every entry of either file. Where the two differ on one cut, both versions are here. */
  readonly entries: readonly LedgerEntry[];
  /** The entries that only the copy has. */
  readonly lost: readonly LedgerEntry[];
  readonly damaged: readonly DamagedLine[];
  /** False if neither file is there to say what has been cut. */
  readonly found: boolean;
}

const ID = /(?<![\w-])[0-9a-f]{12}\b/g;
const SESSION = /(?<!\\)"(?:sessionId|sourceId|forkId)":"([^"\\]+)"/g;
/** An entry's `ids` and any `inherited`, both whole. */
const ID_LISTS =
  /"ids":\[(?:"[0-9a-f]{12}",?)*\](?:,"inherited":\[(?:"[0-9a-f]{12}",?)*\])?(?:\}$|,"(?!inh)\w+":)/;

/** `others` are the entries that only the other file has. */
function parseDamagedLine(text: string, others: readonly LedgerEntry[]): DamagedLine {
  const isZeroed = text.includes("\0");
  // Where a line end was lost, the start is one entry's and the ids may be another's.
  const isOneEntry = !isZeroed && text.split('"kind":"').length <= 2;
  const sessions = isOneEntry ? Array.from(text.matchAll(SESSION), ([, id]) => id!) : [];
  const at = /"at":"([^"]+)"/.exec(text)?.[1];
  const twin = others.find(
    (entry) =>
      JSON.stringify(entry).startsWith(text) ||
      (entry.at === at && sessions.includes(entry.kind === "fork" ? entry.sourceId : entry.sessionId)),
  );
  const isTooNew = isNewer(LEDGER.format, asObject(parseJson(text))?.v);
  const hidesIds = !twin && !isTooNew && (isZeroed || !ID_LISTS.test(text));
  return { text, sessions, at, ids: text.match(ID) ?? [], twin, isNewer: isTooNew, hidesIds };
}

export function readBothLedgers(home: string): BothLedgers {
  // The copy is written last, so it is read first.
  const copy = LEDGER.read(ledgerCopyFile(home));
  const own = readLedgerFile(home);
  const lost = findLostEntries(own, copy);
  const lostByCopy = findLostEntries(copy, own);
  const damaged = [
    own.skippedLines.map((text) => parseDamagedLine(text, lost)),
    copy.skippedLines.map((text) => parseDamagedLine(text, lostByCopy)),
  ];
  // An append that fails leaves a line in only one file, and its cut does not take place, so that line hides nothing.
  const isInBoth = damaged.every((lines) => lines.some((line) => !line.twin && !line.isNewer));
  const all = new Map([...own.entries, ...copy.entries].map((entry) => [JSON.stringify(entry), entry]));
  return {
    entries: [...all.values()],
    lost,
    damaged: damaged.flat().map((line) => ({ ...line, hidesIds: isInBoth && line.hidesIds })),
    found: fs.existsSync(ledgerCopyFile(home)) || (own.entries.length > 0 && own.skipped.length === 0),
  };
}

/** Removes some entries and damaged lines from both files. The caller holds the sweep's lease. */
export function removeFromLedger(
  home: string,
  goes: (entry: LedgerEntry) => boolean,
  damaged: readonly DamagedLine[],
): void {
  const unreadable = new Set(damaged.map(({ text }) => text));
  // The copy goes first. An entry that only the copy has looks lost, and would be restored.
  for (const file of [ledgerCopyFile(home), ledgerFile(home)]) LEDGER.remove(file, goes, unreadable);
}

/**
 * Gives the ledger back the entries that only its copy has, and drops the torn lines that they explain.
 * Returns how many it restored. The caller holds the sweep's lease.
 */
export function restoreLedger(home: string): number {
  const { entries, lost } = readBothLedgers(home);
  if (lost.length === 0) return 0;
  const own = readLedgerFile(home);
  const held = new Set(entries.flatMap(heldIds));
  // Where the copy is damaged too, a line may be all that says that a second session needs a piece.
  const isCopyWhole = LEDGER.read(ledgerCopyFile(home)).skipped.length === 0;
  const unexplained = own.skippedLines.filter((text) => {
    const line = parseDamagedLine(text, lost);
    const isExplained = line.twin || (isCopyWhole && line.ids.every((id) => held.has(id)));
    return line.isNewer || !isExplained;
  });
  const restored = [...own.entries, ...lost].toSorted(byTime).map((entry) => JSON.stringify(entry));
  replaceFile(ledgerFile(home), `${[...restored, ...unexplained].join("\n")}\n`);
  return lost.length;
}
