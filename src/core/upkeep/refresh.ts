// A refresh is a request that only keeps the cache warm. This is what one asks, what it is billed for, and how its
// answer is judged, in a session, a replay and a probe alike.

/** The client's model call refuses a cap of zero. */
export const REFRESH = { prompt: ".", maxTokens: 1 } as const;

/** The request that a pause follows, in tokens. */
interface RequestBeforePause {
  readonly promptTokens: number;
  /** The part of its prompt that it left in the cache, and the part of that which it had read from there. */
  readonly cachedTokens: number;
  readonly readTokens: number;
  readonly outputTokens: number;
}

export interface RefreshSize {
  /** What each refresh reads from the cache. */
  readonly tokens: number;
  /** The last reply, which the first refresh writes to the cache. */
  readonly replyTokens: number;
  /** What each refresh sends after its last cache marker, as plain input. */
  readonly uncachedTokens: number;
}

/**
 * What a refresh is billed for. When the agent is idle, it reads all that the last request cached, and the first one
 * writes the reply. During a tool call the client leaves the open response out and marks the one before. A refresh then
 * reads only what the last request read, and pays in full for what that request added.
 */
export function sizeRefresh(last: RequestBeforePause, isIdle: boolean): RefreshSize {
  if (isIdle) return { tokens: last.cachedTokens, replyTokens: last.outputTokens, uncachedTokens: 0 };
  const tokens = Math.min(last.cachedTokens, last.readTokens);
  return { tokens, replyTokens: 0, uncachedTokens: Math.max(0, last.promptTokens - tokens) };
}

/** The marker can sit a few blocks before the end of what was cached. */
const LEAST_READ_SHARE = 0.9;

/** Whether a request that read `readTokens` found an entry of `cachedTokens`. */
export const readsCache = (readTokens: number, cachedTokens: number): boolean =>
  readTokens >= cachedTokens * LEAST_READ_SHARE;

/**
 * Whether the API turned down this kind of request. Any other failure, such as an overload, says nothing of the
 * next.
 */
export const isRefusal = (status: number | null | undefined): boolean =>
  [400, 403, 404, 413, 422].includes(status ?? 0);
