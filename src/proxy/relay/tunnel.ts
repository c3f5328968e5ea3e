// WebSocket upgrades pass through unread.
import { type IncomingMessage, ServerResponse } from "node:http";
import { endToEnd, serialiseHead } from "./headers.ts";
import type { Upstream } from "./upstream.ts";

/** Makes a response that closes the connection, for a raw socket after an upgrade or a CONNECT. */
export function createRawResponse(request: IncomingMessage): ServerResponse {
  const { socket } = request;
  const response = new ServerResponse(request);
  response.shouldKeepAlive = false;
  response.sendDate = false;
  response.assignSocket(socket);
  return response.on("finish", () => socket.destroySoon());
}

/** `fail` is called if the upstream fails before it has answered. */
export function tunnel(upstream: Upstream, request: IncomingMessage, fail: (error: unknown) => void): void {
  const client = request.socket;
  const offer = ["Connection", "Upgrade", "Upgrade", request.headers.upgrade ?? ""];
  const outgoing = upstream.request(request, [...endToEnd(request), ...offer]);
  let answered = false;
  const hangUp = (): unknown => client.destroy();
  client.on("end", hangUp).on("close", () => answered || outgoing.destroy());

  outgoing.on("upgrade", (reply, server, early) => {
    answered = true;
    client.off("end", hangUp);
    client.write(serialiseHead(`HTTP/1.1 101 ${reply.statusMessage}`, reply.rawHeaders));
    client.write(early);
    server.on("error", hangUp);
    client.on("close", () => server.destroySoon());
    client.pipe(server).pipe(client);
  });
  outgoing.on("response", (reply) => {
    answered = true;
    // The body comes unframed, so the end of the connection marks its end.
    const headers = [...endToEnd(reply), "Connection", "close"];
    client.write(serialiseHead(`HTTP/1.1 ${reply.statusCode} ${reply.statusMessage}`, headers));
    reply.on("error", hangUp).pipe(client);
    client.on("close", () => reply.destroy());
  });
  outgoing.on("error", (error) => {
    if (answered || client.destroyed) hangUp();
    else fail(error);
    answered = true;
  });
  outgoing.end();
}
