// Decides which of a search's matches are shown, and in what order.
//
// Matches are ranked by whether a phrase's words stand together, then whether they are whole words, then by kind
// (prompts first), and then by time (newest first). Forks and snapshots repeat text, so copies count once. Each
// session first gets three of the places, so that a busy one cannot crowd out the others.
//
// A common word matches nearly everything, yet few hits are shown. So the search keeps a bar: the best match so far
// that would not be shown. With a limit of 10, that is the 11th. Nothing that ranks below the bar can be shown, so
// later sources (transcripts, snapshots and cut content) need not look for it. Once the bar is a prompt from Tuesday,
// for example, a file that ends on Monday is skipped unparsed. The bar only saves time, and never changes the hits.
import type { TermsMatch } from "../../base/terms.ts";
import { PASSAGE_KINDS } from "../../clients/passage-kinds.ts";
import type { LeastRank, PassageKind, PassagesRead } from "../../clients/passages.ts";
import type { SearchSource } from "../../sessions/search/sources.ts";

/** All that decides a match's place in the order. */
export interface Rank extends LeastRank, Pick<TermsMatch, "together" | "wholeWords"> {}

/** A match, and where it was found. */
export interface PlacedMatch extends Rank {
  /** The same for every copy of its text. */
  readonly digest: string;
  readonly source: Pick<SearchSource, "where" | "name" | "isLeftover" | "isObserved">;
  /** The session that the source belongs to. */
  readonly about: PassagesRead;
}

/** A session gets more only if the other sessions leave places free. */
const HITS_PER_SESSION = 3;
const SOURCE_ORDER: readonly SearchSource["where"][] = ["session", "subagent", "snapshot", "cut"];
/** Finding the bar takes a sort, so it is done again only once the contenders have grown by this factor. */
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
const originalFirst = (a: PlacedMatch, b: PlacedMatch): number =>
  SOURCE_ORDER.indexOf(a.source.where) - SOURCE_ORDER.indexOf(b.source.where) ||
  Number(a.source.isLeftover === true) - Number(b.source.isLeftover === true) ||
  Number(a.about.forkOf !== null) - Number(b.about.forkOf !== null) ||
  a.about.activeAt - b.about.activeAt;

function withoutCopies<T extends PlacedMatch>(all: readonly T[]): T[] {
  const seen = new Set<string>();
  return all.toSorted(originalFirst).filter(({ digest, time }) => {
    // Stored content has no time, so any passage with its text stands for it.
    const isCopy = seen.has(time === 0 ? digest : `${digest} ${time}`);
    seen.add(digest).add(`${digest} ${time}`);
    return !isCopy;
  });
}

/** The best first, without copies. Matches that have a phrase's words apart count only if none has them together. */
export function rankMatches<T extends PlacedMatch>(all: readonly T[]): T[] {
  const together = all.filter((each) => each.together);
  return withoutCopies(together.length > 0 ? together : all).toSorted(bestFirst);
}

function bestOfEachSession<T extends PlacedMatch>(inOrder: readonly T[]): T[] {
  const counts = new Map<string, number>();
  return inOrder.filter(({ about: { id } }) => {
    const earlier = counts.get(id) ?? 0;
    counts.set(id, earlier + 1);
    return earlier < HITS_PER_SESSION;
  });
}

/** Fills `limit` places with each session's best few, and then with the rest. */
export const chooseHits = <T extends PlacedMatch>(inOrder: readonly T[], limit: number): T[] =>
  [...new Set([...bestOfEachSession(inOrder), ...inOrder])].slice(0, limit).toSorted(bestFirst);

/** A match of part of a word, or of words apart, is no bar: a passage of any kind and time could beat it. */
function findBar(all: readonly PlacedMatch[], limit: number): Rank | undefined {
  const bar = bestOfEachSession(rankMatches(all))[limit];
  return bar?.together && bar.wholeWords ? bar : undefined;
}

/**
 * The sources' matches, or enough of them to give the same `limit` hits and to tell that there are more.
 * `findMatches` may leave out whatever is below the bar that it is given.
 */
export function gatherMatches<S extends Pick<SearchSource, "changedAt">, T extends PlacedMatch>(
  sources: readonly S[],
  limit: number,
  findMatches: (source: S, doneCount: number, bar?: Rank) => T[],
): T[] {
  // The newest sources set the highest bar. The matches keep the sources' own order, which breaks ties.
  const newestFirst = sources
    .map((source, place) => ({ source, place, changedAt: source.changedAt ?? 0 }))
    .toSorted((a, b) => b.changedAt - a.changedAt);
  const bySource = sources.map((): T[] => []);
  let bar: Rank | undefined;
  /** The matches so far, less those that were below the bar when it last rose. */
  let contenders: T[] = [];
  let countAtBar = 0;
  for (const [i, { source, place }] of newestFirst.entries()) {
    const matches = findMatches(source, i, bar);
    bySource[place] = matches;
    for (const match of matches) contenders.push(match);
    if (contenders.length <= countAtBar * GROWTH_BEFORE_NEW_BAR) continue;
    const next = findBar(contenders, limit);
    if (next && (!bar || bestFirst(next, bar) < 0)) {
      bar = next;
      contenders = contenders.filter((each) => bestFirst(each, next) <= 0);
    }
    countAtBar = contenders.length;
  }
  const all = bySource.flat();
  // Matches that seemed to be of several sessions can turn out to be copies from a single one. The bar was then too
  // high, and everything is searched again without one.
  const last = findBar(all, limit);
  const wasBarRight = !bar || (last !== undefined && bestFirst(last, bar) <= 0);
  return wasBarRight ? all : sources.flatMap((source, i) => findMatches(source, i));
}
