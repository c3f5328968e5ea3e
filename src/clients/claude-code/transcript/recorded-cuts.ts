// Finds where the ledger's cuts took effect in a transcript, and where the user went back. The plugin records a cut
// before it lands, with the uuid of the last response (`afterUuid`), so an entry alone proves nothing.
import { outputTokens, windowTokens } from "../../../core/billing/usage.ts";
import type { Happenings, RecordedCut } from "../../../core/replay/timeline.ts";
import type { LedgerEntry } from "../../../store/content/ledger.ts";
import { recordedCut } from "../../timelines.ts";
import { listMilestones, type BilledRound } from "./rounds.ts";
import { FORK_RECORD } from "./rows.ts";
import type { Transcript } from "./transcript.ts";

export interface Rewind {
  /** The index of the prompt's row. */
  readonly index: number;
  /** The id of the request that it goes on from, if it does so in the copy that a cut made. */
  readonly onCopyOf?: string | undefined;
}

interface CutsAndRewinds {
  readonly happenings: ReadonlyMap<string, Happenings>;
  readonly rewinds: readonly Rewind[];
  /** The cuts that no request has followed yet. */
  readonly waitingCuts: readonly RecordedCut[];
  /** The indexes of the rows that stand for a cut. The client writes the same kind of row for its summary. */
  readonly cutRows: ReadonlySet<number>;
}

/** A cut counts only where the transcript shows it: as a fork's record, or as a boundary before the next request. */
export function findCutsAndRewinds(transcript: Transcript, entries: readonly LedgerEntry[]): CutsAndRewinds {
  const unused = new Map<string | undefined, LedgerEntry[]>();
  for (const entry of entries)
    if ("afterUuid" in entry) unused.set(entry.afterUuid, [...(unused.get(entry.afterUuid) ?? []), entry]);
  const fork = entries.findLast((entry) => entry.kind === "fork");
  const happenings = new Map<string, Happenings>();
  const rewinds: Rewind[] = [];
  const rounds: BilledRound[] = [];
  const cutRows = new Set<number>();
  /** The cuts since the last request, and the latest of all. */
  let cuts: RecordedCut[] = [];
  let latest: RecordedCut | undefined;
  /** The row after which a cut would now be made. */
  let afterUuid: string | undefined;
  let after: RecordedCut["after"];
  for (const milestone of listMilestones(transcript)) {
    if (milestone.kind === "round") {
      rounds.push(milestone.round);
      if (cuts.length > 0) happenings.set(milestone.round.call.id, { cuts });
      cuts = [];
      afterUuid = undefined;
    } else if (milestone.kind === "rewound") {
      const target = milestone.cut && latest ? rounds[milestone.to]?.call : undefined;
      rewinds.push({ index: milestone.index, onCopyOf: target?.id });
      // Going back into a cut's copy of the conversation makes that cut again, of a shorter history.
      cuts = target ? [{ ...latest!, tokensBefore: windowTokens(target) + outputTokens(target) }] : [];
      afterUuid = milestone.afterUuid;
    } else {
      const { row } = milestone;
      const entry = unused.get(row.uuid)?.[0];
      if (row.response) after = { at: row.at, model: row.response.model };
      if (entry?.kind === "plugin") afterUuid = row.uuid;
      if (entry?.kind === "arrival") cuts.push(recordedCut(entry));
      const made =
        row.type === FORK_RECORD ? fork : row.kind === "boundary" && unused.get(afterUuid)?.shift();
      if (!made) continue;
      latest = recordedCut(made, after);
      cuts.push(latest);
      cutRows.add(row.index);
    }
  }
  return { happenings, rewinds, waitingCuts: cuts, cutRows };
}
