// Where cache markers go. lagan only ever copies or moves the client's own, so their lifetimes stay in order.
import { sumTokens, type Conversation } from "../../core/conversation/conversation.ts";
import { planCut, type CutOptions, type RecallAdvice } from "../../core/cut/cut.ts";
import { markersOf, type Request } from "../../wire/request.ts";
import { NO_MARKING, type Marking } from "../../wire/message-edits.ts";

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

const markableBefore = ({ messages }: Request, end: number): number =>
  messages.findLastIndex(({ markable }, i) => i < end && markable >= 0);

/** `conversation` is that of `edited`, which has a message for each of the request's. */
export function frontierOf(
  request: Request,
  edited: Request,
  conversation: Conversation,
  options: CutOptions,
  advice: RecallAdvice,
): Frontier | undefined {
  const fold = options.fold && { ...options.fold, age: 0 };
  // A cut at a prompt leaves the thinking before its first edit, though one in this open round would not.
  const blocks = conversation.blocks.filter(({ kind }) => kind !== "thinking");
  const first = planCut({ ...conversation, blocks }, { ...options, keep: 0, fold }, advice).firstEdit;
  if (!first) return undefined;
  const index = markableBefore(edited, first.source);
  const tokens = sumTokens(conversation.blocks.filter(({ source }) => source <= index));
  const until = [first.source, request.messages[first.source]!.chain] as const;
  return { index: tokens >= MIN_KEPT_TOKENS ? index : -1, until, step: first.step, tokens };
}

export const frontierHolds = ({ until: [index, chain] }: Frontier, { messages }: Request): boolean =>
  messages[index]?.chain === chain;

/** Moves the client's last marker to just before a message, so that what follows is sent but not cached. */
export function deferCaching(request: Request, from: number): Marking | undefined {
  const { messages, last } = markersOf(request);
  const moved = messages.findLast(({ path }) => Number(path[1]) >= from);
  const index = markableBefore(request, from);
  if (last.length > 0 || (moved && index < 0)) return undefined;
  if (!moved) return NO_MARKING;
  const marked = request.messages[index]!.markers.length > 0;
  return { add: new Map(marked ? [] : [[index, moved.json]]), clearFrom: from };
}

/** Adds a copy of the next marker at the frontier, if the request has one to spare. */
export function withFrontier(request: Request, marking: Marking, { index }: Frontier): Marking {
  const { tools, system, messages, last } = markersOf(request);
  const next = messages.find(({ path }) => Number(path[1]) > index) ?? last[0];
  const taken =
    index < 0 ||
    index >= marking.clearFrom ||
    marking.add.has(index) ||
    request.messages[index]!.markers.length > 0;
  if (!next || taken || tools.length + system.length + messages.length + last.length >= MAX_MARKERS)
    return marking;
  return { ...marking, add: new Map([...marking.add, [index, next.json]]) };
}
