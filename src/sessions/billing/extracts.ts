// Lets a report that needs transcripts' whole text read only those that have changed. The report says what it takes
// from one file, its "extract", which must not depend on the dates or projects that were asked for. The index keeps
// that under the file's "stamp": its size, times and inode. A transcript that has grown is read again whole.
import v8 from "node:v8";
import { unlessFault } from "../../base/errors.ts";
import { getOrInsert } from "../../base/lists.ts";
import { identifyClient } from "../../clients/registry.ts";
import {
  readShard,
  shardFile,
  shardFiles,
  writeShard,
  type Shard,
} from "../../store/billing/extract-shards.ts";
import type { Config } from "../../store/config.ts";
import { sha256Hex } from "../../system/content.ts";
import { formatStamp } from "../../system/files.ts";
import { isThere, stampOfSession, statSession } from "../find.ts";

/** A hash of lagan's source, which the build defines. No change to a reader can then meet an older one's results. */
declare const LAGAN_REVISION: string | undefined;
const REVISION = typeof LAGAN_REVISION === "string" ? LAGAN_REVISION : "unbuilt";

interface Extraction<Extract> {
  /** Names its files in the index. */
  readonly kind: string;
  /** The settings that `read` depends on, as JSON. When they change, every file is read again. */
  readonly settings?: unknown;
  /** Gives plain data, which may hold typed arrays and infinities. */
  read(file: string): Extract;
  /** The stamp of any other file that `read` looks at. */
  alsoStamp?(file: string): string;
  /** False for a kept extract that has less than this run needs. */
  suffices?(extract: Extract): boolean;
}

const PRICING = new Set(["prices", "longContext", "fastFactor", "regionalFactor"]);

/** What the config says of models, apart from what they cost: the settings of an extract that only weighs text. */
export function modelFacts({ models = {} }: Config): unknown {
  return Object.entries(models).flatMap(([id, override]) =>
    Object.entries(override).flatMap(([name, value]) => (PRICING.has(name) ? [] : [[id, name, value]])),
  );
}

interface KeptExtract<Extract> {
  readonly extract: Extract;
  /** The files that the transcript goes on from, each with its stamp. */
  readonly earlier: readonly (readonly [file: string, stamp: string])[];
}

/** Call `save` after the last `of`. */
export class Extracts<Extract> {
  readonly #home: string;
  readonly #extraction: Extraction<Extract>;
  readonly #basis: string;
  /** By their files. Each is loaded when it is first needed. */
  readonly #shards = new Map<string, Shard>();
  readonly #changed = new Set<Shard>();
  readonly #asked = new Set<string>();

  constructor(home: string, extraction: Extraction<Extract>) {
    this.#home = home;
    this.#extraction = extraction;
    // One V8 may not read what a later one has serialised.
    this.#basis = sha256Hex(
      Buffer.from(JSON.stringify([REVISION, process.versions.v8, extraction.settings])),
    );
  }

  #load(file: string): Shard {
    return getOrInsert(this.#shards, file, () => readShard(file, this.#basis));
  }

  /** Throws as `read` does. A failure is not kept, so the next run tries again. */
  of(file: string): Extract {
    const extraction = this.#extraction;
    // Taken before the reading, so that a file that grows meanwhile is read again next time.
    const stamp = `${formatStamp(statSession(file))} ${extraction.alsoStamp?.(file) ?? ""}`;
    const shard = this.#load(shardFile(this.#home, extraction.kind, file));
    this.#asked.add(file);
    const stored = shard.get(file);
    if (stored?.stamp === stamp) {
      const { extract, earlier } = v8.deserialize(stored.bytes) as KeptExtract<Extract>;
      const isCurrent = earlier.every(([other, otherStamp]) => stampOfSession(other) === otherStamp);
      if (isCurrent && extraction.suffices?.(extract) !== false) return extract;
    }
    const { found = [], isWhole = true } = identifyClient(file).files.goesOnFrom?.(file) ?? {};
    const earlier = found.map((other) => [other, stampOfSession(other)] as const);
    const extract = extraction.read(file);
    // No stamp would show that a missing file has come back.
    if (isWhole) {
      shard.set(file, { stamp, bytes: v8.serialize({ extract, earlier } satisfies KeptExtract<Extract>) });
      this.#changed.add(shard);
    }
    return extract;
  }

  /** Drops what was kept of transcripts that have gone. A folder that cannot be written only makes the next run slow. */
  save(): void {
    // A report on one session loads one shard, and leaves the others to a report on many.
    if (this.#asked.size > 1)
      for (const file of unlessFault(() => shardFiles(this.#home, this.#extraction.kind)) ?? [])
        this.#load(file);
    for (const [file, shard] of this.#shards) {
      const gone = [...shard.keys()].filter((each) => !this.#asked.has(each) && !isThere(each));
      for (const transcript of gone) shard.delete(transcript);
      if (gone.length > 0 || this.#changed.has(shard))
        unlessFault(() => writeShard(file, this.#basis, shard));
    }
  }
}
