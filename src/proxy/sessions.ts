// What the proxy remembers of the sessions that are active. The rest is in their recordings.
import { sumBy } from "../base/lists.ts";
import { unlessFault } from "../base/errors.ts";
import type { ModelTable } from "../core/billing/models.ts";
import type { CacheRefresh } from "../core/billing/misses.ts";
import { cachedTokens, type Call } from "../core/billing/usage.ts";
import type { Summariser } from "../core/cut/summary.ts";
import type { Layout } from "../recordings/body-layout.ts";
import { isStep, type RecordedCall } from "../recordings/recorded-call.ts";
import { Recorder, type RecordedBodies } from "../recordings/recorder.ts";
import { Recording } from "../recordings/recordings.ts";
import { recordingFile } from "../store/home.ts";
import { toBilledCall, Steps } from "../recordings/conversation.ts";
import { readRequest, type WireRequest } from "../wire/request.ts";
import type { Notices } from "./notices.ts";
import type { EditState } from "./optimise/editing.ts";
import type { Frontier } from "./optimise/markers.ts";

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
  last?: RecordedCall;
  lastCall?: Call;
  /** Whether it has ever had the one-hour cache. */
  hadHour = false;
  /** The last refresh or side request that read its prefix, which keeps the cache warm. */
  touched?: CacheRefresh;
  /** The last billed body as the client sent it, and as it went upstream. */
  request?: WireRequest;
  sent?: WireRequest;
  /** Where the recorder put those two, so that it can store the next ones as differences. */
  written: RecordedBodies = [];

  /** The rest is the optimiser's. These are the edits of its last request. */
  editState?: EditState;
  /** Where a cache marker of lagan's belongs, and where the last request had one. */
  frontier?: Frontier;
  marked?: Frontier;
  /** For this many more requests it gets no new edit, because the API has refused one. */
  pausedFor = 0;
  isHeldOut?: boolean;
  summariser?: Summariser;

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
      const read = (layout: Layout): WireRequest | undefined =>
        readRequest(recording.readBody(layout), format);
      main.request = read(body);
      main.sent = sent ? read(sent) : main.request;
      main.written = [body, sent].map(
        (layout) =>
          layout && this.recorder.adopt({ id: layout.id, segments: recording.readSegments(layout) }),
      );
    });
  }

  /** Beyond `MAX_AGENTS`, the subagent that was least recently used is forgotten. */
  agent(id: string | undefined): AgentState {
    const agent = this.#agents.get(id) ?? new AgentState(this.id, id);
    this.#agents.delete(id);
    this.#agents.set(id, agent);
    if (this.#agents.size > MAX_AGENTS) this.#agents.delete([...this.#agents.keys()].find(Boolean));
    return agent;
  }

  note(recorded: RecordedCall): void {
    for (const { key } of recorded.findings ?? []) if (key) this.found.add(key);
    const call = toBilledCall(recorded, this.#models);
    if (!call) return;
    const agent = this.agent(recorded.agent);
    if (isStep(recorded)) {
      agent.steps.note(recorded, call);
      agent.last = recorded;
      agent.lastCall = call;
      agent.hadHour ||= recorded.ttl === "1h";
      return;
    }
    // Claude Code does not say which subagent a refresh is for, but its history does.
    for (const each of recorded.kind === "refresh" ? this.#agents.values() : [agent])
      if (recorded.era === each.last?.era && call.model === each.lastCall?.model)
        each.touched = { at: recorded.at, tokens: cachedTokens(call.passes.at(-1)!) };
  }

  get sizeBytes(): number {
    const bodies = new Set([...this.#agents.values()].flatMap(({ request, sent }) => [request, sent]));
    return sumBy(bodies, (body) => body?.sizeBytes ?? 0);
  }
}

/** Gives a function that finds a session by its id, and reads its recording if it is not in memory. */
export function rememberSessions(
  home: string,
  models: ModelTable,
  notices: Notices,
): (id: string) => ProxiedSession {
  /** The least recently used comes first. */
  const sessions = new Map<string, ProxiedSession>();

  function load(id: string): ProxiedSession {
    const file = recordingFile(home, id);
    try {
      return new ProxiedSession(Recording.read(file), models);
    } catch (error) {
      notices.fault("A session is not being recorded", error);
      return new ProxiedSession(new Recording(file, { readable: false }), models);
    }
  }

  function makeRoom(): void {
    let sizeBytes = sumBy(sessions.values(), (session) => session.sizeBytes);
    for (const [id, oldest] of sessions) {
      if (sessions.size < MAX_SESSIONS && sizeBytes < MAX_REMEMBERED_BYTES) break;
      sizeBytes -= oldest.sizeBytes;
      sessions.delete(id);
    }
  }

  return (id) => {
    const session = sessions.get(id) ?? load(id);
    if (!sessions.delete(id)) makeRoom();
    sessions.set(id, session);
    return session;
  };
}
