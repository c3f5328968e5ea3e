// What a session offers when its client can resume a session that lagan wrote. `trim`, `snapshot` and
// `branch` are built on this alone: the client knows its formats and folders, and src/actions does the storing.
import type { Block } from "../core/conversation/conversation.ts";
import type { CutOptions, RecallAdvice } from "../core/cut/cut.ts";
import type { Edit } from "../core/cut/edits.ts";
import type { Unfolding } from "../core/cut/unfold.ts";
import type { Snapshot, StoredFile } from "../store/content/snapshots.ts";
import type { Content } from "../system/content.ts";
import type { OpenWindow, PlannedCut } from "./client.ts";

export interface Forking {
  /** The session as the client's own file has it, without any edits that the proxy made. */
  readonly source: OpenWindow;
  /** Tells this client's model to run `command` for a pointer's content. */
  recallAdvice(command: (id: string) => string): RecallAdvice;
  /** The cut, with whatever else must go for the client and its provider to accept the fork. */
  plan(options: CutOptions, advice: RecallAdvice): ForkPlan;
  /** The line of the session's file that holds a block. */
  findLine(block: Block, plan: ForkPlan): number;
  /** Undefined if the session holds no conversation. Throws if the client could not resume it. */
  withWriter<T>(plan: ForkPlan, work: (writer: ForkWriter) => T): T | undefined;
  /** Everything that was said and done, in order, each once. It has a summary only in place of history that it lacks. */
  withHistory<T>(work: (history: readonly PastBlock[]) => T): T;
  /** Gives a fork that has been written what the client keeps about its source outside the transcript. */
  copyState?(fork: Fork): void;
  /** How to resume a fork, or else the session itself, in `project` or else the folder that it ran in. */
  resume(fork?: Fork, project?: string): Resume;
  /** What a snapshot holds: the session up to the end of that prompt's turn, or all of it. */
  snapshotSource(lastPrompt?: number): SnapshotSource;
  /** Where the client looks for a project's sessions, under the one of `roots` that held `sourcePath` if any did. */
  sessionFolder(project: string, roots: readonly string[], sourcePath: string | null): string;
  /** The files of one new branch in `folder`. This session is the snapshot's transcript. */
  branchFiles(snapshot: Snapshot, folder: string): BranchFiles;
}

/** A block of a session's history. It need not be weighed, nor a result paired with its call. */
export interface PastBlock {
  readonly block: Block;
  /** The line of the session's file that holds it. */
  readonly line: number;
  /** Its exact bytes. For a call, its input as JSON. */
  readonly content: () => Content;
}

export interface ForkPlan extends PlannedCut {
  readonly options: CutOptions;
  readonly advice: RecallAdvice;
  /** Set if the history had to be mended before it was cut. */
  readonly restored?: Restored;
}

export interface Restored {
  /** The conversation that the cut was planned on. */
  readonly blocks: readonly Block[];
  /** Whether the fork differs from its source even if nothing is cut. */
  readonly changes: boolean;
  /** Set if anything that lagan 0.1 cut was put back. */
  readonly unfolded: Pick<Unfolding, "listings" | "logs"> | undefined;
  /** The client clears logs in this session, so none is made. */
  readonly logsCleared: boolean;
  /** Set if the client is set to clear old results, so that no log is made: what the user is told. */
  readonly warning?: string | undefined;
}

export interface Fork {
  readonly id: string;
  readonly path: string;
  /** Set if `path` is no file: the fork is written elsewhere, and this has the client take it in from there. */
  readonly install?: (written: string) => void;
  /** The same fork was there already. */
  readonly existed: boolean;
}

/** Takes a file's next records, whole, as a Latin-1 string. */
export type WriteRaw = (raw: string) => void;

export interface ForkWriter {
  /** A block's exact bytes. For a call, its input as JSON. */
  blockContent(block: Block): Content;
  /** Where the fork may go, best first. `out` is the user's file or folder. Never a session that has been continued. */
  places(out: string | undefined): Iterator<Fork, never>;
  write(fork: Fork, edits: readonly Edit[], start: BranchStart | undefined, write: WriteRaw): void;
}

/** What a branch has of its own, where any other fork keeps its source's. */
export interface BranchStart {
  /** Its title. */
  readonly name: string;
  readonly cwd: string;
  /** A last message in the user's name; empty for none. */
  readonly closing: string;
}

export interface Resume {
  /** For the user to type. */
  readonly command: string;
  /**
   * Hands the terminal to the client, with more arguments, and returns its exit code.
   * `recallCommand`, up to its id, is what the model may run without asking, in a client that can be told so.
   */
  launch(args: readonly string[], recallCommand?: string): Promise<number>;
}

/** The folder within a snapshot that holds the session's task list, as it stood at the snapshot's end. */
export const TASK_LIST = "task-list/";

/** The first `sizeBytes` of a file. */
export interface SourceFile {
  /** Its path within the snapshot. */
  readonly path: string;
  readonly file: string;
  readonly sizeBytes: number;
  /** Set where the session is not one file as it stands. */
  readonly bytes?: Buffer;
  /** The offsets at which a shorter snapshot of this file would end. */
  readonly turnEnds?: readonly number[];
}

export interface SnapshotSource {
  readonly facts: Pick<Snapshot, "title" | "project" | "model" | "tokens" | "prompts">;
  readonly warnings: readonly string[];
  /** The transcript, then the files that belong with it. */
  files(): SourceFile[];
  /** Call with all the text that the snapshot keeps, so that `namedFiles` can give the files that it refers to. */
  see(text: string): void;
  namedFiles(): Iterable<SourceFile>;
}

export interface BranchFiles {
  /** The new session's file. */
  readonly file: string;
  readonly sideFiles: readonly SideFile[];
  /** What the model must be told of where those now are. */
  readonly notes: readonly string[];
}

export interface SideFile {
  readonly stored: StoredFile;
  readonly target: string;
  /** Absent for a file that is restored as it was. */
  readonly rewrite?: ((source: string, write: WriteRaw) => void) | undefined;
}
