// Works out what a collector lacks of a fact. A span cannot be changed once sent, so a change is sent as a
// further span of the difference. An `ExportMark` records the figures that the collector has for one fact.
// A new label alone is no change: a request that a fork later takes over stays with its first session, and
// `--otlp-projects` does not reach back.
import { ATTR_GEN_AI_USAGE_OUTPUT_TOKENS } from "@opentelemetry/semantic-conventions/incubating";
import type { ExportMark } from "../store/journals/exported.ts";
import { FIGURES, type Fact } from "./facts.ts";

/** Below this, a difference is the rounding of a sum. */
const EPSILON = 1e-12;
export const REQUESTS = FIGURES.call.indexOf("lagan.requests");
const OUTPUT = FIGURES.call.indexOf(ATTR_GEN_AI_USAGE_OUTPUT_TOKENS);

export const isOfMiss = (attribute: string): boolean => attribute.startsWith("lagan.miss.");

/** One span: it takes the collector's sums for a fact from one mark to the next. */
export interface Update {
  readonly fact: Fact;
  readonly from: ExportMark | undefined;
  readonly to: ExportMark;
}

/** A mark is the fact's id, a revision and a miss's cause, and then the figures. */
const FIRST_FIGURE = 3;
const readFigure = (mark: ExportMark | undefined, i: number): number => Number(mark?.[FIRST_FIGURE + i] ?? 0);

export const figureChange = ({ from, to }: Update, i: number): number =>
  readFigure(to, i) - readFigure(from, i);

/** The next mark that the collector should have. Undefined if `from` is up to date. */
function markAfter(fact: Fact, from: ExportMark | undefined): ExportMark | undefined {
  const { id, kind, cause, figures } = fact;
  if (!from) return kind === "cut" && figures[0] === 0 ? undefined : [id, 0, cause, ...figures];
  const [, revision, sentCause] = from;
  // A run over other folders may see only an earlier, unfinished copy of the request.
  if (kind === "call" && figures[REQUESTS] === 1 && figures[OUTPUT]! < readFigure(from, OUTPUT))
    return undefined;
  // A miss leaves its old cause before it joins the new one, so that sums by cause hold too.
  if (sentCause !== "" && sentCause !== cause) {
    const withoutMiss = FIGURES[kind].map((name, i) => (isOfMiss(name) ? 0 : readFigure(from, i)));
    return [id, revision + 1, "", ...withoutMiss];
  }
  const changed = figures.some((figure, i) => Math.abs(figure - readFigure(from, i)) > EPSILON);
  return changed ? [id, revision + 1, cause, ...figures] : undefined;
}

/** In sending order. An update that was sent but never answered comes first, unchanged. */
export function planUpdates(
  fact: Fact,
  accepted: ExportMark | undefined,
  offered: ExportMark | undefined,
): Update[] {
  const updates: Update[] = [];
  for (let to = offered ?? markAfter(fact, accepted); to; to = markAfter(fact, to))
    updates.push({ fact, from: updates.at(-1)?.to ?? accepted, to });
  return updates;
}
