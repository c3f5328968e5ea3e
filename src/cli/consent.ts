// What the commands that spend money share: the plan and the question.
import { dollars } from "../base/figures.ts";
import { inert } from "../base/text.ts";
import { reject } from "../core/inputs.ts";
import { requireConsent } from "./confirm.ts";
import { paragraph } from "./layout.ts";
import type { CommonFlags } from "./table/index.ts";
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
  if (flags.demo) reject(`"lagan ${command}" calls the API, so it cannot run with --demo.`);
}

/** Throws unless the user agrees. */
export async function agreeToSpend(
  { lines, estimateUsd, maxUsd }: SpendingPlan,
  yes: boolean | undefined,
): Promise<void> {
  const estimate = estimateUsd === undefined ? "unknown" : `about ${dollars(estimateUsd)} at API prices`;
  const cost = `Estimated cost: ${estimate}, on your own account. It stops at ${dollars(maxUsd)} (--max-usd).`;
  process.stderr.write(`${[...lines, cost].map((line) => paragraph(inert(line))).join("\n")}\n\n`);
  await requireConsent("Go ahead?", yes, "Nothing was spent.");
}
