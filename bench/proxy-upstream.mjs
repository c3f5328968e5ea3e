// A Messages API that answers as soon as a request is in, without parsing it, so that it hides no proxy's time.
// Each request says in headers what a warm cache would hold of it, and how many streams to wait for.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";

const BYTES_PER_TOKEN = 2.5;

const event = (type, fields) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
const REST = [
  event("content_block_start", { index: 0, content_block: { type: "text", text: "" } }),
  event("content_block_delta", { index: 0, delta: { type: "text_delta", text: "Reading on. " } }).repeat(20),
  event("content_block_stop", { index: 0 }),
  event("message_delta", { delta: { stop_reason: "tool_use" }, usage: { output_tokens: 60 } }),
  event("message_stop"),
].join("");

const held = [];

const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
  let sizeBytes = 0;
  request.on("data", (chunk) => (sizeBytes += chunk.length));
  request.on("end", () => {
    const tokens = Math.round(sizeBytes / BYTES_PER_TOKEN);
    const read = Math.min(tokens, Math.round(Number(request.headers["x-cached-bytes"]) / BYTES_PER_TOKEN));
    const usage = {
      input_tokens: 3,
      cache_read_input_tokens: read,
      cache_creation_input_tokens: tokens - read,
      output_tokens: 1,
    };
    const message = {
      id: `msg_${randomUUID()}`,
      role: "assistant",
      model: "claude-opus-5-6",
      content: [],
      usage,
    };
    response.writeHead(200, { "content-type": "text/event-stream", "x-received-bytes": sizeBytes });
    response.write(event("message_start", { message }));
    if (held.push(response) < Number(request.headers["x-streams"])) return;
    // The pause keeps a proxy's work after the reply from competing with its first byte, as in real use.
    for (const stream of held.splice(0)) setTimeout(() => stream.end(REST), 2);
  });
});
server.listen(0, "127.0.0.1", () =>
  console.log(JSON.stringify({ url: `http://127.0.0.1:${server.address().port}` })),
);
