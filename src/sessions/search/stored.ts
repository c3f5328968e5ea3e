// What lagan itself has stored, as things to search: snapshots, and each session's cut content.
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { parseJson } from "../../base/json.ts";
import { addIfNew, getOrInsert } from "../../base/lists.ts";
import { once } from "../../base/remember.ts";
import type { Sieve } from "../../base/terms.ts";
import { splitPassages, type Passage, type PassagesRead } from "../../clients/passages.ts";
import { keepSaidLines } from "../../core/cut/log-text.ts";
import { readRecords } from "../../store/billing/call-records.ts";
import { heldIds, readLedger, entrySessionId, type LedgerEntry } from "../../store/content/ledger.ts";
import { idOfDigest } from "../../store/content/pack-index.ts";
import { listPieces, PackReader } from "../../store/content/packs.ts";
import {
  readStoredFile,
  listSnapshots,
  type Snapshot,
  type StoredFile,
} from "../../store/content/snapshots.ts";
import { OVERLAP_BYTES } from "../../system/sieve.ts";
import { isThere } from "../find.ts";
import { fileOfCut } from "../open.ts";
import { findStored } from "../recall/call-text.ts";
import { idToShow, labelPieces, type LabelledPiece } from "../recall/pieces.ts";
import { holdsAll, nameStoredFile, NO_PASSAGES, readFilePassages, type SearchSource } from "./sources.ts";

function fileHolds(file: StoredFile, packs: PackReader, { pattern }: Sieve): boolean {
  let tail = "";
  for (const chunk of readStoredFile(file, packs)) {
    const text = tail + chunk.toString("latin1");
    if (pattern.test(text)) return true;
    tail = text.slice(-OVERLAP_BYTES);
  }
  return false;
}

function snapshotSources(snapshot: Snapshot, packs: PackReader): SearchSource[] {
  const { name, files, sessionId: id, title, project, createdAt } = snapshot;
  return files
    .filter((file) => /\.(?:jsonl|txt)$/i.test(file.path))
    .map((file) => ({
      where: "snapshot",
      name,
      mayHold: (sieves) => sieves.every((sieve) => fileHolds(file, packs, sieve)),
      read(request) {
        const bytes = Buffer.concat([...readStoredFile(file, packs)]);
        if (/\.txt$/i.test(file.path))
          request.visit({ kind: "result", text: bytes.toString(), at: 0, prompt: 0 });
        else readFilePassages(nameStoredFile(file, id, bytes), { ...request, bytes });
        return { id, title, project, forkOf: null, activeAt: Date.parse(createdAt), prompts: [] };
      },
    }));
}

/** What is still known of the session in which a cut stands. Its transcript may be gone. */
export function makeSessionDescriber(home: string): (entry: LedgerEntry) => PassagesRead {
  const billed = once(() => new Map(readRecords(home).batches.map(({ origin }) => [origin.session, origin])));
  return (entry) => {
    const id = entrySessionId(entry);
    const file = fileOfCut(home, entry);
    const forkOf = entry.kind === "fork" ? entry.sourceId : null;
    const read = (each: string): PassagesRead | undefined =>
      unlessFault(() => readFilePassages(each, NO_PASSAGES));
    const known =
      read(file) ??
      (entry.kind === "fork" ? read(entry.sourcePath) : undefined) ??
      billed().get(id) ??
      billed().get(forkOf ?? "");
    // Many folders share one name in a client's store, so that name only labels the cut, and is no folder's path.
    const filedUnder = path.basename(path.dirname(file));
    const project = entry.project || known?.project || filedUnder;
    return { id, title: known?.title ?? "", project, forkOf, activeAt: Date.parse(entry.at), prompts: [] };
  };
}

function toPassage({ role, bytes, call, what }: LabelledPiece): Pick<Passage, "kind" | "text" | "call"> {
  const text = bytes.toString();
  if (role === "log") return { kind: "reply", text: keepSaidLines(text).join("\n").trim() };
  const input = role === "input" ? parseJson(text) : undefined;
  const name = call?.tool ?? /^\w+/.exec(what)?.[0] ?? "";
  return splitPassages([{ name, input }], () => "input")[0] ?? { kind: role, text };
}

function cutSources(home: string, packs: PackReader, faults: string[]): SearchSource[] {
  const { entries, faults: lacking } = readLedger(home);
  faults.push(...lacking);
  if (entries.length === 0) return [];
  const { pieces, faults: damage } = listPieces(home);
  faults.push(...damage);
  const packOf = new Map(pieces.map(({ digest, pack }) => [idOfDigest(digest), pack]));
  const claimed = new Set<string>();
  const sifted = new Map<string, boolean>();
  const holds = (pack: string, sieves: readonly Sieve[]): boolean =>
    getOrInsert(sifted, pack, () => holdsAll(pack, sieves));
  const describe = makeSessionDescriber(home);
  return entries.map((entry) => {
    // A piece is searched once for each project that holds it.
    const ids = heldIds(entry).filter(
      (id) => packOf.has(id) && addIfNew(claimed, id + (entry.project ?? "")),
    );
    return {
      where: "cut",
      name: entrySessionId(entry),
      mayHold: (sieves) => ids.some((id) => holds(packOf.get(id)!, sieves)),
      read({ wants, visit }) {
        for (const piece of labelPieces(packs, findStored(packs, ids))) {
          if (piece.kind !== "text" || !wants(piece.bytes.toString("latin1"))) continue;
          // While the session's file is there, it has all that a log quotes the model as saying.
          if (piece.role === "log" && isThere(fileOfCut(home, entry))) continue;
          visit({ ...toPassage(piece), at: 0, prompt: 0, cutId: idToShow(piece) });
        }
        // A fork's content was its source's work.
        const about = describe(entry);
        return { ...about, id: about.forkOf ?? about.id };
      },
    };
  });
}

export function storedSources(home: string): { sources: SearchSource[]; faults: string[] } {
  const { snapshots, faults } = listSnapshots(home);
  const packs = new PackReader(home);
  const sources = snapshots.flatMap((snapshot) => snapshotSources(snapshot, packs));
  return { sources: [...sources, ...cutSources(home, packs, faults)], faults };
}
