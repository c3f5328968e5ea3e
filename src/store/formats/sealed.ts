// A file that says its own kind and version, and proves that it is whole.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { makePrivateFolder, readWhole } from "../../system/files.ts";
import { Draft, writeWhole } from "../../system/drafts.ts";
import { digestOf } from "../../system/content.ts";

/** Padded to this length, so that a body of 32-bit words stays aligned. */
const HEADER_BYTES = 96;

export interface Format {
  readonly name: string;
  readonly version: number;
}

const headerOf = ({ name, version }: Format, digest: string): string =>
  `${`${name} ${version} ${digest}`.padEnd(HEADER_BYTES - 1)}\n`;

/** Writes the file that `nameFor` the body's digest gives, replacing any that is there. */
export function writeSealed(
  folder: string,
  format: Format,
  body: Buffer,
  nameFor: (digest: string) => string,
): string {
  const digest = digestOf(body);
  const file = path.join(folder, nameFor(digest));
  writeWhole(file, headerOf(format, digest), body);
  return file;
}

/** False if the file is there already. */
export function publishSealed(file: string, format: Format, body: Buffer): boolean {
  makePrivateFolder(path.dirname(file));
  const draft = new Draft(path.dirname(file));
  try {
    draft.write(headerOf(format, digestOf(body)));
    draft.write(body);
    return draft.publish(file);
  } finally {
    draft.discard();
  }
}

/** The body, or undefined if the file is damaged or of an older version. */
export function readSealed(file: string, format: Format): Buffer | undefined {
  const bytes = readWhole(file);
  const [name, version, digest] = bytes.toString("latin1", 0, HEADER_BYTES).trim().split(" ");
  const body = bytes.subarray(HEADER_BYTES);
  if (name !== format.name || digest !== digestOf(body)) return undefined;
  if (Number(version) > format.version)
    throw new LaganError(`${file} was written by a newer lagan; upgrade to read it.`);
  return Number(version) === format.version ? body : undefined;
}

/** A value that `writeSealedJson` wrote. Undefined if the file is missing, damaged or of an older version. */
export function readSealedJson(file: string, format: Format): unknown {
  const body = fs.existsSync(file) ? readSealed(file, format) : undefined;
  return body && JSON.parse(body.toString());
}

export function writeSealedJson(file: string, format: Format, value: unknown): void {
  writeSealed(path.dirname(file), format, Buffer.from(JSON.stringify(value)), () => path.basename(file));
}
