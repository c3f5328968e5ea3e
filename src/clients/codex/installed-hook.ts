// Adds the guard's hook to the text of Codex's config.toml, and takes it out again.
// If the user also has a hooks.json, Codex loads both files, and warns of that.
import { unlessFault } from "../../base/errors.ts";
import { asArray, valueAt } from "../../base/json.ts";
import { parseToml, parseTomlTree } from "./config.ts";
import { HOOK_SETTING, isGuardHook } from "./hook.ts";
import { widenToLines, withLinesAdded } from "./toml-lines.ts";

const findHookIndex = (file: string, text: string): number =>
  asArray(valueAt(parseToml(file, text), ["hooks", "PreToolUse"])).findIndex(isGuardHook);

export const hasHook = (file: string, text: string): boolean => findHookIndex(file, text) >= 0;

/**
 * It goes last, since Codex keeps the user's trust in a hook by that hook's place in the list. TOML cannot add a
 * table to a list that is written inline, so such a text stays as it is.
 */
export function withHook(file: string, text: string): string {
  if (hasHook(file, text)) return text;
  const longer = withLinesAdded(text, "[[hooks.PreToolUse]]", HOOK_SETTING);
  return unlessFault(() => hasHook(file, longer)) ? longer : text;
}

/** Codex's own commands may have spread the entry over several tables. */
export function withoutHook(file: string, text: string): string {
  const keys = ["hooks", "PreToolUse", findHookIndex(file, text)];
  const tables = parseTomlTree(file, text).body[0].body.filter(
    (node) => node.type === "TOMLTable" && keys.every((key, i) => node.resolvedKey[i] === key),
  );
  return tables.reduceRight((rest, { range }) => {
    const [from, to] = widenToLines(rest, range, true);
    return rest.slice(0, from) + rest.slice(to);
  }, text);
}
