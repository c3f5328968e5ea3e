// What every lever looks at: the requests of one period, project and client, priced in the user's meter.
import { getOrInsert, sumBy } from "../../base/lists.ts";
import type { Client } from "../../clients/client.ts";
import { chosenClient, USUAL_CLIENT } from "../../clients/registry.ts";
import type { SessionSummary } from "../../clients/summary.ts";
import { REFRESH_AGENT, type Charge } from "../../core/billing/charge.ts";
import { weighted, type Meter } from "../../core/billing/meter.ts";
import { chargeUsd } from "../../core/billing/pricing.ts";
import type { Spending } from "../../sessions/billing/spending.ts";
import { clientMeter, mayBeSubscribed, readReplaySettings, type CutFlags } from "../../sessions/choices.ts";
import { spellCommand, type Workspace } from "../../sessions/workspace.ts";
import { forecastSavings, type AutopilotForecast } from "../cuts/autopilot.ts";

/** One session's requests of one kind, such as one model and effort, added up. */
export interface PricedUse extends Charge {
  readonly requests: number;
  readonly usd: number;
  readonly session: string;
  readonly client: string;
}

export interface AdviceSelection {
  readonly workspace: Workspace;
  readonly spending: Spending;
  readonly meter: Meter;
  /** A client's meter, which differs from `meter` if that client's quota weighs otherwise. */
  readonly findMeter: (client: string) => Meter;
  /** All priced use, by the client that made it. */
  readonly uses: ReadonlyMap<Client, readonly PricedUse[]>;
  readonly totalUsd: number;
  /** Whether the usual client is, or may be, on a subscription. */
  readonly isSubscribed: boolean;
  readonly forecast: AutopilotForecast;
  /** Whether the forecast has a figure for `--mid-turn`. */
  readonly withMidTurn: boolean;
  /** The largest sessions that were left open in the period. */
  readonly openSessions: readonly SessionSummary[];
  /** The flags that give another report the same period and project. */
  readonly flags: readonly string[];
}

export const usesUsd = (uses: readonly PricedUse[]): number => sumBy(uses, ({ usd }) => usd);

/** The requests that a client makes for itself. */
const SIDE_WORK = new Set(["advisor", "compaction", "declined attempt", "side call", REFRESH_AGENT]);
export const isSubagent = (agent: string): boolean => agent !== "main" && !SIDE_WORK.has(agent);

function usesByClient(spending: Spending, findMeter: AdviceSelection["findMeter"]): Map<Client, PricedUse[]> {
  const uses = new Map<Client, PricedUse[]>();
  spending.eachSum((sum, count, prices, payer) => {
    if (!prices) return;
    const client = chosenClient(payer.client);
    const usd = chargeUsd(sum, weighted(prices, findMeter(client.name)));
    const requests = sum.request ? count : 0;
    getOrInsert(uses, client, () => []).push({
      ...sum,
      requests,
      usd,
      session: payer.session,
      client: client.name,
    });
  });
  return uses;
}

const hasHourCache = (uses: readonly PricedUse[]): boolean =>
  uses.some(({ agent, usage }) => agent === "main" && usage.write1h > 0);

interface SelectionOptions extends Partial<Pick<AdviceSelection, "openSessions" | "flags" | "withMidTurn">> {
  /** Options that count before the user's standing ones. */
  readonly choices?: CutFlags;
}

/** A headless run is one long turn. Where those are this share of the use, `--mid-turn` is worth its replay. */
const HEADLESS_SHARE = 0.1;

export function buildSelection(
  spending: Spending,
  workspace: Workspace,
  asked: SelectionOptions,
): AdviceSelection {
  const { openSessions = [], flags = [], choices = {} } = asked;
  const { meter } = readReplaySettings(workspace, choices);
  const meters = new Map<string, Meter>();
  const findMeter = (client: string): Meter =>
    getOrInsert(meters, client, () => clientMeter(workspace, choices, client));
  const uses = usesByClient(spending, findMeter);
  const all = [...uses.values()].flat();
  const totalUsd = usesUsd(all);
  const withMidTurn =
    asked.withMidTurn ?? usesUsd(all.filter(({ headless }) => headless)) > totalUsd * HEADLESS_SHARE;
  return {
    workspace,
    spending,
    meter,
    findMeter,
    uses,
    totalUsd,
    isSubscribed: mayBeSubscribed(workspace, choices, hasHourCache(uses.get(USUAL_CLIENT) ?? [])),
    forecast: forecastSavings(spending, workspace, choices, withMidTurn),
    withMidTurn,
    openSessions,
    flags,
  };
}

/** A report on the same selection. */
export const reportCommand = ({ workspace, flags }: AdviceSelection, ...args: readonly string[]): string =>
  spellCommand(workspace, ...args, ...flags);
