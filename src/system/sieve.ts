// Tells quickly whether a file's raw bytes could hold a search's term.
//
// It is a few lines of WebAssembly (sieve.wat), because a regular expression is ten times slower.
import fs from "node:fs";
import type { Sieve } from "../base/terms.ts";
import { once } from "../base/remember.ts";
import { SIEVE_BASE64 } from "./sieve-bytes.ts";

interface Scanner {
  readonly memory: { readonly buffer: ArrayBuffer };
  readonly next: (at: number, end: number, ...anchors: number[]) => number;
}

/** Node's own types lack it. */
declare const WebAssembly: {
  readonly Module: new (bytes: Buffer) => object;
  readonly Instance: new (module: object) => { readonly exports: Scanner };
};

/** Small enough to stay in the processor's cache. With two overlaps, it must fit the memory in sieve.wat. */
const READ_BYTES = 1 << 18;
/** Longer than anything that a sieve matches. */
export const OVERLAP_BYTES = 4096;

const scanner = once(
  () => new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(SIEVE_BASE64, "base64"))).exports,
);

/** Reads the file in overlapping chunks. WebAssembly finds the places that have the anchors, and the pattern checks each. */
export function fileMatches(fd: number, { pattern, anchors, mostBytes }: Sieve): boolean {
  const { memory, next } = scanner();
  const bytes = Buffer.from(memory.buffer, 0, READ_BYTES + OVERLAP_BYTES);
  const holds = (end: number): boolean => {
    if (!anchors) return pattern.test(bytes.toString("latin1", 0, end));
    // What starts in the overlap may be cut short, and the next read has it whole.
    const stop = end < bytes.length ? end : READ_BYTES;
    for (let at = next(0, stop, ...anchors); at < stop; at = next(at + 1, stop, ...anchors))
      if (pattern.test(bytes.toString("latin1", at, Math.min(end, at + mostBytes)))) return true;
    return false;
  };
  for (let position = 0; ; position += READ_BYTES) {
    const got = fs.readSync(fd, bytes, 0, bytes.length, position);
    if (holds(got)) return true;
    if (got < bytes.length) return false;
  }
}
