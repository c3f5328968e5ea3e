// What a set of branches is, and what starting each one costs.
import type { Branched } from "../../actions/snapshots/branches.ts";
import type { Fork } from "../../actions/trim.ts";
import { openWindow } from "../../clients/claude-code/open.ts";
import { summarise } from "../../clients/summary.ts";
import { writePrice } from "../../core/billing/cache.ts";
import { pricesAt } from "../../core/billing/models.ts";
import type { Ttl } from "../../core/billing/usage.ts";
import { cutItems, trimOutlook, type CutItem, type TrimOutlook } from "./trim.ts";

export interface BranchReport extends Omit<TrimOutlook, "verdict"> {
  readonly snapshot: string;
  /** The first branch's. */
  readonly forkId: string;
  readonly forkPath: string;
  readonly branches: readonly {
    readonly name: string;
    readonly forkId: string;
    readonly forkPath: string;
    readonly resumeCommand: string;
  }[];
  readonly cuts: readonly CutItem[];
  readonly dryRun: boolean;
  /** Modelled: writing one branch's first request to the cache. Null on an unpriced model. */
  readonly firstWriteUsd: number | null;
  readonly ttl: Ttl;
  /** Whether the branches are the same as a session whose cache is still warm, and so read it instead. */
  readonly sharesCache: boolean;
  readonly warnings: readonly string[];
}

interface BranchRun {
  readonly snapshot: string;
  readonly dryRun: boolean;
  readonly now: number;
  readonly moved: boolean;
  readonly resumeCommand: (fork: Fork) => string;
}

export function branchReport(
  { plan, ids, forks }: Branched,
  { snapshot, dryRun, now, moved, resumeCommand }: BranchRun,
): BranchReport {
  const { session, tokensAfter } = plan;
  const { verdict: _verdict, ...outlook } = trimOutlook(plan, now);
  const prices = pricesAt(session.conversation.model, tokensAfter);
  const branches = forks.map((fork) => ({
    name: fork.name,
    forkId: fork.id,
    forkPath: fork.path,
    resumeCommand: resumeCommand(fork),
  }));
  return {
    snapshot,
    forkId: forks[0]!.id,
    forkPath: forks[0]!.path,
    branches,
    ...outlook,
    cuts: cutItems(plan, ids),
    dryRun,
    firstWriteUsd: prices ? (tokensAfter * writePrice(prices, session.ttl)) / 1e6 : null,
    ttl: session.ttl,
    sharesCache: ids.length === 0 && !moved && summarise(openWindow(session), now).cache.warm,
    warnings: session.transcript.warnings
      .list()
      .map((warning) => warning.replace(session.transcript.file, snapshot)),
  };
}
