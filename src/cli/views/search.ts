import type { Calendar } from "../../base/calendar.ts";
import { shortCount } from "../../base/figures.ts";
import type { PromptRow } from "../../reports/search/prompts.ts";
import type { Hit, SearchReport } from "../../reports/search/search.ts";
import { hitPlace, lastSegment, markedParts, formatPrice, shortId } from "../../reports/words.ts";
import {
  columns,
  commandLine,
  fit,
  flexible,
  footnote,
  paint,
  paragraph,
  right,
  shortTime,
  table,
} from "../layout.ts";

export const highlighted = (hit: Hit): string =>
  markedParts(hit.snippet, hit.marks)
    .map((part, i) => (i % 2 === 1 ? paint.bold(paint.yellow(part)) : part))
    .join("");

export function hitHeading(hit: Hit, calendar: Calendar): string {
  const facts = [
    shortId(hit.sessionId),
    hit.at === null ? "undated" : calendar.day(Date.parse(hit.at)),
    hitPlace(hit),
    fit(lastSegment(hit.project), 16),
  ];
  return fit([...facts, hit.title].filter(Boolean).join("  "), columns() - 2);
}

export function searchView({ hits, more }: SearchReport, calendar: Calendar): string[] {
  const { prompt, command } = hits[0]!;
  const before = prompt !== null && prompt > 1 ? ` With --at ${prompt - 1} it stops before that prompt.` : "";
  const reach = `That keeps the session up to the answer to prompt ${prompt}.${before} With no --at, it keeps all of it.`;
  return [
    ...hits.flatMap((hit) => [paint.cyan(hitHeading(hit, calendar)), `  ${paragraph(highlighted(hit), 2)}`]),
    ...(more ? [paint.dim("There are more; --limit shows them.")] : []),
    "",
    command.includes(" recall ") ? "Read all of the first:" : "Go on from the first:",
    commandLine(command),
    ...(command.includes(" --at ") ? [footnote(reach)] : []),
  ];
}

export function promptsView(prompts: readonly PromptRow[], calendar: Calendar): string[] {
  const rows = prompts.map(({ number, at, windowTokens, requests, usd, text }) => [
    String(number),
    at === null ? "?" : shortTime(calendar, at),
    windowTokens === null ? "-" : shortCount(windowTokens),
    requests === 0 ? "-" : formatPrice(usd),
    text,
  ]);
  const figures = ["window", "cost"].map(right);
  return table([right("n"), "time", ...figures, flexible("prompt")], rows);
}
