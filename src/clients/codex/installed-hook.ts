// Adds the guard's hook to the text of Codex's config.toml, and takes it out again.
import { recovering } from "../../base/errors.ts";
import { asArray, valueAt } from "../../base/json.ts";
import { parseToml, parseTomlTree } from "./config.ts";
import { HOOK_SETTING, isGuardHook } from "./hook.ts";

const placeIn = (file: string, text: string): number =>
  asArray(valueAt(parseToml(file, text), ["hooks", "PreToolUse"])).findIndex(isGuardHook);

export const hasHook = (file: string, text: string): boolean => placeIn(file, text) >= 0;

/**
 * It goes last, since Codex keeps the user's trust in a hook by that hook's place in the list. TOML cannot add a
 * table to a list that is written inline, so such a text stays as it is.
 */
export function withHook(file: string, text: string): string {
  if (hasHook(file, text)) return text;
  const longer =
    text + ["", "[[hooks.PreToolUse]]", HOOK_SETTING, ""].join(text.includes("\r\n") ? "\r\n" : "\n");
  return recovering(
    () => (hasHook(file, longer) ? longer : text),
    () => text,
  );
}

/** Codex's own commands may have spread the entry over several tables. */
export function withoutHook(file: string, text: string): string {
  const keys = ["hooks", "PreToolUse", placeIn(file, text)];
  const tables = parseTomlTree(file, text).body[0].body.filter(
    (node) => node.type === "TOMLTable" && keys.every((key, i) => node.resolvedKey[i] === key),
  );
  return tables.reduceRight((rest, { range: [from, to] }) => {
    const before = rest.slice(0, from);
    const after = rest.slice(to).replace(/^[ \t]*\r?\n/, "");
    // The line break that `withHook` put first goes too, unless it alone keeps two of the user's lines apart.
    const isSpare = /(?:^\ufeff?|\n)\r?\n$/.test(before) || /^(?:\r?\n|$)/.test(after);
    return (isSpare ? before.replace(/\r?\n$/, "") : before) + after;
  }, text);
}
