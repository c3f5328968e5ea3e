// Stands before a relay and declines WebSockets, which the relay would pass on unread.
import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

/** The one status on which Codex falls back to HTTP at once, and for the whole session. */
const DECLINED = "HTTP/1.1 426 Upgrade Required\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

/** A WebSocket opens a connection of its own, so only the first request of each is looked at. */
function admit(client: Socket, relayPort: number): void {
  let received = Buffer.alloc(0);
  client.on("data", function look(chunk: Buffer): void {
    received = Buffer.concat([received, chunk]);
    const headEnd = received.indexOf("\r\n\r\n");
    if (headEnd < 0) return;
    client.off("data", look);
    if (/^upgrade:\s*websocket/im.test(received.toString("latin1", 0, headEnd)))
      return void client.end(DECLINED);
    const relay = connect({ host: "127.0.0.1", port: relayPort, noDelay: true });
    relay.on("error", () => client.destroy()).write(received);
    client
      .on("close", () => relay.destroy())
      .pipe(relay)
      .pipe(client);
  });
}

export async function httpOnly(relayPort: number): Promise<{ url: string; close(): Promise<void> }> {
  const clients = new Set<Socket>();
  const server = createServer({ noDelay: true }, (client) => {
    clients.add(client);
    client.on("error", () => client.destroy()).on("close", () => clients.delete(client));
    admit(client, relayPort);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      for (const client of clients) client.destroy();
      await once(server.close(), "close");
    },
  };
}
