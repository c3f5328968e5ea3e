// The one server that requests go to, and the connections to it. A request supplies only its path.
import http, { type ClientRequest, type IncomingMessage } from "node:http";
import https from "node:https";
import { HttpsProxyAgent } from "https-proxy-agent";
import { getProxyForUrl } from "proxy-from-env";
import { LaganError } from "../../base/errors.ts";
import type { Refusal } from "./guards.ts";
import { withHeader } from "./headers.ts";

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

function isLoopback({ hostname }: URL): boolean {
  return /^(?:localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\])$/.test(hostname);
}

/** Whether `url` leads to a relay that listens on `port` of 127.0.0.1. */
export function leadsTo(url: URL, port: number): boolean {
  const target = Number(url.port) || (url.protocol === "https:" ? 443 : 80);
  return target === port && ["127.0.0.1", "localhost", "0.0.0.0"].includes(url.hostname);
}

export function proxyFor(url: URL): URL | undefined {
  const setting = url.protocol === "http:" && isLoopback(url) ? "" : getProxyForUrl(url.href);
  if (setting === "") return undefined;
  if (/^https?:/i.test(setting) && URL.canParse(setting)) return new URL(setting);
  throw new LaganError(
    `The proxy that HTTPS_PROXY, HTTP_PROXY or ALL_PROXY sets for ${url.host} is not an http or https URL. ` +
      "Change it, or add the host to NO_PROXY.",
    "usage",
  );
}

export function causeOf(error: unknown): string {
  // A host with several addresses fails with one error for each, and no message.
  if (error instanceof AggregateError) return error.errors.map(causeOf).join("; ");
  return error instanceof Error ? error.message.trim() : String(error);
}

export function openUpstream(url: URL): Upstream {
  if (url.protocol !== "http:" && url.protocol !== "https:")
    throw new LaganError(`The upstream must be an http or https URL, not ${url.protocol}`, "usage");
  const transport = url.protocol === "https:" ? https : http;
  const proxy = proxyFor(url);
  // Node gives each of a host's addresses 250 ms, which is too short for a distant one.
  const pooling = { keepAlive: true, noDelay: true, autoSelectFamilyAttemptTimeout: 2000 };
  const agent = proxy ? new HttpsProxyAgent(proxy, pooling) : new transport.Agent(pooling);
  const prefix = url.pathname.replace(/\/+$/, "");
  const query = url.search.slice(1);
  const name = proxy ? `${url.origin} (through ${proxy.origin})` : url.origin;

  return {
    request({ method, url: path = "/" }, headers) {
      const outgoing = transport.request({
        agent,
        protocol: url.protocol,
        host: url.hostname.replace(/^\[|\]$/g, ""),
        port: url.port || (transport === https ? 443 : 80),
        method,
        path: prefix + path + (query && (path.includes("?") ? "&" : "?") + query),
        headers: withHeader(headers, "Host", url.host),
        maxHeaderSize: MAX_HEADER_BYTES,
      });
      // Left alone, the agent would pass off the proxy's refusal as the upstream's reply.
      return outgoing.once("proxyConnect", ({ statusCode }: { statusCode: number }) => {
        if (statusCode !== 200) outgoing.destroy(new Error(`the proxy answered CONNECT with ${statusCode}`));
      });
    },
    dropIdle() {
      for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
    },
    failure: (error) => ({ status: 502, message: `the upstream ${name} failed: ${causeOf(error)}` }),
    close: () => agent.destroy(),
  };
}
