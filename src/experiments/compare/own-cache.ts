// Gives a run a cache of its own. The cache's key starts with the tools in their order, while thinking
// is bound to them as a set, so another order shares no entry and loses no thinking. Added text would lose it all.
import { asObject } from "../../base/json.ts";
import { shortHash } from "../../wire/canonical.ts";
import { loadedTools, toolName, type RequestField, type WireRequest } from "../../wire/request.ts";

/** The same seed gives the same order on every request. A tool with a cache marker keeps its place. */
export function withToolsShuffled(body: Buffer, request: WireRequest, seed: string): Buffer[] | undefined {
  const tools = loadedTools(request).filter(({ value }) => !asObject(value)?.cache_control);
  if (tools.length < 2) return undefined;
  const rank = (tool: RequestField): string => shortHash(seed, toolName(tool));
  const shuffled = tools.toSorted((a, b) => (rank(a) < rank(b) ? -1 : 1));
  const places = request.places.filter(({ item }) => tools.some((tool) => tool === item));
  const parts = places.flatMap(({ start }, i) => [
    body.subarray(places[i - 1]?.end, start),
    shuffled[i]!.bytes,
  ]);
  return [...parts, body.subarray(places.at(-1)!.end)];
}
