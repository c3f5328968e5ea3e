// Headers travel as Node's flat list of names and values, which keeps their order, spelling and repeats.
import type { IncomingMessage } from "node:http";

/** These describe one connection. `Expect` is among them because the relay answers it itself. */
const HOP_BY_HOP: ReadonlySet<string> = new Set([
  "connection",
  "expect",
  "keep-alive",
  "proxy-authenticate",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
]);

/** `drops` is given each name in lower case. */
export function without(headers: readonly string[], drops: (name: string) => boolean): string[] {
  const kept: string[] = [];
  for (let at = 0; at < headers.length; at += 2)
    if (!drops(headers[at]!.toLowerCase())) kept.push(headers[at]!, headers[at + 1]!);
  return kept;
}

/** Replaces a header's value where it stands, or else appends the header. */
export function withHeader(headers: readonly string[], name: string, value: string): string[] {
  const at = headers.findIndex((entry, i) => i % 2 === 0 && entry.toLowerCase() === name.toLowerCase());
  return at < 0 ? [...headers, name, value] : headers.with(at + 1, value);
}

/** All but the hop-by-hop headers. */
export function endToEnd({ rawHeaders, headers }: IncomingMessage): string[] {
  const named = headers.connection?.toLowerCase().split(/\s*,\s*/) ?? [];
  // Without its length, a body would be taken for the next request.
  return without(
    rawHeaders,
    (name) => HOP_BY_HOP.has(name) || (name !== "content-length" && named.includes(name)),
  );
}

/** Serialises a first line and headers, for a raw socket after an upgrade. */
export function serialiseHead(firstLine: string, headers: readonly string[]): Buffer {
  const lines = headers.map((entry, at) => (at % 2 === 0 ? `${entry}: ` : `${entry}\r\n`));
  return Buffer.from(`${firstLine}\r\n${lines.join("")}\r\n`, "latin1");
}
