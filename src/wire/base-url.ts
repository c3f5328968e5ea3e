// The base URLs of providers' APIs. One can hold a password, so no message quotes what was typed.
import { LaganError, type FaultKind } from "../base/errors.ts";

export const ANTHROPIC_URL = "https://api.anthropic.com";

/** `source` names the flag, variable or setting. */
export function parseBaseUrl(typed: string, source: string, fault: FaultKind = "failed"): URL {
  const url = URL.canParse(typed) ? new URL(typed) : undefined;
  if (url?.protocol !== "https:" && url?.protocol !== "http:")
    throw new LaganError(`${source} must be an http or https URL, such as ${ANTHROPIC_URL}.`, fault);
  if (url.search || url.hash)
    throw new LaganError(`${source} must be a base URL, with no ? or # part.`, fault);
  return url;
}

/** Without any user name or password. */
export function shownUrl({ origin, pathname }: URL): string {
  return origin + pathname.replace(/\/+$/, "");
}

export function isAnthropic({ origin }: URL): boolean {
  return origin === ANTHROPIC_URL;
}

/**
 * The client keeps the `ending`, by which it and the relay recognise the API. The relay keeps the rest, which
 * may hold an account's id or token and so must stay off the client's command line.
 */
export function splitBaseUrl(base: URL): { readonly upstream: URL; readonly ending: string } {
  const whole = base.pathname.replace(/\/+$/, "");
  const ending = /\/(?:v1|backend-api\/codex)$/.exec(whole)?.[0] ?? "";
  const upstream = new URL(base);
  upstream.pathname = whole.slice(0, whole.length - ending.length);
  return { upstream, ending };
}
