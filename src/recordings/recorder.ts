// Appends calls to a session's recording. A piece is stored once, and a body as its difference from an earlier one.
import { randomBytes } from "node:crypto";
import path from "node:path";
import { deflateRawSync } from "node:zlib";
import { shortHash } from "../wire/canonical.ts";
import { makePrivateFolder, sizeOf } from "../system/files.ts";
import { appendLines } from "../system/lines.ts";
import { LITERAL, runsOf, type Layout } from "./body-layout.ts";
import type { RecordedCall } from "./recorded-call.ts";
import { RECORDING, type Recording, type SessionFacts } from "./recordings.ts";

/** A body that is on record, for later ones to be told from. */
export interface RecordedBody {
  readonly id: string;
  readonly segments: readonly string[];
}

/** A body in parts. A part that repeats must be the same Buffer, or it is hashed again. */
export interface Body {
  readonly parts: readonly Buffer[];
  readonly base: RecordedBody | undefined;
}

const MAX_LITERAL_BYTES = 40;
const COMMA = `${LITERAL},`;
const ids = new WeakMap<Buffer, string>();

/** Most pieces are small, and zlib's default buffers would be most of the proxy's garbage. */
function deflated(bytes: Buffer): string {
  return deflateRawSync(bytes, {
    level: 1,
    memLevel: 6,
    chunkSize: Math.max(64, bytes.length >> 1),
  }).toString("base64");
}

export class Recorder {
  readonly #file: string;
  readonly #writable: boolean;
  #about: SessionFacts;
  #sizeBytes: number;
  #version: number;
  #stored: Set<string>;
  /** The bodies that the file is known to hold. */
  #bases = new WeakSet<RecordedBody>();

  constructor({ file, about, sizeBytes, version, pieces, readable }: Recording) {
    this.#writable = readable;
    this.#file = file;
    this.#about = about;
    this.#sizeBytes = sizeBytes;
    this.#version = version;
    this.#stored = new Set(pieces.keys());
  }

  get titled(): boolean {
    return this.#about.title !== undefined;
  }

  /** Takes a body that was read from the file as a base. */
  adopt(written: RecordedBody): RecordedBody {
    this.#bases.add(written);
    return written;
  }

  #lay({ parts, base }: Body, fresh: Map<string, Buffer>): readonly [Layout, RecordedBody] {
    const segments = parts.map((part) => {
      if (part.length === 1 && part[0] === 0x2c) return COMMA;
      if (part.length <= MAX_LITERAL_BYTES) return LITERAL + part.toString("latin1");
      const id = ids.get(part) ?? shortHash(part);
      ids.set(part, id);
      if (!this.#stored.has(id)) fresh.set(id, part);
      return id;
    });
    const known = base && this.#bases.has(base) ? base : undefined;
    const id = randomBytes(6).toString("base64url");
    return [
      { id, base: known?.id, runs: runsOf(segments, known?.segments ?? []) },
      { id, segments },
    ];
  }

  /** Throws a LaganError if the file cannot be written; a later call can still succeed. */
  append(
    call: RecordedCall,
    about: SessionFacts,
    body?: Body,
    sent?: Body,
  ): readonly [RecordedBody | undefined, RecordedBody | undefined] {
    if (!this.#writable) return [undefined, undefined];
    const sizeBytes = sizeOf(this.#file);
    // It was deleted meanwhile, and with it all that this call would have referred to.
    if (sizeBytes < this.#sizeBytes)
      [this.#stored, this.#bases, this.#about] = [new Set(), new WeakSet(), {}];
    const fresh = new Map<string, Buffer>();
    const [own, forwarded] = [body, sent].map((each) => each && this.#lay(each, fresh));
    const merged = { title: this.#about.title ?? about.title, project: this.#about.project ?? about.project };
    const needsHeader =
      sizeBytes === 0 ||
      this.#version !== RECORDING.version ||
      merged.title !== this.#about.title ||
      merged.project !== this.#about.project;
    const records = [
      ...(needsHeader ? [{ recording: RECORDING.version, ...merged }] : []),
      ...[...fresh].map(([piece, bytes]) => ({
        piece,
        deflated: deflated(bytes),
      })),
      { call: { ...call, body: own?.[0], sent: forwarded?.[0] } },
    ];
    if (sizeBytes === 0) makePrivateFolder(path.dirname(this.#file));
    this.#sizeBytes = appendLines(this.#file, records, { durable: false });
    this.#about = merged;
    this.#version = RECORDING.version;
    for (const id of fresh.keys()) this.#stored.add(id);
    return [own && this.adopt(own[1]), forwarded && this.adopt(forwarded[1])];
  }
}
