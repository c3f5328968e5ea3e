// The text of a session, piece by piece, as `search` goes through it.
import { asArray, asObject, asString, eachString } from "../base/json.ts";
import { describeCall, type ToolCall } from "../core/conversation/tools.ts";
import { readLog, splitLog } from "../core/cut/log-text.ts";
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
}

export interface PassageRequest {
  /** A reader may pass over any line for which this is false. It is given the raw bytes, as Latin-1. */
  readonly wants: (latin1: string) => boolean;
  readonly visit: (passage: Passage) => void;
  /** A snapshot's bytes, in place of the file's. */
  readonly bytes?: Buffer | undefined;
}

/** `id` is the session's, also for a subagent's file. */
export interface PassagesRead extends Omit<SessionFacts, "path"> {
  readonly activeAt: number;
  readonly prompts: readonly { readonly at: number; readonly text: string }[];
}

export function textIn(content: unknown): string {
  return (
    asString(content) ??
    asArray(content)
      .flatMap((part) => asString(asObject(part)?.text) ?? [])
      .join("\n")
  );
}

/** Of a message's content in the Messages API's form. `kindOf` says what a plain text is. */
export function passagesIn(
  content: unknown,
  kindOf: (text: string) => PassageKind,
): Omit<Passage, "at" | "prompt">[] {
  return (typeof content === "string" ? [{ text: content }] : asArray(content)).flatMap(
    (entry): Omit<Passage, "at" | "prompt">[] => {
      const part = asObject(entry) ?? {};
      if (typeof part.text === "string") return [{ kind: kindOf(part.text), text: part.text }];
      if (part.type === "tool_result") {
        // A log's lines for calls only repeat what is stored, but its words are nowhere else in the session.
        const { own, log, rest } = splitLog(textIn(part.content), part.tool_use_id);
        const said = log ? readLog(log).said : [];
        return [
          { kind: "result", text: own + rest },
          ...said.map((text) => ({ kind: "reply", text }) as const),
        ];
      }
      if (!part.input) return [];
      const texts: string[] = [];
      eachString(part.input, [], (text) => texts.push(text));
      return [
        {
          kind: "input",
          text: texts.join("\n"),
          call: describeCall("", String(part.name), asObject(part.input) ?? {}),
        },
      ];
    },
  );
}
