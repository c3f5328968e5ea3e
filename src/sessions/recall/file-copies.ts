// Finds the latest copy of a file among what was cut, and says whether the file on disk still matches it.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { textBytes } from "../../base/json-strings.ts";
import { asObject, parseJson, type JsonObject } from "../../base/json.ts";
import { inert, plural } from "../../base/text.ts";
import { pathKey } from "../../core/conversation/paths.ts";
import { PackReader } from "../../store/content/packs.ts";
import { attempt, readWhole } from "../../system/files.ts";
import { makeSessionDescriber } from "../search/stored.ts";
import { listFields, type StoredPiece } from "./call-text.ts";
import { idToShow, type CutPiece } from "./pieces.ts";

interface FileCopy extends StoredPiece {
  /** Says that the file on disk is no longer this, or that other files have the same name. */
  readonly note: string | undefined;
}

interface CopyCandidate {
  readonly piece: CutPiece;
  /** As the model named it. A label has only the end of a long path, after "…". */
  readonly file: string;
  readonly how: "read" | "printed" | "written";
}

/** How Claude Code and opencode number the lines of a file that they read. */
const NUMBERED = /^ *(\d+)(?:[\t→]|[|:] ?)(.*)$/;
/** Clients add reminders to a result, and say in brackets where a partial read stopped. */
const CLIENT_NOTES = /\n+(?:<system-reminder>[^]*|\[[^\n]*\bcontinue\b[^\n]*\]\s*)$/;
/** Clients shorten a line that is longer, and read no more lines than this unless asked. */
const MAX_LINE_CHARS = 2000;
const MAX_LINES = 2000;
const MAX_COMPARED_BYTES = 50_000_000;

function toCandidate(piece: CutPiece): CopyCandidate[] {
  const { role, call, what } = piece;
  if (role === "input")
    return call?.file && /^write$/i.test(call.tool) ? [{ piece, file: call.file, how: "written" }] : [];
  // A label such as `Read src/a.ts, 1,200 lines`. The size has commas of its own, but none before a space.
  const [, verb, named, isNoCopy] =
    /^(read|\w+ cat) (.+?), (error, |attached, )?(?:(?!, ).)+$/i.exec(what) ?? [];
  if (!verb || !named || isNoCopy) return [];
  if (/^read$/i.test(verb)) return [{ piece, file: call?.file ?? named, how: "read" }];
  const file = /^["']?([^\s"'|;&<>…]+)["']?$/.exec(named)?.[1];
  return file ? [{ piece, file, how: "printed" }] : [];
}

function isNamedBy({ file }: CopyCandidate, typed: string): boolean {
  const isPartial = !path.isAbsolute(file);
  return pathKey(file).endsWith(pathKey(typed)) || (isPartial && pathKey(typed).endsWith(pathKey(file)));
}

/** Claude Code numbers the lines of a file, so a result of its Read with no numbers is an error or a notice. */
function holdsFile({ piece: { kind, bytes, what }, how }: CopyCandidate): boolean {
  const opening = bytes.toString("utf8", 0, 400);
  if (kind === "binary" || how === "written") return true;
  if (what.startsWith("Read ")) return /^ *\d+[\t→]/m.test(opening);
  return !/^(?:<persisted-output>|Exit code \d)/.test(opening);
}

const splitLines = (text: string): string[] =>
  text
    .replace(/^\ufeff/, "")
    .trimEnd()
    .split(/\r?\n/)
    .map((line) => line.trimEnd());

/** The first and last of the file's lines that a copy shows, if it shows them as they now are. */
function matchLines(
  copy: string,
  now: readonly string[],
  how: CopyCandidate["how"],
): [number, number] | undefined {
  const bare = how === "written" ? copy : copy.replace(CLIENT_NOTES, "");
  const lines = splitLines(bare);
  const whole = `\n${now.join("\n")}\n`;
  const at = whole.indexOf(`\n${lines.join("\n")}\n`);
  if (at >= 0) {
    const first = whole.slice(0, at + 1).split("\n").length - 1;
    return [first, first + lines.length - 1];
  }
  const numbered = (how === "read" ? bare.split(/\r?\n/) : []).flatMap((line) => {
    const [, number, text] = NUMBERED.exec(line) ?? /^ *(\d+)()$/.exec(line) ?? [];
    return number ? [{ number: Number(number), text: text!.replace(/^\ufeff/, "").trimEnd() }] : [];
  });
  const isSame = numbered.every(({ number, text }) => {
    const line = now[number - 1] ?? "";
    return line === text || (text.length >= MAX_LINE_CHARS && line.startsWith(text.slice(0, MAX_LINE_CHARS)));
  });
  return isSame && numbered[0] ? [numbered[0].number, numbered.at(-1)!.number] : undefined;
}

const CHANGED = "has changed on disk since this copy.";

/** Says how the file on disk differs from the copy, if it does. Its time of change counts only where content cannot tell. */
function describeChange(
  file: string,
  copy: StoredPiece,
  { piece, how }: CopyCandidate,
  input: JsonObject | undefined,
): string | undefined {
  const stats = attempt(`read ${file}`, () => fs.statSync(file, { throwIfNoEntry: false }));
  if (!stats?.isFile()) return "is no longer on disk.";
  const isNewer = stats.mtimeMs > Date.parse(piece.entry.at);
  if (stats.size > MAX_COMPARED_BYTES) return isNewer ? CHANGED : undefined;
  const bytes = readWhole(file);
  if (bytes.equals(copy.bytes)) return undefined;
  // A client scales an image down, and shows a notebook or a document as something other than its bytes.
  if (copy.kind === "binary" || (how === "read" && /\.(?:ipynb|pdf)$/i.test(file)))
    return isNewer ? CHANGED : undefined;
  const now = splitLines(bytes.toString());
  const [first, last] = matchLines(copy.bytes.toString(), now, how) ?? [];
  if (first === undefined || last === undefined) return CHANGED;
  if (first === 1 && last >= now.length) return undefined;
  const mayBeWhole = first === 1 && last < MAX_LINES;
  const wasWhole = input ? (input.offset ?? input.limit) === undefined : isNewer;
  if (how !== "read" || (mayBeWhole && wasWhole)) return CHANGED;
  return `now has ${plural(now.length, "line")}. This copy is lines ${first}-${last}, which are still the same.`;
}

/** Undefined if only the end of its path is known, and `typed` does not supply the rest. */
function placeOnDisk(home: string, { file, piece }: CopyCandidate, typed: string): string | undefined {
  if (path.isAbsolute(file)) return file;
  const { project } = makeSessionDescriber(home)(piece.entry);
  if (!path.isAbsolute(project)) return undefined;
  const guess = path.resolve(project, file.startsWith("…") ? typed : file);
  // A shell may have been in another folder, so a missing file proves nothing.
  return pathKey(guess).endsWith(pathKey(file)) && fs.existsSync(guess) ? guess : undefined;
}

/** The file whose path ends with `typed`, as the model last read it or wrote it whole. */
export function findLatestCopy(
  home: string,
  pieces: readonly CutPiece[],
  typed: string,
): FileCopy | undefined {
  const named = pieces.flatMap(toCandidate).filter((each) => isNamedBy(each, typed));
  const exact = named.filter(({ file }) => path.resolve(file) === path.resolve(typed));
  const candidates = exact.length > 0 ? exact : named;
  const chosen = candidates.findLast(holdsFile) ?? candidates.at(-1);
  if (!chosen) return undefined;
  const { piece, how } = chosen;
  const reader = new PackReader(home);
  const written = how === "written" ? new Map(listFields(reader, piece.bytes)).get("content") : undefined;
  const bytes = written === undefined ? piece.bytes : textBytes(written);
  const copy = { id: idToShow(piece), kind: piece.kind, bytes };

  const stored = piece.call?.input === undefined ? undefined : reader.find(piece.call.input);
  const input = stored && asObject(parseJson(stored.bytes.toString()));
  const file = placeOnDisk(home, chosen, typed);
  const change = file && unlessFault(() => describeChange(file, copy, chosen, input));
  const hasNamesakes = candidates.some((other) => !isNamedBy(other, chosen.file));
  const notes = [
    hasNamesakes && `Several files have that name. This is ${chosen.file}.`,
    change && `${file} ${change}`,
  ].filter(Boolean);
  return { ...copy, note: notes.length > 0 ? inert(notes.join(" ")) : undefined };
}
