// Finds files by name under some folders, and goes on past a folder that cannot be read.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../base/errors.ts";
import { isFolder, listFolder, realPath } from "./files.ts";

export interface FileListing {
  readonly files: string[];
  /** Why folders could not be read. */
  readonly faults: string[];
}

interface FileSearch {
  /** How many levels of folders to enter. */
  readonly depth: number;
  /** Folders that are never entered. */
  readonly skips: (name: string, depth: number) => boolean;
  readonly wanted: (name: string, depth: number) => boolean;
}

/** Links are followed, and each real folder is read once. A root that is a file is taken as it is. */
export function findFiles(roots: readonly string[], { depth, skips, wanted }: FileSearch): FileListing {
  const listing: FileListing = { files: [], faults: [] };
  const visited = new Set<string>();
  const visit = (folder: string, real: string, level: number): void => {
    if (visited.has(real)) return;
    visited.add(real);
    unlessFault(() => {
      for (const entry of listFolder(folder)) {
        const child = folder + path.sep + entry.name;
        if (!entry.isDirectory() && wanted(entry.name, level)) listing.files.push(child);
        else if (level === depth || skips(entry.name, level)) continue;
        else if (entry.isDirectory()) visit(child, real + path.sep + entry.name, level + 1);
        else if (entry.isSymbolicLink() && isFolder(child)) visit(child, realPath(child), level + 1);
      }
    }, listing.faults);
  };
  for (const root of roots) {
    if (isFolder(root)) visit(root, realPath(root), 0);
    else if (fs.existsSync(root)) listing.files.push(root);
  }
  return listing;
}
