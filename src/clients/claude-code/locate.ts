// Where Claude Code keeps its transcripts, and which one the user means.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { isFolder, listFolder, realPath, withFile } from "../../system/files.ts";
import { fromLastLine } from "../../system/lines.ts";
import { isRecording } from "../recorded/recordings.ts";
import { sessionId } from "./transcript/session.ts";

const MAX_FOLDER_CHARS = 200;

/** The client's configuration folders. */
export function clientFolders(): string[] {
  const configured = process.env.CLAUDE_CONFIG_DIR;
  return configured
    ? [path.resolve(configured)]
    : [path.join(os.homedir(), ".claude"), path.join(os.homedir(), ".config", "claude")];
}

export function defaultRoots(): string[] {
  return clientFolders().map((folder) => path.join(folder, "projects"));
}

/** The name of the folder in which the client keeps a project's transcripts. */
export function projectFolderName(cwd: string): string {
  const name = cwd.replace(/[^a-zA-Z0-9]/g, "-");
  if (name.length <= MAX_FOLDER_CHARS) return name;
  let hash = 0;
  for (let i = 0; i < cwd.length; i++) hash = (Math.imul(hash, 31) + cwd.charCodeAt(i)) | 0;
  return `${name.slice(0, MAX_FOLDER_CHARS)}-${Math.abs(hash).toString(36)}`;
}

export interface Listing {
  readonly files: string[];
  /** Why folders could not be read. */
  readonly faults: string[];
}

/** The files under `roots` that `wanted` accepts. Links are followed, and each real folder is read once. */
function walk(roots: readonly string[], depth: number, wanted: (name: string) => boolean): Listing {
  const listing: Listing = { files: [], faults: [] };
  const visited = new Set<string>();
  const visit = (folder: string, real: string, levels: number): void => {
    if (visited.has(real)) return;
    visited.add(real);
    unlessFault(() => {
      for (const entry of listFolder(folder)) {
        const child = folder + path.sep + entry.name;
        if (wanted(entry.name) && !entry.isDirectory()) listing.files.push(child);
        else if (levels === 0 || entry.name === "tool-results") continue;
        else if (entry.isDirectory()) visit(child, real + path.sep + entry.name, levels - 1);
        else if (entry.isSymbolicLink() && isFolder(child)) visit(child, realPath(child), levels - 1);
      }
    }, listing.faults);
  };
  for (const root of roots) {
    if (isFolder(root)) visit(root, realPath(root), depth);
    else if (fs.existsSync(root)) listing.files.push(root);
  }
  return listing;
}

/** The main sessions under `projects` folders. A project's own folder is accepted too. A recording stands for a session with no transcript. */
export function listSessions(roots: readonly string[]): Listing {
  const { files, faults } = walk(
    roots,
    1,
    (name) => isRecording(name) || (name.endsWith(".jsonl") && !name.startsWith("agent-")),
  );
  const transcribed = new Set(files.filter((file) => !isRecording(file)).map(sessionId));
  return { files: files.filter((file) => !isRecording(file) || !transcribed.has(sessionId(file))), faults };
}

/** Every file that can hold billed calls, by its real path, with the real paths of the roots. */
export function listTranscripts(named: readonly string[]): Listing & { readonly roots: string[] } {
  const roots = [...new Set(named.map(realPath))];
  return {
    ...walk(
      roots,
      Infinity,
      (name) => name.endsWith(".jsonl") || name.endsWith(".jsonl.record") || isRecording(name),
    ),
    roots,
  };
}

function messageTimestamp(line: string): string | undefined {
  if (!/"type": ?"(?:user|assistant)"/.test(line)) return undefined;
  return [...line.matchAll(/"timestamp": ?"([^"]+)"/g)].at(-1)?.[1];
}

/** Copying a file or renaming a session changes its time of modification, so its last record decides. */
function recency(file: string): readonly [activeAt: number, modifiedAt: number] {
  const times = (fd: number, sizeBytes: number): readonly [number, number] => {
    const modifiedAt = fs.fstatSync(fd).mtimeMs;
    if (isRecording(file)) return [modifiedAt, modifiedAt];
    return [Date.parse(fromLastLine(fd, sizeBytes, messageTimestamp) ?? "") || 0, modifiedAt];
  };
  return unlessFault(() => withFile(file, times)) ?? [-1, 0];
}

export function oldestFirst(files: readonly string[]): string[] {
  return files
    .map((file) => ({ file, times: recency(file) }))
    .toSorted((a, b) => a.times[0] - b.times[0] || a.times[1] - b.times[1])
    .map(({ file }) => file);
}

/** The sessions of the project that `cwd` is in: its own, or else its nearest parent's. */
export function ofProject(files: readonly string[], cwd: string): string[] {
  for (let folder = cwd; ; folder = path.dirname(folder)) {
    const name = projectFolderName(folder);
    const own = files.filter((file) => path.basename(path.dirname(file)) === name);
    // Every folder lies under the home folder and the root; that makes neither its project.
    const parent = path.dirname(folder);
    if (own.length > 0 || parent === os.homedir() || parent === path.dirname(parent)) return own;
  }
}

/** Resolves a path, an id or a unique prefix of one. */
export function findSession(wanted: string, roots: readonly string[]): string {
  if (/[/\\]|\.jsonl$/i.test(wanted) || fs.statSync(wanted, { throwIfNoEntry: false })?.isFile())
    return path.resolve(wanted);
  const { files, faults } = listSessions(roots);
  const prefix = wanted.toLowerCase();
  const begun = prefix === "" ? [] : files.filter((file) => sessionId(file).toLowerCase().startsWith(prefix));
  const exact = begun.filter((file) => sessionId(file).length === prefix.length);
  const matches = exact.length > 0 ? exact : begun;
  if (matches.length === 1) return matches[0]!;
  if (matches.length === 0) {
    throw new LaganError(
      [`No session "${wanted}" in ${roots.join(" or ")}. "lagan sessions" lists them.`, ...faults].join(" "),
    );
  }
  const shown = matches.slice(0, 5).map((file) => (exact.length > 0 ? file : sessionId(file)));
  const more = matches.length > shown.length ? ", ..." : "";
  const advice = exact.length > 0 ? "Give its path." : "Give more of the id.";
  throw new LaganError(
    `"${wanted}" is ambiguous: it matches ${matches.length} sessions (${shown.join(", ")}${more}). ${advice}`,
    "usage",
  );
}
