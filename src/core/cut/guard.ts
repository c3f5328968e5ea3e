// Keeps what lagan wrote into the window out of files and commands. A model that copies a pointer, or a log's
// frame, believes that it has written the content, and nothing tells it otherwise.
//
// Every pointer and frame starts with a mark: `[lagan:` and an id. A call is refused when the text that it would
// write or run has a mark that the window has too. Marks are found in text, so any client's messages will do.
// A mark that the call's file already holds goes through, and so does a call that is repeated after its refusal.
import { asObject, eachString, type JsonObject } from "../../base/json.ts";
import { findEffect } from "./guard-effect.ts";
import { ID_CHARS, isJustAPointer, isPointer } from "./pointer.ts";

interface GuardedCall {
  /** Names the conversation that makes the call. */
  readonly agent: string;
  readonly tool: string;
  readonly input: JsonObject;
}

/** The guard asks for these only about a call that would write or run a mark. */
export interface GuardLookups {
  /** The messages that the model was sent, without the call itself. If they are unknown, every mark counts. */
  readonly readWindow: () => Promise<readonly unknown[] | undefined>;
  /** Undefined if there is no such file. */
  readonly readFile: (file: string) => Promise<string | undefined>;
}

/** The one frame with no id ends an index of version 0.1.0. A backslash makes a pattern of a mark. */
const MARK = new RegExp(String.raw`(?<!\\)\[lagan:(?:[0-9a-f]{${ID_CHARS}}(?=[ \]])| end of index\])`, "g");

const findMarks = (text: string): string[] => text.match(MARK) ?? [];

/** Whether any string of an input has the start of a mark. This is all that the guard does for an ordinary call. */
export function mentionsMark(input: unknown): boolean {
  let found = false;
  eachString(input, [], (text) => (found ||= text.includes("[lagan:")));
  return found;
}

/** The window's texts that have marks. Among the model's own words, only a text that a cut replaced counts. */
function findMarkedTexts(messages: readonly unknown[]): string[] {
  const texts: string[] = [];
  for (const message of messages) {
    const fromModel = asObject(message)?.role === "assistant";
    eachString(message, [], (text, path) => {
      if (!text.includes("[lagan:")) return;
      const isInput = path.includes("input") || path.includes("arguments");
      const isOwn = isInput || (fromModel && /^(?:text|thinking)$/.test(String(path.at(-1))));
      if (!isOwn || isPointer(text)) texts.push(text);
    });
  }
  return texts;
}

/** Whether a prompt has no word of its own beside its pointers, and the guide or quotation that came with them. */
function isOnlyPointers(prompt: string, window: readonly string[]): boolean {
  const marks = findMarks(prompt);
  const sources = window.filter((text) => marks.some((mark) => text.includes(mark)));
  return prompt
    .split(/\[lagan:[^\]\n]*\]|\n/)
    .map((piece) => piece.trim())
    .every((piece) => piece === "" || sources.some((text) => text.includes(piece)));
}

/** Remembers what it has refused, so keep one for as long as the client runs. */
export class PointerGuard {
  readonly #recallTool: string;
  readonly #refused = new Set<string>();

  constructor(recallTool: string) {
    this.#recallTool = recallTool;
  }

  /** What to tell the model in place of making the call. Undefined lets the call go ahead. */
  async checkCall({ agent, tool, input }: GuardedCall, around: GuardLookups): Promise<string | undefined> {
    if (!mentionsMark(input)) return undefined;
    const { texts, replaced, files, delegates } = findEffect(tool, input);
    // The marks that the files have already.
    const held = new Set(replaced.flatMap(findMarks));
    const findNewMarks = (text: string): string[] => findMarks(text).filter((mark) => !held.has(mark));
    // Not the whole input: a model words the description of a command afresh each time.
    const key = JSON.stringify([agent, tool, texts, files]);
    if (this.#refused.has(key) || texts.flatMap(findNewMarks).length === 0) return undefined;

    for (const file of files)
      for (const mark of findMarks((await around.readFile(file)) ?? "")) held.add(mark);
    const messages = await around.readWindow();
    const window = messages && findMarkedTexts(messages);
    const known = window && new Set(window.flatMap(findMarks));
    // A model that imitates pointers can make one up. As a whole text, that is never meant either.
    const findCopied = (text: string): string[] =>
      findNewMarks(text).filter((mark) => isJustAPointer(text) || !known || known.has(mark));
    const [copied] = texts
      .filter((text) => !delegates || isOnlyPointers(text, window ?? []))
      .flatMap(findCopied);
    if (copied === undefined) return undefined;

    this.#refused.add(key);
    const shown = copied.endsWith("]") ? copied : `${copied} …]`;
    const problem = delegates
      ? `The prompt is only ${shown}, which tells the agent nothing.`
      : `${shown} is not content or a command.`;
    return (
      `This call was not made. ${problem} lagan left that line in place of text that it moved out of this conversation. ` +
      `Get the text with ${this.#recallTool}, and use that. If you do mean the line itself, repeat the same call and it will go through.`
    );
  }
}
