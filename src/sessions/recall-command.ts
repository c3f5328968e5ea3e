// The command that gives a pointer's content back. It must work as written, in any shell on this machine.
import path from "node:path";
import which from "which";
import { defaultHome } from "../store/home.ts";
import { realPath } from "../system/files.ts";
import { shellWord } from "../system/shell-words.ts";

/** `lagan` if that finds this very program in any shell. npm and npx extend the PATH only for their own run. */
function laganCommand(entry: string): string[] {
  const lasting = (process.env.PATH ?? "")
    .split(path.delimiter)
    .filter((folder) => path.isAbsolute(folder) && !folder.includes("node_modules"));
  const found = which.sync("lagan", { path: lasting.join(path.delimiter), nothrow: true });
  return found && realPath(found) === realPath(entry) ? ["lagan"] : [process.execPath, entry];
}

/** The command up to its id. `entry` is the file that starts lagan's command line. */
export const recallPrefix = (entry: string): string =>
  `${laganCommand(entry).map(shellWord).join(" ")} recall`;

export function recallCommand(entry: string, home: string): (id: string) => string {
  const prefix = recallPrefix(entry);
  // The model's shell need not have the LAGAN_HOME that this run has.
  const where = home === defaultHome() ? "" : ` --home ${shellWord(home)}`;
  return (id) => `${prefix} ${id}${where}`;
}
