// lagan's own status line in Claude Code's settings: how it is written, and how it is known again.
import { asString } from "../../base/json.ts";
import { userSettingsFile } from "../../clients/claude-code/locate.ts";
import { defaultHome } from "../../store/home.ts";
import { programWord, shellWord } from "../../system/shell-words.ts";
import { lastingProgram, type PluginSource } from "./plugin-folder.ts";
import { addSettings, settingIn } from "./settings-edits.ts";

const KEYS = ["statusLine", "command"];
/** As `shellWord` or `programWord` writes one. */
const WORD = String.raw`(?:[A-Za-z]:/|//)?(?:'[^']*'(?:\\''[^']*')*|"[^"]*"|[\w@+:,./-]+)`;
const COMMAND = new RegExp(`^(${WORD}) (${WORD}) statusline(?: --home ${WORD})?$`);
const PROGRAM_COPY = /\/program\/\d[\w.+-]*-[0-9a-f]{12}\/lagan\.js$/;

const unquoted = (word: string): string =>
  word.replace(/^([^'"]*)['"](.*)['"]$/s, "$1$2").replaceAll(String.raw`'\''`, "'");

/** The status line that any version of lagan wrote. A command that the user has built around it is theirs. */
export function ownStatusLine(): { command: string; node: string; entry: string } | undefined {
  const command = asString(settingIn(userSettingsFile(), KEYS)) ?? "";
  const [node = "", entry = ""] = COMMAND.exec(command)?.slice(1).map(unquoted) ?? [];
  return PROGRAM_COPY.test(entry) ? { command, node, entry } : undefined;
}

function commandOf(source: PluginSource): string {
  const where = source.home === defaultHome() ? [] : ["--home", source.home];
  const [node, entry] = lastingProgram(source);
  return [programWord(node), ...[entry, "statusline", ...where].map(shellWord)].join(" ");
}

export function addStatusLine(source: PluginSource): void {
  const value = { type: "command", command: commandOf(source) };
  addSettings(source.home, "install", userSettingsFile(), [{ keys: ["statusLine"], value }]);
}

/** Points lagan's own status line at this build, and leaves the settings beside its command. Returns whether it had to. */
export function mendStatusLine(source: PluginSource, command: string): boolean {
  const setting = { keys: KEYS, value: commandOf(source), replaces: command };
  return addSettings(source.home, "install", userSettingsFile(), [setting]).length > 0;
}
