// `audit --requests`.
import { Calendar } from "../../base/calendar.ts";
import { percent, shortCount } from "../../base/figures.ts";
import { reject } from "../../core/inputs.ts";
import { describeFailure } from "../../recordings/failures.ts";
import { requestRows } from "../../reports/requests/requests.ts";
import { formatPrice, shortModel } from "../../reports/words.ts";
import { Sessions } from "../../sessions/sessions.ts";
import { flexible, paint, right, shortTime, table } from "../layout.ts";
import type { Flags } from "../table/index.ts";
import { notice, print, printJson, warn } from "../terminal.ts";

const SCREENFUL = 40;

export async function listRequests(
  { workspace, recordings }: Sessions,
  file: string | undefined,
  flags: Flags<"audit">,
): Promise<void> {
  if (file === undefined) reject("--requests lists one session's; name one.");
  const recording = recordings.of(file);
  const calendar = new Calendar(flags.timezone);
  const { since, until } = await calendar.range(flags.since, flags.until, workspace.now);
  const all = requestRows(recording, workspace.models).filter(
    ({ at }) => Date.parse(at) >= since && Date.parse(at) < until,
  );
  const requests = all.slice(-(flags.limit ?? (flags.json ? Infinity : SCREENFUL)));
  warn(recording.warnings);
  if (flags.json) return printJson({ requests, warnings: recording.warnings });
  const layout = [
    right("#"),
    "time",
    "kind",
    "model",
    ...["in", "cached", "out", "price"].map(right),
    flexible(),
  ];
  const rows = requests.map((row) => [
    String(row.number),
    shortTime(calendar, row.at),
    row.kind,
    shortModel(row.servedModel ?? row.model),
    ...(row.promptTokens === null
      ? ["", "", "", ""]
      : [
          shortCount(row.promptTokens),
          percent(row.cacheReadTokens ?? 0, row.promptTokens),
          shortCount(row.outputTokens ?? 0),
          formatPrice(row.usd),
        ]),
    paint.yellow(
      [describeFailure(row), row.miss && "miss", ...row.findings.map(({ name }) => name)]
        .filter(Boolean)
        .join(", "),
    ),
  ]);
  print(table(layout, rows));
  const more =
    requests.length < all.length ? `The last ${requests.length} of ${all.length}; --limit shows more. ` : "";
  notice(`${more}"lagan context --request N" opens one.`);
}
