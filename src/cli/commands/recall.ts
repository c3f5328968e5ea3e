// `recall`.
import { isUtf8 } from "node:buffer";
import { CLIENTS } from "../../clients/registry.ts";
import { joined, limited, partOf, recallParts, type Recalled } from "../../sessions/recall/recall.ts";
import type { SessionRef } from "../../sessions/recall/inherited.ts";
import { LaganError, recovering, unlessFault } from "../../base/errors.ts";
import { shortBytes } from "../../base/figures.ts";
import { parsePointerIds } from "../../core/cut/pointer.ts";
import { shortId } from "../../reports/words.ts";
import { headline, plural, showControls } from "../../base/text.ts";
import { readLedger } from "../../store/content/ledger.ts";
import { laganHome } from "../../store/home.ts";
import { disclose } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { notice, print, printJson, table } from "../terminal.ts";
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
  const [{ findHeldSession }, { findSession, sessionId }, { latestHere }, { sessionIn }, { foldersToRead }] =
    await Promise.all([
      import("../../actions/held-sessions.ts"),
      import("../../sessions/find.ts"),
      import("../../sessions/recall/asked.ts"),
      import("../../sessions/recall/inherited.ts"),
      import("../../sessions/workspace.ts"),
    ]);
  disclose({ warnings: [], unreadable: [...readLedger(home).faults] });
  const { session } = flags;
  const inShell = CLIENTS.map(({ files }) => process.env[files.sessionVariable ?? ""]).find(Boolean);
  if (session === undefined && !inShell) return latestHere(await openWorkspace(flags));
  // A session that is named needs no config, so a broken one only leaves the usual folders.
  const { sources } = await openWorkspace(flags).catch(() => foldersToRead(home, {}, undefined));
  if (session === undefined) return sessionIn(sources, inShell!);
  return recovering(
    () => sessionIn(sources, findHeldSession(home, session)),
    // lagan may hold nothing of a fork that the client made.
    (fault) => {
      const file = fault.fault === "usage" ? undefined : unlessFault(() => findSession(session, sources));
      if (file === undefined) throw new LaganError(fault.message, fault.fault);
      return { id: sessionId(file), file };
    },
  );
}

/** Such an input says little more than its own label does. */
const SHORT_INPUT_BYTES = 200;

/** Undefined once it has printed a list, as it does unless the words are a file's path or mean just one piece. */
async function chosenPiece(
  home: string,
  typed: readonly string[],
  flags: RecallFlags,
): Promise<Recalled[] | undefined> {
  const [{ idToShow, piecesCutFrom, piecesWithWords }, { latestCopy }] = await Promise.all([
    import("../../sessions/recall/pieces.ts"),
    import("../../sessions/recall/file-copies.ts"),
  ]);
  const asked = await sessionToSearch(home, flags);
  const session = asked.id;
  const all = piecesCutFrom(home, asked);
  const copy = typed.length > 0 ? latestCopy(home, all, typed.join(" ")) : undefined;
  if (copy?.note) notice(copy.note);
  if (copy) return [limited(flags, () => partOf(copy, flags))];
  const pieces = typed.length > 0 ? piecesWithWords(home, all, typed) : all;
  if (typed.length > 0 && pieces.length === 1) return recallParts(home, idToShow(pieces[0]!), flags);
  if (typed.length > 0 && pieces.length === 0)
    throw new LaganError(
      `"${headline(typed.join(" "), 40)}" is not a pointer's id, and nothing that was cut from session ${shortId(session)} has it. "lagan search" looks in every session.`,
      "usage",
    );
  const cuts = pieces.map(({ id, kind, bytes, what, call }) => ({
    id,
    kind,
    sizeBytes: bytes.length,
    what,
    callId: call?.id,
    turn: call?.turn,
  }));
  const columns = [{ title: "id" }, { title: "size", right: true }, { title: "what", flexible: true }];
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
async function hitIn(session: string, id: string, flags: RecallFlags): Promise<Recalled> {
  const { findPassage } = await import("../../reports/search/passage.ts");
  const content = findPassage(await openWorkspace(flags), { id, session });
  return limited(flags, () => partOf({ id, ...content }, flags));
}

async function partsWanted(
  home: string,
  typed: readonly string[],
  flags: RecallFlags,
): Promise<Recalled[] | undefined> {
  const ids = unlessFault(() => parsePointerIds(typed.join(" ")));
  if (ids?.length === 1 && flags.session !== undefined) return [await hitIn(flags.session, ids[0]!, flags)];
  return ids ? recallParts(home, typed.join(" "), flags) : chosenPiece(home, typed, flags);
}

function printText(bytes: Buffer): void {
  process.stdout.write(
    process.stdout.isTTY ? showControls(bytes.toString()).replace(/[^\n]$/, "$&\n") : bytes,
  );
}

/** The JSON is for programs, so it has every hit. */
async function printMatches(home: string, grep: string, flags: RecallFlags): Promise<void> {
  const { matchesText, searchCut } = await import("../../sessions/recall/matches.ts");
  const found = searchCut(home, await sessionToSearch(home, flags), grep);
  if (found.length === 0) notice("No line matches.");
  if (!flags.json) return printText(Buffer.from(matchesText(found)));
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
  printText(only?.bytes ?? joined(parts));
}
