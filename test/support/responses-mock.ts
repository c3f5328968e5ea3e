// Enough of OpenAI's Responses API for one tool round: it makes one call, and answers its result with a text.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export const LAST_WORDS = "The round is over.";

export async function responsesMock(call: { name: string; input: object }) {
  const requests: { url: string; headers: IncomingHttpHeaders; results: string[] }[] = [];
  const server = createServer((request, response) => {
    if (request.method !== "POST" || !request.url?.endsWith("/responses"))
      return void response.writeHead(404).end();
    void text(request).then((body) => {
      const { model, input }: { model: string; input: { type?: string; output?: unknown }[] } =
        JSON.parse(body);
      const results = input.flatMap(({ type, output }) =>
        type === "function_call_output" ? JSON.stringify(output) : [],
      );
      requests.push({ url: request.url!, headers: request.headers, results });
      const item =
        results.length === 0
          ? {
              type: "function_call",
              id: "fc_1",
              call_id: "call_1",
              name: call.name,
              arguments: JSON.stringify(call.input),
            }
          : {
              type: "message",
              id: "msg_1",
              role: "assistant",
              content: [{ type: "output_text", text: LAST_WORDS }],
            };
      const id = `resp_${requests.length}`;
      const usage = { input_tokens: 900, output_tokens: 20, total_tokens: 920 };
      response.writeHead(200, { "content-type": "text/event-stream" });
      for (const event of [
        { type: "response.created", response: { id, model } },
        { type: "response.output_item.done", output_index: 0, item },
        { type: "response.completed", response: { id, model, status: "completed", output: [item], usage } },
      ])
        response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
      response.end();
    });
  });
  const upgrades: unknown[] = [];
  server.on("upgrade", ({ url }, socket) => {
    upgrades.push(url);
    socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, upgrades };
}
