// Builds finished spans directly. A tracer's sampler, limits and queue would each lose some.
import { SpanKind, SpanStatusCode, TraceFlags, type Attributes } from "@opentelemetry/api";
import { millisToHrTime } from "@opentelemetry/core";
import type { Resource } from "@opentelemetry/resources";
import type { ReadableSpan } from "@opentelemetry/sdk-trace";
import { hexHash } from "./destination.ts";
import { ATTR_GEN_AI_USAGE_CACHE_CREATION_INPUT_TOKENS } from "@opentelemetry/semantic-conventions/incubating";
import { FIGURES } from "./facts.ts";
import { figureChange, isOfMiss, type Update } from "./updates.ts";

const SCOPE = { name: "lagan" };

export function buildSpan(update: Update, resource: Resource, now: number): ReadableSpan {
  const { fact, from, to } = update;
  const [id, revision, newCause] = to;
  const [, , oldCause] = from ?? [];
  // A span that takes a miss back names the cause that it leaves.
  const cause = newCause || oldCause;
  const { name, labels } = fact.describe();
  const attributes: Attributes = { ...labels, "lagan.revision": revision };
  if (cause) attributes["lagan.miss.cause"] = cause;
  if (fact.at === 0) attributes["lagan.undated"] = true;
  for (const [i, attribute] of FIGURES[fact.kind].entries()) {
    const change = figureChange(update, i);
    const unknown = attribute.endsWith(".usd") && !fact.priced && change === 0;
    if (!unknown && (cause || !isOfMiss(attribute))) attributes[attribute] = change;
  }
  // The conventions renamed this attribute. Both are sent, for dashboards made before and after.
  const written = attributes[ATTR_GEN_AI_USAGE_CACHE_CREATION_INPUT_TOKENS];
  if (written !== undefined) attributes["gen_ai.usage.cache_write.input_tokens"] = written;
  // The ids follow from the fact and its revision, so a store can drop a span that comes twice.
  const context = {
    traceId: hexHash(`trace ${id}`, 32),
    spanId: hexHash(`span ${id} ${revision}`, 16),
    traceFlags: TraceFlags.SAMPLED,
  };
  // A transcript has no duration, and a store would refuse the year 1970.
  const time = millisToHrTime(fact.at || now);
  return {
    name,
    kind: fact.kind === "call" ? SpanKind.CLIENT : SpanKind.INTERNAL,
    spanContext: () => context,
    startTime: time,
    endTime: time,
    duration: [0, 0],
    ended: true,
    status: { code: SpanStatusCode.UNSET },
    attributes,
    links: [],
    events: [],
    resource,
    instrumentationScope: SCOPE,
    droppedAttributesCount: 0,
    droppedEventsCount: 0,
    droppedLinksCount: 0,
  };
}
