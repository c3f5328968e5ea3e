// A sealed file opens with the line `NAME VERSION SHA-256`: its format, and the digest of the body that follows.
// A body that matches its digest is as lagan wrote it, so readers need no schema.
import fs from "node:fs";
import { sha256Hex } from "../../system/content.ts";
import { writeWhole } from "../../system/drafts.ts";
import { readAt, readWhole, withFile } from "../../system/files.ts";
import { refuseNewer, upgrade, type StoredFormat } from "./format.ts";

/** The header is padded to this length, so that a body of 32-bit words stays aligned. */
export const HEADER_BYTES = 96;

export function sealedHeader<Stored>({ name, version }: StoredFormat<Stored>, digest: string): string {
  return `${`${name} ${version} ${digest}`.padEnd(HEADER_BYTES - 1)}\n`;
}

/** The header alone, which changes whenever the body does. Empty for a missing file. */
export const readHeader = (file: string): string =>
  fs.existsSync(file) ? withFile(file, (fd) => readAt(fd, 0, HEADER_BYTES).toString("latin1")) : "";

/** The header's name, version and digest. */
export const parseHeader = (bytes: Buffer): string[] =>
  bytes.toString("latin1", 0, HEADER_BYTES).trim().split(" ");

/** The parsed body, upgraded. Undefined if the file is damaged, or of a version that is discarded. */
export function readSealed<Stored>(
  file: string,
  format: StoredFormat<Stored>,
  parse: (body: Buffer) => Stored,
): Stored | undefined {
  const bytes = readWhole(file);
  const [name, version, digest] = parseHeader(bytes);
  const body = bytes.subarray(HEADER_BYTES);
  if (name !== format.name || digest !== sha256Hex(body)) return undefined;
  // A newer version's body may not parse, so that is refused first.
  refuseNewer(format, version, file);
  return upgrade(format, Number(version), parse(body), file);
}

/** As `readSealed`, for a JSON body. A missing file gives undefined too. */
export function readSealedJson<Value>(file: string, format: StoredFormat<Value>): Value | undefined {
  if (!fs.existsSync(file)) return undefined;
  return readSealed(file, format, (body) => JSON.parse(body.toString()) as Value);
}

export function sealJson<Value>(format: StoredFormat<Value>, value: Value): [header: string, body: Buffer] {
  const body = Buffer.from(JSON.stringify(value));
  return [sealedHeader(format, sha256Hex(body)), body];
}

export function writeSealedJson<Value>(file: string, format: StoredFormat<Value>, value: Value): void {
  writeWhole(file, ...sealJson(format, value));
}
