// The proxy's tap. When a request comes, it finds the session and has the optimiser edit the body, if that is asked
// for. When the reply has ended, it looks for findings, records the request, and tells the user.
import { fromHeaders } from "../core/billing/quota-sources.ts";
import { toBilledCall, resolveWireModel } from "../recordings/conversation.ts";
import { isStep } from "../recordings/recorded-call.ts";
import { keepReading } from "../store/journals/readings.ts";
import { continuedResponseId, hashOpening, readRequest, type WireRequest } from "../wire/request.ts";
import { classifyRequest, requestedModel, identifySender, toSessionId } from "../wire/sender.ts";
import { Notices } from "./notices.ts";
import { DETECTORS } from "./observe/detectors.ts";
import { driftDetector } from "./observe/drift.ts";
import { explainMiss } from "./observe/miss.ts";
import { findingLines, requestLine } from "./observe/notice-lines.ts";
import type { FinishedRequest, IdentifiedRequest } from "./observe/observed.ts";
import { collectFigures, record } from "./observe/recording.ts";
import { OptimisedRequest } from "./optimise/optimiser.ts";
import { StoredContent } from "./optimise/stored-content.ts";
import { StoredEdits } from "./optimise/stored-edits.ts";
import { rememberSessions } from "./sessions.ts";
import type { ProxySettings } from "./settings.ts";
import { UNTOUCHED, type Incoming, type ExchangeOutcome, type TappedRequest, type Tap } from "./tap.ts";

const NOT_RECORDED = "A request was passed on, but not recorded";
const MAX_REPLY_IDS = 1000;

export function watch(settings: ProxySettings): Tap {
  const { home, models, optimising } = settings;
  const notices = new Notices(settings.tell);
  const findSession = rememberSessions(home, models, notices);
  const detectors = [...DETECTORS, driftDetector(home, notices)];
  const stores = { stored: new StoredEdits(home), content: new StoredContent(home) };
  const optimiser = optimising && { ...optimising, ...stores, home, models, notices };
  /** The session of each recent reply, for a request that names only the reply that it continues. */
  const sessionByReply = new Map<string, string>();
  let latest: WireRequest | undefined;

  /** For a client that sends no session header. Requests that open with the same words count as one session. */
  function guessSessionId({ body, route }: Incoming): string {
    const parsed = body.includes("previous_") ? readRequest(body, route.format) : undefined;
    const known = sessionByReply.get((parsed && continuedResponseId(parsed)) ?? "");
    return known ?? toSessionId(`opening ${hashOpening(body, route.format) ?? "unknown"}`);
  }

  function identify(incoming: Incoming): IdentifiedRequest {
    const { headers, route, body } = incoming;
    const sender = identifySender(headers);
    const session = findSession(sender.session ?? guessSessionId(incoming));
    const agent = session.agent(sender.agent);
    // One client's sessions have the same tools, so even another session's request saves parsing and memory.
    const parsed = (latest = readRequest(body, route.format, agent.request ?? latest));
    const asked = requestedModel(route, parsed);
    // An alias or an inference profile is priced as the model that has been answering for it.
    const model = resolveWireModel(
      route.format,
      (agent.last?.model === asked && agent.last.served) || asked,
      models,
    );
    const request = parsed && continuedResponseId(parsed) === undefined ? parsed : undefined;
    return {
      ...incoming,
      sender,
      session,
      agent,
      parsed,
      request,
      model,
      kind: classifyRequest(route, headers, parsed),
    };
  }

  function close(
    identified: IdentifiedRequest,
    optimised: OptimisedRequest | undefined,
    outcome: ExchangeOutcome,
  ): void {
    const { at, route, sender, session, agent, request, kind } = identified;
    const editFigures = optimised?.close(outcome.status);
    const sentBody = optimised?.body && Buffer.concat(optimised.body);
    const sent = sentBody ? readRequest(sentBody, route.format, agent.sent ?? request) : request;
    const figures = {
      ...collectFigures(identified, outcome, settings),
      ...editFigures,
      sentBytes: sentBody?.length,
    };
    const reading = {
      at: at + figures.totalMs,
      askedAt: at,
      source: "proxy",
      ...fromHeaders(figures.quota ?? {}),
    } as const;
    notices.attempt("The quota could not be stored", () => keepReading(home, reading));
    if (figures.lifted)
      notices.warn(
        `Session ${session.id} was being cut, and now goes out whole, which costs a cache write and its later thinking. "--optimize --policy off" keeps earlier cuts.`,
      );

    const call = toBilledCall(figures, models);
    const finished: FinishedRequest = {
      ...identified,
      outcome,
      sent,
      sentBody,
      recorded: figures,
      call,
      settings,
    };
    const findings = detectors
      .flatMap((detect) => detect(finished))
      .filter(({ key }) => key === undefined || !session.found.has(key));
    const miss = explainMiss(finished, findings);
    const recorded = { ...figures, miss, findings: findings.length > 0 ? findings : undefined };

    // Only now, after the comparisons with the request before, does the agent move on.
    session.note(recorded);
    const hasAdvanced = call !== undefined && isStep(recorded);
    if (hasAdvanced) {
      agent.request = request;
      agent.sent = sent;
    }
    if (outcome.reply.id && sender.session === undefined) sessionByReply.set(outcome.reply.id, session.id);
    if (sessionByReply.size > MAX_REPLY_IDS) sessionByReply.delete(sessionByReply.keys().next().value!);
    notices.attempt("Recording has stopped; requests still go through", () => {
      const written = record(finished, recorded);
      if (hasAdvanced) agent.written = written;
    });

    if (kind !== "count") notices.write("request", session.id, requestLine(recorded));
    for (const line of findingLines(recorded)) notices.write("finding", session.id, line);
    // Some clients give each subagent a session of its own, which is no reason to warn of a limit again.
    if (kind === "main" || sender.agent !== undefined)
      settings.answered?.(session.id, sender.client, reading.windows);
  }

  function open(incoming: Incoming): TappedRequest {
    const identified = identify(incoming);
    const { request } = identified;
    const optimised = request && optimiser && new OptimisedRequest({ ...identified, request }, optimiser);
    return {
      get body() {
        return optimised?.body;
      },
      replyHeaders: optimised?.replyHeaders,
      refused: (message) => optimised?.refused(message) ?? false,
      close: (outcome) => notices.attempt(NOT_RECORDED, () => close(identified, optimised, outcome)),
    };
  }

  return {
    edits: optimising !== undefined,
    open(incoming) {
      let passage = UNTOUCHED;
      notices.attempt(NOT_RECORDED, () => (passage = open(incoming)));
      return passage;
    },
  };
}
