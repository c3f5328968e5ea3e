import { isUtf8 } from "node:buffer";
import { LaganError, recovering, unlessFault } from "../../base/errors.ts";
import { shortBytes } from "../../base/figures.ts";
import { headline, plural } from "../../base/text.ts";
import { CLIENTS } from "../../clients/registry.ts";
import { parsePointerIds } from "../../core/cut/pointer.ts";
import { reject } from "../../core/inputs.ts";
import { shortId } from "../../reports/words.ts";
import { findSession, sessionId } from "../../sessions/find.ts";
import type { SessionRef } from "../../sessions/recall/inherited.ts";
import {
  joinRecalled,
  withPatternTimeLimit,
  applyFilter,
  recallParts,
  type Recalled,
} from "../../sessions/recall/recall.ts";
import { foldersToRead } from "../../sessions/workspace.ts";
import { readLedger } from "../../store/content/ledger.ts";
import { laganHome } from "../../store/home.ts";
import { flexible, right, table } from "../layout.ts";
import { disclose } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { notice, print, printBytes, printJson } from "../terminal.ts";
import { openWorkspace } from "../workspace.ts";

type RecallFlags = Flags<"recall">;

function asJson({ id, kind, bytes }: Recalled): object {
  const asText = kind === "text" && isUtf8(bytes);
  return {
    id,
    kind,
    sizeBytes: bytes.length,
    [asText ? "text" : "base64"]: bytes.toString(asText ? "utf8" : "base64"),
  };
}

/** The one that was named, else the one whose shell this is, else this project's latest. */
async function sessionToSearch(home: string, flags: RecallFlags): Promise<SessionRef> {
  const [{ findHeldSession }, { findLatestSession }, { locateSession }] = await Promise.all([
    import("../../actions/held-sessions.ts"),
    import("../../sessions/recall/asked.ts"),
    import("../../sessions/recall/inherited.ts"),
  ]);
  disclose({ warnings: [], unreadable: [...readLedger(home).faults] });
  const { session } = flags;
  const inShell = CLIENTS.map(({ files }) => process.env[files.sessionVariable ?? ""]).find(Boolean);
  if (session === undefined && !inShell) return findLatestSession(await openWorkspace(flags));
  // A session that is named needs no config, so a broken one only leaves the usual folders.
  const { sources } = await openWorkspace(flags).catch(() => foldersToRead(home, {}, undefined));
  if (session === undefined) return locateSession(sources, inShell!);
  return recovering(
    () => locateSession(sources, findHeldSession(home, session)),
    // lagan may hold nothing of a fork that the client made.
    (fault) => {
      const file = fault.fault === "usage" ? undefined : unlessFault(() => findSession(session, sources));
      if (file === undefined) throw new LaganError(fault.message, fault.fault);
      return { id: sessionId(file), file };
    },
  );
}

/** The list leaves out a call's input that is shorter than this, since its label says nearly all of it. */
const SHORT_INPUT_BYTES = 200;

/** Returns the content if the words are a file's path or match just one piece. Otherwise it prints a list of pieces. */
async function chosenPiece(
  home: string,
  typed: readonly string[],
  flags: RecallFlags,
): Promise<Recalled[] | undefined> {
  const [{ idToShow, listCutPieces, piecesWithWords }, { findLatestCopy }] = await Promise.all([
    import("../../sessions/recall/pieces.ts"),
    import("../../sessions/recall/file-copies.ts"),
  ]);
  const asked = await sessionToSearch(home, flags);
  const session = asked.id;
  const all = listCutPieces(home, asked);
  const copy = typed.length > 0 ? findLatestCopy(home, all, typed.join(" ")) : undefined;
  if (copy?.note) notice(copy.note);
  if (copy) return [withPatternTimeLimit(flags, () => applyFilter(copy, flags))];
  const pieces = typed.length > 0 ? piecesWithWords(home, all, typed) : all;
  if (typed.length > 0 && pieces.length === 1) return recallParts(home, idToShow(pieces[0]!), flags);
  if (typed.length > 0 && pieces.length === 0)
    reject(
      `"${headline(typed.join(" "), 40)}" is not a pointer's id, and nothing that was cut from session ${shortId(session)} has it. "lagan search" looks in every session.`,
    );
  const cuts = pieces.map(({ id, kind, bytes, what, call }) => ({
    id,
    kind,
    sizeBytes: bytes.length,
    what,
    callId: call?.id,
    turn: call?.turn,
  }));
  const columns = ["id", right("size"), flexible("what")];
  if (flags.json) printJson({ sessionId: session, cuts });
  else if (cuts.length === 0) notice(`Nothing has been cut from session ${shortId(session)}.`);
  else {
    const shown = pieces.filter(
      ({ role, bytes }) => typed.length > 0 || role !== "input" || bytes.length >= SHORT_INPUT_BYTES,
    );
    const rest = `and the short inputs of ${plural(cuts.length - shown.length, "call")}, which --json lists`;
    print([
      ...table(
        columns,
        shown.map((piece) => [idToShow(piece), shortBytes(piece.bytes.length), piece.what]),
      ),
      ...(shown.length < cuts.length ? [rest] : []),
    ]);
  }
  return undefined;
}

/** A search's hit need not have been cut, and is then read from its session. */
async function readSearchHit(session: string, id: string, flags: RecallFlags): Promise<Recalled> {
  const { findPassage } = await import("../../reports/search/passage.ts");
  const content = findPassage(await openWorkspace(flags), { id, session });
  return withPatternTimeLimit(flags, () => applyFilter({ id, ...content }, flags));
}

async function partsWanted(
  home: string,
  typed: readonly string[],
  flags: RecallFlags,
): Promise<Recalled[] | undefined> {
  const ids = unlessFault(() => parsePointerIds(typed.join(" ")));
  if (ids?.length === 1 && flags.session !== undefined)
    return [await readSearchHit(flags.session, ids[0]!, flags)];
  return ids ? recallParts(home, typed.join(" "), flags) : chosenPiece(home, typed, flags);
}

/** The JSON is for programs, so it has every hit. */
async function printMatches(home: string, grep: string, flags: RecallFlags): Promise<void> {
  const { formatMatches, searchCut } = await import("../../sessions/recall/matches.ts");
  const found = searchCut(home, await sessionToSearch(home, flags), grep);
  if (found.length === 0) notice("No line matches.");
  if (!flags.json) return printBytes(Buffer.from(formatMatches(found)));
  const pieces = found.map(({ id, what, hits }) => ({
    ...asJson({ id, kind: "text", bytes: Buffer.from(`${hits.join("\n")}\n`) }),
    what,
  }));
  printJson({ pieces });
}

export async function recallCommand(flags: RecallFlags): Promise<void> {
  const typed = flags.what ?? [];
  // A broken config must not stand between a model and its content, so it is not read.
  const home = flags.demo ? (await openWorkspace(flags)).home : laganHome(flags.home);
  if (typed.length === 0 && flags.grep !== undefined) return printMatches(home, flags.grep, flags);
  const parts = await partsWanted(home, typed, flags);
  if (!parts) return;
  const only = parts.length === 1 ? parts[0] : undefined;
  const empty = parts.every(({ bytes }) => bytes.length === 0);
  if (empty && (flags.lines ?? flags.grep) !== undefined) notice("No line matches.");

  if (flags.json) return printJson(only ? asJson(only) : { pieces: parts.map(asJson) });
  if (process.stdout.isTTY && only?.kind === "binary") {
    throw new LaganError(
      `${only.id} is an image or a document. Send it to a file: lagan recall ${only.id} > FILE`,
      "refused",
    );
  }
  printBytes(only?.bytes ?? joinRecalled(parts));
}
