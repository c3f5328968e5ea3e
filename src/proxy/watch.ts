// The proxy's tap: finds each request's session, has it optimised if asked to, then observes and records it.
import { fromHeaders } from "../core/billing/quota-sources.ts";
import { keepReading } from "../store/journals/readings.ts";
import { randomUUID } from "node:crypto";
import { headline } from "../base/text.ts";
import { isStep, type RecordedCall } from "../recordings/recorded-call.ts";
import { callOf, modelOn } from "../recordings/conversation.ts";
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
} from "../wire/sender.ts";
import { DETECTORS } from "./observe/detectors.ts";
import { Drift } from "./observe/drift.ts";
import { findingLines, requestLine } from "./observe/notice-lines.ts";
import { explainMiss } from "./observe/miss.ts";
import type { Observed, Opened } from "./observe/observed.ts";
import {
  errorOf,
  aboutOf,
  bodyParts,
  positionOf,
  quotaIn,
  replyFigures,
  billedTtl,
} from "./observe/recording.ts";
import { OptimisedRequest, type OptimiserState } from "./optimise/optimiser.ts";
import { Sessions } from "./sessions.ts";
import type { ProxySettings } from "./settings.ts";
import { type Incoming, type Outcome, type Passage, type Tap, UNTOUCHED } from "./tap.ts";
import { Notices } from "./notices.ts";
import { StoredContent } from "./optimise/stored-content.ts";
import { StoredEdits } from "./optimise/stored-edits.ts";

const NOT_RECORDED = "A request was passed on, but not recorded";
const MAX_REPLY_IDS = 1000;

class Watch implements Tap {
  readonly edits: boolean;
  readonly #settings: ProxySettings;
  readonly #notices: Notices;
  readonly #sessions: Sessions;
  readonly #drift: Drift;
  readonly #optimising: OptimiserState | undefined;
  /** The session of each recent reply, for a request that names only the reply that it continues. */
  readonly #sessionByReply = new Map<string, string>();

  #latest: Request | undefined;

  constructor(settings: ProxySettings) {
    const { home, models, optimising } = settings;
    const notices = new Notices(settings.tell);
    this.#settings = settings;
    this.#notices = notices;
    this.#sessions = new Sessions(home, models, (error) =>
      notices.fault("A session is not being recorded", error),
    );
    this.#drift = new Drift(home, (error) => notices.fault("Request shapes are not being kept", error));
    this.#optimising = optimising && {
      settings,
      options: optimising,
      notices,
      stored: new StoredEdits(home),
      content: new StoredContent(home),
    };
    this.edits = optimising !== undefined;
  }

  #guessSessionId({ body, route }: Incoming): string {
    const parsed = body.includes("previous_") ? readRequest(body, route.format) : undefined;
    const known = this.#sessionByReply.get((parsed && continuedResponseId(parsed)) ?? "");
    return known ?? sessionIdFor(`opening ${openingOf(body, route.format) ?? "unknown"}`);
  }

  #identify(incoming: Incoming): Opened {
    const { headers, route, body } = incoming;
    const sender = senderOf(headers);
    const session = this.#sessions.get(sender.session ?? this.#guessSessionId(incoming));
    const agent = session.agent(sender.agent);
    // One client's sessions have the same tools, so even another session's request saves parsing and memory.
    const parsed = (this.#latest = readRequest(body, route.format, agent.request ?? this.#latest));
    const asked = modelOf(route, parsed);
    // An alias or an inference profile is priced as the model that has been answering for it.
    const id = (agent.last?.model === asked && agent.last.served) || asked;
    const model = modelOn(route.format, id, this.#settings.models);
    const request = parsed && continuedResponseId(parsed) === undefined ? parsed : undefined;
    const kind = kindOf(route, headers, parsed);
    return { incoming, sender, session, agent, parsed, request, model, kind };
  }

  open(incoming: Incoming): Passage {
    let passage = UNTOUCHED;
    this.#notices.attempt(NOT_RECORDED, () => {
      const opened = this.#identify(incoming);
      const { request, agent, sender, model } = opened;
      const out = request && {
        bytes: incoming.body,
        request,
        agent,
        sender,
        at: incoming.at,
        advances: isStep(opened),
      };
      const optimised = out && this.#optimising && new OptimisedRequest(out, model, this.#optimising);
      passage = {
        get body() {
          return optimised?.body;
        },
        replyHeaders: optimised?.replyHeaders,
        refused: (message) => optimised?.refused(message) ?? false,
        close: (outcome) =>
          void this.#notices.attempt(NOT_RECORDED, () => this.#close(opened, optimised, outcome)),
      };
    });
    return passage;
  }

  #figures(opened: Opened, optimised: OptimisedRequest | undefined, outcome: Outcome): RecordedCall {
    const { incoming, sender, parsed, request, kind, session, agent } = opened;
    const { reply, headers } = outcome;
    const model = modelOf(incoming.route, parsed);
    const betas = parsed ? betasOf(incoming.headers, parsed) : [];
    const quota = quotaIn(headers);
    const quotaChanged = quota !== undefined && session.quota !== JSON.stringify(quota);
    if (quotaChanged) session.quota = JSON.stringify(quota);
    // Claude Code's transcript keys a side request by its request id, and the two must match.
    const sideRequestId =
      !isStep(opened) &&
      header(incoming.headers, "x-claude-code-session-id") &&
      header(headers, "request-id");
    return {
      at: incoming.at,
      format: incoming.route.format,
      kind,
      agent: sender.agent,
      agentType: sender.agentType,
      client: sender.client,
      version: sender.version,
      model,
      served: reply.model && reply.model !== model ? headline(reply.model, 400) : undefined,
      effort: (parsed && effortOf(parsed)) || undefined,
      id: reply.usage && (sideRequestId || reply.id || randomUUID()),
      sizeBytes: incoming.body.length,
      ...(request && positionOf(request)),
      ...replyFigures(outcome),
      error: errorOf(outcome, this.#settings.bodies && outcome.status !== 401),
      ttl: billedTtl(parsed && askedTtl(parsed), reply.usage?.passes[0], agent.last?.ttl),
      wide: betas.some((beta) => beta.startsWith(WIDE_BETA)) || undefined,
      quota: quotaChanged ? quota : undefined,
      cut: (isStep(opened) && optimised?.cut) || undefined,
      lifted: (isStep(opened) && !this.edits && agent.last?.edit !== undefined) || undefined,
      afterRepeat: optimised?.followsRepeat || undefined,
      deferred: optimised?.deferred || undefined,
    };
  }

  #close(opened: Opened, optimised: OptimisedRequest | undefined, outcome: Outcome): void {
    const { incoming, session, agent, parsed, request } = opened;
    const { bodies, models, project } = this.#settings;
    optimised?.close(outcome.status);
    const sentBytes = optimised?.body && Buffer.concat(optimised.body);
    const sent = sentBytes ? readRequest(sentBytes, incoming.route.format, agent.sent ?? request) : request;
    const figures = {
      ...this.#figures(opened, optimised, outcome),
      edit: optimised?.entryKey,
      sentBytes: sentBytes?.length,
    };
    const reading = {
      at: incoming.at + figures.totalMs,
      askedAt: incoming.at,
      source: "proxy",
      ...fromHeaders(figures.quota ?? {}),
    } as const;
    this.#notices.attempt("The quota's reading is not kept", () => keepReading(this.#settings.home, reading));
    if (figures.lifted) {
      this.#notices.warn(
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
      miss: explainMiss(observed, findings),
      findings: findings.length > 0 ? findings : undefined,
    };

    session.note(recorded);
    const advanced = call !== undefined && isStep(recorded);
    if (advanced) {
      agent.request = request;
      agent.sent = sent;
    }
    if (outcome.reply.id && opened.sender.session === undefined) {
      this.#sessionByReply.set(outcome.reply.id, session.id);
      if (this.#sessionByReply.size > MAX_REPLY_IDS)
        this.#sessionByReply.delete(this.#sessionByReply.keys().next().value!);
    }
    this.#notices.attempt("Recording has stopped; requests still go through", () => {
      const about = request && recorded.kind === "main" && !session.recorder.titled ? aboutOf(request) : {};
      const [base, sentBase] = agent.written;
      const written = session.recorder.append(
        recorded,
        { title: bodies ? about.title : about.title && "", project: project ?? about.project },
        bodies ? { parts: bodyParts(incoming.body, parsed), base } : undefined,
        bodies && sentBytes ? { parts: bodyParts(sentBytes, sent), base: sentBase ?? base } : undefined,
      );
      if (advanced) agent.written = written;
    });
    if (recorded.kind !== "count") this.#notices.write("request", session.id, requestLine(recorded));
    for (const line of findingLines(recorded)) this.#notices.write("finding", session.id, line);
    // Some clients give each subagent a session of its own, which is no reason to warn again.
    if (recorded.kind === "main" || opened.sender.agent !== undefined)
      this.#settings.answered?.(session.id, opened.sender.client, reading.windows);
  }
}

export function watch(settings: ProxySettings): Tap {
  return new Watch(settings);
}
