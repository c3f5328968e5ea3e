// Takes a snapshot: a byte copy of a session, in pieces that it shares with the session's other snapshots.
import { randomUUID } from "node:crypto";
import spawn from "cross-spawn";
import { plural } from "../../base/text.ts";
import type { SnapshotSource, SourceFile } from "../../clients/forking.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import type { PlacedId } from "../../core/cut/placed.ts";
import { findPointerIds } from "../../core/cut/pointer.ts";
import { openForking } from "../../sessions/open.ts";
import { scanPlaced } from "../../sessions/recall/inherited.ts";
import { nameStoredFile } from "../../sessions/search/sources.ts";
import { earlierCuts } from "../../store/content/earlier-cuts.ts";
import { pickKnown, collectStoredIds } from "../../store/content/keeping.ts";
import { PackReader } from "../../store/content/packs.ts";
import {
  hasSnapshot,
  listSnapshots,
  nameTaken,
  type Snapshot,
  type StoredFile,
} from "../../store/content/snapshots.ts";
import { localFolder } from "../../system/files.ts";
import { checkedName } from "../../system/names.ts";
import { storeInChunks, storeSnapshot } from "./chunks.ts";

/** Longer than any pointer or file name, so that one that straddles two chunks is still found. */
const OVERLAP_CHARS = 400;

interface SnapshotRequest {
  readonly name: string;
  readonly description: string;
  readonly tags: readonly string[];
  /** Take it up to the end of this prompt's turn. */
  readonly at: number | undefined;
}

interface TakenSnapshot {
  readonly snapshot: Snapshot;
  /** What it added to the store. */
  readonly newBytes: number;
  readonly warnings: readonly string[];
}

export function readGitCommit(project: string | undefined): string | null {
  const cwd = localFolder(project);
  if (!cwd) return null;
  const { stdout } = spawn.sync("git", ["rev-parse", "--verify", "HEAD"], {
    cwd,
    encoding: "utf8",
    timeout: 10_000,
  });
  return /^[0-9a-f]{40,64}/.exec(stdout ?? "")?.[0] ?? null;
}

/**
 * Hands each of the session's files to `keep`, which must show all its bytes to `see`. Returns those files, the ids of
 * the stored content that they point to, and how many pointers lead to nothing.
 */
export function gatherFiles(
  source: SnapshotSource,
  { home, sessionId }: { readonly home: string; readonly sessionId: string },
  keep: (file: SourceFile, see: (bytes: Buffer) => void) => StoredFile,
): { files: StoredFile[]; pointers: string[]; missing: number } {
  const mentioned = new Set<string>();
  let tail = "";
  function see(bytes: Buffer): void {
    const text = tail + bytes.toString("latin1");
    for (const id of findPointerIds(text)) mentioned.add(id);
    source.see(text);
    tail = text.slice(-OVERLAP_CHARS);
  }
  const placed: PlacedId[] = [];
  const files = source.files().map((each) => {
    const chunks: Buffer[] = [];
    const stored = keep(each, (bytes) => {
      see(bytes);
      if (each.path.endsWith(".jsonl")) chunks.push(Buffer.from(bytes));
    });
    if (mentioned.size > 0 && chunks.length > 0) {
      const bytes = Buffer.concat(chunks);
      for (const one of scanPlaced(nameStoredFile(each, sessionId, bytes), bytes)) placed.push(one);
    }
    return stored;
  });
  const reader = new PackReader(home);
  const known = earlierCuts(home).heldIds(sessionId);
  const roots = [...placed, ...pickKnown(mentioned, known)];
  const pointers = collectStoredIds(reader, roots, known);
  for (const id of pointers) {
    const { kind, bytes } = reader.recall(id);
    if (kind === "text") source.see(bytes.toString("latin1"));
  }
  const missing = new Set(roots.map(({ id }) => id).filter((id) => !pointers.has(id))).size;
  for (const named of source.namedFiles())
    if (!files.some(({ path }) => path === named.path)) files.push(keep(named, see));
  return { files, pointers: [...pointers], missing };
}

export function takeSnapshot(
  file: string,
  request: SnapshotRequest,
  home: string,
  models: ModelTable,
): TakenSnapshot {
  const name = checkedName(request.name, "snapshot");
  const tags = [...new Set(request.tags.map((tag) => checkedName(tag, "tag")))];
  if (hasSnapshot(home, name)) throw nameTaken(name);
  const forking = openForking(file, models, home);
  const sessionId = forking.source.facts.id;
  const source = forking.snapshotSource(request.at);
  const { prompts, ...facts } = source.facts;
  const gitCommit = readGitCommit(facts.project);

  const warnings = [...source.warnings];
  let newBytes = 0;
  const snapshot = storeSnapshot(home, (writer) => {
    const earlier = listSnapshots(home).snapshots.filter((each) => each.sessionId === sessionId);
    const { files, pointers, missing } = gatherFiles(source, { home, sessionId }, (each, see) =>
      storeInChunks(each, writer, earlier, see),
    );
    newBytes = writer.sizeBytes;
    if (missing > 0)
      warnings.push(
        `${plural(missing, "pointer")} in the session cannot be recalled from ${home}, so the snapshot lacks that content.`,
      );
    const { description } = request;
    const about = {
      id: randomUUID(),
      name,
      description,
      tags,
      createdAt: new Date().toISOString(),
      sessionId,
    };
    return { ...about, sourcePath: file, ...facts, gitCommit, prompts, files, pointers };
  });
  return { snapshot, newBytes, warnings };
}
