// Tells from a file's raw bytes that all of its records are older than some time, without splitting it into lines.
import { parseJson } from "../../base/json.ts";
import type { Sieve } from "../../base/terms.ts";
import { parseEpochMs } from "../../base/time.ts";

const QUOTE = 0x22;
const LOWER_CASE = 0x20;
/** Room for a time in any usual form. */
const VALUE_BYTES = 48;
const VALUE = /^: ?("[^"]*"|\d+)[,}]/;
/** The key could be spelled with these, though no client does that. */
const ESCAPED_LETTER = /^\\u00[4-7]/;

/** Matches wherever `key`, which is made of letters, is not plainly given a time before `time`. */
export function notBefore(key: string, time: number): Sieve {
  const quoted = `"${key}"`;
  const last = quoted.length - 1;
  function test(raw: string): boolean {
    if (!raw.startsWith(quoted)) return ESCAPED_LETTER.test(raw);
    const value = VALUE.exec(raw.slice(quoted.length))?.[1] ?? "";
    return !(parseEpochMs(parseJson(value)) < time);
  }
  return {
    pattern: { test },
    mostBytes: quoted.length + VALUE_BYTES,
    anchors: [0, QUOTE, last - 1, quoted.charCodeAt(last - 1) | LOWER_CASE, last, QUOTE],
  };
}
