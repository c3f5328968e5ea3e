import { recallAdvice } from "../claude-code/commands.ts";
import type { Session } from "../claude-code/session.ts";
import { planTrim, type TrimPlan } from "../claude-code/trim.ts";
import { cutOptions, type CutChoices } from "../core/cut.ts";
import { entryFile } from "./entry-file.ts";
import type { CutFlags } from "./options.ts";
import type { Workspace } from "./workspace.ts";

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

export function planWith(workspace: Workspace, session: Session, flags: CutFlags): TrimPlan {
  return planTrim(
    session,
    cutOptions(choicesOf(workspace, flags)),
    recallAdvice(entryFile(), workspace.home),
  );
}
