// What a replay adds up for one scenario.
import { getOrInsert } from "../../base/lists.ts";
import type { RuleName } from "../cut/rules.ts";

/** What one rule cut, and how much of that the session needed again (needs.ts). */
export interface RuleTally {
  /** Blocks, not whole cuts. */
  cuts: number;
  tokens: number;
  neededCuts: number;
  /** Cut, and then fetched back. */
  neededTokens: number;
  /** Of those, the ones that no other cut could have supplied. */
  soleTokens: number;
  /** Every cut that held something that was needed, whether or not it was the one fetched. */
  involvedTokens: number;
}

/** Sums over the counted requests. Dollars are modelled. */
export class Account {
  usd = 0;
  /** What each request cost, with its recalls and any summary before it. */
  readonly requestUsd: number[] = [];
  requests = 0;
  /** The sum of the requests' sizes. */
  contextTokens = 0;
  cuts = 0;
  recalls = 0;
  refreshes = 0;
  /** Those that the user did not ask for. */
  summaries = 0;
  /** What it would cost if every cut caused one more ordinary request. */
  extraRequestUsd = 0;
  /** False once a request had no known price. `usd` then lacks it. */
  priced = true;
  readonly rules = new Map<RuleName, RuleTally>();

  addRequest(usd: number, contextTokens: number, recalls: number): void {
    this.usd += usd;
    this.requestUsd.push(usd);
    this.requests++;
    this.contextTokens += contextTokens;
    this.recalls += recalls;
  }

  /** A refresh is counted with the request before it. */
  addRefresh(usd: number): void {
    this.usd += usd;
    this.requestUsd[this.requestUsd.length - 1]! += usd;
    this.refreshes++;
  }

  ruleTally(rule: RuleName): RuleTally {
    const empty = { cuts: 0, tokens: 0, neededCuts: 0, neededTokens: 0, soleTokens: 0, involvedTokens: 0 };
    return getOrInsert(this.rules, rule, () => empty);
  }
}
