// Runs Claude Code's plugin commands.
//
// One that changes something rewrites all of settings.json: it reorders keys, changes line ends and drops values that
// it finds invalid. So the text from before is held in memory and written again, with only the plugin's own two keys
// spliced in or out. No copy of the file, which can hold secrets, is stored.
import { isDeepStrictEqual } from "node:util";
import { unlessFault } from "../../../base/errors.ts";
import { asArray, asObject, isObject, type JsonObject } from "../../../base/json.ts";
import { readIntactChanges, withSettingsLock } from "../../../store/journals/settings-changes.ts";
import { askProgram, askForJson } from "../../../system/programs.ts";
import { findNode, withEntry, withSource } from "../../setup/json-splices.ts";
import { PLUGIN_NAME } from "../../setup/program-folder.ts";
import { CLAUDE_CODE } from "../launch.ts";
import { userSettingsFile } from "../locate.ts";
import { PLUGIN_ID } from "./plugin-folder.ts";
import { readSetting, SettingsDraft } from "./settings-edits.ts";

const ENABLED_KEYS = ["enabledPlugins", PLUGIN_ID];
const OWN_KEYS = [ENABLED_KEYS, ["extraKnownMarketplaces", PLUGIN_NAME]];

const list = (...args: string[]): (JsonObject | undefined)[] =>
  asArray(askForJson(CLAUDE_CODE, ["plugin", ...args, "list", "--json"])).map(asObject);
export const findMarketplace = (): JsonObject | undefined =>
  list("marketplace").find((entry) => entry?.name === PLUGIN_NAME);
export const findPlugin = (): JsonObject | undefined => list().find((entry) => entry?.id === PLUGIN_ID);

export const isPluginEnabled = (): boolean => findPlugin()?.enabled === true;

/** The user has disabled the plugin in the client, and installing again leaves it so. */
export const isPluginTurnedOff = (): boolean =>
  unlessFault(() => readSetting(userSettingsFile(), ENABLED_KEYS)) === false;

/**
 * Whether `after` has nothing that `before` lacks. The client drops values, turns numbers into strings, and writes the
 * permission mode "manual" by its other name.
 */
function addsNothing(before: unknown, after: unknown): boolean {
  if (Array.isArray(after))
    return Array.isArray(before) && after.every((item) => before.some((each) => addsNothing(each, item)));
  if (isObject(after))
    return Object.entries(after).every(([key, value]) => addsNothing(asObject(before)?.[key], value));
  if (before === "manual" && after === "default") return true;
  return before === after || JSON.stringify(before) === after;
}

/** Keeps what another program has set while the command ran. */
function keepOthersChanges(draft: SettingsDraft, keys: readonly string[], value: unknown): void {
  if (OWN_KEYS.some((own) => isDeepStrictEqual(own, keys))) return;
  const before = draft.read(keys);
  if (addsNothing(before, value)) return;
  const source = JSON.stringify(value);
  if (isObject(before) && isObject(value))
    for (const [key, inner] of Object.entries(value)) keepOthersChanges(draft, [...keys, key], inner);
  else if (findNode(draft.text, keys)) draft.text = withSource(draft.text, keys, source);
  else
    draft.text = withEntry(draft.text, keys.slice(0, -1), `${JSON.stringify(keys.at(-1))}: ${source}`).text;
}

/** Gives one of the plugin's keys the value that the client gave it. False if something is in its way. */
function copyOwnKey(draft: SettingsDraft, keys: readonly string[], value: unknown): boolean {
  if (isDeepStrictEqual(draft.read(keys), value)) return true;
  const recorded = draft.changes.filter(
    (change) => change.file === draft.file && isDeepStrictEqual(change.keys, keys),
  );
  // The key is lagan's whatever it holds now. With no record, the client made the object around it.
  if (draft.read(keys) !== undefined) draft.remove(keys, recorded.at(-1)?.foundDepth ?? 0);
  draft.changes = draft.changes.filter((change) => !recorded.includes(change));
  return value === undefined || draft.add("install", { keys, value });
}

export function runPluginCommand(home: string, ...args: string[]): void {
  withSettingsLock(home, () => {
    const file = userSettingsFile();
    const recorded = unlessFault(() => readIntactChanges(home));
    // The client says what is wrong with a file that cannot be parsed.
    const draft = unlessFault(() => new SettingsDraft(file, recorded ?? []));
    try {
      askProgram(CLAUDE_CODE, ["plugin", ...args]);
    } finally {
      const after = unlessFault(() => readSetting(file, []));
      if (draft && after && OWN_KEYS.every((keys) => copyOwnKey(draft, keys, readSetting(file, keys)))) {
        keepOthersChanges(draft, [], after);
        // A damaged record is not written over, so that an undo can still tell the user of it.
        if (recorded) draft.save(home);
        else draft.write();
      }
    }
  });
}
