// oxlint-disable no-control-regex -- this module exists to remove control characters

const TERMINAL_SEQUENCE = /\u001b\[[0-?]*[ -/]*[@-~]|\u001b\][^\u0007\u001b]*(?:\u0007|\u001b\\)/g;
const CONTROL = /[\u0000-\u001f\u007f-\u009f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** Printable ASCII with single spaces between words, which needs no cleaning. */
const PLAIN = /^[!-~…]+(?: [!-~…]+)*$/;

export function withoutEscapes(text: string): string {
  return text.replace(TERMINAL_SEQUENCE, "");
}

/** Text that is safe on one line of a terminal: no escapes, line breaks or direction overrides. */
export function inert(text: string): string {
  return withoutEscapes(text).replace(CONTROL, " ").toWellFormed();
}

/** Like `inert`, but keeps the layout, and shows each control character instead of hiding it. */
export function showControls(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(CONTROL, (character) =>
      character === "\n" || character === "\t"
        ? character
        : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
}

/** The start of `text` as one inert line of at most `max` code points. */
export function headline(text: string, max: number): string {
  // Joining makes a fresh string; a slice would keep the whole original in memory.
  if (PLAIN.test(text.slice(0, max + 1)))
    return text.length <= max ? text : [text.slice(0, max - 1), "…"].join("");
  const line = inert(text.trimStart().slice(0, max * 4))
    .replace(/ {2,}/g, " ")
    .trim();
  const points = Array.from(line);
  return (points.length > max ? [...points.slice(0, max - 1), "…"] : points).join("");
}

/** The end of a file path, in whole segments where they fit. */
export function pathTail(path: string, max: number): string {
  if (path.length <= max && PLAIN.test(path)) return path;
  const points = Array.from(inert(path.slice(-max * 4)));
  if (points.length <= max) return points.join("");
  const tail = points.slice(1 - max).join("");
  return `…${tail.slice(Math.max(0, tail.search(/[/\\]/)))}`;
}

export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  return `${formatThousands(count)} ${count === 1 ? noun : nouns}`;
}

/** 1234567 as "1,234,567". `toLocaleString` would load ICU data, which doubles a short run's time. */
export function formatThousands(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** The same for a text in any case, and with its accents composed or decomposed. */
const caseless = (text: string): string => text.toLowerCase().normalize();

/** Whether `text` contains `part`, in any case and Unicode form. */
export function includesCaseless(text: string, part = ""): boolean {
  return caseless(text).includes(caseless(part));
}
