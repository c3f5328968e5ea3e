// `install` in a terminal: replays the user's latest week, shows what each option would have saved, and asks about
// those that pay. It changes nothing itself, so a user who stops at a question is left as they were.
import { dollars } from "../base/figures.ts";
import { plural } from "../base/text.ts";
import type { Client } from "../clients/client.ts";
import type { Options } from "../core/options.ts";
import { ADDITIONS, dietSavedUsd, isDecided, isWorthOffering } from "../reports/advice/additions.ts";
import { buildSelection } from "../reports/advice/selection.ts";
import { formatTenths } from "../reports/bench/words.ts";
import type { ClientForecast } from "../reports/cuts/autopilot.ts";
import { diet, keepsInReach, type DietItem } from "../reports/diet/diet.ts";
import { overviewRange } from "../reports/overview.ts";
import { MEMORY_REASON } from "../reports/words.ts";
import type { Sessions } from "../sessions/sessions.ts";
import { showDietPlan } from "./commands/diet.ts";
import { confirmOrStop } from "./confirm.ts";
import { flexible, paint, paragraph, right, table } from "./layout.ts";
import { notice, print } from "./terminal.ts";

interface Fitting {
  /** What the user said yes to. */
  readonly options: Options;
  readonly dietItems: readonly DietItem[];
}

type SavingRow = readonly [name: string, savedUsd: number, note: string];

function savingsTable(rows: readonly SavingRow[], { clientUsd }: ClientForecast): string[] {
  return table(
    ["", right(), right(), flexible()],
    rows.map(([name, usd, note]) => [
      name,
      dollars(usd),
      formatTenths((100 * usd) / clientUsd),
      paint.dim(note),
    ]),
    "  ",
  );
}

async function askAboutDiet(sessions: Sessions): Promise<DietItem[]> {
  const spare = (await diet.run({}, sessions)).items.filter(keepsInReach);
  if (spare.length === 0) return [];
  print(["", "Every request also carries tools and skills that you rarely use."]);
  await showDietPlan(sessions.workspace, spare);
  return (await confirmOrStop("Make these changes?")) ? spare : [];
}

/** `given` are the options that are settled already. Undefined if the client has no session to go by. */
export async function fitToUser(
  sessions: Sessions,
  client: Client,
  given: Options,
): Promise<Fitting | undefined> {
  const { workspace } = sessions;
  const spending = await sessions.spending();
  if (spending.history.files.length === 0) return undefined;
  notice("Replaying your latest sessions…");
  const range = overviewRange(spending, workspace.now);
  const selection = buildSelection(spending.narrowed({ range }), workspace, {
    choices: given,
    withMidTurn: true,
  });
  const { byClient, saving } = selection.forecast;
  const figures = byClient.get(client);
  if (!figures) return undefined;

  const additions = ADDITIONS.flatMap((addition) => {
    const usd = addition.savedUsd(figures, client, selection);
    return usd === undefined ? [] : [{ addition, usd }];
  });
  const dietUsd = client.diet ? await dietSavedUsd(selection) : undefined;
  const rows: SavingRow[] = [
    ["the autopilot", figures.savedUsd, "net of cache writes and recalls"],
    ...additions.map(({ addition, usd }): SavingRow => [addition.flag, usd, "on top of the autopilot"]),
    ...(dietUsd === undefined ? [] : [["the diet", dietUsd, "by itself"] as const]),
  ];
  const from = spending.scope.calendar.day(range.since);
  const meter = saving.meter === "api" ? "at list prices" : `in the ${saving.meter} meter`;
  const skipped =
    saving.skippedSessions > 0
      ? ` For speed, it leaves out ${plural(saving.skippedSessions, "session")}.`
      : "";
  print([
    paragraph(
      `Your main conversations since ${from} come to ${dollars(figures.clientUsd)} in the client alone, ${meter}. This is what each would have saved of that (modelled).${skipped}`,
    ),
    "",
    ...savingsTable(rows, figures),
    ...(isWorthOffering(figures.savedUsd, figures) ? [] : ["", paragraph(MEMORY_REASON)]),
    "",
  ]);

  let options: Options = {};
  for (const { addition, usd } of additions) {
    if (!isWorthOffering(usd, figures) || isDecided(addition, given, selection)) continue;
    if (await confirmOrStop(paragraph(`${addition.flag}: ${addition.question}`)))
      options = { ...options, [addition.option]: true };
  }
  return { options, dietItems: isWorthOffering(dietUsd ?? 0, figures) ? await askAboutDiet(sessions) : [] };
}
