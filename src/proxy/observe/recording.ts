// What goes into a recording: a request's figures, and its body less any credential.
import { secretsIn } from "../../base/secrets.ts";
import type { IncomingHttpHeaders } from "node:http";
import { asObject, asString, valueAt } from "../../base/json.ts";
import type { QuotaHeaders } from "../../core/billing/quota-sources.ts";
import { headline } from "../../base/text.ts";
import { isRecall } from "../../core/conversation/tools.ts";
import { STANDARD_TERMS, type Ttl, type Usage } from "../../core/billing/usage.ts";
import type { RecordedCall } from "../../recordings/recorded-call.ts";
import type { SessionFacts } from "../../recordings/recordings.ts";
import { eraNameOf } from "../../recordings/conversation.ts";
import { JsonBytes } from "../../base/json-spans.ts";
import { parseMessage } from "../../wire/message.ts";
import { latestMessages, stepOf, systemOf, type Placed, type Request } from "../../wire/request.ts";
import { header } from "../../wire/sender.ts";
import type { Outcome } from "../tap.ts";

const QUOTA_PREFIX = "anthropic-ratelimit-";
const COMMA = Buffer.from(",");
/** A remote MCP server's token travels in the body. */
const CREDENTIALS = ["authorization_token", "authorization", "headers"];
const TITLE_CHARS = 120;

export function quotaIn(headers: IncomingHttpHeaders): QuotaHeaders | undefined {
  const names = Object.keys(headers).filter((name) => name.startsWith(QUOTA_PREFIX));
  const entries = names.map(
    (name) => [name.slice(QUOTA_PREFIX.length), headline(header(headers, name) ?? "", 60)] as const,
  );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The cache lifetime that was billed. A request that wrote nothing shows none, so the earlier one stands. */
export function billedTtl(
  asked: Ttl | undefined,
  usage: Usage | undefined,
  earlier: Ttl | undefined,
): Ttl | undefined {
  if (asked !== "1h" || !usage || usage.write1h > 0) return asked;
  return usage.write5m > 0 ? "5m" : (earlier ?? asked);
}

export function replyFigures({
  reply,
  status,
  firstByteMs,
  totalMs,
  ending,
}: Outcome): Pick<RecordedCall, "status" | "firstByteMs" | "totalMs"> & Partial<RecordedCall> {
  const { usage, extras, droppedThinking, serverEdits } = reply;
  const cleared = serverEdits.reduce((sum, { tokens }) => sum + tokens, 0);
  const plain = extras.terms === STANDARD_TERMS && extras.webSearches + extras.others.length === 0;
  const isBlank = ending === "complete" && status < 300 && reply.blank !== undefined;
  const isBroken = status < 300 && (usage ?? reply.id ?? reply.error) !== undefined && !reply.finished;
  return {
    status,
    firstByteMs: firstByteMs && Math.round(firstByteMs),
    totalMs: Math.round(totalMs),
    unfinished: ending !== "complete" || isBlank || isBroken || undefined,
    fault: ending === "proxy-stopped" ? ending : isBlank ? "no-reply" : undefined,
    passes: usage?.passes,
    thinkingTokens: usage?.thinkingTokens,
    extras: plain ? undefined : extras,
    serverRemoved: droppedThinking.length + cleared > 0 ? [droppedThinking.length, cleared] : undefined,
  };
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
export function errorOf(
  { reply: { error, blank }, ending, status }: Outcome,
  mayQuote: boolean,
): string | undefined {
  if (error === undefined) return ENDINGS[ending] ?? (blank && status < 300 ? BLANKS[blank] : undefined);
  return mayQuote && secretsIn(error).length === 0 ? headline(error, 400) : ENDINGS[ending];
}

export function positionOf(request: Request): Pick<RecordedCall, "step" | "era" | "afterRecall"> {
  const calls = latestMessages(request).flatMap(({ blocks }) =>
    blocks.flatMap(({ kind, call }) => (kind === "call" && call ? call : [])),
  );
  return {
    step: stepOf(request) + 1,
    era: eraNameOf(request),
    afterRecall: calls.length > 0 && calls.every(isRecall) ? true : undefined,
  };
}

function withoutCredentials({ key, item }: Placed): Buffer {
  const value =
    "value" in item && (key === "mcp_servers" || key === "tools") ? asObject(item.value) : undefined;
  if (!value || !CREDENTIALS.some((name) => name in value)) return item.bytes;
  const json = new JsonBytes(item.bytes.toString("latin1"));
  for (const name of CREDENTIALS) json.replace([name], '"[not recorded]"');
  return Buffer.from(json.edited(), "latin1");
}

export function bodyParts(body: Buffer, request: Request | undefined): Buffer[] {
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
export function aboutOf(request: Request): SessionFacts {
  const opening = request.messages.filter(({ step }) => step === 0);
  const prompts = opening.flatMap(({ bytes, blocks }) =>
    blocks.flatMap(({ kind, path }) =>
      kind === "prompt" ? (asString(valueAt(parseMessage(bytes), path)) ?? []) : [],
    ),
  );
  const notes = [...systemOf(request), ...opening.filter(({ role }) => role === "system")].map(({ bytes }) =>
    bytes.toString(),
  );
  const texts = [
    ...notes,
    ...prompts.filter((text) => text.startsWith("<environment_context>")).map((text) => JSON.stringify(text)),
  ];
  const folder = /(?:[Ww]orking directory: |<cwd>)((?:\/|\w:)(?:[^\\"<]|\\\\){1,400})/.exec(
    texts.join(),
  )?.[1];
  return {
    title: headline(prompts.find((text) => !/^\s*(?:<|# AGENTS)/.test(text)) ?? "", TITLE_CHARS),
    project: folder && headline(folder.replaceAll("\\\\", "\\"), 400),
  };
}
