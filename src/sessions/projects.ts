// Which project a folder belongs to. A repository's worktrees are part of it, and one path can be spelled
// in several ways.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { unlessFault } from "../base/errors.ts";
import { getOrInsert } from "../base/lists.ts";
import { includesCaseless } from "../base/text.ts";
import { EXACT, exactProject } from "../base/typed.ts";
import { localFolder, readAt, withFile } from "../system/files.ts";

const WINDOWS_PATH = /^(?:[a-z]:[/\\]|\\\\)/i;
/** Where Claude Code makes its worktrees. They are mostly gone by the time of a report. */
const CLIENT_WORKTREE = /[/\\]\.claude[/\\]worktrees[/\\][^/\\]+/gi;

/** A worktree's `.git` is a file that names a folder inside its repository's. This captures the repository. */
const GIT_WORKTREE = /^gitdir: (.+?)(?:[/\\]\.git)?[/\\]worktrees[/\\][^/\\]+$/;

/** The same for every spelling of one folder. Windows ignores case, wherever its transcripts are read. */
export function folderKey(folder: string): string {
  const composed = folder.normalize("NFC");
  const key = WINDOWS_PATH.test(composed) ? composed.toLowerCase().replaceAll("\\", "/") : composed;
  return key.replace(/(?<=.)\/$/, "");
}

/** The same place in the main checkout, if `folder` is in a git worktree. */
function outOfWorktree(folder: string): string {
  for (let root = folder; root !== path.dirname(root); root = path.dirname(root)) {
    const marker = path.join(root, ".git");
    if (!fs.existsSync(marker)) continue;
    const text = unlessFault(() => withFile(marker, (fd) => readAt(fd, 0, 4096).toString()));
    const repository = GIT_WORKTREE.exec(text?.trim() ?? "")?.[1];
    return repository ? path.join(path.resolve(root, repository), path.relative(root, folder)) : folder;
  }
  return folder;
}

const projects = new Map<string, string>();

export function projectFolder(folder: string): string {
  return getOrInsert(projects, folder, () => {
    const outside = folder.replace(CLIENT_WORKTREE, "");
    return (localFolder(outside) ? outOfWorktree(outside) : outside).normalize("NFC");
  });
}

/** Names each folder's project, by the first spelling of it that was asked for. */
export function projectNamer(): (folder: string) => string {
  const names = new Map<string, string>();
  return (folder) => {
    const project = projectFolder(folder).replace(/^[a-z]:/, (drive) => drive.toUpperCase());
    return getOrInsert(names, folderKey(project), () => project);
  };
}

/** The project that this process is in: its repository, or else its folder. In the form that `matchesProject` takes. */
export function projectHere(): string {
  const here = projectFolder(process.cwd());
  const home = os.homedir();
  for (let folder = here; folder !== home && folder !== path.dirname(folder); folder = path.dirname(folder))
    if (fs.existsSync(path.join(folder, ".git"))) return `./${path.relative(process.cwd(), folder)}`;
  return exactProject(here);
}

/** Whether `--project` takes a session that ran in `folder`. "." is this folder and those under it; other text is any part of a path. */
export function matchesProject(folder: string, typed: string | undefined): boolean {
  if (typed === undefined) return true;
  const spellings = [folder, projectFolder(folder)].map(folderKey);
  if (typed.startsWith(EXACT)) return spellings.includes(folderKey(typed.slice(1)));
  if (!/^\.\.?(?:[/\\]|$)/.test(typed))
    return spellings.some(
      (each) => includesCaseless(each, folderKey(typed)) || includesCaseless(folder, typed),
    );
  const here = folderKey(path.resolve(typed)).replace(/\/?$/, "/");
  return spellings.some((each) => `${each}/`.startsWith(here));
}
