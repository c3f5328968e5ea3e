// The least that a Node proxy can do: `node pipe-proxy.mjs UPSTREAM`.
import { Agent, createServer, request } from "node:http";

const { hostname, port, host } = new URL(process.argv[2]);
const agent = new Agent({ keepAlive: true });

const server = createServer({ keepAliveTimeout: 0 }, (incoming, response) => {
  const { method, url: path } = incoming;
  const headers = { ...incoming.headers, host };
  const outgoing = request({ agent, hostname, port, method, path, headers }, (reply) =>
    reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
  );
  incoming.pipe(outgoing.on("error", () => response.destroy()));
});
server.listen(0, "127.0.0.1", () =>
  console.log(JSON.stringify({ url: `http://127.0.0.1:${server.address().port}` })),
);
