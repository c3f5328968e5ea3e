// Edits one entry of a JSON text, and leaves every other byte. `withoutEntry` is the exact inverse of
// `withEntry`, in whichever order several entries come and go.
import { parseTree, type Node } from "jsonc-parser";
import type { JsonPath } from "../../base/json.ts";

/** Of two equal keys the last counts, as it does for the client. */
export function findNode(text: string, place: JsonPath): Node | undefined {
  return place.reduce<Node | undefined>(
    (node, key) => {
      if (typeof key === "number") return node?.type === "array" ? node.children?.[key] : undefined;
      if (node?.type !== "object") return undefined;
      return node.children?.findLast(({ children }) => children?.[0]?.value === key)?.children?.[1];
    },
    parseTree(text.replace(/^\ufeff/, " "), [], { allowTrailingComma: true }),
  );
}

const offsetAfter = ({ offset, length }: Node): number => offset + length;

export function readSource(text: string, place: JsonPath): string {
  const node = findNode(text, place)!;
  return text.slice(node.offset, offsetAfter(node));
}

export function withSource(text: string, place: JsonPath, source: string): string {
  const node = findNode(text, place)!;
  return text.slice(0, node.offset) + source + text.slice(offsetAfter(node));
}

/** Puts `entry` first in the object or list at `place`. */
export function withEntry(text: string, place: JsonPath, entry: string): { text: string; inserted: string } {
  const { offset, children } = findNode(text, place)!;
  const lead = (text.includes("\r\n") ? "\r\n" : "\n") + "  ".repeat(place.length + 1);
  const inserted = lead + entry + (children?.length ? "," : "");
  return { text: text.slice(0, offset + 1) + inserted + text.slice(offset + 1), inserted };
}

/** Takes the entry out with one comma and the space before it. Comments stay. */
export function withoutEntry(text: string, place: JsonPath): string {
  const value = findNode(text, place)!;
  const entry = value.parent!.type === "property" ? value.parent! : value;
  const parent = entry.parent!;
  const index = parent.children!.indexOf(entry);
  const previous = parent.children![index - 1];
  const from = previous ? offsetAfter(previous) : parent.offset + 1;
  const to = parent.children![index + 1]?.offset ?? offsetAfter(parent) - 1;
  let before = text.slice(from, entry.offset);
  let after = text.slice(offsetAfter(entry), to);
  // The line break that ends a comment must stay.
  if (!before.includes("//")) before = before.trimEnd();
  if (withoutComma(after) === after) before = withoutComma(before);
  else after = withoutComma(after);
  return text.slice(0, from) + before + after + text.slice(to);
}

/** Between two entries there are only spaces, comments and at most one comma. */
const withoutComma = (gap: string): string =>
  gap.replace(/\/\/.*|\/\*[^]*?\*\/|,/g, (token) => (token === "," ? "" : token));
