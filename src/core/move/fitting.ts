// What a moved history leaves out to fit a window: the oldest calls' lines, then the oldest replies, and prompts last.
import { measure } from "../conversation/tokens.ts";
import type { Entry } from "./entries.ts";

/** Where words have to go, the latest turns stay whole in this share of the room. */
const RECENT_SHARE = 0.3;
/** An entry's heading or id. */
const FRAME_UNITS = 10;

const isLine = (entry: Entry): boolean => entry.kind !== "words";
const isPrompt = (entry: Entry): boolean => entry.kind === "words" && entry.by === "user";

/** Where the latest entries begin that fit into so many units. */
function recentFrom(entries: readonly Entry[], units: number): number {
  let left = units;
  return entries.findLastIndex(({ text }) => (left -= measure(text).units + FRAME_UNITS) < 0) + 1;
}

/** Every entry, in the order in which they give way. */
function byWorth(entries: readonly Entry[], mostUnits: number): Entry[] {
  const from = recentFrom(entries, mostUnits * RECENT_SHARE);
  const old = entries.slice(0, from);
  // A long prompt is mostly something pasted, and makes room for many short ones.
  const prompts = old.filter(isPrompt).toSorted((a, b) => b.text.length - a.text.length);
  const replies = old.filter((entry) => !isLine(entry) && !isPrompt(entry));
  return [...old.filter(isLine), ...replies, ...prompts, ...entries.slice(from)];
}

/** The fewest entries to leave out so that `textWithout` gives at most `mostUnits`, in the estimator's units. */
export function leftOutToFit(
  entries: readonly Entry[],
  textWithout: (leftOut: ReadonlySet<Entry>) => string,
  mostUnits: number,
): Set<Entry> {
  const fitsWithout = (some: readonly Entry[]): boolean =>
    measure(textWithout(new Set(some))).units <= mostUnits;
  if (fitsWithout([])) return new Set();
  const lines = entries.filter(isLine);
  const order = fitsWithout(lines) ? lines : byWorth(entries, mostUnits);
  let tooFew = 0;
  let enough = order.length;
  while (enough - tooFew > 1) {
    const middle = (tooFew + enough) >> 1;
    if (fitsWithout(order.slice(0, middle))) enough = middle;
    else tooFew = middle;
  }
  const leftOut = order.slice(0, enough);
  // A prompt that had to go may be so long that there is room again for all that went before it.
  const prompts = leftOut.filter(isPrompt);
  if (prompts.length === 0 || prompts.length === leftOut.length || !fitsWithout(prompts))
    return new Set(leftOut);
  return new Set(prompts);
}
