// The copies of files in a conversation, from a Read or from the shell: which are superseded, and which are in use.
import { getOrInsert } from "../../base/lists.ts";
import { isMedia, type Block } from "../conversation/conversation.ts";
import { mayBeSameFile } from "../conversation/paths.ts";
import { ALL_LINES, type LineRange } from "../conversation/printers.ts";
import type { Printed } from "../conversation/shell-reads.ts";
import { DEFAULT_READ_LINES, type ToolCall } from "../conversation/tools.ts";

/** The client adds a few lines of reminders to a Read, so line counts are compared with some slack. */
const REMINDER_LINES = 6;
/** Only so many later ranges of one file are remembered, which keeps the search linear. */
const MAX_RANGES = 64;

/** Whether `ranges` have every line from `first` to `last` between them. */
function coversLines(ranges: readonly LineRange[], first: number, last: number): boolean {
  const range = ranges.find(([from, to]) => from <= first && to >= first);
  return range !== undefined && (range[1] >= last || coversLines(ranges, range[1] + 1, last));
}

/** The same for lines that were asked for, where the file's length is not known. A whole Read counts as all of it. */
export const coversAskedLines = (ranges: readonly LineRange[], [first, last]: LineRange): boolean =>
  coversLines(ranges, first, last === Infinity ? first + DEFAULT_READ_LINES - 1 : last);

/** A result with longer lines than this is a string inside JSON, whose line breaks are escaped. */
const MOST_LINE_CHARS = 400;

/** Keeps track of which lines of each file later results have shown. Give it the results from the last to the first. */
export class LaterReads {
  readonly #ranges = new Map<string, LineRange[]>();
  #lastCall: ToolCall | undefined;

  /** Whether later results have shown every line that this one does. If not, its own lines are noted for earlier ones. */
  supersede({ kind, call, chars, lines: returned, facts }: Block): boolean {
    if (kind !== "result" || !call || call.printed.length === 0) return false;
    // One part of a result does not supersede another, and which lines each holds is not known.
    if (this.#lastCall === call) return false;
    // A shortened result lacks some of its lines, and a background command's has none.
    const hasGaps = Boolean(facts?.isShortened || facts?.complaints || facts?.startedTask);
    // Whether the number of lines in the result says how far into the file it got.
    const isCounted = call.family === "Read" || (!hasGaps && chars < returned * MOST_LINE_CHARS);
    const lastShown = ([first, last]: LineRange): number =>
      isCounted ? Math.min(last, first + returned - 1) : last;
    const isSuperseded = call.printed.every(
      ({ name, lines }) => lines && coversLines(this.#ranges.get(name) ?? [], lines[0], lastShown(lines)),
    );
    this.#lastCall = call;
    if (isSuperseded || (hasGaps && call.family !== "Read")) return isSuperseded;
    for (const { name, lines } of call.printed) {
      const ranges = getOrInsert(this.#ranges, name, () => []);
      if (!lines || ranges.length >= MAX_RANGES) continue;
      // A Read can be paged, so what counts is the lines it returned, not the lines it asked for.
      ranges.push([lines[0], Math.min(lines[1], lastShown(lines) + REMINDER_LINES)]);
    }
    return false;
  }
}

/** For how many requests the latest copy of a file is likely to be edited from. */
const IN_USE_STEPS = 15;
/** Fifteen files read in a row are a survey, and not fifteen files in use. */
const FILES_IN_USE = 2;
/** Logs and data, which programs write. */
const OUTPUT = /\.(?:log|out|output|err|[ct]sv|jsonl)$/;
/** A name that says nothing of what the file holds is most often where a command's output was sent. */
const PLAIN_TEXT = /^[^.]*$|\.txt$/;
/** Plain text that a convention marks as written by hand: by a capital, by its folder, or as Python's pins. */
const SOURCE_BY_CONVENTION =
  /(?:^|[/\\])(?:[A-Z]|(?:bin|scripts|requirements)[/\\]|[\w-]*(?:requirements|constraints))[^/\\]*$/;

/** Whether a file that the shell printed is source, which the model may edit, and not saved output or data. */
function mayBeEdited(file: string): boolean {
  if (OUTPUT.test(file)) return false;
  return !PLAIN_TEXT.test(file.replace(/^.*[/\\]/, "")) || SOURCE_BY_CONVENTION.test(file);
}

/** What a block holds that the model could edit from. A log, or a file amid a test run, is not that. */
function listEditableCopies({ kind, call }: Block): readonly Printed[] {
  if (kind === "input" && call?.family === "Write")
    return call.changed.map(({ file }) => ({ name: file, isFile: true, lines: ALL_LINES }));
  if (kind !== "result" || !call) return [];
  if (call.family === "Read") return call.printed;
  const copies = call.printed.filter(({ name, lines }) => lines && mayBeEdited(name));
  const onlyLooks = call.purpose === "inspection" || copies.length === call.printed.length;
  return onlyLooks && new Set(copies.map(({ name }) => name)).size <= FILES_IN_USE ? copies : [];
}

/**
 * The blocks that hold the latest copy of each part of the last two files that the model read or wrote in its recent
 * requests. Of all that a cut could take, these are the most often needed again.
 */
export function findCopiesInUse(blocks: readonly Block[]): Set<Block> {
  const kept = new Set<Block>();
  const lastStep = blocks.at(-1)?.step ?? 0;
  const files: { readonly name: string; readonly ranges: LineRange[] }[] = [];
  for (let i = blocks.length - 1; i >= 0; i--) {
    const block = blocks[i]!;
    if (lastStep - block.step >= IN_USE_STEPS) break;
    // These hold no copy. A pointer does count, so that a second cut agrees with the first.
    if (block.form === "stub" || block.outcome === "error") continue;
    // A script's result can come in several parts, which are kept together.
    const next = blocks[i + 1];
    const isSameResult = block.kind === "result" && next?.kind === "result" && next.call === block.call;
    if (isSameResult && kept.has(next) && !isMedia(block)) kept.add(block);
    for (const { name, lines = ALL_LINES } of listEditableCopies(block)) {
      const file = files.find((each) => mayBeSameFile(each.name, name));
      if (!file && files.length >= FILES_IN_USE) return kept;
      if (file && coversAskedLines(file.ranges, lines)) continue;
      if (file) file.ranges.push(lines);
      else files.push({ name, ranges: [lines] });
      if (!isMedia(block)) kept.add(block);
    }
  }
  return kept;
}
