// What a replay has taken out of the window, and which of it a response needs back.
import type { Block } from "../conversation/conversation.ts";
import type { RuleTally } from "./account.ts";
import type { Use } from "./needs.ts";

interface Gone {
  readonly tally: RuleTally | undefined;
  readonly tokens: number;
  involved: boolean;
}

export class Removed {
  /** The recorded blocks that are out and not recalled. */
  readonly #gone = new Map<Block, Gone>();
  /** Those that are folded, but that a log quotes whole, so that nothing needs them back. */
  readonly #quoted = new Map<Block, Gone>();

  add(recorded: Block, tokens: number, tally?: RuleTally, quoted = false): void {
    if (tally) {
      tally.cuts++;
      tally.tokens += tokens;
    }
    (quoted ? this.#quoted : this.#gone).set(recorded, { tally, tokens, involved: false });
  }

  /** The logs have lost their lines for calls. */
  dropQuoted(): void {
    for (const [block, gone] of this.#quoted) this.#gone.set(block, gone);
    this.#quoted.clear();
  }

  #allGone({ holders, count }: Use): boolean {
    for (let i = count - 1; i >= 0; i--) if (!this.#gone.has(holders[i]!)) return false;
    return true;
  }

  /** Takes back the latest holder of each thing that is used and that nothing in the window holds. */
  fetch(uses: readonly Use[]): Block[] {
    const fetched: Block[] = [];
    if (this.#gone.size === 0) return fetched;
    for (const use of uses) {
      if (!this.#allGone(use)) continue;
      const block = use.holders[use.count - 1]!;
      for (const holder of use.holders.slice(0, use.count)) {
        const gone = this.#gone.get(holder)!;
        if (gone.tally && !gone.involved) gone.tally.involvedTokens += gone.tokens;
        gone.involved = true;
      }
      const { tally, tokens } = this.#gone.get(block)!;
      if (tally) {
        tally.neededCuts++;
        tally.neededTokens += tokens;
        if (use.count === 1) tally.soleTokens += tokens;
      }
      this.#gone.delete(block);
      fetched.push(block);
    }
    return fetched;
  }
}
