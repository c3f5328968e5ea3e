// What to cut, from the user's flags and config.
import { recallAdvice } from "../claude-code/commands.ts";
import type { Session } from "../claude-code/session.ts";
import { planTrim, type TrimPlan } from "../claude-code/trim.ts";
import { cutOptions, type CutChoices } from "../core/cut.ts";
import type { Level, RuleName } from "../core/rules.ts";
import type { Workspace } from "./workspace.ts";

export interface CutFlags {
  readonly maxContext?: number;
  readonly level?: Level;
  readonly keep?: number;
  readonly minSize?: number;
  readonly rule?: readonly RuleName[];
  readonly noRule?: readonly RuleName[];
}

/** The user's choices: flags and the environment first, then the config. */
export function choicesOf(
  { config }: Workspace,
  flags: CutFlags,
): CutChoices & { maxContext: number | undefined } {
  return {
    level: flags.level ?? config.level,
    keep: flags.keep ?? config.keep,
    minChars: flags.minSize ?? config.minSize,
    withRules: flags.rule,
    withoutRules: flags.noRule,
    maxContext: flags.maxContext ?? config.maxContext,
  };
}

export function replaySettingsOf(
  workspace: Workspace,
  flags: CutFlags,
): { choices: CutChoices; maxContext: number | undefined } {
  const { maxContext, ...choices } = choicesOf(workspace, flags);
  return { choices, maxContext };
}

export function planWith(workspace: Workspace, session: Session, flags: CutFlags): TrimPlan {
  return planTrim(
    session,
    cutOptions(choicesOf(workspace, flags)),
    recallAdvice(workspace.program, workspace.home),
  );
}
