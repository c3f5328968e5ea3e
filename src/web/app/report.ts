// Fetches a report and polls for changes: the server answers 304 until the files behind it change.
//
// Watching thousands of files is unreliable across systems, and with polling a closed page costs nothing.
import { useLayoutEffect, useState } from "preact/hooks";
import type { Answers, ReportName } from "../../reports/index.ts";
import { formatQuery, type Query } from "./route.ts";

export interface Fetched<Answer> {
  /** While a new query loads, the answer to the last one. */
  readonly answer: Answer | undefined;
  readonly error: string | undefined;
  readonly loading: boolean;
}

interface PollOptions<Answer> {
  /** How soon to ask again; Infinity for never. */
  readonly everyMs?: number | ((answer: Answer) => number);
  /** Nothing is asked while this is set. */
  readonly wait?: boolean;
}

const POLL_MS = 2000;
const GONE = 'lagan does not answer. If it has ended, run "lagan ui" again.';
const EXPIRED = "This address is from an earlier run of lagan. Open the one that it printed.";

async function readError(response: Response): Promise<string> {
  if (response.status === 403) return EXPIRED;
  const body = (await response.json().catch(() => ({}))) as { error?: string };
  return body.error ?? `lagan answered ${response.status}.`;
}

const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** Asks the server for a report, and keeps asking while the component that uses it is on the page. */
export function useReport<N extends ReportName>(
  name: N,
  query: Query = {},
  { everyMs = POLL_MS, wait }: PollOptions<Answers[N]> = {},
): Fetched<Answers[N]> {
  const url = `api/${name}${formatQuery(query)}`;
  const [state, setState] = useState<{ url?: string; answer?: Answers[N]; error?: string }>({});
  // Not an ordinary effect, which would wait for the first paint.
  useLayoutEffect(() => {
    const unmounted = new AbortController();
    const { signal } = unmounted;
    let tag = "";
    let delayMs = POLL_MS;
    let answer: Answers[N] | undefined;
    async function ask(): Promise<void> {
      const response = await fetch(url, { signal, headers: tag ? { "if-none-match": tag } : {} });
      if (response.status === 304) return;
      const error = response.ok ? undefined : await readError(response);
      if (response.ok) answer = (await response.json()) as Answers[N];
      tag = response.headers.get("etag") ?? "";
      if (error !== undefined) delayMs = POLL_MS;
      else delayMs = typeof everyMs === "number" ? everyMs : everyMs(answer!);
      setState({ url, answer, error });
    }
    async function poll(): Promise<void> {
      while (!signal.aborted && delayMs < Infinity) {
        const startedAt = performance.now();
        if (!document.hidden || answer === undefined)
          await ask().catch(() => {
            tag = "";
            delayMs = POLL_MS;
            if (!signal.aborted) setState((last) => ({ ...last, url, error: GONE }));
          });
        // Waiting at least as long as the report took keeps a slow one from occupying the server.
        // A delay of 0 is the replay's, which asks for its next slice at once.
        const tookMs = performance.now() - startedAt;
        if (delayMs < Infinity) await pause(document.hidden ? POLL_MS : delayMs && Math.max(delayMs, tookMs));
      }
    }
    if (!wait) void poll();
    return () => unmounted.abort();
  }, [url, wait]);
  return {
    answer: state.answer,
    error: state.url === url ? state.error : undefined,
    loading: state.url !== url,
  };
}
