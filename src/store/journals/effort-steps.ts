// The record of each step of a session that runs with phase rules.
import type { Usage } from "../../core/billing/usage.ts";
import { Journal } from "../formats/journal.ts";
import { effortFile } from "../home.ts";

export interface EffortStep {
  readonly at: string;
  readonly turn: string;
  readonly step: number;
  /** The skill or command that began the turn. */
  readonly command: string | undefined;
  readonly model: string;
  readonly sessionEffort: string | number | undefined;
  readonly effort: string | number | undefined;
  /** Why a rule that named the command was not followed. */
  readonly hazard: string | undefined;
  readonly usage: Usage | undefined;
}

const EFFORT_STEPS = new Journal<EffortStep>({ name: "lagan-effort", version: 1 });

export function appendSteps(home: string, session: string, steps: readonly EffortStep[]): void {
  EFFORT_STEPS.append(effortFile(home, session), steps);
}
