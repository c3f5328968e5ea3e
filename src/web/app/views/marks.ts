// The misses, compactions and cuts on a session's chart, each with its explanation.
import { dollars, shortCount } from "../../../base/figures.ts";
import { inert } from "../../../base/text.ts";
import type { AuditEvent } from "../../../reports/audit.ts";
import type { CutMark, WindowHistory } from "../../../reports/context/window-history.ts";

export const MARKS = {
  miss: { sign: "▼", label: "cache miss", colour: "var(--red)" },
  compaction: { sign: "◆", label: "compaction", colour: "var(--ink)" },
  cut: { sign: "●", label: "cut by lagan", colour: "var(--green)" },
} as const;

export interface Mark {
  readonly kind: keyof typeof MARKS;
  /** The request that it bears on, from 0. */
  readonly request: number;
  readonly text: string;
}

const CUT_KINDS = {
  fork: "Trimmed into this fork",
  plugin: "The plugin cut",
  arrival: "The plugin shortened a result",
  proxy: "The proxy cut",
};
const CUT_REASONS: Readonly<Record<string, string>> = {
  cold: "the cache had expired, so that was free",
  paid: "carrying had cost more than the rewrite",
  full: "the window was too full",
  compaction: "the client was about to summarise",
  asked: "you asked for it",
  repair: "the API had refused earlier thinking",
};

function cutText({ kind, reason, tokensBefore, tokensAfter }: CutMark): string {
  const why = Object.hasOwn(CUT_REASONS, reason) ? `: ${CUT_REASONS[reason]}` : "";
  return `${CUT_KINDS[kind]}, from about ${shortCount(tokensBefore)} to ${shortCount(tokensAfter)} tokens${why}.`;
}

function eventText({ kind, name, tokens, usd, detail }: AuditEvent): string {
  const about = detail && ` (${inert(detail)})`;
  const cause = name.replace("miss: ", "");
  if (kind === "compaction") return `The client summarised the session${about}.`;
  return `${shortCount(tokens)} cached tokens were written again${usd === null ? "" : `, for ${dollars(usd)}`}. Cause: ${detail.startsWith(cause) ? inert(detail) : cause + about}.`;
}

export function marksOf({ points, cuts }: WindowHistory, events: readonly AuditEvent[]): Mark[] {
  // A miss has its response's time. A cut or compaction belongs to the request after it, but a request has
  // its prompt's time, which can be earlier; so a drop in tokens decides which request that is.
  const requestBefore = (at: string | null): number =>
    Math.max(
      0,
      points.findLastIndex((point) => point.at <= Date.parse(at ?? "")),
    );
  const requestAfter = (at: string | null): number => {
    const i = requestBefore(at);
    const fell = i === 0 ? points[0]!.at > Date.parse(at ?? "") : points[i]!.tokens < points[i - 1]!.tokens;
    return fell ? i : Math.min(points.length - 1, i + 1);
  };
  const marks = events.flatMap((event): Mark[] => {
    const { kind, at, agent } = event;
    if (agent !== undefined || (kind !== "miss" && kind !== "compaction")) return [];
    return [{ kind, request: (kind === "miss" ? requestBefore : requestAfter)(at), text: eventText(event) }];
  });
  const made = cuts.map((cut): Mark => ({ kind: "cut", request: requestAfter(cut.at), text: cutText(cut) }));
  return [...made, ...marks].toSorted((a, b) => a.request - b.request);
}
