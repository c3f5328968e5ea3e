import { dollars } from "../../base/figures.ts";
import { grouped, plural } from "../../base/text.ts";
import type { HoldoutMeasure, HoldoutReport } from "../../reports/cuts/holdout.ts";
import { paint, paragraph, table } from "../terminal.ts";

const LABELS: Readonly<Record<HoldoutMeasure, string>> = {
  usd: "cost",
  requests: "requests",
  summaries: "summaries",
  toolErrors: "tool errors",
  interruptions: "interruptions",
  turnsWithoutCalls: "turns with no call",
};

export function holdoutView({ sessions, measures, moreSessionsNeeded }: HoldoutReport): string[] {
  const rows = measures.map(({ name, cut, heldOut, value, interval }) => {
    const show = name === "usd" ? dollars : (count: number): string => count.toFixed(2);
    return [LABELS[name], show(cut), show(heldOut), show(value), interval?.map(show).join(" to ") ?? "-"];
  });
  const found = measures.flatMap(({ name, verdict }) =>
    verdict === "unclear" ? [] : `${LABELS[name]} ${verdict}`,
  );
  const said = found.length > 0 ? `With cuts: ${found.join(", ")}.` : "Too few sessions to tell them apart.";
  const wait =
    moreSessionsNeeded > 0 ? ` Cost will take roughly ${grouped(moreSessionsNeeded)} more sessions.` : "";
  const columns = ["cut", "left alone", "difference", "interval"].map((title) => ({ title, right: true }));
  return [
    paragraph(
      `${paint.bold("Holdout:")} ${plural(sessions.cut, "session")} cut, ${grouped(sessions.heldOut)} left alone. ${said}${wait}`,
    ),
    ...(rows.length > 0 ? ["", ...table([{ title: "for each prompt" }, ...columns], rows), ""] : []),
    paint.dim(
      paragraph("Billed figures, from each session's first cut on. The intervals hold together at 95%."),
    ),
  ];
}
