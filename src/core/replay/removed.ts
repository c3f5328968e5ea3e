// What a simulated session has taken out of its window, and which of it a response needs back.
//
// The timeline says which earlier blocks hold each thing that a response uses (needs.ts). If all of those have been cut
// or summarised away, the model is taken to recall the latest of them, which then joins the window again.
import { copyBlock, isCut, originalBlock, type Block } from "../conversation/conversation.ts";
import { describeCall } from "../conversation/tools.ts";
import type { Cut } from "../cut/cut.ts";
import { chooseExcerpt } from "../cut/gist.ts";
import { showsWholeInput } from "../cut/log-line.ts";
import type { Account, RuleTally } from "./account.ts";
import type { ContentUse } from "./needs.ts";

interface Gone {
  /** That of the rule that cut it. Undefined after a summary, and in a request that is not counted. */
  readonly tally: RuleTally | undefined;
  readonly tokens: number;
  /** It has been added to the tally's `involvedTokens`. */
  involved: boolean;
}

/** What turns a copy of any block into the result of a recall. */
const RECALLED = {
  kind: "result",
  call: describeCall("", "recall", {}),
  toolUseId: undefined,
  hold: "none",
  outcome: "ok",
} as const;

/** Blocks are known by their origin, which every copy of one shares. */
export class Removed {
  /** Those that are out and not recalled. */
  #gone = new Map<Block, Gone>();
  /** Those that are folded, but that a log quotes whole, so that nothing needs them back. */
  #quoted = new Map<Block, Gone>();

  copy(): Removed {
    const copy = new Removed();
    copy.#gone = new Map(this.#gone);
    copy.#quoted = new Map(this.#quoted);
    return copy;
  }

  add(block: Block, tally?: RuleTally, quoted = false): void {
    if (tally) {
      tally.cuts++;
      tally.tokens += block.tokens;
    }
    const blocks = quoted ? this.#quoted : this.#gone;
    blocks.set(originalBlock(block), { tally, tokens: block.tokens, involved: false });
  }

  /** `edited` has the blocks that the cut changed, each with whether it left no pointer. */
  addCut(cut: Cut, edited: ReadonlyMap<Block, boolean>, account: Account | undefined): void {
    // A call is known by its `call`, which the blocks of its input share.
    const rules = new Map(
      cut.replacements.map(({ block, rule }) => [block.kind === "call" ? block.call : block, rule]),
    );
    for (const [block, isFolded] of edited) {
      const rule = rules.get(block) ?? (block.kind === "result" ? undefined : rules.get(block.call));
      if (!rule || isCut(block) || block.kind === "log") continue;
      const quoted = block.kind === "result" ? chooseExcerpt(block).part === "whole" : showsWholeInput(block);
      this.add(block, account?.ruleTally(rule), quoted && isFolded);
    }
    if (cut.logs.some(({ brief }) => brief)) this.#dropQuoted();
  }

  addSummarised(blocks: readonly Block[]): void {
    for (const block of blocks) if (!isCut(block) && block.kind !== "log") this.add(block);
    this.#dropQuoted();
  }

  /** The logs have been shortened or summarised away, and quote nothing any more. */
  #dropQuoted(): void {
    for (const [block, gone] of this.#quoted) this.#gone.set(block, gone);
    this.#quoted.clear();
  }

  #allGone({ holders, count }: ContentUse): boolean {
    for (let i = count - 1; i >= 0; i--) if (!this.#gone.has(originalBlock(holders[i]!))) return false;
    return true;
  }

  /** For each thing that the response at `step` uses and the window lacks, the latest holder as a recall's result. */
  fetch(uses: readonly ContentUse[], step: number): Block[] {
    const fetched: Block[] = [];
    if (this.#gone.size === 0) return fetched;
    for (const use of uses) {
      if (!this.#allGone(use)) continue;
      const block = use.holders[use.count - 1]!;
      for (const holder of use.holders.slice(0, use.count)) {
        const gone = this.#gone.get(originalBlock(holder))!;
        if (gone.tally && !gone.involved) gone.tally.involvedTokens += gone.tokens;
        gone.involved = true;
      }
      const { tally, tokens } = this.#gone.get(originalBlock(block))!;
      if (tally) {
        tally.neededCuts++;
        tally.neededTokens += tokens;
        if (use.count === 1) tally.soleTokens += tokens;
      }
      this.#gone.delete(originalBlock(block));
      fetched.push(Object.assign(copyBlock(block, step - 1, block.tokens), RECALLED));
    }
    return fetched;
  }
}
