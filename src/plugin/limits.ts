// In the helper: looks at the user's limits, as a command with no flags would.
import { budgetWindows } from "../reports/limits/budget.ts";
import { takeNewWarnings } from "../reports/limits/warning.ts";
import { Sessions } from "../sessions/sessions.ts";
import type { Operations } from "./contract.ts";
import { openWorkspace } from "./workspace.ts";

export async function findWarnings(home: string, question: Operations["limits"][0]): Promise<string[]> {
  return takeNewWarnings(question, new Sessions(await openWorkspace(home, question.at)));
}

/** For the status line, which reads the result from its file. */
export async function recountBudgets(home: string): Promise<null> {
  await budgetWindows(new Sessions(await openWorkspace(home, Date.now())));
  return null;
}
