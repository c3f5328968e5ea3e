// The text behind one part of a window.
import { isMedia, type Block } from "../core/conversation.ts";
import { asObject, asString } from "../core/json.ts";
import { showControls } from "../core/text.ts";
import { blocksUnder } from "./context.ts";
import type { OpenWindow } from "./window.ts";

export interface ShownText {
  readonly text: string;
  /** How many characters are left out at the end. */
  readonly moreChars: number;
}

export interface Passage extends ShownText {
  readonly kind: Block["kind"];
  readonly label: string;
  /** The response that it is part of or follows. */
  readonly step: number;
  readonly tokens: number;
}

export interface PartText {
  readonly passages: readonly Passage[];
  readonly total: number;
}

const MAX_CHARS = 200_000;

export function shownText(value: unknown): ShownText {
  const text = asString(value) ?? JSON.stringify(value, undefined, 2) ?? "";
  return { text: showControls(text.slice(0, MAX_CHARS)), moreChars: Math.max(0, text.length - MAX_CHARS) };
}

function contentOf(block: Block, { valueOf, conversation }: OpenWindow): unknown {
  if (isMedia(block))
    return `(${block.image ? `an image of ${block.image.width} x ${block.image.height}` : `one ${block.form}`})`;
  const value = valueOf(block);
  const { thinking, input, attachment } = asObject(value) ?? {};
  if (block.kind === "thinking") return thinking || "(The API does not return this thinking as text.)";
  if (block.kind !== "call" || input === undefined) return attachment ?? value;
  // A call's long strings are passages of their own.
  const own = new Set(
    conversation.blocks.flatMap(({ kind, call, chars }) =>
      kind === "input" && call === block.call ? chars : [],
    ),
  );
  return JSON.stringify(
    input,
    (_, each: unknown) => (typeof each === "string" && own.has(each.length) ? "…" : each),
    2,
  );
}

/** `names` lead from the top of the context report to the part. */
export function partText(
  window: OpenWindow,
  names: readonly string[],
  from: number,
  count: number,
): PartText {
  const blocks = blocksUnder(window, names);
  const passages = blocks.slice(from, from + count).map((block): Passage => {
    const { kind, label, step, tokens } = block;
    return { kind, label, step, tokens, ...shownText(contentOf(block, window)) };
  });
  return { passages, total: blocks.length };
}
