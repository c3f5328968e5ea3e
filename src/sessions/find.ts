// Lists the files of every client, and works out which session the user means.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { LaganError, recovering, unlessFault } from "../base/errors.ts";
import type { FileRole, FileState } from "../clients/client.ts";
import { clientOf, CLIENTS } from "../clients/registry.ts";
import { attempt, realPath, stampOf } from "../system/files.ts";
import { findFiles, type Listing } from "../system/find-files.ts";
import { folderKey, projectOf } from "./projects.ts";

/** Claude Code saves large tool outputs here, by the thousand, and none of them is a session. */
const SKIPPED_FOLDER = "tool-results";
/** One of Claude Code's, which holds only its subagents' files. */
const SESSION_FOLDER = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export const sessionId = (file: string): string => clientOf(file).files.sessionId(file);

export function roleOf(file: string): FileRole | undefined {
  const client = clientOf(file);
  return client.files.isAgent?.(file) ? "agent" : client.files.roleOf(path.basename(file));
}

/** The folder that a session runs in, as its own file gives it. */
export const folderOfSession = (file: string): string | undefined =>
  unlessFault(() => clientOf(file).files.folderOf?.(file));

export const clientName = (file: string): string => clientOf(file).name;

/** A client's name, or "usual" for those whose sessions a command takes unasked. Undefined is every client. */
export type ClientChoice = string | undefined;
export const USUAL = "usual";

export function isOfClient(file: string, choice: ClientChoice): boolean {
  if (choice === undefined) return true;
  const { name, isUsual, observes } = clientOf(file);
  return choice === USUAL ? (isUsual ?? observes ?? false) : name === choice;
}

/** The other clients whose files can hold calls of this one's sessions: the proxy sees some that a transcript lacks. */
export function observersOf(choice: ClientChoice): string[] {
  const isProgram = CLIENTS.some(({ name, observes }) => name === choice && !observes);
  return CLIENTS.flatMap(({ name, observes }) => (isProgram && observes ? name : []));
}

/** Throws if the session is not there. */
export function stateOf(file: string): FileState {
  return clientOf(file).files.stateOf?.(file) ?? attempt(`read ${file}`, () => fs.statSync(file));
}

export const isThere = (file: string): boolean => unlessFault(() => stateOf(file)) !== undefined;

export function stampOfSession(file: string): string {
  const state = unlessFault(() => stateOf(file));
  return state ? stampOf(state) : "";
}

export interface Found extends Listing {
  /** Why a database was left out, where that is no fault of the database. */
  readonly warnings: string[];
}

/** Puts each database's sessions in its place. A root can itself be one of those. */
function findSessionFiles(
  roots: readonly string[],
  search: Parameters<typeof findFiles>[1],
  client: ClientChoice,
): Found {
  const { files, faults } = findFiles(roots, search);
  const warnings = [] as string[];
  const named = roots.filter(
    (root) => clientOf(root).files.isPlain?.(root) === false && !files.includes(root) && isThere(root),
  );
  const inside = (file: string): string[] =>
    recovering(
      () => clientOf(file).files.contents!(file),
      ({ fault, message }) => ((fault === "refused" ? warnings : faults).push(message), []),
    );
  const chosen = [...files, ...named].filter((file) => isOfClient(file, client));
  return {
    files: chosen.flatMap((file) =>
      clientOf(file).files.roleOf(path.basename(file)) === "database" ? inside(file) : file,
    ),
    faults,
    warnings,
  };
}

/** Whether a file is only a second view of a session, which its own client may have on file too. */
export const isObserved = (file: string): boolean => clientOf(file).observes === true;

function highestRanked(files: readonly string[]): string {
  const ranks = new Map(
    files.map((file) => [file, unlessFault(() => clientOf(file).files.rankOf!(file)) ?? [-1]]),
  );
  const lead = (a: string, b: string): number =>
    ranks
      .get(a)!
      .map((figure, i) => figure - (ranks.get(b)![i] ?? 0))
      .find(Boolean) ?? 0;
  return files.reduce((best, file) => (lead(file, best) > 0 ? file : best));
}

/** Of files with one id, those that hold a conversation: for each, the one that goes furthest. */
function holders(files: readonly string[]): string[] {
  if (clientOf(files[0]!).files.rankOf) return [highestRanked(files)];
  const furthest = new Map(
    oldestFirst(files).map((file) => [unlessFault(() => clientOf(file).files.conversationIn!(file)), file]),
  );
  if (furthest.size > 1) furthest.delete(undefined);
  return [...furthest.values()];
}

/** A session can leave files behind: a stub when it changes folder, a history that it went back on, a backup. */
export function withoutLeftovers(files: readonly string[]): string[] {
  const byId = new Map<string, string[]>();
  for (const file of files) {
    const client = clientOf(file);
    if (!client.files.conversationIn && !client.files.rankOf) continue;
    const key = `${client.name} ${client.files.sessionId(file) || file}`;
    if (!byId.get(key)?.push(file)) byId.set(key, [file]);
  }
  const leftovers = new Set<string>();
  for (const group of byId.values()) {
    const kept = group.length === 1 ? group : holders(group);
    for (const file of group) if (!kept.includes(file)) leftovers.add(file);
  }
  return files.filter((file) => !leftovers.has(file));
}

/** The file that holds a session now, given one that once did. */
export function currentFile(file: string): string {
  const { files } = clientOf(file);
  const related = (files.rankOf && unlessFault(() => files.relatedPaths?.(file))) || [];
  const own = related.filter((each) => sessionId(each) === sessionId(file) && clientOf(each).files === files);
  return own.length > 0 ? highestRanked([file, ...own]) : file;
}

export const beginsWith = (id: string, typed: string): boolean =>
  typed !== "" && id.toLowerCase().startsWith(typed.toLowerCase());

/**
 * One file for each session. The proxy's view of one is listed only if its client has no file.
 * With `idStart`, only those whose id begins so: telling a session from another file can mean opening it.
 */
export function listSessions(folders: readonly string[], client?: ClientChoice, idStart?: string): Found {
  const search = {
    depth: Math.max(...CLIENTS.map(({ files }) => files.depth)),
    skips: (name: string, depth: number) =>
      name === SKIPPED_FOLDER || (depth > 0 && SESSION_FOLDER.test(name)),
    wanted(name: string, depth: number) {
      const { files } = clientOf(name);
      return depth <= files.depth && ["session", "database"].includes(files.roleOf(name) ?? "");
    },
  };
  const { files: found, faults, warnings } = findSessionFiles(folders, search, client);
  const files = withoutLeftovers(
    found
      .filter((file) => idStart === undefined || beginsWith(sessionId(file), idStart))
      .filter(
        (file) =>
          roleOf(file) !== "agent" && unlessFault(() => clientOf(file).files.isSession?.(file)) !== false,
      ),
  );
  const own = new Set(files.filter((file) => !isObserved(file)).map(sessionId));
  return { files: files.filter((file) => !isObserved(file) || !own.has(sessionId(file))), faults, warnings };
}

/** For each of these files that is the proxy's view of a session, the client's own file, if there is one. */
export function ownFilesOf(files: readonly string[], folders: readonly string[]): Map<string, string> {
  const observed = new Map(files.filter(isObserved).map((file) => [sessionId(file), file]));
  const listed = observed.size > 0 ? listSessions(folders).files.filter((file) => !isObserved(file)) : [];
  return new Map(
    listed.flatMap((own) => {
      const file = observed.get(sessionId(own));
      return file === undefined ? [] : [[file, own] as const];
    }),
  );
}

/** Every file that can hold billed requests, by its real path, with the real paths of the folders. */
export function listBilledFiles(
  folders: readonly string[],
  client?: ClientChoice,
): Found & { readonly roots: string[] } {
  const roots = [...new Set(folders.map(realPath))];
  const wanted = (name: string): boolean => CLIENTS.some((each) => each.files.roleOf(name));
  return {
    ...findSessionFiles(roots, { depth: Infinity, skips: (name) => name === SKIPPED_FOLDER, wanted }, client),
    roots,
  };
}

export function countSubagentFiles(folders: readonly string[], client?: ClientChoice): number {
  const count = ({ files }: Listing): number =>
    withoutLeftovers(files.filter((file) => !isObserved(file) && roleOf(file) !== "log")).length;
  return count(listBilledFiles(folders, client)) - count(listSessions(folders, client));
}

/** Copying a file or renaming a session changes its time of modification, so that only breaks ties. */
export function oldestFirst(files: readonly string[]): string[] {
  const timesOf = (file: string): readonly [activeAt: number, modifiedAt: number] => {
    const { mtimeMs } = stateOf(file);
    return [clientOf(file).files.lastActiveAt?.(file) ?? mtimeMs, mtimeMs];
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
    const ran = folderOf(file);
    const filedHere = client.files.isFiledUnder?.(file, folder) === true;
    if (ran !== undefined && isHere(ran)) return true;
    if (ran === undefined || !client.files.isFiledUnder?.(file, ran)) return filedHere;
    if (!filedHere && !client.files.isFiledUnder(file, ran.replace(projectOf(ran), folder)))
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
          unlessFault(() => clientOf(file).files.folderOf?.(file)),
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
  const begun = candidates.filter((each) => beginsWith(idOf(each), typed));
  const exact = begun.filter((each) => idOf(each).length === typed.length);
  return { matches: exact.length > 0 ? exact : begun, exact: exact.length > 0 };
}

/** The file of the session that a path, an id or a unique prefix of one names. */
export function findSession(typed: string, folders: readonly string[], client?: ClientChoice): string {
  if (/[/\\]|\.jsonl$/i.test(typed) || fs.statSync(typed, { throwIfNoEntry: false })?.isFile())
    return path.resolve(typed);
  const { files, faults, warnings } = listSessions(folders, client, typed);
  const { matches, exact } = matchId(typed, files, sessionId);
  if (matches.length === 1) return matches[0]!;
  if (matches.length === 0) {
    const missing = `No session "${typed}" in ${folders.join(" or ")}. "lagan sessions" lists them.`;
    throw new LaganError([missing, ...faults, ...warnings].join(" "));
  }
  const shown = matches.slice(0, 5).map((file) => (exact ? file : sessionId(file)));
  const more = matches.length > shown.length ? ", ..." : "";
  const advice = exact ? "Give its path." : "Give more of the id.";
  throw new LaganError(
    `"${typed}" is ambiguous: it matches ${matches.length} sessions (${shown.join(", ")}${more}). ${advice}`,
    "usage",
  );
}
