// Which of a search's matches are shown, and in what order.
//
// A common word matches nearly everything, yet few hits are shown. Once enough good ones are known, the least of them
// is a bar: no match below it can be shown, so the sources that follow need not look for any.
// When the bar is a prompt, which is the best kind, a file with no later time in it is not even split into lines.
import type { Found } from "../../base/terms.ts";
import { PASSAGE_KINDS } from "../../clients/passage-kinds.ts";
import type { Least, PassageKind, PassagesRead } from "../../clients/passages.ts";
import type { Source } from "../../sessions/search/sources.ts";

export interface Rank extends Least, Pick<Found, "together" | "wholeWords"> {}

/** A match, and where it was found. */
export interface Placing extends Rank {
  /** The same for every copy of its text. */
  readonly digest: string;
  readonly source: Pick<Source, "where" | "name"> & {
    readonly isLeftover?: boolean | undefined;
    readonly isObserved?: boolean | undefined;
  };
  readonly about: PassagesRead;
}

/** Before the other sessions' best are shown. */
const HITS_FOR_ONE = 3;
const SOURCE_ORDER: readonly Source["where"][] = ["session", "subagent", "snapshot", "cut"];
/** Finding the bar sorts the matches that reach the last one, so it waits until there are this many times more of them. */
const GROWTH_BEFORE_NEW_BAR = 1.2;

export const bestFirst = (a: Rank, b: Rank): number =>
  Number(b.together) - Number(a.together) ||
  Number(b.wholeWords) - Number(a.wholeWords) ||
  PASSAGE_KINDS.indexOf(a.kind) - PASSAGE_KINDS.indexOf(b.kind) ||
  b.time - a.time;

/** Whether a passage is under the bar however well it matches. */
export const isBelow = (bar: Rank | undefined, kind: PassageKind, time: number): boolean =>
  bar !== undefined && bestFirst({ together: true, wholeWords: true, kind, time }, bar) > 0;

/** Of copies of one passage, the first in this order is shown. */
const originalFirst = ({ source: s, about: a }: Placing, { source: t, about: b }: Placing): number =>
  SOURCE_ORDER.indexOf(s.where) - SOURCE_ORDER.indexOf(t.where) ||
  Number(s.isLeftover === true) - Number(t.isLeftover === true) ||
  Number(a.forkOf !== null) - Number(b.forkOf !== null) ||
  a.activeAt - b.activeAt;

function withoutCopies<T extends Placing>(all: readonly T[]): T[] {
  const seen = new Set<string>();
  return all.toSorted(originalFirst).filter(({ digest, time }) => {
    // Stored content has no time, so any passage with its text stands for it.
    const isCopy = seen.has(time === 0 ? digest : `${digest} ${time}`);
    seen.add(digest).add(`${digest} ${time}`);
    return !isCopy;
  });
}

/** Matches of the words apart count only if nothing has them together. */
export function ranked<T extends Placing>(all: readonly T[]): T[] {
  const together = all.filter((each) => each.together);
  return withoutCopies(together.length > 0 ? together : all).toSorted(bestFirst);
}

function bestOfEachSession<T extends Placing>(inOrder: readonly T[]): T[] {
  const counts = new Map<string, number>();
  return inOrder.filter(
    ({ about: { id } }) => counts.set(id, (counts.get(id) ?? 0) + 1).get(id)! <= HITS_FOR_ONE,
  );
}

/** One busy session must not crowd out the others. */
export const spread = <T extends Placing>(inOrder: readonly T[], limit: number): T[] =>
  [...new Set([...bestOfEachSession(inOrder), ...inOrder])].slice(0, limit).toSorted(bestFirst);

/** The best match that misses being shown. One of only part of a word rules nothing out, as any passage may beat it. */
function barIn(all: readonly Placing[], limit: number): Rank | undefined {
  const bar = bestOfEachSession(ranked(all))[limit];
  return bar?.together && bar.wholeWords ? bar : undefined;
}

/**
 * The sources' matches, or enough of them to give the same `limit` hits and to tell that there are more.
 * `matchesIn` may leave out whatever is below the bar that it is given.
 */
export function gather<S extends Pick<Source, "changedAt">, T extends Placing>(
  sources: readonly S[],
  limit: number,
  matchesIn: (source: S, doneCount: number, bar?: Rank) => T[],
): T[] {
  // The newest sources set the highest bar. The matches keep the sources' own order, which breaks ties.
  const newestFirst = sources
    .map((source, place) => ({ source, place, changedAt: source.changedAt ?? 0 }))
    .toSorted((a, b) => b.changedAt - a.changedAt);
  const bySource = sources.map((): T[] => []);
  let bar: Rank | undefined;
  let contenders: T[] = [];
  let countAtBar = 0;
  for (const [i, { source, place }] of newestFirst.entries()) {
    const matches = matchesIn(source, i, bar);
    bySource[place] = matches;
    for (const match of matches) contenders.push(match);
    if (contenders.length <= countAtBar * GROWTH_BEFORE_NEW_BAR) continue;
    const next = barIn(contenders, limit);
    if (next && (!bar || bestFirst(next, bar) < 0)) {
      bar = next;
      contenders = contenders.filter((each) => bestFirst(each, next) <= 0);
    }
    countAtBar = contenders.length;
  }
  const all = bySource.flat();
  // Hits of several sessions can turn out to be copies from a single one, and then the bar was too high.
  const last = barIn(all, limit);
  const stands = !bar || (last !== undefined && bestFirst(last, bar) <= 0);
  return stands ? all : sources.flatMap((source, i) => matchesIn(source, i));
}
