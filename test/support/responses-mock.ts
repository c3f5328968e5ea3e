// Enough of OpenAI's Responses API for real clients: scripted replies with reasoning, an automatic prefix
// cache, a bill, and the refusals that a careless edit of the history would meet.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { responsesRefusal } from "./openai-refusals.ts";

export const LAST_WORDS = "The round is over.";

/** A string as a tool's input makes a custom tool call. */
export interface MockReply {
  text?: string;
  tools?: { name: string; input: object | string; namespace?: string }[];
  headers?: Record<string, string>;
  /** The size of the encrypted reasoning, by which Codex estimates its tokens. */
  reasoningChars?: number;
}

export interface MockRequest {
  url: string;
  headers: IncomingHttpHeaders;
  body: { model: string; input: Record<string, any>[]; instructions?: string; tools?: object[] };
  results: string[];
  error?: string;
  usage?: { input: number; read: number; output: number };
}

const tokensOf = (value: string) => Math.ceil(value.length / 4);

export async function responsesMock(
  script: (request: MockRequest) => MockReply | undefined = () => undefined,
) {
  const requests: MockRequest[] = [];
  const cache = new Set<string>();
  /** The reasoning item that each call or message came with. */
  const reasoningOf = new Map<string, string>();

  function usageOf({ model, instructions, tools, input }: MockRequest["body"], output: object[]) {
    let prefix = "";
    let total = 0;
    let read = 0;
    const essence = ({
      type,
      role,
      name,
      content,
      output: result,
      arguments: args,
      input: code,
    }: Record<string, unknown>) => JSON.stringify([type, role, name, content, result, args, code]);
    for (const part of [JSON.stringify([model, instructions, tools]), ...input.map(essence)]) {
      prefix = `${prefix.length}${Buffer.from(prefix + part).reduce((hash, byte) => (Math.imul(hash, 31) + byte) | 0, 0)}`;
      total += tokensOf(part);
      if (cache.has(prefix)) read = total;
      cache.add(prefix);
    }
    return { input: total - read, read, output: 20 + tokensOf(output.map(essence).join("")) };
  }

  function outputOf({ text: said, tools = [], reasoningChars = 0 }: MockReply, n: number) {
    const calls = tools.map(({ name, namespace, input }, i) => ({
      ...(typeof input === "string"
        ? { type: "custom_tool_call", id: `ctc_${n}_${i}`, input }
        : { type: "function_call", id: `fc_${n}_${i}`, arguments: JSON.stringify(input) }),
      call_id: `call_${n}_${i}`,
      name,
      namespace,
      status: "completed",
    }));
    const content = [{ type: "output_text", text: said ?? LAST_WORDS, annotations: [] }];
    const items =
      said || calls.length === 0
        ? [{ type: "message", id: `msg_${n}`, role: "assistant", status: "completed", content }, ...calls]
        : calls;
    for (const { id } of items) reasoningOf.set(id, `rs_${n}`);
    const encrypted_content = `sealed${n}`.padEnd(reasoningChars, "A");
    return [{ type: "reasoning", id: `rs_${n}`, summary: [], encrypted_content }, ...items];
  }

  const server = createServer((incoming, response) => {
    if (incoming.method !== "POST" || !incoming.url?.endsWith("/responses"))
      return void response.writeHead(404).end();
    void text(incoming).then((raw) => {
      const body: MockRequest["body"] = JSON.parse(raw);
      const results = body.input.flatMap(({ output }) =>
        output === undefined ? [] : JSON.stringify(output),
      );
      const request: MockRequest = {
        url: incoming.url!,
        headers: incoming.headers,
        body,
        results,
        error: responsesRefusal(body, reasoningOf),
      };
      const n = requests.push(request);
      if (request.error)
        return void response.writeHead(400).end(JSON.stringify({ error: { message: request.error } }));
      const reply = script(request) ?? {};
      const compacts = body.input.at(-1)?.type === "compaction_trigger";
      const output = compacts
        ? [{ type: "compaction", encrypted_content: `sealed${n}` }]
        : outputOf(reply, n);
      const billed = (request.usage = usageOf(body, output));
      const usage = {
        input_tokens: billed.input + billed.read,
        input_tokens_details: { cached_tokens: billed.read },
        output_tokens: billed.output,
        output_tokens_details: { reasoning_tokens: 20 },
        total_tokens: billed.input + billed.read + billed.output,
      };
      const about = { id: `resp_${n}`, model: body.model, created_at: 1 };
      const events = output.flatMap((item: Record<string, any>, output_index) => [
        {
          type: "response.output_item.added",
          output_index,
          item: { ...item, ...(item.content && { content: [] }) },
        },
        ...(item.content
          ? [
              {
                type: "response.output_text.delta",
                output_index,
                item_id: item.id,
                content_index: 0,
                delta: item.content[0].text,
              },
            ]
          : []),
        { type: "response.output_item.done", output_index, item },
      ]);
      response.writeHead(200, { "content-type": "text/event-stream", ...reply.headers });
      for (const event of [
        { type: "response.created", response: about },
        ...events,
        { type: "response.completed", response: { ...about, status: "completed", output, usage } },
      ])
        response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
      response.end();
    });
  });
  const upgrades: unknown[] = [];
  server.on("upgrade", ({ url }, socket) => {
    upgrades.push(url);
    socket.end("HTTP/1.1 404 Not Found\r\n\r\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, requests, upgrades, expireCache: () => cache.clear() };
}
