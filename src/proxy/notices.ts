// Tells the user what the proxy does. Each warning is given once, since a fault repeats with every request.
import { LaganError } from "../base/errors.ts";
import type { Notice } from "./settings.ts";

const MAX_WARNINGS = 200;

export class Notices {
  readonly #tell: (notice: Notice) => void;
  readonly #warned = new Set<string>();

  constructor(tell: (notice: Notice) => void) {
    this.#tell = tell;
  }

  write(kind: Notice["kind"], session: string | undefined, text: string): void {
    this.#tell({ kind, at: Date.now(), session, text });
  }

  warn(text: string): void {
    if (this.#warned.has(text) || this.#warned.size >= MAX_WARNINGS) return;
    this.#warned.add(text);
    this.write("warning", undefined, text);
  }

  fault(consequence: string, error: unknown): void {
    const cause = error instanceof LaganError ? error.message : `This is a bug in lagan: ${String(error)}.`;
    this.warn(`${consequence}. ${cause}`);
  }

  /** Runs `work`. If that throws, it warns the user and returns false, so that no fault fails the client's request. */
  attempt(consequence: string, work: () => void): boolean {
    try {
      work();
      return true;
    } catch (error) {
      this.fault(consequence, error);
      return false;
    }
  }
}
