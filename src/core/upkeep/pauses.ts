// How long a session's pauses last, as counts. A pause runs from the start of one request to the start of the next.
// Only those that outlast the shorter cache are counted, by their length and by what was being waited for.
import { MINUTE_MS } from "../../base/time.ts";
import { TTL_MS } from "../billing/cache.ts";
import type { Block } from "../conversation/conversation.ts";
import type { ToolCall } from "../conversation/tools.ts";
import { findRunningTasks } from "../cut/in-force.ts";

/**
 * `subagent` includes any work in the background. `follow-up` is the wait for a prompt soon after another long pause,
 * as in a slow chat or a loop that polls.
 */
export const WAITS = ["tool", "subagent", "question", "prompt", "follow-up"] as const;
export type Wait = (typeof WAITS)[number];

const EDGES_MS = [5, 7.5, 10, 15, 20, 25, 30, 40, 50, 60, 90, 120, 180, 240].map((min) => min * MINUTE_MS);
const NEVER = EDGES_MS.length;

/**
 * A histogram. Count `i` is of the pauses from edge `i` to the next. Count `NEVER` is of those that ended a
 * session.
 */
export type Lengths = readonly number[];

export interface Pauses {
  /** All requests, whether or not a long pause followed. */
  requests: number;
  readonly lengths: Readonly<Record<Wait, number[]>>;
}

const byWait = (make: (wait: Wait) => number[]): Pauses["lengths"] =>
  Object.fromEntries(WAITS.map((wait) => [wait, make(wait)])) as Record<Wait, number[]>;

export const noPauses = (): Pauses => ({
  requests: 0,
  lengths: byWait(() => Array.from({ length: NEVER + 1 }, () => 0)),
});

/** Background work that is older than this many requests is more likely a server than something to wait for. */
const AWAITED_REQUESTS = 40;

/** What a response that made these calls, in this window, leaves its session waiting for. */
export function waitAfter(calls: readonly Pick<ToolCall, "family">[], window: readonly Block[]): Wait {
  if (calls.some(({ family }) => /^(?:AskUserQuestion|ExitPlanMode)$/.test(family))) return "question";
  if (calls.some(({ family }) => /^(?:Agent|Task|TaskOutput)$/.test(family))) return "subagent";
  if (calls.length > 0) return "tool";
  const lastStep = window.at(-1)?.step ?? 0;
  return findRunningTasks(window).some(({ step }) => lastStep - step < AWAITED_REQUESTS)
    ? "subagent"
    : "prompt";
}

/** Whether a pause outlasts the shorter cache. */
export const isLong = (pauseMs: number): boolean => pauseMs > TTL_MS["5m"];

/** Counts a request and the pause after it, which is Infinity after a session's last. */
export function countPause(pauses: Pauses, wait: Wait, pauseMs: number): void {
  pauses.requests++;
  if (!isLong(pauseMs)) return;
  pauses.lengths[wait][pauseMs === Infinity ? NEVER : EDGES_MS.findLastIndex((edge) => edge < pauseMs)]!++;
}

/** Adds the counts of `more` to `total`, in place. */
export function addPauses(total: Pauses, more: Pauses): void {
  total.requests += more.requests;
  for (const wait of WAITS)
    for (const [i, count] of more.lengths[wait].entries()) total.lengths[wait][i]! += count;
}

/** A copy with every count multiplied by `factor`. */
export const scaledPauses = ({ requests, lengths }: Pauses, factor: number): Pauses => ({
  requests: requests * factor,
  lengths: byWait((wait) => lengths[wait].map((count) => count * factor)),
});

export const totalCount = (lengths: Lengths): number => lengths.reduce((sum, count) => sum + count, 0);

/** `seen`, with `expected` scaled to count as `weight` more pauses. So few pauses move it little, and many decide. */
export function blend(expected: Lengths, weight: number, seen: Lengths): Lengths {
  const scale = weight / (totalCount(expected) || 1);
  return expected.map((count, i) => count * scale + seen[i]!);
}

/** The share of these pauses that last longer than `ms`. Within one count they are spread evenly on a log scale. */
export function shareLasting(lengths: Lengths, ms: number): number {
  const i = EDGES_MS.findLastIndex((edge) => edge <= ms);
  if (i < 0) return 1;
  const end = EDGES_MS[i + 1];
  const part = end === undefined ? 1 : Math.log(end / ms) / Math.log(end / EDGES_MS[i]!);
  return (lengths[i]! * part + totalCount(lengths.slice(i + 1))) / totalCount(lengths) || 0;
}

/** The share of these pauses with which the session ended. */
export const shareEnding = (lengths: Lengths): number => lengths[NEVER]! / totalCount(lengths) || 0;
