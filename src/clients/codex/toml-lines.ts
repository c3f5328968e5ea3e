// Adds lines to a TOML text, and finds what to take out so that the text is byte for byte as it was before.
import type { AST } from "toml-eslint-parser";

/** Adds a line break, and then the lines, with the kind of line end that the text has. */
export const withLinesAdded = (text: string, ...lines: string[]): string =>
  text + ["", ...lines, ""].join(text.includes("\r\n") ? "\r\n" : "\n");

/**
 * Widens a range that is to be removed to whole lines, unless a comment follows it on its line. With `wasAdded` it also
 * takes the line break that `withLinesAdded` put first, except where only that keeps two of the user's lines apart.
 */
export function widenToLines(text: string, [from, to]: AST.Range, wasAdded: boolean): AST.Range {
  const [rest = "", lineEnd] = /^[ \t]*(\r?\n|$)?/.exec(text.slice(to)) ?? [];
  const end = to + rest.length;
  if (lineEnd === undefined && end < text.length) return [from, end];
  const before = text.slice(0, from).replace(/[ \t]*$/, "");
  const followsBlankLine = /(?:^\ufeff?|\n)\r?\n$/.test(before);
  const precedesBlankLine = /^(?:\r?\n|$)/.test(text.slice(end));
  const takesBreak = wasAdded && (followsBlankLine || precedesBlankLine);
  return [(takesBreak ? before.replace(/\r?\n$/, "") : before).length, end];
}
