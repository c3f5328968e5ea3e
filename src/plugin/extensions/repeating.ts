// Makes a session's earlier cuts again, on one request. A cut moves old content to the store, and leaves in its place
// pointers (a line with the id of one block) and logs (a line for each of many calls).
//
// opencode stores no cut, and sends its whole uncut history each time. pi stores a cut only when the turn ends. So the
// ledger, which is lagan's list of cuts, has each one in a form that can be found again (repeatable.ts), and every
// request gets them all, oldest first. The result must be the same each time: the provider's cache, and the model's
// thinking, are bound to the exact history that was sent before.
//
// This runs in a helper process that lives for one request. To save it reading the whole ledger each time, it
// returns what it found, as `standing`. lagan's module in the client keeps that and hands it back with the next
// request, as `remembered`, and then only the ledger's new lines are read.
//
// A fork that the client itself made has a new session id and so no cuts in the ledger, though its history was last
// sent with its source's cuts. On its first request it therefore takes over each cut, of any session, that was
// made after a call and at prompts that it has too.
//
// lagan 0.1 recorded no such cuts, but a flat list of edits (old-edits.ts). All that is named `old` here is about that.
import fs from "node:fs";
import { once } from "../../base/remember.ts";
import { NOMINAL_ADVICE } from "../../core/cut/cut.ts";
import { readLedger, type PluginEntry, type RepeatableCut } from "../../store/content/ledger.ts";
import { Locator } from "../../store/content/locator.ts";
import { ledgerFile, packsFolder } from "../../store/home.ts";
import { fileStamp } from "../../system/files.ts";
import type { KnownCuts } from "../contract.ts";
import { keep } from "../keep.ts";
import { draftStored } from "./cutting.ts";
import type { SentHistory } from "./history.ts";
import { mergeOldEdits, repeatOldEdits } from "./old-edits.ts";
import { listEdits, findCut, latestPrompts, rebuildPlan } from "./repeatable.ts";
import { hashJson } from "./view.ts";

export interface Repeated {
  /** To be handed back with the session's next request. */
  readonly standing: KnownCuts;
  /**
   * The cuts that it has taken over. Set only if nothing was `remembered`. They are not in `standing`: the caller adds
   * them to the ledger, where the next request finds them as the session's own.
   */
  readonly inherited: Pick<PluginEntry, "edits" | "undone" | "repeats"> | undefined;
  /** The keys (hashes, see view.ts) of the calls' inputs that are still sent with lagan 0.1's pointers in them. */
  readonly inputs: readonly string[];
  /** How many requests have been answered since the latest cut. Infinity if there has been none. */
  readonly requestsSinceCut: number;
}

/**
 * Reads the entries that were added after `remembered`. `known` is `remembered` if that still holds. If the ledger has
 * been rewritten since, as `delete` does, `known` is undefined and all entries are read.
 */
function readNewEntries(
  home: string,
  remembered: KnownCuts | undefined,
): { known: KnownCuts | undefined; entries: PluginEntry[]; ledger: KnownCuts["ledger"] } {
  const stats = fs.statSync(ledgerFile(home), { throwIfNoEntry: false });
  const identity = `${stats?.ino} ${stats?.birthtimeMs}`;
  const { identity: before, endByte: fromByte = 0 } = remembered?.ledger ?? {};
  const hasOnlyGrown = stats && before === identity && fromByte > 0 && stats.size >= fromByte;
  const { entries: all, endByte } = readLedger(home, hasOnlyGrown ? fromByte : 0);
  const entries = all.flatMap((entry) => (entry.kind === "plugin" ? entry : []));
  return { known: hasOnlyGrown ? remembered : undefined, entries, ledger: { identity, endByte } };
}

/** A cut of a later version than 1 was made by a newer lagan, and is passed over. */
const listCuts = (entries: readonly PluginEntry[]): RepeatableCut[] =>
  entries.flatMap(({ repeats = [] }) => repeats.filter(({ v }) => v === 1));

/**
 * The cuts whose window ended with a call that this history has. The ledger lists a cut again for each fork, so
 * each is given once.
 */
function findInheritable(entries: readonly PluginEntry[], history: SentHistory): RepeatableCut[] {
  const cuts = listCuts(entries).filter(({ lastCall }) => history.has(lastCall));
  return [...new Map(cuts.map((cut) => [hashJson(cut), cut])).values()];
}

/**
 * Gives a test of whether the store lacks what a pointer or a log stands for. If the store is unchanged, nothing is
 * lost.
 */
function lossDetector(home: string, isUnchanged: boolean): (text: string) => boolean {
  const locator = once(() => new Locator(home));
  return (text) => {
    const id = isUnchanged ? undefined : /\[lagan:([0-9a-f]{12}) /.exec(text)?.[1];
    return id !== undefined && locator().findPacks(id).length === 0;
  };
}

/** Writes the cuts into `history`. `remembered` is the last request's `standing`, if the client's process has one. */
export function repeatCuts(
  history: SentHistory,
  { home, sessionId }: { readonly home: string; readonly sessionId: string },
  remembered: KnownCuts | undefined,
): Repeated {
  const packsStamp = fileStamp(packsFolder(home));
  const { known, entries, ledger } = readNewEntries(home, remembered);
  const own = entries.filter((entry) => entry.sessionId === sessionId);
  const isLost = lossDetector(home, known?.packs === packsStamp);

  // The cuts of lagan 0.1 are the oldest, so they come first. They apply to any session that has their blocks, so
  // all sessions' are tried when the whole ledger was read. Those that applied are remembered.
  const ownOld = mergeOldEdits([known?.old ?? {}, ...own]);
  const { inputs, ...old } = repeatOldEdits(history, home, known ? ownOld : mergeOldEdits(entries), isLost);
  // The latest cut that this history shows sets the count: one of lagan 0.1's here, or a later one below.
  let requestsSinceCut = Infinity;
  for (const { afterUuid, edits } of own)
    if (edits) requestsSinceCut = history.responsesAfter(afterUuid)?.length ?? requestsSinceCut;

  // A session that this process has already sent without another's cuts must not gain them now, or its history
  // would change.
  const ownCuts = [...(known?.cuts ?? []), ...listCuts(own)];
  const mayInherit = !remembered && ownCuts.length === 0;
  const takenOver: RepeatableCut[] = [];
  for (const cut of mayInherit ? findInheritable(entries, history) : ownCuts) {
    // The cut was made `cut.replies` responses after `cut.lastCall`, the last call in its window.
    const responses = history.responsesAfter(cut.lastCall)?.length;
    if (!mayInherit && responses !== undefined) requestsSinceCut = Math.max(0, responses - cut.replies);
    // The first call that it cut is gone if a summary or a rewind took it, or if pi has saved the cut in its file.
    if (!history.has(cut.firstCall)) continue;
    const view = history.viewAsCutSaw(cut);
    const found = findCut(view, cut);
    const texts = [...found.pointers.values(), ...found.logs.map(({ text }) => text)];
    if (mayInherit) {
      // A fork that lacks the prompt at which the cut was made parted from its source before that cut.
      const prompts = latestPrompts(view);
      if (texts.length === 0 || !cut.prompts.every((key) => prompts.includes(key))) continue;
      takenOver.push(cut);
    }
    // The client still has the originals, so a store that has lost the cut's content can have it back. The
    // ledger names that content already, so `keep` is given no entry to add.
    if (texts.some(isLost))
      keep(home, draftStored(view, rebuildPlan(found), NOMINAL_ADVICE).pieces, () => undefined);
    history.write(view, listEdits(found));
  }
  return {
    standing: { ledger, packs: packsStamp, cuts: ownCuts, old: mergeOldEdits([ownOld, old]) },
    inherited: remembered ? undefined : { ...old, repeats: takenOver },
    inputs,
    requestsSinceCut,
  };
}
