// The requests that the relay refuses to forward, and the error that it answers with.
import type { IncomingMessage, ServerResponse } from "node:http";
import { crossSiteEvidence, hasLoopbackHost } from "../../system/network.ts";

/** The Messages API's own limit. */
export const MAX_BODY_BYTES = 128 * 1024 * 1024;

const ERROR_TYPES = {
  400: "invalid_request_error",
  403: "permission_error",
  413: "request_too_large",
  502: "api_error",
} as const;

export interface Refusal {
  readonly status: keyof typeof ERROR_TYPES;
  readonly message: string;
}

export const TOO_LARGE: Refusal = {
  status: 413,
  message: `the request is over the limit of ${MAX_BODY_BYTES / 1024 / 1024} MB`,
};

export const NOT_A_FORWARD_PROXY: Refusal = {
  status: 400,
  message: "this proxy forwards only to its upstream: use it as a base URL, not as HTTP_PROXY or HTTPS_PROXY",
};

const SIGNED: Refusal = {
  status: 400,
  message:
    "this request is signed with AWS SigV4, and the signature covers the host, so it cannot pass " +
    "through a proxy. Set AWS_BEARER_TOKEN_BEDROCK to a Bedrock API key instead",
};

export function refuseForeignHost(request: IncomingMessage): Refusal | undefined {
  if (hasLoopbackHost(request)) return undefined;
  return {
    status: 403,
    message: `refused Host ${JSON.stringify(request.headers.host ?? "")}: use 127.0.0.1 or localhost`,
  };
}

/** Why a request with an acceptable `Host` may still not be forwarded. */
export function refuseForwarding(request: IncomingMessage): Refusal | undefined {
  const sign = crossSiteEvidence(request);
  if (sign !== undefined) return { status: 403, message: `refused ${sign}: web pages may not use the proxy` };
  if (!request.url?.startsWith("/")) return NOT_A_FORWARD_PROXY;
  return request.headers.authorization?.startsWith("AWS4-") ? SIGNED : undefined;
}

/** One body serves every client: Anthropic's and OpenAI's read `error.message`, and AWS's read `message`. */
export function sendRefusal(response: ServerResponse, { status, message: cause }: Refusal): void {
  const message = `lagan: ${cause}`;
  const body = JSON.stringify({ type: "error", error: { type: ERROR_TYPES[status], message }, message });
  response.writeHead(status, "Refused by lagan", {
    "content-type": "application/json",
    "content-length": Buffer.byteLength(body),
    ...(status < 500 && { "x-should-retry": "false" }),
  });
  response.end(body);
}
