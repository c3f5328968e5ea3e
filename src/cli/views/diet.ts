import { dollars, duration, percent, shortCount } from "../../base/figures.ts";
import { formatThousands, inert } from "../../base/text.ts";
import { ENOUGH_SESSIONS } from "../../clients/diet.ts";
import { describeMeter } from "../../core/billing/meter.ts";
import { dietEffectWords } from "../../reports/cuts/words.ts";
import type { DietItem, DietReport } from "../../reports/diet/diet.ts";
import type { DietEffect } from "../../reports/diet/effect.ts";
import type { ClientSetting } from "../../store/journals/settings-changes.ts";
import { fit, flexible, paint, paragraph, right, table, withLead } from "../layout.ts";

const SCREENFUL = 25;
const SUGGESTED = 5;

export function settingLine({ keys, value, inList }: ClientSetting): string {
  return inert(
    JSON.stringify(keys.reduceRight((inner, key) => ({ [key]: inner }), inList ? [value] : value)),
  );
}

function itemsTable(items: readonly DietItem[], now: number): string[] {
  const figures = ["tokens", "uses", "last", "cost"].map(right);
  const rows = items.map(({ kind, name, tokens, uses, lastUsedAt, usd, action, why }) => [
    kind === "instructions" ? "file" : kind,
    fit(name, 24, kind === "instructions" ? "start" : "end"),
    shortCount(tokens),
    action === "show" ? "" : formatThousands(uses),
    lastUsedAt === null ? "" : duration(now - Date.parse(lastUsedAt)),
    dollars(usd),
    action === "keep" || action === "show" ? paint.dim(why) : action,
  ]);
  return table(["kind", "name", ...figures, flexible("action")], rows);
}

/** `command` gives a `lagan diet` with these further arguments. */
export function dietView(
  { items, totals, sessions, meter }: DietReport,
  {
    now,
    limit = SCREENFUL,
    command,
  }: { now: number; limit?: number; command: (...args: string[]) => string },
): string[] {
  if (items.length === 0)
    return [paragraph("No session here records what it was offered. Claude Code does so from 2.1.98 on.")];
  const lines = [
    paragraph(
      `${paint.bold(`Carrying these cost ${dollars(totals.usd)}, and ${percent(totals.neverUsedUsd, totals.usd)} of that went on what was never used.`)} That is estimated, at ${describeMeter(meter)}.`,
    ),
    "",
    ...itemsTable(items.slice(0, limit), now),
    ...(items.length > limit
      ? [paint.dim(`and ${items.length - limit} cheaper ones; --limit shows more`)]
      : []),
  ];
  if (sessions < ENOUGH_SESSIONS)
    lines.push(
      "",
      paragraph(
        `It takes ${ENOUGH_SESSIONS} sessions to judge an item, and there ${sessions === 1 ? "is" : "are"} only ${sessions}.`,
      ),
    );
  if (totals.savedTokens > 0)
    lines.push(
      "",
      paragraph(
        `Deferring and shortening keeps everything reachable, and takes up to ${shortCount(totals.savedTokens)} tokens off each request. It would have saved ${dollars(totals.savedUsd)} (modelled, net of loading tools):`,
      ),
      `  ${command("--apply")}`,
    );
  const unused = items.filter(({ action }) => action === "turn-off").slice(0, SUGGESTED);
  if (unused.length > 0) lines.push("", "Never used, and turned off only if you name them:");
  for (const { name, setting } of unused)
    lines.push(`  ${inert(command("--apply", name))}`, paint.dim(`    ${settingLine(setting!)}`));
  return lines;
}

export function dietEffectView(effect: DietEffect): string {
  const { lead, rest } = dietEffectWords(effect);
  return withLead(lead, rest);
}
