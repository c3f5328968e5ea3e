// lagan's own status line in Claude Code's settings: how it is written, and how it is known again.
import { unlessFault } from "../../../base/errors.ts";
import { asString } from "../../../base/json.ts";
import { defaultHome } from "../../../store/home.ts";
import { programWord, shellWord } from "../../../system/shell-words.ts";
import type { StatusLine } from "../../setup/installer.ts";
import { lastingProgram, type PluginSource } from "../../setup/program-folder.ts";
import { userSettingsFile } from "../locate.ts";
import { addSettings, readSetting } from "./settings-edits.ts";

const KEYS = ["statusLine", "command"];
/** As `shellWord` or `programWord` writes one. */
const WORD = String.raw`(?:[A-Za-z]:/|//)?(?:'[^']*'(?:\\''[^']*')*|"[^"]*"|[\w@+:,./-]+)`;
const COMMAND = new RegExp(`^(${WORD}) (${WORD}) statusline(?: --home ${WORD})?$`);
const PROGRAM_COPY = /\/program\/\d[\w.+-]*-[0-9a-f]{12}\/lagan\.js$/;

const unquoted = (word: string): string =>
  word.replace(/^([^'"]*)['"](.*)['"]$/s, "$1$2").replaceAll(String.raw`'\''`, "'");

/** The status line that any version of lagan wrote. A command that the user has built around it is theirs. */
export function ownStatusLine(): { command: string; node: string; entry: string } | undefined {
  const command = asString(readSetting(userSettingsFile(), KEYS)) ?? "";
  const [node = "", entry = ""] = COMMAND.exec(command)?.slice(1).map(unquoted) ?? [];
  return PROGRAM_COPY.test(entry) ? { command, node, entry } : undefined;
}

function formatCommand(source: PluginSource): string {
  const where = source.home === defaultHome() ? [] : ["--home", source.home];
  const [node, entry] = lastingProgram(source);
  return [programWord(node), ...[entry, "statusline", ...where].map(shellWord)].join(" ");
}

export const statusLine: StatusLine = {
  file: userSettingsFile,
  // Only the command changes, and the settings beside it stay.
  mend(source) {
    const own = unlessFault(ownStatusLine);
    if (!own) return undefined;
    const setting = { keys: KEYS, value: formatCommand(source), replaces: own.command };
    return addSettings(source.home, "install", userSettingsFile(), [setting]).length > 0;
  },
  isTaken: () => readSetting(userSettingsFile(), ["statusLine"]) !== undefined,
  add(source) {
    const value = { type: "command", command: formatCommand(source) };
    addSettings(source.home, "install", userSettingsFile(), [{ keys: ["statusLine"], value }]);
  },
};
