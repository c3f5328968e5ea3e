// A transcript, read as the conversation that the model sees.
import path from "node:path";
import { modelTable, type ModelTable } from "../../../core/billing/models.ts";
import { fuller, writtenTtl, type Call, type Ttl } from "../../../core/billing/usage.ts";
import { pairResults, type Block, type Conversation } from "../../../core/conversation/conversation.ts";
import {
  fitWindow,
  TYPICAL_PREFIX_TOKENS,
  weigh,
  type Window,
  type WindowHints,
} from "../../../core/conversation/weights.ts";
import type { WindowSummary } from "../../summary.ts";
import { liveBranch, type Branch } from "./chain.ts";
import { requestStart, type Row } from "./rows.ts";
import { readTranscript, type Transcript } from "./transcript.ts";

export interface Session {
  /** The file's name, which is the id that the client resumes it by. */
  readonly id: string;
  readonly transcript: Transcript;
  readonly branch: Branch;
  readonly conversation: Conversation;
  readonly window: Window;
  /** Results whose call is not on the branch. The client sends none of them. */
  readonly orphans: ReadonlySet<Block>;
  /** The last billed request on the branch. */
  readonly lastCall: Call | undefined;
  /** The cache lifetime that the session uses. */
  readonly ttl: Ttl;
  /** The time of the branch's latest row, in epoch milliseconds; NaN if unknown. */
  readonly activeAt: number;
}

export function sessionId(file: string): string {
  return path.basename(file).replace(/\.jsonl$/i, "");
}

/** Numbers the responses, and gives each block its step. */
function callsOn({ rows, preserved }: Branch): (Call | undefined)[] {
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
    for (const block of row.blocks) block.step = calls.length;
    previous = row;
  }
  return calls;
}

export function hintsFor(transcript: Transcript, branch: Branch, conversation: Conversation): WindowHints {
  const { forkNote, prefix } = transcript;
  const units = prefix && prefix.tools.reduce((sum, tool) => sum + tool.units, prefix.systemUnits);
  const recorded = units && Math.round(units * conversation.model.tokenScale);
  if (forkNote && !conversation.calls[0] && (branch.rows[0]?.index ?? Infinity) < forkNote.index) {
    const continued = branch.rows.some((row) => row.index > forkNote.index);
    return { prefixTokens: forkNote.prefixTokens, totalTokens: continued ? undefined : forkNote.tokens };
  }
  // The first call shows the prefix only if all that it carried is on the branch.
  if (branch.partial) return { prefixTokens: recorded ?? TYPICAL_PREFIX_TOKENS };
  return conversation.calls.some(Boolean) ? {} : { prefixTokens: recorded };
}

/** Rows are shared between eras, and their blocks are weighed in place: use one conversation at a time. */
export function conversationOn(
  branch: Branch,
  transcript: Transcript,
  models: ModelTable,
): Pick<Session, "conversation" | "orphans"> {
  const found = unweighed(branch, transcript, models);
  weigh(found.conversation, models);
  return found;
}

export function unweighed(
  branch: Branch,
  transcript: Transcript,
  models: ModelTable,
): Pick<Session, "conversation" | "orphans"> {
  const calls = callsOn(branch);
  const all: Block[] = [];
  for (const row of branch.rows) for (const block of row.blocks) all.push(block);
  const orphans = pairResults(all);
  const lastModel = (
    branch.rows.findLast((row) => row.response) ?? transcript.rows.findLast((row) => row.response)
  )?.response?.model;
  const conversation = {
    blocks: orphans.size > 0 ? all.filter((block) => !orphans.has(block)) : all,
    calls,
    model: models(lastModel ?? ""),
  };
  return { conversation, orphans };
}

export function readSession(file: string, models: ModelTable = modelTable()): Session {
  return sessionOf(readTranscript(file), models);
}

export function sessionOf(transcript: Transcript, models: ModelTable): Session {
  const branch = liveBranch(transcript);
  if (branch.rows.length === 0) transcript.warnings.add(1, "the session holds no conversation");
  const { conversation, orphans } = conversationOn(branch, transcript, models);
  const { calls } = conversation;
  for (const orphan of orphans) {
    transcript.warnings.once(
      transcript.rows[orphan.source]!.line,
      "a tool result has no call; left out, as are any others",
    );
  }
  // After a thinking error the client stops sending all the thinking that came before.
  const stripped = branch.rows.findLastIndex((row) => row.type === "thinking_stripped");
  for (const row of branch.rows.slice(0, Math.max(0, stripped))) {
    for (const block of row.blocks) if (block.kind === "thinking") block.tokens = 0;
  }
  const writer = calls.findLast((call) => call && writtenTtl(call));
  return {
    id: sessionId(transcript.file),
    transcript,
    branch,
    conversation,
    window: fitWindow(conversation, hintsFor(transcript, branch, conversation)),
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
