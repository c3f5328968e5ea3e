// What to cut, from the user's flags and config.
import { recallAdvice } from "../clients/claude-code/commands.ts";
import type { Session } from "../clients/claude-code/transcript/session.ts";
import { type CutChoices, cutOptions } from "../core/cut/cut.ts";
import type { Level, RuleName } from "../core/cut/rules.ts";
import { planTrim, type TrimPlan } from "../library.ts";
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
