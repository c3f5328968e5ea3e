// Appends calls to a session's recording. A piece is stored once, and a body as its difference from an earlier one.
import { randomBytes } from "node:crypto";
import path from "node:path";
import { deflateRawSync } from "node:zlib";
import { shortHash } from "../wire/canonical.ts";
import { makePrivateFolder, fileSize } from "../system/files.ts";
import { appendLines } from "../system/lines.ts";
import { LITERAL, findRuns, type Layout } from "./body-layout.ts";
import type { RecordedCall } from "./recorded-call.ts";
import { RECORDING, type Recording, type RecordingFacts } from "./recordings.ts";

/** A body that is on record, which later ones can have as their base. */
export interface RecordedBody {
  readonly id: string;
  readonly segments: readonly string[];
}

/** A request's body as the client sent it, and as it went upstream if that differs. */
export type RecordedBodies = readonly (RecordedBody | undefined)[];

/** A body in parts. A part that repeats must be the same Buffer, or it is hashed again. */
interface Body {
  readonly parts: readonly Buffer[];
  readonly base: RecordedBody | undefined;
}

const MAX_LITERAL_BYTES = 40;
const COMMA = `${LITERAL},`;
const COMMA_BYTE = 0x2c;
const ids = new WeakMap<Buffer, string>();

/** Most pieces are small, and zlib's default buffers would be most of the proxy's garbage. */
function deflated(bytes: Buffer): string {
  const chunkSize = Math.max(64, bytes.length >> 1);
  return deflateRawSync(bytes, { level: 1, memLevel: 6, chunkSize }).toString("base64");
}

export class Recorder {
  readonly #file: string;
  readonly #writable: boolean;
  #about: RecordingFacts;
  #sizeBytes: number;
  #version: number;
  readonly #stored: Set<string>;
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

  /** Adds to `fresh` the pieces that the file does not have yet. */
  #layOut({ parts, base }: Body, fresh: Map<string, Buffer>): RecordedBody & { readonly layout: Layout } {
    const segments = parts.map((part) => {
      if (part.length === 1 && part[0] === COMMA_BYTE) return COMMA;
      if (part.length <= MAX_LITERAL_BYTES) return LITERAL + part.toString("latin1");
      const id = ids.get(part) ?? shortHash(part);
      ids.set(part, id);
      if (!this.#stored.has(id)) fresh.set(id, part);
      return id;
    });
    const known = base && this.#bases.has(base) ? base : undefined;
    const id = randomBytes(6).toString("base64url");
    return { id, segments, layout: { id, base: known?.id, runs: findRuns(segments, known?.segments ?? []) } };
  }

  /** Throws a LaganError if the file cannot be written; a later call can still succeed. */
  append(call: RecordedCall, about: RecordingFacts, body?: Body, sent?: Body): RecordedBodies {
    if (!this.#writable) return [];
    const sizeBytes = fileSize(this.#file);
    // It was deleted meanwhile, and with it all that this call would have referred to.
    if (sizeBytes < this.#sizeBytes) {
      this.#stored.clear();
      this.#bases = new WeakSet();
      this.#about = {};
    }
    const fresh = new Map<string, Buffer>();
    const [own, forwarded] = [body, sent].map((each) => each && this.#layOut(each, fresh));
    const merged = { title: this.#about.title ?? about.title, project: this.#about.project ?? about.project };
    const needsHeader =
      sizeBytes === 0 ||
      this.#version !== RECORDING.version ||
      merged.title !== this.#about.title ||
      merged.project !== this.#about.project;
    const records = [
      ...(needsHeader ? [{ recording: RECORDING.version, ...merged }] : []),
      ...[...fresh].map(([piece, bytes]) => ({ piece, deflated: deflated(bytes) })),
      { call: { ...call, body: own?.layout, sent: forwarded?.layout } },
    ];
    if (sizeBytes === 0) makePrivateFolder(path.dirname(this.#file));
    this.#sizeBytes = appendLines(this.#file, records, { durable: false });
    this.#about = merged;
    this.#version = RECORDING.version;
    for (const id of fresh.keys()) this.#stored.add(id);
    return [own, forwarded].map((each) => each && this.adopt(each));
  }
}
