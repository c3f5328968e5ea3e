// Commands that lagan tells a person or a model to run. Each must work as written on this machine.
import path from "node:path";
import which from "which";
import { inert } from "../../base/text.ts";
import type { RecallAdvice } from "../../core/cut/cut.ts";
import { defaultHome } from "../../store/home.ts";
import { isFolder, realPath } from "../../system/files.ts";
import type { Fork } from "../forking.ts";
import { defaultRoots } from "./locate.ts";
import { sessionId } from "./transcript/session.ts";

/** Forward slashes and double quotes suit cmd, PowerShell and the client's Git Bash alike. */
export function shellWord(word: string): string {
  const windows = process.platform === "win32";
  const text = windows ? word.replaceAll("\\", "/") : word;
  if (/^[\w@+:,./-]+$/.test(text)) return text;
  return windows && !/[$`%"]/.test(text) ? `"${text}"` : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** `lagan` if that finds this very program in any shell. npm and npx extend the PATH only for their own run. */
function laganCommand(entry: string): string[] {
  const lasting = (process.env.PATH ?? "")
    .split(path.delimiter)
    .filter((folder) => path.isAbsolute(folder) && !folder.includes("node_modules"));
  const found = which.sync("lagan", { path: lasting.join(path.delimiter), nothrow: true });
  return found && realPath(found) === realPath(entry) ? ["lagan"] : [process.execPath, entry];
}

/** `entry` is the file that starts lagan's command line. */
export function recallCommand(entry: string, home: string): (id: string) => string {
  const program = laganCommand(entry).map(shellWord).join(" ");
  // The model's shell need not have the LAGAN_HOME that this run has.
  const where = home === defaultHome() ? "" : ` --home ${shellWord(home)}`;
  return (id) => `${program} recall ${id}${where}`;
}

export function recallAdvice(entry: string, home: string): RecallAdvice {
  const command = recallCommand(entry, home);
  return (id) =>
    `run \`${command(id)}\` with Bash (add --lines 10-40 or --grep RE for a part; redirect an image to a file)`;
}

/** A transcript's folder, if it is one on this machine. A network path must not make Windows connect to it. */
export function localFolder(cwd: string | undefined): string | undefined {
  const plain = cwd !== undefined && inert(cwd) === cwd && path.isAbsolute(cwd) && !/^[/\\]{2}/.test(cwd);
  return plain && isFolder(cwd) ? cwd : undefined;
}

export interface Resume {
  /** Arguments for `claude`. */
  readonly args: readonly string[];
  /** The project's folder, if it exists on this machine. */
  readonly cwd: string | undefined;
  readonly command: string;
}

export function resumeOf(
  { id, path: file }: Pick<Fork, "id" | "path">,
  projectCwd: string | undefined,
): Resume {
  const root = realPath(path.dirname(path.dirname(file)));
  const named = sessionId(file) === id;
  const listed = named && /^\w/.test(id) && defaultRoots().some((known) => realPath(known) === root);
  // Given a path, the client writes to a file named after the id inside it, unless told to fork.
  const args = ["--resume", listed ? id : file, ...(named ? [] : ["--fork-session"])];
  const cwd = localFolder(projectCwd);
  const move = cwd && realPath(cwd) !== realPath(process.cwd()) ? `cd ${shellWord(cwd)} && ` : "";
  return { args, cwd, command: `${move}claude ${args.map(shellWord).join(" ")}` };
}
