// What a moved history leaves out to fit a window: the oldest calls' lines, then the oldest replies, and prompts last.
import { measure } from "../conversation/tokens.ts";
import { isPrompt, type HistoryEntry } from "./entries.ts";

/** Where words have to go, the latest turns stay whole in this share of the room. */
const RECENT_SHARE = 0.3;
/** An entry's heading or id. */
const FRAME_UNITS = 10;

const isLine = (entry: HistoryEntry): boolean => entry.kind !== "words";

/** Where the latest entries begin that fit into so many units. */
function findRecentStart(entries: readonly HistoryEntry[], units: number): number {
  let left = units;
  return entries.findLastIndex(({ text }) => (left -= measure(text).units + FRAME_UNITS) < 0) + 1;
}

/** Every entry, in the order in which they give way. */
function sortByWorth(entries: readonly HistoryEntry[], mostUnits: number): HistoryEntry[] {
  const from = findRecentStart(entries, mostUnits * RECENT_SHARE);
  const old = entries.slice(0, from);
  // A long prompt is mostly something pasted, and makes room for many short ones.
  const prompts = old.filter(isPrompt).toSorted((a, b) => b.text.length - a.text.length);
  const replies = old.filter((entry) => !isLine(entry) && !isPrompt(entry));
  return [...old.filter(isLine), ...replies, ...prompts, ...entries.slice(from)];
}

/** The fewest entries to leave out so that `textWithout` gives at most `mostUnits`, in the estimator's units. */
export function leftOutToFit(
  entries: readonly HistoryEntry[],
  textWithout: (leftOut: ReadonlySet<HistoryEntry>) => string,
  mostUnits: number,
): Set<HistoryEntry> {
  const fitsWithout = (some: readonly HistoryEntry[]): boolean =>
    measure(textWithout(new Set(some))).units <= mostUnits;
  if (fitsWithout([])) return new Set();
  const lines = entries.filter(isLine);
  const order = fitsWithout(lines) ? lines : sortByWorth(entries, mostUnits);
  // A binary search for how many of them must go.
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
  const promptsSuffice = prompts.length > 0 && prompts.length < leftOut.length && fitsWithout(prompts);
  return new Set(promptsSuffice ? prompts : leftOut);
}
