// Sends one collector what it lacks. There is no queue: each run compares the facts with the log of what was
// sent.
import { setTimeout as sleep } from "node:timers/promises";
import { sumBy } from "../base/lists.ts";
import type { Progress } from "../sessions/billing/scan-queue.ts";
import { LaganError } from "../base/errors.ts";
import { formatThousands, plural } from "../base/text.ts";
import { ExportJournal } from "../store/journals/exported.ts";
import { Collector } from "./collector.ts";
import type { Destination } from "./destination.ts";
import type { Environment } from "./environment.ts";
import type { FactSource } from "./selection.ts";
import { buildSpan } from "./spans.ts";
import { figureChange, REQUESTS, planUpdates, type Update } from "./updates.ts";

/** About 600 kB of JSON, under the usual limit of a reverse proxy. */
const BATCH_SPANS = 500;
/** How long to wait while another process sends. */
const WAIT_MS = 60_000;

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

type DeliveryTally = { -readonly [Field in keyof Delivery]: Delivery[Field] };

export interface SendOptions {
  /** Ends the run after the batch that is on its way. */
  readonly signal: AbortSignal;
  readonly progress?: Progress;
}

export class SpanSender {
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

  async send(sources: readonly FactSource[], limits: SendOptions): Promise<Delivery> {
    const tally: DeliveryTally = {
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

  async #lock({ signal }: SendOptions): Promise<void> {
    const deadline = performance.now() + WAIT_MS;
    for (let other = this.#exported.lock.tryTake(); other; other = this.#exported.lock.tryTake()) {
      if (signal.aborted || performance.now() > deadline)
        throw new LaganError(`Another lagan is sending to ${this.#shown}. If none is, remove ${other}.`);
      await sleep(20 + Math.random() * 100);
    }
  }

  /** Round N has each fact's Nth update, so that no batch has two updates of one fact. */
  #plan(sources: readonly FactSource[], tally: DeliveryTally): Update[][] {
    const { accepted, offered, damagedLines, file } = this.#exported;
    const rounds: Update[][] = [];
    const unreadable = sources.flatMap((source) =>
      source((fact) => {
        for (const [i, update] of planUpdates(fact, accepted.get(fact.id), offered.get(fact.id)).entries())
          (rounds[i] ??= []).push(update);
      }),
    );
    tally.pendingSpans = sumBy(rounds, ({ length }) => length);
    const damage = `${file} has ${plural(damagedLines, "damaged line")}, so some spans may have been sent twice.`;
    tally.warnings = damagedLines > 0 ? [...unreadable, damage] : unreadable;
    // Newest first, so that a store which refuses old spans holds up no others.
    return rounds.map((round) => round.toSorted((a, b) => b.fact.at - a.fact.at));
  }

  async #deliver(
    rounds: readonly Update[][],
    tally: DeliveryTally,
    { signal, progress }: SendOptions,
  ): Promise<void> {
    const total = tally.pendingSpans ?? 0;
    let done = 0;
    for (const round of rounds) {
      for (let next = 0; next < round.length;) {
        if (signal.aborted) throw new LaganError(`Sending to ${this.#shown} was stopped.`);
        const batch = round.slice(next, next + this.#batchSpans);
        const marks = batch.map(({ to }) => to);
        // Noted before it is sent, so that if the answer is lost the very same spans go again.
        this.#exported.offer(marks);
        const spans = batch.map((update) => buildSpan(update, this.#environment.resource, Date.now()));
        const answer = await this.#collector.send(spans);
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
          if (update.fact.kind === "call") tally.sentRequests += figureChange(update, REQUESTS);
        progress?.(done, total);
        if (answer.rejected > 0) {
          throw new LaganError(
            `${this.#shown} dropped ${formatThousands(answer.rejected)} of ${plural(batch.length, "span")} without saying which, so they cannot be sent again: ${answer.why}.`,
          );
        }
      }
    }
  }

  close(): void {
    this.#collector.close();
  }
}
