// Finds where a session later used something that only cuttable content held: an identifier of 12
// or more characters in an assistant's message, or a line that an edit replaces.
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
export interface Use {
  /** Shared with later uses of the same thing, which count more of it. */
  readonly holders: readonly Block[];
  readonly count: number;
}

const MIN_CHARS = 12;
const DIGIT = 1;
const LETTER = 2;
const WORD = Uint8Array.from({ length: 128 }, (_, code) =>
  code >= 48 && code <= 57 ? DIGIT : /\w/.test(String.fromCharCode(code)) ? LETTER : 0,
);

/** A line is hashed without its white space, or the line number that a Read puts before it. */
export function marksOf(text: string): Marks {
  const identifiers: number[] = [];
  const lines: number[] = [];
  let word = 0;
  let wordChars = 0;
  let line = 0;
  let lineChars = 0;
  for (let i = 0; i <= text.length; i++) {
    const code = i < text.length ? text.charCodeAt(i) : 0x0a;
    const kind = code < 128 ? WORD[code]! : 0;
    if (kind === LETTER || (kind === DIGIT && wordChars > 0)) {
      word = Math.imul(word ^ code, 0x01000193);
      wordChars++;
    } else if (wordChars > 0) {
      if (wordChars >= MIN_CHARS) identifiers.push(word >>> 2);
      word = wordChars = 0;
    }
    if (code === 0x0a) {
      if (lineChars >= MIN_CHARS) lines.push(~(line >>> 2));
      line = lineChars = 0;
    } else if (code > 0x20 && (lineChars > 0 || (kind !== DIGIT && code !== 0x2192))) {
      line = Math.imul(line ^ code, 0x01000193);
      lineChars++;
    }
  }
  return { identifiers, lines };
}

/** The uses in each step's response. */
export function usesByStep(
  steps: readonly (readonly Block[])[],
  marks: (block: Block) => Marks | undefined,
): Use[][] {
  const used = (block: Block): readonly number[] => {
    const { identifiers = [], lines = [] } = (isFromModel(block) && marks(block)) || {};
    return quotesLines(block) ? identifiers.concat(lines) : identifiers;
  };
  // Null once something that is never cut holds it.
  const holders = new Map<number, Block[] | null>();
  for (const step of steps) for (const block of step) for (const mark of used(block)) holders.set(mark, []);

  return steps.map((step) => {
    const uses: Use[] = [];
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
