// Gives back what a pointer replaced, or some of its lines.
import { LaganError } from "../base/errors.ts";
import { excerpt, parseLineRange, parsePattern } from "../core/cut/excerpt.ts";
import { parsePointerId } from "../core/cut/pointer.ts";
import { recall } from "../store/content/packs.ts";
import type { Content } from "../system/content.ts";
import { withinTime } from "../system/time-limit.ts";

const MATCHING_MS = 2000;
const TOO_SLOW = `The pattern took over ${MATCHING_MS / 1000} s to match. Avoid a repeat inside a repeat, as in (a+)+.`;

/** As the user or the model typed them. */
export interface RecallFilter {
  readonly lines?: string | undefined;
  readonly grep?: string | undefined;
  /** Gives an image or a document whole, where a filter on it would be an error. */
  readonly mediaWhole?: boolean;
}

export function recallPart(home: string, typedId: string, filter: RecallFilter): Content & { id: string } {
  const id = parsePointerId(typedId);
  const lines = filter.lines === undefined ? undefined : parseLineRange(filter.lines);
  const pattern = filter.grep === undefined ? undefined : parsePattern(filter.grep);
  const { kind, bytes } = recall(home, id);
  if (!lines && !pattern) return { id, kind, bytes };
  if (kind === "binary" && filter.mediaWhole) return { id, kind, bytes };
  if (kind === "binary") throw new LaganError(`${id} is an image or a document, and has no lines.`, "usage");
  // As Latin-1 every byte survives, even in text that is not valid UTF-8.
  const matches =
    pattern && ((line: string): boolean => pattern.test(Buffer.from(line, "latin1").toString()));
  const pick = (): string => excerpt(bytes.toString("latin1"), { lines, matches });
  return {
    id,
    kind,
    bytes: Buffer.from(pattern ? withinTime(MATCHING_MS, TOO_SLOW, pick) : pick(), "latin1"),
  };
}
