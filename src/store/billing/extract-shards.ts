// The part of the index that only some reports load: what each has taken from a transcript's whole text.
// Transcripts are spread over a few files by their path, so that one that grew rewrites a small part.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { digestOf } from "../../system/content.ts";
import { writeWhole } from "../../system/drafts.ts";
import { listFolder, removeFile } from "../../system/files.ts";
import { defineFormat } from "../formats/format.ts";
import { pack, unpack } from "../formats/packed.ts";
import { readSealed, sealedHeader } from "../formats/sealed.ts";
import { extractsFolder } from "../home.ts";

const FORMAT = defineFormat<Buffer>({ name: "lagan-extracts", version: 1, upgrades: "discard" });

export interface StoredExtract {
  readonly stamp: string;
  readonly bytes: Buffer;
}

/** By the transcript's path. */
export type Shard = Map<string, StoredExtract>;

interface Contents {
  /** A hash of all that the extracts depend on, apart from their transcripts. */
  readonly basis: string;
  readonly entries: readonly (readonly [path: string, stamp: string, sizeBytes: number])[];
}

/** One of 16 for each kind of extract. */
export const shardFile = (home: string, kind: string, transcript: string): string =>
  path.join(extractsFolder(home), `${kind}-${digestOf(Buffer.from(transcript))[0]}`);

export const shardFiles = (home: string, kind: string): string[] =>
  listFolder(extractsFolder(home)).flatMap(({ name }) =>
    name.startsWith(`${kind}-`) ? path.join(extractsFolder(home), name) : [],
  );

/** Empty if the file is missing, damaged, of another version or made on another basis. */
export function readShard(file: string, basis: string): Shard {
  const shard: Shard = new Map();
  const body = fs.existsSync(file) && unlessFault(() => readSealed(file, FORMAT, (bytes) => bytes));
  if (!body) return shard;
  const { json, columns } = unpack(body);
  const contents = JSON.parse(json) as Contents;
  if (contents.basis !== basis) return shard;
  let offset = 0;
  for (const [transcript, stamp, sizeBytes] of contents.entries) {
    shard.set(transcript, { stamp, bytes: columns.subarray(offset, offset + sizeBytes) });
    offset += sizeBytes;
  }
  return shard;
}

export function writeShard(file: string, basis: string, shard: Shard): void {
  const contents: Contents = {
    basis,
    entries: Array.from(shard, ([transcript, { stamp, bytes }]) => [transcript, stamp, bytes.length]),
  };
  const body = pack(
    contents,
    Array.from(shard.values(), ({ bytes }) => bytes),
  );
  writeWhole(file, sealedHeader(FORMAT, digestOf(body)), body);
}

/** Drafts go too. */
export function removeExtracts(home: string): void {
  const folder = extractsFolder(home);
  for (const { name } of listFolder(folder)) removeFile(path.join(folder, name));
}
