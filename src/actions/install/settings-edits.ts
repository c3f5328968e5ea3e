// Adds keys to Claude Code's settings, and takes just those back. An addition only inserts text, so the rest of
// the file stays byte for byte. The record holds what was inserted and nothing else, since settings can hold keys.
import { isUtf8 } from "node:buffer";
import fs from "node:fs";
import path from "node:path";
import { applyEdits, findNodeAtLocation, modify, parseTree } from "jsonc-parser";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { asObject, valueAt } from "../../base/json.ts";
import { clientFolders } from "../../clients/claude-code/locate.ts";
import { defineFormat } from "../../store/formats/format.ts";
import { readSealedJson, writeSealedJson } from "../../store/formats/sealed.ts";
import { settingsChangesFile } from "../../store/home.ts";
import { replaceFile } from "../../system/drafts.ts";
import { attempt, readWhole, realPath, removeFile } from "../../system/files.ts";
import { parseHandEdited } from "../../system/hand-edited.ts";

export interface Setting {
  readonly keys: readonly string[];
  readonly value: unknown;
}

interface Change extends Setting {
  readonly by: "install" | "diet";
  readonly file: string;
  readonly inserted: string;
  /** The file did not exist before. */
  readonly created: boolean;
}

const FORMAT = defineFormat<unknown>({ name: "lagan-settings-changes", version: 1 });
const EMPTY = "{}\n";

export const userSettingsFile = (): string => path.join(clientFolders()[0]!, "settings.json");

export const readChanges = (home: string): Change[] =>
  (readSealedJson(settingsChangesFile(home), FORMAT) ?? []) as Change[];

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
function write(file: string, text: string): void {
  const mode = fs.statSync(file, { throwIfNoEntry: false })?.mode;
  attempt(`write ${file}`, () => fs.mkdirSync(path.dirname(file), { recursive: true }));
  replaceFile(realPath(file), text);
  if (mode !== undefined) attempt(`write ${file}`, () => fs.chmodSync(file, mode));
}

/** At the start of the innermost object that exists. Undefined if the key is taken, or something else is in its way. */
function insertionOf(text: string, { keys, value }: Setting): { at: number; inserted: string } | undefined {
  const tree = parseTree(text.replace(/^\ufeff/, " "), [], { allowTrailingComma: true })!;
  let depth = 0;
  while (depth < keys.length && findNodeAtLocation(tree, keys.slice(0, depth + 1))) depth++;
  const parent = findNodeAtLocation(tree, keys.slice(0, depth))!;
  if (depth === keys.length || parent.type !== "object") return undefined;
  const nested = keys.slice(depth + 1).reduceRight((inner, key) => ({ [key]: inner }), value);
  const lead = (text.includes("\r\n") ? "\r\n" : "\n") + "  ".repeat(depth + 1);
  const entry = `${JSON.stringify(keys[depth])}: ${JSON.stringify(nested)}`;
  return { at: parent.offset + 1, inserted: lead + entry + (parent.children?.length ? "," : "") };
}

/** Never replaces a value. Returns those that it added. */
export function addSettings(
  home: string,
  by: Change["by"],
  file: string,
  settings: readonly Setting[],
): Setting[] {
  const changes: Change[] = [];
  let text = textOf(file);
  for (const setting of settings) {
    const found = insertionOf(text, setting);
    if (!found) continue;
    text = text.slice(0, found.at) + found.inserted + text.slice(found.at);
    changes.push({ ...setting, by, file, inserted: found.inserted, created: !fs.existsSync(file) });
  }
  if (changes.length === 0) return [];
  // The record comes first, so that a crash leaves nothing that cannot be undone.
  writeSealedJson(settingsChangesFile(home), FORMAT, [...readChanges(home), ...changes]);
  write(file, text);
  return changes;
}

function without(text: string, { file, keys, value, inserted }: Change): string {
  const isOurs = (candidate: string): boolean =>
    JSON.stringify(valueAt(parsed(file, candidate), keys)) === JSON.stringify(value);
  if (!isOurs(text)) return text;
  // Taking out the very text is exact, unless the user's own edits have moved a comma or added a key inside it.
  const exact = text.replace(inserted, "");
  const commas = (candidate: string): number => candidate.match(/[{,]\s*,|,\s*\}/g)?.length ?? 0;
  const isSound = unlessFault(() => !isOurs(exact) && commas(exact) <= commas(text));
  return isSound ? exact : applyEdits(text, modify(text, [...keys], undefined, {}));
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
    else if (text !== before) write(file, text);
  }
  if (own.length > 0)
    writeSealedJson(
      settingsChangesFile(home),
      FORMAT,
      all.filter((change) => !own.includes(change)),
    );
  return own;
}
