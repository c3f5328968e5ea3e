// Starts a process that adds up the budgets for the status line, and does not wait for it.
import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { unlessFault } from "../../base/errors.ts";
import { budgetStatusFile, type BudgetStatus } from "../../store/budget-status.ts";
import { writeWhole } from "../../system/drafts.ts";

export function startRecount(home: string, kept: BudgetStatus | undefined, now: number): void {
  unlessFault(() => {
    // This tells the next redraws, of any session, that a count is under way.
    const asked: BudgetStatus = { version: 1, budgets: [], ...kept, askedAt: now };
    writeWhole(budgetStatusFile(home), JSON.stringify(asked));
    const helper = fileURLToPath(new URL("plugin-helper.js", import.meta.url));
    const options = { env: process.env, stdio: "ignore", detached: true, windowsHide: true } as const;
    spawn(process.execPath, [helper, "recount", home], options)
      .on("error", () => undefined)
      .unref();
  });
}
