// What a set of branches is, and what starting each one costs.
import type { Branched } from "../../actions/snapshots/branches.ts";
import { summarise } from "../../clients/summary.ts";
import { modelInUse } from "../../core/billing/pricing.ts";
import { promptUsd, ratesAt } from "../../core/cut/cost.ts";
import type { Ttl } from "../../core/billing/usage.ts";
import { type CutItem, cutItems, trimOutlook, type TrimOutlook } from "./trim.ts";

export interface BranchReport extends Omit<TrimOutlook, "verdict"> {
  readonly snapshot: string;
  /** The first branch's. */
  readonly forkId: string;
  readonly forkPath: string;
  readonly resumeCommand: string;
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

export function branchReport(branched: Branched, now: number): BranchReport {
  const { snapshot, forking, plan, ids, forks, project, dryRun, warnings } = branched;
  const { verdict: _verdict, ...outlook } = trimOutlook(forking, plan, now);
  const { conversation, summary } = forking.source;
  const rates = ratesAt(modelInUse(conversation), plan.tokensAfter, summary.ttl);
  const imported = snapshot.sourcePath === null;
  return {
    snapshot: snapshot.name,
    forkId: forks[0]!.id,
    forkPath: forks[0]!.path,
    resumeCommand: forking.resume(forks[0], project).command,
    branches: forks.map((fork) => ({
      name: fork.name,
      forkId: fork.id,
      forkPath: fork.path,
      resumeCommand: forking.resume(fork, project).command,
    })),
    ...outlook,
    cuts: cutItems(forking, plan, ids),
    dryRun,
    firstWriteUsd: rates ? promptUsd(rates, plan.tokensAfter, 0) : null,
    ttl: summary.ttl,
    sharesCache: ids.length === 0 && !imported && summarise(forking.source, now).cache.warm,
    warnings,
  };
}
