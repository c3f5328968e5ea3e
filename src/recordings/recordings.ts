// Reads what the proxy recorded: one append-only file of JSON lines for each session. A damaged line is skipped, with a
// warning. There are three kinds of line:
//
//   {recording: 1, title?, project?}   The version, and what is known of the session.
//   {piece, deflated}                  One message, tool or other part of a body. `piece` is the first 96 bits of the
//                                      SHA-256 of its bytes and a zero byte, in base64url. `deflated` is those bytes,
//                                      raw-deflated, in base64.
//   {call}                             One `RecordedCall`, with its body's layout.
import { getOrInsert } from "../base/lists.ts";
import { isTime } from "../base/time.ts";
import fs from "node:fs";
import path from "node:path";
import { inflateRawSync } from "node:zlib";
import { LaganError } from "../base/errors.ts";
import type { QuotaReading } from "../core/billing/quota-sources.ts";
import { distinctId, isGenericId } from "../core/billing/reply-ids.ts";
import { asObject, asString, parseJson } from "../base/json.ts";
import { shortHash } from "../wire/canonical.ts";
import { readAt, withFile } from "../system/files.ts";
import { expand, LITERAL, type Layout } from "./body-layout.ts";
import { eachLine } from "../system/lines.ts";
import type { RecordedCall } from "./recorded-call.ts";
import { defineFormat, upgrade } from "../store/formats/format.ts";

/** An upgrade step converts one parsed line. The lines of pieces are never parsed, and do not go through it. */
export const RECORDING = defineFormat({ name: "lagan-recording", version: 1 });
const MIN_CHUNK_BYTES = 1024;
const PIECE_LINE = /^\{"piece":"([\w-]+)","deflated":"/;

export type PieceCache = Map<string, Buffer>;

export interface RecordingFacts {
  title?: string;
  project?: string;
}

export class Recording {
  readonly file: string;
  readonly session: string;
  /** False for a stand-in for a file that cannot be read, and so must not be added to. */
  readonly readable: boolean;
  readonly about: RecordingFacts = {};
  /** In the order in which they ended. */
  readonly calls: RecordedCall[] = [];
  readonly warnings: string[] = [];
  /** Where each piece's text lies. */
  readonly pieces = new Map<string, readonly [offset: number, length: number]>();
  sizeBytes = 0;
  /** The version in the last header line, which holds for the lines after it. */
  version = RECORDING.version;
  /** The ids that the replies came with. */
  readonly givenIds = new Set<string>();
  readonly #layouts = new Map<string, Layout>();
  #last: { readonly id: string; readonly segments: readonly string[] } | undefined;

  constructor(file: string, { readable } = { readable: true }) {
    this.file = file;
    this.session = path.parse(file).name;
    this.readable = readable;
  }

  /** A file that is not there is an empty recording. */
  static read(file: string): Recording {
    const recording = new Recording(file);
    if (fs.existsSync(file)) recording.#read();
    return recording;
  }

  #read(): void {
    const { file } = this;
    withFile(file, (fd, end) => {
      this.sizeBytes = end;
      eachLine({ file, fd, end }, ({ bytes, offset, number, ended }) => {
        // An unfinished last line may still be being written.
        if (!ended || bytes.length === 0 || this.#readLine(bytes, offset)) return;
        if (this.warnings.length < 3) this.warnings.push(`${file}:${number}: the line is damaged; skipped`);
      });
    });
  }

  /** Takes in one line. False if it is damaged. */
  #readLine(bytes: Buffer, offset: number): boolean {
    const [opening, id] = PIECE_LINE.exec(bytes.toString("latin1", 0, 64)) ?? [];
    if (opening && id) {
      const whole = bytes.toString("latin1", bytes.length - 2) === '"}';
      if (whole) this.pieces.set(id, [offset + opening.length, bytes.length - opening.length - 2]);
      return whole;
    }
    const line = asObject(parseJson(bytes.toString()));
    if (line?.recording !== undefined) this.version = Math.max(1, Number(line.recording) || 1);
    const record = line && upgrade(RECORDING, this.version, line, this.file);
    if (record?.recording !== undefined) {
      this.about.title ??= asString(record.title);
      this.about.project ??= asString(record.project);
      return true;
    }
    const call = asObject(record?.call) as RecordedCall | undefined;
    if (typeof call?.model !== "string" || !isTime(call.at) || !isTime(call.at + (call.firstByteMs ?? 0)))
      return false;
    // Each line is a request of its own, even where a gateway gives them one id.
    const given = call.id;
    const reused = given !== undefined && (isGenericId(given) || this.givenIds.has(given));
    if (given !== undefined) this.givenIds.add(given);
    this.calls.push(reused ? { ...call, id: distinctId(given, call.at, this.calls.length) } : call);
    for (const layout of [call.body, call.sent]) if (layout) this.#layouts.set(layout.id, layout);
    return true;
  }

  #damaged(): LaganError {
    return new LaganError(`${this.file} is damaged: part of that request is missing.`);
  }

  readSegments(layout: Layout): readonly string[] {
    const chain: Layout[] = [];
    let base: readonly string[] = [];
    for (let id: string | undefined = layout.id; id !== undefined; id = chain.at(-1)!.base) {
      if (id === this.#last?.id) {
        base = this.#last.segments;
        break;
      }
      const found = this.#layouts.get(id);
      if (!found || chain.length > this.#layouts.size) throw this.#damaged();
      chain.push(found);
    }
    const segments = expand(chain, base);
    if (!segments) throw this.#damaged();
    this.#last = { id: layout.id, segments };
    return segments;
  }

  #piece(fd: number, id: string): Buffer {
    const [offset, length] = this.pieces.get(id) ?? [0, 0];
    try {
      const deflated = Buffer.from(readAt(fd, offset, length).toString("latin1"), "base64");
      // Most pieces are far smaller than the buffer that zlib would make for each.
      const bytes = inflateRawSync(deflated, { chunkSize: Math.max(MIN_CHUNK_BYTES, length * 3) });
      if (shortHash(bytes) === id) return bytes;
    } catch {
      // Told below, as a wrong hash is.
    }
    throw this.#damaged();
  }

  /** Reads back every piece, and returns what was wrong with the lines. */
  verify(): string[] {
    if (this.pieces.size > 0)
      withFile(this.file, (fd) => this.pieces.forEach((_, id) => this.#piece(fd, id)));
    return this.warnings;
  }

  /** A recorded body, byte for byte. `read` takes the pieces, for another body that repeats them. */
  readBody(layout: Layout, read: PieceCache = new Map()): Buffer {
    const readSegment = (fd: number, segment: string): Buffer =>
      getOrInsert(read, segment, () =>
        segment.startsWith(LITERAL) ? Buffer.from(segment.slice(1), "latin1") : this.#piece(fd, segment),
      );
    return withFile(this.file, (fd) =>
      Buffer.concat(this.readSegments(layout).map((each) => readSegment(fd, each))),
    );
  }
}

export function lastQuota({ calls }: Recording): QuotaReading | undefined {
  const { quota, at = 0 } = calls.findLast((call) => call.quota) ?? {};
  return quota && { at, headers: quota };
}
