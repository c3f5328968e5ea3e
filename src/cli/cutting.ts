import { recallAdvice } from "../claude-code/commands.ts";
import type { Session } from "../claude-code/session.ts";
import { planTrim, type TrimPlan } from "../claude-code/trim.ts";
import { cutOptions } from "../core/cut.ts";
import { entryFile } from "./entry-file.ts";
import type { CutFlags } from "./options.ts";
import type { Workspace } from "./workspace.ts";

/** Plans a trim with the user's choices: flags and the environment first, then the config. */
export function planWith({ config, home }: Workspace, session: Session, flags: CutFlags): TrimPlan {
  const options = cutOptions({
    level: flags.level ?? config.level,
    keep: flags.keep ?? config.keep,
    minChars: flags.minSize ?? config.minSize,
    withRules: flags.rule,
    withoutRules: flags.noRule,
  });
  return planTrim(session, options, recallAdvice(entryFile(), home));
}
