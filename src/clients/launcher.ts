// What lagan must know of an agent to run it through the proxy. Planning writes nothing.
import type { JsonObject } from "../base/json.ts";
import type { Program } from "../system/programs.ts";

export const LAUNCHER_NAMES = ["claude", "codex", "opencode"] as const;
export type LauncherName = (typeof LAUNCHER_NAMES)[number];

export type Variables = Readonly<Record<string, string | undefined>>;

export interface Invocation {
  readonly args: readonly string[];
  /** Takes the place of the base URL that the agent has. */
  readonly upstream: URL | undefined;
  /** lagan's own folder. */
  readonly home: string;
  /** Lays out the plugin that recalls and never cuts. Undefined if the proxy will leave no pointers. */
  readonly recallPlugin: (() => string) | undefined;
  /** Claude Code settings to lay over the user's. Objects merge, and lists add up. */
  readonly settings?: JsonObject;
}

export interface Launch {
  readonly args: readonly string[];
  /** Laid over lagan's own environment. */
  readonly env: Variables;
  /** A file to remove once the agent has ended. */
  readonly scratchFile?: string | undefined;
}

export interface Plan {
  /** The base URLs that the agent would call without lagan. */
  readonly upstreams: readonly URL[];
  /** What the agent's settings would add to its environment, and the relays need in its place. */
  readonly relayEnv?: Variables;
  /** The agent must be told to use HTTP by an answer to its first WebSocket. */
  readonly declinesWebSockets?: boolean;
  /** For the user, before the agent starts. */
  readonly notes: readonly string[];
  /** Given the base URL that stands in for each upstream, in their order. */
  readonly launch: (baseUrls: readonly string[]) => Launch;
}

export interface Launcher extends Program {
  readonly plan: (invocation: Invocation) => Plan;
}

/** Keeps the agent's calls to the relay away from any HTTP proxy that the user has. */
export function loopbackExempt(env: Variables): Variables {
  const listed = [env.no_proxy, env.NO_PROXY].flatMap((list) => list?.split(/[\s,]+/).filter(Boolean) ?? []);
  const hosts = listed.includes("*") ? "*" : [...new Set([...listed, "127.0.0.1"])].join(",");
  return { NO_PROXY: hosts, no_proxy: hosts };
}
