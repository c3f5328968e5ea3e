// Writes a fork: stores what the plan cuts, records that in the ledger, and only then gives the fork its name.
import path from "node:path";
import type { BranchStart, Fork, Forking, ForkPlan, ForkWriter } from "../clients/forking.ts";
import { nameSnapshotCopy } from "../clients/registry.ts";
import type { Block } from "../core/conversation/conversation.ts";
import { findPointerIds } from "../core/cut/pointer.ts";
import { scanPlaced } from "../sessions/recall/inherited.ts";
import { earlierCuts } from "../store/content/earlier-cuts.ts";
import { pickKnown, keepCut, collectStoredIds, type KeptCut, type Put } from "../store/content/keeping.ts";
import { withLease } from "../store/content/leases.ts";
import { appendToLedger, readLedger } from "../store/content/ledger.ts";
import { PackReader, PackWriter } from "../store/content/packs.ts";
import type { Snapshot } from "../store/content/snapshots.ts";
import { scratchFolder } from "../store/home.ts";
import { sha256Hex, type Content } from "../system/content.ts";
import { DraftFile } from "../system/drafts.ts";
import { makePrivateFolder, readWhole, sameContent } from "../system/files.ts";

export interface TrimTarget {
  readonly home: string;
  /** A file or a folder; without it the fork goes beside the source. */
  readonly out?: string | undefined;
  readonly dryRun?: boolean | undefined;
  readonly branch?:
    | (BranchStart & { readonly snapshot: Pick<Snapshot, "id" | "sourcePath" | "pointers"> })
    | undefined;
}

export interface Trimmed {
  /** Undefined when there was nothing to cut and no file was asked for. */
  readonly fork: Fork | undefined;
  /** The pointer id of each of the plan's replacements. */
  readonly ids: readonly string[];
}

interface WrittenFork {
  readonly fork: Fork;
  readonly kept: KeptCut;
  readonly draftPath: string;
  /** The ids in its text that may lead to what an earlier cut stored. */
  readonly openIds: readonly string[];
}

/** What a fork holds of earlier cuts. It is listed so that it is kept after the source's cuts, or its snapshot, are deleted. */
function inheritedIds(
  sourceId: string,
  { home, branch }: TrimTarget,
  { fork, kept, draftPath, openIds }: WrittenFork,
): string[] {
  const mentioned = [
    ...(branch?.snapshot.pointers ?? openIds),
    ...kept.held.filter((id) => !kept.selfContained.has(id)),
  ];
  // After a session's first cut there is nothing to find, and the fork need not be parsed.
  if (openIds.length === 0 && mentioned.length === 0) return [];
  const bytes = readWhole(draftPath);
  const own = new Set(kept.own);
  const earlier = branch?.snapshot.pointers ?? earlierCuts(home).heldIds(sourceId);
  const known = new Set([...earlier, ...kept.held]);
  const placed = [...scanPlaced(nameSnapshotCopy(fork.id, bytes), bytes), ...pickKnown(mentioned, known)];
  const needed = collectStoredIds(new PackReader(home), placed, known, kept.selfContained);
  return [...needed].filter((id) => !own.has(id));
}

function recordFork(forking: Forking, plan: ForkPlan, target: TrimTarget, written: WrittenFork): void {
  const { facts, conversation } = forking.source;
  const { home, branch } = target;
  const { fork, kept } = written;
  const inherited = inheritedIds(facts.id, target, written);
  appendToLedger(home, {
    kind: "fork",
    at: new Date().toISOString(),
    sourceId: facts.id,
    sourcePath: branch ? (branch.snapshot.sourcePath ?? "") : facts.path,
    forkId: fork.id,
    forkPath: fork.path,
    level: plan.options.level,
    model: conversation.model.id,
    tokensBefore: plan.tokensBefore,
    tokensAfter: plan.tokensAfter,
    contentTokens: plan.cut.contentTokens,
    ids: [...new Set(kept.own)],
    inherited: inherited.length > 0 ? inherited : undefined,
    carriers: kept.carriers,
    logsCleared: plan.restored?.logsCleared || undefined,
    branch: branch && { name: branch.name, snapshot: branch.snapshot.id },
    project: (branch?.cwd ?? facts.project) || undefined,
  });
}

const isInLedger = (home: string, { id }: Fork): boolean =>
  readLedger(home).entries.some((entry) => entry.kind === "fork" && entry.forkId === id);

function storeAndPublish(forking: Forking, plan: ForkPlan, target: TrimTarget, writer: ForkWriter): Trimmed {
  const { home } = target;
  const { blocks } = plan.restored ?? forking.source.conversation;
  const blockContent = (block: Block): Content => writer.blockContent(block);
  const keep = (put: Put): KeptCut =>
    keepCut(plan.cut, { blocks, unfolded: plan.restored?.unfolded, advice: plan.advice, blockContent }, put);
  const places = writer.places(target.out);
  let fork = places.next().value;
  if (target.dryRun) return { fork, ids: keep(({ bytes }) => sha256Hex(bytes)).ids };

  // Opened first, so that a folder that cannot be written fails before anything is stored.
  if (fork.install) makePrivateFolder(scratchFolder(home));
  let draft = new DraftFile(fork.install ? scratchFolder(home) : path.dirname(fork.path));
  let pack: PackWriter | undefined;
  try {
    return withLease(home, "write", () => {
      pack = new PackWriter(home);
      const kept = keep((content) => pack!.put(content));
      const { ids } = kept;
      pack.commit(forking.source.facts.id);
      // If another file has the fork's name, as when an earlier fork has been resumed, the next name is tried.
      for (;;) {
        const openIds: string[] = [];
        writer.write(fork, kept.edits, target.branch, (raw) => {
          draft.write(raw, "latin1");
          for (const id of findPointerIds(raw)) if (!kept.selfContained.has(id)) openIds.push(id);
        });
        draft.finish();
        // A fork can outlive its ledger entry, which `delete --session` removes.
        if (!fork.existed || !isInLedger(home, fork))
          recordFork(forking, plan, target, { fork, kept, draftPath: draft.path, openIds });
        pack.markRecorded();
        if (fork.install && !fork.existed) fork.install(draft.path);
        if (fork.install || draft.publish(fork.path)) return { fork, ids };
        if (sameContent(draft.path, fork.path)) return { fork: { ...fork, existed: true }, ids };
        draft.discard();
        fork = places.next().value;
        draft = new DraftFile(path.dirname(fork.path));
      }
    });
  } finally {
    pack?.discard();
    draft.discard();
  }
}

/** A crash at any point leaves spare content at worst, never a pointer to nothing. A dry run finds the same ids and writes nothing. */
export function writeTrim(forking: Forking, plan: ForkPlan, target: TrimTarget): Trimmed {
  const wanted = plan.cut.replacements.length > 0 || plan.restored?.changes || target.out !== undefined;
  const trimmed = forking.withWriter(plan, (writer) =>
    wanted ? storeAndPublish(forking, plan, target, writer) : undefined,
  );
  if (trimmed?.fork && !target.dryRun) forking.copyState?.(trimmed.fork);
  return trimmed ?? { fork: undefined, ids: [] };
}
