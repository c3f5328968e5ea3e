// Large open sessions that a trim would make cheaper to go on with.
import { unlessFault } from "../../base/errors.ts";
import { shortCount } from "../../base/figures.ts";
import { DAY_MS } from "../../base/time.ts";
import type { SessionSummary } from "../../clients/summary.ts";
import { dearestFirst } from "../../sessions/billing/spending.ts";
import { planWithFlags } from "../../sessions/choices.ts";
import { clientName } from "../../sessions/find.ts";
import { openForking } from "../../sessions/open.ts";
import { spellCommand } from "../../sessions/workspace.ts";
import { trimOutlook } from "../cuts/trim.ts";
import { shortId } from "../words.ts";
import type { Finding, Lever } from "./lever.ts";
import type { AdviceSelection } from "./selection.ts";

/** How many more requests a trim's saving is counted over. */
const HORIZON_REQUESTS = 50;
/** A session that has lain this long is unlikely to go on. */
const ABANDONED_MS = 14 * DAY_MS;

function adviseTrim(session: SessionSummary, { workspace, findMeter }: AdviceSelection): Finding[] {
  const client = clientName(session.path);
  const forking = openForking(session.path, workspace.models, workspace.home);
  const plan = planWithFlags(workspace, forking, {});
  const { verdict, tokensBefore, tokensAfter } = trimOutlook(forking, plan, workspace.now, findMeter(client));
  if (verdict.kind !== "free" && verdict.kind !== "pays-back") return [];
  const first = verdict.kind === "free" ? (verdict.savedNowUsd ?? 0) : -verdict.extraNowUsd;
  const id = shortId(session.id);
  const title = `Trim ${id} from ${shortCount(tokensBefore)} to ${shortCount(tokensAfter)}, if it runs ${HORIZON_REQUESTS} more requests`;
  const usd = first + (HORIZON_REQUESTS - 1) * (verdict.savedPerRequestUsd ?? 0);
  return [{ title, usd, basis: "saving", command: spellCommand(workspace, "trim", id), client }];
}

/** Only the best one is named, so that trims do not crowd out the rest. */
export const trims: Lever = (selection) => {
  const found = selection.openSessions
    .filter(({ activeAt }) => selection.workspace.now - Date.parse(activeAt ?? "") < ABANDONED_MS)
    // It was readable a moment ago; the next run reports why it is not.
    .flatMap((session) => unlessFault(() => adviseTrim(session, selection)) ?? []);
  return dearestFirst(found).slice(0, 1);
};
