// Adds to Claude Code's settings, and takes just those additions back. The rest of the file stays byte for byte.
import fs from "node:fs";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import { unlessFault } from "../../../base/errors.ts";
import { asArray, asString, type JsonPath } from "../../../base/json.ts";
import { PLUGIN_DIRS } from "./diet-setup.ts";
import {
  readIntactChanges,
  withSettingsLock,
  writeChanges,
  type Change,
  type Setting,
} from "../../../store/journals/settings-changes.ts";
import { removeFile } from "../../../system/files.ts";
import { nodeAt, sourceAt, withEntry, withoutEntry, withSourceAt } from "../../setup/json-splices.ts";
import { EMPTY, readJsonText, readText, valueIn, writeSettings } from "../../setup/settings-file.ts";

export const settingIn = (file: string, keys: readonly string[]): unknown =>
  valueIn(file, readJsonText(file), keys);

/** The setting's path in the file, if the file has it. */
function placeOf(file: string, text: string, { keys, value, inList }: Setting): JsonPath | undefined {
  const found = valueIn(file, text, keys);
  const index = (inList ? asArray(found) : [found]).findIndex((each) => isDeepStrictEqual(each, value));
  return index < 0 ? undefined : [...keys, ...(inList ? [index] : [])];
}

/** How many of a change's keys lead to objects and lists of the user's. lagan made the deeper ones. */
function foundDepthOf({ foundDepth, keys, inserted }: Change): number {
  const first = keys.findIndex((key) => inserted.trimStart().startsWith(`${JSON.stringify(key)}:`));
  return foundDepth ?? (first < 0 ? keys.length : first);
}

/** It goes at the start of the innermost object or list that exists. Undefined if something else is in its way. */
function added(
  file: string,
  text: string,
  { keys, value, inList, replaces }: Setting,
): ({ text: string } & Pick<Change, "inserted" | "foundDepth" | "replacedText">) | undefined {
  let depth = 0;
  while (depth < keys.length && nodeAt(text, keys.slice(0, depth + 1))) depth++;
  const place = keys.slice(0, depth);
  const exists = depth === keys.length;
  if (exists && replaces !== undefined && isDeepStrictEqual(valueIn(file, text, keys), replaces))
    return {
      text: withSourceAt(text, keys, JSON.stringify(value)),
      inserted: "",
      replacedText: sourceAt(text, keys),
    };
  const { type } = nodeAt(text, place)!;
  if (exists ? !inList || type !== "array" : type !== "object") return undefined;
  const nested = keys
    .slice(depth + 1)
    .reduceRight((inner, key) => ({ [key]: inner }), inList ? [value] : value);
  const entry = exists ? JSON.stringify(value) : `${JSON.stringify(keys[depth])}: ${JSON.stringify(nested)}`;
  return { ...withEntry(text, place, entry), foundDepth: depth };
}

/** A settings file and the record of lagan's changes to it, edited in memory. Hold the settings lock until `save`. */
export class SettingsDraft {
  readonly file: string;
  text: string;
  /** Of every file, oldest first. */
  changes: readonly Change[];
  readonly #recorded: readonly Change[];
  /** What the file was before lagan wrote in it. */
  readonly #origin: Pick<Change, "created" | "wasBlank">;

  constructor(file: string, recorded: readonly Change[]) {
    this.file = file;
    this.text = readJsonText(file);
    this.changes = recorded;
    this.#recorded = recorded;
    const own = recorded.filter((change) => change.file === file);
    const isBlank = fs.existsSync(file) && readText(file).trim() === "";
    this.#origin = {
      created: !fs.existsSync(file) || (!isBlank && own.some(({ created }) => created)),
      ...(isBlank || own.some(({ wasBlank }) => wasBlank) ? { wasBlank: true } : {}),
    };
  }

  valueAt(keys: readonly string[]): unknown {
    return valueIn(this.file, this.text, keys);
  }

  /** False if the file has it already, or has something else in its place. */
  add(by: Change["by"], setting: Setting): boolean {
    const { file } = this;
    const found = placeOf(file, this.text, setting) ? undefined : added(file, this.text, setting);
    if (!found) return false;
    const { text, ...edit } = found;
    const change: Change = { ...setting, by, at: Date.now(), file, ...edit, ...this.#origin };
    // An object that an earlier change made must go with whichever of its entries is the last to go.
    const inherited = this.changes.flatMap((earlier) => {
      const depth = foundDepthOf(earlier);
      const shares = isDeepStrictEqual(earlier.keys.slice(0, depth + 1), setting.keys.slice(0, depth + 1));
      return earlier.file === file && shares ? depth : [];
    });
    this.text = text;
    this.changes = [...this.changes, { ...change, foundDepth: Math.min(foundDepthOf(change), ...inherited) }];
    return true;
  }

  /** Removes a value, and then the objects around it that are empty, down to those `foundDepth` deep. */
  remove(place: JsonPath, foundDepth: number): void {
    this.text = withoutEntry(this.text, place);
    const parent = place.slice(0, -1);
    if (parent.length > foundDepth && nodeAt(this.text, parent)?.children?.length === 0)
      this.remove(parent, foundDepth);
  }

  /** Takes one folder out of the variable that lists plugins' folders. False if it is not there. */
  removePluginFolder(folder: string, foundDepth = 1): boolean {
    const keys = ["env", PLUGIN_DIRS];
    const folders = asString(this.valueAt(keys))?.split(path.delimiter) ?? [];
    const rest = folders.filter((each) => each === "" || path.relative(each.trim(), folder) !== "");
    if (rest.length === folders.length) return false;
    if (rest.length === 0) this.remove(keys, foundDepth);
    else this.text = withSourceAt(this.text, keys, JSON.stringify(rest.join(path.delimiter)));
    return true;
  }

  /** Forgets the change. False if the file no longer has it: a value that the user has changed since is theirs. */
  takeBack(change: Change): boolean {
    this.changes = this.changes.filter((each) => each !== change);
    const { keys, value, inserted, replaces, replacedText } = change;
    const place = placeOf(this.file, this.text, change);
    if (place && inserted === "")
      this.text = withSourceAt(this.text, keys, replacedText ?? JSON.stringify(replaces));
    else if (place) this.remove(place, foundDepthOf(change));
    // lagan shares this value with the user, and its own folder is the one that it put last.
    else if (keys.includes(PLUGIN_DIRS))
      return this.removePluginFolder(String(value).split(path.delimiter).at(-1)!, foundDepthOf(change));
    return place !== undefined;
  }

  /** Writes the file alone. */
  write(): void {
    const { file } = this;
    const { created, wasBlank } = this.#origin;
    if (created && this.text.replace(/\s/g, "") === "{}") return removeFile(file);
    const isBlank = wasBlank && this.text.trimStart() === EMPTY;
    const text = isBlank ? this.text.slice(0, -EMPTY.length) : this.text;
    if (text !== readText(file)) writeSettings(file, text);
  }

  /** Writes the file and the record. A crash in between leaves nothing that cannot be undone. */
  save(home: string): void {
    const fresh = this.changes.filter((change) => !this.#recorded.includes(change));
    if (fresh.length > 0) writeChanges(home, [...this.#recorded, ...fresh]);
    try {
      this.write();
    } catch (error) {
      if (fresh.length > 0) unlessFault(() => writeChanges(home, this.#recorded));
      throw error;
    }
    if (this.changes.length < this.#recorded.length + fresh.length) writeChanges(home, this.changes);
  }
}

/** Returns those that it added. */
export function addSettings(
  home: string,
  by: Change["by"],
  file: string,
  settings: readonly Setting[],
): Setting[] {
  return withSettingsLock(home, () => {
    const draft = new SettingsDraft(file, readIntactChanges(home));
    const made = settings.filter((setting) => draft.add(by, setting));
    if (made.length > 0) draft.save(home);
    return made;
  });
}

/** Takes back what `by` added, or everything. Returns only what the files still had. */
export function undoSettings(home: string, by?: Change["by"]): Setting[] {
  if (!fs.existsSync(home)) return [];
  const isChosen = (change: Change): boolean => by === undefined || change.by === by;
  return withSettingsLock(home, () => {
    const files = new Set(readIntactChanges(home).flatMap((change) => (isChosen(change) ? change.file : [])));
    return [...files].flatMap((file) => {
      const draft = new SettingsDraft(file, readIntactChanges(home));
      const own = draft.changes.filter((change) => change.file === file && isChosen(change));
      const undone = own.toReversed().filter((change) => draft.takeBack(change));
      draft.save(home);
      return undone.toReversed();
    });
  });
}
