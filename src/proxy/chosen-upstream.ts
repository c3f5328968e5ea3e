// Where `lagan serve` sends requests, and which it refuses when the user has not said where.
import { LaganError } from "../base/errors.ts";
import { resolveOption, type Options } from "../core/options.ts";
import { loopbackPort } from "../plugin/contract.ts";
import type { ModelRoute } from "../wire/route.ts";
import { ANTHROPIC_URL, parseBaseUrl } from "../wire/base-url.ts";

/** Undefined if the user has named none. `port` is the proxy's own. */
export function chosenUpstream(flags: Options, config: Options, port: number): URL | undefined {
  const { value, source } = resolveOption("upstream", { flags, variables: process.env, config });
  if (value !== undefined) {
    const url = parseBaseUrl(value, source, "usage");
    if (loopbackPort(url.href) === port)
      throw new LaganError(`${source} is this proxy's own address.`, "usage");
    return url;
  }
  const { ANTHROPIC_BASE_URL } = process.env;
  // The shell that starts the proxy may well be set up to use it.
  return ANTHROPIC_BASE_URL && loopbackPort(ANTHROPIC_BASE_URL) !== port
    ? parseBaseUrl(ANTHROPIC_BASE_URL, "ANTHROPIC_BASE_URL", "usage")
    : undefined;
}

export function refuseOtherProviders({ format, platform }: ModelRoute): string | undefined {
  if (format === "messages" && platform === "direct") return undefined;
  return `This request is not for Anthropic's API, so lagan has not sent it, or its key, to ${ANTHROPIC_URL}. Start "lagan serve" with --upstream and the provider's URL.`;
}
