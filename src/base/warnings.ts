// Collects what a reader skipped or repaired, by line, up to a limit.

/** A file with thousands of damaged lines must not bury the report. */
const MAX_WARNINGS = 20;

/** What a reader skipped or repaired in one file. */
export class Warnings {
  readonly #file: string;
  readonly #messages: string[] = [];
  readonly #said = new Set<string>();
  #omitted = 0;

  constructor(file: string) {
    this.#file = file;
  }

  add(line: number, message: string): void {
    if (this.#messages.length < MAX_WARNINGS) this.#messages.push(`${this.#file}:${line}: ${message}`);
    else this.#omitted++;
  }

  /** For a fact that holds on many lines: only the first is named. */
  once(line: number, message: string): void {
    if (this.#said.has(message)) return;
    this.#said.add(message);
    this.add(line, message);
  }

  list(): string[] {
    return this.#omitted > 0
      ? [...this.#messages, `${this.#file}: and ${this.#omitted} more`]
      : [...this.#messages];
  }
}
