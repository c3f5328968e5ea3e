// The body of a sealed file that is mostly numbers, which then load from the disk without parsing. It holds the length
// of some JSON (4 bytes, little-endian), that JSON padded with spaces, and then the raw bytes of the columns.
import { sha256Hex } from "../../system/content.ts";
import { writeWhole } from "../../system/drafts.ts";
import type { StoredFormat } from "./format.ts";
import { readSealed, sealedHeader } from "./sealed.ts";

/** The JSON is padded, so that the columns after it are aligned to `alignBytes`. */
export function pack(value: unknown, columns: readonly ArrayBufferView[], alignBytes = 4): Buffer {
  const json = Buffer.from(JSON.stringify(value));
  const start = Buffer.alloc(Math.ceil((4 + json.length) / alignBytes) * alignBytes, " ");
  start.writeUInt32LE(start.length - 4);
  json.copy(start, 4);
  return Buffer.concat([
    start,
    ...columns.map(({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength)),
  ]);
}

export function unpack(body: Buffer): { readonly json: string; readonly columns: Buffer } {
  const end = body.length < 4 ? 0 : 4 + body.readUInt32LE(0);
  return { json: body.toString("utf8", 4, end), columns: body.subarray(end) };
}

/** Undefined if the file is damaged. The checksum shows that lagan wrote the JSON, so that needs no schema. */
export function readPacked<About>(file: string, format: StoredFormat<Buffer>): [About, Buffer] | undefined {
  const body = readSealed(file, format, (bytes) => bytes);
  if (!body) return undefined;
  const { json, columns } = unpack(body);
  return [JSON.parse(json) as About, columns];
}

export function writePacked(file: string, format: StoredFormat<Buffer>, body: Buffer): void {
  writeWhole(file, sealedHeader(format, sha256Hex(body)), body);
}
