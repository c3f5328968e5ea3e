// The misses, compactions and cuts on a session's chart, each with its explanation.
import { dollars, shortCount } from "../../../base/figures.ts";
import { inert } from "../../../base/text.ts";
import type { AuditEvent } from "../../../reports/audit.ts";
import type { CutMark, WindowChartData } from "../../../reports/context/window-history.ts";
import { reasonWords } from "../../../reports/words.ts";

export const MARKS = {
  miss: { sign: "▼", label: "cache miss", colour: "var(--red)" },
  compaction: { sign: "◆", label: "compaction", colour: "var(--ink)" },
  cut: { sign: "●", label: "cut by lagan", colour: "var(--green)" },
} as const;

export interface ChartMark {
  readonly kind: keyof typeof MARKS;
  /** The request that it bears on, from 0. It is one past the last if none has followed yet. */
  readonly request: number;
  readonly text: string;
}

const CUT_KINDS = {
  fork: "Trimmed into this fork",
  plugin: "The plugin cut",
  arrival: "The plugin shortened a result",
  proxy: "The proxy cut",
};

function describeCut({ kind, reason, tokensBefore, tokensAfter }: CutMark): string {
  const [, words] = reasonWords(reason);
  const why = words ? `: ${words}` : "";
  return `${CUT_KINDS[kind]}, from about ${shortCount(tokensBefore)} to ${shortCount(tokensAfter)} tokens${why}.`;
}

function describeEvent({ kind, name, tokens, usd, detail }: AuditEvent): string {
  const about = detail && ` (${inert(detail)})`;
  const cause = name.replace("miss: ", "");
  if (kind === "compaction") return `The client summarised the session${about}.`;
  const cost = usd === null ? "" : `, for ${dollars(usd)}`;
  const evidence = detail.startsWith(cause) ? inert(detail) : cause + about;
  return `${shortCount(tokens)} cached tokens were written again${cost}. Cause: ${evidence}.`;
}

export function listMarks(
  { points, cuts, starts }: WindowChartData,
  events: readonly AuditEvent[],
): ChartMark[] {
  // A miss has its response's time.
  const latestRequest = (at: number): number => points.findLastIndex((point) => point.at <= at);
  // The request after a compaction has its prompt's time, which can be the earlier of the two.
  const nextRequest = (at: number): number => {
    const i = latestRequest(at);
    return i > 0 && starts.includes(i) && !starts.includes(i + 1) ? i : i + 1;
  };
  const marks = events.flatMap((event): ChartMark[] => {
    const { kind } = event;
    const at = Date.parse(event.at ?? "");
    if (kind !== "miss" && kind !== "compaction") return [];
    const request = kind === "miss" ? Math.max(0, latestRequest(at)) : nextRequest(at);
    return [{ kind, request, text: describeEvent(event) }];
  });
  const made = cuts.map((cut): ChartMark => ({ kind: "cut", request: cut.request, text: describeCut(cut) }));
  return [...made, ...marks].toSorted((a, b) => a.request - b.request);
}
