// A session's window at each of its requests, by kind of content.
import { eras } from "../../clients/claude-code/transcript/chain.ts";
import { conversationOn, hintsFor, sessionId } from "../../clients/claude-code/transcript/session.ts";
import type { Transcript } from "../../clients/claude-code/transcript/transcript.ts";
import { Warnings } from "../../base/warnings.ts";
import { apportion } from "../../base/apportion.ts";
import { onlyPrefix, withBlocks, type Composition } from "../../core/conversation/composition.ts";
import type { Conversation } from "../../core/conversation/conversation.ts";
import type { Happening } from "../../core/cut/counterfactual.ts";
import { windowTokens, type Call } from "../../core/billing/usage.ts";
import { billedPrefix, byStep } from "../../core/conversation/weights.ts";
import { readLedger, sessionIdOf, type LedgerEntry } from "../../store/content/ledger.ts";
import type { Recording } from "../../clients/recorded/recordings.ts";
import { callOf } from "../../clients/recorded/conversation.ts";
import { stretchesOf, windowOf } from "../../clients/recorded/eras.ts";
import { happeningsIn, happeningsOnWire } from "../../clients/claude-code/transcript/cut-events.ts";
import type { Workspace } from "../../sessions/workspace.ts";

/** `tokens` is billed, and its split is estimated. What nothing accounts for is in no part. */
export interface WindowPoint extends Readonly<Composition> {
  /** When the request began, in epoch milliseconds; 0 if unknown. */
  readonly at: number;
  readonly tokens: number;
}

export interface CutMark extends Pick<LedgerEntry, "at" | "kind" | "tokensBefore" | "tokensAfter"> {
  readonly reason: string;
}

export interface WindowHistory {
  readonly points: readonly WindowPoint[];
  readonly cuts: readonly CutMark[];
}

/** Content can outweigh the bill, where the client has dropped some unrecorded: thinking, most likely. */
function fitted(call: Call, carried: Composition): WindowPoint {
  const tokens = windowTokens(call);
  const prefix = Math.min(tokens, carried.prefix);
  const rest = [carried.conversation, carried.injected, carried.toolInputs, carried.toolResults];
  const restTokens = rest.reduce((a, b) => a + b);
  const thinking = Math.min(carried.thinking, Math.max(0, tokens - prefix - restTokens));
  const shares = restTokens > tokens - prefix ? apportion(tokens - prefix, rest) : rest;
  const [conversation = 0, injected = 0, toolInputs = 0, toolResults = 0] = shares;
  return { at: call.at || 0, tokens, prefix, conversation, injected, thinking, toolInputs, toolResults };
}

function pointsOf(conversation: Conversation, prefixTokens: number): WindowPoint[] {
  const steps = byStep(conversation);
  let carried = onlyPrefix(prefixTokens);
  return conversation.calls.flatMap((call, i) => {
    carried = withBlocks(carried, steps[i]!);
    if (!conversation.model.keepsThinking && steps[i]!.some(({ kind }) => kind === "prompt"))
      carried.thinking = 0;
    return call ? fitted(call, carried) : [];
  });
}

function mainEntries(home: string, session: string): LedgerEntry[] {
  return readLedger(home).entries.filter(
    (entry) => sessionIdOf(entry) === session && (entry.kind === "fork" || !entry.agentId),
  );
}

function cutsIn(happenings: readonly Happening<LedgerEntry>[]): CutMark[] {
  return happenings.flatMap((happening) => {
    if (happening.kind !== "cut" || happening.cut.tokensAfter === happening.cut.tokensBefore) return [];
    const { cut } = happening;
    const { at, kind, tokensBefore, tokensAfter } = cut;
    return { at, kind, tokensBefore, tokensAfter, reason: cut.kind === "fork" ? "trim" : cut.reason };
  });
}

/** It weighs the transcript's blocks anew, so make the session from them afterwards. */
export function transcribedHistory({ home, models }: Workspace, transcript: Transcript): WindowHistory {
  const points = eras({ ...transcript, warnings: new Warnings(transcript.file) }).flatMap((branch) => {
    const { conversation } = conversationOn(branch, transcript, models);
    const { prefixTokens } = hintsFor(transcript, branch, conversation);
    return pointsOf(conversation, prefixTokens ?? billedPrefix(conversation) ?? 0);
  });
  return {
    points,
    cuts: cutsIn(happeningsIn(transcript.rows, mainEntries(home, sessionId(transcript.file)))),
  };
}

export function recordedHistory({ home, models }: Workspace, recording: Recording): WindowHistory {
  const stretches = stretchesOf(recording).filter((calls) => calls[0]!.kind === "main");
  const points = stretches.flatMap((calls) => {
    if (!calls.at(-1)!.body) return calls.map((call) => fitted(callOf(call, models)!, onlyPrefix(0)));
    const { conversation, window } = windowOf(recording, calls, models);
    return pointsOf(conversation, window.prefixTokens);
  });
  const entries = mainEntries(home, recording.session).filter((entry) => entry.kind === "proxy");
  const main = recording.calls.filter(({ agent }) => agent === undefined);
  return { points, cuts: cutsIn(happeningsOnWire(main, entries, models)) };
}
