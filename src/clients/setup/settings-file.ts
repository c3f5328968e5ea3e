// Reads and writes a client's settings file.
import { isUtf8 } from "node:buffer";
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { asObject, valueAt, type JsonPath } from "../../base/json.ts";
import { replaceFile } from "../../system/drafts.ts";
import { attempt, readWhole, realPath } from "../../system/files.ts";
import { parseHandEdited } from "../../system/hand-edited.ts";

/** What a missing or blank JSON file is read as. It follows any spaces that the file has, so that they can be put back. */
export const EMPTY = "{}\n";

/** Empty for a file that is not there. */
export function readText(file: string): string {
  const bytes = fs.existsSync(file) ? readWhole(file) : Buffer.alloc(0);
  if (!isUtf8(bytes)) throw new LaganError(`${file} is not UTF-8, so lagan leaves it alone.`);
  return bytes.toString();
}

/** The clone has ordinary prototypes, which the parser's objects lack and a deep comparison looks at. */
export const parseValue = (file: string, text: string, place: JsonPath): unknown =>
  structuredClone(valueAt(parseHandEdited(file, Buffer.from(text)).value, place));

/** Throws for a file that lagan cannot parse, which is then left alone. */
export function readJsonText(file: string): string {
  const text = readText(file);
  if (text.trim() === "") return text + EMPTY;
  if (!asObject(parseValue(file, text, [])) || !text.includes("{"))
    throw new LaganError(`${file} is not a JSON object, so lagan leaves it alone.`);
  return text;
}

/** Follows a link, and keeps the file's permissions. */
export function writeSettings(file: string, text: string): void {
  const mode = fs.statSync(file, { throwIfNoEntry: false })?.mode;
  attempt(`write ${file}`, () => fs.mkdirSync(path.dirname(file), { recursive: true }));
  replaceFile(realPath(file), text);
  if (mode !== undefined) attempt(`write ${file}`, () => fs.chmodSync(file, mode));
}

/** Tells what lagan wrote from the user's own. */
export const MARK = 'Added by "lagan install"';
/** Follows the mark if lagan also made the folder or the file that holds it. */
export const MADE = ", with what holds it";
