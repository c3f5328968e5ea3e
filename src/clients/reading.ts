import type { Batch, Origin } from "../store/billing/call-records.ts";
import type { Glance } from "./summary.ts";
import type { TitleClues } from "./claude-code/transcript/titles.ts";
import type { Thread } from "./claude-code/billing/agents.ts";

/** All that the index keeps about one transcript. */
export interface Reading {
  readonly origin: Origin;
  /** Size, times and inode: while these hold, the file is not opened. */
  readonly stamp: string;
  /** A hash of the first and last bytes that were read, to tell growth from a rewrite. */
  readonly fingerprint: string;
  readonly lines: number;
  readonly clues: TitleClues;
  readonly threads: readonly (readonly [string, Thread])[];
  readonly inherited: boolean;
  readonly forkOf: string | null;
  readonly warnings: readonly string[];
  /** Absent for a subagent's file, or one with no conversation. */
  readonly glance: Glance | undefined;
}

export interface Scanned {
  readonly reading: Reading;
  readonly batch: Batch;
}
