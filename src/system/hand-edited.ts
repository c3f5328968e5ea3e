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

interface HandEdited {
  readonly value: unknown;
  /** Throws an error that names the line of the value at `path`. */
  readonly fail: (path: JsonPath, cause: string) => never;
}

/** Windows PowerShell saves UTF-16 by default. The decoder drops the byte order mark. */
function decode(bytes: Buffer): string {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
  return new TextDecoder(encoding).decode(bytes);
}

export function parseHandEdited(file: string, bytes: Buffer): HandEdited {
  const text = decode(bytes);
  const failOnLine = (offset: number, cause: string): never => {
    throw new LaganError(`${file}:${text.slice(0, offset).split(/\r\n?|\n/).length}: ${cause}.`);
  };
  // The parser recurses, and would overflow the stack.
  const scanner = createScanner(text, true);
  for (let depth = 0; scanner.getPosition() < text.length;) {
    scanner.scan();
    const character = text[scanner.getTokenOffset()] ?? "";
    depth = Math.max(0, depth + Number(/[[{]/.test(character)) - Number(/[\]}]/.test(character)));
    if (depth > MAX_DEPTH)
      failOnLine(scanner.getTokenOffset(), `it nests deeper than the limit of ${MAX_DEPTH} levels`);
  }
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  // The parser returns half an object for broken input.
  if (errors[0]) {
    const words = printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, " $&");
    failOnLine(errors[0].offset, words.toLowerCase());
  }
  const findOffset = (path: JsonPath): number | undefined =>
    tree && findNodeAtLocation(tree, [...path])?.offset;
  return {
    value: tree ? getNodeValue(tree) : {},
    fail: (path, cause) => failOnLine(findOffset(path) ?? findOffset(path.slice(0, -1)) ?? 0, cause),
  };
}
