// The journal of one `lagan compare`, named by a hash of its snapshot, commit, task, check and options. It holds
// figures only, so deleting a session or a snapshot has nothing to erase here.
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import type { JsonObject } from "../../base/json.ts";
import { sumBy } from "../../base/lists.ts";
import { removeFile } from "../../system/files.ts";
import { BESIDE_LOG, listLocks, Lock, type LockFile, type LockKind } from "../../system/locks.ts";
import { Journal } from "../formats/journal.ts";
import { comparisonsFolder } from "../home.ts";

const COMPARISON = new Journal<JsonObject>({
  name: "lagan-comparison",
  version: 1,
  isEntry: ({ usd }) => typeof usd === "number",
});
/** An abandoned lock stays, because it tells the next comparison that a killed run needs cleaning up. */
const LOCK: LockKind = { ...BESIDE_LOG, lastsMs: Infinity, removes: "none" };

/** The arm in which lagan cuts, and the one in which it does not. */
export const ARMS = ["cut", "whole"] as const;
export type Arm = (typeof ARMS)[number];

export interface ComparisonRun {
  readonly arm: Arm;
  readonly outcome: "passed" | "failed" | "timed-out";
  readonly usd: number;
  readonly requests: number;
  readonly recalls: number;
  readonly rereads: number;
  /** Turns that the model ended with a reply, having called no tool. 0.1.0 did not count them. */
  readonly turnsWithoutCalls?: number;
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
type ComparisonEntry =
  | { readonly kind: "request"; readonly usd: number }
  | ({ readonly kind: "run" } & ComparisonRun);

export interface ComparisonJournal {
  readonly runs: readonly ComparisonRun[];
  /** By finished and unfinished runs alike. */
  readonly spentUsd: number;
  readonly damagedLines: number;
}

const comparisonFile = (home: string, id: string): string =>
  path.join(comparisonsFolder(home), `${id}.jsonl`);

export function readComparison(home: string, id: string): ComparisonJournal {
  const { entries, skipped } = COMPARISON.read(comparisonFile(home, id));
  return {
    runs: entries.flatMap(({ v: _v, at: _at, kind, ...run }) =>
      kind === "run" ? (run as unknown as ComparisonRun) : [],
    ),
    spentUsd: sumBy(entries, ({ kind, usd }) => (kind === "request" ? Number(usd) : 0)),
    damagedLines: skipped.length,
  };
}

/** The caller holds the lock. */
export function appendToComparison(home: string, id: string, entry: ComparisonEntry): void {
  COMPARISON.append(comparisonFile(home, id), [{ at: new Date().toISOString(), ...entry }]);
}

export const clearComparison = (home: string, id: string): void => removeFile(comparisonFile(home, id));

export const listComparisonLocks = (home: string): LockFile[] => listLocks(comparisonsFolder(home), LOCK);

/** Returns the function that releases the lock. */
export function lockComparison(home: string, id: string): () => void {
  const lock = new Lock(comparisonsFolder(home), LOCK, id);
  const holder = lock.tryTake();
  if (holder === undefined) return () => lock.release();
  throw new LaganError(`This comparison is running already. If it is not, remove ${holder}.`, "refused");
}
