// A session of Codex, pi or opencode, in the Messages API's terms, which is what the core reads.
import { asArray, asCount, asObject, type JsonObject } from "../../base/json.ts";
import type { Least } from "../passages.ts";
import type { Reading } from "../../core/billing/readings.ts";
import type { Usage } from "../../core/billing/usage.ts";
import type { TextRole } from "../../core/conversation/content.ts";
import type { BranchStart } from "../forking.ts";
import type { ClientFacts, SummariserFor } from "../summarising.ts";

/** A client's own record, which a cut changes in place. */
export type Native = Record<string, unknown>;
export const nativeOf = (value: unknown): Native => asObject(value) ?? {};
export const nativesIn = (list: unknown): Native[] => asArray(list).map(nativeOf);

/** Clients record 0 for a subscription and for a model that they do not know. */
export const recordedCost = (usd: unknown): number | undefined =>
  typeof usd === "number" && usd > 0 && Number.isFinite(usd) ? usd : undefined;

export interface Request {
  /** The same in every copy of the session. */
  readonly id: string;
  readonly model: string;
  /** Epoch milliseconds. */
  readonly startedAt: number;
  readonly endedAt: number;
  readonly usage: Usage;
  readonly thinkingTokens?: number | undefined;
  readonly tier?: unknown;
  effort?: string | undefined;
  readonly headless?: boolean | undefined;
  /** What the client worked out that it cost, if that is more than nothing. */
  readonly recordedUsd?: number | undefined;
  /** The recall tool came or went just before it, which changes the start of the prompt. */
  changesTools?: boolean;
  /** Set unless it is a step of the conversation. */
  purpose?: "compaction" | "refresh" | "side call" | undefined;
}

/** What a response's pieces share. */
export interface Response {
  /** Undefined if nothing was billed for it here. */
  request?: Request | undefined;
  readonly model: string;
}

/** One part of a message. */
export interface Piece {
  readonly part: JsonObject;
  /** For a result that the client sends as a placeholder, but still has: the part as it was. */
  readonly uncleared?: JsonObject | undefined;
  /** What it is, if it is plain text or media. */
  readonly role: TextRole;
  /** Set for what the model wrote. */
  readonly response?: Response | undefined;
  /** It is where a prompt begins. */
  readonly opens?: boolean;
  /** There, what the user typed, if the client can put something else before it. */
  readonly typed?: string | undefined;
  /** Zero for history that was taken over from another session. */
  readonly at: number;
  /** Which of the translated session's records holds it, from 1. */
  readonly line: number;
  /** The client's own message or item that holds it. */
  readonly message?: Native;
  /** The folder that the client was working in. */
  readonly folder?: string | undefined;
  /** Writes a changed part back into that message. Without it, a result is never cut. */
  readonly put?: (part: JsonObject) => void;
  /** Takes it out of a message whose other parts stay, which happens only to thinking. */
  readonly remove?: () => void;
  /** A call's input as the model spelled it, where the client keeps that. */
  readonly spelledInput?: string | undefined;
}

/** The conversation between two compactions. */
export interface Stretch {
  readonly pieces: Piece[];
  /** This many at the start were kept through the compaction, so their bills are for another window. */
  readonly kept: number;
  readonly compactedAt?: number;
}

/** What a fork says of itself, in place of the usage that it leaves out. */
export interface ForkNote {
  readonly v: 1;
  readonly sourceId: string;
  readonly tokens: number;
  readonly prefixTokens: number;
  /** How many prompts it had when `tokens` was its size. A copy that ends earlier has fewer. */
  readonly prompts?: number | undefined;
}

export function forkNoteIn(value: unknown): ForkNote | undefined {
  const { sourceId, tokens, prefixTokens, prompts } = nativeOf(value);
  const isNote =
    typeof sourceId === "string" && typeof tokens === "number" && typeof prefixTokens === "number";
  return isNote
    ? { v: 1, sourceId, tokens, prefixTokens, prompts: asCount(prompts) || undefined }
    : undefined;
}

export interface Translated extends ClientFacts {
  readonly file: string;
  readonly id: string;
  /** For a subagent: the session that it works for, and its type. */
  readonly agent?: { readonly session: string; readonly type: string } | undefined;
  readonly title: string;
  readonly project: string;
  readonly model: string;
  readonly activeAt: number;
  readonly note?: ForkNote | undefined;
  /** Every request that this session itself was billed, on any branch. */
  readonly requests: readonly Request[];
  /** Everything in it, in order, whether or not the model still gets it. */
  readonly pieces: readonly Piece[];
  /** The last is the present one. */
  readonly stretches: readonly Stretch[];
  /** For a client that saves live cuts: the stretches with each message as it was first sent, and none left out. */
  firstSent?(): readonly Stretch[];
  /** What it recorded of the quota. */
  readonly readings?: () => Reading[];
  readonly warnings: readonly string[];
  /** A copy that stands alone, and ends before that prompt. */
  copyBefore(prompt: Piece | undefined): Buffer;
  /** A new session with no usage, of the records as they now are. */
  forkBytes(fork: NewFork): Buffer;
  /** A call's input as the file spells it, for a client that keeps it as JSON and not as a string. */
  spelledInput?(call: Piece): string | undefined;
}

export interface NewFork {
  readonly id: string;
  readonly note: ForkNote;
  readonly start: BranchStart | undefined;
  /** The messages that a cut has left empty. */
  readonly gone: ReadonlySet<unknown>;
}

export interface Summarising {
  readonly summariser: SummariserFor;
}

export interface ReadOptions {
  /** Only passages are wanted, and none that is below this. */
  readonly least?: Least | undefined;
  /** Only the requests and the facts are wanted. */
  readonly skim?: boolean;
  /** In place of the file's. */
  readonly bytes?: Buffer | undefined;
}

export const PROMPT: TextRole = { kind: "prompt" };
export const REPLY: TextRole = { kind: "reply" };
export const SUMMARY: TextRole = { kind: "summary" };
export const note = (label: string): TextRole => ({ kind: "injected", label });

export const textPart = (text: unknown): JsonObject => ({
  type: "text",
  text: typeof text === "string" ? text : "",
});
export const imagePart = (base64: unknown): JsonObject => ({
  type: "image",
  source: { type: "base64", data: base64 },
});
export const base64In = (url: unknown): string | undefined =>
  /^data:[^,]*;base64,([^]*)/.exec(String(url))?.[1];

/** Lays a cut's pointers and logs over a client's own list of texts and images, which has the same order. */
export function withPointers(own: unknown, edited: unknown, textType = "text"): Native[] {
  // An empty list has no entry for a log to go into.
  if (typeof edited === "string") return [{ type: textType, text: edited }];
  const parts = nativesIn(edited);
  return nativesIn(own).map((entry, i) => {
    const { text } = parts[i] ?? {};
    return typeof text !== "string" || text === entry.text ? entry : { type: textType, text };
  });
}

export const without = (list: unknown, entry: Native): Native[] =>
  nativesIn(list).filter((each) => each !== entry);
