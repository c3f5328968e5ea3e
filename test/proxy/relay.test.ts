import { once } from "node:events";
import { type IncomingMessage, request, type RequestOptions, type ServerResponse } from "node:http";
import { connect, type Socket } from "node:net";
import { buffer, text } from "node:stream/consumers";
import { setImmediate as turn } from "node:timers/promises";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { MAX_BODY_BYTES } from "../../src/proxy/relay/guards.ts";
import { type RelayOptions, startRelay } from "../../src/proxy/relay/relay.ts";
import type { Incoming, ExchangeOutcome, TappedRequest } from "../../src/proxy/tap.ts";
import { startSimulatedApi } from "../support/simulated-api/index.ts";
import { render, startProvider, startServer, zstdStored } from "../support/providers.ts";

const EVENTS = render("anthropic", { text: "漢字かな🙂".repeat(8), usage: { read: 900 } }, true).chunks;
const STREAM = Buffer.concat(EVENTS);
const MEGABYTE = Buffer.alloc(1 << 20, "x");

beforeEach(() => {
  for (const name of Object.keys(process.env))
    if (/_proxy$|^(?:anthropic|openai)_/i.test(name)) vi.stubEnv(name, undefined);
  return () => void vi.unstubAllEnvs();
});

const until = (check: () => unknown) => vi.waitUntil(check, { timeout: 60_000, interval: 5 });

interface Setup extends Partial<Omit<RelayOptions, "upstream" | "tap">> {
  edits?: boolean;
  edit?: () => Omit<TappedRequest, "close">;
}

async function relayTo(upstream: string, { edit, edits = edit !== undefined, ...options }: Setup = {}) {
  const opened: Incoming[] = [];
  const outcomes: ExchangeOutcome[] = [];
  const order: string[] = [];
  const warnings: string[] = [];
  function open(incoming: Incoming): TappedRequest {
    opened.push(incoming);
    order.push(`open ${incoming.url}`);
    return Object.assign(edit?.() ?? { body: undefined, refused: () => false }, {
      close(outcome: ExchangeOutcome) {
        outcomes.push(outcome);
        order.push(`close ${incoming.url}`);
      },
    });
  }
  const warn = (message: string) => void warnings.push(message);
  const relay = await startRelay({
    port: 0,
    upstream: new URL(upstream),
    tap: { edits, open },
    warn,
    ...options,
  });
  onTestFinished(() => relay.close());

  function begin(overrides: RequestOptions = {}) {
    const outgoing = request({
      host: "127.0.0.1",
      port: relay.port,
      method: "POST",
      path: "/v1/messages",
      ...overrides,
    });
    // A test that cuts a connection looks at the other end of it.
    outgoing.on("error", () => {});
    const head = new Promise<IncomingMessage>((resolve) => outgoing.on("response", resolve));
    return { outgoing, head };
  }
  async function send(body: Buffer | string = "{}", overrides?: RequestOptions) {
    const { outgoing, head } = begin(overrides);
    outgoing.end(body);
    const reply = await head;
    const bytes = await buffer(reply);
    return { status: reply.statusCode, reply, bytes, error: () => JSON.parse(bytes.toString()).error };
  }
  /** Sends these very bytes, and gives all that comes back until the connection closes. */
  async function raw(head: string[], body = "") {
    const socket = connect(relay.port, "127.0.0.1");
    socket.write(`${head.join("\r\n")}\r\n\r\n${body}`, "latin1");
    return (await buffer(socket)).toString("latin1");
  }
  return { ...relay, opened, outcomes, order, warnings, begin, send, raw };
}

/** An upstream that takes in each request whole. Without `answer`, the test answers when it likes. */
async function upstreamThat(answer?: (response: ServerResponse, index: number) => unknown) {
  const seen: { request: IncomingMessage; body: Buffer; response: ServerResponse }[] = [];
  const server = await startServer(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    seen.push({ request, body, response });
    answer?.(response, seen.length - 1);
  });
  const nth = async (index: number) => (await until(() => seen[index]), seen[index]!);
  return { ...server, seen, nth };
}

const streams = (response: ServerResponse) => response.end(STREAM);

describe.each([false, true])("with a tap that edits: %s", (edits) => {
  test("unknown fields, blocks, betas and headers pass byte for byte, in order and spelling", async () => {
    const body =
      '{ "novel": 1.0, "messages":[{"role":"user","content":[{"type":"hologram"}]},{"role":"system","content":[]}] }';
    const back = ["X-Zeta", "caf\xe9", "set-cookie", "a", "Set-Cookie", "b", "Content-Length", "2"];
    const upstream = await upstreamThat((response) => {
      response.sendDate = false;
      response.writeHead(200, "Fine", back).end(Buffer.from("{}"));
    });
    const relay = await relayTo(`${upstream.url}/gateway/`, { edits });
    const answer = await relay.raw(
      [
        "POST /v1/messages?beta=true&q=%2f|{} HTTP/1.1",
        "X-Api-KEY: dummy",
        `hOst: localhost:${relay.port}`,
        "anthropic-beta: invented-2031-01-01",
        "Connection: close, X-Hop",
        "X-Hop: 1",
        "Proxy-Authorization: dummy",
        "Anthropic-Beta: caf\xe9",
        `content-length: ${body.length}`,
      ],
      body,
    );
    const { request, body: received } = upstream.seen[0]!;
    expect(request.url).toBe("/gateway/v1/messages?beta=true&q=%2f|{}");
    expect(request.rawHeaders.join("|")).toBe(
      `X-Api-KEY|dummy|hOst|127.0.0.1:${upstream.port}|anthropic-beta|invented-2031-01-01|` +
        `Anthropic-Beta|caf\xe9|content-length|${body.length}|Connection|keep-alive`,
    );
    expect([received.toString(), relay.opened[0]?.body.toString()]).toEqual([body, body]);
    expect(answer).toBe(
      "HTTP/1.1 200 Fine\r\nX-Zeta: caf\xe9\r\nset-cookie: a\r\nSet-Cookie: b\r\nContent-Length: 2\r\n" +
        "Connection: close\r\n\r\n{}",
    );
  });

  test("characters survive a stream of single bytes, each relayed before the next is sent", async () => {
    const upstream = await upstreamThat((response) => response.flushHeaders());
    const relay = await relayTo(upstream.url, { edits });
    const { outgoing, head } = relay.begin();
    outgoing.end("{}");
    const reply = await head;
    const { response } = upstream.seen[0]!;
    const received: Buffer[] = [];
    for (const byte of STREAM) {
      response.write(Buffer.of(byte));
      received.push((await once(reply, "data"))[0]);
    }
    response.end();
    await once(reply, "end");
    expect(Buffer.concat(received)).toEqual(STREAM);
    expect(relay.outcomes).toMatchObject([
      { status: 200, ending: "complete", reply: { finished: true, usage: { passes: [{ read: 900 }] } } },
    ]);
  });

  test.each([
    ["a stream", 200, STREAM, { usage: { passes: [{ read: 900 }] } }],
    ["a JSON reply", 200, render("anthropic", { id: "m" }, false).chunks[0]!, { id: "m", finished: true }],
    ["a 404", 404, Buffer.from('{"error":{"message":"No such model"}}'), { error: "No such model" }],
  ])("gzip on %s passes as it is, and only the copy is decompressed", async (_name, status, plain, reply) => {
    const packed = gzipSync(plain);
    const headers = { "content-encoding": "gzip", "retry-after": "7" };
    const upstream = await upstreamThat((response) => response.writeHead(status, headers).end(packed));
    const relay = await relayTo(upstream.url, { edits });
    expect(await relay.send()).toMatchObject({ status, bytes: packed, reply: { headers } });
    expect(relay.outcomes).toMatchObject([{ status, headers, reply }]);
  });

  test.each([
    ["gzip", gzipSync("[1]"), "[1]"],
    ["deflate", deflateSync("[1]"), "[1]"],
    ["br", brotliCompressSync("[1]"), "[1]"],
    ["zstd", zstdStored(Buffer.from("[1]")), "[1]"],
    ["gzip", Buffer.from("not gzip"), "not gzip"],
    ["identity", Buffer.from('{"broken'), '{"broken'],
  ])(
    "a body in %s is forwarded as it came, and decoded for the tap if it can be",
    async (encoding, body, plain) => {
      const upstream = await upstreamThat(streams);
      const relay = await relayTo(upstream.url, { edits });
      await relay.send(body, { headers: { "content-encoding": encoding } });
      expect(upstream.seen[0]).toMatchObject({
        body,
        request: { headers: { "content-encoding": encoding } },
      });
      expect(relay.opened[0]?.body.toString()).toBe(plain);
    },
  );

  test("an upstream that dies mid-stream breaks the client's stream", async () => {
    const upstream = await upstreamThat((response) => response.write(EVENTS[0]));
    const relay = await relayTo(upstream.url, { edits });
    const { outgoing, head } = relay.begin();
    outgoing.end("{}");
    const reply = await head;
    upstream.close();
    await expect(buffer(reply)).rejects.toThrow("aborted");
    expect(relay.outcomes).toMatchObject([
      {
        status: 200,
        ending: "upstream-failed",
        reply: { finished: false, usage: { passes: [{ read: 900 }] } },
      },
    ]);
  });

  test.each([0, 200])("a client that leaves at status %i aborts the upstream", async (status) => {
    const upstream = await upstreamThat((response) => status && response.write(EVENTS[0]));
    const relay = await relayTo(upstream.url, { edits });
    const { outgoing, head } = relay.begin();
    outgoing.end("{}");
    const { response } = await upstream.nth(0);
    if (status) await head;
    outgoing.destroy();
    await once(response, "close");
    expect(relay.outcomes).toMatchObject([{ status, ending: "client-left" }]);
    expect(relay.warnings).toEqual([]);
  });

  test("an upstream that cannot be reached is a 502 that names the cause", async () => {
    const upstream = await upstreamThat();
    const relay = await relayTo(upstream.url.replace("//", "//user:secret@"), { edits });
    upstream.close();
    const { status, error } = await relay.send(Buffer.concat([MEGABYTE, MEGABYTE]));
    expect([status, error().type]).toEqual([502, "api_error"]);
    expect(error().message).toContain(`lagan: the upstream ${upstream.url} failed: connect ECONNREFUSED`);
    await until(() => relay.outcomes.length);
    expect(relay.outcomes).toMatchObject([{ status: 0, firstByteMs: null, ending: "upstream-failed" }]);
    expect(relay.opened[0]?.body.length).toBe(2 << 20);
  });

  test("a reset on a reused connection is tried again, once", async () => {
    const upstream = await upstreamThat((response, index) =>
      index === 0 || index === 2 ? streams(response) : response.socket?.resetAndDestroy(),
    );
    const relay = await relayTo(upstream.url, { edits });
    const statuses = [];
    for (const body of ["a", "b", "c", "d"]) statuses.push((await relay.send(body)).status);
    expect(statuses).toEqual([200, 200, 502, 502]);
    expect(upstream.seen.map(({ body }) => body.toString()).join("")).toBe("abbccd");
    expect(relay.outcomes).toHaveLength(4);
  });

  test("a request whose reply had begun is not tried again", async () => {
    const upstream = await upstreamThat((response, index) =>
      index === 0 ? streams(response) : response.socket?.end("HTTP/1.1 200 OK\r\n"),
    );
    const relay = await relayTo(upstream.url, { edits });
    await relay.send();
    expect((await relay.send()).status).toBe(502);
    expect(upstream.seen).toHaveLength(2);
  });

  test("a body that is declared too large gets a 413 before it is sent", async () => {
    const upstream = await upstreamThat(streams);
    const relay = await relayTo(upstream.url, { edits });
    const { outgoing, head } = relay.begin({ headers: { "content-length": MAX_BODY_BYTES + 1 } });
    outgoing.flushHeaders();
    const reply = await head;
    expect([reply.statusCode, JSON.parse(await text(reply)).error.type]).toEqual([413, "request_too_large"]);
  });

  test("a chunked body gets a 413 as it passes the limit", async () => {
    const upstream = await startServer((incoming) => incoming.resume());
    const relay = await relayTo(upstream.url, { edits });
    const { outgoing, head } = relay.begin();
    for (let sent = 0; sent <= MAX_BODY_BYTES; sent += MEGABYTE.length) outgoing.write(MEGABYTE);
    expect((await head).statusCode).toBe(413);
    await relay.close();
    expect(relay.opened).toEqual([]);
  });

  test("Expect: 100-continue is answered", async () => {
    const upstream = await upstreamThat(streams);
    const relay = await relayTo(upstream.url, { edits });
    const { outgoing, head } = relay.begin({ headers: { expect: "100-continue" } });
    await once(outgoing, "continue");
    outgoing.end("{}");
    expect(await buffer(await head)).toEqual(STREAM);
    expect(upstream.seen[0]?.body.toString()).toBe("{}");
  });

  test("100 streams are open at once, and each gets its own reply", async () => {
    const upstream = await upstreamThat((response) => response.write(EVENTS[0]));
    const relay = await relayTo(upstream.url, { edits });
    const names = Array.from({ length: 100 }, (_, index) => `: ${index}\n\n`);
    const replies = Promise.all(names.map((name) => relay.send(name)));
    await upstream.nth(99);
    const rest = Buffer.concat(EVENTS.slice(1));
    for (const { response, body } of upstream.seen) response.end(Buffer.concat([rest, body]));
    expect((await replies).map(({ bytes }) => bytes.toString())).toEqual(
      names.map((name) => STREAM.toString() + name),
    );
    expect(relay.outcomes.filter(({ reply }) => reply.finished)).toHaveLength(100);
  });

  test("a passage closes before the next opens, even if the client goes on at the last event", async () => {
    const upstream = await upstreamThat((response, index) =>
      index ? streams(response) : response.write(STREAM),
    );
    const relay = await relayTo(upstream.url, { edits });
    const { outgoing, head } = relay.begin({ path: "/v1/messages?1" });
    outgoing.end("{}");
    await once(await head, "readable");
    await relay.send("{}", { path: "/v1/messages?2" });
    upstream.seen[0]?.response.end();
    expect(await buffer(await head)).toEqual(STREAM);
    expect(relay.order.join().replaceAll("/v1/messages?", "")).toBe("open 1,close 1,open 2,close 2");
  });

  test("a client that hangs up at the last event had a complete reply", async () => {
    const upstream = await upstreamThat((response) => response.write(STREAM));
    const relay = await relayTo(upstream.url, { edits });
    const { outgoing, head } = relay.begin();
    outgoing.end("{}");
    await once(await head, "readable");
    outgoing.destroy();
    await until(() => relay.outcomes.length);
    expect(relay.outcomes).toMatchObject([{ ending: "complete" }]);
  });

  test("closing the relay closes the passages in flight", async () => {
    const upstream = await upstreamThat();
    const relay = await relayTo(upstream.url, { edits });
    relay.begin().outgoing.end("{}");
    await upstream.nth(0);
    await relay.close();
    expect(relay.outcomes).toMatchObject([{ ending: "proxy-stopped" }]);
  });

  test("other paths and methods only pass through", async () => {
    const upstream = await upstreamThat((response) => response.writeHead(418).end("teapot"));
    const relay = await relayTo(upstream.url, { edits, refuse: () => "no" });
    const large = Buffer.alloc(8 << 20, "file");
    const chunked = { "transfer-encoding": "chunked" };
    const replies = [
      await relay.send("", { method: "HEAD", path: "/api/hello" }),
      await relay.send("why", { method: "DELETE", path: "/v1/files/1", headers: chunked }),
      await relay.send(large, { path: "/v1/files" }),
    ];
    expect(replies.map(({ status, bytes }) => `${status} ${bytes.toString()}`)).toEqual([
      "418 ",
      "418 teapot",
      "418 teapot",
    ]);
    expect(upstream.seen[1]?.body.toString()).toBe("why");
    expect(upstream.seen[2]?.body.equals(large)).toBe(true);
    expect(relay.opened).toEqual([]);
  });
});

describe("observing", () => {
  test("the body goes upstream as it arrives, and an early answer still reaches the tap whole", async () => {
    const upstream = await startServer((incoming, response) =>
      incoming.once("data", () => response.writeHead(401).end("No key")),
    );
    const relay = await relayTo(upstream.url);
    const { outgoing, head } = relay.begin();
    outgoing.write("first ");
    expect(await text(await head)).toBe("No key");
    expect(relay.opened).toEqual([]);
    outgoing.end("second");
    await until(() => relay.outcomes.length);
    expect(relay.opened[0]?.body.toString()).toBe("first second");
    expect(relay.outcomes).toMatchObject([{ status: 401, reply: { error: "No key" } }]);
  });

  test("a client that does not read holds the upstream back", async () => {
    let sent = 0;
    const upstream = await upstreamThat(async (response) => {
      for (; sent < 200; sent++) if (!response.write(MEGABYTE)) await once(response, "drain");
      response.end();
    });
    const relay = await relayTo(upstream.url);
    const { outgoing, head } = relay.begin({ method: "GET", path: "/v1/files/1/content" });
    outgoing.end();
    const reply = await head;
    for (let turns = 0; turns < 5000; turns++) await turn();
    expect(sent).toBeLessThan(100);
    let sizeBytes = 0;
    for await (const chunk of reply) sizeBytes += chunk.length;
    expect(sizeBytes).toBe(200 * MEGABYTE.length);
  });

  test("neither side's connection has a time-out, and both are used again", async () => {
    const upstream = await upstreamThat(streams);
    const sockets: Socket[] = [];
    const relay = await relayTo(upstream.url, { local: ({ socket }) => !sockets.push(socket) });
    await relay.send();
    const { reply } = await relay.send();
    expect(reply.headers["keep-alive"]).toBeUndefined();
    expect(sockets[0]).toBe(sockets[1]);
    expect(sockets[0]).toMatchObject({ server: { requestTimeout: 0, headersTimeout: 0, timeout: 0 } });
    expect(upstream.seen[0]?.request.socket).toBe(upstream.seen[1]?.request.socket);
  });
});

describe("editing", () => {
  const complaint = (index: number) => gzipSync(`{"error":{"message":"bad ${index}"}}`);
  const complains = (response: ServerResponse, index: number) =>
    response.writeHead(400, { "content-encoding": "gzip", "request-id": `r${index}` }).end(complaint(index));

  /** Sends each body in turn, moving on at each refusal. */
  function trying(bodies: (string | undefined)[]) {
    const heard: string[] = [];
    const edit = () => ({
      get body() {
        return bodies[heard.length]?.split(/(?= )/).map((part) => Buffer.from(part));
      },
      refused: (message: string) => heard.push(message) < bodies.length,
    });
    return { heard, edit };
  }

  test("an edited body goes out with its own length and no encoding", async () => {
    const upstream = await upstreamThat(streams);
    const relay = await relayTo(upstream.url, trying(["漢 字"]));
    await relay.send(gzipSync("{}"), {
      headers: { "content-encoding": "gzip", "transfer-encoding": "chunked" },
    });
    expect(upstream.seen[0]?.body.toString()).toBe("漢 字");
    expect(upstream.seen[0]?.request.headers).toEqual({
      host: `127.0.0.1:${upstream.port}`,
      "content-length": "7",
      connection: "keep-alive",
    });
  });

  test("a 400 that the tap can mend never reaches the client", async () => {
    const upstream = await upstreamThat((response, index) =>
      index < 2 ? complains(response, index) : streams(response),
    );
    const { heard, edit } = trying(["one", "two", undefined]);
    const relay = await relayTo(upstream.url, { edit });
    expect(await relay.send("original")).toMatchObject({ status: 200, bytes: STREAM });
    expect(upstream.seen.map(({ body }) => body.toString())).toEqual(["one", "two", "original"]);
    expect(heard).toEqual(["bad 0", "bad 1"]);
    expect(relay.outcomes).toMatchObject([{ status: 200 }]);
  });

  test.each([
    ["that the tap cannot mend", ["one"], 0, 1],
    ["after three resends", ["1", "2", "3", "4", "5"], 3, 3],
    ["to a body that was not edited", [undefined, "two"], 0, 0],
  ])("a 400 %s is relayed byte for byte", async (_name, bodies, last, asked) => {
    const upstream = await upstreamThat(complains);
    const { heard, edit } = trying(bodies);
    const relay = await relayTo(upstream.url, { edit });
    const headers = { "request-id": `r${last}` };
    expect(await relay.send()).toMatchObject({ status: 400, bytes: complaint(last), reply: { headers } });
    expect(heard).toHaveLength(asked);
    expect(relay.outcomes).toMatchObject([
      { status: 400, ending: "complete", reply: { error: `bad ${last}` } },
    ]);
  });

  test("a long 400 is relayed unasked", async () => {
    const upstream = await upstreamThat((response) => response.writeHead(400).end(MEGABYTE));
    const { heard, edit } = trying(["one", "two"]);
    const { bytes } = await (await relayTo(upstream.url, { edit })).send();
    expect([bytes.equals(MEGABYTE), heard]).toEqual([true, []]);
  });
});

describe("guards", () => {
  test.each([
    [{ host: "rebound.invalid" }, 403, "Host"],
    [{ host: "localhost.rebound.invalid:80" }, 403, "Host"],
    [{ origin: "https://page.invalid" }, 403, "Origin"],
    [{ origin: "http://127.0.0.1:1" }, 403, "Origin"],
    [{ origin: "null" }, 403, "Origin"],
    [{ "sec-fetch-site": "cross-site" }, 403, "cross-site"],
    [{ authorization: "AWS4-HMAC-SHA256 Credential=dummy" }, 400, "AWS_BEARER_TOKEN_BEDROCK"],
  ])("%o is refused, as a request and as an upgrade", async (headers, status, cause) => {
    const upstream = await upstreamThat(streams);
    const relay = await relayTo(upstream.url);
    const upgrade = { method: "GET", headers: { ...headers, connection: "upgrade", upgrade: "websocket" } };
    for (const answer of [await relay.send("{}", { headers }), await relay.send("", upgrade)]) {
      expect(answer).toMatchObject({ status, reply: { headers: { "x-should-retry": "false" } } });
      expect(answer.error().message).toContain(cause);
    }
    expect([upstream.seen, relay.opened]).toEqual([[], []]);
  });

  test("no request can choose the upstream", async () => {
    const upstream = await upstreamThat(streams);
    const other = await upstreamThat(streams);
    const relay = await relayTo(upstream.url);
    const target = `127.0.0.1:${other.port}`;
    expect((await relay.send("{}", { path: `${other.url}/v1/messages` })).status).toBe(400);
    expect(await relay.raw([`CONNECT ${target} HTTP/1.1`, `Host: ${target}`])).toMatch(
      /^HTTP\/1.1 400.*base URL/s,
    );
    await relay.send("{}", { path: `//${target}/v1/messages`, headers: { host: target } });
    expect(upstream.seen.map(({ request }) => request.url)).toEqual([`//${target}/v1/messages`]);
    expect(other.seen).toEqual([]);
  });

  test("a local page is asked after the Host check and before the Origin check", async () => {
    const upstream = await upstreamThat(streams);
    const relay = await relayTo(upstream.url, {
      local: ({ url, socket }, response) => url === "/here" && Boolean(response.end(socket.localAddress)),
    });
    const page = await relay.send("", { path: "/here", headers: { origin: "https://page.invalid" } });
    expect(page.bytes.toString()).toBe("127.0.0.1");
    expect((await relay.send("", { path: "/here", headers: { host: "page.invalid" } })).status).toBe(403);
    expect((await relay.send("{}", { headers: { origin: relay.url } })).status).toBe(200);
  });

  test("a refused call is a 400 that is not to be retried", async () => {
    const upstream = await upstreamThat(streams);
    const relay = await relayTo(upstream.url, {
      refuse: ({ format }) => (format === "chat" ? "not now" : undefined),
    });
    const answer = await relay.send("{}", { path: "/chat/completions" });
    expect(answer).toMatchObject({ status: 400, reply: { headers: { "x-should-retry": "false" } } });
    expect(answer.error()).toEqual({ type: "invalid_request_error", message: "lagan: not now" });
    expect((await relay.send()).status).toBe(200);
  });

  test("a port in use, a loop and an upstream that is not HTTP are clear errors", async () => {
    const { url, port, close } = await upstreamThat();
    const refusal = (message: string) => ({ name: "LaganError", message: expect.stringContaining(message) });
    await expect(relayTo(url, { port })).rejects.toMatchObject(refusal(`Port ${port} is already in use`));
    close();
    await expect(relayTo(`http://localhost:${port}/v1`, { port })).rejects.toMatchObject(
      refusal("would loop"),
    );
    await expect(relayTo(`ftp://127.0.0.1:${port}`)).rejects.toMatchObject(refusal("http or https"));
  });
});

describe("upgrades", () => {
  const offer = {
    method: "GET",
    path: "/v1/responses",
    headers: { connection: "Upgrade", upgrade: "websocket" },
  };

  test("a WebSocket is a tunnel, which closes with the relay", async () => {
    const upstream = await upstreamThat();
    const closed = new Promise((resolve) =>
      upstream.server.on("upgrade", ({ url }, socket) => {
        socket.write(
          `HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nX-Path: ${url}\r\n\r\n`,
        );
        socket.on("close", resolve).pipe(socket);
      }),
    );
    const relay = await relayTo(`${upstream.url}/prefix`);
    const [reply, socket] = await once(relay.begin(offer).outgoing.end(), "upgrade");
    expect(reply.headers["x-path"]).toBe("/prefix/v1/responses");
    socket.write(Buffer.of(0x82, 0xff, 0));
    expect(await once(socket, "data")).toEqual([Buffer.of(0x82, 0xff, 0)]);
    await Promise.all([relay.close(), closed, once(socket, "close")]);
  });

  test("an upgrade that is declined or fails is answered", async () => {
    const upstream = await upstreamThat((response) =>
      response.writeHead(426, { connection: "close" }).end("Use HTTP"),
    );
    const relay = await relayTo(upstream.url);
    expect(await relay.send("", offer)).toMatchObject({ status: 426, bytes: Buffer.from("Use HTTP") });
    upstream.close();
    expect((await relay.send("", offer)).error().message).toContain("ECONNREFUSED");
  });

  test("a call that offers HTTP/2 is an ordinary call", async () => {
    const upstream = await upstreamThat(streams);
    const relay = await relayTo(upstream.url);
    const { bytes } = await relay.send(MEGABYTE, { headers: { connection: "Upgrade", upgrade: "h2c" } });
    expect(bytes).toEqual(STREAM);
    expect(relay.opened[0]?.body.equals(MEGABYTE)).toBe(true);
  });
});

describe("a proxy of the user's", () => {
  /** Joins every tunnel to `port` on loopback, whatever it asks for; refuses if there is none. */
  async function startConnectProxy(port?: number) {
    const asked: string[] = [];
    const firstBytes: number[] = [];
    const { server, url } = await startServer((_request, response) => response.writeHead(405).end());
    server.on("connect", ({ url: target = "" }, client) => {
      asked.push(target);
      if (port === undefined) return void client.end("HTTP/1.1 407 Who\r\n\r\n");
      const far = connect(port, "127.0.0.1");
      for (const socket of [client, far]) socket.on("error", () => socket.destroy());
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client.once("data", (chunk) => firstBytes.push(chunk[0]));
      client.pipe(far).pipe(client);
    });
    return { url, asked, firstBytes };
  }

  test("HTTP_PROXY carries a remote upstream over one tunnel, and never a loopback one", async () => {
    const upstream = await upstreamThat(streams);
    const proxy = await startConnectProxy(upstream.port);
    vi.stubEnv("HTTP_PROXY", proxy.url);
    for (const relay of [await relayTo("http://api.invalid"), await relayTo(upstream.url)])
      for (const body of ["1", "2"]) expect((await relay.send(body)).bytes).toEqual(STREAM);
    expect(proxy.asked).toEqual(["api.invalid:80"]);
    expect(upstream.seen[0]?.request.headers.host).toBe("api.invalid");
  });

  test("HTTPS_PROXY carries TLS, unless NO_PROXY names the host", async () => {
    const { port } = await upstreamThat();
    const proxy = await startConnectProxy(port);
    vi.stubEnv("HTTPS_PROXY", proxy.url);
    // The mock speaks no TLS, so the handshake is as far as either gets.
    expect((await (await relayTo(`https://127.0.0.1:${port}`)).send()).error().message).toContain(proxy.url);
    vi.stubEnv("NO_PROXY", "127.0.0.1");
    expect((await (await relayTo(`https://127.0.0.1:${port}`)).send()).error().message).not.toContain(
      proxy.url,
    );
    expect(proxy).toMatchObject({ asked: [`127.0.0.1:${port}`], firstBytes: [0x16] });
  });

  test("a proxy's refusal is named, without its password", async () => {
    const { port } = await upstreamThat();
    const proxy = await startConnectProxy();
    vi.stubEnv("HTTPS_PROXY", proxy.url.replace("//", "//user:secret@"));
    const { status, error } = await (await relayTo(`https://127.0.0.1:${port}`)).send();
    expect(status).toBe(502);
    expect(error().message).toContain(`(through ${proxy.url}) failed: the proxy answered CONNECT with 407`);
    vi.stubEnv("HTTPS_PROXY", proxy.url.replace("http", "socks5"));
    await expect(relayTo(`https://127.0.0.1:${port}`)).rejects.toThrow("not an http or https URL");
  });
});

describe("clients", () => {
  const turns = [
    { text: "こんにちは, world", tool: { name: "ls", input: { path: "." } }, usage: { input: 3, read: 90 } },
  ];
  const billed = [
    { ending: "complete", reply: { finished: true, usage: { passes: [{ input: 3, read: 90 }] } } },
  ];
  const openAi = (url: string) => new OpenAI({ apiKey: "dummy", baseURL: `${url}/v1`, maxRetries: 0 });

  test("Anthropic's SDK streams through it", async () => {
    const api = await startSimulatedApi({ script: [{ text: "こんにちは" }] });
    onTestFinished(() => api.close());
    const relay = await relayTo(api.url);
    const message = await new Anthropic({ apiKey: "dummy", baseURL: relay.url, maxRetries: 0 }).messages
      .stream({ model: "claude-opus-5-6", max_tokens: 100, messages: [{ role: "user", content: "Hello" }] })
      .finalMessage();
    expect(message.content.at(-1)).toMatchObject({ text: "こんにちは" });
    const pass = { input: message.usage.input_tokens, output: message.usage.output_tokens };
    expect(relay.outcomes).toMatchObject([{ reply: { id: message.id, usage: { passes: [pass] } } }]);
  });

  test.each(["chat", "deepseek"] as const)("OpenAI's SDK streams %s through it", async (provider) => {
    const relay = await relayTo((await startProvider(provider, turns)).url);
    const message = await openAi(relay.url)
      .chat.completions.stream({ model: "any", messages: [{ role: "user", content: "Hello" }] })
      .finalMessage();
    expect(message).toMatchObject({
      content: "こんにちは, world",
      tool_calls: [{ function: { name: "ls", arguments: '{"path":"."}' } }],
    });
    expect(relay.outcomes).toMatchObject(billed);
  });

  test("OpenAI's SDK streams a response through it", async () => {
    const relay = await relayTo((await startProvider("responses", turns)).url);
    const { output } = await openAi(relay.url)
      .responses.stream({ model: "any", input: "Hello" })
      .finalResponse();
    expect(output).toMatchObject([
      { content: [{ text: "こんにちは, world" }] },
      { arguments: '{"path":"."}' },
    ]);
    expect(relay.outcomes).toMatchObject(billed);
  });

  test.each([
    ["bedrock", "/model/us.anthropic.claude-opus-5-6/invoke-with-response-stream"],
    [
      "vertex",
      "/v1/projects/p/locations/global/publishers/anthropic/models/claude-opus-5-6:streamRawPredict",
    ],
  ] as const)("a %s call with a bearer token is read", async (provider, path) => {
    const relay = await relayTo((await startProvider(provider, turns)).url);
    await relay.send("{}", { path, headers: { authorization: "Bearer dummy" } });
    expect(relay.outcomes).toMatchObject(billed);
    expect(relay.outcomes[0]?.reply.model).toBe("claude-opus-5-6");
  });
});
