// Decides when to ask the helper about the user's limits, for the autopilot of any client. The asking is done apart
// from the session's requests, so that none waits for it, and a fault in it goes no further.
import { getOrInsert } from "../base/lists.ts";
import { errorText } from "../base/errors.ts";
import { RECOUNT_MS } from "../core/billing/budget.ts";
import { LEAST_WARNED_PERCENT, type Audience } from "../core/billing/thresholds.ts";
import type { Operations } from "./contract.ts";

export interface LimitHost {
  /** Whether a limit can change with no sign of it in a reply, as a budget does. */
  needsPolling(): Promise<boolean>;
  ask(question: Operations["limits"][0]): Promise<Operations["limits"][1]>;
  /** Shows a line to the user, and never to the model. */
  tell(text: string): void;
  after(ms: number, run: () => Promise<void>): void;
}

/** One for each session. */
export class LimitWatch {
  #latest: Audience | undefined;
  /** The last reply's windows that are full enough for a warning. */
  #figures = "[]";
  /** When the latest poll is or was due. */
  #pollAt = -Infinity;
  #queue = Promise.resolve();
  #isQueued = false;
  #hasFailed = false;

  /** Call it at each request. It checks the limits soon if the quota has changed, and else at most once a minute. */
  note(audience: Audience, host: LimitHost): void {
    // A refused request says nothing of the quota.
    const windows = audience.windows.length > 0 ? audience.windows : (this.#latest?.windows ?? []);
    const figures = JSON.stringify(windows.filter(({ usedPercent }) => usedPercent >= LEAST_WARNED_PERCENT));
    this.#latest = { ...audience, windows };
    if (figures !== this.#figures) host.after(0, () => this.#check(host));
    this.#figures = figures;
    const now = Date.now();
    if (this.#pollAt > now) return;
    this.#pollAt = Math.max(now, this.#pollAt + RECOUNT_MS);
    host.after(this.#pollAt - now, async () => {
      if (await host.needsPolling().catch(() => false)) await this.#check(host);
    });
  }

  /** Resolves when the questions that are under way have been answered. */
  get settled(): Promise<void> {
    return this.#queue;
  }

  /** One at a time, since two at once would both find the same warning untold. */
  #check(host: LimitHost): Promise<void> {
    if (this.#isQueued) return this.#queue;
    this.#isQueued = true;
    // A client can refuse even the line about a fault, as pi does once its session has been replaced.
    this.#queue = this.#queue.then(() => this.#ask(host)).catch(() => undefined);
    return this.#queue;
  }

  async #ask(host: LimitHost): Promise<void> {
    this.#isQueued = false;
    try {
      for (const warning of await host.ask({ ...this.#latest!, at: Date.now() })) host.tell(warning);
    } catch (error) {
      const cause = errorText(error).split("\n")[0]!.slice(0, 300);
      if (!this.#hasFailed) host.tell(`lagan could not check your limits: ${cause}`);
      this.#hasFailed = true;
    }
  }
}

const watches = new Map<string, LimitWatch>();

export function watchLimits(audience: Audience, host: LimitHost): LimitWatch {
  const watch = getOrInsert(watches, audience.sessionId, () => new LimitWatch());
  watch.note(audience, host);
  return watch;
}
