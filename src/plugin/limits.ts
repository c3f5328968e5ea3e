// In the helper: looks at the user's limits, as a command with no flags would.
import { fileURLToPath } from "node:url";
import { modelTable } from "../core/billing/models.ts";
import { budgetWindows } from "../reports/limits/budget.ts";
import { warningsFor } from "../reports/limits/warning.ts";
import { Sessions } from "../sessions/sessions.ts";
import { foldersToRead } from "../sessions/workspace.ts";
import { readConfig } from "../store/config.ts";
import { laganHome } from "../store/home.ts";
import type { Operations } from "./contract.ts";

/** Set by the build. */
declare const LAGAN_VERSION: string;

async function sessionsIn(home: string, now: number): Promise<Sessions> {
  const config = await readConfig(home);
  return new Sessions({
    home,
    config,
    models: modelTable(config.models),
    ...foldersToRead(home, config, undefined),
    demo: false,
    flags: home === laganHome() ? [] : ["--home", home],
    program: fileURLToPath(new URL("lagan.js", import.meta.url)),
    version: LAGAN_VERSION,
    now,
  });
}

export async function warningsIn(home: string, question: Operations["limits"][0]): Promise<string[]> {
  return warningsFor(question, await sessionsIn(home, question.at));
}

/** For the status line, which reads the result from its file. */
export async function recount(home: string): Promise<null> {
  await budgetWindows(await sessionsIn(home, Date.now()));
  return null;
}
