// The error that is meant for the user, and ways to go on after one.

/** Decides the exit code: the work failed, the request was malformed, or a guard refused it. */
export type FaultKind = "failed" | "usage" | "refused";

/** An error whose message is written for the user. Anything else that is thrown is a bug. */
export class LaganError extends Error {
  override readonly name = "LaganError";
  readonly fault: FaultKind;

  constructor(message: string, fault: FaultKind = "failed", options?: ErrorOptions) {
    super(message, options);
    this.fault = fault;
  }
}

/** The result of `work`, or else what `recover` makes of its LaganError. A bug is still thrown. */
export function recovering<T, U>(work: () => T, recover: (error: LaganError) => U): T | U {
  try {
    return work();
  } catch (error) {
    if (error instanceof LaganError) return recover(error);
    throw error;
  }
}

/** Undefined after a LaganError, whose message then joins `faults`. */
export function unlessFault<T>(work: () => T, faults?: string[]): T | undefined {
  return recovering(work, ({ message }) => {
    faults?.push(message);
    return undefined;
  });
}

/** The message of anything that was thrown. */
export const errorText = (error: unknown): string => (error instanceof Error ? error.message : String(error));
