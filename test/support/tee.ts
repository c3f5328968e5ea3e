// A pipe that notes what passes through it, to compare the two sides of the proxy.
import { createHash } from "node:crypto";
import { request } from "node:http";
import { buffer } from "node:stream/consumers";
import { startServer } from "./providers.ts";

const digest = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");
/** Those that describe one hop differ by design. */
const endToEnd = (raw: string[]) =>
  raw.filter((_, i) => !/^(?:host|connection|keep-alive|transfer-encoding)$/i.test(raw[i - (i % 2)]!));

export async function startTee(upstream: string) {
  const exchanges: { request: unknown[]; reply: unknown[] }[] = [];
  const { url } = await startServer(async (incoming, response) => {
    const { method, url: path, rawHeaders } = incoming;
    const body = await buffer(incoming);
    const headers = ["Host", new URL(upstream).host, ...endToEnd(rawHeaders)];
    const answer = async (reply: typeof incoming) => {
      const bytes = await buffer(reply);
      const said = endToEnd(reply.rawHeaders);
      if (method === "POST")
        exchanges.push({
          request: [path, headers.slice(2), digest(body)],
          reply: [reply.statusCode, said, digest(bytes)],
        });
      response.writeHead(reply.statusCode!, said).end(bytes);
    };
    request(upstream + path, { method, headers, agent: false }, (reply) => void answer(reply))
      .on("error", () => response.destroy())
      .end(body);
  });
  return { url, exchanges };
}
