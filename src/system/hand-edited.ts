// JSON that people edit by hand: with a BOM, in UTF-16, with comments or trailing commas.
import {
  createScanner,
  findNodeAtLocation,
  getNodeValue,
  parseTree,
  printParseErrorCode,
  type ParseError,
} from "jsonc-parser";
import { LaganError } from "../base/errors.ts";
import type { JsonPath } from "../base/json.ts";

const MAX_DEPTH = 100;

export interface HandEdited {
  readonly value: unknown;
  /** Throws an error that names the line of the value at `path`. */
  readonly fail: (path: JsonPath, cause: string) => never;
}

/** Windows PowerShell saves UTF-16 by default. The decoder drops the byte order mark. */
function decode(bytes: Buffer): string {
  const mark = bytes.toString("hex", 0, 2);
  return new TextDecoder(mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : "utf-8").decode(bytes);
}

export function parseHandEdited(file: string, bytes: Buffer): HandEdited {
  const text = decode(bytes);
  const failAt = (offset: number, cause: string): never => {
    throw new LaganError(`${file}:${text.slice(0, offset).split(/\r\n?|\n/).length}: ${cause}.`);
  };
  // The parser recurses, and would overflow the stack.
  const scanner = createScanner(text, true);
  for (let depth = 0; scanner.getPosition() < text.length;) {
    scanner.scan();
    const character = text[scanner.getTokenOffset()] ?? "";
    depth = Math.max(0, depth + Number(/[[{]/.test(character)) - Number(/[\]}]/.test(character)));
    if (depth > MAX_DEPTH)
      failAt(scanner.getTokenOffset(), `it nests deeper than the limit of ${MAX_DEPTH} levels`);
  }
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  // The parser returns half an object for broken input.
  if (errors[0])
    failAt(
      errors[0].offset,
      printParseErrorCode(errors[0].error)
        .replace(/\B[A-Z]/g, " $&")
        .toLowerCase(),
    );
  const offsetOf = (path: JsonPath): number | undefined =>
    tree && findNodeAtLocation(tree, [...path])?.offset;
  return {
    value: tree ? getNodeValue(tree) : {},
    fail: (path, cause) => failAt(offsetOf(path) ?? offsetOf(path.slice(0, -1)) ?? 0, cause),
  };
}
