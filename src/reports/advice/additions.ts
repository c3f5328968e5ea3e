// What can be added to the autopilot: `--keep-warm`, `--mid-turn` and the diet. `install` offers the same three.
import { unlessFault } from "../../base/errors.ts";
import type { Client } from "../../clients/client.ts";
import { USUAL_CLIENT } from "../../clients/registry.ts";
import type { Options } from "../../core/options.ts";
import { readOptions } from "../../sessions/choices.ts";
import { autopilotCommand } from "../../sessions/client-in-use.ts";
import { spellCommand } from "../../sessions/workspace.ts";
import type { ClientForecast } from "../cuts/autopilot.ts";
import { dietOutlook } from "../diet/diet.ts";
import type { Finding, Lever } from "./lever.ts";
import type { AdviceSelection } from "./selection.ts";

/** A smaller share than this is within the error of a replay. */
const LEAST_SHARE = 0.01;

export const isWorthOffering = (savedUsd: number, { clientUsd }: ClientForecast): boolean =>
  savedUsd >= Math.max(0.01, clientUsd * LEAST_SHARE);

export interface Addition {
  readonly option: "keepWarm" | "midTurn";
  readonly flag: string;
  /** What it does, and what it costs. */
  readonly title: string;
  readonly question: string;
  readonly tradesQuality?: true;
  /** Beyond the autopilot's own saving. Undefined where it is not offered. */
  savedUsd(figures: ClientForecast, client: Client, selection: AdviceSelection): number | undefined;
}

export const ADDITIONS: readonly Addition[] = [
  {
    option: "keepWarm",
    flag: "--keep-warm",
    title: "Keep the cache warm through pauses, with small paid requests",
    question: "Keep the cache warm through pauses? That makes paid requests while you are away.",
    savedUsd: ({ keepWarmUsd }, { setup }, { isSubscribed }) =>
      setup?.keepsWarm && !isSubscribed ? keepWarmUsd : undefined,
  },
  {
    option: "midTurn",
    flag: "--mid-turn",
    title: "Also cut inside long turns and headless runs, where the model then loses its thinking so far",
    question: "Also cut inside long turns? The model then loses that turn's thinking so far.",
    tradesQuality: true,
    savedUsd: ({ midTurnUsd }, { setup }, { withMidTurn }) =>
      setup?.cuts && withMidTurn ? midTurnUsd : undefined,
  },
];

/** Whether the user has already decided, either way: by one of `given`, a variable or the config. */
export const isDecided = ({ option }: Addition, given: Options, { workspace }: AdviceSelection): boolean =>
  readOptions(workspace, given, [option])[option] !== undefined;

export async function installedOptions({ setup }: Client, { workspace }: AdviceSelection): Promise<Options> {
  const installer = await setup?.installer();
  return unlessFault(() => installer?.options(workspace.home)) ?? {};
}

async function adviseAdditions(
  client: Client,
  figures: ClientForecast,
  selection: AdviceSelection,
): Promise<Finding[]> {
  const paying = ADDITIONS.flatMap((addition) => {
    const usd = addition.savedUsd(figures, client, selection) ?? 0;
    return isWorthOffering(usd, figures) ? [{ addition, usd }] : [];
  });
  const installer = paying.length > 0 ? await client.setup?.installer() : undefined;
  const { demo } = selection.workspace;
  if (!installer || (!demo && installer.bar?.({}))) return [];
  const installed = await installedOptions(client, selection);
  return paying
    .filter(({ addition }) => !isDecided(addition, installed, selection))
    .map(({ addition: { title, flag, tradesQuality }, usd }) => ({
      title: `${title}. The size is on top of the autopilot's`,
      usd,
      basis: "saving",
      ...(tradesQuality && { tradesQuality }),
      command: `${autopilotCommand(client)} ${flag}`,
      client: client.name,
    }));
}

export const additions: Lever = async (selection) => {
  const found = [...selection.forecast.byClient].map(([client, figures]) =>
    adviseAdditions(client, figures, selection),
  );
  return (await Promise.all(found)).flat();
};

export const dietSavedUsd = async ({
  spending,
  workspace,
  meter,
}: AdviceSelection): Promise<number | undefined> => (await dietOutlook(spending, workspace, meter))?.savedUsd;

/** What a diet leaves out is judged by all of a project's sessions, so its command has no dates. */
export const diet: Lever = async (selection) => {
  const { project } = selection.spending.scope;
  const scope = project === undefined ? ["--all"] : ["--project", project];
  const title = "Keep unused tools and skills out of every request";
  const usd = (await dietSavedUsd(selection)) ?? 0;
  const command = spellCommand(selection.workspace, "diet", ...scope);
  return [{ title, usd, basis: "saving", command, client: USUAL_CLIENT.name }];
};
