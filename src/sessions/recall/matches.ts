// Searches all that a session has had cut or summarised. The answer goes into a model's window, so it is kept
// small: each hit is clipped around its match and shown once, and the whole is bounded.
import { unlessFault } from "../../base/errors.ts";
import { eachString } from "../../base/json.ts";
import { getOrInsert, sumBy } from "../../base/lists.ts";
import { formatThousands, plural } from "../../base/text.ts";
import { modelTable } from "../../core/billing/models.ts";
import { clipMatches, parsePattern } from "../../core/cut/excerpt.ts";
import { keepSaidLines } from "../../core/cut/log-text.ts";
import { PackReader } from "../../store/content/packs.ts";
import { openFile } from "../open.ts";
import { HEADING_LINES, isEscapedJson } from "./call-text.ts";
import type { SessionRef } from "./inherited.ts";
import { idToShow, listCutPieces, plainText, type CutPiece } from "./pieces.ts";
import { withPatternTimeLimit } from "./recall.ts";

/** The hits in one piece. */
export interface Matches {
  readonly id: string;
  /** Its tool, file or subject, and turn, as far as they are known. */
  readonly what: string;
  /** Each after the number that `--lines` takes with this id, where it has one. */
  readonly hits: readonly string[];
}

/** About 2,000 tokens. */
const ANSWER_CHARS = 8000;
/** The number that a client's read tool puts before each line of a file. */
const READ_NUMBER = /^ *(\d+)[\t→]/;

interface LineHit {
  readonly line: number;
  readonly text: string;
}

function findHits(lines: readonly string[], pattern: RegExp): LineHit[] {
  return lines.flatMap((whole, i) => {
    if (whole === "") return [];
    const [number = "", digits] = READ_NUMBER.exec(whole) ?? [];
    // Without the number, `^` finds the start of the file's own line.
    const bare = number === "" ? [] : clipMatches(whole.slice(number.length), pattern);
    const kept = Number(digits) === i + 1 ? "" : number.trimStart();
    const texts = bare.length > 0 ? bare.map((text) => kept + text) : clipMatches(whole, pattern);
    return texts.map((text) => ({ line: i + 1, text }));
  });
}

/** All the text that the session's model still sees. Empty if its file is gone. */
function windowText(file: string): string {
  const texts: string[] = [];
  unlessFault(() => {
    const window = openFile(file, modelTable()).window();
    for (const block of window.conversation.blocks)
      if (block.kind === "result" && block.form !== "image")
        eachString(window.read(block), [], (text) => texts.push(text));
  });
  return texts.join("\n");
}

/** Returns a test that passes each text once. The same line in two different files is two hits. */
function makeRepeatFilter(): (text: string, file: string | undefined) => boolean {
  const filesByText = new Map<string, Set<string | undefined>>();
  return (text, file) => {
    const key = text
      .replace(READ_NUMBER, "")
      .replace(/^(?:content|(?:old|new)_string): /, "")
      .trim();
    const files = filesByText.get(key);
    if (files && (file === undefined || files.has(file) || files.has(undefined))) return false;
    filesByText.set(key, (files ?? new Set<string | undefined>()).add(file));
    return true;
  };
}

function labelHits(piece: CutPiece, hits: readonly LineHit[]): Matches {
  const { role, call, what } = piece;
  // What is recalled as JSON does not have the lines that were searched.
  const hasLines = role === "input" ? call !== undefined : !isEscapedJson(piece);
  const numbered = ({ line, text }: LineHit): string =>
    hasLines ? `${line + (role === "input" ? HEADING_LINES : 0)}:${text}` : text;
  return { id: idToShow(piece), what: call ? `${what}, turn ${call.turn}` : what, hits: hits.map(numbered) };
}

/** Latest first. Of a log only the model's words are searched, and only those that have left the window. */
export function searchCut(home: string, session: SessionRef, grep: string): Matches[] {
  const pattern = parsePattern(grep);
  const reader = new PackReader(home);
  const pieces = listCutPieces(home, session).toReversed();
  const texts = pieces.map((piece) => plainText(reader, piece));
  const found = withPatternTimeLimit({ grep }, () =>
    pieces.map(({ role }, i) =>
      findHits(role === "log" ? keepSaidLines(texts[i]!) : texts[i]!.split(/\r?\n/), pattern),
    ),
  );
  const windows = new Map<string, string>();
  const isInWindow = ({ file }: CutPiece, text: string): boolean =>
    getOrInsert(windows, file, () => windowText(file)).includes(text.replace(/^…|…$/g, "").trim());
  const isFirst = makeRepeatFilter();
  return pieces.flatMap((piece, i) => {
    const hits = found[i]!.filter(
      ({ text }) => !(piece.role === "log" && isInWindow(piece, text)) && isFirst(text, piece.call?.file),
    );
    return hits.length > 0 ? labelHits(piece, hits) : [];
  });
}

/** Not in the form of a pointer, or a later cut would take the answer for one. */
const formatHeading = ({ id, what }: Matches): string => `[lagan:${id}] ${what}`;

/** Each piece gives one hit in its turn, so that a noisy one cannot crowd out the others. */
export function formatMatches(all: readonly Matches[]): string {
  const shown = all.map((): string[] => []);
  const total = sumBy(all, ({ hits }) => hits.length);
  let left = total;
  let room = ANSWER_CHARS;
  for (let round = 0; left > 0 && room > 0; round++) {
    for (const [i, matches] of all.entries()) {
      const hit = matches.hits[round];
      if (hit === undefined) continue;
      const text = round === 0 ? `${formatHeading(matches)}\n${hit}\n` : `${hit}\n`;
      room -= text.length;
      if (room < 0) break;
      shown[i]!.push(text);
      left--;
    }
  }
  const rest = `[lagan: ${formatThousands(left)} more of ${plural(total, "hit")} left out. Narrow the pattern, or give it with an id or a path.]\n`;
  return shown.flat().join("") + (left > 0 ? rest : "");
}
