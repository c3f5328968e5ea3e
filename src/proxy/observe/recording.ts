// What goes into a recording: a request's figures, and its body less any credential.
import { randomUUID } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { JsonBytes } from "../../base/json-spans.ts";
import { asObject, asString, valueAt } from "../../base/json.ts";
import { sumBy } from "../../base/lists.ts";
import { findSecretKinds } from "../../base/secrets.ts";
import { headline } from "../../base/text.ts";
import type { QuotaHeaders } from "../../core/billing/quota-sources.ts";
import { STANDARD_TERMS, type Ttl } from "../../core/billing/usage.ts";
import { isRecall } from "../../core/conversation/tools.ts";
import { nameEra } from "../../recordings/conversation.ts";
import { isStep, type RecordedCall } from "../../recordings/recorded-call.ts";
import type { RecordedBodies } from "../../recordings/recorder.ts";
import type { RecordingFacts } from "../../recordings/recordings.ts";
import { parseMessage } from "../../wire/message.ts";
import {
  askedTtl,
  latestMessages,
  countResponses,
  systemBlocks,
  type PlacedItem,
  type WireRequest,
} from "../../wire/request.ts";
import { requestedEffort, header, listBetas, requestedModel, WIDE_BETA } from "../../wire/sender.ts";
import type { ProxySettings } from "../settings.ts";
import type { ExchangeOutcome } from "../tap.ts";
import type { FinishedRequest, IdentifiedRequest } from "./observed.ts";

const QUOTA_PREFIX = "anthropic-ratelimit-";
const COMMA = Buffer.from(",");
/** A remote MCP server's token travels in the body. */
const CREDENTIALS = ["authorization_token", "authorization", "headers"];
const TITLE_CHARS = 120;
/** How Claude Code, pi and Codex name their folder, as it stands in JSON. */
const FOLDER = /(?:[Ww]orking directory: |<cwd>)((?:\/|\w:)(?:[^\\"<]|\\\\){1,400})/;

/** The quota's headers, if they differ from the last ones that the session has recorded. */
function takeNewQuota(
  { session }: IdentifiedRequest,
  headers: IncomingHttpHeaders,
): QuotaHeaders | undefined {
  const names = Object.keys(headers).filter((name) => name.startsWith(QUOTA_PREFIX));
  const quota = Object.fromEntries(
    names.map((name) => [name.slice(QUOTA_PREFIX.length), headline(header(headers, name) ?? "", 60)]),
  );
  if (names.length === 0 || JSON.stringify(quota) === session.quota) return undefined;
  session.quota = JSON.stringify(quota);
  return quota;
}

/** The cache lifetime that was billed. A request that wrote nothing shows none, so the earlier one stands. */
function billedTtl({ parsed, agent }: IdentifiedRequest, { reply }: ExchangeOutcome): Ttl | undefined {
  const asked = parsed && askedTtl(parsed);
  const usage = reply.usage?.passes[0];
  if (asked !== "1h" || !usage || usage.write1h > 0) return asked;
  return usage.write5m > 0 ? "5m" : (agent.last?.ttl ?? asked);
}

const ENDINGS = {
  complete: undefined,
  "client-left": "The client left before the reply had ended.",
  "upstream-failed": "The connection to the provider was lost.",
  "proxy-stopped": "The proxy was stopped before the reply had ended.",
};

const BLANKS = {
  page: "The upstream answered with a web page, not a model's reply. Check its address, and any sign-in that the network asks for.",
  nothing: "The upstream answered, but sent no message and no event of one.",
};

/** The provider's message can quote the request, or the key that it turned down. */
function describeError(
  { reply: { error, blank }, ending, status }: ExchangeOutcome,
  mayQuote: boolean,
): string | undefined {
  if (error === undefined) return ENDINGS[ending] ?? (blank && status < 300 ? BLANKS[blank] : undefined);
  return mayQuote && status !== 401 && findSecretKinds(error).length === 0
    ? headline(error, 400)
    : ENDINGS[ending];
}

/** Whether the last response did nothing but recall. */
function followsRecall(request: WireRequest): boolean {
  const calls = latestMessages(request).flatMap(({ blocks }) => blocks.filter(({ kind }) => kind === "call"));
  return calls.length > 0 && calls.every(({ call }) => isRecall(call!));
}

/** All that a recording says of a request, except for its edits, findings and body. */
export function collectFigures(
  identified: IdentifiedRequest,
  outcome: ExchangeOutcome,
  settings: ProxySettings,
): RecordedCall {
  const { at, route, headers, body, sender, parsed, request, kind, agent } = identified;
  const { reply, status, firstByteMs, ending } = outcome;
  const { usage, extras, droppedThinking } = reply;
  const model = requestedModel(route, parsed);
  // Claude Code's transcript keys a side request by its request id, and the two must match.
  const isSideRequest = !isStep(identified) && header(headers, "x-claude-code-session-id");
  const id = (isSideRequest && header(outcome.headers, "request-id")) || reply.id;
  const isBlank = status < 300 && ending === "complete" && reply.blank !== undefined;
  const isBroken = status < 300 && (usage ?? reply.id ?? reply.error) !== undefined && !reply.finished;
  const replyFault = isBlank ? "no-reply" : undefined;
  const hasExtras = extras.terms !== STANDARD_TERMS || extras.webSearches + extras.others.length > 0;
  const clearedTokens = sumBy(reply.serverEdits, ({ tokens }) => tokens);
  return {
    at,
    format: route.format,
    kind,
    agent: sender.agent,
    agentType: sender.agentType,
    client: sender.client,
    version: sender.version,
    model,
    served: reply.model && reply.model !== model ? headline(reply.model, 400) : undefined,
    effort: (parsed && requestedEffort(parsed)) || undefined,
    id: usage && (id || randomUUID()),
    sizeBytes: body.length,
    step: request && countResponses(request) + 1,
    era: request && nameEra(request),
    afterRecall: (request && followsRecall(request)) || undefined,
    status,
    firstByteMs: firstByteMs && Math.round(firstByteMs),
    totalMs: Math.round(outcome.totalMs),
    unfinished: ending !== "complete" || isBlank || isBroken || undefined,
    fault: ending === "proxy-stopped" ? ending : replyFault,
    passes: usage?.passes,
    thinkingTokens: usage?.thinkingTokens,
    extras: hasExtras ? extras : undefined,
    serverRemoved:
      droppedThinking.length + clearedTokens > 0 ? [droppedThinking.length, clearedTokens] : undefined,
    error: describeError(outcome, settings.bodies),
    ttl: billedTtl(identified, outcome),
    wide: (parsed && listBetas(headers, parsed).some((beta) => beta.startsWith(WIDE_BETA))) || undefined,
    quota: takeNewQuota(identified, outcome.headers),
    lifted: (isStep(identified) && !settings.optimising && agent.last?.edit !== undefined) || undefined,
  };
}

function withoutCredentials({ key, item }: PlacedItem): Buffer {
  const value =
    "value" in item && (key === "mcp_servers" || key === "tools") ? asObject(item.value) : undefined;
  if (!value || !CREDENTIALS.some((name) => name in value)) return item.bytes;
  const json = new JsonBytes(item.bytes.toString("latin1"));
  for (const name of CREDENTIALS) json.replace([name], '"[not recorded]"');
  return Buffer.from(json.edited(), "latin1");
}

/** Splits a body at its fields and messages, so that the recorder can store each part only once. */
export function bodyParts(body: Buffer, request: WireRequest | undefined): Buffer[] {
  const parts: Buffer[] = [];
  let at = 0;
  for (const place of request?.places ?? []) {
    parts.push(place.start - at === 1 ? COMMA : body.subarray(at, place.start), withoutCredentials(place));
    at = place.end;
  }
  parts.push(body.subarray(at));
  return parts;
}

/** A session's first prompt, and the folder that the client says it runs in. */
export function readSessionFacts(request: WireRequest): RecordingFacts {
  const opening = request.messages.filter(({ step }) => step === 0);
  const prompts = opening.flatMap(({ bytes, blocks }) =>
    blocks.flatMap(({ kind, path }) =>
      kind === "prompt" ? (asString(valueAt(parseMessage(bytes), path)) ?? []) : [],
    ),
  );
  const notes = [...systemBlocks(request), ...opening.filter(({ role }) => role === "system")].map(
    ({ bytes }) => bytes,
  );
  const environment = prompts.filter((text) => text.startsWith("<environment_context>"));
  const folder = FOLDER.exec(notes.join() + JSON.stringify(environment))?.[1];
  return {
    title: headline(prompts.find((text) => !/^\s*(?:<|# AGENTS)/.test(text)) ?? "", TITLE_CHARS),
    project: folder && headline(folder.replaceAll("\\\\", "\\"), 400),
  };
}

/** Appends a request to its session's recording. Under `--no-bodies` that gets no text, not even the title. */
export function record(finished: FinishedRequest, recorded: RecordedCall): RecordedBodies {
  const { body, parsed, request, sent, sentBody, kind, session, agent, settings } = finished;
  const { recorder } = session;
  const facts = request && kind === "main" && !recorder.titled ? readSessionFacts(request) : {};
  const project = settings.project ?? facts.project;
  if (!settings.bodies) return recorder.append(recorded, { title: facts.title && "", project });
  const [base, sentBase = base] = agent.written;
  const forwarded = sentBody && { parts: bodyParts(sentBody, sent), base: sentBase };
  return recorder.append(
    recorded,
    { ...facts, project },
    { parts: bodyParts(body, parsed), base },
    forwarded,
  );
}
