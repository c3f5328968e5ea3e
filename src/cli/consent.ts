// What the commands that spend money share: the plan and the question.
import { LaganError } from "../base/errors.ts";
import { dollars } from "../base/figures.ts";
import { inert } from "../base/text.ts";
import { canAsk, confirm } from "./confirm.ts";
import type { CommonFlags, Flags } from "./table/index.ts";
import { paragraph } from "./terminal.ts";
import { refuseIfUnattended } from "./unattended.ts";

export interface SpendingPlan {
  /** One paragraph each. */
  readonly lines: readonly string[];
  /** Undefined for an unpriced model. */
  readonly estimateUsd: number | undefined;
  readonly maxUsd: number;
}

export function refuseToExperiment(flags: CommonFlags, command: string): void {
  refuseIfUnattended(flags, "lagan launches no session.");
  if (flags.demo)
    throw new LaganError(`"lagan ${command}" calls the API, so it cannot run with --demo.`, "usage");
}

/** Throws unless the user agrees. */
export async function agreeToSpend(
  { lines, estimateUsd, maxUsd }: SpendingPlan,
  { yes }: Flags<"probe"> | Flags<"compare">,
): Promise<void> {
  const estimate = estimateUsd === undefined ? "unknown" : `about ${dollars(estimateUsd)} at API prices`;
  const cost = `Estimated cost: ${estimate}, on your own account. It stops at ${dollars(maxUsd)} (--max-usd).`;
  process.stderr.write(`${[...lines, cost].map((line) => paragraph(inert(line))).join("\n")}\n\n`);
  if (yes) return;
  if (!canAsk())
    throw new LaganError("Nothing was spent. Pass --yes to agree without a terminal.", "refused");
  if (!(await confirm("Go ahead?"))) throw new LaganError("Nothing was spent.", "refused");
}
