// A transcript, read as the conversation that the model sees.
import path from "node:path";
import { modelTable, type ModelTable } from "../../../core/billing/models.ts";
import { type Call, fuller, type Ttl, writtenTtl } from "../../../core/billing/usage.ts";
import type { Assembled, Block, Conversation, Unweighed } from "../../../core/conversation/conversation.ts";
import {
  TYPICAL_PREFIX_TOKENS,
  weigh,
  weighWindow,
  type Window,
  type WindowHints,
} from "../../../core/conversation/weights.ts";
import type { WindowSummary } from "../../summary.ts";
import { type Chain, liveChain } from "./chain.ts";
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

export function sessionId(file: string): string {
  return path.basename(file).replace(/\.jsonl$/i, "");
}

/** Numbers the responses, and notes each row's step in `steps`. */
function callsOn({ rows, preserved }: Chain, steps: Int32Array): (Call | undefined)[] {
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
      const call = {
        id,
        model,
        at: startedAt,
        terms,
        passes: usage.passes,
        thinkingTokens: usage.thinkingTokens,
      };
      calls[calls.length - 1] = fuller(calls.at(-1), call);
    }
    steps[row.index] = calls.length;
    previous = row;
  }
  return calls;
}

export function hintsFor(transcript: Transcript, branch: Chain, conversation: Conversation): WindowHints {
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
export function conversationOn(branch: Chain, transcript: Transcript, models: ModelTable): Assembled {
  return weigh(unweighed(branch, transcript, models), models);
}

export function unweighed(branch: Chain, transcript: Transcript, models: ModelTable): Unweighed {
  const steps = new Int32Array(transcript.rows.length);
  const blocks: Block[] = [];
  for (const row of branch.rows) for (const block of row.blocks) blocks.push(block);
  const lastModel = (
    branch.rows.findLast((row) => row.response) ?? transcript.rows.findLast((row) => row.response)
  )?.response?.model;
  return {
    blocks,
    calls: callsOn(branch, steps),
    model: models(lastModel ?? ""),
    stepOf: (source) => steps[source]!,
    dropsOrphans: true,
  };
}

/** The chain with weighed blocks in its rows. */
export function weighedChain(branch: Chain, { conversation, orphans }: Assembled): Chain {
  const weighed = new Map([...conversation.blocks, ...orphans].map((block) => [block.origin, block]));
  const rows = new Map<Row | undefined, Row>(
    branch.rows.map((row) => [row, { ...row, blocks: row.blocks.map((block) => weighed.get(block)!) }]),
  );
  return {
    ...branch,
    rows: [...rows.values()],
    preserved: new Set([...branch.preserved].map((row) => rows.get(row) ?? row)),
    firstBreak: rows.get(branch.firstBreak) ?? branch.firstBreak,
  };
}

/** After a thinking error the client stops sending all the thinking that came before. */
function thinkingFrom({ rows }: Chain, { blocks }: Conversation): number {
  const stripped = rows.findLastIndex((row) => row.type === "thinking_stripped");
  if (stripped < 0) return 0;
  const before = new Set(rows.slice(0, stripped).map(({ index }) => index));
  return blocks.findLastIndex(({ source }) => before.has(source)) + 1;
}

export function readSession(file: string, models: ModelTable = modelTable()): Session {
  return sessionOf(readTranscript(file), models, true);
}

/**
 * With `handedOver`, the session takes the transcript's own blocks in place of copies, which saves a large
 * trim much memory. Eras can still be made from that transcript, but no second session that is handed over.
 */
export function sessionOf(
  transcript: Transcript,
  models: ModelTable,
  handedOver = false,
  billedAfterCuts = false,
): Session {
  const branch = liveChain(transcript);
  if (branch.rows.length === 0) transcript.warnings.add(1, "the session holds no conversation");
  const weighed = weighWindow({ ...unweighed(branch, transcript, models), handedOver }, models, (found) => ({
    ...hintsFor(transcript, branch, found),
    thinkingFrom: thinkingFrom(branch, found),
    billedAfterCuts,
  }));
  const { conversation, window, orphans } = weighed;
  const { calls } = conversation;
  for (const orphan of orphans) {
    transcript.warnings.once(
      transcript.rows[orphan.source]!.line,
      "a tool result has no call; left out, as are any others",
    );
  }
  const writer = calls.findLast((call) => call && writtenTtl(call));
  return {
    id: sessionId(transcript.file),
    transcript,
    branch: handedOver ? branch : weighedChain(branch, weighed),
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

export function summaryOf({ conversation, ttl, window, lastCall, activeAt }: Session): WindowSummary {
  return {
    model: conversation.model.id,
    ttl,
    tokens: window.totalTokens,
    basis: window.basis,
    lastUsedAt: lastCall?.at || null,
    activeAt: activeAt || null,
  };
}
