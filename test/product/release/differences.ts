// Compares an answer with the release's, field by field.

/** Adding the same prices in another order moves only the last digits. */
const TOLERANCE = 1e-9;

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const shown = (value: unknown) => JSON.stringify(value)?.slice(0, 300) ?? "missing";
const nameOf = (item: unknown) => (isObject(item) ? item.name : undefined);

/** A list of named rows, such as bench's policies, may gain rows with new names. Other lists keep their length. */
function withoutNewRows(released: unknown[], current: unknown[]) {
  const names = new Set(released.map(nameOf));
  return names.size === 0 || names.has(undefined)
    ? current
    : current.filter((item) => names.has(nameOf(item)));
}

/** One line for each released value that is gone or changed. */
export function differences(released: unknown, current: unknown, path = ""): string[] {
  if (Array.isArray(released) && Array.isArray(current)) {
    const items = withoutNewRows(released, current);
    if (released.length !== items.length)
      return [`${path} had ${released.length} items, and has ${items.length}`];
    return released.flatMap((item, i) => differences(item, items[i], `${path}[${i}]`));
  }
  if (isObject(released) && isObject(current))
    return Object.keys(released).flatMap((key) => differences(released[key], current[key], `${path}.${key}`));
  const close =
    typeof released === "number" &&
    typeof current === "number" &&
    !(Number.isInteger(released) && Number.isInteger(current)) &&
    Math.abs(released - current) <= TOLERANCE * Math.max(1, Math.abs(released));
  return close || released === current ? [] : [`${path} was ${shown(released)}, and is ${shown(current)}`];
}

/** The released fields with today's values. A field that is gone or of another type stays as it was, and so still fails. */
export function corrected(released: unknown, current: unknown): unknown {
  if (differences(released, current).length === 0 || current === undefined) return released;
  if (Array.isArray(released) && Array.isArray(current)) {
    const items = withoutNewRows(released, current);
    return items.length === released.length ? released.map((item, i) => corrected(item, items[i])) : current;
  }
  if (isObject(released) && isObject(current))
    return Object.fromEntries(
      Object.entries(released).map(([key, value]) => [key, corrected(value, current[key])]),
    );
  const sameType = typeof released === typeof current && typeof released !== "object";
  return sameType || released === null || current === null ? current : released;
}
