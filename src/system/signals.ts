// Ends work cleanly on Ctrl-C and other signals.

const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/**
 * Calls `stop` at the first signal to end. A second one finds no listener, and ends the process at once. Returns a
 * function that stops listening.
 */
function onEnding(stop: () => void): () => void {
  const forget = (): void => {
    for (const signal of ENDING_SIGNALS) process.off(signal, listener);
  };
  const listener = (): void => {
    forget();
    stop();
  };
  for (const signal of ENDING_SIGNALS) process.on(signal, listener);
  return forget;
}

export const untilSignalled = (): Promise<void> => new Promise((resolve) => onEnding(resolve));

/** Turns Ctrl-C into an abort, so that `work` can end its children and clean up. */
export async function withAbortOnSignal<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const forget = onEnding(() => controller.abort());
  try {
    return await work(controller.signal);
  } finally {
    forget();
  }
}
