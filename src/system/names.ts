// Checks names that become file names.
import { LaganError } from "../base/errors.ts";
import { headline, inert } from "../base/text.ts";

const MAX_NAME_BYTES = 100;
const RESERVED = /^(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[0-9¹²³]) *(?:\.|$)/i;

/** Why a text cannot be a file's name on every system; undefined if it can. */
export function whyUnportable(name: string): string | undefined {
  if (name.trim() === "") return "it is empty";
  if (/[/\\]/.test(name)) return "it has a path separator";
  if (/[<>:"|?*]/.test(name) || inert(name) !== name) return 'it has a control character or one of <>:"|?*';
  if (RESERVED.test(name)) return "Windows reserves it";
  return /[. ]$/.test(name) ? "it ends in a dot or a space" : undefined;
}

/** A name that the user gave a snapshot, a branch or a tag. */
export function checkedName(typed: string, what: string): string {
  const name = typed.normalize();
  let why = whyUnportable(name);
  if (/^[-. ]/.test(name)) why ??= "it starts with a dash, a dot or a space";
  if (Buffer.byteLength(name) > MAX_NAME_BYTES) why ??= `it is longer than ${MAX_NAME_BYTES} bytes`;
  if (why) throw new LaganError(`"${headline(typed, 40)}" cannot name a ${what}: ${why}.`, "usage");
  return name;
}

/** Some file systems take no notice of case, so no name does. */
export const nameKey = (name: string): string => name.normalize().toLowerCase();
