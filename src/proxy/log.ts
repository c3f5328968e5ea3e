// How the proxy speaks. A fault tends to repeat with every request, so each is told once.
import { LaganError } from "../base/errors.ts";
import type { Notice } from "./settings.ts";

const MAX_REMEMBERED = 200;

export class Voice {
  readonly #tell: (notice: Notice) => void;
  readonly #told = new Set<string>();

  constructor(tell: (notice: Notice) => void) {
    this.#tell = tell;
  }

  say(kind: Notice["kind"], session: string | undefined, text: string): void {
    this.#tell({ kind, at: Date.now(), session, text });
  }

  warn(text: string): void {
    if (this.#told.has(text) || this.#told.size >= MAX_REMEMBERED) return;
    this.#told.add(text);
    this.say("warning", undefined, text);
  }

  fault(consequence: string, error: unknown): void {
    const cause = error instanceof LaganError ? error.message : `This is a bug in lagan: ${String(error)}.`;
    this.warn(`${consequence}. ${cause}`);
  }

  /** False if the work failed, which must never fail the request. */
  tries(consequence: string, work: () => void): boolean {
    try {
      work();
      return true;
    } catch (error) {
      this.fault(consequence, error);
      return false;
    }
  }
}
