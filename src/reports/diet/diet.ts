// What every request carries before a word is said, what that costs, and what can be done about it.
import { groupBy, maxBy, sumBy } from "../../base/lists.ts";
import { isoTimeOrNull } from "../../base/time.ts";
import type { ScannedFile } from "../../clients/client.ts";
import {
  ENOUGH_SESSIONS,
  type ItemKind,
  type DietItemUsage,
  type DietAction,
  type Diet,
} from "../../clients/diet.ts";
import { findCapableClient } from "../../clients/registry.ts";
import type { Meter } from "../../core/billing/meter.ts";
import { conversationFiles } from "../../sessions/billing/history.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import { dearestFirst, type Spending } from "../../sessions/billing/spending.ts";
import { isOfClient, USUAL } from "../../sessions/find.ts";
import { chooseMeters } from "../../sessions/choices.ts";
import { matchesProject } from "../../sessions/projects.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import type { Caveats } from "../caveats.ts";
import { SPENDING_FILTER } from "../inputs.ts";
import { defineReport } from "../report.ts";
import { tallyOffers, type ItemUsage } from "./usage.ts";

export interface DietItem extends DietAction {
  readonly kind: ItemKind;
  readonly name: string;
  /** Estimated, in the latest session that had it. A plugin's are those of its skills, agents and servers. */
  readonly tokens: number;
  readonly uses: number;
  readonly lastUsedAt: string | null;
  /** How many sessions were offered it. */
  readonly sessions: number;
  /** Estimated: what carrying it cost. */
  readonly usd: number;
  /** Modelled: what the action takes off a request, and what it would have saved. */
  readonly savedTokens: number;
  readonly savedUsd: number;
}

export interface DietReport extends Caveats {
  readonly meter: Meter;
  /** How many sessions record what they were offered. */
  readonly sessions: number;
  readonly items: readonly DietItem[];
  /** The savings are those of deferring and shortening, which `--apply` does. */
  readonly totals: Readonly<Record<"usd" | "neverUsedUsd" | "savedTokens" | "savedUsd", number>>;
}

/** Whether the action leaves the item within the model's reach. */
export const keepsInReach = ({ action }: DietAction): boolean => action === "defer" || action === "shorten";

const countDistinct = (sets: readonly Set<string>[]): number => new Set(sets.flatMap((set) => [...set])).size;

/** `parts` is the item itself, or a plugin's skills, agents and servers. */
function judgeItem(
  kind: ItemKind,
  name: string,
  parts: readonly ItemUsage[],
  chooseLever: (item: DietItemUsage) => DietAction,
): DietItem {
  const sum = (field: "tokens" | "nameTokens" | "usd" | "savedUsd"): number =>
    sumBy(parts, (part) => part[field]);
  const judged: DietItemUsage = {
    kind,
    name,
    sessions: countDistinct(parts.map(({ sessions }) => sessions)),
    sessionsUsing: countDistinct(parts.map(({ usedIn }) => usedIn)),
    lastUsedAt: maxBy(parts, ({ lastUsedAt }) => lastUsedAt),
    isCurrent: parts.some(({ isCurrent }) => isCurrent),
    isDefinition: parts[0]!.latest?.isDefinition === true,
    builtIn: parts[0]!.latest?.builtIn === true,
    savedUsd: sum("savedUsd"),
  };
  const lever = chooseLever(judged);
  let saved = { tokens: 0, usd: 0 };
  if (keepsInReach(lever)) saved = { tokens: sum("tokens") - sum("nameTokens"), usd: judged.savedUsd };
  else if (lever.action === "turn-off") saved = { tokens: sum("tokens"), usd: sum("usd") };
  return {
    kind,
    name,
    tokens: Math.round(sum("tokens")),
    uses: countDistinct(parts.map(({ useIds }) => useIds)),
    lastUsedAt: isoTimeOrNull(judged.lastUsedAt),
    sessions: judged.sessions,
    usd: sum("usd"),
    ...lever,
    savedTokens: Math.round(saved.tokens),
    savedUsd: saved.usd,
  };
}

const oldestFirst = <File extends ScannedFile>(files: readonly File[]): File[] =>
  files.toSorted((a, b) => (a.summary?.activeAt ?? 0) - (b.summary?.activeAt ?? 0));

/** That of the chosen client, or of the first client that has one. */
export const loadDiet = (client: string | undefined): Promise<Diet> =>
  findCapableClient("diet", client).diet();

function dietReport(
  clientDiet: Diet,
  spending: Spending,
  workspace: Workspace,
  files: readonly ScannedFile[],
  meter: Meter,
  progress?: Progress,
): DietReport {
  const warnings = [...spending.history.warnings];
  const faults = [...spending.history.unreadable];
  const usages = tallyOffers(workspace.home, spending, files, meter, faults, progress);
  const current = usages.filter(({ isCurrent }) => isCurrent);
  const chooseLever = clientDiet.levers({ ...workspace, current }, warnings);
  const shown = usages.filter(({ inScope }) => inScope);
  const own = shown.map((usage) => judgeItem(usage.kind, usage.name, [usage], chooseLever));
  const byPlugin = groupBy(usages, (usage) => clientDiet.findPlugin(usage));
  const pluginNames = new Set(shown.flatMap((usage) => clientDiet.findPlugin(usage) ?? []));
  const plugins = Array.from(pluginNames, (name) =>
    judgeItem("plugin", name, byPlugin.get(name)!, chooseLever),
  );
  const gentle = own.filter(keepsInReach);
  return {
    meter,
    sessions: countDistinct(usages.map(({ sessions }) => sessions)),
    items: dearestFirst([...own, ...plugins]),
    totals: {
      usd: sumBy(own, ({ usd }) => usd),
      neverUsedUsd: sumBy(own, ({ usd, uses, action }) => (uses === 0 && action !== "show" ? usd : 0)),
      savedTokens: sumBy(gentle, ({ savedTokens }) => savedTokens),
      savedUsd: sumBy(gentle, ({ savedUsd }) => savedUsd),
    },
    warnings,
    unreadable: faults,
  };
}

/** The overview must stay quick, so it judges by the latest sessions of ordinary size. */
const OUTLOOK_SESSIONS = 2 * ENOUGH_SESSIONS;
const OUTLOOK_FILE_BYTES = 4 << 20;

/** Roughly what `--apply` would have saved on the requests that `spending` covers. */
export async function dietOutlook(
  spending: Spending,
  workspace: Workspace,
  meter: Meter,
): Promise<DietReport["totals"] | undefined> {
  const { range, project } = spending.scope;
  const small = conversationFiles(spending.history).filter(
    ({ origin, summary }) =>
      origin.main &&
      isOfClient(origin.path, USUAL) &&
      origin.readTo < OUTLOOK_FILE_BYTES &&
      (summary?.activeAt ?? 0) < range.until &&
      matchesProject(origin.project, project),
  );
  if (small.length < ENOUGH_SESSIONS) return undefined;
  const latest = oldestFirst(small).slice(-OUTLOOK_SESSIONS);
  return dietReport(await loadDiet(workspace.client), spending, workspace, latest, meter).totals;
}

export const diet = defineReport({
  query: SPENDING_FILTER,
  stamp: (_, sessions) => sessions.stamp(),
  async run(filter, sessions): Promise<DietReport> {
    const spending = await sessions.spending(filter);
    const files = oldestFirst(conversationFiles(spending.history));
    const clientDiet = await loadDiet(sessions.workspace.client);
    return sessions.track("Reading listings", (progress) =>
      dietReport(
        clientDiet,
        spending,
        sessions.workspace,
        files,
        chooseMeters(sessions.workspace, {}).meter,
        progress,
      ),
    );
  },
});
