// The billed requests of a transcript in order, with lagan's cuts where they took effect.
import type { ModelTable } from "../../../core/billing/models.ts";
import { promptTokens, type Call } from "../../../core/billing/usage.ts";
import type { Block } from "../../../core/conversation/conversation.ts";
import { unanchoredTokens } from "../../../core/conversation/weights.ts";
import { RECALL_TOOL_TOKENS } from "../../../core/cut/cost.ts";
import type { CutEvent, StartEvent } from "../../../core/cut/cut-events.ts";
import { summariserIn, type LedgerEntry } from "../../../store/content/ledger.ts";
import { Detours, type Texts } from "./detours.ts";
import { milestonesOf } from "./rounds.ts";
import { FORK_RECORD } from "./rows.ts";
import type { Transcript } from "./transcript.ts";

function startOf(transcript: Transcript, entries: readonly LedgerEntry[], models: ModelTable): StartEvent {
  const { rows, forkNote, summaryEvidence } = transcript;
  const first = rows.findIndex(({ response }) => response);
  const response = rows[first]?.response;
  const opening = rows.slice(0, first).flatMap(({ blocks }) => blocks);
  const weight = (blocks: readonly Block[]): number =>
    blocks.reduce((sum, block) => sum + unanchoredTokens(block, models(response?.model ?? "")), 0);
  const billed = response?.usage && promptTokens(response.usage.passes[0]!) - weight(opening);
  const prefixTokens = Math.max(0, forkNote?.prefixTokens ?? billed ?? 0);
  // A release before this one kept no threshold, but it did say which cuts stood in for a summary.
  const answered = entries.findLast((entry) => entry.kind === "plugin" && entry.reason === "compaction");
  return {
    kind: "start",
    prefixTokens,
    openingTokens: prefixTokens + weight(opening.filter(({ kind }) => kind === "injected")),
    toolTokens: entries.some(({ kind }) => kind !== "fork") ? RECALL_TOOL_TOKENS : 0,
    evidence: {
      ...summaryEvidence,
      summarisedAtTokens: summaryEvidence.summarisedAtTokens ?? answered?.tokensBefore,
      asked: summariserIn(entries),
    },
  };
}

/**
 * A cut counts only where the transcript shows it: as a fork's record, or as a boundary before the next request.
 * Without `texts`, the events show no detours and no needs.
 */
export function cutEventsIn(
  transcript: Transcript,
  entries: readonly LedgerEntry[],
  models: ModelTable,
  texts?: Texts,
): CutEvent<LedgerEntry>[] {
  const unused = new Map<string | undefined, LedgerEntry[]>();
  for (const entry of entries)
    if ("afterUuid" in entry && !unused.get(entry.afterUuid)?.push(entry))
      unused.set(entry.afterUuid, [entry]);
  const fork = entries.findLast((entry) => entry.kind === "fork");
  const events: CutEvent<LedgerEntry>[] = [startOf(transcript, entries, models)];
  const detours = texts && new Detours(texts, models);
  /** The row after which a cut would now be made. */
  let afterUuid: string | undefined;
  let last: Pick<Call, "at" | "model"> | undefined;
  const addCut = (cut: LedgerEntry): void => {
    events.push({ kind: "cut", cut, tokensBefore: cut.tokensBefore, contentTokens: cut.contentTokens, last });
    for (const id of cut.ids) detours?.cutIds.add(id);
  };
  for (const milestone of milestonesOf(transcript)) {
    if (milestone.kind === "rewound") {
      events.push(milestone);
      afterUuid = milestone.afterUuid;
    }
    if (milestone.kind === "round") {
      const { round } = milestone;
      afterUuid = undefined;
      events.push(
        detours?.eventOf(round) ?? { kind: "call", call: round.call, detours: [], onlyDetours: false },
      );
    }
    if (milestone.kind !== "row") continue;
    const { row } = milestone;
    const entry = unused.get(row.uuid)?.[0];
    if (row.response) last = { at: row.at, model: row.response.model };
    if (entry?.kind === "plugin") afterUuid = row.uuid;
    if (entry?.kind === "arrival")
      events.push({ kind: "shortened", cut: entry, freedTokens: entry.contentTokens });
    if (row.type === FORK_RECORD && fork) addCut(fork);
    if (row.kind !== "boundary") continue;
    const cut = unused.get(afterUuid)?.shift();
    if (cut) addCut(cut);
    else events.push({ kind: "compaction", summary: transcript.summaries.get(row.index) });
  }
  detours?.finish(models(last?.model ?? ""));
  return events;
}
