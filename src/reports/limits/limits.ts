// A subscription's quota: each window's use and pace, who used it, and what it charges for.
import { unlessFault } from "../../base/errors.ts";
import { DAY_MS } from "../../base/time.ts";
import { USUAL_CLIENT } from "../../clients/registry.ts";
import {
  groupByAccount,
  listQuotaClients,
  mayBeSameAccount,
  type QuotaAccount,
} from "../../core/billing/accounts.ts";
import type { Meter } from "../../core/billing/meter.ts";
import type { Reading } from "../../core/billing/readings.ts";
import { Extracts } from "../../sessions/billing/extracts.ts";
import { conversationFiles } from "../../sessions/billing/history.ts";
import type { Spending } from "../../sessions/billing/spending.ts";
import { clientMeter } from "../../sessions/choices.ts";
import { clientName } from "../../sessions/find.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { readingsFile } from "../../store/home.ts";
import { saveMeter } from "../../store/journals/readings.ts";
import type { Caveats } from "../caveats.ts";
import { costReport, type CostRow } from "../cost/cost.ts";
import type { MachineCoverage } from "../machines.ts";
import { defineReport, historyStamp } from "../report.ts";
import { budgetWindows } from "./budget.ts";
import { collectReadings } from "./gathering.ts";
import { learnMeter, trustedMeter, findStretches, type LearnedMeter, type QuotaStretch } from "./learning.ts";
import { findWindowDraws, listDraws, splitCost, drawsUsd, addUsers, type LimitWindow } from "./users.ts";
import { windowStatuses, type WindowStatus } from "./windows.ts";

export interface OtherAccount {
  readonly account: string;
  readonly client?: string;
  readonly windows: readonly WindowStatus[];
}

export interface LimitsReport extends Caveats, MachineCoverage {
  readonly account: string;
  readonly otherAccounts: number;
  /** Of each client's account in use, and then the config's budgets. */
  readonly windows: readonly LimitWindow[];
  /** The other accounts that have a window open, the latest first. */
  readonly others: readonly OtherAccount[];
  readonly meter: LearnedMeter & { readonly inUse: Meter };
  /** The latest five-hour blocks of this machine's requests. */
  readonly blocks: readonly CostRow[];
}

/** Older readings are not learned from, since the provider changes its weights without saying so. */
const LEARNING_MS = 42 * DAY_MS;
const SHOWN_BLOCKS = 5;

/** Under this, a window's rounding would drown its pace. */
const LEAST_USED_PERCENT = 5;

/** By client: for how many hours a dollar in its meter lasts, at the pace at which its longest open window is being used. */
export function quotaHoursPerUsd(
  all: readonly Reading[],
  spending: Spending,
  workspace: Workspace,
): Map<string, number> {
  const rates = new Map<string, number>();
  for (const client of listQuotaClients(all)) {
    const accounts = groupByAccount(all, client);
    const open = windowStatuses(accounts[0]!, workspace.now).filter(
      ({ title, usedPercent }) => title === undefined && usedPercent >= LEAST_USED_PERCENT,
    );
    for (const status of open.toReversed()) {
      const { within, ownPercent } = findWindowDraws(status, spending, accounts);
      const usd = drawsUsd(within, clientMeter(workspace, {}, client));
      if (usd <= 0 || ownPercent <= 0) continue;
      rates.set(client ?? USUAL_CLIENT.name, ownPercent / status.percentPerHour / usd);
      break;
    }
  }
  return rates;
}

/** How many of each client's files are searched for the overview, which must stay quick. */
const FEW_FILES = 3;

/** Adds what the last week's sessions record to the store, or at least each client's latest, and returns every reading. */
export function gatherReadings(
  { history, pool }: Pick<Spending, "history" | "pool">,
  { home, now, client }: Workspace,
  warnings: string[],
  few = false,
): Reading[] {
  const files = conversationFiles(history).toSorted(
    (a, b) => (b.summary?.activeAt ?? 0) - (a.summary?.activeAt ?? 0),
  );
  const taken = new Map<string, number>();
  const chosen = files.filter(({ origin, summary }) => {
    const owner = clientName(origin.path);
    const count = (taken.get(owner) ?? 0) + 1;
    taken.set(owner, count);
    return count === 1 || ((summary?.activeAt ?? 0) >= now - 7 * DAY_MS && (!few || count <= FEW_FILES));
  });
  return [...collectReadings(chosen, home, warnings), ...(pool?.readings() ?? [])].filter(
    (reading) => client === undefined || (reading.client ?? USUAL_CLIENT.name) === client,
  );
}

/** The stretches that the meter can learn from, for each of one client's accounts. */
export const accountStretches = (
  spending: Spending,
  accounts: readonly QuotaAccount[],
  since: number,
  wanted = accounts,
): QuotaStretch[][] =>
  wanted.flatMap((account) => {
    const readings = account.readings.filter(({ at }) => at > since);
    const draws = listDraws(spending, accounts, readings[0]?.at ?? Infinity, account);
    return findStretches(readings, draws.map(splitCost));
  });

/** The fit's cost grows with the square of the windows, so the index keeps it until a reading or a stretch changes. */
function learnOrReuse(home: string, name: string, stretches: readonly QuotaStretch[][]): LearnedMeter {
  const learn = (): LearnedMeter => learnMeter(stretches);
  const fits = new Extracts(home, { kind: `meter-${name}`, settings: stretches, read: learn });
  // There is no such file if all readings are other machines'.
  const learned = unlessFault(() => fits.of(readingsFile(home))) ?? learn();
  fits.save();
  return learned;
}

/** Learns the meter of one client's account in use, and saves Claude's for the plugin and the proxy. */
export function relearn(
  spending: Spending,
  { home, now }: Workspace,
  accounts: readonly QuotaAccount[],
): LearnedMeter {
  const [account] = accounts;
  const client = account?.client ?? USUAL_CLIENT.name;
  const from = (name: string, wanted: readonly QuotaAccount[]): LearnedMeter =>
    learnOrReuse(home, `${client}-${name}`, accountStretches(spending, accounts, now - LEARNING_MS, wanted));
  let learned = from("own", accounts.slice(0, 1));
  // A limit that is given a new reset early looks like another account's, and providers do that every week or two.
  const alike = accounts.filter((each) => mayBeSameAccount(each, account!));
  if (learned.state === "not known yet" && alike.length > 1) learned = from("alike", alike);
  if (account && account.client === undefined)
    unlessFault(() => saveMeter(home, account.id, trustedMeter(learned)));
  return learned;
}

function otherAccount(account: QuotaAccount, now: number): OtherAccount[] {
  const windows = windowStatuses(account, now);
  return windows.some(({ expired }) => !expired)
    ? [{ account: account.id, client: account.client, windows }]
    : [];
}

export const limits = defineReport({
  query: {},
  stamp: historyStamp,
  async run(_, sessions): Promise<LimitsReport> {
    const { workspace } = sessions;
    const spending = await sessions.ownSpending();
    const warnings = [...spending.history.warnings];
    const all = gatherReadings(spending, workspace, warnings);
    const plans = listQuotaClients(all).map((client) => {
      const accounts = groupByAccount(all, client);
      const learned = relearn(spending, workspace, accounts);
      const meter = clientMeter(workspace, {}, client);
      const windows = windowStatuses(accounts[0]!, workspace.now).map((status) =>
        addUsers(status, findWindowDraws(status, spending, accounts), meter, learned),
      );
      const others = accounts.slice(1).flatMap((account) => otherAccount(account, workspace.now));
      return { client, account: accounts[0]!.id, learned, windows, others };
    });
    const [first] = plans;
    return {
      account: first?.account ?? "default",
      otherAccounts: first?.others.length ?? 0,
      windows: [...plans.flatMap(({ windows }) => windows), ...(await budgetWindows(sessions))],
      others: plans.flatMap(({ others }) => others),
      meter: { ...(first?.learned ?? learnMeter([])), inUse: clientMeter(workspace, {}, first?.client) },
      blocks: costReport(spending, "block").rows.slice(-SHOWN_BLOCKS),
      machines: spending.machines,
      warnings,
      unreadable: spending.history.unreadable,
    };
  },
});
