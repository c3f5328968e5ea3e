// What lagan's servers and senders share: listening on loopback, telling local requests from a web page's,
// and finding the user's HTTP proxy.
import { once } from "node:events";
import type { Server, IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { getProxyForUrl } from "proxy-from-env";
import { LaganError } from "../base/errors.ts";

/** Starts a server, on loopback only. Port 0 takes any free one; the port in use is returned. */
export async function listen(server: Server, port: number): Promise<number> {
  try {
    await once(server.listen({ port, host: "127.0.0.1" }), "listening");
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const problem = code === "EADDRINUSE" ? "is already in use" : `cannot be used (${message})`;
    throw new LaganError(`Port ${port} ${problem}. Choose another with --port.`, "failed", { cause });
  }
  return (server.address() as AddressInfo).port;
}

/** Defeats DNS rebinding. Any port will do, so that a forwarded port works. */
export function hasLoopbackHost({ headers: { host = "" } }: IncomingMessage): boolean {
  return /^(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?$/i.test(host);
}

/** Describes the header that shows that another web page made the request, if one does. */
export function crossSiteEvidence({ headers }: IncomingMessage): string | undefined {
  const { origin, host, "sec-fetch-site": site } = headers;
  if (origin !== undefined && origin.toLowerCase() !== `http://${host}`.toLowerCase())
    return `Origin ${JSON.stringify(origin)}`;
  // An image or a link sends no Origin. "same-site" is a page on another local port.
  return site === "cross-site" || site === "same-site" ? `a ${site} request` : undefined;
}

function isLoopback({ hostname }: URL): boolean {
  return /^(?:localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\])$/.test(hostname);
}

/** Whether `url` leads to a relay that listens on `port` of 127.0.0.1. */
export function isLocalRelay(url: URL, port: number): boolean {
  const target = Number(url.port) || (url.protocol === "https:" ? 443 : 80);
  return target === port && ["127.0.0.1", "localhost", "0.0.0.0"].includes(url.hostname);
}

/** The HTTP proxy that the environment sets for a URL. Plain HTTP to this machine never goes through one. */
export function findHttpProxy(url: URL): URL | undefined {
  const setting = url.protocol === "http:" && isLoopback(url) ? "" : getProxyForUrl(url.href);
  if (setting === "") return undefined;
  if (/^https?:/i.test(setting) && URL.canParse(setting)) return new URL(setting);
  throw new LaganError(
    `The proxy that HTTPS_PROXY, HTTP_PROXY or ALL_PROXY sets for ${url.host} is not an http or https URL. ` +
      "Change it, or add the host to NO_PROXY.",
    "usage",
  );
}

export function describeCause(error: unknown): string {
  // A host with several addresses fails with one error for each, and no message.
  if (error instanceof AggregateError) return error.errors.map(describeCause).join("; ");
  return error instanceof Error ? error.message.trim() : String(error);
}
