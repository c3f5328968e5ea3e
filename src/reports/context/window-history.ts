// A session's window at each of its requests, by kind of content.
import { apportion } from "../../base/apportion.ts";
import { unlessFault } from "../../base/errors.ts";
import type { OpenSession } from "../../clients/client.ts";
import { windowTokens, type Call } from "../../core/billing/usage.ts";
import { onlyPrefix, withBlocks, type Composition } from "../../core/conversation/composition.ts";
import type { Conversation } from "../../core/conversation/conversation.ts";
import { groupByStep } from "../../core/conversation/weights.ts";
import type { RecordedCut } from "../../core/replay/timeline.ts";
import type { Recording } from "../../recordings/recordings.ts";
import { sessionId } from "../../sessions/find.ts";
import { findRecording } from "../../sessions/open.ts";
import { readLedger, entrySessionId, type LedgerEntry } from "../../store/content/ledger.ts";
import { defineReport, SESSION_FILE, windowStamp } from "../report.ts";
import { contextReport } from "./context.ts";

/** `tokens` is billed, and its split is estimated. What nothing accounts for is in no part. */
export interface WindowPoint extends Readonly<Composition> {
  /** When the request began, in epoch milliseconds; 0 if unknown. */
  readonly at: number;
  readonly tokens: number;
  /** Its number in the proxy's list, which also has subagents' requests and failed ones. Absent if the proxy missed it. */
  readonly listed?: number;
}

export interface CutMark extends Pick<LedgerEntry, "at" | "kind" | "tokensBefore" | "tokensAfter"> {
  readonly reason: string;
  /** The first request that carried it, from 0. */
  readonly request: number;
}

export interface WindowChartData {
  readonly points: readonly WindowPoint[];
  readonly cuts: readonly CutMark[];
  /** The requests, from 0, at which the conversation began anew, as after a compaction. */
  readonly starts: readonly number[];
}

/** Content can outweigh the bill, where the client has dropped some unrecorded: thinking, most likely. */
function fitToBill(call: Call, carried: Composition): WindowPoint {
  const tokens = windowTokens(call);
  const prefix = Math.min(tokens, carried.prefix);
  const rest = [carried.conversation, carried.injected, carried.toolInputs, carried.toolResults];
  const restTokens = rest.reduce((a, b) => a + b);
  const thinking = Math.min(carried.thinking, Math.max(0, tokens - prefix - restTokens));
  const shares = restTokens > tokens - prefix ? apportion(tokens - prefix, rest) : rest;
  const [conversation = 0, injected = 0, toolInputs = 0, toolResults = 0] = shares;
  return { at: call.at || 0, tokens, prefix, conversation, injected, thinking, toolInputs, toolResults };
}

function listPoints(conversation: Conversation, prefixTokens: number): WindowPoint[] {
  const steps = groupByStep(conversation);
  let carried = onlyPrefix(prefixTokens);
  return conversation.calls.flatMap((call, i) => {
    carried = withBlocks(carried, steps[i]!);
    if (!conversation.model.keepsThinking && steps[i]!.some(({ kind }) => kind === "prompt"))
      carried.thinking = 0;
    return call ? fitToBill(call, carried) : [];
  });
}

function mainEntries(home: string, session: string): LedgerEntry[] {
  return readLedger(home).entries.filter(
    (entry) => entrySessionId(entry) === session && (entry.kind === "fork" || !entry.agentId),
  );
}

/** Finds the first request that carried each cut. `ids` are those of the chart's requests. */
function placeCuts(open: OpenSession, entries: readonly LedgerEntry[], ids: readonly string[]): CutMark[] {
  const made = entries.filter(({ tokensBefore, tokensAfter }) => tokensAfter !== tokensBefore);
  const timeline = made.length > 0 ? open.replay(() => true, entries).timeline : [];
  return made.flatMap((cut) => {
    const isThis = ({ entry, tokensBefore }: RecordedCut): boolean =>
      entry === cut && tokensBefore !== undefined;
    const next = timeline.find(({ cuts }) => cuts?.some(isThis));
    const { at, kind, tokensBefore, tokensAfter } = cut;
    // A cut that no request has followed yet stands after the last one.
    const isAfterLast = Date.parse(at) >= (timeline.at(-1)?.call.at ?? 0);
    const isPending = kind === "fork" || (kind === "plugin" && isAfterLast);
    if (!next && !isPending) return [];
    const request = next && ids.includes(next.call.id) ? ids.indexOf(next.call.id) : ids.length;
    const reason = cut.kind === "fork" ? "trim" : cut.reason;
    return { at, kind, tokensBefore, tokensAfter, request, reason };
  });
}

/** A page asks again as the clock moves, when the session has not changed. */
const histories = new WeakMap<OpenSession, WindowChartData>();

function buildHistory(
  open: OpenSession,
  entries: readonly LedgerEntry[],
  recording?: Recording,
): WindowChartData {
  const points: WindowPoint[] = [];
  const starts: number[] = [];
  const ids: string[] = [];
  for (const { conversation, prefixTokens } of open.eras("main")) {
    starts.push(points.length);
    for (const point of listPoints(conversation, prefixTokens)) points.push(point);
    for (const call of conversation.calls) if (call) ids.push(call.id);
  }
  const numbers = new Map(recording?.calls.map((call, i) => [call.id, i + 1]));
  return {
    points: recording ? points.map((point, i) => ({ ...point, listed: numbers.get(ids[i]) })) : points,
    starts,
    cuts: placeCuts(open, entries, ids),
  };
}

/** What the dashboard's page on one session opens with. */
export const session = defineReport({
  query: { file: SESSION_FILE },
  stamp: windowStamp,
  run({ file }, sessions) {
    const { home } = sessions.workspace;
    const { own, sent, window } = sessions.open(file);
    const shown = own.outline ? (unlessFault(window) ?? own.outline()) : window();
    const recorded = findRecording(home, file) !== undefined;
    const recording = recorded ? unlessFault(() => sessions.recordings.of(file)) : undefined;
    const entries = mainEntries(home, sessionId(file));
    const open = sent();
    const history = histories.get(open) ?? buildHistory(open, entries, recording);
    histories.set(open, history);
    const moves = entries.flatMap((entry) =>
      entry.kind === "fork" && entry.move ? { client: entry.move.from, id: entry.sourceId } : [],
    );
    return {
      context: contextReport(sessions.workspace, shown),
      history,
      recorded,
      canFork: own.forking !== undefined,
      hasCuts: entries.length > 0,
      /** The client that it was moved here from, and the session there. */
      movedFrom: moves[0] ?? null,
    };
  },
});
