// An OTLP/HTTP receiver on loopback that keeps every span it takes, repeats included, and fails on request.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished } from "vitest";

type Json = ReturnType<typeof JSON.parse>;

export interface Span {
  id: string;
  name: string;
  at: number;
  attributes: Record<string, Json>;
  resource: Record<string, Json>;
}

export interface Post {
  path: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
  /** Empty unless the body is JSON. */
  spans: Span[];
}

/** Answers in the collector's place. It may put spans into `kept`. */
export type Fault = (response: ServerResponse, post: Post, kept: Span[]) => unknown;

const recordOf = (attributes: Json[]) =>
  Object.fromEntries(
    attributes.map(({ key, value }) => [
      key,
      "intValue" in value ? Number(value.intValue) : Object.values(value)[0],
    ]),
  );

function spansIn(body: Buffer): Span[] {
  return JSON.parse(body.toString()).resourceSpans.flatMap(({ resource, scopeSpans }: Json) =>
    scopeSpans.flatMap(({ spans }: Json) =>
      spans.map((span: Json) => ({
        id: `${span.traceId}/${span.spanId}`,
        name: span.name,
        at: Number(BigInt(span.startTimeUnixNano) / 1_000_000n),
        attributes: recordOf(span.attributes),
        resource: recordOf(resource.attributes),
      })),
    ),
  );
}

export const answering =
  (status: number, body: string | Buffer = "", headers: Record<string, string> = {}): Fault =>
  (response) =>
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(body);

export const taking: Fault = (response, post, kept) => {
  kept.push(...post.spans);
  answering(200, '{"partialSuccess":{}}')(response, post, kept);
};

export const hanging: Fault = () => undefined;

/** Keeps the exporter from retrying for ten seconds. */
export const IMPATIENT = { OTEL_EXPORTER_OTLP_TIMEOUT: "700" };

export async function scratchCollector(wantedPort = 0) {
  const server = createServer((request, response) => {
    void buffer(request).then(
      (raw) => {
        const { url: path = "", headers } = request;
        const body = headers["content-encoding"] === "gzip" ? gunzipSync(raw) : raw;
        const post = {
          path,
          headers,
          body,
          spans: headers["content-type"] === "application/json" ? spansIn(body) : [],
        };
        collector.posts.push(post);
        collector.answer(response, post, collector.spans);
      },
      () => response.destroy(),
    );
  });
  const listen = (port: number) => once(server.listen(port, "127.0.0.1"), "listening");
  await listen(wantedPort);
  const { port } = server.address() as AddressInfo;
  const collector = {
    url: `http://127.0.0.1:${port}`,
    posts: [] as Post[],
    spans: [] as Span[],
    answer: taking,
    down() {
      server.close();
      server.closeAllConnections();
    },
    up: () => listen(port),
  };
  onTestFinished(() => collector.down());
  return collector;
}

export const total = (spans: Span[], attribute: string): number =>
  spans.reduce((sum, { attributes }) => sum + (attributes[attribute] ?? 0), 0);

/** What a store would add up, in the terms of `lagan cost --json`. */
export function tokensIn(spans: Span[]) {
  const cacheWriteTokens = total(spans, "gen_ai.usage.cache_creation.input_tokens");
  const cacheReadTokens = total(spans, "gen_ai.usage.cache_read.input_tokens");
  return {
    requests: total(spans, "lagan.requests"),
    inputTokens: total(spans, "gen_ai.usage.input_tokens") - cacheWriteTokens - cacheReadTokens,
    outputTokens: total(spans, "gen_ai.usage.output_tokens"),
    cacheWriteTokens,
    cacheReadTokens,
  };
}

export function expectTotalsOnce(spans: Span[], totals: Record<string, number>) {
  expect(new Set(spans.map(({ id }) => id)).size).toBe(spans.length);
  expect(totals).toMatchObject(tokensIn(spans));
  expect(total(spans, "lagan.usage.uncached_input_tokens")).toBe(totals.inputTokens);
  expect(total(spans, "lagan.cost.usd")).toBeCloseTo(totals.usd ?? 0, 8);
}
