// A window's tokens, added up by kind of content.
import type { Block, BlockKind } from "./conversation.ts";

export type Composition = Record<
  "prefix" | "conversation" | "injected" | "thinking" | "toolInputs" | "toolResults",
  number
>;

const PART_OF: Readonly<Record<BlockKind, keyof Composition>> = {
  prompt: "conversation",
  reply: "conversation",
  summary: "conversation",
  injected: "injected",
  thinking: "thinking",
  call: "toolInputs",
  input: "toolInputs",
  result: "toolResults",
  log: "toolResults",
};

/** A window that has no blocks yet. */
export const onlyPrefix = (prefix: number): Composition => ({
  prefix,
  conversation: 0,
  injected: 0,
  thinking: 0,
  toolInputs: 0,
  toolResults: 0,
});

/** A copy of `before` with the tokens of these blocks added. */
export function withBlocks(before: Composition, blocks: readonly Block[]): Composition {
  const after = { ...before };
  for (const { kind, tokens } of blocks) after[PART_OF[kind]] += tokens;
  return after;
}
