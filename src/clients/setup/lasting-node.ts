// A version manager or an upgrade can remove the Node that installed lagan. Commands that are stored, in
// settings and in pointers, therefore start Node through a script that falls back to the one on the PATH.
import fs from "node:fs";
import which from "which";
import { nodeScriptFile } from "../../store/home.ts";
import { writeWhole } from "../../system/drafts.ts";
import { attempt, readWhole } from "../../system/files.ts";
import { shellWord } from "../../system/shell-words.ts";

/** Writes that script, and returns the program that a stored command should name. */
export function lastingNode(home: string): string {
  // No script runs in all of Windows' shells.
  if (process.platform === "win32") return which.sync("node", { nothrow: true }) ? "node" : process.execPath;
  const file = nodeScriptFile(home);
  const script = `#!/bin/sh\nnode=${shellWord(process.execPath)}\n[ -x "$node" ] || node=node\nexec "$node" "$@"\n`;
  if (!fs.existsSync(file) || readWhole(file).toString() !== script) writeWhole(file, script);
  if (!canExecute(file)) attempt(`write ${file}`, () => fs.chmodSync(file, 0o700));
  return canExecute(file) ? file : process.execPath;
}

/** False on a disk that is mounted to run nothing. */
function canExecute(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
