// Joins the savings of several machines. A session that two of them hold counts once.
import type { SharedSavings } from "../../sessions/machines/shared-savings.ts";

/** Of the copies with one key, those of the machine that has seen most. On a tie, the machine that joined first. */
function fullest<Item>(
  machines: readonly (readonly Item[])[],
  keyOf: (item: Item) => string,
  sizeOf: (item: Item) => number,
): Item[] {
  const best = new Map<string, readonly Item[]>();
  const total = (items: readonly Item[]): number => items.reduce((sum, item) => sum + sizeOf(item), 0);
  for (const items of machines) {
    const groups = new Map<string, Item[]>();
    for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
    for (const [key, group] of groups)
      if (!best.has(key) || total(group) > total(best.get(key)!)) best.set(key, group);
  }
  return [...best.values()].flat();
}

/** One entry for each session. */
export function pooledSavings(machines: readonly (readonly SharedSavings[])[]): SharedSavings[] {
  const sessions = new Map<string, SharedSavings[][]>();
  for (const [i, figures] of machines.entries())
    for (const each of figures) {
      const held = sessions.get(each.session) ?? machines.map((): SharedSavings[] => []);
      held[i]!.push(each);
      sessions.set(each.session, held);
    }
  return Array.from(sessions, ([session, held]) => ({
    session,
    billedUsd: held.flat().reduce((most, { billedUsd }) => Math.max(most, billedUsd), 0),
    cuts: fullest(
      held.map((own) => own.flatMap(({ cuts }) => cuts)),
      ({ at, kind }) => `${at} ${kind}`,
      ({ requests }) => requests,
    ),
    keptWarm: fullest(
      held.map((own) =>
        own.toSorted((a, b) => a.cuts.length - b.cuts.length).flatMap((each) => each.keptWarm),
      ),
      ({ agentId }) => agentId ?? "",
      ({ at }) => Date.parse(at),
    ),
    observed: fullest(
      held.map((own) => own.flatMap(({ observed }) => observed ?? [])),
      () => "",
      ({ requests }) => requests,
    )[0],
  }));
}
