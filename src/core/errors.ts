/** Decides the exit code: the work failed, the request was malformed, or a guard refused it. */
export type Fault = "failed" | "usage" | "refused";

/** An error whose message is written for the user. Anything else that is thrown is a bug. */
export class LaganError extends Error {
  override readonly name = "LaganError";
  readonly fault: Fault;

  constructor(message: string, fault: Fault = "failed", options?: ErrorOptions) {
    super(message, options);
    this.fault = fault;
  }
}
