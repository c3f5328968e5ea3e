// The command that gives a pointer's content back. It must work as written, in any shell on this machine.
import path from "node:path";
import which from "which";
import { defaultHome } from "../../store/home.ts";
import { realPath } from "../../system/files.ts";
import { programWord, shellWord } from "../../system/shell-words.ts";

/** Whether `name` finds this very file in any shell. npm and npx extend the PATH only for their own run. */
function isOnPath(name: string, file: string): boolean {
  const lasting = (process.env.PATH ?? "")
    .split(path.delimiter)
    .filter((folder) => path.isAbsolute(folder) && !folder.includes("node_modules"));
  const found = which.sync(name, { path: lasting.join(path.delimiter), nothrow: true });
  // Unlike `===`, this ignores case on Windows, where the PATH gives "node.EXE".
  return found !== null && path.relative(realPath(found), realPath(file)) === "";
}

function laganCommand(entry: string, node: string): string {
  if (isOnPath("lagan", entry)) return "lagan";
  // Node is mostly under "Program Files" there, and a bare name needs no quotes in any of the shells.
  const isBare = process.platform === "win32" && isOnPath("node", process.execPath);
  return `${isBare ? "node" : programWord(node)} ${shellWord(entry)}`;
}

/** The command up to its id. `entry` is the file that starts lagan's command line. */
export const recallPrefix = (entry: string, node = process.execPath): string =>
  `${laganCommand(entry, node)} recall`;

export function recallCommand(entry: string, home: string, node?: string): (id: string) => string {
  const prefix = recallPrefix(entry, node);
  // The model's shell need not have the LAGAN_HOME that this run has.
  const where = home === defaultHome() ? "" : ` --home ${shellWord(home)}`;
  return (id) => `${prefix} ${id}${where}`;
}
