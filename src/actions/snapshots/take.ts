// Takes a snapshot: a byte copy of a session, in pieces that it shares with the session's other snapshots.
import { randomUUID } from "node:crypto";
import spawn from "cross-spawn";
import { LaganError } from "../../base/errors.ts";
import { asObject } from "../../base/json.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { pointerIdsIn } from "../../core/cut/pointer.ts";
import { plural } from "../../base/text.ts";
import { readAt, withFile } from "../../system/files.ts";
import { withLease } from "../../store/content/leases.ts";
import { checkedName } from "../../system/names.ts";
import { PackReader, PackWriter } from "../../store/content/packs.ts";
import { digestOf } from "../../system/content.ts";
import {
  hasSnapshot,
  listSnapshots,
  nameTaken,
  publishSnapshot,
  TRANSCRIPT,
  type Snapshot,
  type StoredFile,
} from "../../store/content/snapshots.ts";
import { partsOf } from "../../wire/canonical.ts";
import { localFolder } from "../../clients/claude-code/commands.ts";
import { sessionOf, type Session } from "../../clients/claude-code/transcript/session.ts";
import { readTranscript, type Transcript } from "../../clients/claude-code/transcript/transcript.ts";
import {
  endOf,
  lastRow,
  promptsIn,
  savedOutput,
  sideFiles,
  type SourceFile,
} from "../../clients/claude-code/fork/snapshot-files.ts";

export const MAX_CHUNK_BYTES = 1 << 20;
/** A chunk ends at the end of a turn where it can, so that `--at` snapshots share all but their last. */
const MIN_CHUNK_BYTES = 16 << 10;
/** Longer than any mention, which may straddle two chunks. */
const OVERLAP_CHARS = 400;
const SAVED_OUTPUT = /([\w-]{8,64})[\\/]+tool-results[\\/]+([\w.-]{0,200}\w)(?=[^\w.-]|\.\W)/g;
const NOT_A_PROMPT =
  /^(?:\[Request interrupted|\[lagan|<(?:bash-input|command-name>\/(?:clear|compact|model|effort|lagan)\b))/;

export interface SnapshotRequest {
  readonly name: string;
  readonly description: string;
  readonly tags: readonly string[];
  /** Take it up to the end of this prompt's turn. */
  readonly at: number | undefined;
}

export interface Taken {
  readonly snapshot: Snapshot;
  /** What it added to the store. */
  readonly newBytes: number;
  readonly warnings: readonly string[];
}

export function gitCommitOf(project: string | undefined): string | null {
  const cwd = localFolder(project);
  const { stdout } = cwd
    ? spawn.sync("git", ["rev-parse", "--verify", "HEAD"], { cwd, encoding: "utf8", timeout: 10_000 })
    : { stdout: "" };
  return /^[0-9a-f]{40,64}/.exec(stdout ?? "")?.[0] ?? null;
}

/** A transcript, and the rows at which the user typed. */
export function readPrompts(
  file: string,
  endByte?: number,
): { transcript: Transcript; prompts: ReturnType<typeof promptsIn> } {
  const typed = new Set<number>();
  const transcript = readTranscript(
    file,
    ({ kind, sidechain, blocks, index }, record) => {
      const kinds = blocks.map((block) => block.kind);
      if (kind !== "user" || sidechain || !kinds.includes("prompt") || kinds.includes("result")) return;
      const texts = partsOf(asObject(record.message)?.content).map((part) => String(asObject(part)?.text));
      if (!texts.every((text) => NOT_A_PROMPT.test(text))) typed.add(index);
    },
    endByte,
  );
  return { transcript, prompts: promptsIn(transcript, typed) };
}

export function factsOf({
  transcript,
  conversation,
  window,
  branch,
}: Session): Pick<Snapshot, "title" | "project" | "model" | "tokens"> {
  if (branch.sidechain)
    throw new LaganError(
      `${transcript.file} is a subagent's transcript. Its parent session holds it.`,
      "refused",
    );
  if (branch.rows.length === 0) throw new LaganError(`${transcript.file} holds no conversation.`);
  return {
    title: transcript.title,
    project: transcript.cwd ?? "",
    model: conversation.model.id,
    tokens: window.totalTokens,
  };
}

/** What the copied text points to. */
class Mentions {
  readonly pointers = new Set<string>();
  readonly outputs = new Map<string, string>();
  #tail = "";

  see(bytes: Buffer): void {
    const text = this.#tail + bytes.toString("latin1");
    for (const id of pointerIdsIn(text)) this.pointers.add(id);
    if (text.includes("tool-results"))
      for (const [, session, name] of text.matchAll(SAVED_OUTPUT)) this.outputs.set(name!, session!);
    this.#tail = text.slice(-OVERLAP_CHARS);
  }
}

/** `earlier` has the chunks of the same file in other snapshots, by their offset. */
function copy(
  source: SourceFile,
  ends: readonly number[],
  earlier: ReadonlyMap<number, StoredFile["chunks"]>,
  keep: (bytes: Buffer) => string,
): StoredFile {
  const chunks: [string, number][] = [];
  withFile(source.file, (fd) => {
    for (let at = 0; at < source.sizeBytes; at += chunks.at(-1)![1]) {
      const most = readAt(fd, at, Math.min(MAX_CHUNK_BYTES, source.sizeBytes - at));
      if (most.length === 0)
        throw new LaganError(`${source.file} was rewritten while lagan read it. Try again.`);
      const known = earlier
        .get(at)
        ?.find(([digest, size]) => size <= most.length && digestOf(most.subarray(0, size)) === digest);
      const bytes = most.subarray(
        0,
        known?.[1] ?? (ends.find((end) => end >= at + MIN_CHUNK_BYTES) ?? Infinity) - at,
      );
      chunks.push([keep(bytes), bytes.length]);
    }
  });
  return { path: source.path, chunks };
}

function chunksByOffset(snapshots: readonly Snapshot[], name: string): Map<number, StoredFile["chunks"]> {
  const found = new Map<number, StoredFile["chunks"]>();
  for (const { chunks } of snapshots.flatMap(({ files }) => files.filter(({ path }) => path === name))) {
    let at = 0;
    for (const chunk of chunks) {
      if (!found.get(at)?.some(([digest]) => digest === chunk[0]))
        found.set(at, [...(found.get(at) ?? []), chunk]);
      at += chunk[1];
    }
  }
  return found;
}

export function takeSnapshot(
  file: string,
  request: SnapshotRequest,
  home: string,
  models: ModelTable,
): Taken {
  const name = checkedName(request.name, "snapshot");
  const tags = [...new Set(request.tags.map((tag) => checkedName(tag, "tag")))];
  if (hasSnapshot(home, name)) throw nameTaken(name);
  const whole = readPrompts(file);
  const last = lastRow(whole.transcript, whole.prompts, request.at);
  const sizeBytes = last ? endOf(file, last) : 0;
  const partial = last !== whole.transcript.rows.at(-1);
  const { transcript, prompts } = partial ? readPrompts(file, sizeBytes) : whole;
  const session = sessionOf(transcript, models);
  const facts = { ...factsOf(session), gitCommit: gitCommitOf(transcript.cwd), prompts: prompts.length };
  const turnEnds = prompts
    .slice(1)
    .flatMap((_, i) => lastRow(transcript, prompts, i + 1) ?? [])
    .map(({ offset, length }) => offset + length + 1);

  return withLease(home, "write", () => {
    const siblings = listSnapshots(home).snapshots.filter(({ sessionId }) => sessionId === session.id);
    const [reader, writer, mentions] = [new PackReader(home), new PackWriter(home), new Mentions()];
    const store = (source: SourceFile, ends: readonly number[] = []): StoredFile =>
      copy(source, ends, chunksByOffset(siblings, source.path), (bytes) => {
        mentions.see(bytes);
        return writer.put({ kind: "text", bytes });
      });
    try {
      const sides = sideFiles(file, partial ? session.activeAt : Infinity);
      const files = [
        store({ path: TRANSCRIPT, file, sizeBytes }, turnEnds),
        ...sides.map((source) => store(source)),
      ];
      const pointers: string[] = [];
      // Cut content can itself hold pointers, which join the set as it is walked.
      for (const id of mentions.pointers) {
        const content = reader.find(id);
        if (content) pointers.push(id);
        if (content?.kind === "text") mentions.see(Buffer.concat([content.bytes, Buffer.from("\n")]));
      }
      for (const [output, owner] of mentions.outputs) {
        const source = savedOutput(file, owner, output);
        if (source && !files.some(({ path }) => path === source.path)) files.push(store(source));
      }
      const newBytes = writer.sizeBytes;
      writer.commit();
      const { description } = request;
      const createdAt = new Date().toISOString();
      const snapshot = {
        id: randomUUID(),
        name,
        description,
        tags,
        createdAt,
        sessionId: session.id,
        sourcePath: file,
        ...facts,
        files,
        pointers,
      };
      publishSnapshot(home, snapshot);
      const missing = mentions.pointers.size - pointers.length;
      const lacking =
        missing > 0
          ? [
              `${plural(missing, "pointer")} in the session cannot be recalled from ${home}, so the snapshot lacks that content.`,
            ]
          : [];
      return { snapshot, newBytes, warnings: [...transcript.warnings.list(), ...lacking] };
    } finally {
      writer.discard();
    }
  });
}
