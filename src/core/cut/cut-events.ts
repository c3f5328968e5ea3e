// What a session's record shows of its requests and cuts, in order. counterfactual.ts prices it.
import type { Call } from "../billing/usage.ts";
import type { Block } from "../conversation/conversation.ts";
import { changesFile, type ToolCall } from "../conversation/tools.ts";
import type { PastSummary, SummaryEvidence } from "./summary.ts";

/** Work that the model did only because something had been cut. */
export type Detour = "recall" | "repeat" | "refused edit";

/** A short result, such as "ok", is often the same for unrelated calls. */
const MIN_REPEAT_CHARS = 120;

/** Whether a result that equals cut content shows a detour. A check or an edit would have been run anyway. */
export function mayRepeat(call: ToolCall | undefined, { form, chars }: Block): boolean {
  const works = !call || call.purpose === "check" || changesFile(call);
  return !works && form === "text" && chars >= MIN_REPEAT_CHARS;
}

/** Something that a response used, and that only tool traffic held. */
export interface Need {
  /** The same for the same block. */
  readonly block: object;
  /** The number of the request, from 0, whose round held it last. */
  readonly heldBy: number;
  readonly tokens: number;
}

export interface CallEvent {
  readonly kind: "call";
  readonly call: Call;
  /** One for each of its tool calls that was a detour. */
  readonly detours: readonly Detour[];
  /** It did nothing else, so that it would not have been requested. */
  readonly onlyDetours: boolean;
  /** What its detours brought into the window. */
  readonly detourTokens?: number;
  /** The round before it, which a summary just before it would leave. */
  readonly keptTokens?: number;
  readonly needs?: readonly Need[];
  /** Its plain input would have been cached, had lagan not moved the marker. */
  readonly deferred?: boolean | undefined;
}

export interface StartEvent {
  readonly kind: "start";
  /** The system prompt and tools; and those with the client's opening notes. */
  readonly prefixTokens: number;
  readonly openingTokens: number;
  /** The recall tool's definition, if the requests carried it. */
  readonly toolTokens: number;
  readonly evidence: SummaryEvidence;
}

export type CutEvent<Cut> =
  | StartEvent
  | CallEvent
  | {
      readonly kind: "cut";
      readonly cut: Cut;
      /** What the next request would have been, and what the pointers alone took off it. */
      readonly tokensBefore: number;
      readonly contentTokens: number;
      /** The last response, for a fork, which has no billed call before the cut. */
      readonly last?: Pick<Call, "at" | "model"> | undefined;
    }
  | { readonly kind: "shortened"; readonly cut: Cut; readonly freedTokens: number }
  /** Only this share of what was cut is still part of the conversation. */
  | { readonly kind: "shrunk"; readonly share: number }
  /** The session goes on from an earlier request's response, -1 for the start. `cut` is set if a later cut's copy of it is used. */
  | { readonly kind: "rewound"; readonly to: number; readonly cut: boolean }
  | { readonly kind: "compaction"; readonly summary?: PastSummary | undefined };
