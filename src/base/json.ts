// Tolerant readers for parsed JSON of unknown shape. Transcripts change with every client release,
// so a field of the wrong type counts as absent instead of failing the record.

export type JsonObject = Readonly<Record<string, unknown>>;

/** Keys and indexes from the root of a JSON value down to one of its parts. */
export type JsonPath = readonly (string | number)[];

/** Undefined for a text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function asObject(value: unknown): JsonObject | undefined {
  return isObject(value) ? value : undefined;
}

export function asArray(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

export function asString(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

/** A count of something, which a gateway may have quoted. Anything but a safe, positive number is zero. */
export function asCount(value: unknown): number {
  const count = typeof value === "string" ? Number(value) : value;
  return typeof count === "number" && count > 0 && count <= Number.MAX_SAFE_INTEGER ? Math.floor(count) : 0;
}

/** Calls `visit` for each string inside `value`. The path is reused between calls: copy it to keep it. */
export function eachString(
  value: unknown,
  path: (string | number)[],
  visit: (text: string, path: JsonPath) => void,
): void {
  if (typeof value === "string") return visit(value, path);
  if (typeof value !== "object" || value === null) return;
  const keys = Array.isArray(value) ? value.keys() : Object.keys(value);
  for (const key of keys) {
    path.push(key);
    eachString(Reflect.get(value, key), path, visit);
    path.pop();
  }
}

/** The name of the field that a path leads to, or of the field that holds the list that it leads into. */
export const fieldName = (path: JsonPath): string => String(path.findLast((key) => typeof key === "string"));

/** Undefined if the path leads nowhere. */
export function valueAt(root: unknown, path: JsonPath): unknown {
  return path.reduce<unknown>(
    (value, key) => (typeof value === "object" && value !== null ? Reflect.get(value, key) : undefined),
    root,
  );
}

/** A copy of `root` with one value replaced, and its keys in their order. */
export function withValueAt(root: unknown, [key, ...rest]: JsonPath, value: unknown): unknown {
  if (key === undefined) return value;
  const inner = withValueAt(valueAt(root, [key]), rest, value);
  return Array.isArray(root) ? asArray(root).with(Number(key), inner) : { ...asObject(root), [key]: inner };
}
