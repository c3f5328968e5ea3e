// Loopback stand-ins for the providers that the simulated API does not cover. They keep no cache, and check
// only OpenAI's rules for a history: each answers with the next scripted turn, in its own format.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { EventStreamCodec } from "@smithy/eventstream-codec";
import { onTestFinished } from "vitest";
import { parseCodings, decode } from "../../src/wire/encodings.ts";
import { chatRefusal, responsesRefusal } from "./openai-refusals.ts";

export type Provider = "anthropic" | "vertex" | "bedrock" | "chat" | "deepseek" | "responses";

/** `input` is what was neither read nor written, whatever the format makes of it. */
export interface Tokens {
  input: number;
  output: number;
  read: number;
  write5m: number;
  write1h: number;
  thinking: number;
}

export interface Turn {
  text?: string;
  tool?: { name: string; input: object; id?: string };
  usage?: Partial<Tokens>;
  id?: string;
  /** Default: the model that was asked for. */
  model?: string;
  headers?: Record<string, string>;
  error?: { status: number; message: string };
}

export interface SeenRequest {
  url: string;
  headers: IncomingHttpHeaders;
  raw: Buffer;
  /** Decompressed and parsed; empty if it cannot be. */
  body: ReturnType<typeof JSON.parse>;
}

/** Past the end of an array, and wherever a function gives undefined, the turn is a short text. */
export type Turns =
  | readonly Turn[]
  | ((request: SeenRequest, index: number) => Turn | undefined | Promise<Turn | undefined>);

const unique = (prefix: string) => prefix + randomUUID().replaceAll("-", "");
const pieces = (text = "") => text.match(/.{1,16}/gsu) ?? [];

function filled(turn: Turn) {
  return {
    id: turn.id,
    model: turn.model ?? "mock-model",
    text: turn.text ?? (turn.tool ? undefined : "Done."),
    tool: turn.tool && { id: unique("call_"), ...turn.tool, json: JSON.stringify(turn.tool.input) },
    usage: { input: 10, output: 5, read: 0, write5m: 0, write1h: 0, thinking: 0, ...turn.usage },
  };
}

function messagesReply(turn: Turn) {
  const { id = unique("msg_"), model, text, tool, usage: tokens } = filled(turn);
  const totals = {
    input_tokens: tokens.input,
    cache_read_input_tokens: tokens.read,
    cache_creation_input_tokens: tokens.write5m + tokens.write1h,
    output_tokens: tokens.output,
    output_tokens_details: { thinking_tokens: tokens.thinking },
  };
  const split = { ephemeral_5m_input_tokens: tokens.write5m, ephemeral_1h_input_tokens: tokens.write1h };
  const usage = { ...totals, cache_creation: split };
  const blocks = [];
  if (text !== undefined) {
    const deltas = pieces(text).map((piece) => ({ type: "text_delta", text: piece }));
    blocks.push({ block: { type: "text", text }, empty: { text: "" }, deltas });
  }
  if (tool) {
    const deltas = pieces(tool.json).map((partial_json) => ({ type: "input_json_delta", partial_json }));
    const block = { type: "tool_use", id: tool.id, name: tool.name, input: tool.input };
    blocks.push({ block, empty: { input: {} }, deltas });
  }
  const stop = { stop_reason: tool ? "tool_use" : "end_turn", stop_sequence: null };
  const head = { id, type: "message", role: "assistant", model };
  const opening = { ...usage, output_tokens: 1, output_tokens_details: null };
  const events = [
    { type: "message_start", message: { ...head, content: [], stop_reason: null, usage: opening } },
    ...blocks.flatMap(({ block, empty, deltas }, index) => [
      { type: "content_block_start", index, content_block: { ...block, ...empty } },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: stop, usage: totals },
    { type: "message_stop" },
  ];
  return { body: { ...head, content: blocks.map(({ block }) => block), ...stop, usage }, events };
}

function openAiCounts({ input, output, read, write5m, write1h, thinking }: Tokens) {
  const prompt = input + read + write5m + write1h;
  const details = {
    cached_tokens: read,
    cache_write_tokens: write5m + write1h,
    ...(write1h > 0 && { cache_write_tokens_details: { ttl_30m_tokens: write5m, ttl_12h_tokens: write1h } }),
  };
  return { prompt, total: prompt + output, details, reasoning: { reasoning_tokens: thinking } };
}

function chatReply(turn: Turn, deepseek: boolean) {
  const { id = unique("chatcmpl-"), model, text, tool, usage: tokens } = filled(turn);
  const { prompt, total, details, reasoning } = openAiCounts(tokens);
  const usage = {
    prompt_tokens: prompt,
    completion_tokens: tokens.output,
    total_tokens: total,
    completion_tokens_details: reasoning,
    ...(deepseek
      ? { prompt_cache_hit_tokens: tokens.read, prompt_cache_miss_tokens: prompt - tokens.read }
      : { prompt_tokens_details: details }),
  };
  const call = (json: string) => ({
    id: tool?.id,
    type: "function",
    function: { name: tool?.name, arguments: json },
  });
  const finish_reason = tool ? "tool_calls" : "stop";
  const head = { id, object: "chat.completion.chunk", created: 1, model };
  const chunk = (delta: object, reason: string | null = null) => ({
    ...head,
    choices: [{ index: 0, delta, finish_reason: reason }],
    usage: null,
  });
  const events = [
    chunk({ role: "assistant", content: "" }),
    ...pieces(text).map((content) => chunk({ content })),
    ...(tool ? [chunk({ tool_calls: [{ index: 0, ...call("") }] })] : []),
    ...pieces(tool?.json).map((json) => chunk({ tool_calls: [{ index: 0, function: { arguments: json } }] })),
    ...(deepseek
      ? [{ ...chunk({}, finish_reason), usage }]
      : [chunk({}, finish_reason), { ...head, choices: [], usage }]),
  ];
  const message = {
    role: "assistant",
    content: text ?? null,
    ...(tool && { tool_calls: [call(tool.json)] }),
  };
  const choices = [{ index: 0, message, finish_reason }];
  return { body: { ...head, object: "chat.completion", choices, usage }, events };
}

function responsesReply(turn: Turn) {
  const { id = unique("resp_"), model, text, tool, usage: tokens } = filled(turn);
  const { prompt, total, details, reasoning } = openAiCounts(tokens);
  const output: object[] = [];
  const steps: object[] = [];
  function add(item: { id: string }, empty: object, middle: object[]) {
    const output_index = output.push(item) - 1;
    steps.push(
      {
        type: "response.output_item.added",
        output_index,
        item: { ...item, ...empty, status: "in_progress" },
      },
      ...middle.map((event) => ({ ...event, item_id: item.id, output_index })),
      { type: "response.output_item.done", output_index, item },
    );
  }
  if (text !== undefined) {
    const part = { type: "output_text", text, annotations: [] };
    const item = {
      id: unique("msg_"),
      type: "message",
      role: "assistant",
      status: "completed",
      content: [part],
    };
    add(item, { content: [] }, [
      { type: "response.content_part.added", content_index: 0, part: { ...part, text: "" } },
      ...pieces(text).map((delta) => ({ type: "response.output_text.delta", content_index: 0, delta })),
      { type: "response.output_text.done", content_index: 0, text },
      { type: "response.content_part.done", content_index: 0, part },
    ]);
  }
  if (tool) {
    const call = { call_id: tool.id, name: tool.name, arguments: tool.json };
    const item = { id: unique("fc_"), type: "function_call", status: "completed", ...call };
    add(item, { arguments: "" }, [
      ...pieces(tool.json).map((delta) => ({ type: "response.function_call_arguments.delta", delta })),
      { type: "response.function_call_arguments.done", arguments: tool.json },
    ]);
  }
  const usage = {
    input_tokens: prompt,
    input_tokens_details: details,
    output_tokens: tokens.output,
    output_tokens_details: reasoning,
    total_tokens: total,
  };
  const body = {
    id,
    object: "response",
    created_at: 1,
    status: "completed",
    error: null,
    model,
    output,
    usage,
  };
  const events = [
    { type: "response.created", response: { ...body, status: "in_progress", output: [], usage: null } },
    ...steps,
    { type: "response.completed", response: body },
  ];
  return { body, events: events.map((event, sequence_number) => ({ ...event, sequence_number })) };
}

export function sse(event: { type?: string; [field: string]: unknown }) {
  return Buffer.from(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
}

const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (text) => Buffer.from(text),
);

export function awsFrame(names: Record<string, string>, payload: object) {
  const headers = Object.fromEntries(
    Object.entries(names).map(([name, value]) => [name, { type: "string" as const, value }]),
  );
  return Buffer.from(codec.encode({ headers, body: Buffer.from(JSON.stringify(payload)) }));
}

function bedrockChunk(event: object) {
  return awsFrame(
    { ":event-type": "chunk", ":content-type": "application/json", ":message-type": "event" },
    { bytes: Buffer.from(JSON.stringify(event)).toString("base64") },
  );
}

/** A turn as the provider would send it, one chunk for each event. */
export function render(provider: Provider, turn: Turn, stream: boolean) {
  const chats = provider === "chat" || provider === "deepseek";
  const { body, events } = chats
    ? chatReply(turn, provider === "deepseek")
    : (provider === "responses" ? responsesReply : messagesReply)(turn);
  if (!stream) return { contentType: "application/json", chunks: [Buffer.from(JSON.stringify(body))] };
  if (provider === "bedrock")
    return { contentType: "application/vnd.amazon.eventstream", chunks: events.map(bedrockChunk) };
  const last = chats ? [Buffer.from("data: [DONE]\n\n")] : [];
  return { contentType: "text/event-stream", chunks: [...events.map(sse), ...last] };
}

/** Any HTTP server on loopback, closed when the test ends. */
export async function startServer(handle: (request: IncomingMessage, response: ServerResponse) => unknown) {
  const server = createServer((request, response) => void handle(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  return { server, port, url: `http://127.0.0.1:${port}`, close };
}

const ENDPOINTS: Record<Provider, RegExp> = {
  anthropic: /\/v1\/messages$/,
  vertex: /\/models\/([^/]+):(?:rawPredict|streamRawPredict)$/,
  bedrock: /\/model\/(.+)\/invoke(?:-with-response-stream)?$/,
  chat: /\/chat\/completions$/,
  deepseek: /\/chat\/completions$/,
  responses: /\/responses$/,
};

const REFUSALS: Partial<Record<Provider, (body: SeenRequest["body"]) => string | undefined>> = {
  chat: chatRefusal,
  deepseek: chatRefusal,
  responses: responsesRefusal,
};

function parsed(raw: Buffer, headers: IncomingHttpHeaders) {
  const plain = decode(raw, parseCodings(headers["content-encoding"]), { maxBytes: 1 << 27, partial: false });
  try {
    return JSON.parse(String(plain));
  } catch {
    return {};
  }
}

/** `requests` lists the calls to the model. Any other path gets a 404. */
export async function startProvider(provider: Provider, turns: Turns = []) {
  const requests: SeenRequest[] = [];
  const server = await startServer(async (incoming, response) => {
    const { url = "", method, headers } = incoming;
    const fail = (status: number, message: string, extra = {}) =>
      response
        .writeHead(status, { "content-type": "application/json", ...extra })
        .end(JSON.stringify(provider === "bedrock" ? { message } : { type: "error", error: { message } }));
    const raw = await buffer(incoming).catch(() => undefined);
    const path = url.replace(/\?.*/, "");
    const match = method === "POST" && ENDPOINTS[provider].exec(path);
    if (!raw || !match) return fail(404, "Not found");
    const request = { url, headers, raw, body: parsed(raw, headers) };
    const index = requests.push(request) - 1;
    const refusal = REFUSALS[provider]?.(request.body ?? {});
    if (refusal) return fail(400, refusal);
    const turn = (typeof turns === "function" ? await turns(request, index) : turns[index]) ?? {};
    if (turn.error) return fail(turn.error.status, turn.error.message, turn.headers);
    // Bedrock answers with the model's own name, not the profile's.
    const model = match[1] ? decodeURIComponent(match[1]).replace(/^.*anthropic\./, "") : request.body.model;
    const stream = request.body.stream === true || /-stream$|:streamRawPredict$/.test(path);
    const { contentType, chunks } = render(provider, { model, ...turn }, stream);
    response.writeHead(200, { "content-type": contentType, ...turn.headers });
    for (const chunk of chunks) response.write(chunk);
    return response.end();
  });
  return { url: server.url, requests, close: server.close };
}

/** A valid zstd frame of stored blocks, since Node 20 has no compressor. */
export function zstdStored(bytes: Buffer, blockBytes = 100) {
  const parts: Buffer[] = [Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, 0x38])];
  for (let at = 0; at < bytes.length; at += blockBytes) {
    const block = bytes.subarray(at, at + blockBytes);
    const head = Buffer.alloc(3);
    head.writeUIntLE((block.length << 3) | Number(at + blockBytes >= bytes.length), 0, 3);
    parts.push(head, block);
  }
  return Buffer.concat(parts);
}
