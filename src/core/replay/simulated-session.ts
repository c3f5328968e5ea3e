// The state that the simulator (simulator.ts) carries from one request to the next, apart from the cache.
import { sumTokens, type Block } from "../conversation/conversation.ts";
import { Removed } from "./removed.ts";
import type { Moment, RecordedCut, Restart } from "./timeline.ts";

export interface SimulatedSession {
  /** The blocks that the next request carries. */
  readonly window: Block[];
  readonly removed: Removed;
  /** The prefix and the client's opening notes, which a summary does not shrink. */
  readonly openingTokens: number;
  /** How much larger this window is than the recorded one. It is negative after a simulated cut. */
  extraTokens: number;
  /** The last request, with its size and what it read from the cache in this scenario. */
  last: { readonly moment: Moment; readonly tokens: number; readonly readTokens: number } | undefined;
  /** The size of each request since the last summary. */
  readonly sizes: number[];
  /** The steps of the last summary and of the last cut. */
  firstStep: number;
  cutStep: number;
  /** A model that has lost its thinking writes a little more. That can be so in the scenario, the record or both. */
  lostThinking: boolean;
  recordLostThinking: boolean;
  /** The latest of lagan's real cuts that this scenario has undone, and the tokens that all of them took out. */
  undone: { readonly cut: RecordedCut; readonly tokens: number } | undefined;
}

/** A session that is exactly the recorded one, at a point where the recorded window begins anew. */
export function startSession({ blocks, firstStep, prefixTokens }: Restart): SimulatedSession {
  const notes = blocks.filter(
    ({ kind, hold, step }) => step === firstStep && kind === "injected" && hold === "always",
  );
  return {
    window: [...blocks],
    removed: new Removed(),
    openingTokens: prefixTokens + sumTokens(notes),
    extraTokens: 0,
    last: undefined,
    sizes: [],
    firstStep,
    cutStep: -Infinity,
    lostThinking: false,
    recordLostThinking: false,
    undone: undefined,
  };
}

/** A copy that later requests do not change, for a rewind to go back to. */
export const copySession = (session: SimulatedSession): SimulatedSession => ({
  ...session,
  window: [...session.window],
  sizes: [...session.sizes],
  removed: session.removed.copy(),
});

export const hasThinking = ({ window }: SimulatedSession): boolean =>
  window.some(({ kind }) => kind === "thinking");
