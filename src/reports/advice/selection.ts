// What every lever looks at: the requests of one period, project and client, priced in the user's meter.
import type { Client } from "../../clients/client.ts";
import { chosenClient, USUAL_CLIENT } from "../../clients/registry.ts";
import type { SessionSummary } from "../../clients/summary.ts";
import { REFRESH_AGENT, type Charge } from "../../core/billing/charge.ts";
import { weighted, type Meter } from "../../core/billing/meter.ts";
import { pricesAt } from "../../core/billing/models.ts";
import { chargeUsd, pricesFor } from "../../core/billing/pricing.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import type { Spending } from "../../sessions/billing/spending.ts";
import { clientMeter, mayBeSubscribed, replaySettingsOf, type CutFlags } from "../../sessions/choices.ts";
import { commandIn, type Workspace } from "../../sessions/workspace.ts";
import { forecastWithin, type Forecast } from "../cuts/autopilot.ts";

/** Like requests, added up. */
export interface Use extends Charge {
  readonly requests: number;
  readonly usd: number;
  readonly session: string;
  readonly client: string;
}

export interface Selection {
  readonly workspace: Workspace;
  readonly spending: Spending;
  readonly meter: Meter;
  /** The same, but for a client whose own quota weighs otherwise. */
  readonly meterOf: (client: string) => Meter;
  /** All priced use, by the client that made it. */
  readonly uses: ReadonlyMap<Client, readonly Use[]>;
  readonly totalUsd: number;
  /** Whether the usual client is, or may be, on a subscription. */
  readonly isSubscribed: boolean;
  readonly forecast: Forecast;
  /** Whether the forecast has a figure for `--mid-turn`. */
  readonly withMidTurn: boolean;
  /** The largest sessions that were left open in the period. */
  readonly openSessions: readonly SessionSummary[];
  /** The flags that give another report the same period and project. */
  readonly flags: readonly string[];
}

export const usdOfAll = (uses: readonly Use[]): number => uses.reduce((sum, { usd }) => sum + usd, 0);

export function groupedBy<Key>(uses: readonly Use[], keyOf: (use: Use) => Key): Map<Key, Use[]> {
  const groups = new Map<Key, Use[]>();
  for (const use of uses) if (!groups.get(keyOf(use))?.push(use)) groups.set(keyOf(use), [use]);
  return groups;
}

/** The requests that a client makes for itself. */
const SIDE_WORK = new Set(["advisor", "compaction", "declined attempt", "side call", REFRESH_AGENT]);
export const isSubagent = (agent: string): boolean => agent !== "main" && !SIDE_WORK.has(agent);

function usesIn(spending: Spending, meterOf: Selection["meterOf"]): Map<Client, Use[]> {
  const uses = new Map<Client, Use[]>();
  spending.eachSum((sum, count, prices, payer) => {
    if (!prices) return;
    const client = chosenClient(payer.client);
    const usd = chargeUsd(sum, weighted(prices, meterOf(client.name)));
    const use = {
      ...sum,
      requests: sum.request ? count : 0,
      usd,
      session: payer.session,
      client: client.name,
    };
    if (!uses.get(client)?.push(use)) uses.set(client, [use]);
  });
  return uses;
}

const hasHourCache = (uses: readonly Use[]): boolean =>
  uses.some(({ agent, usage }) => agent === "main" && usage.write1h > 0);

export interface Asked extends Partial<Pick<Selection, "openSessions" | "flags" | "withMidTurn">> {
  /** Options that count before the user's standing ones. */
  readonly choices?: CutFlags;
}

/** A headless run is one long turn. Where those are this share of the use, `--mid-turn` is worth its replay. */
const HEADLESS_SHARE = 0.1;

export function selectionOf(spending: Spending, workspace: Workspace, asked: Asked): Selection {
  const { openSessions = [], flags = [], choices = {} } = asked;
  const { meter } = replaySettingsOf(workspace, choices);
  const meters = new Map<string, Meter>();
  const meterOf = (client: string): Meter =>
    meters.get(client) ?? meters.set(client, clientMeter(workspace, choices, client)).get(client)!;
  const uses = usesIn(spending, meterOf);
  const all = [...uses.values()].flat();
  const totalUsd = usdOfAll(all);
  const withMidTurn =
    asked.withMidTurn ?? usdOfAll(all.filter(({ headless }) => headless)) > totalUsd * HEADLESS_SHARE;
  return {
    workspace,
    spending,
    meter,
    meterOf,
    uses,
    totalUsd,
    isSubscribed: mayBeSubscribed(workspace, choices, hasHourCache(uses.get(USUAL_CLIENT) ?? [])),
    forecast: forecastWithin(spending, workspace, choices, withMidTurn),
    withMidTurn,
    openSessions,
    flags,
  };
}

/** A report on the same selection. */
export const reportCommand = ({ workspace, flags }: Selection, ...args: readonly string[]): string =>
  commandIn(workspace, ...args, ...flags);

/** What the same tokens would have cost less on another model. Use that would cost more there is left as it is. */
export function savedOn(model: string, uses: readonly Use[], { workspace, meterOf }: Selection): number {
  const other = workspace.models(model);
  const savings = uses.map((use) => {
    // A price's tier goes by one request's prompt, and not by their sum.
    const input = promptTokens(use.usage) / Math.max(1, use.requests);
    const typical = { input, output: 0, write5m: 0, write1h: 0, read: 0 };
    const prices = pricesFor(typical, other, use.terms) ?? pricesAt(other, input);
    return prices ? Math.max(0, use.usd - chargeUsd(use, weighted(prices, meterOf(use.client)))) : 0;
  });
  return savings.reduce((sum, usd) => sum + usd, 0);
}
