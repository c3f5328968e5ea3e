// Imports archives written by lagan or by CMV, another tool that snapshots sessions.
// Nothing enters the store until all of an archive has been checked.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import * as z from "zod/mini";
import { LaganError } from "../../base/errors.ts";
import { headline } from "../../base/text.ts";
import { nameSnapshotCopy } from "../../clients/registry.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { openForking } from "../../sessions/open.ts";
import { idOfDigest } from "../../store/content/pack-index.ts";
import { hasSnapshot, nameTaken, TRANSCRIPT, type Snapshot } from "../../store/content/snapshots.ts";
import type { Content } from "../../system/content.ts";
import { attempt, readAt, readWhole, withFile } from "../../system/files.ts";
import { checkedName, nameKey } from "../../system/names.ts";
import { storeInChunks, storeSnapshot } from "../snapshots/chunks.ts";
import { makeImportFolder, removeImportFolder } from "./import-folder.ts";
import { MANIFEST, parseEntry, parseManifest, sessionIdSchema, type Manifest } from "./manifest.ts";
import { unpack, type Unpacked } from "./unpack.ts";

export const DEFAULT_MAX_BYTES = 2e9;
const MAX_MANIFEST_BYTES = 64e6;
const MAX_PIECE_BYTES = 128 << 20;
const CMV_META = "meta.json";

/** By their names in the archive. */
type Entries = ReadonlyMap<string, Unpacked>;

interface ArchiveContents {
  readonly about: Manifest["snapshot"];
  readonly files: ReadonlyMap<string, Unpacked>;
  readonly content: readonly (Unpacked & Pick<Content, "kind">)[];
}

interface ImportRequest {
  /** In place of the archive's own. */
  readonly name: string | undefined;
  readonly maxBytes: number;
  readonly signal: AbortSignal;
}

function refuseLarge({ sizeBytes }: Unpacked, maxBytes: number): void {
  if (sizeBytes > maxBytes) throw new LaganError("one of its entries is far too large", "refused");
}

function readManifestBytes(entry: Unpacked): Buffer {
  refuseLarge(entry, MAX_MANIFEST_BYTES);
  return readWhole(entry.file);
}

function refuseOthers(entries: Entries, expected: readonly string[]): void {
  const known = new Set(expected);
  const other = [...entries.keys()].find((name) => !known.has(name));
  if (other !== undefined)
    throw new LaganError(`it has an entry that does not belong, "${headline(other, 80)}"`, "refused");
}

function verifyLaganArchive(entries: Entries, manifest: Manifest): ArchiveContents {
  const verified = (name: string, sha256: string): Unpacked => {
    const entry = entries.get(name);
    if (entry?.sha256 === sha256) return entry;
    throw new LaganError(
      entry ? `the hash of ${headline(name, 80)} is wrong` : `it lacks ${headline(name, 80)}`,
    );
  };
  const files = new Map(
    manifest.files.map((file) => [file.path, verified(`files/${file.path}`, file.sha256)]),
  );
  const content = manifest.content.map(({ sha256, kind }) => ({
    ...verified(`content/${sha256}`, sha256),
    kind,
  }));
  if (new Set([...files.keys()].map(nameKey)).size < manifest.files.length)
    throw new LaganError("it lists a file twice");
  refuseOthers(entries, [
    MANIFEST,
    ...[...files.keys()].map((name) => `files/${name}`),
    ...content.map(({ sha256 }) => `content/${sha256}`),
  ]);
  return { about: manifest.snapshot, files, content };
}

const text = z.nullish(z.string());
const cmvSchema = z.object({
  cmv_version: text,
  name: z.string(),
  description: text,
  created_at: text,
  source_session_id: sessionIdSchema,
  source_project_path: text,
  tags: z.nullish(z.array(z.string())),
});

function verifyCmvArchive(entries: Entries, metaEntry: Unpacked): ArchiveContents {
  const meta = parseEntry(CMV_META, readManifestBytes(metaEntry), cmvSchema);
  if (parseInt(meta.cmv_version ?? "1") > 1)
    throw new LaganError("it is in a newer format of CMV's than lagan reads");
  const name = `session/${meta.source_session_id}.jsonl`;
  refuseOthers(entries, [CMV_META, name]);
  const transcript = entries.get(name);
  const about = {
    name: meta.name,
    description: meta.description ?? "",
    tags: meta.tags ?? [],
    createdAt: new Date(Date.parse(meta.created_at ?? "") || Date.now()).toISOString(),
    sessionId: meta.source_session_id,
    project: meta.source_project_path ?? "",
    gitCommit: null,
  };
  return { about, files: new Map(transcript && [[TRANSCRIPT, transcript]]), content: [] };
}

function verifyContents(entries: Entries): ArchiveContents {
  const manifest = entries.get(MANIFEST);
  const meta = entries.get(CMV_META);
  if (manifest) return verifyLaganArchive(entries, parseManifest(readManifestBytes(manifest)));
  if (meta) return verifyCmvArchive(entries, meta);
  throw new LaganError("it is not a lagan or CMV archive");
}

/** Takes the figures from the transcript, not from the manifest. Reading it also proves that it is a transcript. */
function describeSession(
  { about, files }: ArchiveContents,
  models: ModelTable,
): Omit<Snapshot, "files" | "pointers"> {
  const unpacked = files.get(TRANSCRIPT)?.file;
  if (!unpacked) throw new LaganError("it holds no transcript");
  // A client knows its files by their names. The id is made up, as the archive's own must not reach the disk.
  const opening = withFile(unpacked, (fd) => readAt(fd, 0, 1024));
  const file = path.join(path.dirname(unpacked), nameSnapshotCopy(randomUUID(), opening));
  attempt(`write ${file}`, () => fs.copyFileSync(unpacked, file));
  try {
    const { prompts, ...facts } = openForking(file, models).snapshotSource().facts;
    const project = facts.project || about.project;
    return { id: randomUUID(), sourcePath: null, ...facts, ...about, project, prompts };
  } catch (error) {
    if (error instanceof LaganError)
      throw new LaganError(error.message.replace(file, "its session").replace(/\.$/, ""), error.fault);
    throw error;
  }
}

export async function importArchive(
  archive: string,
  options: ImportRequest,
  home: string,
  models: ModelTable,
): Promise<Snapshot> {
  // A missing file gets the usual error, not "Cannot import".
  withFile(archive, () => undefined);
  const folder = makeImportFolder();
  try {
    let contents, described;
    try {
      contents = verifyContents(await unpack(archive, folder, options.maxBytes, options.signal));
      described = describeSession(contents, models);
      for (const piece of contents.content) refuseLarge(piece, MAX_PIECE_BYTES);
    } catch (error) {
      if (!(error instanceof LaganError) || error.cause) throw error;
      throw new LaganError(`Cannot import ${archive}: ${error.message}.`, error.fault);
    }
    const name = checkedName(options.name ?? described.name, "snapshot; --name gives it another");
    if (hasSnapshot(home, name)) throw nameTaken(name, "--name imports this one under another.");
    const { files, content } = contents;
    return storeSnapshot(home, (writer) => ({
      ...described,
      name,
      files: [...files].map(([within, entry]) => storeInChunks({ ...entry, path: within }, writer)),
      pointers: content.map(({ kind, file }) => idOfDigest(writer.put({ kind, bytes: readWhole(file) }))),
    }));
  } finally {
    removeImportFolder(folder);
  }
}
