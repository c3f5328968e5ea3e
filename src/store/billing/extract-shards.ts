// The part of the index that only some reports load: what each has taken from a transcript's whole text, its
// "extract". Transcripts are spread over 16 "shards" by their path, so that one that grew rewrites a small file.
// A shard is a sealed, packed file: `ShardIndex` as JSON, and then each extract's bytes in that order.
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { sha256Hex } from "../../system/content.ts";
import { listFiles } from "../../system/files.ts";
import { defineFormat } from "../formats/format.ts";
import { pack, readPacked, writePacked } from "../formats/packed.ts";
import { extractsFolder } from "../home.ts";

const FORMAT = defineFormat<Buffer>({ name: "lagan-extracts", version: 1, upgrades: "discard" });

/** By the transcript's path. The stamp says what state the transcript was in. */
export type Shard = Map<string, { readonly stamp: string; readonly bytes: Buffer }>;

interface ShardIndex {
  /** A hash of all that the extracts depend on, apart from their transcripts. */
  readonly basis: string;
  readonly entries: readonly (readonly [path: string, stamp: string, sizeBytes: number])[];
}

export const shardFile = (home: string, kind: string, transcript: string): string =>
  path.join(extractsFolder(home), `${kind}-${sha256Hex(Buffer.from(transcript))[0]}`);

export const shardFiles = (home: string, kind: string): string[] =>
  listFiles(extractsFolder(home)).filter((file) => path.basename(file).startsWith(`${kind}-`));

/** Empty if the file is missing, damaged, of another version or made on another basis. */
export function readShard(file: string, basis: string): Shard {
  const shard: Shard = new Map();
  const [index, columns] = unlessFault(() => readPacked<ShardIndex>(file, FORMAT)) ?? [];
  if (!columns || index?.basis !== basis) return shard;
  let offset = 0;
  for (const [transcript, stamp, sizeBytes] of index.entries) {
    shard.set(transcript, { stamp, bytes: columns.subarray(offset, offset + sizeBytes) });
    offset += sizeBytes;
  }
  return shard;
}

export function writeShard(file: string, basis: string, shard: Shard): void {
  const entries = Array.from(
    shard,
    ([transcript, { stamp, bytes }]) => [transcript, stamp, bytes.length] as const,
  );
  const columns = Array.from(shard.values(), ({ bytes }) => bytes);
  writePacked(file, FORMAT, pack({ basis, entries } satisfies ShardIndex, columns));
}
