// Where cache markers go. Anthropic's API caches a request up to each `cache_control` marker in it, and takes four at
// most. lagan only ever copies or moves the client's own markers, so their lifetimes stay in the order that it demands.
import { sumTokens } from "../../core/conversation/conversation.ts";
import { planCut } from "../../core/cut/cut.ts";
import { listMarkers, type WireRequest } from "../../wire/request.ts";
import { NO_MARKING, type Marking } from "../../wire/message-edits.ts";
import { readSituation, type RequestJob } from "./job.ts";

const MAX_MARKERS = 4;
/** A marker that would save less is not worth changing a request for. */
const MIN_KEPT_TOKENS = 2000;

/** The end of the history that no later cut will touch. With a marker there, a cut rewrites only what follows. */
export interface Frontier {
  /** The message to mark; -1 if none is worth it. */
  readonly index: number;
  /** The position and hash of the first message that can be cut, to tell when the history has changed. */
  readonly until: readonly [index: number, chain: string];
  readonly step: number;
  readonly tokens: number;
}

const markableBefore = ({ messages }: WireRequest, end: number): number =>
  messages.findLastIndex(({ markable }, i) => i < end && markable >= 0);

/** Plans the deepest cut that the options could ever make, to see where it would start. */
export function findFrontier(job: RequestJob): Frontier | undefined {
  const { conversation, advice } = readSituation(job);
  const options = job.optimiser.policy.cut;
  const fold = options.fold && { ...options.fold, age: 0 };
  // A cut at a prompt leaves the thinking before its first edit, though one in this open round would not.
  const blocks = conversation.blocks.filter(({ kind }) => kind !== "thinking");
  const first = planCut({ ...conversation, blocks }, { ...options, keep: 0, fold }, advice).firstEdit;
  if (!first) return undefined;
  const index = markableBefore(job.editing.edited, first.source);
  const tokens = sumTokens(conversation.blocks.filter(({ source }) => source <= index));
  const until = [first.source, job.request.messages[first.source]!.chain] as const;
  return { index: tokens >= MIN_KEPT_TOKENS ? index : -1, until, step: first.step, tokens };
}

export const frontierHolds = ({ until: [index, chain] }: Frontier, { messages }: WireRequest): boolean =>
  messages[index]?.chain === chain;

/** Moves the client's last marker to just before a message, so that what follows is sent but not cached. */
export function deferCaching(request: WireRequest, from: number): Marking | undefined {
  const { messages, last } = listMarkers(request);
  const moved = messages.findLast(({ path }) => Number(path[1]) >= from);
  const index = markableBefore(request, from);
  if (last.length > 0 || (moved && index < 0)) return undefined;
  if (!moved) return NO_MARKING;
  const isMarked = request.messages[index]!.markers.length > 0;
  return { add: new Map(isMarked ? [] : [[index, moved.json]]), clearFrom: from };
}

/** `marking` with a copy of the next marker at the frontier. Undefined if there is no room or no need for one. */
export function withFrontier(
  request: WireRequest,
  marking: Marking,
  { index }: Frontier,
): Marking | undefined {
  const markers = listMarkers(request);
  const next = markers.messages.find(({ path }) => Number(path[1]) > index) ?? markers.last[0];
  if (!next || index < 0 || index >= marking.clearFrom) return undefined;
  const isMarked = marking.add.has(index) || request.messages[index]!.markers.length > 0;
  if (isMarked || Object.values(markers).flat().length >= MAX_MARKERS) return undefined;
  return { ...marking, add: new Map([...marking.add, [index, next.json]]) };
}
