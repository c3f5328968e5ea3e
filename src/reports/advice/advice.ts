// Asks every lever what it would be worth on a selection, and ranks the answers.
import { USUAL_CLIENT } from "../../clients/registry.ts";
import { dearestFirst } from "../../sessions/billing/spending.ts";
import { additions, diet } from "./additions.ts";
import { effort } from "./effort.ts";
import { headless } from "./headless.ts";
import type { Finding, Lever } from "./lever.ts";
import { lifetime } from "./lifetime.ts";
import { misses } from "./misses.ts";
import { models, subagents } from "./models.ts";
import { polling } from "./polling.ts";
import type { AdviceSelection } from "./selection.ts";
import { trims } from "./trims.ts";
import { autopilot } from "./turning-on.ts";

/** Of two findings of one size, the earlier lever's comes first. */
const LEVERS = {
  autopilot,
  additions,
  lifetime,
  trims,
  diet,
  misses,
  polling,
  subagents,
  models,
  effort,
  headless,
} as const satisfies Record<string, Lever>;

export interface Advice extends Finding {
  readonly lever: keyof typeof LEVERS;
  /** The size, as a share of all the selection's use. The autopilot's is of the main conversations, as in `bench`. */
  readonly percent: number;
  /** The size, as the hours in which the user takes that much of their quota. Null where that is not known. */
  readonly quotaHours: number | null;
}

const LEAST_USD = 0.01;
/** Less than this share of the use is not worth a loss of quality. */
const LEAST_TRADED_PERCENT = 1;

const titleWithClient = ({ title, client, isAutopilot }: Finding): string =>
  client === undefined || client === USUAL_CLIENT.name || isAutopilot ? title : `In ${client}: ${title}`;

/** The largest first. `hoursPerUsd` is by the client whose quota it is. */
export async function rankAdvice(
  selection: AdviceSelection,
  hoursPerUsd: ReadonlyMap<string, number>,
): Promise<Advice[]> {
  const advice: Advice[] = [];
  for (const lever of Object.keys(LEVERS) as Advice["lever"][]) {
    for (const finding of await LEVERS[lever](selection)) {
      const { usd, client } = finding;
      if (!(usd >= LEAST_USD)) continue;
      const rate = client === undefined ? undefined : hoursPerUsd.get(client);
      const baseUsd = finding.isAutopilot ? selection.forecast.saving.clientUsd : selection.totalUsd;
      const percent = baseUsd > 0 ? (100 * usd) / baseUsd : 0;
      if (finding.tradesQuality && percent < LEAST_TRADED_PERCENT) continue;
      const quotaHours = rate === undefined ? null : usd * rate;
      advice.push({ lever, ...finding, title: titleWithClient(finding), percent, quotaHours });
    }
  }
  return dearestFirst(advice);
}
