// Adds to Claude Code's settings, and later takes just those additions back. The rest of the file stays byte for byte,
// with its comments and layout, and no copy of it is kept, since it can hold secrets.
//
// A `ClientSetting` is a value and the keys that lead to it. Adding one splices it into the file's text, and records a `SettingChange`
// in lagan's folder. Say the file is `{"model": "opus"}`, and `Agent(critic)` is added to the list `permissions.deny`:
//
//   {
//     "permissions": {"deny":["Agent(critic)"]},"model": "opus"}
//
// The change's `foundDepth` is 0, as none of its keys was there before: lagan made both `permissions` and `deny`. To take
// the change back, it looks for the value under those keys, wherever the user has moved them, and removes it. It then
// removes each object or list that it made, if that is now empty. A value that the user has changed since is theirs,
// and stays. A file that lagan made, or found blank, ends up missing or blank again.
import fs from "node:fs";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import { unlessFault } from "../../../base/errors.ts";
import { asArray, asString, type JsonPath } from "../../../base/json.ts";
import {
  readIntactChanges,
  withSettingsLock,
  writeChanges,
  type SettingChange,
  type ClientSetting,
} from "../../../store/journals/settings-changes.ts";
import { removeFile } from "../../../system/files.ts";
import { findNode, readSource, withEntry, withoutEntry, withSource } from "../../setup/json-splices.ts";
import { EMPTY, parseValue, readJsonText, readText, writeSettings } from "../../setup/settings-file.ts";
import { PLUGIN_DIRS, PLUGIN_DIRS_KEYS } from "./diet-setup.ts";

export const readSetting = (file: string, keys: readonly string[]): unknown =>
  parseValue(file, readJsonText(file), keys);

/** The file's new text, and what a `SettingChange` needs to know of the edit. */
type SettingsSplice = { text: string } & Pick<SettingChange, "inserted" | "foundDepth" | "replacedText">;

/** A settings file and the record of lagan's changes to it, edited in memory. Hold the settings lock until `save`. */
export class SettingsDraft {
  readonly file: string;
  text: string;
  /** The record as it will be: the changes to every file, oldest first. */
  changes: readonly SettingChange[];
  /** The record as it was read. */
  readonly #recorded: readonly SettingChange[];
  /** Whether the file was missing or blank before lagan's first change to it. */
  readonly #origin: Pick<SettingChange, "created" | "wasBlank">;

  constructor(file: string, recorded: readonly SettingChange[]) {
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

  read(keys: readonly string[]): unknown {
    return parseValue(this.file, this.text, keys);
  }

  /** The path of the setting's value, with its index if it is in a list. Undefined if the file does not have it. */
  #find({ keys, value, inList }: ClientSetting): JsonPath | undefined {
    const found = this.read(keys);
    const index = (inList ? asArray(found) : [found]).findIndex((each) => isDeepStrictEqual(each, value));
    return index < 0 ? undefined : [...keys, ...(inList ? [index] : [])];
  }

  /** Puts it first in the innermost object or list that exists. Undefined if something else is in its way. */
  #insert({ keys, value, inList, replaces }: ClientSetting): SettingsSplice | undefined {
    const { text } = this;
    let depth = 0;
    while (depth < keys.length && findNode(text, keys.slice(0, depth + 1))) depth++;
    const place = keys.slice(0, depth);
    const exists = depth === keys.length;
    const json = JSON.stringify(value);
    if (exists && replaces !== undefined && isDeepStrictEqual(this.read(keys), replaces))
      return {
        text: withSource(text, keys, json),
        inserted: "",
        foundDepth: depth,
        replacedText: readSource(text, keys),
      };
    const { type } = findNode(text, place)!;
    const hasRoom = exists ? inList && type === "array" : type === "object";
    if (!hasRoom) return undefined;
    const nested = keys
      .slice(depth + 1)
      .reduceRight((inner, key) => ({ [key]: inner }), inList ? [value] : value);
    const entry = exists ? json : `${JSON.stringify(keys[depth])}: ${JSON.stringify(nested)}`;
    return { ...withEntry(text, place, entry), foundDepth: depth };
  }

  /** False if the file has it already, or has something else in its place. */
  add(by: SettingChange["by"], setting: ClientSetting): boolean {
    const { file } = this;
    const splice = !this.#find(setting) && this.#insert(setting);
    if (!splice) return false;
    const { text, ...edit } = splice;
    const change: SettingChange = { ...setting, by, at: Date.now(), file, ...edit, ...this.#origin };
    // An object that an earlier change made is not the user's. It must go with the last of its entries to go.
    const madeFrom = this.changes.flatMap((earlier) => {
      const depth = earlier.foundDepth;
      const shares = isDeepStrictEqual(earlier.keys.slice(0, depth + 1), setting.keys.slice(0, depth + 1));
      return earlier.file === file && shares ? depth : [];
    });
    this.text = text;
    this.changes = [...this.changes, { ...change, foundDepth: Math.min(change.foundDepth, ...madeFrom) }];
    return true;
  }

  /** Removes a value, and then each object or list around it that is left empty, except the outer `foundDepth`. */
  remove(place: JsonPath, foundDepth: number): void {
    this.text = withoutEntry(this.text, place);
    const parent = place.slice(0, -1);
    if (parent.length > foundDepth && findNode(this.text, parent)?.children?.length === 0)
      this.remove(parent, foundDepth);
  }

  /** Takes one folder out of the variable that lists plugins' folders. False if it is not there. */
  removePluginFolder(folder: string, foundDepth = 1): boolean {
    const keys = PLUGIN_DIRS_KEYS;
    const folders = asString(this.read(keys))?.split(path.delimiter) ?? [];
    const rest = folders.filter((each) => each === "" || path.relative(each.trim(), folder) !== "");
    if (rest.length === folders.length) return false;
    if (rest.length === 0) this.remove(keys, foundDepth);
    else this.text = withSource(this.text, keys, JSON.stringify(rest.join(path.delimiter)));
    return true;
  }

  /** Forgets the change. False if the file no longer has it: a value that the user has changed since is theirs. */
  takeBack(change: SettingChange): boolean {
    this.changes = this.changes.filter((each) => each !== change);
    const { keys, value, inserted, foundDepth, replaces, replacedText } = change;
    const place = this.#find(change);
    // Nothing was inserted if it replaced a value, which then comes back.
    if (place && inserted === "")
      this.text = withSource(this.text, keys, replacedText ?? JSON.stringify(replaces));
    else if (place) this.remove(place, foundDepth);
    // The user has added to the list of plugins' folders. lagan's own is the last of those that it wrote.
    else if (keys.includes(PLUGIN_DIRS))
      return this.removePluginFolder(String(value).split(path.delimiter).at(-1)!, foundDepth);
    return place !== undefined;
  }

  /** Writes the file, and not the record. */
  write(): void {
    const { file } = this;
    const { created, wasBlank } = this.#origin;
    if (created && this.text.replace(/\s/g, "") === "{}") return removeFile(file);
    const isBlank = wasBlank && this.text.trimStart() === EMPTY;
    const text = isBlank ? this.text.slice(0, -EMPTY.length) : this.text;
    if (text !== readText(file)) writeSettings(file, text);
  }

  /**
   * Writes the file and the record. New changes are recorded before the file is written, and those taken back are
   * forgotten after it, so that a crash leaves nothing in the file that the record lacks.
   */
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
  by: SettingChange["by"],
  file: string,
  settings: readonly ClientSetting[],
): ClientSetting[] {
  return withSettingsLock(home, () => {
    const draft = new SettingsDraft(file, readIntactChanges(home));
    const made = settings.filter((setting) => draft.add(by, setting));
    if (made.length > 0) draft.save(home);
    return made;
  });
}

/** Takes back what `by` added, or everything. Returns only what the files still had. */
export function undoSettings(home: string, by?: SettingChange["by"]): ClientSetting[] {
  if (!fs.existsSync(home)) return [];
  const isChosen = (change: SettingChange): boolean => by === undefined || change.by === by;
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
