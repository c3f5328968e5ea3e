// Writes a snapshot, and all the content that its pointers name, as one gzipped tar.
import { createHash } from "node:crypto";
import path from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { createTarPacker } from "modern-tar";
import { LaganError } from "../../base/errors.ts";
import { getOrInsert } from "../../base/lists.ts";
import { findSecretKinds } from "../../base/secrets.ts";
import { PackReader } from "../../store/content/packs.ts";
import { readStoredFile, sizeOfFile, type Snapshot } from "../../store/content/snapshots.ts";
import { sha256Hex, type Content } from "../../system/content.ts";
import { DraftFile } from "../../system/drafts.ts";
import { ARCHIVE, MANIFEST, type Manifest } from "./manifest.ts";

/** A secret can straddle two chunks. */
const OVERLAP_CHARS = 300;

interface ExportResult {
  readonly sizeBytes: number;
  readonly files: number;
  readonly pieces: number;
  readonly secrets: readonly { readonly what: string; readonly where: readonly string[] }[];
}

interface TarEntry {
  readonly name: string;
  readonly size: number;
  readonly bytes: () => Iterable<Buffer>;
}

function requireContent(id: string, packs: PackReader): Content {
  const content = packs.find(id);
  if (content) return content;
  throw new LaganError(
    `The content of pointer ${id} is missing or corrupt. "lagan doctor" checks the store.`,
  );
}

/** Reads everything once before writing, for the manifest's hashes and to look for secrets. */
function surveySnapshot(
  snapshot: Snapshot,
  packs: PackReader,
): { manifest: Manifest; secrets: ExportResult["secrets"] } {
  const found = new Map<string, Set<string>>();
  const scan = (text: string, where: string): void => {
    for (const what of findSecretKinds(text)) getOrInsert(found, what, () => new Set()).add(where);
  };
  const files = snapshot.files.map((file) => {
    const hash = createHash("sha256");
    let tail = "";
    for (const chunk of readStoredFile(file, packs)) {
      hash.update(chunk);
      tail = tail.slice(-OVERLAP_CHARS) + chunk.toString("latin1");
      scan(tail, file.path);
    }
    return { path: file.path, sizeBytes: sizeOfFile(file), sha256: hash.digest("hex") };
  });
  const content = snapshot.pointers.map((id) => {
    const { kind, bytes } = requireContent(id, packs);
    if (kind === "text") scan(bytes.toString("latin1"), `pointer ${id}`);
    return { sha256: sha256Hex(bytes), kind, sizeBytes: bytes.length };
  });
  const { name, description, tags, createdAt, sessionId, project, gitCommit } = snapshot;
  const about = { name, description, tags: [...tags], createdAt, sessionId, project, gitCommit };
  return {
    manifest: { ...ARCHIVE, snapshot: about, files, content },
    secrets: [...found].map(([what, where]) => ({ what, where: [...where] })),
  };
}

async function writeTar(
  entries: TarEntry[],
  mtime: Date,
  draft: DraftFile,
  signal: AbortSignal,
): Promise<void> {
  const { readable, controller } = createTarPacker();
  const fill = async (): Promise<void> => {
    for (const { name, size, bytes } of entries) {
      const writer = controller.add({ name, size, type: "file", mode: 0o600, mtime }).getWriter();
      for (const chunk of bytes()) await writer.write(chunk);
      await writer.close();
    }
    controller.finalize();
  };
  const drain = pipeline(Readable.from(readable), createGzip(), async (chunks: AsyncIterable<Buffer>) => {
    for await (const chunk of chunks) {
      if (signal.aborted) throw new LaganError("The export was interrupted.");
      draft.write(chunk);
    }
  });
  await Promise.all([fill(), drain]);
}

export async function exportSnapshot(
  snapshot: Snapshot,
  home: string,
  file: string,
  overwrite: boolean,
  signal: AbortSignal,
): Promise<ExportResult> {
  const packs = new PackReader(home);
  const draft = new DraftFile(path.dirname(file));
  try {
    const { manifest, secrets } = surveySnapshot(snapshot, packs);
    const json = Buffer.from(`${JSON.stringify(manifest, undefined, 2)}\n`);
    const entries: TarEntry[] = [
      { name: MANIFEST, size: json.length, bytes: () => [json] },
      ...snapshot.files.map((each) => ({
        name: `files/${each.path}`,
        size: sizeOfFile(each),
        bytes: () => readStoredFile(each, packs),
      })),
      ...manifest.content.map(({ sha256, sizeBytes }) => ({
        name: `content/${sha256}`,
        size: sizeBytes,
        bytes: () => [requireContent(sha256, packs).bytes],
      })),
    ];
    await writeTar(entries, new Date(snapshot.createdAt), draft, signal);
    if (overwrite) draft.replace(file);
    else if (!draft.publish(file))
      throw new LaganError(`${file} already exists. Pass --force to replace it.`, "refused");
    return {
      sizeBytes: draft.sizeBytes,
      files: snapshot.files.length,
      pieces: manifest.content.length,
      secrets,
    };
  } finally {
    draft.discard();
  }
}
