// Sums, groups and searches that Node 20's standard library lacks.

export function sumBy<Item>(items: Iterable<Item>, amount: (item: Item) => number): number {
  let sum = 0;
  for (const item of items) sum += amount(item);
  return sum;
}

/** The largest amount, or `floor` if none is larger. Spreading a long list into `Math.max` would overflow the stack. */
export function maxBy<Item>(items: Iterable<Item>, amount: (item: Item) => number, floor = 0): number {
  let most = floor;
  for (const item of items) most = Math.max(most, amount(item));
  return most;
}

/** The map's value for `key`, which is made and stored first if there is none. */
export function getOrInsert<Key, Value>(map: Map<Key, Value>, key: Key, make: () => NoInfer<Value>): Value {
  if (!map.has(key)) map.set(key, make());
  return map.get(key)!;
}

/** Adds the item, and says whether the set lacked it. */
export const addIfNew = <Item>(set: Set<Item>, item: Item): boolean => set.size < set.add(item).size;

/** Like `Map.groupBy`: the groups, and the items in each, keep their order. */
export function groupBy<Item, Key>(items: Iterable<Item>, key: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) getOrInsert(groups, key(item), () => []).push(item);
  return groups;
}

/** The first index below `length` whose value is at least `value`, or else `length`. The values must be ascending. */
export function firstAtLeast(sorted: ArrayLike<number>, value: number, length = sorted.length): number {
  let low = 0;
  let high = length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle]! < value) low = middle + 1;
    else high = middle;
  }
  return low;
}
