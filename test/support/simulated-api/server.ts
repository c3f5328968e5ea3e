import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { PromptCache } from "./cache.ts";
import { ApiError, refuse } from "./errors.ts";
import { findModel } from "./models.ts";
import { priceUsd, type Usage } from "./prices.ts";
import { readPrompt } from "./prompt.ts";
import { composeMessage, type Reply, type ResponseMessage } from "./reply.ts";
import { parseRequest, type RequestBody } from "./request.ts";
import { uniqueId } from "./signature.ts";
import { eventStream } from "./stream.ts";
import { reviewThinking, type Transformation } from "./thinking.ts";
import { countParts, sumTokens } from "./tokens.ts";
import { validate } from "./validation.ts";

export interface RecordedRequest {
  /** As in the `request-id` header. */
  id: string;
  endpoint: "messages" | "count_tokens";
  /** Path and query, as received. */
  url: string;
  headers: IncomingHttpHeaders;
  raw: Buffer;
  /** With no model and no messages when `raw` is not a well-formed request. */
  body: RequestBody;
  /** "main", "subagent", "workflow", "compaction" or "auxiliary". */
  class: string;
  atMs: number;
  /** 0 until the request is answered. */
  status: number;
  error?: string;
  /** The size of the whole prompt, cached or not. */
  promptTokens?: number;
  /** What became of thinking that did not fit, whether or not the request asked to be told. */
  transformations: Transformation[];
  response?: ResponseMessage;
  usage?: Usage;
  usd: number;
}

/**
 * Replies in order. Refused requests, token counts and `max_tokens: 0` take none. Past the end of an
 * array, and wherever a function gives undefined, the reply is a short text.
 */
export type Script =
  | readonly Reply[]
  | ((request: RecordedRequest, index: number) => Reply | undefined | Promise<Reply | undefined>);

export interface SimulatedApiOptions {
  /** Answers the conversation, subagents included. */
  script?: Script;
  /** Answers compactions and auxiliary calls, such as titles. */
  sideScript?: Script;
  /** Whether the account refuses stale thinking on the models where that varies (the 5.5 generation). Default: true. */
  enforceBinding?: boolean;
  /** False for a gateway or account on which every switch of effort loses the messages' cache. Default: true. */
  effortEntriesKeepCache?: boolean;
  /** Whether a reference to a tool that is not in `tools` is a 400. Default: true. */
  checkToolReferences?: boolean;
  /** Whether an open round without its thinking is a 400 even when no thinking is left. Default: false. */
  strictOpenRound?: boolean;
}

export interface SimulatedApi {
  readonly url: string;
  /** Assigning either script starts it from its first reply. */
  script: Script;
  sideScript: Script;
  /** Every call to either endpoint, in order of arrival. */
  readonly requests: RecordedRequest[];
  /** Only the main conversation's calls to the model, refused ones included. */
  readonly mainRequests: RecordedRequest[];
  /** The cache's clock. It starts at 0 and moves only when told to. */
  readonly clock: { nowMs(): number; advance(ms: number): void };
  billUsd(): number;
  close(): Promise<void>;
}

/** As long as the median real summary: 12,500 characters. */
const SUMMARY = `<summary>${"Work so far: a file was read, and then a test was run.\n".repeat(228)}</summary>`;

export async function startSimulatedApi(options: SimulatedApiOptions = {}): Promise<SimulatedApi> {
  const { enforceBinding = true, checkToolReferences = true } = options;
  const cache = new PromptCache(options.effortEntriesKeepCache);
  const requests: RecordedRequest[] = [];
  let main = { script: options.script ?? [], index: 0 };
  let side = { script: options.sideScript ?? [], index: 0 };
  let nowMs = 0;

  async function nextReply(request: RecordedRequest): Promise<Reply> {
    const cursor = request.class === "auxiliary" || request.class === "compaction" ? side : main;
    const index = cursor.index++;
    const reply =
      typeof cursor.script === "function" ? await cursor.script(request, index) : cursor.script[index];
    // Claude Code asks again for a summary that comes without its tags.
    return reply ?? (request.class === "compaction" ? { text: SUMMARY } : {});
  }

  async function answer(request: RecordedRequest, response: ServerResponse): Promise<void> {
    const { headers } = request;
    if (!headers["x-api-key"] && !headers.authorization)
      throw new ApiError(401, "authentication_error", "x-api-key header is required");
    const body = (request.body = parseRequest(request.raw));
    request.class = classify(request);
    const betas = new Set(headerText(headers, "anthropic-beta")?.split(/\s*,\s*/));
    const prompt = readPrompt(body, findModel(body.model), betas);
    validate(prompt, { checkToolReferences, apiVersion: headerText(headers, "anthropic-version") });
    const review = reviewThinking(prompt, enforceBinding, options.strictOpenRound);
    const parts = countParts(prompt, review.kept);
    const promptTokens = (request.promptTokens = sumTokens(parts));
    request.transformations = review.transformations;
    if (request.endpoint === "count_tokens") {
      request.status = 200;
      return sendJson(response, 200, { input_tokens: promptTokens });
    }

    const { windowTokens } = prompt.model;
    if (body.max_tokens === undefined) refuse("max_tokens: Field required");
    if (promptTokens > windowTokens)
      refuse(`prompt is too long: ${promptTokens} tokens > ${windowTokens} maximum`);
    const cacheUse = cache.use(prompt, parts, request.atMs);
    const reply = body.max_tokens === 0 ? {} : await nextReply(request);
    for (const [name, value] of Object.entries(reply.headers ?? {})) response.setHeader(name, value);
    if (reply.error) throw new ApiError(reply.error.status, reply.error.type, reply.error.message);

    const message = composeMessage(reply, prompt, review, cacheUse);
    cacheUse.commit();
    Object.assign(request, {
      status: 200,
      response: message,
      usage: message.usage,
      usd: priceUsd(prompt.model, message.usage),
    });
    if (!body.stream) return sendJson(response, 200, message);
    response.writeHead(200, {
      "content-type": "text/event-stream; charset=utf-8",
      "cache-control": "no-cache",
    });
    for (const event of eventStream(message)) response.write(event);
    response.end();
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const id = `req_${uniqueId()}`;
    const { method, url = "", headers } = incoming;
    response.setHeader("request-id", id);
    let request: RecordedRequest | undefined;
    try {
      const raw = await buffer(incoming);
      const path = url.replace(/\?.*/, "");
      if (method === "HEAD" && path.endsWith("/api/hello")) return void response.end();
      const route = method === "POST" && /\/v1\/messages(\/count_tokens)?$/.exec(path);
      if (!route) throw new ApiError(404, "not_found_error", "Not found");
      const endpoint = route[1] ? "count_tokens" : "messages";
      const body = { model: "", messages: [] };
      request = {
        id,
        endpoint,
        url,
        headers,
        raw,
        body,
        class: "main",
        atMs: nowMs,
        status: 0,
        transformations: [],
        usd: 0,
      };
      requests.push(request);
      await answer(request, response);
    } catch (error) {
      // A script that throws is a broken test, which a client's retries would only slow down.
      if (!(error instanceof ApiError)) response.setHeader("x-should-retry", "false");
      const { status, type, message } =
        error instanceof ApiError ? error : new ApiError(500, "api_error", String(error));
      if (request) Object.assign(request, { status, error: message });
      sendJson(response, status, { type: "error", error: { type, message }, request_id: id });
    }
  }

  const server = createServer((incoming, response) => void serve(incoming, response));
  // On a busy machine a caller in this process would reuse a connection just as the server closes it.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    get script() {
      return main.script;
    },
    set script(script) {
      main = { script, index: 0 };
    },
    get sideScript() {
      return side.script;
    },
    set sideScript(script) {
      side = { script, index: 0 };
    },
    requests,
    get mainRequests() {
      return requests.filter((request) => request.endpoint === "messages" && request.class === "main");
    },
    clock: { nowMs: () => nowMs, advance: (ms) => void (nowMs += ms) },
    billUsd: () => requests.reduce((sum, request) => sum + request.usd, 0),
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

function classify({ headers, body }: RecordedRequest): string {
  const hinted = headerText(headers, "x-claude-code-request-class");
  if (hinted !== undefined) return hinted;
  if (headers["x-claude-code-agent-id"]) return "subagent";
  // Without hints, Claude Code's titles and classifier calls are known by having no tools.
  return headers["x-claude-code-session-id"] && !body.tools?.length ? "auxiliary" : "main";
}

function headerText(headers: IncomingHttpHeaders, name: string): string | undefined {
  return headers[name]?.toString();
}

function sendJson(response: ServerResponse, status: number, value: object): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
}
