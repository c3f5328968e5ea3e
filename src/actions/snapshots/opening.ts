// Opens what a branch starts from: a snapshot, or a session as it stands, up to one of its prompts.
import { LaganError, recovering } from "../../base/errors.ts";
import { headline } from "../../base/text.ts";
import { TASK_LIST, type Forking, type SourceFile } from "../../clients/forking.ts";
import { nameSnapshotCopy } from "../../clients/registry.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { findSession } from "../../sessions/find.ts";
import { openForking } from "../../sessions/open.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { withLease } from "../../store/content/leases.ts";
import { PackReader } from "../../store/content/packs.ts";
import {
  readStoredFile,
  hasSnapshot,
  readSnapshot,
  TRANSCRIPT,
  type Snapshot,
  type StoredFile,
} from "../../store/content/snapshots.ts";
import { readChunks } from "./chunks.ts";
import { withScratchFile } from "./scratch.ts";
import { gatherFiles } from "./take.ts";

export interface OpenSnapshot {
  readonly home: string;
  readonly snapshot: Snapshot;
  readonly read: (file: StoredFile) => Iterable<Buffer>;
  readonly forking: Forking;
}

type OpenWork<T> = (open: OpenSnapshot) => T;

/** Puts the transcript, or `instead` of it these bytes, into a file that lasts only as long as `work` does. */
function withTranscript<T>(
  open: Omit<OpenSnapshot, "forking">,
  models: ModelTable,
  work: OpenWork<T>,
  instead?: Iterable<Buffer>,
): T {
  const { home, snapshot, read } = open;
  const transcript = snapshot.files.find(({ path }) => path === TRANSCRIPT)!;
  const [opening = Buffer.alloc(0)] = read(transcript);
  return withScratchFile(
    home,
    nameSnapshotCopy(snapshot.sessionId, opening),
    instead ?? read(transcript),
    (file) => work({ ...open, forking: openForking(file, models, home) }),
  );
}

export function withOpenSnapshot<T>(home: string, name: string, models: ModelTable, work: OpenWork<T>): T {
  return withLease(home, "write", () => {
    // Read under the lease, so that its pieces cannot be freed meanwhile.
    const snapshot = readSnapshot(home, name);
    const packs = new PackReader(home);
    return withTranscript({ home, snapshot, read: (file) => readStoredFile(file, packs) }, models, work);
  });
}

/** Opens a session as a snapshot that is never stored. */
function withOpenSession<T>(
  { home, models }: Workspace,
  file: string,
  at: number | undefined,
  work: OpenWork<T>,
): T {
  const forking = openForking(file, models, home);
  const source = forking.snapshotSource(at);
  const { id } = forking.source.facts;
  return withLease(home, "write", () => {
    const found = new Map<string, SourceFile>();
    const { files, pointers } = gatherFiles(source, { home, sessionId: id }, (each, see) => {
      for (const chunk of readChunks(each)) see(chunk);
      found.set(each.path, each);
      return { path: each.path, chunks: [] };
    });
    const name = id.replace(/^([0-9a-f]{8})-.*|^(ses_.{8}).*/, "$1$2");
    const about = { id, name, description: "", tags: [], createdAt: "", gitCommit: null };
    const snapshot = { ...about, ...source.facts, sessionId: id, sourcePath: file, files, pointers };
    return withTranscript({ home, snapshot, read: ({ path }) => readChunks(found.get(path)!) }, models, work);
  });
}

/** A branch from before a snapshot's end must not get the tasks of the turns that it leaves out. */
function dropLaterTasks(open: OpenSnapshot, at: number): OpenSnapshot {
  const { snapshot } = open;
  if (at >= snapshot.prompts) return open;
  const files = snapshot.files.filter(({ path }) => !path.startsWith(TASK_LIST));
  return { ...open, snapshot: { ...snapshot, files } };
}

/** `name` is a snapshot's, or else a session's id or path. With `at`, it is opened up to the end of that prompt's turn. */
export function withOpenSource<T>(
  workspace: Workspace,
  name: string,
  at: number | undefined,
  work: OpenWork<T>,
): T {
  const { home, models, sources } = workspace;
  if (hasSnapshot(home, name))
    return withOpenSnapshot(home, name, models, (open) => {
      if (at === undefined) return work(open);
      const [shortened] = open.forking.snapshotSource(at).files();
      return withTranscript(dropLaterTasks(open, at), models, work, readChunks(shortened!));
    });
  const file = recovering(
    () => findSession(name, sources, workspace.client),
    (error) => {
      if (error.fault === "usage") throw error;
      throw new LaganError(
        `There is no snapshot or session "${headline(name, 60)}". "lagan tree" and "lagan sessions" list them.`,
      );
    },
  );
  return withOpenSession(workspace, file, at, work);
}
