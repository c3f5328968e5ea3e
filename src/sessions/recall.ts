// Gives back what was cut, or some of its lines: by id, or by searching all of a session's.
import { grouped } from "../base/text.ts";
import { LaganError } from "../base/errors.ts";
import { excerpt, parseLineRange, parsePattern } from "../core/cut/excerpt.ts";
import { parsePointerIds } from "../core/cut/pointer.ts";
import { withNested } from "../store/content/keeping.ts";
import { heldBy, readLedger, sessionIdOf, type LedgerEntry } from "../store/content/ledger.ts";
import { PackReader } from "../store/content/packs.ts";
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

export type Recalled = Content & { readonly id: string };

export function partOf(id: string, { kind, bytes }: Content, filter: RecallFilter): Recalled {
  const lines = filter.lines === undefined ? undefined : parseLineRange(filter.lines);
  const pattern = filter.grep === undefined ? undefined : parsePattern(filter.grep);
  if (!lines && !pattern) return { id, kind, bytes };
  if (kind === "binary" && filter.mediaWhole) return { id, kind, bytes };
  if (kind === "binary") throw new LaganError(`${id} is an image or a document, and has no lines.`, "usage");
  // As Latin-1 every byte survives, even in text that is not valid UTF-8.
  const matches =
    pattern && ((line: string): boolean => pattern.test(Buffer.from(line, "latin1").toString()));
  return { id, kind, bytes: Buffer.from(excerpt(bytes.toString("latin1"), { lines, matches }), "latin1") };
}

export const limited = <T>({ grep }: RecallFilter, work: () => T): T =>
  grep === undefined ? work() : withinTime(MATCHING_MS, TOO_SLOW, work);

/** `typed` has one id or several. */
export function recallParts(home: string, typed: string, filter: RecallFilter): Recalled[] {
  const ids = [...new Set(parsePointerIds(typed))];
  // A mistyped filter is a usage error, whether or not the content is there.
  if (filter.lines !== undefined) parseLineRange(filter.lines);
  if (filter.grep !== undefined) parsePattern(filter.grep);
  const reader = new PackReader(home);
  const contents = ids.map((id) => reader.recall(id));
  return limited(filter, () => ids.map((id, i) => partOf(id, contents[i]!, filter)));
}

/** The cuts that stand in a session, or else those that were made of it for its forks. */
export function cutsOf(home: string, session: string): LedgerEntry[] {
  const { entries } = readLedger(home);
  const own = entries.filter((entry) => sessionIdOf(entry) === session);
  return own.length > 0
    ? own
    : entries.filter((entry) => entry.kind === "fork" && entry.sourceId === session);
}

/** The matching lines of all that a session has had cut or summarised, latest first. */
export function searchCut(home: string, session: string, grep: string): Recalled[] {
  parsePattern(grep);
  const entries = cutsOf(home, session);
  const stored = [...withNested(new PackReader(home), entries.flatMap(heldBy).toReversed())];
  const texts = stored.filter(([, { kind }]) => kind === "text");
  return limited({ grep }, () => texts.map(([id, content]) => partOf(id, content, { grep }))).filter(
    ({ bytes }) => bytes.length > 0,
  );
}

/** Several pieces as one text, each under its id. */
export function joined(parts: readonly Recalled[]): Buffer {
  return Buffer.concat(
    parts.flatMap(({ id, kind, bytes }) => [
      Buffer.from(
        `[lagan:${id}${kind === "text" ? "" : " is an image or a document; recall it by itself"}]\n`,
      ),
      ...(kind === "text" ? [bytes, Buffer.from(bytes.at(-1) === 0x0a ? "" : "\n")] : []),
    ]),
  );
}

/** Under the size at which Claude Code moves a result to a file. */
const PAGE_CHARS = 40_000;

/** As much of a text as a model gets at once, with how to ask for the rest. */
export function pageOf(
  whole: string,
  { grep, lines }: RecallFilter,
  start = 0,
  pageChars = PAGE_CHARS,
): string {
  if (whole.length <= start)
    return start > 0
      ? "There is nothing past that offset."
      : (grep ?? lines)
        ? "No line matches."
        : "It was empty.";
  if (whole.length - start <= pageChars) return whole.slice(start);
  const page = whole
    .slice(start, start + pageChars)
    .replace(/\n[^\n]{0,2000}$/, "\n")
    .replace(/\p{Surrogate}$/u, "");
  const next = start + page.length;
  return `${page}\n[lagan: ${grouped(whole.length - next)} more characters. Call again with offset ${next}, or narrow it with lines or pattern.]`;
}
