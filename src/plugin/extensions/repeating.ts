// Makes a session's earlier cuts again, on one request.
//
// The whole ledger is read for a process's first request only. The module in the client keeps what was found, as
// `Standing`, and hands it back, and from then on only the ledger's new lines are read.
import fs from "node:fs";
import { cutOut, textOf } from "../../clients/translated/edits.ts";
import { once } from "../../base/remember.ts";
import { NOMINAL_ADVICE } from "../../core/cut/cut.ts";
import { draftCut } from "../../core/cut/edits.ts";
import { earlierCuts } from "../../store/content/earlier-cuts.ts";
import { readLedger, type PluginEntry, type RepeatableCut } from "../../store/content/ledger.ts";
import { Locator } from "../../store/content/locator.ts";
import { ledgerFile, packsFolder } from "../../store/home.ts";
import { fileStamp } from "../../system/files.ts";
import type { Piece, Standing } from "../contract.ts";
import { keep } from "../keep.ts";
import type { History } from "./history.ts";
import { repeatOldEdits, type OldEdits } from "./old-edits.ts";
import { editsOf, findCut, latestPrompts, planOf, type Found } from "./repeatable.ts";
import { hashOf, type View } from "./view.ts";

export interface Repeated {
  readonly standing: Standing;
  /** What a fork has taken over and has not recorded yet. Undefined once the session is known to its process. */
  readonly inherited: Pick<PluginEntry, "edits" | "undone" | "repeats"> | undefined;
  /** The keys of the inputs that lagan 0.1 made pointers, if the ledger has any of its cuts. */
  readonly inputs: readonly string[];
  /** How many requests have been answered since the latest cut. */
  readonly requestsSinceCut: number;
}

/** The entries that `known` lacks. `known` comes back undefined if the ledger has been rewritten since. */
function readNews(
  home: string,
  remembered: Standing | undefined,
): { known: Standing | undefined; entries: PluginEntry[]; ledger: Standing["ledger"] } {
  const stats = fs.statSync(ledgerFile(home), { throwIfNoEntry: false });
  const identity = `${stats?.ino} ${stats?.birthtimeMs}`;
  const { identity: before, endByte: fromByte = 0 } = remembered?.ledger ?? {};
  const known =
    stats && before === identity && fromByte > 0 && stats.size >= fromByte ? remembered : undefined;
  const { entries, endByte } = readLedger(home, known ? fromByte : 0);
  return {
    known,
    entries: entries.flatMap((entry) => (entry.kind === "plugin" ? entry : [])),
    ledger: { identity, endByte },
  };
}

const cutsIn = (entries: readonly PluginEntry[]): RepeatableCut[] =>
  entries.flatMap(({ repeats = [] }) => repeats.filter(({ v }) => v === 1));

/** The ledger has a cut once for its own session, and once for each fork. */
const distinct = (cuts: readonly RepeatableCut[]): RepeatableCut[] => [
  ...new Map(cuts.map((cut) => [hashOf(cut), cut])).values(),
];

const oldEditsIn = (sources: readonly Pick<PluginEntry, "edits" | "undone">[]): OldEdits => ({
  edits: [...new Map(sources.flatMap(({ edits = [] }) => edits))],
  undone: [...new Set(sources.flatMap(({ undone = [] }) => undone))],
});

/** The client still has the originals, so a store that has lost a cut's content can have it back. */
function storeAgain(home: string, view: View, found: Found): void {
  const pieces: Piece[] = [];
  draftCut(planOf(found), {
    blocks: view.conversation.blocks,
    advice: NOMINAL_ADVICE,
    textOf: (block) => textOf(view.pieces, block),
    store: (piece) => pieces.push("block" in piece ? cutOut(view.pieces, piece.block) : piece),
  });
  keep(home, pieces, () => undefined);
}

/** Says whether the store lacks what a pointer or a log stands for. It looks only if the packs have changed. */
function lossDetector(home: string, isUnchanged: boolean): (text: string) => boolean {
  const locator = once(() => new Locator(home));
  return (text) => {
    const id = isUnchanged ? undefined : /\[lagan:([0-9a-f]{12}) /.exec(text)?.[1];
    return id !== undefined && locator().packsFor(id).length === 0;
  };
}

export function repeatCuts(
  history: History,
  { home, sessionId }: { readonly home: string; readonly sessionId: string },
  remembered: Standing | undefined,
): Repeated {
  const packs = fileStamp(packsFolder(home));
  const { known, entries, ledger } = readNews(home, remembered);
  const own = entries.filter((entry) => entry.sessionId === sessionId);
  const isLost = lossDetector(home, known?.packs === packs);

  const ownOld = oldEditsIn([known?.old ?? {}, ...own]);
  const anyOld = known ? ownOld : oldEditsIn(entries);
  const lost: Piece[] = [];
  const { inputs, ...old } =
    anyOld.edits.length + anyOld.undone.length === 0
      ? { ...anyOld, inputs: [] }
      : repeatOldEdits(history.view(), anyOld, earlierCuts(home).read, (pointer, content) => {
          if (isLost(pointer)) lost.push(content());
        });
  if (lost.length > 0) keep(home, lost, () => undefined);

  // A session with no cuts of its own may be a fork. It takes over those that were made before it parted from its
  // source. A session that has been sent without them must not: its cache and its thinking are bound to what was sent.
  const ownCuts = [...(known?.cuts ?? []), ...cutsIn(own)];
  const mayInherit = !remembered && ownCuts.length === 0;
  const foreign = mayInherit ? distinct(cutsIn(entries).filter(({ lastCall }) => history.has(lastCall))) : [];
  const adopted: RepeatableCut[] = [];
  let requestsSinceCut = Infinity;
  for (const { afterUuid, edits } of own)
    if (edits) requestsSinceCut = history.responsesAfter(afterUuid)?.length ?? requestsSinceCut;
  for (const cut of [...ownCuts, ...foreign]) {
    const since = history.responsesAfter(cut.lastCall)?.length;
    if (!mayInherit && since !== undefined) requestsSinceCut = Math.max(0, since - cut.replies);
    // A summary or a rewind has taken its messages, or pi has saved it.
    if (!history.has(cut.firstCall)) continue;
    const view = history.viewAt(cut);
    const found = findCut(view, cut);
    const texts = [...found.pointers.values(), ...found.logs.map(({ text }) => text)];
    if (mayInherit) {
      const prompts = latestPrompts(view);
      if (texts.length === 0 || !cut.prompts.every((key) => prompts.includes(key))) continue;
      adopted.push(cut);
    }
    if (texts.some(isLost)) storeAgain(home, view, found);
    history.write(view, editsOf(found));
  }
  return {
    standing: { ledger, packs, cuts: ownCuts, old: oldEditsIn([ownOld, old]) },
    inherited: remembered ? undefined : { ...old, repeats: adopted },
    inputs,
    requestsSinceCut,
  };
}
