// Token estimates. No offline tokenizer exists for these models, so text is weighed by its
// character classes, with weights fitted to the growth between billed requests.
import { imageMeta } from "image-meta";
import type { Model, Tokenizer } from "./models.ts";

/** All that lagan remembers of a text, so that a gigabyte of transcript fits in memory. */
export interface Measure {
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

const [LOWER, UPPER, DIGIT, SPACE, NEWLINE, MARK, WIDE, INDENT] = [0, 1, 2, 3, 4, 5, 6, 7];

const CLASS = Uint8Array.from({ length: 128 }, (_, code) => {
  const character = String.fromCharCode(code);
  if (/[a-z]/.test(character)) return LOWER;
  if (/[A-Z]/.test(character)) return UPPER;
  if (/\d/.test(character)) return DIGIT;
  if (/[ \t\r]/.test(character)) return SPACE;
  return character === "\n" ? NEWLINE : MARK;
});

/** Hundredths of a token for a character, by its class and the one before: starting a run costs extra. */
const COST = Uint8Array.from({ length: 64 }, (_, pair) => {
  const [previous, current] = [pair >> 3, pair & 7];
  const starts = previous !== current;
  if (current === LOWER) return starts && previous !== UPPER ? 67 : 24;
  if (current === UPPER) return starts ? 165 : 59;
  if (current === DIGIT) return starts ? 130 : 27;
  if (current === MARK) return starts ? 116 : 43;
  if (current === INDENT) return starts ? 157 : 0;
  return current === SPACE ? 0 : 99;
});

export function measure(text: string): Measure {
  let hundredths = 0;
  let hash = 0x811c9dc5 | 0;
  let breaks = 0;
  let previous = NEWLINE;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    let current = code < 128 ? CLASS[code]! : WIDE;
    if (current === NEWLINE) breaks++;
    else if (current === SPACE && (previous === SPACE || previous === INDENT)) current = INDENT;
    hundredths += COST[(previous << 3) | current]!;
    hash = Math.imul(hash ^ code, 0x01000193);
    previous = current;
  }
  return {
    chars: text.length,
    lines: previous === NEWLINE ? breaks : breaks + 1,
    units: Math.round(hundredths / 100),
    fingerprint: hash >>> 2,
  };
}

export function estimateTokens(text: string, model: Model): number {
  return Math.round(measure(text).units * model.tokenScale);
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
