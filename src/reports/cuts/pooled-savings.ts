// Joins the savings of several machines. A session that two of them hold counts once.
import { groupBy, maxBy, sumBy } from "../../base/lists.ts";
import type { SharedSavings } from "../../sessions/machines/shared-savings.ts";

/** Of the copies with one key, those of the machine that has seen most. On a tie, the machine that joined first. */
function fullest<Item>(
  machines: Item[][],
  key: (item: Item) => string,
  size: (item: Item) => number,
): Item[] {
  const best = new Map<string, Item[]>();
  for (const items of machines)
    for (const [name, group] of groupBy(items, key))
      if (!best.has(name) || sumBy(group, size) > sumBy(best.get(name)!, size)) best.set(name, group);
  return [...best.values()].flat();
}

/** One entry for each session. */
export function pooledSavings(machines: readonly (readonly SharedSavings[])[]): SharedSavings[] {
  const bySession = machines.map((figures) => groupBy(figures, ({ session }) => session));
  const sessions = new Set(machines.flat().map(({ session }) => session));
  return Array.from(sessions, (session) => {
    const held = bySession.map((own) => own.get(session) ?? []);
    const cuts = held.map((own) => own.flatMap((each) => each.cuts));
    const observed = held.map((own) => own.flatMap((each) => each.observed ?? []));
    const keptWarm = held.map((own) =>
      own.toSorted((a, b) => a.cuts.length - b.cuts.length).flatMap((each) => each.keptWarm),
    );
    return {
      session,
      billedUsd: maxBy(held.flat(), ({ billedUsd }) => billedUsd),
      cuts: fullest(
        cuts,
        ({ at, kind }) => `${at} ${kind}`,
        ({ requests }) => requests,
      ),
      keptWarm: fullest(
        keptWarm,
        ({ agentId }) => agentId ?? "",
        ({ at }) => Date.parse(at),
      ),
      observed: fullest(
        observed,
        () => "",
        ({ requests }) => requests,
      )[0],
    };
  });
}
