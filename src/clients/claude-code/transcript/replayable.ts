// Reads a transcript as a timeline: every window that it has had, with what each block's text holds.
import { valueAt } from "../../../base/json.ts";
import type { ModelTable } from "../../../core/billing/models.ts";
import type { Call } from "../../../core/billing/usage.ts";
import type { Block } from "../../../core/conversation/conversation.ts";
import type { BlockText } from "../../../core/replay/needs.ts";
import {
  buildTimeline,
  type RecordedCut,
  type RecordedWindow,
  type Timeline,
} from "../../../core/replay/timeline.ts";
import type { LedgerEntry } from "../../../store/content/ledger.ts";
import { readBlockText } from "../../timelines.ts";
import { chainBefore, findLiveChain } from "./chain.ts";
import { findCutsAndRewinds, type Rewind } from "./recorded-cuts.ts";
import { buildSession, collectChain, findWindowHints, type Session } from "./session.ts";
import { readTranscript } from "./transcript.ts";

export interface Replayable {
  readonly session: Session;
  /** The session's timeline, for `replay`. */
  readonly eras: Timeline;
  /** The cuts that no request has followed yet. */
  readonly waitingCuts: readonly RecordedCut[];
}

/**
 * `counts` says whether a call is this session's own, and not shared with one that was read before.
 * Given the ledger's `cuts` of the session, the timeline shows those too.
 */
export function readReplayable(
  file: string,
  models: ModelTable,
  counts: (call: Call) => boolean = () => true,
  cuts: readonly LedgerEntry[] = [],
): Replayable {
  const texts = new Map<Block, BlockText | undefined>();
  const transcript = readTranscript(file, ({ blocks }, record) => {
    for (const block of blocks)
      texts.set(block, readBlockText(block, blocks, valueAt(record, block.path), cuts.length > 0));
  });
  const { happenings, rewinds, waitingCuts, cutRows } = findCutsAndRewinds(transcript, cuts);
  const live = findLiveChain(transcript);
  const boundaries = transcript.boundaries.filter(({ sidechain }) => sidechain === live.sidechain);
  // A window ends at each boundary and at each rewind.
  const ends: Rewind[] = [...boundaries, ...rewinds].toSorted((a, b) => a.index - b.index);
  const chains = [...ends.map(({ index }) => chainBefore(transcript, index)), live];
  const windows = chains.flatMap((chain, i): RecordedWindow | [] => {
    if (chain.rows.length === 0 || chain.sidechain !== live.sidechain) return [];
    const conversation = collectChain(chain, transcript, models);
    const { prefixTokens } = findWindowHints(transcript, chain, conversation);
    const start = chain.rows[0]!.index;
    const summary = cutRows.has(start) ? undefined : transcript.summaries.get(start);
    return { conversation, prefixTokens, summary, rewoundTo: ends[i - 1]?.onCopyOf };
  });
  const eras = buildTimeline({ windows, models, texts, happenings, counts });
  return { session: buildSession(transcript, models), eras, waitingCuts };
}
