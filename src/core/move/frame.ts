// The frame around a moved history, and how a reader finds one again. move-text.ts shows a whole one.
import type { Speaker } from "../cut/log-text.ts";

/** The label of a summary's block that is a moved history. No client made it, and nothing was billed for it. */
export const MOVED = "moved history";

const OPENING = /^\[lagan:([0-9a-f]{12}) moved history, marked (\w+)\]/;
const MARK_CHARS = 6;

export const HEADINGS: Readonly<Record<Speaker, string>> = {
  user: "user",
  assistant: "assistant",
  summary: "summary of what came before",
};

export interface Frame {
  /** The id of the stored history. */
  readonly id: string;
  /** Begins each heading. */
  readonly mark: string;
}

/** Chooses the frame for a history. Its mark occurs in none of `texts`, so they can neither begin a part nor end the frame, and need not be altered. */
export function chooseFrame(id: string, texts: readonly string[]): Frame {
  const stem = id.slice(0, MARK_CHARS);
  for (let attempt = 0; ; attempt++) {
    const mark = attempt === 0 ? stem : `${stem}x${attempt}`;
    if (!texts.some((text) => text.includes(mark))) return { id, mark };
  }
}

export const formatOpening = ({ id, mark }: Frame): string => `[lagan:${id} moved history, marked ${mark}]`;
export const formatHeading = ({ mark }: Frame, heading: string): string => `[${mark} ${heading}]`;

/** Undefined unless the text begins as a moved history does. */
export function parseFrame(text: string): Frame | undefined {
  const [, id, mark] = OPENING.exec(text) ?? [];
  return id && mark ? { id, mark } : undefined;
}

/** What each speaker said in a moved history, in order. */
export function readMovedWords(text: string, { mark }: Frame): { by: Speaker; text: string }[] {
  const speakers = Object.keys(HEADINGS) as Speaker[];
  return text.split(`\n[${mark} `).flatMap((part) => {
    const by = speakers.find((each) => part.startsWith(`${HEADINGS[each]}]\n`));
    return by ? { by, text: part.slice(part.indexOf("\n") + 1) } : [];
  });
}
