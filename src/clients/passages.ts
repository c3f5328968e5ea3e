// The text of a session, piece by piece, as `search` goes through it.
import { asArray, asObject, asString, eachString, isObject, type JsonObject } from "../base/json.ts";
import { describeCall, type ToolCall } from "../core/conversation/tools.ts";
import { readLog, splitLog } from "../core/cut/log-text.ts";
import {
  placedInInput,
  placedInNote,
  placedInPrompt,
  placedInResult,
  placedInSummary,
  type PlacedId,
} from "../core/cut/placed.ts";
import type { PASSAGE_KINDS } from "./passage-kinds.ts";
import type { SessionFacts } from "./summary.ts";

export type PassageKind = (typeof PASSAGE_KINDS)[number];

export interface Passage {
  readonly kind: PassageKind;
  readonly text: string;
  /** Epoch milliseconds; 0 if unknown. A fork's copy has the same time. */
  readonly at: number;
  /** The number of the prompt that began its turn, as `--at` takes it; 0 before the first. */
  readonly prompt: number;
  /** Set for content that lagan has cut. */
  readonly cutId?: string;
  /** For an input. */
  readonly call?: ToolCall | undefined;
  readonly input?: unknown;
  /** For a tool's result: the id of its call, and that of the log which it carries. */
  readonly answers?: string | undefined;
  readonly logId?: string | undefined;
}

/** The rank that a passage must reach to be of use. Passages rank by their kind, and then the later first. */
export interface LeastRank {
  readonly kind: PassageKind;
  readonly time: number;
}

export interface PassageRequest {
  /** A reader may pass over any line for which this is false. It is given the raw bytes, as Latin-1. */
  readonly wants: (latin1: string) => boolean;
  /**
   * A reader may pass over any passage of a lesser kind than this, or of the same kind and earlier.
   * It can rise with each visit.
   */
  readonly least?: LeastRank | undefined;
  readonly visit: (passage: Passage) => void;
  /** Is given each text that the client attached for the model, most of which are no passages. */
  readonly visitNote?: (text: string) => void;
  /** A snapshot's bytes, in place of the file's. */
  readonly bytes?: Buffer | undefined;
}

/** `id` is the session's, also for a subagent's file. */
export interface PassagesRead extends Omit<SessionFacts, "path"> {
  readonly activeAt: number;
  readonly prompts: readonly { readonly at: number; readonly text: string }[];
}

/** The parts of a message's content, in the Messages API's form. A plain string counts as one text part. */
export const contentParts = (content: unknown): JsonObject[] =>
  typeof content === "string" ? [{ text: content }] : asArray(content).filter(isObject);

/** The texts of those parts, each on a line of its own. */
export const contentText = (content: unknown): string =>
  asString(content) ??
  contentParts(content)
    .flatMap(({ text }) => asString(text) ?? [])
    .join("\n");

/** A passage whose time and turn are not known yet. */
type BarePassage = Omit<Passage, "at" | "prompt">;

/** The passages of a message's content. `classify` says what kind a plain text is. */
export function splitPassages(content: unknown, classify: (text: string) => PassageKind): BarePassage[] {
  return contentParts(content).flatMap((part): BarePassage[] => {
    if (typeof part.text === "string") return [{ kind: classify(part.text), text: part.text }];
    if (part.type === "tool_result") {
      // A log's lines for calls only repeat what is stored, but its words are nowhere else in the session.
      const { own, log, rest } = splitLog(contentText(part.content), part.tool_use_id);
      const { id: logId, said = [] } = log ? readLog(log) : {};
      return [
        { kind: "result", text: own + rest, answers: asString(part.tool_use_id), logId },
        ...said.map((text) => ({ kind: "reply", text }) as const),
      ];
    }
    if (!part.input) return [];
    const texts: string[] = [];
    eachString(part.input, [], (text) => texts.push(text));
    const call = describeCall(asString(part.id) ?? "", String(part.name), asObject(part.input) ?? {});
    return [{ kind: "input", text: texts.join("\n"), call, input: part.input }];
  });
}

/** Is shown a conversation's passages in order, and collects the pointers and logs that cuts placed in it. */
export class PlacedFinder {
  readonly placed: PlacedId[] = [];
  readonly #calls = new Map<string, ToolCall>();

  see({ kind, text, call, input, answers, logId }: BarePassage): void {
    if (call) this.#calls.set(call.id, call);
    if (logId) this.placed.push({ id: logId, as: "log" });
    if (!text.includes("[lagan:")) return;
    if (call) this.placed.push(...placedInInput(input));
    else if (answers !== undefined) {
      const answered = this.#calls.get(answers);
      if (answered) this.placed.push(...placedInResult(text, answered));
    } else if (kind === "result") this.placed.push(...placedInNote(text));
    else if (kind === "prompt") this.placed.push(...placedInPrompt(text));
    else if (kind === "summary") this.placed.push(...placedInSummary(text));
  }
}
