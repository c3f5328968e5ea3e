// Finds where a session later used something that only cuttable content held, which is how a replay estimates recalls.
//
// Two things count as a use: an identifier of 12 or more characters in the model's message, and a line that its edit
// replaces. If the model writes `parseInvoiceRow`, each earlier block with that word is a holder of it, and the use
// becomes a need once all its holders are cut. What was said, and the few words that name a call, are never lost, so
// nothing that they hold is a need. Texts are not kept, only hashes of their identifiers and lines, called marks.
import { isFromModel, type Block } from "../conversation/conversation.ts";
import { quotesLines } from "../conversation/tools.ts";

/** Hashes of what a block's text holds. */
export interface Marks {
  readonly identifiers: readonly number[];
  readonly lines: readonly number[];
  /** A call's few naming words, which outlast it in an index or a summary. */
  readonly lasting?: readonly number[];
}

/** What a block's text shows, which a block does not keep. */
export interface BlockText {
  readonly marks: Marks;
  /** For a result in a session that was cut: the id under which it would be stored. */
  readonly id?: string;
  /** It is an error which says that a file must be read before it is changed. */
  readonly isRefusal?: boolean;
}

/** One use, and the earlier blocks that could have supplied it. It is a need once all of them are cut. */
export interface ContentUse {
  /**
   * Oldest first. Later uses of the same thing share this list, so only its first `count` blocks came before this
   * one.
   */
  readonly holders: readonly Block[];
  readonly count: number;
}

const MIN_CHARS = 12;
const DIGIT = 1;
const LETTER = 2;
/** For each ASCII code: `DIGIT`, `LETTER` (which includes the underscore), or 0. */
const WORD = Uint8Array.from({ length: 128 }, (_, code) => {
  if (/\d/.test(String.fromCharCode(code))) return DIGIT;
  return /\w/.test(String.fromCharCode(code)) ? LETTER : 0;
});
const NEWLINE = 0x0a;
const SPACE = 0x20;
/** A Read puts this between a line's number and its text. */
const ARROW = 0x2192;
const FNV_PRIME = 0x01000193;

/**
 * Hashes each long identifier and line of a text. A line is hashed without its white space, or the number that a Read
 * puts before it. Marks have 30 bits, so that V8 holds them unboxed, and those of lines are negative.
 */
export function hashMarks(text: string): Marks {
  const identifiers: number[] = [];
  const lines: number[] = [];
  let word = 0;
  let wordChars = 0;
  let line = 0;
  let lineChars = 0;
  for (let i = 0; i <= text.length; i++) {
    const code = i < text.length ? text.charCodeAt(i) : NEWLINE;
    const kind = code < 128 ? WORD[code]! : 0;
    if (kind === LETTER || (kind === DIGIT && wordChars > 0)) {
      word = Math.imul(word ^ code, FNV_PRIME);
      wordChars++;
    } else if (wordChars > 0) {
      if (wordChars >= MIN_CHARS) identifiers.push(word >>> 2);
      word = wordChars = 0;
    }
    if (code === NEWLINE) {
      if (lineChars >= MIN_CHARS) lines.push(~(line >>> 2));
      line = lineChars = 0;
    } else if (code > SPACE && (lineChars > 0 || (kind !== DIGIT && code !== ARROW))) {
      line = Math.imul(line ^ code, FNV_PRIME);
      lineChars++;
    }
  }
  return { identifiers, lines };
}

/** For each of a session's steps, which are in order, what its response uses of the steps before it. */
export function usesByStep(
  steps: readonly (readonly Block[])[],
  marks: (block: Block) => Marks | undefined,
): ContentUse[][] {
  const used = (block: Block): readonly number[] => {
    const { identifiers = [], lines = [] } = (isFromModel(block) && marks(block)) || {};
    return quotesLines(block) ? identifiers.concat(lines) : identifiers;
  };
  // The holders so far of each mark that is ever used. Null once something that is never cut holds it.
  const holders = new Map<number, Block[] | null>();
  for (const step of steps) for (const block of step) for (const mark of used(block)) holders.set(mark, []);

  return steps.map((step) => {
    const uses: ContentUse[] = [];
    for (const mark of new Set(step.flatMap(used))) {
      const held = holders.get(mark);
      if (held && held.length > 0) uses.push({ holders: held, count: held.length });
    }
    for (const block of step) {
      const found = block.kind === "thinking" ? undefined : marks(block);
      for (const mark of found?.lasting ?? []) if (holders.has(mark)) holders.set(mark, null);
      for (const list of found ? [found.identifiers, found.lines] : []) {
        for (const mark of list) {
          const held = holders.get(mark);
          if (held && block.hold === "always" && block.kind !== "call") holders.set(mark, null);
          else if (held && held.at(-1) !== block) held.push(block);
        }
      }
    }
    return uses;
  });
}
