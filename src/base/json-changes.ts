// Writes a changed value over the JSON that it was parsed from, so that all else keeps its bytes: a number too large
// for a double, the order of keys, escapes and invalid UTF-8.
import { JsonBytes } from "./json-spans.ts";
import { isObject, valueAt, type JsonPath } from "./json.ts";

const entryKind = (entry: unknown): string =>
  JSON.stringify([valueAt(entry, ["type"]), valueAt(entry, ["call_id"])]);

/** For each entry of `now`, the index of one like it in `was`, in order. Undefined if the list has gained any. */
function matchEntries(was: readonly unknown[], now: readonly unknown[]): number[] | undefined {
  if (was.length === now.length) return [...was.keys()];
  let at = 0;
  const sources = now.map((entry) => {
    while (at < was.length && entryKind(was[at]) !== entryKind(entry)) at++;
    return at++;
  });
  return at <= was.length ? sources : undefined;
}

function writeChanges(json: JsonBytes, path: JsonPath, was: unknown, now: unknown): void {
  if (was === now) return;
  if (Array.isArray(was) && Array.isArray(now)) {
    const sources = matchEntries(was, now);
    if (!sources) return json.replace(path, JSON.stringify(now));
    const kept = new Set(sources);
    for (const i of was.keys()) if (!kept.has(i)) json.remove([...path, i]);
    for (const [i, source] of sources.entries()) writeChanges(json, [...path, source], was[source], now[i]);
  } else if (isObject(was) && isObject(now)) {
    const old = Object.keys(was);
    const has = (key: string): boolean => Object.hasOwn(now, key) && now[key] !== undefined;
    const added = Object.keys(now).filter((key) => has(key) && !Object.hasOwn(was, key));
    if (added.length > 0 && !old.some(has)) return json.replace(path, JSON.stringify(now));
    for (const key of added) json.set([...path, key], JSON.stringify(now[key]));
    for (const key of old) {
      if (has(key)) writeChanges(json, [...path, key], was[key], now[key]);
      else json.remove([...path, key]);
    }
  } else json.replace(path, JSON.stringify(now));
}

/** `raw` is valid JSON as Latin-1, as in json-spans.ts. The result is too, and parses to `value`. */
export function withChanges(raw: string, value: unknown): string {
  const json = new JsonBytes(raw);
  writeChanges(json, [], JSON.parse(Buffer.from(raw, "latin1").toString()), value);
  return json.edited();
}
