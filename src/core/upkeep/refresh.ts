// What a refresh asks, and how its answer is judged, in a session and in a probe alike.

/** The client's model call refuses a cap of zero. */
export const REFRESH = { prompt: ".", maxTokens: 1 } as const;

/** The marker can sit a few blocks before the end of what was cached. */
const LEAST_READ_SHARE = 0.9;

export const readsCache = (readTokens: number, cachedTokens: number): boolean =>
  readTokens >= cachedTokens * LEAST_READ_SHARE;

/** Whether the API turned down this kind of request. Any other failure, such as an overload, says nothing of the next. */
export const isRefusal = (status: number | null | undefined): boolean =>
  [400, 403, 404, 413, 422].includes(status ?? 0);
