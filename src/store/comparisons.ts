// The log of a comparison: figures only, so that deleting a session or a snapshot has nothing to erase here.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../core/errors.ts";
import { attempt, listFolder, makePrivateFolder, removeFile } from "./files.ts";
import { appendToJournal, readJournal } from "./journal.ts";
import { isRunning, machineId } from "./leases.ts";

const VERSION = 1;
const LOCK = /^(\w+)\.lock-(\w+)-(\d+)$/;

/** The arm in which lagan cuts, and the one in which it does not. */
export const ARMS = ["cut", "whole"] as const;
export type Arm = (typeof ARMS)[number];

export interface Run {
  readonly arm: Arm;
  readonly outcome: "passed" | "failed" | "timed-out";
  readonly usd: number;
  readonly requests: number;
  readonly recalls: number;
  readonly rereads: number;
  /** The tokens that lagan took out, estimated. */
  readonly cutTokens: number;
  /** What the first request read from the cache, which only another run or session can have written. */
  readonly borrowedTokens: number;
  /** Whether the API refused or dropped thinking that the run was meant to keep. */
  readonly lostThinking: boolean;
  /** File calls outside the worktree, and other calls that lacked a permission. */
  readonly confined: number;
  readonly denied: number;
  readonly model: string;
  readonly clientVersion: string;
}

/** A request is noted as it is billed, so that its cost outlives a run that never ends. */
export type Entry = { readonly kind: "request"; readonly usd: number } | ({ readonly kind: "run" } & Run);

export interface ComparisonLog {
  readonly runs: readonly Run[];
  /** By finished and unfinished runs alike. */
  readonly spentUsd: number;
  readonly damagedLines: number;
}

const folderOf = (home: string): string => path.join(home, "comparisons");
const comparisonFile = (home: string, id: string): string => path.join(folderOf(home), `${id}.jsonl`);

export function readComparison(home: string, id: string): ComparisonLog {
  const { rows, damagedLines } = readJournal(comparisonFile(home, id), VERSION);
  const whole = rows.filter(({ usd }) => typeof usd === "number");
  return {
    runs: whole.flatMap(({ v: _v, at: _at, kind, ...run }) =>
      kind === "run" ? (run as unknown as Run) : [],
    ),
    spentUsd: whole.reduce((sum, { kind, usd }) => sum + (kind === "request" ? Number(usd) : 0), 0),
    damagedLines: damagedLines + rows.length - whole.length,
  };
}

/** The caller holds the lock. */
export function appendToComparison(home: string, id: string, entry: Entry): void {
  appendToJournal(comparisonFile(home, id), VERSION, [{ at: new Date().toISOString(), ...entry }]);
}

export function clearComparison(home: string, id: string): void {
  removeFile(comparisonFile(home, id));
}

export interface Lock {
  readonly id: string;
  readonly file: string;
  /** Its process is gone, and has not cleaned up. */
  readonly abandoned: boolean;
}

export function listLocks(home: string): Lock[] {
  return listFolder(folderOf(home)).flatMap(({ name }) => {
    const [, id, machine, pid] = LOCK.exec(name) ?? [];
    if (id === undefined) return [];
    const abandoned = machine === machineId() && !isRunning(Number(pid));
    return { id, file: path.join(folderOf(home), name), abandoned };
  });
}

/** Leaves its own file and then looks for others, so that of two at once at least one sees the other. */
export function lockComparison(home: string, id: string): () => void {
  const own = path.join(folderOf(home), `${id}.lock-${machineId()}-${process.pid}`);
  const release = (): void => fs.rmSync(own, { force: true });
  makePrivateFolder(folderOf(home));
  attempt(`write ${own}`, () => fs.writeFileSync(own, "", { mode: 0o600 }));
  const other = listLocks(home).find((lock) => lock.id === id && lock.file !== own && !lock.abandoned);
  if (!other) return release;
  release();
  throw new LaganError(`This comparison is running already. If it is not, remove ${other.file}.`, "refused");
}
