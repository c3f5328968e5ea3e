// What the user searches for: words in any order, case and Unicode form, and phrases.
import { LaganError } from "./errors.ts";
import { maxBy, sumBy } from "./lists.ts";
import { spellLetters } from "./spellings.ts";
import { inert } from "./text.ts";

export interface TermsMatch {
  /** No term is only part of a longer word. */
  readonly wholeWords: boolean;
  /** The words stand together as the shell's quotes had them. */
  readonly together: boolean;
  /** Where the first term is. */
  readonly at: number;
}

export interface Snippet {
  readonly snippet: string;
  /** Where the terms are in it. */
  readonly marks: readonly (readonly [start: number, end: number])[];
}

/** Rules out raw bytes that cannot hold a term, whether they are plain text or JSON. */
export interface Sieve {
  /** For the bytes as Latin-1. It may match more than the term. */
  readonly pattern: Pick<RegExp, "test">;
  readonly mostBytes: number;
  /** Three pairs of an offset and a byte in lower case, which every match has unless it starts with an escape. */
  readonly anchors: readonly number[] | undefined;
}

const ESCAPE_BYTES = 6;
const MAX_QUERY_CHARS = 1000;
const BEFORE_CHARS = 50;
const SNIPPET_CHARS = 150;
/** JSON writes these only one way, unless as `\u` and their number. */
const PLAIN_RUN = /[^\s"\\/\p{Cc}]+/gu;
/** A voicing mark or a final consonant after a match would make its last kana or Hangul syllable another one. */
const SYLLABLE_ENDS = "(?![\\u3099\\u309a\\u11a8-\\u11ff])";
/** A decomposed letter can take nine bytes, and what a sieve matches must fit the overlap between two reads. */
const SIEVE_LETTERS = 100;

const literal = (text: string): string => text.replace(/[$()*+./?[\\\]^{|}]/g, "\\$&");
const joinAlternatives = (sources: readonly string[]): string =>
  sources.length === 1 ? sources[0]! : `(?:${sources.join("|")})`;
const wordSource = (word: string): string =>
  spellLetters(word)
    .map((spellings) => joinAlternatives(spellings.map(literal)))
    .join("");
const termSource = (term: string): string => term.split(/\s+/).map(wordSource).join("\\s+") + SYLLABLE_ENDS;
const hex = (code: number, digits: number): string => code.toString(16).padStart(digits, "0");

/** Picks the first, the middle and the last of the bytes that are the same in every case and spelling of a term. */
function pickAnchors(cases: readonly (readonly Uint8Array[])[]): number[] | undefined {
  const fixed: (readonly [offset: number, byte: number])[] = [];
  let offset = 0;
  for (const forms of cases) {
    const first = forms[0]!;
    if (forms.some(({ length }) => length !== first.length)) break;
    for (const [i, byte] of first.entries())
      if (forms.every((form) => (form[i]! | 0x20) === (byte | 0x20))) fixed.push([offset + i, byte | 0x20]);
    offset += first.length;
  }
  return fixed.length > 1 ? [0, fixed.length >> 1, -1].flatMap((i) => fixed.at(i)!) : undefined;
}

const encodeUtf8 = (text: string): Uint8Array => new TextEncoder().encode(text);
const listCases = (point: string): string[] => [
  ...new Set([point, point.toLowerCase(), point.toUpperCase()]),
];

/** The bytes of one spelling of a letter, in any case. */
function bytePattern(spelling: string): string {
  const spelled = (text: string): string =>
    Array.from(encodeUtf8(text), (byte) => `\\x${hex(byte, 2)}`).join("");
  // The pattern's own flag covers the cases of ASCII.
  return Array.from(spelling, (point) =>
    joinAlternatives((point < "\x80" ? [point] : listCases(point)).map(spelled)),
  ).join("");
}

/** Looks for the longest part of a term that JSON does not escape, or for a `\u` escape of any of its characters. */
function makeSieve(term: string): Sieve {
  const run = (term.match(PLAIN_RUN) ?? []).reduce((a, b) => (b.length > a.length ? b : a), "");
  const letters = spellLetters(run).slice(0, SIEVE_LETTERS);
  const plain = letters.map((spellings) => joinAlternatives(spellings.map(bytePattern)));
  const points = Array.from(letters.flat().join("")).flatMap(listCases);
  const escapes = new Set(points.map((form) => `\\\\u${hex(form.charCodeAt(0), 4)}`));
  const encoded = letters.map((spellings) => spellings.flatMap(listCases).map(encodeUtf8));
  const longest = sumBy(encoded, (forms) => maxBy(forms, ({ length }) => length));
  return {
    pattern: new RegExp([plain.join(""), ...escapes].join("|"), "i"),
    mostBytes: Math.max(ESCAPE_BYTES, longest),
    anchors: pickAnchors(encoded),
  };
}

export class SearchTerms {
  /** The longest comes first, as it rules out most. */
  readonly sieves: readonly Sieve[];
  readonly #any: readonly RegExp[];
  readonly #marked: RegExp;
  readonly #whole: readonly RegExp[];
  readonly #together: readonly RegExp[];

  /** Double quotes within the text make a phrase. */
  constructor(typed: readonly string[]) {
    const text = typed.join(" ");
    if (text.length > MAX_QUERY_CHARS)
      throw new LaganError(`A search can have ${MAX_QUERY_CHARS} characters at most.`, "usage");
    const terms = Array.from(text.matchAll(/(?<!\S)["“]([^"”]*)["”](?!\S)|\S+/g), ([word, phrase]) =>
      (phrase ?? word).trim(),
    ).filter(Boolean);
    const grouped = typed.map((each) => each.trim()).filter((each) => /\s/.test(each) && !/["“]/.test(each));
    this.sieves = terms.toSorted((a, b) => b.length - a.length).map(makeSieve);
    this.#any = terms.map((term) => new RegExp(termSource(term), "iu"));
    this.#marked = new RegExp(this.#any.map(({ source }) => source).join("|"), "giu");
    this.#whole = terms.map(
      (term) => new RegExp(`(?<![\\p{L}\\p{M}\\p{N}_])${termSource(term)}(?![\\p{L}\\p{M}\\p{N}_])`, "iu"),
    );
    this.#together = grouped.map((term) => new RegExp(termSource(term), "iu"));
  }

  get isEmpty(): boolean {
    return this.#any.length === 0;
  }

  /** False if these raw bytes cannot hold all the terms. */
  readonly mayMatchBytes = (latin1: string): boolean =>
    this.sieves.every(({ pattern }) => pattern.test(latin1));

  /** Undefined unless the text has every term. */
  find(text: string): TermsMatch | undefined {
    if (!this.#any.every((term) => term.test(text))) return undefined;
    const search = (terms: readonly RegExp[]): number[] => terms.map((term) => text.search(term));
    const together = search(this.#together);
    const whole = search(this.#whole);
    const at = [...together, ...whole, ...search(this.#any)].find((place) => place >= 0) ?? 0;
    return { together: !together.includes(-1), wholeWords: !whole.includes(-1), at };
  }

  /** Where the terms are in a text, in order and with no overlap. */
  findMarks(text: string): Snippet["marks"] {
    if (this.isEmpty) return [];
    return Array.from(
      text.matchAll(this.#marked),
      ({ index, 0: term }) => [index, index + term.length] as const,
    );
  }

  /** One line of the text around a place, safe to show. */
  makeSnippet(text: string, at: number): Snippet {
    const start = Math.max(0, at - BEFORE_CHARS);
    const end = start + SNIPPET_CHARS;
    const line = inert(text.slice(start, end))
      .replace(/\s+/g, " ")
      .replace(/^\ufffd|\ufffd$/g, "")
      .trim();
    // Joining makes a fresh string, where a slice would keep the whole text in memory.
    const snippet = [start > 0 ? "…" : "", line, end < text.length ? "…" : ""].join("");
    return { snippet, marks: this.findMarks(snippet) };
  }
}
