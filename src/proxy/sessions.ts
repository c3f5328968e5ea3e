// What the proxy remembers of the sessions that are active. The rest is in their recordings.
import { unlessFault } from "../base/errors.ts";
import type { ModelTable } from "../core/billing/models.ts";
import type { Refreshed } from "../core/billing/misses.ts";
import { cachedTokens, type Call } from "../core/billing/usage.ts";
import { isStep, type RecordedCall } from "../recordings/recorded-call.ts";
import { Recorder, type RecordedBody } from "../recordings/recorder.ts";
import { Recording } from "../recordings/recordings.ts";
import { recordingFile } from "../store/home.ts";
import { callOf, Steps } from "../recordings/conversation.ts";
import { readRequest, type Request } from "../wire/request.ts";

const MAX_SESSIONS = 128;
const MAX_AGENTS = 32;
const MAX_REMEMBERED_BYTES = 256e6;

/** The state of a session's main conversation, or of one subagent. Side requests do not advance it. */
export class AgentState {
  readonly sessionId: string;
  /** Undefined for the main conversation. */
  readonly id: string | undefined;
  readonly steps = new Steps();
  /** Its last billed request, as recorded and as billed. */
  last: RecordedCall | undefined;
  lastCall: Call | undefined;
  /** Whether it has ever had the one-hour cache. */
  hadHour = false;
  /** The last refresh or side request that read its prefix, which keeps the cache warm. */
  touched: Refreshed | undefined;
  /** The last billed body as the client sent it, and as it went upstream. */
  request: Request | undefined;
  sent: Request | undefined;
  /** Where the recorder put those two, so that it can store the next ones as differences. */
  written: readonly [RecordedBody | undefined, RecordedBody | undefined] = [undefined, undefined];

  constructor(sessionId: string, id: string | undefined) {
    this.sessionId = sessionId;
    this.id = id;
  }
}

export class ProxiedSession {
  readonly id: string;
  readonly recorder: Recorder;
  /** The keys of findings already reported, so that none is reported twice. */
  readonly found = new Set<string>();
  /** The quota headers last recorded, as JSON. */
  quota = "";
  readonly #models: ModelTable;
  readonly #agents = new Map<string | undefined, AgentState>();

  constructor(recording: Recording, models: ModelTable) {
    this.id = recording.session;
    this.recorder = new Recorder(recording);
    this.#models = models;
    for (const call of recording.calls) this.note(call);
    const main = this.agent(undefined);
    const { body, sent, format } = main.last ?? {};
    if (!body || !format) return;
    // If this fails, only the next request cannot be compared with its predecessor.
    unlessFault(() => {
      const [own, forwarded] = [body, sent].map(
        (layout) => layout && { layout, request: readRequest(recording.bytesOf(layout), format) },
      );
      [main.request, main.sent] = [own?.request, (forwarded ?? own)?.request];
      const base = (each: typeof own): RecordedBody | undefined =>
        each && this.recorder.adopt({ id: each.layout.id, segments: recording.segmentsOf(each.layout) });
      main.written = [base(own), base(forwarded)];
    });
  }

  agent(id: string | undefined): AgentState {
    const agent = this.#agents.get(id) ?? new AgentState(this.id, id);
    this.#agents.delete(id);
    this.#agents.set(id, agent);
    if (this.#agents.size > MAX_AGENTS) this.#agents.delete([...this.#agents.keys()].find(Boolean));
    return agent;
  }

  note(recorded: RecordedCall): void {
    for (const { key } of recorded.findings ?? []) if (key) this.found.add(key);
    const call = callOf(recorded, this.#models);
    if (!call) return;
    const agent = this.agent(recorded.agent);
    if (isStep(recorded)) {
      agent.steps.note(recorded, call);
      [agent.last, agent.lastCall] = [recorded, call];
      agent.hadHour ||= recorded.ttl === "1h";
      return;
    }
    // Claude Code does not say which subagent a refresh is for, but its history does.
    for (const each of recorded.kind === "refresh" ? this.#agents.values() : [agent])
      if (recorded.era === each.last?.era && call.model === each.lastCall?.model)
        each.touched = { at: recorded.at, tokens: cachedTokens(call.passes.at(-1)!) };
  }

  get sizeBytes(): number {
    let sum = 0;
    for (const { request, sent } of this.#agents.values())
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
