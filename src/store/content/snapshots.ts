// A snapshot is stored as a small manifest, a sealed `Snapshot`, that names pieces in the packs. The manifest is written
// after those pieces, and never changed. Claude Code's tasks are among its files, under `task-list/`.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { sumBy } from "../../base/lists.ts";
import { headline } from "../../base/text.ts";
import { writeNew } from "../../system/drafts.ts";
import { attempt, listFiles } from "../../system/files.ts";
import { nameKey, whyUnportable } from "../../system/names.ts";
import { defineFormat } from "../formats/format.ts";
import { readSealedJson, sealJson } from "../formats/sealed.ts";
import { snapshotsFolder } from "../home.ts";
import { renewLease } from "./leases.ts";
import type { PackReader } from "./packs.ts";

const SNAPSHOT = defineFormat<Snapshot>({ name: "lagan-snapshot", version: 1 });
const EXTENSION = ".snapshot";
/** A deleted snapshot's manifest stays until a sweep, as the proof that its content was released. */
const DELETED = ".deleted";
/** The session's own transcript. Every other path is from the session's folder. */
export const TRANSCRIPT = "session.jsonl";

export interface StoredFile {
  readonly path: string;
  /** Joined, they are the file. */
  readonly chunks: readonly (readonly [digest: string, sizeBytes: number])[];
}

/** What a snapshot says of itself, and takes along when it is exported. */
export interface SnapshotFacts {
  readonly name: string;
  readonly description: string;
  readonly tags: readonly string[];
  readonly createdAt: string;
  readonly sessionId: string;
  readonly title: string;
  /** The folder that the session ran in; empty if unknown. */
  readonly project: string;
  readonly gitCommit: string | null;
  readonly model: string;
  readonly tokens: number;
  readonly prompts: number;
}

export interface Snapshot extends SnapshotFacts {
  /** Tells it from a deleted snapshot of the same name. */
  readonly id: string;
  /** Null for one that was imported. */
  readonly sourcePath: string | null;
  readonly files: readonly StoredFile[];
  /** The ids of the cut content that it points to. */
  readonly pointers: readonly string[];
}

const snapshotFile = (home: string, name: string): string =>
  path.join(snapshotsFolder(home), nameKey(name) + EXTENSION);

export const sizeOfFile = ({ chunks }: StoredFile): number => sumBy(chunks, ([, size]) => size);

function readManifest(file: string): Snapshot {
  const snapshot = readSealedJson(file, SNAPSHOT);
  if (!snapshot) throw new LaganError(`${file} is damaged. "lagan delete" removes it.`);
  return snapshot;
}

/** Oldest first. One that cannot be read does not hide the others. */
export function listSnapshots(home: string): { snapshots: Snapshot[]; faults: string[] } {
  const faults: string[] = [];
  const snapshots = listFiles(snapshotsFolder(home), EXTENSION).flatMap((file) => {
    const own: string[] = [];
    const snapshot = unlessFault(() => readManifest(file), own);
    // One that was deleted meanwhile is no fault.
    if (!snapshot && fs.existsSync(file)) faults.push(...own);
    return snapshot ?? [];
  });
  return {
    snapshots: snapshots.toSorted((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt)),
    faults,
  };
}

export const hasSnapshot = (home: string, name: string): boolean =>
  !whyUnportable(name) && fs.existsSync(snapshotFile(home, name));

function findManifest(home: string, name: string): string {
  if (hasSnapshot(home, name)) return snapshotFile(home, name);
  throw new LaganError(`There is no snapshot "${headline(name, 60)}". "lagan tree" lists them.`);
}

export const readSnapshot = (home: string, name: string): Snapshot => readManifest(findManifest(home, name));

export function nameTaken(name: string, advice = "Choose another name, or delete that one."): LaganError {
  return new LaganError(`There is a snapshot named "${name}" already. ${advice}`, "refused");
}

/** Its pieces must be on the disk, under the same lease. */
export function publishSnapshot(home: string, snapshot: Snapshot): void {
  renewLease();
  if (!writeNew(snapshotFile(home, snapshot.name), ...sealJson(SNAPSHOT, snapshot)))
    throw nameTaken(snapshot.name);
}

/** A rename needs no space, so this works on a full disk. */
export function removeSnapshot(home: string, name: string): void {
  const file = findManifest(home, name);
  const renamed = path.join(snapshotsFolder(home), randomUUID() + DELETED);
  attempt(`remove ${file}`, () => fs.renameSync(file, renamed));
}

/** The snapshots whose content is still to be freed, by their file. A damaged one proves nothing, and is undefined. */
export function listDeletedSnapshots(home: string): Map<string, Snapshot | undefined> {
  const files = listFiles(snapshotsFolder(home), DELETED);
  return new Map(files.map((file) => [file, unlessFault(() => readManifest(file))]));
}

export function* readStoredFile(file: StoredFile, packs: PackReader): Generator<Buffer> {
  for (const [digest] of file.chunks) {
    const content = packs.find(digest);
    if (!content)
      throw new LaganError(
        `Part of the snapshot's ${file.path} is missing or corrupt. "lagan doctor" checks the store.`,
      );
    yield content.bytes;
  }
}
