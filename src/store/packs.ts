// Cut content, addressed by its SHA-256. One cut writes one pack, once; docs/storage.md has the format.
import { ID_CHARS } from "../core/pointer.ts";
import { createHash } from "node:crypto";
import path from "node:path";
import { LaganError } from "../core/errors.ts";
import { Draft, listFolder, makePrivateFolder, readAt, withFile } from "./files.ts";

const VERSION = 1;
const HEADER = `lagan-pack ${VERSION}\n`;
const DIGEST_BYTES = 32;
/** Digest, 6-byte offset, 4-byte length, kind. */
const ENTRY_BYTES = DIGEST_BYTES + 11;
/** Entry count, then the digest of the entries. */
const TRAILER_BYTES = 4 + DIGEST_BYTES;
const KINDS = ["text", "binary"] as const;

export interface Content {
  readonly kind: (typeof KINDS)[number];
  readonly bytes: Buffer;
}

interface Location {
  readonly pack: string;
  readonly entry: Buffer;
}

export function digestOf(bytes: Buffer): string {
  return createHash("sha256").update(bytes).digest("hex");
}

/** Media is stored as its own bytes. Data that is not sound base64 would not survive decoding, and is kept as it stands. */
export function contentOfMedia(base64: Buffer): Content {
  const encoded = base64.toString("latin1");
  const bytes = Buffer.from(encoded, "base64");
  return bytes.toString("base64") === encoded ? { kind: "binary", bytes } : { kind: "text", bytes: base64 };
}

function readEntries(pack: string): Buffer {
  return withFile(pack, (fd, size) => {
    const version = Number(/^lagan-pack (\d+)\n/.exec(readAt(fd, 0, 24).toString("latin1"))?.[1]);
    if (version > VERSION) throw new LaganError(`${pack} was written by a newer lagan; upgrade to read it.`);
    const trailer = readAt(fd, Math.max(0, size - TRAILER_BYTES), TRAILER_BYTES);
    const length = trailer.length === TRAILER_BYTES ? trailer.readUInt32BE(0) * ENTRY_BYTES : Infinity;
    if (length > size - TRAILER_BYTES) throw new LaganError(`${pack} is corrupt: its index is missing.`);
    return readAt(fd, size - TRAILER_BYTES - length, length);
  });
}

/** Visits every entry. An unreadable pack does not hide the others; what was wrong with it is returned. */
function eachEntry(folder: string, visit: (digest: string, location: Location) => void): string[] {
  const faults: string[] = [];
  for (const { name } of listFolder(folder)) {
    if (!name.endsWith(".pack")) continue;
    const pack = path.join(folder, name);
    try {
      const entries = readEntries(pack);
      for (let at = 0; at < entries.length; at += ENTRY_BYTES) {
        visit(entries.toString("hex", at, at + DIGEST_BYTES), {
          pack,
          entry: entries.subarray(at, at + ENTRY_BYTES),
        });
      }
    } catch (error) {
      if (!(error instanceof LaganError)) throw error;
      faults.push(error.message);
    }
  }
  return faults;
}

/** Undefined unless the bytes on the disk still hash to their address. */
function load({ pack, entry }: Location): Content | undefined {
  const bytes = withFile(pack, (fd, size) =>
    readAt(fd, entry.readUIntBE(DIGEST_BYTES, 6), Math.min(size, entry.readUInt32BE(DIGEST_BYTES + 6))),
  );
  if (digestOf(bytes) !== entry.toString("hex", 0, DIGEST_BYTES)) return undefined;
  return { kind: KINDS[entry[ENTRY_BYTES - 1]!] ?? "binary", bytes };
}

const packFolder = (home: string): string => path.join(home, "packs");

/** Finds content by a pointer's id, or any other prefix of its digest. */
export function recall(home: string, id: string): Content {
  const found = new Map<string, Location[]>();
  const faults = eachEntry(packFolder(home), (digest, location) => {
    if (digest.startsWith(id)) found.set(digest, [...(found.get(digest) ?? []), location]);
  });
  const intact = [...found].flatMap(([digest, copies]) => {
    const content = copies.map(load).find((copy) => copy !== undefined);
    return content ? [{ digest, content }] : [];
  });
  if (intact.length > 1) {
    throw new LaganError(
      `${id} is ambiguous: ${intact.map(({ digest }) => digest.slice(0, 20)).join(", ")}.`,
      "usage",
    );
  }
  if (intact[0]) return intact[0].content;
  const damaged = [...found.values()][0]?.[0]?.pack;
  if (damaged)
    throw new LaganError(
      `The content of ${id} is corrupt in ${damaged}. Trimming its source again restores it.`,
    );
  throw new LaganError(
    [`Nothing with the id ${id} can be found in ${home}.`, ...faults.slice(0, 3)].join(" "),
  );
}

/** Reads back every piece. Returns the ids that can be recalled, and what is damaged. */
export function verifyPacks(home: string): { ids: Set<string>; faults: string[] } {
  const ids = new Set<string>();
  const damaged = new Set<string>();
  const faults = eachEntry(packFolder(home), (digest, location) => {
    if (load(location)) ids.add(digest.slice(0, ID_CHARS));
    else damaged.add(`${location.pack} has corrupt content.`);
  });
  return { ids, faults: [...faults, ...damaged] };
}

/** Collects the content of one cut. Nothing may point at it until `commit` returns. Always call `discard`. */
export class PackWriter {
  readonly #folder: string;
  readonly #stored = new Map<string, Location>();
  readonly #added = new Set<string>();
  #entries = Buffer.allocUnsafe(ENTRY_BYTES * 256);
  #count = 0;
  #draft: Draft | undefined;

  /** Looking for earlier copies reads every pack's index, which a request cannot wait for. */
  constructor(home: string, { reuse = true } = {}) {
    this.#folder = packFolder(home);
    if (reuse) eachEntry(this.#folder, (digest, location) => this.#stored.set(digest, location));
  }

  /** Returns the content's digest. */
  put({ kind, bytes }: Content): string {
    const digest = digestOf(bytes);
    if (this.#added.has(digest)) return digest;
    this.#added.add(digest);
    // An earlier copy is relied on only after reading it back.
    const earlier = this.#stored.get(digest);
    if (earlier && load(earlier)) return digest;

    if (!this.#draft) {
      makePrivateFolder(this.#folder);
      this.#draft = new Draft(this.#folder);
      this.#draft.write(HEADER);
    }
    const at = this.#count++ * ENTRY_BYTES;
    if (at === this.#entries.length) this.#entries = Buffer.concat([this.#entries], at * 2);
    this.#entries.write(digest, at, "hex");
    this.#entries.writeUIntBE(this.#draft.sizeBytes, at + DIGEST_BYTES, 6);
    this.#entries.writeUInt32BE(bytes.length, at + DIGEST_BYTES + 6);
    this.#entries[at + ENTRY_BYTES - 1] = KINDS.indexOf(kind);
    this.#draft.write(bytes);
    return digest;
  }

  commit(): void {
    if (!this.#draft) return;
    const entries = this.#entries.subarray(0, this.#count * ENTRY_BYTES);
    const name = digestOf(entries);
    const trailer = Buffer.alloc(TRAILER_BYTES);
    trailer.writeUInt32BE(this.#count);
    trailer.write(name, 4, "hex");
    this.#draft.write(entries);
    this.#draft.write(trailer);
    // Equal names mean equal content, so replacing can only mend a damaged pack.
    this.#draft.replace(path.join(this.#folder, `${name.slice(0, 32)}.pack`));
  }

  discard(): void {
    this.#draft?.discard();
  }
}
