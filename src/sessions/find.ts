// Lists the files of every client, and works out which session the user means.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { LaganError, unlessFault } from "../base/errors.ts";
import type { FileRole } from "../clients/client.ts";
import { clientOf, CLIENTS } from "../clients/index.ts";
import { attempt, realPath } from "../system/files.ts";
import { findFiles, type Listing } from "../system/find-files.ts";
import { folderKey, projectOf } from "./projects.ts";

/** Claude Code saves large tool outputs here, by the thousand, and none of them is a session. */
const SKIPPED_FOLDER = "tool-results";

export const sessionId = (file: string): string => clientOf(file).sessionId(file);

export function roleOf(file: string): FileRole | undefined {
  return clientOf(file).roleOf(path.basename(file));
}

/** Whether a file is only a second view of a session, which its own client may have on file too. */
export const isObserved = (file: string): boolean => clientOf(file).observes === true;

/** A session that changes folder can leave a stub or a shorter copy behind. The file that goes furthest holds it. */
export function withoutLeftovers(files: readonly string[]): string[] {
  const byId = new Map<string, string[]>();
  for (const file of files.filter((each) => clientOf(each).conversationIn !== undefined))
    if (!byId.get(sessionId(file))?.push(file)) byId.set(sessionId(file), [file]);
  const leftovers = new Set<string>();
  for (const group of byId.values()) {
    if (group.length === 1) continue;
    const furthest = new Map(
      oldestFirst(group).map((file) => [unlessFault(() => clientOf(file).conversationIn!(file)), file]),
    );
    if (furthest.size > 1) furthest.delete(undefined);
    for (const file of group) if (![...furthest.values()].includes(file)) leftovers.add(file);
  }
  return files.filter((file) => !leftovers.has(file));
}

/** One file for each session. The proxy's view of one is listed only if its client has no file. */
export function listSessions(folders: readonly string[]): Listing {
  const { files: found, faults } = findFiles(folders, {
    depth: Math.max(...CLIENTS.map(({ depth }) => depth)),
    skip: SKIPPED_FOLDER,
    wanted: (name, depth) => roleOf(name) === "session" && depth <= clientOf(name).depth,
  });
  const files = withoutLeftovers(
    found.filter((file) => unlessFault(() => clientOf(file).isSession?.(file)) !== false),
  );
  const own = new Set(files.filter((file) => !isObserved(file)).map(sessionId));
  return { files: files.filter((file) => !isObserved(file) || !own.has(sessionId(file))), faults };
}

/** Every file that can hold billed requests, by its real path, with the real paths of the folders. */
export function listBilledFiles(folders: readonly string[]): Listing & { readonly roots: string[] } {
  const roots = [...new Set(folders.map(realPath))];
  const wanted = (name: string): boolean => CLIENTS.some((client) => client.roleOf(name));
  return { ...findFiles(roots, { depth: Infinity, skip: SKIPPED_FOLDER, wanted }), roots };
}

export function countSubagentFiles(folders: readonly string[]): number {
  const count = ({ files }: Listing): number =>
    files.filter((file) => !isObserved(file) && roleOf(file) !== "log").length;
  return count(listBilledFiles(folders)) - count(listSessions(folders));
}

/** Copying a file or renaming a session changes its time of modification, so that only breaks ties. */
export function oldestFirst(files: readonly string[]): string[] {
  const timesOf = (file: string): readonly [activeAt: number, modifiedAt: number] => {
    const { mtimeMs } = attempt(`read ${file}`, () => fs.statSync(file));
    return [clientOf(file).lastActiveAt?.(file) ?? mtimeMs, mtimeMs];
  };
  return files
    .map((file) => ({ file, times: unlessFault(() => timesOf(file)) ?? ([-1, 0] as const) }))
    .toSorted((a, b) => a.times[0] - b.times[0] || a.times[1] - b.times[1])
    .map(({ file }) => file);
}

function ranIn(
  files: readonly string[],
  folder: string,
  folderOf: (file: string) => string | undefined,
): string[] {
  const key = folderKey(folder);
  const isHere = (ran: string): boolean => [ran, projectOf(ran)].some((each) => folderKey(each) === key);
  /** Directories that are named after another project's folder, and so hold none of this one's sessions. */
  const others = new Set<string>();
  return files.filter((file) => {
    const client = clientOf(file);
    if (others.has(path.dirname(file))) return false;
    const [ran, filedHere] = [folderOf(file), client.isFiledUnder?.(file, folder) === true];
    if (ran !== undefined && isHere(ran)) return true;
    if (ran === undefined || !client.isFiledUnder?.(file, ran)) return filedHere;
    if (!filedHere && !client.isFiledUnder(file, ran.replace(projectOf(ran), folder)))
      others.add(path.dirname(file));
    return false;
  });
}

/** The sessions of the project that `cwd` is in, its worktrees' included: its own, or else its nearest parent's. */
export function ofProject(files: readonly string[], cwd: string): string[] {
  const known = new Map<string, string | undefined>();
  const folderOf = (file: string): string | undefined =>
    (known.has(file)
      ? known
      : known.set(
          file,
          unlessFault(() => clientOf(file).folderOf?.(file)),
        )
    ).get(file);
  for (const start of new Set([cwd, projectOf(cwd)])) {
    for (let folder = start; ; folder = path.dirname(folder)) {
      const own = ranIn(files, folder, folderOf);
      if (own.length > 0) return own;
      // Every folder lies under the home folder and the root; that makes neither its project.
      const parent = path.dirname(folder);
      if (parent === os.homedir() || parent === path.dirname(parent)) break;
    }
  }
  return [];
}

/** Those whose id is `typed`, in any letter case, or else those whose id starts with it. */
export function matchId<T>(
  typed: string,
  candidates: readonly T[],
  idOf: (candidate: T) => string,
): { readonly matches: T[]; readonly exact: boolean } {
  const prefix = typed.toLowerCase();
  const begun = candidates.filter((each) => prefix !== "" && idOf(each).toLowerCase().startsWith(prefix));
  const exact = begun.filter((each) => idOf(each).length === prefix.length);
  return { matches: exact.length > 0 ? exact : begun, exact: exact.length > 0 };
}

/** The file of the session that a path, an id or a unique prefix of one names. */
export function findSession(typed: string, folders: readonly string[]): string {
  if (/[/\\]|\.jsonl$/i.test(typed) || fs.statSync(typed, { throwIfNoEntry: false })?.isFile())
    return path.resolve(typed);
  const { files, faults } = listSessions(folders);
  const { matches, exact } = matchId(typed, files, sessionId);
  if (matches.length === 1) return matches[0]!;
  if (matches.length === 0) {
    const missing = `No session "${typed}" in ${folders.join(" or ")}. "lagan sessions" lists them.`;
    throw new LaganError([missing, ...faults].join(" "));
  }
  const shown = matches.slice(0, 5).map((file) => (exact ? file : sessionId(file)));
  const more = matches.length > shown.length ? ", ..." : "";
  const advice = exact ? "Give its path." : "Give more of the id.";
  throw new LaganError(
    `"${typed}" is ambiguous: it matches ${matches.length} sessions (${shown.join(", ")}${more}). ${advice}`,
    "usage",
  );
}
