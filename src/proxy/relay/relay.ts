// The proxy's listener. It decides whether a request may pass, and hands it to an exchange or a tunnel.
//
// It speaks HTTP/1.1, drops trailers, and has no time-out or queue of its own.
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { LaganError } from "../../base/errors.ts";
import { type ModelRoute, findRoute } from "../../wire/route.ts";
import type { Tap } from "../tap.ts";
import { HttpExchange, type RelayState } from "./exchange.ts";
import {
  MAX_BODY_BYTES,
  NOT_A_FORWARD_PROXY,
  refuseForeignHost,
  refuseForwarding,
  sendRefusal,
  TOO_LARGE,
  type Refusal,
} from "./guards.ts";
import { serialiseHead, without } from "./headers.ts";
import { listen, isLocalRelay } from "../../system/network.ts";
import { createRawResponse, tunnel } from "./tunnel.ts";
import { MAX_HEADER_BYTES, openUpstream } from "./upstream.ts";

export interface RelayOptions {
  /** Zero for any free port. */
  port: number;
  upstream: URL;
  tap: Tap;
  /** A reason not to forward this model request. The client gets it as a 400 that it must not retry. */
  refuse?: (route: ModelRoute) => string | undefined;
  /** True if it answered the request itself. Asked after the Host check and before the Origin check. */
  local?: (request: IncomingMessage, response: ServerResponse) => boolean;
  /** Makes the client fall back to HTTP, since a WebSocket would pass through unread. */
  declinesWebSockets?: boolean;
  warn: (message: string) => void;
}

/** The one status on which Codex falls back to HTTP at once, and for the whole session. */
const WEBSOCKET_DECLINED = "HTTP/1.1 426 Upgrade Required\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

export interface Relay {
  /** With no trailing slash. */
  url: string;
  port: number;
  /** Aborts the requests in flight, and waits until the tap has been told of each. */
  close(): Promise<void>;
}

export async function startRelay(options: RelayOptions): Promise<Relay> {
  const { tap, warn } = options;
  const upstream = openUpstream(options.upstream);
  const state: RelayState = { upstream, tap, warn, closing: new Set(), stopping: false };
  const sockets = new Set<Socket>();
  // A model can think for longer than any time-out, and an idle connection is the client's to close.
  const server = createServer({
    requestTimeout: 0,
    headersTimeout: 0,
    keepAliveTimeout: 0,
    noDelay: true,
    requireHostHeader: false,
    maxHeaderSize: MAX_HEADER_BYTES,
  });

  function refuse(response: ServerResponse, refusal: Refusal): void {
    warn(refusal.message);
    sendRefusal(response, refusal);
  }

  function refuseModelRequest({ headers }: IncomingMessage, route: ModelRoute): Refusal | undefined {
    if (Number(headers["content-length"]) > MAX_BODY_BYTES) return TOO_LARGE;
    const message = options.refuse?.(route);
    return message === undefined ? undefined : { status: 400, message };
  }

  function serve(request: IncomingMessage, response: ServerResponse, awaitsContinue = false): void {
    const foreign = refuseForeignHost(request);
    if (foreign) return refuse(response, foreign);
    if (options.local?.(request, response)) return;
    const route = findRoute(request.method, request.url ?? "");
    const refusal = refuseForwarding(request) ?? (route && refuseModelRequest(request, route));
    if (refusal) return refuse(response, refusal);
    if (awaitsContinue) response.writeContinue();
    new HttpExchange(state, request, response, route).start();
  }

  function upgrade(request: IncomingMessage, early: Buffer): void {
    const { socket, method, url, httpVersion, rawHeaders, headers } = request;
    socket.unshift(early);
    if (headers.upgrade?.toLowerCase() !== "websocket") {
      // An offer of HTTP/2 comes on an ordinary request, which is parsed again without that header.
      const plain = without(rawHeaders, (name) => name === "upgrade");
      socket.unshift(serialiseHead(`${method} ${url} HTTP/${httpVersion}`, plain));
      server.emit("connection", socket);
    } else if (options.declinesWebSockets) socket.resume().end(WEBSOCKET_DECLINED);
    else openTunnel(request);
  }

  function openTunnel(request: IncomingMessage): void {
    const refusal = refuseForeignHost(request) ?? refuseForwarding(request);
    if (refusal) return refuse(createRawResponse(request), refusal);
    const fail = (error: unknown): void => refuse(createRawResponse(request), upstream.failure(error));
    try {
      tunnel(upstream, request, fail);
    } catch (error) {
      fail(error);
    }
  }

  server.on("connection", (socket) => {
    if (sockets.has(socket)) return;
    sockets.add(socket);
    // The server stops listening for errors on a socket that it hands over.
    socket.on("error", () => socket.destroy()).on("close", () => sockets.delete(socket));
  });
  server.on("request", serve);
  server.on("checkContinue", (request, response) => serve(request, response, true));
  server.on("upgrade", (request, _socket, early) => upgrade(request, early));
  server.on("connect", (request) => refuse(createRawResponse(request), NOT_A_FORWARD_PROXY));

  const port = await listen(server, options.port);
  server.on("error", (error) => warn(`could not accept a connection: ${error.message}`));

  async function close(): Promise<void> {
    state.stopping = true;
    // Each exchange reports to the tap as its socket closes.
    const closing = [...sockets].map((socket) => new Promise((done) => socket.destroy().once("close", done)));
    await Promise.all([new Promise((done) => server.close(done)), ...closing]);
    upstream.close();
  }

  if (isLocalRelay(options.upstream, port)) {
    await close();
    const loop = `The upstream ${options.upstream.origin} is this proxy itself, so requests would loop.`;
    throw new LaganError(`${loop} Name the real API with --upstream.`, "usage");
  }
  return { url: `http://127.0.0.1:${port}`, port, close };
}
