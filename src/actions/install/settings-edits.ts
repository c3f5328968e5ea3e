// Adds to Claude Code's settings, and takes just those additions back. The rest of the file stays byte for byte.
import { isUtf8 } from "node:buffer";
import fs from "node:fs";
import path from "node:path";
import { applyEdits, findNodeAtLocation, modify, parseTree, type Node } from "jsonc-parser";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { asArray, asObject, valueAt } from "../../base/json.ts";
import {
  readChanges,
  writeChanges,
  type Change,
  type Setting,
} from "../../store/journals/settings-changes.ts";
import { replaceFile } from "../../system/drafts.ts";
import { attempt, readWhole, realPath, removeFile } from "../../system/files.ts";
import { parseHandEdited } from "../../system/hand-edited.ts";

const EMPTY = "{}\n";

const parsed = (file: string, text: string): unknown => parseHandEdited(file, Buffer.from(text)).value;

/** Throws for a file that lagan cannot parse, which is then left alone. */
function textOf(file: string): string {
  const bytes = fs.existsSync(file) ? readWhole(file) : Buffer.from(EMPTY);
  if (!isUtf8(bytes) || !asObject(parsed(file, bytes.toString())) || !bytes.includes("{"))
    throw new LaganError(`${file} is not a JSON object in UTF-8, so lagan leaves it alone.`);
  return bytes.toString();
}

export const settingIn = (file: string, keys: readonly string[]): unknown =>
  valueAt(parsed(file, textOf(file)), keys);

/** Follows a link, and keeps the file's permissions. */
export function writeSettings(file: string, text: string): void {
  const mode = fs.statSync(file, { throwIfNoEntry: false })?.mode;
  attempt(`write ${file}`, () => fs.mkdirSync(path.dirname(file), { recursive: true }));
  replaceFile(realPath(file), text);
  if (mode !== undefined) attempt(`write ${file}`, () => fs.chmodSync(file, mode));
}

const nodeAt = (text: string, keys: readonly string[]): Node | undefined =>
  findNodeAtLocation(parseTree(text.replace(/^\ufeff/, " "), [], { allowTrailingComma: true })!, [...keys]);

const spliced = (text: string, at: number, length: number, inserted: string): string =>
  text.slice(0, at) + inserted + text.slice(at + length);

function swapped(text: string, keys: readonly string[], value: unknown): string {
  const { offset, length } = nodeAt(text, keys)!;
  return spliced(text, offset, length, JSON.stringify(value));
}

/** The setting's path in the file, if the file has it. */
function placeOf(
  file: string,
  text: string,
  { keys, value, inList }: Setting,
): (string | number)[] | undefined {
  const found = valueAt(parsed(file, text), keys);
  const index = (inList ? asArray(found) : [found]).findIndex(
    (each) => JSON.stringify(each) === JSON.stringify(value),
  );
  return index < 0 ? undefined : [...keys, ...(inList ? [index] : [])];
}

/** It goes at the start of the innermost object or list that exists. Undefined if something else is in its way. */
function added(
  text: string,
  { keys, value, inList, replaces }: Setting,
): { text: string; inserted: string } | undefined {
  let depth = 0;
  while (depth < keys.length && nodeAt(text, keys.slice(0, depth + 1))) depth++;
  const [parent, exists] = [nodeAt(text, keys.slice(0, depth))!, depth === keys.length];
  if (exists && replaces !== undefined && parent.value === replaces)
    return { text: swapped(text, keys, value), inserted: "" };
  if (exists ? !inList || parent.type !== "array" : parent.type !== "object") return undefined;
  const nested = keys
    .slice(depth + 1)
    .reduceRight((inner, key) => ({ [key]: inner }), inList ? [value] : value);
  const entry = exists ? JSON.stringify(value) : `${JSON.stringify(keys[depth])}: ${JSON.stringify(nested)}`;
  const lead = (text.includes("\r\n") ? "\r\n" : "\n") + "  ".repeat(depth + 1);
  const inserted = lead + entry + (parent.children?.length ? "," : "");
  return { text: spliced(text, parent.offset + 1, 0, inserted), inserted };
}

/** Returns those that it added. */
export function addSettings(
  home: string,
  by: Change["by"],
  file: string,
  settings: readonly Setting[],
): Setting[] {
  const changes: Change[] = [];
  let text = textOf(file);
  for (const setting of settings) {
    const found = placeOf(file, text, setting) ? undefined : added(text, setting);
    if (!found) continue;
    text = found.text;
    changes.push({
      ...setting,
      by,
      at: Date.now(),
      file,
      inserted: found.inserted,
      created: !fs.existsSync(file),
    });
  }
  if (changes.length === 0) return [];
  // The record comes first, so that a crash leaves nothing that cannot be undone.
  writeChanges(home, [...readChanges(home), ...changes]);
  writeSettings(file, text);
  return changes;
}

const strayCommas = (text: string): number => text.match(/[{[,]\s*,|,\s*[}\]]/g)?.length ?? 0;

function without(text: string, change: Change): string {
  const { file, keys, inserted, replaces } = change;
  const place = placeOf(file, text, change);
  if (!place) return text;
  if (inserted === "") return swapped(text, keys, replaces);
  // Taking out the very text is exact, unless the user's own edits have moved a comma or added a key inside it.
  const exact = text.replace(inserted, "");
  if (unlessFault(() => !placeOf(file, exact, change) && strayCommas(exact) <= strayCommas(text)))
    return exact;
  let rest = applyEdits(text, modify(text, place, undefined, {}));
  // The objects that were made for it go too, once they are empty.
  for (
    let depth = place.length - 1;
    depth > 0 && inserted.includes(`${JSON.stringify(keys[depth - 1])}:`);
    depth--
  )
    rest = withoutIfEmpty(rest, keys.slice(0, depth));
  return rest;
}

function withoutIfEmpty(text: string, keys: readonly string[]): string {
  return nodeAt(text, keys)?.children?.length === 0
    ? applyEdits(text, modify(text, [...keys], undefined, {}))
    : text;
}

/** Removes those of these top-level keys that hold nothing. */
export function removeEmptySettings(file: string, names: readonly string[]): void {
  const before = textOf(file);
  const text = names.reduce((rest, name) => withoutIfEmpty(rest, [name]), before);
  if (text !== before) writeSettings(file, text);
}

/** Takes back what `by` added, or everything. A value that the user has changed since is theirs, and stays. */
export function undoSettings(home: string, by?: Change["by"]): Setting[] {
  const all = readChanges(home);
  const own = all.filter((change) => by === undefined || change.by === by);
  for (const file of new Set(own.map((change) => change.file))) {
    if (!fs.existsSync(file)) continue;
    const [before, changes] = [textOf(file), own.filter((change) => change.file === file)];
    const text = changes.reduceRight(without, before);
    if (text === EMPTY && all.some((change) => change.file === file && change.created)) removeFile(file);
    else if (text !== before) writeSettings(file, text);
  }
  if (own.length > 0)
    writeChanges(
      home,
      all.filter((change) => !own.includes(change)),
    );
  return own;
}
