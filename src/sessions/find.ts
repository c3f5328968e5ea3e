// Lists the files of every client, and works out which session the user means.
//
// A session is named by its file's path. `identifyClient(file)` tells from that path which client wrote it, and the client's
// `files` answer all else, so most functions here only put one question to the right client. Files and sessions are not
// one to one, and `listSessions` deals with each exception:
//
// - A file has a "role". It is a session, a subagent's conversation, a log that only bills, or a database of many
//   sessions. Each session in a database gets a made-up path, so test for one with `isThere` or `statSession`, not `fs`.
// - A session can leave "leftovers": other files with its id, which no longer hold its conversation.
// - The proxy's recording is an "observed" file: a second view of a session. It counts only if the client has no file.
//
// `findSession` turns what the user typed (a path, an id or the start of one) into a file, and `filterByProject` picks the
// sessions that ran in the current project.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { LaganError, recovering, unlessFault } from "../base/errors.ts";
import { getOrInsert } from "../base/lists.ts";
import type { FileRole, FileState } from "../clients/client.ts";
import { identifyClient, CLIENTS } from "../clients/registry.ts";
import { attempt, realPath, formatStamp } from "../system/files.ts";
import { findFiles, type FileListing } from "../system/find-files.ts";
import { folderKey, projectFolder } from "./projects.ts";

/** Claude Code saves large tool outputs here, by the thousand, and none of them is a session. */
const SKIPPED_FOLDER = "tool-results";
/** Claude Code gives each session a folder, named by its id, which holds only its subagents' files. */
const SESSION_FOLDER = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export const sessionId = (file: string): string => identifyClient(file).files.sessionId(file);

export function fileRole(file: string): FileRole | undefined {
  const client = identifyClient(file);
  return client.files.isAgent?.(file) ? "agent" : client.files.classify(path.basename(file));
}

/** The folder that a session runs in, as its own file gives it. */
export const folderOfSession = (file: string): string | undefined =>
  unlessFault(() => identifyClient(file).files.workingFolder?.(file));

export const clientName = (file: string): string => identifyClient(file).name;

/** A client's name, or "usual" for those whose sessions a command takes unasked. Undefined is every client. */
export type ClientChoice = string | undefined;
export const USUAL = "usual";

export function isOfClient(file: string, choice: ClientChoice): boolean {
  if (choice === undefined) return true;
  const { name, isUsual, observes } = identifyClient(file);
  return choice === USUAL ? (isUsual ?? observes ?? false) : name === choice;
}

/** The other clients whose files can hold calls of this one's sessions: the proxy sees some that a transcript lacks. */
export function listObservers(choice: ClientChoice): string[] {
  const isProgram = CLIENTS.some(({ name, observes }) => name === choice && !observes);
  return CLIENTS.flatMap(({ name, observes }) => (isProgram && observes ? name : []));
}

/** Throws if the session is not there. */
export function statSession(file: string): FileState {
  return identifyClient(file).files.readState?.(file) ?? attempt(`read ${file}`, () => fs.statSync(file));
}

export const isThere = (file: string): boolean => unlessFault(() => statSession(file)) !== undefined;

/** A text that changes whenever the session does. Empty if it is not there. */
export function stampOfSession(file: string): string {
  const state = unlessFault(() => statSession(file));
  return state ? formatStamp(state) : "";
}

interface FoundFiles extends FileListing {
  /** Why a database was left out, where that is no fault of the database. */
  readonly warnings: string[];
}

/** Searches `roots`, and replaces each database by the sessions in it. A root can itself be such a session. */
function findSessionFiles(
  roots: readonly string[],
  search: Parameters<typeof findFiles>[1],
  client: ClientChoice,
): FoundFiles {
  const { files, faults } = findFiles(roots, search);
  const warnings: string[] = [];
  const named = roots.filter((root) => !isPlainFile(root) && !files.includes(root) && isThere(root));
  const expand = (file: string): string[] => {
    const { files: own } = identifyClient(file);
    if (own.classify(path.basename(file)) !== "database") return [file];
    return recovering(
      () => own.contents!(file),
      ({ fault, message }) => {
        (fault === "refused" ? warnings : faults).push(message);
        return [];
      },
    );
  };
  const chosen = [...files, ...named].filter((file) => isOfClient(file, client));
  return { files: chosen.flatMap(expand), faults, warnings };
}

/** False if the path's raw bytes are not the whole session: it is compressed, in a database, or goes on from another file. */
export const isPlainFile = (file: string): boolean => identifyClient(file).files.isPlain?.(file) !== false;

/** Whether a file is only a second view of a session, which its own client may have on file too. */
export const isObserved = (file: string): boolean => identifyClient(file).observes === true;

/** Drops the proxy's view of each session whose own file is among these. */
export function withoutSecondViews(files: readonly string[]): string[] {
  const own = new Set(files.filter((file) => !isObserved(file)).map(sessionId));
  return files.filter((file) => !isObserved(file) || !own.has(sessionId(file)));
}

/** Some clients rank the files of one session, with a list of numbers. The first number that differs decides. */
function pickHighestRanked(files: readonly string[]): string {
  const ranked = files.map((file) => ({
    file,
    rank: unlessFault(() => identifyClient(file).files.rank!(file)) ?? [-1],
  }));
  return ranked.reduce((best, each) => {
    const lead = each.rank.map((figure, i) => figure - (best.rank[i] ?? 0)).find(Boolean) ?? 0;
    return lead > 0 ? each : best;
  }).file;
}

/**
 * Of several files with one id, those that are not leftovers. If the client does not rank them, they may be different
 * conversations: each of those keeps its latest file, and a file with no conversation stays only if none has one.
 */
function pickCurrent(files: readonly string[]): string[] {
  if (identifyClient(files[0]!).files.rank) return [pickHighestRanked(files)];
  const furthest = new Map(
    oldestFirst(files).map((file) => [
      unlessFault(() => identifyClient(file).files.conversationKey!(file)),
      file,
    ]),
  );
  if (furthest.size > 1) furthest.delete(undefined);
  return [...furthest.values()];
}

/** A session can leave files behind: a stub when it changes folder, a history that it went back on, a backup. */
export function withoutLeftovers(files: readonly string[]): string[] {
  const byId = new Map<string, string[]>();
  for (const file of files) {
    const client = identifyClient(file);
    if (!client.files.conversationKey && !client.files.rank) continue;
    getOrInsert(byId, `${client.name} ${client.files.sessionId(file) || file}`, () => []).push(file);
  }
  const leftovers = new Set<string>();
  for (const group of byId.values()) {
    const kept = group.length === 1 ? group : pickCurrent(group);
    for (const file of group) if (!kept.includes(file)) leftovers.add(file);
  }
  return files.filter((file) => !leftovers.has(file));
}

/** The file that holds a session now, given one that once did. */
export function currentFile(file: string): string {
  const { files } = identifyClient(file);
  const related = (files.rank && unlessFault(() => files.relatedPaths?.(file))) || [];
  const own = related.filter(
    (each) => sessionId(each) === sessionId(file) && identifyClient(each).files === files,
  );
  return own.length > 0 ? pickHighestRanked([file, ...own]) : file;
}

export const beginsWith = (id: string, typed: string): boolean =>
  typed !== "" && id.toLowerCase().startsWith(typed.toLowerCase());

/**
 * One file for each session. The proxy's view of one is listed only if its client has no file.
 * With `idStart`, only those whose id begins so: telling a session from another file can mean opening it.
 */
export function listSessions(
  folders: readonly string[],
  client?: ClientChoice,
  idStart?: string,
): FoundFiles {
  const search = {
    depth: Math.max(...CLIENTS.map(({ files }) => files.depth)),
    skips: (name: string, depth: number) =>
      name === SKIPPED_FOLDER || (depth > 0 && SESSION_FOLDER.test(name)),
    wanted(name: string, depth: number) {
      const { files } = identifyClient(name);
      return depth <= files.depth && ["session", "database"].includes(files.classify(name) ?? "");
    },
  };
  const found = findSessionFiles(folders, search, client);
  const isSession = (file: string): boolean =>
    fileRole(file) !== "agent" && unlessFault(() => identifyClient(file).files.isSession?.(file)) !== false;
  const named = found.files.filter((file) => idStart === undefined || beginsWith(sessionId(file), idStart));
  return { ...found, files: withoutSecondViews(withoutLeftovers(named.filter(isSession))) };
}

/** For each of these files that is the proxy's view of a session, the client's own file, if there is one. */
export function findOwnFiles(files: readonly string[], folders: readonly string[]): Map<string, string> {
  const observed = new Map(files.filter(isObserved).map((file) => [sessionId(file), file]));
  const listed = observed.size > 0 ? listSessions(folders).files.filter((file) => !isObserved(file)) : [];
  const matched = listed.filter((own) => observed.has(sessionId(own)));
  return new Map(matched.map((own) => [observed.get(sessionId(own))!, own]));
}

/** Every file that can hold billed requests, by its real path, with the real paths of the folders. */
export function listBilledFiles(
  folders: readonly string[],
  client?: ClientChoice,
): FoundFiles & { readonly roots: string[] } {
  const roots = [...new Set(folders.map(realPath))];
  const wanted = (name: string): boolean => CLIENTS.some((each) => each.files.classify(name));
  const skips = (name: string): boolean => name === SKIPPED_FOLDER;
  return { ...findSessionFiles(roots, { depth: Infinity, skips, wanted }, client), roots };
}

export function countSubagentFiles(folders: readonly string[], client?: ClientChoice): number {
  const count = ({ files }: FileListing): number =>
    withoutLeftovers(files.filter((file) => !isObserved(file) && fileRole(file) !== "log")).length;
  return count(listBilledFiles(folders, client)) - count(listSessions(folders, client));
}

/** By last activity. Copying a file or renaming a session changes its time of modification, so that only breaks ties. */
export function oldestFirst(files: readonly string[]): string[] {
  const readTimes = (file: string): { activeAt: number; mtimeMs: number } => {
    const { mtimeMs } = statSession(file);
    return { activeAt: identifyClient(file).files.lastActiveAt?.(file) ?? mtimeMs, mtimeMs };
  };
  return files
    .map((file) => ({ file, activeAt: -1, mtimeMs: 0, ...unlessFault(() => readTimes(file)) }))
    .toSorted((a, b) => a.activeAt - b.activeAt || a.mtimeMs - b.mtimeMs)
    .map(({ file }) => file);
}

/**
 * The sessions that ran in `folder`, or in a worktree of it. A file says where it ran, which `readFolder` reads. Some
 * clients also "file" a session in a directory that is named after that folder, though two folders can share a name.
 */
function filterByFolder(
  files: readonly string[],
  folder: string,
  readFolder: (file: string) => string | undefined,
): string[] {
  const key = folderKey(folder);
  /** Directories that are named after another project's folder. The rest of their files need not be opened. */
  const others = new Set<string>();
  return files.filter((file) => {
    if (others.has(path.dirname(file))) return false;
    const isFiledUnder = (each: string): boolean =>
      identifyClient(file).files.isFiledUnder?.(file, each) === true;
    const ran = readFolder(file);
    if (ran !== undefined && [ran, projectFolder(ran)].some((each) => folderKey(each) === key)) return true;
    // The file does not say where it ran, or has been moved since, so its directory decides.
    if (ran === undefined || !isFiledUnder(ran)) return isFiledUnder(folder);
    const sameWorktreeHere = ran.replace(projectFolder(ran), folder);
    if (!isFiledUnder(folder) && !isFiledUnder(sameWorktreeHere)) others.add(path.dirname(file));
    return false;
  });
}

/** The sessions that ran in `cwd` or its worktrees. If there are none, those of its nearest parent that has some. */
export function filterByProject(files: readonly string[], cwd: string): string[] {
  const known = new Map<string, string | undefined>();
  const readFolder = (file: string): string | undefined =>
    getOrInsert(known, file, () => folderOfSession(file));
  for (const start of new Set([cwd, projectFolder(cwd)])) {
    for (let folder = start; ; folder = path.dirname(folder)) {
      const own = filterByFolder(files, folder, readFolder);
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
