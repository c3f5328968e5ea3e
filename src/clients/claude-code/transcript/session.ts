// A transcript, read as the conversation that the model sees.
import { modelTable, type ModelTable } from "../../../core/billing/models.ts";
import { pickFullerBill, writtenTtl, type Call, type Ttl } from "../../../core/billing/usage.ts";
import type { Assembled, Block, Conversation, Unweighed } from "../../../core/conversation/conversation.ts";
import {
  TYPICAL_PREFIX_TOKENS,
  weighConversation,
  weighWindow,
  type Window,
  type WindowHints,
} from "../../../core/conversation/weights.ts";
import type { WindowSummary } from "../../summary.ts";
import { sessionId } from "../locate.ts";
import { findLiveChain, type Chain } from "./chain.ts";
import { requestStart, type Row } from "./rows.ts";
import { readTranscript, type Transcript } from "./transcript.ts";

export interface Session {
  /** The file's name, which is the id that the client resumes it by. */
  readonly id: string;
  readonly transcript: Transcript;
  /** The rows that a resumed session sends. The name is part of the library. */
  readonly branch: Chain;
  readonly conversation: Conversation;
  readonly window: Window;
  /** Results whose call is not on the chain. The client sends none of them. */
  readonly orphans: ReadonlySet<Block>;
  /** The last billed request on the chain. */
  readonly lastCall: Call | undefined;
  /** The cache lifetime that the session uses. */
  readonly ttl: Ttl;
  /** The time of the chain's latest row, in epoch milliseconds; NaN if unknown. */
  readonly activeAt: number;
}

/** The billed request of each response, if it has one. Also notes in `steps` how many responses each row follows. */
function collectCalls({ rows, preserved }: Chain, steps: Int32Array): (Call | undefined)[] {
  const calls: (Call | undefined)[] = [];
  let currentId: string | undefined;
  let startedAt = NaN;
  let previous: Row | undefined;
  for (const row of rows) {
    const { response } = row;
    if (response && response.id !== currentId) {
      currentId = response.id;
      calls.push(undefined);
      startedAt = requestStart(row, previous);
    }
    if (response?.usage && !preserved.has(row)) {
      const { id, model, terms, usage } = response;
      const { passes, thinkingTokens } = usage;
      const call = { id, model, at: startedAt, terms, passes, thinkingTokens };
      calls[calls.length - 1] = pickFullerBill(calls.at(-1), call);
    }
    steps[row.index] = calls.length;
    previous = row;
  }
  return calls;
}

/** What the transcript tells of the size of the prefix and of the window, where no bill on the chain shows them. */
export function findWindowHints(
  transcript: Transcript,
  branch: Chain,
  conversation: Conversation,
): WindowHints {
  const { forkNote, prefix } = transcript;
  const units = prefix && prefix.tools.reduce((sum, tool) => sum + tool.units, prefix.systemUnits);
  const recorded = units && Math.round(units * conversation.model.tokenScale);
  if (forkNote && !conversation.calls[0] && (branch.rows[0]?.index ?? Infinity) < forkNote.index) {
    const continued = branch.rows.some((row) => row.index > forkNote.index);
    return { prefixTokens: forkNote.prefixTokens, totalTokens: continued ? undefined : forkNote.tokens };
  }
  // The first call shows the prefix only if all that it carried is on the chain.
  if (branch.partial) return { prefixTokens: recorded ?? TYPICAL_PREFIX_TOKENS };
  return conversation.calls.some(Boolean) ? {} : { prefixTokens: recorded };
}

/** The conversation of one era, each block at what it weighed when it first went out. */
export function weighChain(branch: Chain, transcript: Transcript, models: ModelTable): Assembled {
  return weighConversation(collectChain(branch, transcript, models), models);
}

/** The chain's blocks and requests, before the bills are shared out among the blocks. */
export function collectChain(branch: Chain, transcript: Transcript, models: ModelTable): Unweighed {
  const steps = new Int32Array(transcript.rows.length);
  const blocks: Block[] = [];
  for (const row of branch.rows) for (const block of row.blocks) blocks.push(block);
  const last = branch.rows.findLast((row) => row.response) ?? transcript.rows.findLast((row) => row.response);
  return {
    blocks,
    calls: collectCalls(branch, steps),
    model: models(last?.response?.model ?? ""),
    stepOf: (source) => steps[source]!,
    dropsOrphans: true,
  };
}

/** The index of the first block whose thinking is still sent. After an API error the client drops all before. */
function findThinkingStart({ rows }: Chain, { blocks }: Conversation): number {
  const stripped = rows.findLastIndex((row) => row.type === "thinking_stripped");
  if (stripped < 0) return 0;
  const before = new Set(rows.slice(0, stripped).map(({ index }) => index));
  return blocks.findLastIndex(({ source }) => before.has(source)) + 1;
}

/** Throws a `LaganError` for a file that cannot be read, or is no transcript. Damage in it is only a warning. */
export function readSession(file: string, models: ModelTable = modelTable()): Session {
  return buildSession(readTranscript(file), models);
}

/**
 * Weighs the transcript's own blocks in place, which saves a large trim much memory. Eras can still be made from that
 * transcript, but no second session. With `billedAfterCuts`, the proxy sent less than the transcript holds.
 */
export function buildSession(transcript: Transcript, models: ModelTable, billedAfterCuts = false): Session {
  const { file, rows, warnings } = transcript;
  const branch = findLiveChain(transcript, warnings);
  if (branch.rows.length === 0) warnings.add(1, "the session holds no conversation");
  const own = { ...collectChain(branch, transcript, models), handedOver: true };
  const { conversation, window, orphans } = weighWindow(own, models, (found) => ({
    ...findWindowHints(transcript, branch, found),
    thinkingFrom: findThinkingStart(branch, found),
    billedAfterCuts,
  }));
  const { calls } = conversation;
  for (const { source } of orphans)
    warnings.once(rows[source]!.line, "a tool result has no call; left out, as are any others");
  const writer = calls.findLast((call) => call && writtenTtl(call));
  return {
    id: sessionId(file),
    transcript,
    branch,
    conversation,
    window,
    orphans,
    lastCall: calls.findLast(Boolean),
    ttl: (writer && writtenTtl(writer)) ?? "5m",
    activeAt: branch.rows.reduce(
      (latest, { at }) => (at > latest || Number.isNaN(latest) ? at : latest),
      NaN,
    ),
  };
}

export function summariseSession({ conversation, ttl, window, lastCall, activeAt }: Session): WindowSummary {
  return {
    model: conversation.model.id,
    ttl,
    tokens: window.totalTokens,
    basis: window.basis,
    lastUsedAt: lastCall?.at || null,
    activeAt: activeAt || null,
  };
}
