// Token estimates. No offline tokenizer exists for these models, so text is weighed by its
// character classes, with weights fitted to the growth between billed requests.
// The usual rule of four characters to a token counts about 40% too few.
import { imageMeta } from "image-meta";
import type { Model, Tokenizer } from "../billing/models.ts";

/** All that lagan remembers of a text, so that a gigabyte of transcript fits in memory. */
export interface TextSize {
  readonly chars: number;
  readonly lines: number;
  /** Tokens on the current tokenizer. */
  readonly units: number;
  /** Equal texts have equal fingerprints. Only 30 bits: never an address. */
  readonly fingerprint: number;
}

export interface ImageSize {
  readonly width: number;
  readonly height: number;
}

const LOWER = 0;
const UPPER = 1;
const DIGIT = 2;
const SPACE = 3;
const NEWLINE = 4;
const MARK = 5;
const WIDE = 6;
/** A space after a space. */
const INDENT = 7;

function classifyByte(byte: number, previous: number): number {
  if (byte >= 0x80) return WIDE;
  if (byte === 0x0a) return NEWLINE;
  if (byte === 0x20 || byte === 0x09 || byte === 0x0d)
    return previous === SPACE || previous === INDENT ? INDENT : SPACE;
  if (byte >= 0x61 && byte <= 0x7a) return LOWER;
  if (byte >= 0x41 && byte <= 0x5a) return UPPER;
  return byte >= 0x30 && byte <= 0x39 ? DIGIT : MARK;
}

/** Hundredths of a token for a byte of UTF-8. Starting a run of a class costs extra. */
function byteCost(byte: number, previous: number): number {
  const current = classifyByte(byte, previous);
  const starts = previous !== current;
  if (current === LOWER) return starts && previous !== UPPER ? 67 : 24;
  if (current === UPPER) return starts ? 165 : 59;
  if (current === DIGIT) return starts ? 130 : 27;
  if (current === MARK) return starts ? 116 : 43;
  if (current === INDENT) return starts ? 157 : 0;
  return current === SPACE || (current === WIDE && byte < 0xc0) ? 0 : 99;
}

/**
 * The two functions above as one table, whose index is the previous class times 256 plus the byte. From its high byte
 * down, an entry has 1 for a line break, the cost, and the next class, which so lies ready for the next look-up.
 */
const STEP = Int32Array.from({ length: 8 << 8 }, (_, i) => {
  const previous = i >> 8;
  const byte = i & 0xff;
  return (
    (Number(byte === 0x0a) << 24) | (byteCost(byte, previous) << 16) | (classifyByte(byte, previous) << 8)
  );
});

const encoder = new TextEncoder();
/** A loop over bytes runs several times faster than one over strings, which come in many layouts. */
const scratch = new Uint8Array(1 << 16);

/** Measures a text in one pass over its UTF-8. The fingerprint is its FNV-1a hash, less two bits. */
export function measure(text: string): TextSize {
  const bytes = scratch;
  const steps = STEP;
  let hundredths = 0;
  let hash = 0x811c9dc5 | 0;
  let breaks = 0;
  let step = NEWLINE << 8;
  for (let done = 0; done < text.length;) {
    const { read, written } = encoder.encodeInto(done === 0 ? text : text.slice(done), bytes);
    done += read;
    for (let i = 0; i < written; i++) {
      const byte = bytes[i]!;
      step = steps[(step & 0x700) | byte]!;
      hundredths += (step >> 16) & 0xff;
      breaks += step >> 24;
      hash = Math.imul(hash ^ byte, 0x01000193);
    }
  }
  return {
    chars: text.length,
    lines: text === "" || text.endsWith("\n") ? breaks : breaks + 1,
    units: Math.round(hundredths / 100),
    fingerprint: hash >>> 2,
  };
}

/** Reads the size from the header of a base64 image; undefined if it has none that makes sense. */
export function imageSize(base64: string): ImageSize | undefined {
  // A JPEG's size comes after its metadata, so a short prefix is not always enough.
  for (const chars of [256, 400_000]) {
    try {
      const binary = atob(base64.slice(0, chars));
      const bytes = new Uint8Array(binary.length);
      for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
      const { width, height } = imageMeta(bytes);
      if (width > 0 && height > 0) return { width, height };
    } catch {
      // Not an image, or not yet enough of one.
    }
  }
  return undefined;
}

/** The subtype of an image that the API accepts. */
export function imageType(bytes: Uint8Array): string | undefined {
  try {
    const { type = "" } = imageMeta(bytes);
    return /^(?:png|gif|webp|jpg)$/.test(type) ? type.replace("jpg", "jpeg") : undefined;
  } catch {
    return undefined;
  }
}

const PATCH_PX = 28;
const IMAGE_LIMIT: Readonly<Record<Tokenizer, { edgePx: number; tokens: number }>> = {
  current: { edgePx: 2576, tokens: 4784 },
  legacy: { edgePx: 1568, tokens: 1568 },
};

/** One token per 28-pixel square, after the API has scaled the image down to its limits. */
export function imageTokens({ width, height }: ImageSize, model: Model): number {
  const limit = IMAGE_LIMIT[model.tokenizer];
  const scale = Math.min(1, limit.edgePx / Math.max(width, height));
  const patches = Math.ceil((width * scale) / PATCH_PX) * Math.ceil((height * scale) / PATCH_PX);
  return Math.min(limit.tokens, patches);
}
