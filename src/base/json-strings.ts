// JSON strings at the level of bytes. `raw` is JSON held as Latin-1, as in json-spans.ts.
import { toLatin1Bytes } from "./json-spans.ts";

const UNICODE_ESCAPE = /\\\\|\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})|\\u(?!00[0-7])([0-9a-f]{4})/gi;
const MAYBE_WIDE_ESCAPE = /\\u(?!00[0-7])/;
const MAYBE_SURROGATE = /\\u[dD][89a-fA-F]/;

function escapeAsBytes(match: string, high?: string, low?: string, single?: string): string {
  if (high && low)
    return Buffer.from(String.fromCharCode(parseInt(high, 16), parseInt(low, 16))).toString("latin1");
  if (!single) return match;
  const code = parseInt(single, 16);
  // Three bytes even for a lone surrogate (WTF-8), which plain UTF-8 would turn into U+FFFD.
  return code < 0x800
    ? String.fromCharCode(0xc0 | (code >> 6), 0x80 | (code & 0x3f))
    : String.fromCharCode(0xe0 | (code >> 12), 0x80 | ((code >> 6) & 0x3f), 0x80 | (code & 0x3f));
}

/** The bytes that a JSON string stands for, with invalid UTF-8 kept as it is. */
export function stringBytes(raw: string): Buffer {
  const json = MAYBE_WIDE_ESCAPE.test(raw) ? raw.replace(UNICODE_ESCAPE, escapeAsBytes) : raw;
  return Buffer.from(String(JSON.parse(json)), "latin1");
}

/** The same for a text that has been parsed. */
export function textBytes(text: string): Buffer {
  return text.isWellFormed() ? Buffer.from(text) : stringBytes(toLatin1Bytes(JSON.stringify(text)));
}

/** Replaces each escape of half a surrogate pair, which the API refuses, by U+FFFD. */
export function withoutLoneSurrogates(raw: string): string {
  if (!MAYBE_SURROGATE.test(raw)) return raw;
  return raw.replace(UNICODE_ESCAPE, (match, _high, _low, single?: string) =>
    /^d[89a-f]/i.test(single ?? "") ? "\\ufffd" : match,
  );
}
