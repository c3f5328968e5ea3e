// The limit on what an experiment spends (`--max-usd`).
import { dollars } from "../base/figures.ts";

export class SpendingLimit {
  readonly maxUsd: number;
  spentUsd: number;
  /** Once it is halted: why nothing more is sent, in a sentence. */
  stop: string | undefined;
  /** The estimates of the requests that are under way. */
  #heldUsd = 0;

  constructor(maxUsd: number, spentUsd = 0) {
    this.maxUsd = maxUsd;
    this.spentUsd = spentUsd;
  }

  halt(why: string): void {
    this.stop ??= why;
  }

  /** Reserves a request's estimate, and returns the function that settles its bill. Undefined once halted. */
  hold(estimateUsd: number): ((billedUsd: number) => void) | undefined {
    if (this.spentUsd + this.#heldUsd + estimateUsd > this.maxUsd)
      this.halt(
        `Stopped at --max-usd ${dollars(this.maxUsd)}: ${dollars(this.spentUsd)} is spent, and the next request would cost about ${dollars(estimateUsd)}.`,
      );
    if (this.stop !== undefined) return undefined;
    this.#heldUsd += estimateUsd;
    return (billedUsd) => {
      this.#heldUsd -= estimateUsd;
      this.spentUsd += billedUsd;
    };
  }
}
