// All billed calls, read again only when a transcript has changed.
import { loadHistory, type History } from "../../sessions/billing/history.ts";
import { listTranscripts } from "../../clients/claude-code/locate.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { Calendar } from "../../base/calendar.ts";
import { Spending } from "../../sessions/billing/spending.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { fileStamp } from "../../system/files.ts";
import { ledgerFile } from "../../store/home.ts";
import { shortHash } from "../../wire/canonical.ts";
import type { Query } from "../contract.ts";
import { remembering } from "./reporter.ts";

/** The reports of one view are asked for together, and share one look at the files. */
const STAMP_LASTS_MS = 500;

let looked: { readonly at: number; readonly stamp: string } | undefined;
const histories = remembering<Promise<History>>();
const spendings = remembering<Spending>();

export const stampOver = (home: string, sources: readonly string[]): string =>
  shortHash([ledgerFile(home), ...listTranscripts(sources).files].map(fileStamp).join());

export function historyStamp({ sources, home }: Workspace): string {
  if (!looked || performance.now() - looked.at > STAMP_LASTS_MS)
    looked = { stamp: stampOver(home, sources), at: performance.now() };
  return looked.stamp;
}

export const allTime = (history: History, models: ModelTable): Spending =>
  new Spending(history, { models, calendar: new Calendar(), range: { since: -Infinity, until: Infinity } });

/** Call it after `historyStamp`, whose look it goes by. */
export async function allSpending({ home, sources, models }: Workspace): Promise<Spending> {
  const stamp = looked?.stamp ?? "";
  const history = await histories(stamp, () => loadHistory({ home, roots: sources }));
  return spendings(stamp, () => allTime(history, models));
}

/** The filters mean what `--since`, `--until` and `--project` do. */
export async function spendingFor(workspace: Workspace, { since, until, project }: Query): Promise<Spending> {
  const all = await allSpending(workspace);
  return all.within(await all.scope.calendar.range(since, until, workspace.now), project);
}
