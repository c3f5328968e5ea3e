// The one server that requests go to, and the connections to it. A request supplies only its path.
import http, { type ClientRequest, type IncomingMessage } from "node:http";
import https from "node:https";
import { HttpsProxyAgent } from "https-proxy-agent";
import { LaganError } from "../../base/errors.ts";
import { loadSecureContext } from "./certificates.ts";
import type { Refusal } from "./guards.ts";
import { withHeader } from "./headers.ts";
import { describeCause, findHttpProxy } from "../../system/network.ts";

/** Node's 16 KB is less than some gateways' tokens and cookies. */
export const MAX_HEADER_BYTES = 256 * 1024;

export interface Upstream {
  /** Starts a request with the method and path of `original`. */
  request(original: IncomingMessage, headers: readonly string[]): ClientRequest;
  /** Closes the connections that are not in use, so that the next request gets a new one. */
  dropIdle(): void;
  /** Says what went wrong, without the credentials that a URL can hold. */
  failure(error: unknown): Refusal;
  close(): void;
}

export function openUpstream(url: URL): Upstream {
  if (url.protocol !== "http:" && url.protocol !== "https:")
    throw new LaganError(`The upstream must be an http or https URL, not ${url.protocol}`, "usage");
  const transport = url.protocol === "https:" ? https : http;
  const proxy = findHttpProxy(url);
  const secure = transport === https ? { secureContext: loadSecureContext(process.env) } : {};
  // Node gives each of a host's addresses 250 ms, which is too short for a distant one.
  const pooling = { ...secure, keepAlive: true, noDelay: true, autoSelectFamilyAttemptTimeout: 2000 };
  const agent = proxy ? new HttpsProxyAgent(proxy, pooling) : new transport.Agent(pooling);
  const prefix = url.pathname.replace(/\/+$/, "");
  const query = url.search.slice(1);
  const name = proxy ? `${url.origin} (through ${proxy.origin})` : url.origin;

  return {
    request({ method, url: path = "/" }, headers) {
      const outgoing = transport.request({
        ...secure,
        agent,
        protocol: url.protocol,
        host: url.hostname.replace(/^\[|\]$/g, ""),
        port: url.port || (transport === https ? 443 : 80),
        method,
        path: prefix + path + (query && (path.includes("?") ? "&" : "?") + query),
        headers: withHeader(headers, "Host", url.host),
        maxHeaderSize: MAX_HEADER_BYTES,
      });
      // HttpsProxyAgent would otherwise pass off the HTTP proxy's refusal as the upstream's reply.
      return outgoing.once("proxyConnect", ({ statusCode }: { statusCode: number }) => {
        if (statusCode !== 200) outgoing.destroy(new Error(`the proxy answered CONNECT with ${statusCode}`));
      });
    },
    dropIdle() {
      for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
    },
    failure: (error) => ({ status: 502, message: `the upstream ${name} failed: ${describeCause(error)}` }),
    close: () => agent.destroy(),
  };
}
