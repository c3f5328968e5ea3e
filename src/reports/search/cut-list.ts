// What has been cut from one session, and which of it a path or some words mean.
import { unlessFault } from "../../base/errors.ts";
import { Terms } from "../../base/terms.ts";
import { headline } from "../../base/text.ts";
import { CALL_INPUT, isPointer } from "../../core/cut/pointer.ts";
import { isThere } from "../../sessions/find.ts";
import { fileOfCut } from "../../sessions/open.ts";
import { cutsOf, type Recalled } from "../../sessions/recall.ts";
import { passagesOf } from "../../sessions/search/sources.ts";
import { withNested } from "../../store/content/keeping.ts";
import { heldBy } from "../../store/content/ledger.ts";
import { PackReader } from "../../store/content/packs.ts";
import { ledgerFile } from "../../store/home.ts";
import { fileStamp } from "../../system/files.ts";
import { text, type Report } from "../report.ts";

export interface CutPiece extends Recalled {
  /** What its pointer says, or else its first words. */
  readonly what: string;
}

/** In the order of the conversation. */
export function piecesCutFrom(home: string, session: string): CutPiece[] {
  const entries = cutsOf(home, session);
  const described = new Map<string, string>();
  const see = (pointers: string): void => {
    for (const [, id, what] of pointers.matchAll(/\[lagan:([0-9a-f]{12}) ([^\]\n]*)\]/g))
      described.set(id!, what!);
  };
  for (const entry of entries) if (entry.kind !== "fork") see(entry.edits?.join() ?? "");
  for (const file of new Set(
    entries.flatMap((entry) => (entry.kind === "proxy" ? [] : fileOfCut(home, entry))),
  ))
    if (isThere(file))
      unlessFault(() =>
        passagesOf(file, { wants: (raw) => raw.includes("[lagan:"), visit: ({ text }) => see(text) }),
      );
  const pieces = [...withNested(new PackReader(home), entries.flatMap(heldBy))].filter(
    ([, { kind, bytes }]) => {
      const isListing = kind === "text" && isPointer(bytes.toString("utf8", 0, 400));
      if (isListing) see(bytes.toString());
      return !isListing;
    },
  );
  return pieces.map(([id, content]) => ({
    id,
    ...content,
    what: headline(
      described.get(id) ??
        (content.kind === "text" ? content.bytes.toString("utf8", 0, 400) : "an image or a document"),
      100,
    ),
  }));
}

const isInput = ({ what }: { what: string }): boolean => what.endsWith(CALL_INPUT);

/** Such a piece says little more than its own name does. */
export const isShortInput = (piece: { what: string; sizeBytes: number }): boolean =>
  isInput(piece) && piece.sizeBytes < 200;

/** A path means the latest result about it. Words mean every piece whose name or text has them all. */
export function piecesMeantBy(pieces: readonly CutPiece[], typed: readonly string[]): CutPiece[] {
  const path = typed.join(" ").toLowerCase().replaceAll("\\", "/").replace(/^\.\//, "");
  const ofFile = pieces.filter(({ what }) => {
    if (isInput({ what })) return false;
    // A long path is named by its end.
    const [, named] =
      /^(?:read|bash cat) …?(.+), [^,]+$/.exec(what.toLowerCase().replaceAll("\\", "/")) ?? [];
    return (
      named !== undefined &&
      (`/${named}`.endsWith(`/${path.replace(/^\//, "")}`) || (what.includes("…") && path.endsWith(named)))
    );
  });
  if (ofFile.length > 0) return ofFile.slice(-1);
  const terms = new Terms(typed);
  const found = pieces.filter(({ what, kind, bytes }) =>
    terms.find(`${what}\n${kind === "text" ? bytes.toString() : ""}`),
  );
  const results = found.filter((piece) => !isInput(piece));
  return results.length > 0 ? results : found;
}

export const cutList: Report<
  { readonly id: string | undefined },
  { readonly pieces: readonly { readonly id: string; readonly what: string; readonly sizeBytes: number }[] }
> = {
  query: { id: text },
  stamp: (_, { workspace }) => fileStamp(ledgerFile(workspace.home)),
  run: ({ id: session = "" }, { workspace }) => ({
    pieces: piecesCutFrom(workspace.home, session).map(({ id, what, bytes }) => ({
      id,
      what,
      sizeBytes: bytes.length,
    })),
  }),
};
