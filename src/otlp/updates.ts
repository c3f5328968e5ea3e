// Works out what a collector lacks of a fact. A span cannot be changed once sent, so a change is sent as a
// further span of the difference. A `Mark` records the figures that the collector has for one fact.
import { ATTR_GEN_AI_USAGE_OUTPUT_TOKENS } from "@opentelemetry/semantic-conventions/incubating";
import type { Mark } from "../store/journals/exported.ts";
import { FIGURES, type Fact } from "./facts.ts";

/** Below this, a difference is the rounding of a sum. */
const EPSILON = 1e-12;
export const REQUESTS = FIGURES.call.indexOf("lagan.requests");
const OUTPUT = FIGURES.call.indexOf(ATTR_GEN_AI_USAGE_OUTPUT_TOKENS);

export const isOfMiss = (attribute: string): boolean => attribute.startsWith("lagan.miss.");

/** One span: it takes the collector's sums for a fact from one mark to the next. */
export interface Update {
  readonly fact: Fact;
  readonly from: Mark | undefined;
  readonly to: Mark;
}

const figureOf = (mark: Mark | undefined, i: number): number => Number(mark?.[i + 3] ?? 0);

export const changeIn = ({ from, to }: Update, i: number): number => figureOf(to, i) - figureOf(from, i);

function markAfter(fact: Fact, from: Mark | undefined): Mark | undefined {
  const { id, kind, cause, figures } = fact;
  if (!from) return kind === "cut" && figures[0] === 0 ? undefined : [id, 0, cause, ...figures];
  const [, revision, sentCause] = from;
  // A run over other folders may see only an earlier, unfinished copy of the request.
  if (kind === "call" && figures[REQUESTS] === 1 && figures[OUTPUT]! < figureOf(from, OUTPUT))
    return undefined;
  // A miss leaves its old cause before it joins the new one, so that sums by cause hold too.
  if (sentCause !== "" && sentCause !== cause)
    return [
      id,
      revision + 1,
      "",
      ...FIGURES[kind].map((name, i) => (isOfMiss(name) ? 0 : figureOf(from, i))),
    ];
  const changed = figures.some((figure, i) => Math.abs(figure - figureOf(from, i)) > EPSILON);
  return changed ? [id, revision + 1, cause, ...figures] : undefined;
}

/** In sending order. An update that was sent but never answered comes first, unchanged. */
export function updatesFor(fact: Fact, accepted: Mark | undefined, offered: Mark | undefined): Update[] {
  const updates: Update[] = [];
  for (let from = accepted, to = offered ?? markAfter(fact, from); to; from = to, to = markAfter(fact, from))
    updates.push({ fact, from, to });
  return updates;
}
