// Names a request's failure, for the proxy's own lines, the terminal and the dashboard. Nothing here needs Node.

/** `no-reply` is an answer with status 200 that held no message, or was a web page. */
const FAULTS = { "proxy-stopped": "proxy stopped", "no-reply": "no reply" } as const;

export type RequestFault = keyof typeof FAULTS;

interface RequestEnd {
  readonly status: number;
  readonly unfinished?: boolean;
  readonly fault?: RequestFault | null;
}

/** Undefined for a request that succeeded. */
export function describeFailure({ status, unfinished, fault }: RequestEnd): string | undefined {
  if (fault) return FAULTS[fault];
  if (status === 0 || status >= 300) return String(status || "no answer");
  return unfinished ? "broken off" : undefined;
}
