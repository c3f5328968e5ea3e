// What the proxy remembers of the sessions that are active. The rest is in their recordings.
import { unlessFault } from "../base/errors.ts";
import type { ModelTable } from "../core/billing/models.ts";
import type { Call } from "../core/billing/usage.ts";
import { isStep, type RecordedCall } from "../clients/recorded/recorded-call.ts";
import { Recorder, type RecordedBody } from "../clients/recorded/recorder.ts";
import { Recording } from "../clients/recorded/recordings.ts";
import { recordingFile } from "../store/home.ts";
import { callOf, Steps } from "../clients/recorded/conversation.ts";
import { readRequest, type Request } from "../wire/request.ts";

const MAX_SESSIONS = 128;
const MAX_THREADS = 32;
const MAX_REMEMBERED_BYTES = 256e6;

/** One conversation of a session: the main one, or a subagent's. Side calls leave it as it is. */
export class Thread {
  readonly session: string;
  readonly agent: string | undefined;
  readonly steps = new Steps();
  /** Its last billed call. */
  last: RecordedCall | undefined;
  lastCall: Call | undefined;
  hadHour = false;
  /** When a side call last read its prefix, which keeps it warm. */
  touchedAt = -Infinity;
  /** The last billed request as the agent sent it, and as it went upstream. */
  request: Request | undefined;
  sent: Request | undefined;
  written: readonly [RecordedBody | undefined, RecordedBody | undefined] = [undefined, undefined];

  constructor(session: string, agent: string | undefined) {
    this.session = session;
    this.agent = agent;
  }
}

export class ProxiedSession {
  readonly id: string;
  readonly recorder: Recorder;
  /** The keys of the findings that have been made. */
  readonly found = new Set<string>();
  quota = "";
  readonly #models: ModelTable;
  readonly #threads = new Map<string | undefined, Thread>();

  constructor(recording: Recording, models: ModelTable) {
    this.id = recording.session;
    this.recorder = new Recorder(recording);
    this.#models = models;
    for (const call of recording.calls) this.note(call);
    const main = this.thread(undefined);
    const { body, sent, format } = main.last ?? {};
    if (!body || !format) return;
    // If this fails, only the next request cannot be compared with its predecessor.
    unlessFault(() => {
      const [own, forwarded] = [body, sent].map(
        (layout) => layout && { layout, request: readRequest(recording.bytesOf(layout), format) },
      );
      [main.request, main.sent] = [own?.request, (forwarded ?? own)?.request];
      const base = (each: typeof own): RecordedBody | undefined =>
        each && this.recorder.adopt({ id: each.layout.id, tokens: recording.tokensOf(each.layout) });
      main.written = [base(own), base(forwarded)];
    });
  }

  thread(agent: string | undefined): Thread {
    const thread = this.#threads.get(agent) ?? new Thread(this.id, agent);
    this.#threads.delete(agent);
    this.#threads.set(agent, thread);
    if (this.#threads.size > MAX_THREADS) this.#threads.delete([...this.#threads.keys()].find(Boolean));
    return thread;
  }

  note(recorded: RecordedCall): void {
    for (const { key } of recorded.findings ?? []) if (key) this.found.add(key);
    const call = callOf(recorded, this.#models);
    if (!call) return;
    const thread = this.thread(recorded.agent);
    if (isStep(recorded)) {
      thread.steps.note(recorded, call);
      [thread.last, thread.lastCall] = [recorded, call];
      thread.hadHour ||= recorded.ttl === "1h";
    } else if (recorded.era === thread.last?.era && call.model === thread.lastCall?.model) {
      thread.touchedAt = recorded.at;
    }
  }

  get sizeBytes(): number {
    let sum = 0;
    for (const { request, sent } of this.#threads.values())
      sum += (request?.sizeBytes ?? 0) + (sent === request ? 0 : (sent?.sizeBytes ?? 0));
    return sum;
  }
}

export class Sessions {
  readonly #home: string;
  readonly #models: ModelTable;
  readonly #warn: (error: unknown) => void;
  /** The least recently used comes first. */
  readonly #open = new Map<string, ProxiedSession>();

  constructor(home: string, models: ModelTable, warn: (error: unknown) => void) {
    this.#home = home;
    this.#models = models;
    this.#warn = warn;
  }

  #load(id: string): ProxiedSession {
    const file = recordingFile(this.#home, id);
    try {
      return new ProxiedSession(Recording.read(file), this.#models);
    } catch (error) {
      this.#warn(error);
      return new ProxiedSession(new Recording(file, { readable: false }), this.#models);
    }
  }

  get(id: string): ProxiedSession {
    const known = this.#open.get(id);
    const session = known ?? this.#load(id);
    this.#open.delete(id);
    let sizeBytes = known ? 0 : [...this.#open.values()].reduce((sum, each) => sum + each.sizeBytes, 0);
    for (const [oldest, each] of this.#open) {
      if (this.#open.size < MAX_SESSIONS && sizeBytes < MAX_REMEMBERED_BYTES) break;
      sizeBytes -= each.sizeBytes;
      this.#open.delete(oldest);
    }
    this.#open.set(id, session);
    return session;
  }
}
