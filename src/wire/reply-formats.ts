// Reads the id, usage and errors from each format's events and bodies. framings.ts splits the bytes into events.
import { asArray, asCount, asObject, asString, parseJson, type JsonObject } from "../base/json.ts";
import {
  promptTokens,
  readExtras,
  readUsage,
  readTierTerms,
  type BilledUsage,
  type Extras,
} from "../core/billing/usage.ts";
import type { ProviderReply } from "./reply.ts";
import type { Format, ModelRoute } from "./route.ts";

/** What has been learnt of a reply so far. */
export interface ReplyDraft {
  id?: string;
  model?: string;
  /** As the provider wrote it. */
  usage?: JsonObject;
  /** OpenAI's service tier, as it was granted. */
  tier?: string;
  finished?: boolean;
  blank?: ProviderReply["blank"];
  /** The stream's very last event has been seen. */
  over?: boolean;
  transformations?: unknown;
  edits?: unknown;
  missReason?: string;
  error?: string;
}

interface ReplyFormat {
  /** Takes one event of a stream. Nearly all are content, and are passed over unparsed. */
  event(draft: ReplyDraft, data: string, name: string | undefined): void;
  /** Takes a reply that was not streamed. */
  body(draft: ReplyDraft, body: JsonObject): void;
  usage(raw: JsonObject): BilledUsage | undefined;
}

export function parseObject(text: string): JsonObject | undefined {
  const value = parseJson(text);
  // Google wraps a stream's error in an array.
  return asObject(Array.isArray(value) ? value[0] : value);
}

/** The message of an error, wherever its provider puts it. */
export function errorMessage(body: JsonObject | undefined): string | undefined {
  return [asObject(body?.error)?.message, body?.error, body?.message, body?.Message, body?.detail]
    .map(asString)
    .find(Boolean);
}

function peekEventType(data: string, name: string | undefined): string | undefined {
  return /^\{\s*"type"\s*:\s*"([^"]*)"/.exec(data)?.[1] ?? (name === "message" ? undefined : name);
}

function takeIdentity(draft: ReplyDraft, source: JsonObject | undefined): void {
  // Azure opens a stream with an empty id and model.
  draft.id = asString(source?.id) || draft.id;
  draft.model = asString(source?.model) || draft.model;
}

/** Counts are cumulative, and a later usage leaves out, nulls or zeroes what only the first one says. */
function mergeUsage(earlier: JsonObject, later: JsonObject): JsonObject {
  const stated = Object.entries(later).flatMap(([name, value]): [string, unknown][] => {
    const before = asObject(earlier[name]);
    const after = asObject(value);
    if (before && after) return [[name, mergeUsage(before, after)]];
    const empty = !value || (Array.isArray(value) && value.length === 0);
    return empty && Object.hasOwn(earlier, name) ? [] : [[name, value]];
  });
  return { ...earlier, ...Object.fromEntries(stated) };
}

function takeMessage(draft: ReplyDraft, source: JsonObject | undefined): void {
  takeIdentity(draft, source);
  draft.usage = mergeUsage(draft.usage ?? {}, asObject(source?.usage) ?? {});
  draft.transformations = source?.input_transformations ?? draft.transformations;
  draft.edits = asObject(source?.context_management)?.applied_edits ?? draft.edits;
  const miss = asObject(asObject(source?.diagnostics)?.cache_miss_reason);
  draft.missReason = asString(miss?.type) ?? draft.missReason;
  // A stream that falls back half-way has already named the model that refused.
  const fallback = asArray(draft.usage.iterations)
    .map(asObject)
    .findLast((iteration) => iteration?.type === "fallback_message");
  draft.model = asString(fallback?.model) ?? draft.model;
}

const messages: ReplyFormat = {
  event(draft, data, name) {
    const type = peekEventType(data, name);
    if (type === "ping" || type?.startsWith("content_block_")) return;
    const event = parseObject(data);
    if (!event) return;
    const kind = event.type ?? name;
    if (kind === "message_start") takeMessage(draft, asObject(event.message));
    else if (kind === "message_delta") takeMessage(draft, event);
    else if (kind === "message_stop") draft.finished = draft.over = true;
    else if (kind === "error" || event.error) draft.error = errorMessage(event) ?? "error";
  },
  body: takeMessage,
  usage: readUsage,
};

/** OpenAI's input count includes what was read and written, unlike Anthropic's. */
function readOpenAiUsage(raw: JsonObject): BilledUsage | undefined {
  const details = asObject(raw.input_tokens_details ?? raw.prompt_tokens_details);
  const split = asObject(details?.cache_write_tokens_details);
  const read = asCount(details?.cached_tokens) || asCount(raw.prompt_cache_hit_tokens);
  const write1h = asCount(split?.ttl_12h_tokens);
  const write5m = Math.max(asCount(split?.ttl_30m_tokens), asCount(details?.cache_write_tokens) - write1h);
  const total =
    asCount(raw.input_tokens ?? raw.prompt_tokens) || read + asCount(raw.prompt_cache_miss_tokens);
  const input = Math.max(0, total - read - write5m - write1h);
  const pass = { input, output: asCount(raw.output_tokens ?? raw.completion_tokens), write5m, write1h, read };
  if (promptTokens(pass) + pass.output === 0) return undefined;
  const reasoning = asObject(raw.output_tokens_details ?? raw.completion_tokens_details)?.reasoning_tokens;
  return { passes: [pass], thinkingTokens: asCount(reasoning) || undefined };
}

function takeOpenAi(draft: ReplyDraft, source: JsonObject | undefined): void {
  takeIdentity(draft, source);
  const usage = asObject(source?.usage);
  if (usage) draft.usage = mergeUsage(draft.usage ?? {}, usage);
  draft.tier = asString(source?.service_tier) ?? draft.tier;
  if (source?.error) draft.error = errorMessage(source) ?? "error";
}

/** Finds a chunk worth parsing. Quotes inside content are escaped, so content cannot match. */
const CHUNK_TO_PARSE = /"(?:usage|error)"\s*:\s*[{"]|"finish_reason"\s*:\s*"/;

const chat: ReplyFormat = {
  event(draft, data) {
    if (data.startsWith("[DONE]")) draft.finished = draft.over = true;
    else if (draft.id === undefined || CHUNK_TO_PARSE.test(data)) {
      const chunk = parseObject(data);
      takeOpenAi(draft, chunk);
      // Not every gateway sends [DONE].
      if (asArray(chunk?.choices).some((choice) => asObject(choice)?.finish_reason)) draft.finished = true;
    }
  },
  body: takeOpenAi,
  usage: readOpenAiUsage,
};

const EVENT_TO_PARSE = /^(?:error|response\.(?:created|completed|incomplete|failed))$/;

const responses: ReplyFormat = {
  event(draft, data, name) {
    const type = peekEventType(data, name);
    if (type !== undefined && !EVENT_TO_PARSE.test(type)) return;
    const event = parseObject(data);
    if (!event) return;
    const kind = event.type ?? name;
    takeOpenAi(draft, asObject(event.response));
    // An incomplete response stopped at a limit, and its counts are final.
    if (kind === "response.completed" || kind === "response.incomplete") draft.finished = draft.over = true;
    else if (kind === "response.failed") draft.error ??= "failed";
    else if (kind === "error" || event.error) draft.error = errorMessage(event) ?? "error";
  },
  body: takeOpenAi,
  usage: readOpenAiUsage,
};

export const REPLY_FORMATS: Readonly<Record<Format, ReplyFormat>> = { messages, chat, responses };

function readReplyExtras({ usage, model, tier }: ReplyDraft, route: ModelRoute): Extras {
  // Only Bedrock's path tells a regional profile from a global one.
  const extras = readExtras(
    route.format === "messages" && !route.counts ? usage : undefined,
    route.model ?? model ?? "",
  );
  if (route.regional) return { ...extras, terms: { ...extras.terms, regional: true } };
  const terms = readTierTerms(tier);
  return terms.fast || terms.batch
    ? { ...extras, terms: { ...terms, regional: extras.terms.regional } }
    : extras;
}

export function finishReply(draft: ReplyDraft, route: ModelRoute): ProviderReply {
  const usage = route.counts ? undefined : draft.usage;
  return {
    id: draft.id,
    model: draft.model,
    usage: usage && REPLY_FORMATS[route.format].usage(usage),
    extras: readReplyExtras(draft, route),
    finished: draft.finished === true && draft.error === undefined,
    droppedThinking: asArray(draft.transformations)
      .map(asObject)
      .filter((entry) => entry?.type === "thinking_dropped")
      .map((entry) => ({ path: asString(entry?.path) ?? "", reason: asString(entry?.reason) ?? "" })),
    serverEdits: asArray(draft.edits).flatMap((entry) => {
      const edit = asObject(entry);
      const type = asString(edit?.type);
      return type === undefined ? [] : [{ type, tokens: asCount(edit?.cleared_input_tokens) }];
    }),
    missReason: draft.missReason,
    blank: draft.blank,
    error: draft.error,
  };
}
