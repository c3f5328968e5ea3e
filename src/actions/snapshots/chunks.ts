// Stores a file as chunks, split where other snapshots of the same session split it, so that they share them.
import { LaganError } from "../../base/errors.ts";
import { getOrInsert } from "../../base/lists.ts";
import type { SourceFile } from "../../clients/forking.ts";
import { withLease } from "../../store/content/leases.ts";
import { PackWriter } from "../../store/content/packs.ts";
import { publishSnapshot, type Snapshot, type StoredFile } from "../../store/content/snapshots.ts";
import { sha256Hex } from "../../system/content.ts";
import { readAt, withFile } from "../../system/files.ts";

const MAX_CHUNK_BYTES = 1 << 20;
/** A chunk ends at the end of a turn where it can, so that `--at` snapshots share all but their last. */
const MIN_CHUNK_BYTES = 16 << 10;

/** For each offset in the file, the sizes of the chunks that start there, by digest. */
function chunksByOffset(snapshots: readonly Snapshot[], name: string): Map<number, Map<string, number>> {
  const found = new Map<number, Map<string, number>>();
  for (const { chunks } of snapshots.flatMap(({ files }) => files.filter(({ path }) => path === name))) {
    let at = 0;
    for (const [digest, size] of chunks) {
      getOrInsert(found, at, () => new Map()).set(digest, size);
      at += size;
    }
  }
  return found;
}

function readChunk({ file, sizeBytes, bytes }: SourceFile, at: number): Buffer {
  const length = Math.min(MAX_CHUNK_BYTES, sizeBytes - at);
  const part = bytes?.subarray(at, at + length) ?? withFile(file, (fd) => readAt(fd, at, length));
  if (part.length === 0) throw new LaganError(`${file} was rewritten while lagan read it. Try again.`);
  return part;
}

export function* readChunks(source: SourceFile): Generator<Buffer> {
  for (let at = 0; at < source.sizeBytes; at += MAX_CHUNK_BYTES) yield readChunk(source, at);
}

/** `earlier` are the session's other snapshots. `see` is shown each chunk. */
export function storeInChunks(
  source: SourceFile,
  writer: PackWriter,
  earlier: readonly Snapshot[] = [],
  see?: (bytes: Buffer) => void,
): StoredFile {
  const { path, sizeBytes, turnEnds = [] } = source;
  const stored = chunksByOffset(earlier, path);
  const chunks: [string, number][] = [];
  for (let at = 0; at < sizeBytes;) {
    const most = readChunk(source, at);
    const same = [...(stored.get(at) ?? [])].find(
      ([digest, size]) => size <= most.length && sha256Hex(most.subarray(0, size)) === digest,
    );
    const turnEnd = turnEnds.find((end) => end >= at + MIN_CHUNK_BYTES) ?? Infinity;
    const bytes = most.subarray(0, same?.[1] ?? turnEnd - at);
    see?.(bytes);
    chunks.push([writer.put({ kind: "text", bytes }), bytes.length]);
    at += bytes.length;
  }
  return { path, chunks };
}

/** `make` puts the snapshot's pieces into the writer. They are on the disk before its manifest is. */
export function storeSnapshot(home: string, make: (writer: PackWriter) => Snapshot): Snapshot {
  return withLease(home, "write", () => {
    const writer = new PackWriter(home);
    try {
      const snapshot = make(writer);
      writer.commit(snapshot.sessionId);
      publishSnapshot(home, snapshot);
      writer.markRecorded();
      return snapshot;
    } finally {
      writer.discard();
    }
  });
}
