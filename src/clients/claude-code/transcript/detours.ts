// Reads what each response did because of a cut, and what it would have needed back after a summary.
import { valueAt } from "../../../base/json.ts";
import { textBytes } from "../../../base/json-strings.ts";
import type { Model, ModelTable } from "../../../core/billing/models.ts";
import type { Block } from "../../../core/conversation/conversation.ts";
import { isRecall, type ToolCall } from "../../../core/conversation/tools.ts";
import { unanchoredTokens } from "../../../core/conversation/weights.ts";
import { mayRepeat, type CallEvent, type Detour } from "../../../core/cut/cut-events.ts";
import { ID_CHARS } from "../../../core/cut/pointer.ts";
import { usesByStep, type Marks } from "../../../core/replay/needs.ts";
import { digestOf } from "../../../system/content.ts";
import { marksIn } from "./replayable.ts";
import { blocksIn, type Round } from "./rounds.ts";
import { readTranscript, type Transcript } from "./transcript.ts";

/** What a block's text shows, which a row does not keep. */
export interface Texts {
  readonly marks: ReadonlyMap<Block, Marks | undefined>;
  /** The id under which a result would be stored. */
  readonly ids: ReadonlyMap<Block, string>;
  /** Errors that say that a file must be read before it is changed. */
  readonly refusals: ReadonlySet<Block>;
  /** The notes that the client leaves when the user stops it. */
  readonly interruptions: ReadonlySet<Block>;
}

export function readWithTexts(file: string): { transcript: Transcript; texts: Texts } {
  const texts = {
    marks: new Map<Block, Marks | undefined>(),
    ids: new Map<Block, string>(),
    refusals: new Set<Block>(),
    interruptions: new Set<Block>(),
  };
  const transcript = readTranscript(file, ({ blocks }, record) => {
    for (const block of blocks) {
      texts.marks.set(block, marksIn(block, blocks, record));
      const text = valueAt(record, block.path);
      if (typeof text !== "string") continue;
      if (block.kind === "prompt" && text.startsWith("[Request interrupted by user"))
        texts.interruptions.add(block);
      if (block.kind !== "result") continue;
      if (block.outcome === "error" && /has not been read yet/.test(text.slice(0, 200)))
        texts.refusals.add(block);
      texts.ids.set(block, digestOf(textBytes(text)).slice(0, ID_CHARS));
    }
  });
  return { transcript, texts };
}

/** Follows the rounds in order. `cutIds` grows as the cuts take effect. */
export class Detours {
  readonly cutIds = new Set<string>();
  readonly #texts: Texts;
  readonly #models: ModelTable;
  readonly #steps: Block[][] = [];
  readonly #events: { needs?: CallEvent["needs"] }[] = [];
  /** The files that the client counted as read, and those whose edit it has refused since. */
  readonly #known = new Set<string>();
  readonly #refused = new Set<string>();
  #lastTokens = 0;

  constructor(texts: Texts, models: ModelTable) {
    [this.#texts, this.#models] = [texts, models];
  }

  #detourOf(call: ToolCall, results: readonly Block[]): Detour | undefined {
    const { ids, refusals } = this.#texts;
    if (this.cutIds.size === 0) return undefined;
    if (isRecall(call)) return "recall";
    if (results.some((block) => refusals.has(block)) && this.#known.has(call.target)) {
      this.#refused.add(call.target);
      return "refused edit";
    }
    if (call.family === "Read" && this.#refused.delete(call.target)) return "repeat";
    const wasCut = (block: Block): boolean => mayRepeat(call, block) && this.cutIds.has(ids.get(block) ?? "");
    return results.some(wasCut) ? "repeat" : undefined;
  }

  eventOf(round: Round): CallEvent {
    const model = this.#models(round.call.model);
    const weight = (some: readonly Block[]): number =>
      some.reduce((sum, block) => sum + (block.kind === "thinking" ? 0 : unanchoredTokens(block, model)), 0);
    const keptTokens = this.#lastTokens;
    const blocks = blocksIn(round);
    const calls = blocks.flatMap(({ kind, call }) => (kind === "call" && call ? call : []));
    const detours: Detour[] = [];
    const brought = new Set<Block>();
    for (const call of calls) {
      const results = blocks.filter(({ toolUseId }) => toolUseId === call.id);
      const detour = this.#detourOf(call, results);
      if (detour) detours.push(detour);
      for (const block of detour ? results : []) brought.add(block);
      if (detour || results.some(({ outcome }) => outcome === "error")) continue;
      if (call.family === "Read" || call.family === "Write") this.#known.add(call.target);
    }
    const onlyDetours = calls.length > 0 && detours.length === calls.length;
    const own = onlyDetours ? [] : blocks.filter((block) => !brought.has(block));
    if (!onlyDetours) this.#lastTokens = weight(own);
    this.#steps.push(own);
    const event = {
      kind: "call",
      call: round.call,
      detours,
      onlyDetours,
      keptTokens,
      detourTokens: weight([...brought]),
    } as const;
    this.#events.push(event as CallEvent);
    return event;
  }

  /** Gives each event its needs, which only the whole session shows. */
  finish(model: Model): void {
    const heldBy = new Map(this.#steps.flatMap((step, i) => step.map((block) => [block, i] as const)));
    for (const [i, uses] of usesByStep(this.#steps, (block) => this.#texts.marks.get(block)).entries()) {
      this.#events[i]!.needs = uses.map(({ holders, count }) => {
        const block = holders[count - 1]!;
        return { block, heldBy: heldBy.get(block)!, tokens: unanchoredTokens(block, model) };
      });
    }
  }
}
