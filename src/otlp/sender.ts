// Sends one collector what it lacks. There is no queue: each run compares the facts with the log of what was
// sent.
import { setTimeout as sleep } from "node:timers/promises";
import type { Progress } from "../sessions/billing/scan-queue.ts";
import { LaganError } from "../base/errors.ts";
import { grouped, plural } from "../base/text.ts";
import { ExportJournal } from "../store/journals/exported.ts";
import { Collector } from "./collector.ts";
import type { Destination } from "./destination.ts";
import type { Environment } from "./environment.ts";
import type { Source } from "./selection.ts";
import { spanOf } from "./spans.ts";
import { changeIn, REQUESTS, updatesFor, type Update } from "./updates.ts";

/** About 600 kB of JSON, under the usual limit of a reverse proxy. */
const BATCH_SPANS = 500;

export interface Delivery {
  readonly collector: string;
  readonly sentSpans: number;
  readonly sentRequests: number;
  /** Left for the next run. Null if the run failed before it could tell. */
  readonly pendingSpans: number | null;
  /** Dropped by the collector, in this run and all earlier ones. */
  readonly rejectedSpans: number;
  readonly error: string | null;
  readonly warnings: readonly string[];
}

type Tally = { -readonly [Field in keyof Delivery]: Delivery[Field] };

export interface Limits {
  /** How long to wait while another process sends. */
  readonly waitMs: number;
  /** Ends the run after the batch that is on its way. */
  readonly signal: AbortSignal;
  readonly progress?: Progress;
}

export class Sender {
  readonly #shown: string;
  readonly #environment: Environment;
  readonly #exported: ExportJournal;
  readonly #collector: Collector;
  #batchSpans = BATCH_SPANS;

  constructor(home: string, destination: Destination, environment: Environment) {
    this.#shown = destination.shown;
    this.#environment = environment;
    this.#exported = new ExportJournal(home, destination.id);
    this.#collector = new Collector(destination, environment);
  }

  async send(sources: readonly Source[], limits: Limits): Promise<Delivery> {
    const tally: Tally = {
      collector: this.#shown,
      sentSpans: 0,
      sentRequests: 0,
      pendingSpans: null,
      rejectedSpans: 0,
      error: null,
      warnings: [],
    };
    try {
      await this.#lock(limits);
      try {
        this.#exported.refresh();
        await this.#deliver(this.#plan(sources, tally), tally, limits);
      } finally {
        this.#exported.lock.release();
      }
    } catch (error) {
      if (!(error instanceof LaganError)) throw error;
      tally.error = error.message;
    }
    return { ...tally, rejectedSpans: this.#exported.rejectedSpans };
  }

  async #lock({ waitMs, signal }: Limits): Promise<void> {
    const deadline = performance.now() + waitMs;
    for (let other = this.#exported.lock.tryTake(); other; other = this.#exported.lock.tryTake()) {
      if (signal.aborted || performance.now() > deadline)
        throw new LaganError(`Another lagan is sending to ${this.#shown}. If none is, remove ${other}.`);
      await sleep(20 + Math.random() * 100);
    }
  }

  /** Round N has each fact's Nth update, so that no batch has two updates of one fact. */
  #plan(sources: readonly Source[], tally: Tally): Update[][] {
    const { accepted, offered, damagedLines, file } = this.#exported;
    const rounds: Update[][] = [];
    const unreadable = sources.flatMap((source) =>
      source((fact) => {
        for (const [i, update] of updatesFor(fact, accepted.get(fact.id), offered.get(fact.id)).entries())
          (rounds[i] ??= []).push(update);
      }),
    );
    tally.pendingSpans = rounds.reduce((sum, round) => sum + round.length, 0);
    const damage = `${file} has ${plural(damagedLines, "damaged line")}, so some spans may have been sent twice.`;
    tally.warnings = damagedLines > 0 ? [...unreadable, damage] : unreadable;
    // Newest first, so that a store which refuses old spans holds up no others.
    return rounds.map((round) => round.toSorted((a, b) => b.fact.at - a.fact.at));
  }

  async #deliver(rounds: readonly Update[][], tally: Tally, { signal, progress }: Limits): Promise<void> {
    const total = tally.pendingSpans ?? 0;
    let done = 0;
    for (const round of rounds) {
      for (let next = 0; next < round.length;) {
        if (signal.aborted) throw new LaganError(`Sending to ${this.#shown} was stopped.`);
        const batch = round.slice(next, next + this.#batchSpans);
        const marks = batch.map(({ to }) => to);
        this.#exported.offer(marks);
        const answer = await this.#collector.send(
          batch.map((update) => spanOf(update, this.#environment.resource, Date.now())),
        );
        if (answer.kind === "too-large" && batch.length > 1) {
          this.#batchSpans = Math.ceil(batch.length / 2);
          continue;
        }
        if (answer.kind !== "taken") throw new LaganError(`Cannot send to ${this.#shown}: ${answer.why}.`);
        if (answer.rejected >= batch.length)
          throw new LaganError(`${this.#shown} rejected every span of a batch: ${answer.why}.`);

        // OTLP does not say which spans were rejected, and forbids a retry, which would repeat the others.
        this.#exported.accept(marks, answer.rejected);
        next += batch.length;
        done += batch.length;
        tally.pendingSpans = total - done;
        tally.sentSpans += batch.length - answer.rejected;
        for (const update of batch)
          if (update.fact.kind === "call") tally.sentRequests += changeIn(update, REQUESTS);
        progress?.(done, total);
        if (answer.rejected > 0) {
          throw new LaganError(
            `${this.#shown} dropped ${grouped(answer.rejected)} of ${plural(batch.length, "span")} without saying which, so they cannot be sent again: ${answer.why}.`,
          );
        }
      }
    }
  }

  close(): void {
    this.#collector.close();
  }
}
