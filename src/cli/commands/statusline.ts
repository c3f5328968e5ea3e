// `statusline`: one line for Claude Code's status bar. main.ts loads it without the command line's parser.
import fs from "node:fs";
import { dollars, duration, percent, shortCount } from "../../base/figures.ts";
import { windowLabel } from "../../core/billing/quota.ts";
import { readJson, statusReport } from "../../reports/status/status.ts";
import { laganHome } from "../../store/home.ts";
import { Exit } from "../exit.ts";
import type { Flags } from "../table/index.ts";

export async function statuslineCommand(flags: Flags<"statusline">): Promise<void> {
  const input = fs.fstatSync(0).isCharacterDevice() ? undefined : readJson(0);
  if (!input) {
    process.stderr.write(
      'error: statusline reads Claude Code\'s status JSON. In its settings.json, set\n  "statusLine": {"type": "command", "command": "lagan statusline"}\n',
    );
    process.exitCode = Exit.usage;
    return;
  }
  const status = await statusReport(input, laganHome(flags.home));
  const { tokens, remainingMs, warmUsd, coldUsd, freedTokens, summaryAtTokens, limit } = status;
  const parts = [
    `${shortCount(tokens)} tokens`,
    remainingMs > 0 ? `cache ${duration(remainingMs)}` : `cache ${status.cache}`,
    warmUsd === null || coldUsd === null
      ? "unpriced"
      : `next ~${dollars(warmUsd)} warm, ~${dollars(coldUsd)} cold`,
    ...(freedTokens ? [`cut frees ~${shortCount(freedTokens)}`] : []),
    ...(summaryAtTokens
      ? [`${percent(tokens, summaryAtTokens)} of the ${shortCount(summaryAtTokens)} summary point`]
      : []),
  ];
  const quota = limit
    ? [
        `${windowLabel(limit)} limit ${Math.round(limit.usedPercent)}%, resets in ${duration(limit.resetsAt - Date.now())}`,
      ]
    : [];
  const budget = status.budget
    ? [(await import("../../reports/status/budget.ts")).budgetLabel(status.budget)]
    : [];
  const line = [...(tokens === 0 ? ["no request yet"] : parts), ...quota, ...budget].join(" · ");
  fs.writeFileSync(1, `${flags.json ? JSON.stringify(status) : line}\n`);
}
