// Follows conversations through the relay: edits a request if asked to, then looks at its outcome and records it.
import { randomUUID } from "node:crypto";
import type { Model } from "../core/billing/models.ts";
import { headline } from "../base/text.ts";
import { isStep, type RecordedCall } from "../clients/recorded/recorded-call.ts";
import { callOf, modelOn } from "../clients/recorded/conversation.ts";
import { askedTtl, continuedResponseId, openingOf, readRequest, type Request } from "../wire/request.ts";
import {
  betasOf,
  effortOf,
  header,
  kindOf,
  modelOf,
  senderOf,
  sessionIdFor,
  WIDE_BETA,
  type RequestKind,
  type Sender,
} from "../wire/sender.ts";
import { DETECTORS } from "./observe/detectors.ts";
import { Drift } from "./observe/drift.ts";
import { findingLines, requestLine } from "./observe/log-lines.ts";
import { missOf } from "./observe/miss.ts";
import type { Observed } from "./observe/observed.ts";
import { aboutOf, bodyParts, placeOf, quotaIn, replyFigures, tierOf } from "./observe/recording.ts";
import { Optimised, sharedFor, type Shared } from "./optimise/optimiser.ts";
import { Sessions, type ProxiedSession, type Thread } from "./sessions.ts";
import type { ProxySettings } from "./settings.ts";
import type { Incoming, Outcome, Passage, Tap } from "./tap.ts";
import { Voice } from "./log.ts";

const NOT_RECORDED = "A request was passed on, but not recorded";
const MAX_REPLY_IDS = 1000;
const UNTOUCHED: Passage = { body: undefined, refused: () => false, close: () => undefined };

interface Opened {
  readonly incoming: Incoming;
  readonly sender: Sender;
  readonly session: ProxiedSession;
  readonly thread: Thread;
  readonly kind: RequestKind;
  readonly model: Model;
  /** Undefined if the body cannot be parsed. */
  readonly parsed: Request | undefined;
  /** The same, unless the server holds most of the conversation. */
  readonly request: Request | undefined;
}

class Watch implements Tap {
  readonly edits: boolean;
  readonly #settings: ProxySettings;
  readonly #voice: Voice;
  readonly #sessions: Sessions;
  readonly #drift: Drift;
  readonly #optimising: Shared | undefined;
  /** Whose each recent reply was, for a continuation that names no session. */
  readonly #sessionByReply = new Map<string, string>();

  #latest: Request | undefined;

  constructor(settings: ProxySettings) {
    const { home, models, optimising } = settings;
    const voice = new Voice(settings.tell);
    this.#settings = settings;
    this.#voice = voice;
    this.#sessions = new Sessions(home, models, (error) =>
      voice.fault("A session is not being recorded", error),
    );
    this.#drift = new Drift(home, (error) => voice.fault("Request shapes are not being kept", error));
    this.#optimising = optimising && sharedFor(settings, optimising, voice);
    this.edits = optimising !== undefined;
  }

  #unnamed({ body, route }: Incoming): string {
    const small = body.includes("previous_") ? readRequest(body, route.format) : undefined;
    const known = this.#sessionByReply.get((small && continuedResponseId(small)) ?? "");
    return known ?? sessionIdFor(`opening ${openingOf(body, route.format) ?? "unknown"}`);
  }

  #identify(incoming: Incoming): Opened {
    const { headers, route, body } = incoming;
    const sender = senderOf(headers);
    const session = this.#sessions.get(sender.session ?? this.#unnamed(incoming));
    const thread = session.thread(sender.agent);
    // Sessions of one agent have the same tools, which are then read and held once.
    const parsed = (this.#latest = readRequest(body, route.format, thread.request ?? this.#latest));
    const asked = modelOf(route, parsed);
    // An alias or an inference profile is priced as the model that has been answering for it.
    const id = (thread.last?.model === asked && thread.last.served) || asked;
    const model = modelOn(route.format, id, this.#settings.models);
    const request = parsed && continuedResponseId(parsed) === undefined ? parsed : undefined;
    return {
      incoming,
      sender,
      session,
      thread,
      parsed,
      request,
      model,
      kind: kindOf(route, headers, parsed),
    };
  }

  open(incoming: Incoming): Passage {
    let passage = UNTOUCHED;
    this.#voice.tries(NOT_RECORDED, () => {
      const opened = this.#identify(incoming);
      const { request, thread, model } = opened;
      const out = request && {
        bytes: incoming.body,
        request,
        thread,
        at: incoming.at,
        advances: isStep(opened),
      };
      const optimised = out && this.#optimising && new Optimised(out, model, this.#optimising);
      passage = {
        get body() {
          return optimised?.body;
        },
        refused: (message) => optimised?.refused(message) ?? false,
        close: (outcome) =>
          void this.#voice.tries(NOT_RECORDED, () => this.#close(opened, optimised, outcome)),
      };
    });
    return passage;
  }

  #figures(opened: Opened, optimised: Optimised | undefined, outcome: Outcome): RecordedCall {
    const { incoming, sender, parsed, request, kind, session, thread } = opened;
    const { reply, headers } = outcome;
    const model = modelOf(incoming.route, parsed);
    const quota = quotaIn(headers);
    const isNews = session.quota !== (session.quota = quota ? JSON.stringify(quota) : session.quota);
    // A transcript has its side calls under their request ids.
    const aside =
      !isStep(opened) &&
      header(incoming.headers, "x-claude-code-session-id") &&
      header(headers, "request-id");
    return {
      at: incoming.at,
      format: incoming.route.format,
      kind,
      agent: sender.agent,
      agentType: sender.agentType,
      version: sender.version,
      model,
      served: reply.model && reply.model !== model ? headline(reply.model, 400) : undefined,
      effort: (parsed && effortOf(parsed)) || undefined,
      id: reply.usage && (aside || reply.id || randomUUID()),
      sizeBytes: incoming.body.length,
      ...(request && placeOf(request)),
      ...replyFigures(outcome),
      ttl: tierOf(parsed && askedTtl(parsed), reply.usage?.passes[0], thread.last?.ttl),
      wide:
        parsed && betasOf(incoming.headers, parsed).some((beta) => beta.startsWith(WIDE_BETA))
          ? true
          : undefined,
      quota: isNews ? quota : undefined,
      cut: (isStep(opened) && optimised?.cut) || undefined,
      deferred: optimised?.deferred || undefined,
    };
  }

  #close(opened: Opened, optimised: Optimised | undefined, outcome: Outcome): void {
    const { incoming, session, thread, parsed, request } = opened;
    const { bodies, models, project } = this.#settings;
    optimised?.close(outcome.status);
    const sentBytes = optimised?.body && Buffer.concat(optimised.body);
    const sent = sentBytes ? readRequest(sentBytes, incoming.route.format, thread.sent ?? request) : request;
    const figures = {
      ...this.#figures(opened, optimised, outcome),
      edit: optimised?.entryKey,
      sentBytes: sentBytes?.length,
    };
    if (!this.edits && thread.last?.edit && isStep(opened)) {
      this.#voice.warn(
        `Session ${session.id} was being cut, and now goes out whole, which costs a cache write and its later thinking. "--optimize --policy off" keeps earlier cuts.`,
      );
    }
    const call = callOf(figures, models);
    const observed: Observed = {
      ...opened,
      outcome,
      sent,
      recorded: figures,
      call,
      quotes: bodies,
      askedTtl: parsed && askedTtl(parsed),
    };
    const findings = [...DETECTORS, this.#drift.detect]
      .flatMap((detect) => detect(observed))
      .filter(({ key }) => key === undefined || !session.found.has(key));
    const recorded = {
      ...figures,
      miss: missOf(observed, findings),
      findings: findings.length > 0 ? findings : undefined,
    };

    session.note(recorded);
    const moves = call !== undefined && isStep(recorded);
    if (moves) [thread.request, thread.sent] = [request, sent];
    if (outcome.reply.id && opened.sender.session === undefined) {
      this.#sessionByReply.set(outcome.reply.id, session.id);
      if (this.#sessionByReply.size > MAX_REPLY_IDS)
        this.#sessionByReply.delete(this.#sessionByReply.keys().next().value!);
    }
    this.#voice.tries("Recording has stopped; requests still go through", () => {
      const about = request && recorded.kind === "main" && !session.recorder.titled ? aboutOf(request) : {};
      const [base, sentBase] = thread.written;
      const written = session.recorder.append(
        recorded,
        { title: bodies ? about.title : about.title && "", project: project ?? about.project },
        bodies ? { parts: bodyParts(incoming.body, parsed), base } : undefined,
        bodies && sentBytes ? { parts: bodyParts(sentBytes, sent), base: sentBase ?? base } : undefined,
      );
      if (moves) thread.written = written;
    });
    if (recorded.kind !== "count") this.#voice.say("request", session.id, requestLine(recorded));
    for (const line of findingLines(recorded)) this.#voice.say("finding", session.id, line);
  }
}

export function watch(settings: ProxySettings): Tap {
  return new Watch(settings);
}
