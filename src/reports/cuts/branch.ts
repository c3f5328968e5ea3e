// What a set of branches is, and what starting each one costs.
import type { Branched } from "../../actions/snapshots/branches.ts";
import { summarise } from "../../clients/summary.ts";
import { modelInUse } from "../../core/billing/pricing.ts";
import { promptUsd, findRates } from "../../core/cut/cost.ts";
import type { Ttl } from "../../core/billing/usage.ts";
import { type CutItem, cutItems, trimOutlook, type TrimOutlook } from "./trim.ts";

interface NewSession {
  readonly forkId: string;
  readonly forkPath: string;
  readonly resumeCommand: string;
}

/** The fields of `NewSession` are the first branch's. */
export interface BranchReport extends NewSession, Omit<TrimOutlook, "verdict"> {
  readonly snapshot: string;
  readonly branches: readonly (NewSession & { readonly name: string })[];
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
  const rates = findRates(modelInUse(conversation), plan.tokensAfter, summary.ttl);
  const imported = snapshot.sourcePath === null;
  const describe = (fork: (typeof forks)[number]): NewSession => ({
    forkId: fork.id,
    forkPath: fork.path,
    resumeCommand: forking.resume(fork, project).command,
  });
  return {
    snapshot: snapshot.name,
    ...describe(forks[0]!),
    branches: forks.map((fork) => ({ name: fork.name, ...describe(fork) })),
    ...outlook,
    cuts: cutItems(forking, plan, ids),
    dryRun,
    firstWriteUsd: rates ? promptUsd(rates, plan.tokensAfter, 0) : null,
    ttl: summary.ttl,
    sharesCache: ids.length === 0 && !imported && summarise(forking.source, now).cache.warm,
    warnings,
  };
}
