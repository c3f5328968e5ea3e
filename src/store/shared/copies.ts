// The last whole share of each machine, this one's included, in lagan's own folder. Reports read only these.
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { writeWhole } from "../../system/drafts.ts";
import { listFolder, readWhole, removeFile } from "../../system/files.ts";
import { copiesFolder } from "../home.ts";
import { parseShare, type HeadFile, type SharePart, type ShareFile } from "./share.ts";

const machineFolder = (home: string, id: string): string => path.join(copiesFolder(home), id);
const headFile = (home: string, id: string): string => path.join(machineFolder(home, id), "head");
const partFile = (home: string, id: string, digest: string): string =>
  path.join(machineFolder(home, id), digest);

export const copiedMachines = (home: string): string[] =>
  listFolder(copiesFolder(home)).flatMap(({ name }) => (/^[0-9a-f]{16}$/.test(name) ? name : []));

/** Whether a whole share of that machine was ever kept. */
export const hasHead = (home: string, id: string): boolean => fs.existsSync(headFile(home, id));

export const hasPart = (home: string, id: string, part: SharePart): boolean =>
  fs.statSync(partFile(home, id, part.digest), { throwIfNoEntry: false })?.size === part.sizeBytes;

/** Undefined unless the copy is whole. */
export function readHead(home: string, id: string): HeadFile | undefined {
  const file = headFile(home, id);
  const share = unlessFault(() => parseShare(readWhole(file), file));
  const head = share?.head;
  return head?.parts.every((part) => hasPart(home, id, part)) ? { ...share!, head } : undefined;
}

/** A damaged copy is removed, so that the next run makes it again. */
export function readPart(home: string, id: string, part: SharePart): ShareFile {
  const file = partFile(home, id, part.digest);
  const share = unlessFault(() => parseShare(readWhole(file), file));
  if (share) return share;
  removeFile(file);
  throw new LaganError(`${file} was damaged, or has just been replaced. Run this again.`);
}

export function keepPart(home: string, id: string, share: ShareFile): void {
  writeWhole(partFile(home, id, share.digest), share.bytes);
}

/** Its parts must have been kept first. The parts that only the previous head named are removed. */
export function keepHead(home: string, { head, bytes }: HeadFile): void {
  writeWhole(headFile(home, head.id), bytes);
  dropOtherParts(home, head.id, head.parts);
}

export function dropOtherParts(home: string, id: string, parts: readonly SharePart[]): void {
  for (const { name } of listFolder(machineFolder(home, id)))
    if (/^[0-9a-f]{64}$/.test(name) && !parts.some(({ digest }) => digest === name))
      removeFile(partFile(home, id, name));
}

export function dropMachine(home: string, id: string): void {
  fs.rmSync(machineFolder(home, id), { recursive: true, force: true });
}
