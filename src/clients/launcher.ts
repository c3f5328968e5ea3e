// A launcher knows how to start one client behind the proxy. Making a plan writes nothing.
import type { JsonObject } from "../base/json.ts";

export type Variables = Readonly<Record<string, string | undefined>>;

export interface LaunchRequest {
  readonly args: readonly string[];
  /** Replaces the base URL that the client is configured with. */
  readonly upstream: URL | undefined;
  /** lagan's own folder. */
  readonly home: string;
  /** Writes a plugin that only recalls, and returns its folder. Undefined if the proxy makes no pointers. */
  readonly recallPlugin: (() => string) | undefined;
  /** Likewise, the command of an MCP server that recalls. */
  readonly recallServer?: (() => string[]) | undefined;
  /** Claude Code settings to lay over the user's. Objects merge, and lists add up. */
  readonly settings?: JsonObject;
}

export interface Launch {
  readonly args: readonly string[];
  /** Laid over lagan's own environment. */
  readonly env: Variables;
  /** A file to remove once the client has ended. */
  readonly scratchFile?: string | undefined;
}

export interface LaunchPlan {
  /** The base URLs that the client would call without lagan. */
  readonly upstreams: readonly URL[];
  /** Variables from the client's settings, such as HTTPS_PROXY, that the relays now need. */
  readonly relayEnv?: Variables;
  /** The client uses HTTP only after a WebSocket has been declined. */
  readonly declinesWebSockets?: boolean;
  /** Shown to the user before the client starts. */
  readonly notes: readonly string[];
  /** `baseUrls` has a relay's URL for each of `upstreams`, in their order. */
  readonly launch: (baseUrls: readonly string[]) => Launch;
}

export interface Launcher {
  readonly plan: (invocation: LaunchRequest) => LaunchPlan;
  /** It gets the recall tool from the run, but need not list it among a request's tools. */
  readonly hidesRecallTool?: true;
  /** For `serve`: the command that points it at the proxy's `url` by hand, and what to know before that. */
  readonly byHand?: (url: string, upstream: URL) => { command: string; notes: readonly string[] };
}

/** Keeps the client's requests to the relay away from any HTTP proxy that the user has. */
export function loopbackExempt(env: Variables): Variables {
  const listed = [env.no_proxy, env.NO_PROXY].flatMap((list) => list?.split(/[\s,]+/).filter(Boolean) ?? []);
  const hosts = listed.includes("*") ? "*" : [...new Set([...listed, "127.0.0.1"])].join(",");
  return { NO_PROXY: hosts, no_proxy: hosts };
}
