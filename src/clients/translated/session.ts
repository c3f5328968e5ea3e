// A session of Codex, pi or opencode, translated into the terms of the Messages API, which is what the core reads.
//
// Each of those clients has its own records, called "native" here. Its reader splits them into pieces. A piece is one
// part of a message (a text, an image, a tool call, a result or some thinking), spelled as the Messages API would spell
// it. For example, Codex's item
//
//   { type: "function_call_output", call_id: "c1", output: "3 passed" }
//
// becomes one piece whose `part` is { type: "tool_result", tool_use_id: "c1", content: "3 passed" }.
//
// Nothing is ever translated back. Each piece keeps a link to the native message that it came from, and a `put`
// function that writes a changed part into that message. So a cut is planned on the pieces, `put` changes the native
// records in place, and the client's `forkBytes` writes those out with every field that lagan does not know intact.
import { asArray, asCount, asObject, type JsonObject } from "../../base/json.ts";
import type { Reading } from "../../core/billing/readings.ts";
import type { Usage } from "../../core/billing/usage.ts";
import type { TextRole } from "../../core/conversation/content.ts";
import type { BranchStart } from "../forking.ts";
import type { LeastRank } from "../passages.ts";
import type { ClientFacts } from "../summarising.ts";

/** A client's own record, or an object within one. A cut changes it in place. */
export type Native = Record<string, unknown>;

/** Anything but an object counts as an empty one, so that a reader can look into a record of any shape. */
export const asNative = (value: unknown): Native => asObject(value) ?? {};
export const asNatives = (list: unknown): Native[] => asArray(list).map(asNative);

export const PROMPT: TextRole = { kind: "prompt" };
export const REPLY: TextRole = { kind: "reply" };
export const SUMMARY: TextRole = { kind: "summary" };
/** Text that the client added. `label` says what kind, in reports. */
export const note = (label: string): TextRole => ({ kind: "injected", label });

/** One billed API call. */
export interface ApiRequest {
  /** The same in every copy of the session, so that the request is counted once. */
  readonly id: string;
  readonly model: string;
  /** Epoch milliseconds. */
  readonly startedAt: number;
  readonly endedAt: number;
  readonly usage: Usage;
  readonly thinkingTokens?: number | undefined;
  /** The provider's service tier, such as "priority", which changes the price. */
  readonly tier?: unknown;
  effort?: string | undefined;
  /** A script made it, as with `codex exec`. */
  readonly headless?: boolean | undefined;
  /** The cost that the client itself worked out, if that is above zero. */
  readonly recordedUsd?: number | undefined;
  /** The recall tool was added or removed just before it, which changes the start of the prompt. */
  changesTools?: boolean;
  /** Why it was made. Undefined for an ordinary step of the conversation. */
  purpose?: "compaction" | "refresh" | "side call" | undefined;
}

/** One answer of the model's. All its pieces share this very object, which is how they are known to belong together. */
export interface ModelResponse {
  /** Undefined if this session was not billed for it, as when a fork took it over. */
  request?: ApiRequest | undefined;
  readonly model: string;
}

/** What a piece holds, and how a cut changes it. */
export interface PieceContent {
  readonly part: JsonObject;
  /** Whose it is, if it is plain text or media: the user's, the model's, a summary, or a note of the client's. */
  readonly role: TextRole;
  /** Set for what the model wrote. */
  readonly response?: ModelResponse | undefined;
  /** It is the first piece of a prompt. */
  readonly opens?: boolean;
  /** For a result that the client now sends as a placeholder, but still has: the part as it was. */
  readonly uncleared?: JsonObject | undefined;
  /** A call's input as the model spelled it, for a client that keeps inputs as strings. */
  readonly spelledInput?: string | undefined;
  /** Writes a changed part back into the native message. A result without this is never cut. */
  readonly put?: (part: JsonObject) => void;
  /** Takes the piece out of a message whose other parts stay, which happens only to thinking. */
  readonly remove?: () => void;
}

/** One part of a message, and where it stands in the session. */
export interface MessagePiece extends PieceContent {
  /** On a prompt's first piece: what the user typed, for a client that can put other text before that. */
  readonly typed?: string | undefined;
  /** Epoch milliseconds. Zero for history that was taken over from another session. */
  readonly at: number;
  /** Which of the session's records holds it, from 1. */
  readonly line: number;
  /** The client's own message or item that holds it. */
  readonly message?: Native;
  /** The folder that the client was working in. */
  readonly folder?: string | undefined;
}

/** The conversation that the model was sent between two compactions, where the client replaced it by a summary. */
export interface PieceEra {
  readonly pieces: MessagePiece[];
  /** The first `kept` pieces are the summary and what the client kept with it. Their bills were for the era before. */
  readonly kept: number;
  /** When the compaction that began this era happened. Undefined for the first era. */
  readonly compactedAt?: number;
}

/** What lagan writes into a fork, under the key `lagan`. A fork has no usage, so this is all that tells its size. */
export interface SourceNote {
  readonly v: 1;
  readonly sourceId: string;
  readonly tokens: number;
  readonly prefixTokens: number;
  /** How many prompts it had when `tokens` was its size. A copy that ends earlier has fewer. */
  readonly prompts?: number | undefined;
}

export function parseSourceNote(value: unknown): SourceNote | undefined {
  const { sourceId, tokens, prefixTokens, prompts } = asNative(value);
  if (typeof sourceId !== "string" || typeof tokens !== "number" || typeof prefixTokens !== "number")
    return undefined;
  return { v: 1, sourceId, tokens, prefixTokens, prompts: asCount(prompts) || undefined };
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
  /** Set if it is a fork that lagan wrote. */
  readonly note?: SourceNote | undefined;
  /** Every request that this session itself was billed, those on abandoned branches included. */
  readonly requests: readonly ApiRequest[];
  /** Everything in it, in order, whether or not the model still gets it. */
  readonly pieces: readonly MessagePiece[];
  /** What the model was sent in each era. The last is the present window. */
  readonly eras: readonly PieceEra[];
  /** The records that `MessagePiece.line` counts, for a client whose calls have their input as JSON within those. */
  readonly records?: readonly Native[];
  readonly warnings: readonly string[];
  /** For a client that saves the autopilot's cuts in its file: the eras with each message as it was first sent. */
  firstSent?(): readonly PieceEra[];
  /** What it recorded of a subscription's quota. */
  readonly readings?: () => Reading[];
  /** The file of a copy that needs no other file, and that ends before this prompt. Without one it is whole. */
  copyBefore(prompt: MessagePiece | undefined): Buffer;
  /** The file of a new session, made of the records as a cut has left them, and with no usage. */
  forkBytes(fork: ForkSpec): Buffer;
}

export interface ForkSpec {
  readonly id: string;
  readonly note: SourceNote;
  /** Set for a branch, which has a name, a folder and a last message of its own. */
  readonly start: BranchStart | undefined;
  /** The native messages that the cut has left empty, and that the fork must leave out. */
  readonly gone: ReadonlySet<unknown>;
}

export interface ReadOptions {
  /** For `search`: the reader may skip any line whose passages would rank below this one. */
  readonly least?: LeastRank | undefined;
  /** For the bill: only the requests and the session's facts are wanted, so the reader may leave the pieces out. */
  readonly skim?: boolean;
  /** Read in place of the file's content. */
  readonly bytes?: Buffer | undefined;
}
