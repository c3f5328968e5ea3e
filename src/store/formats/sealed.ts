// A sealed file has a header with its format's name, its version and the SHA-256 of its body.
// A body that matches its digest is as lagan wrote it, so readers need no schema.
import fs from "node:fs";
import { digestOf } from "../../system/content.ts";
import { readAt, readWhole, withFile } from "../../system/files.ts";
import { refuseNewer, upgrade, type Format } from "./format.ts";
import { writeWhole } from "../../system/drafts.ts";

/** Padded to this length, so that a body of 32-bit words stays aligned. */
export const HEADER_BYTES = 96;

export function sealedHeader<Stored>({ name, version }: Format<Stored>, digest: string): string {
  return `${`${name} ${version} ${digest}`.padEnd(HEADER_BYTES - 1)}\n`;
}

/** The parsed body, upgraded. Undefined if the file is damaged, or of a version that is discarded. */
export function readSealed<Stored>(
  file: string,
  format: Format<Stored>,
  parse: (body: Buffer) => Stored,
): Stored | undefined {
  const bytes = readWhole(file);
  const [name, version, digest] = bytes.toString("latin1", 0, HEADER_BYTES).trim().split(" ");
  const body = bytes.subarray(HEADER_BYTES);
  if (name !== format.name || digest !== digestOf(body)) return undefined;
  // A newer version's body may not parse, so that is refused first.
  refuseNewer(format, version, file);
  return upgrade(format, Number(version), parse(body), file);
}

/** The header alone, which changes whenever the body does. Empty for a missing file. */
export const sealOf = (file: string): string =>
  fs.existsSync(file) ? withFile(file, (fd) => readAt(fd, 0, HEADER_BYTES).toString("latin1")) : "";

/** As `readSealed`, for a JSON body. A missing file gives undefined too. */
export function readSealedJson(file: string, format: Format<unknown>): unknown {
  return fs.existsSync(file)
    ? readSealed(file, format, (body): unknown => JSON.parse(body.toString()))
    : undefined;
}

export function sealJson(format: Format<unknown>, value: unknown): [header: string, body: Buffer] {
  const body = Buffer.from(JSON.stringify(value));
  return [sealedHeader(format, digestOf(body)), body];
}

export function writeSealedJson(file: string, format: Format<unknown>, value: unknown): void {
  writeWhole(file, ...sealJson(format, value));
}
