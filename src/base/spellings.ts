// Unicode can write one letter in several ways: "ệ" as one character, as "e" and two marks in either order, or
// as "ê" and one mark. Keyboards compose, and file names from macOS are often decomposed.
import { once } from "./remember.ts";

/** A character with its marks, or a Hangul syllable that is spelled out in its parts. */
const LETTER = /(?:[\u1100-\u115f][\u1160-\u11a7]|.)[\p{M}\u11a8-\u11ff]*/gsu;
/** Every order of the marks is tried, so a longer pile gets only its two standard forms. */
const MOST_MARKS = 3;
/** The blocks with characters that composing never gives, such as Devanagari "za" and Greek letters with an oxia. */
const UNCOMPOSED_BLOCKS = [
  [0x340, 0xfff],
  [0x1f00, 0x2adc],
  [0xf900, 0xfb4f],
] as const;

/** Those characters, by their decomposed form. */
const uncomposed = once(() => {
  const found = new Map<string, string[]>();
  for (const [first, last] of UNCOMPOSED_BLOCKS) {
    for (let code = first; code <= last; code++) {
      const character = String.fromCharCode(code);
      if (character.normalize("NFC") === character) continue;
      const parts = character.normalize("NFD");
      found.set(parts, [...(found.get(parts) ?? []), character]);
    }
  }
  return found;
});

function listOrders(marks: readonly string[]): (readonly string[])[] {
  if (marks.length < 2) return [marks];
  return marks.flatMap((mark, i) => listOrders(marks.toSpliced(i, 1)).map((rest) => [mark, ...rest]));
}

function listSpellings(letter: string): string[] {
  if (letter.length === 1 && letter < "\x80") return [letter];
  const decomposed = letter.normalize("NFD");
  const [base = "", ...marks] = decomposed;
  const all = new Set([letter, letter.normalize("NFC"), decomposed]);
  for (const order of marks.length > MOST_MARKS ? [] : listOrders(marks)) {
    for (let joined = 0; joined <= order.length; joined++) {
      const head = base + order.slice(0, joined).join("");
      const rest = order.slice(joined).join("");
      for (const form of [head.normalize("NFC"), ...(uncomposed().get(head.normalize("NFD")) ?? [])])
        all.add(form + rest);
    }
  }
  // Two marks on the same side of a letter mean something else in the other order.
  return [...all].filter((spelling) => spelling.normalize("NFD") === decomposed);
}

/** For each letter of a text, the ways to write it. */
export const spellLetters = (text: string): string[][] => (text.match(LETTER) ?? []).map(listSpellings);
