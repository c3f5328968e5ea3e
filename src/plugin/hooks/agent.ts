// What the plugin knows of one conversation, the main one or a subagent's, and the policy's view of it.
import { TYPICAL_REQUEST } from "../../core/cut/cost.ts";
import { cacheState, TTL_MS, followsTtl, type CacheState } from "../../core/billing/cache.ts";
import type { RecallAdvice } from "../../core/cut/cut.ts";
import { asCount, asString, type JsonObject } from "../../base/json.ts";
import { pricesAt, type Model } from "../../core/billing/models.ts";
import type { Situation } from "../../core/cut/policy.ts";
import { readUsage, windowTokens, type Ttl } from "../../core/billing/usage.ts";
import { toolAdvice } from "../../clients/setup/plugin-setup.ts";
import type { Host, SessionStart } from "./host.ts";
import type { Settings } from "./settings.ts";
import { viewOf, type View } from "./view.ts";

export interface Agent {
  readonly agentId: string | undefined;
  /** The last request's prompt; unknown from a cut until the next response. */
  promptTokens: number | undefined;
  firstPromptTokens: number | undefined;
  /** The system prompt and tools, once the transcript has been asked. */
  prefixTokens: number | undefined;
  model: string | undefined;
  lastUsedAt: number;
  /** When lagan last refreshed its cache, which the client does not count. */
  refreshedAt: number;
  ttl: Ttl;
  requestsSinceCut: number;
  /** What has come since the window was last read: its growth, and a little for each request. */
  unseenTokens: number;
  /** The last cut was inside a turn, and no request has been answered since. */
  cutMidTurn: boolean;
  /** Files that the model knew before a cut. */
  readonly forgottenFiles: Set<string>;
}

export function newAgent(agentId?: string): Agent {
  return {
    agentId,
    promptTokens: undefined,
    firstPromptTokens: undefined,
    prefixTokens: undefined,
    model: undefined,
    lastUsedAt: NaN,
    refreshedAt: NaN,
    ttl: "5m",
    requestsSinceCut: Infinity,
    unseenTokens: Infinity,
    cutMidTurn: false,
    forgottenFiles: new Set(),
  };
}

/** After a resume the client has no cache state of its own, only what it tells this hook. */
export function resumed(start: SessionStart, model: Model): Agent {
  const tokens = start.context_tokens;
  const idleMs = (start.seconds_since_last_response ?? NaN) * 1000;
  const prices = pricesAt(model, tokens ?? 0);
  const perMillion = ((start.estimated_cache_write_usd ?? NaN) * 1e6) / (tokens ?? NaN);
  const pricedAsHour = prices !== undefined && perMillion > (prices.write5m + prices.write1h) / 2;
  const expired = start.prompt_cache_likely_expired === true && followsTtl(model);
  const ttl = pricedAsHour || (!expired && idleMs > TTL_MS["5m"]) ? "1h" : "5m";
  return {
    ...newAgent(),
    promptTokens: tokens,
    ttl,
    lastUsedAt: expired ? NaN : Date.now() - (idleMs || 0),
  };
}

export function noteResponse(agent: Agent, startedAt: number, raw: JsonObject | null): void {
  const usage = readUsage(raw);
  if (!usage || !raw) return;
  if (agent.promptTokens === undefined && agent.requestsSinceCut === Infinity)
    agent.firstPromptTokens = windowTokens(usage);
  agent.unseenTokens +=
    Math.abs(windowTokens(usage) - (agent.promptTokens ?? 0)) + TYPICAL_REQUEST.outputTokens;
  agent.promptTokens = windowTokens(usage);
  agent.model = asString(raw.model);
  agent.lastUsedAt = startedAt;
  agent.requestsSinceCut++;
  if (asCount(raw.ephemeral_1h_input_tokens) + asCount(raw.ephemeral_5m_input_tokens) > 0) {
    agent.ttl = asCount(raw.ephemeral_1h_input_tokens) > asCount(raw.ephemeral_5m_input_tokens) ? "1h" : "5m";
  }
}

const ALWAYS_READ_TOKENS = 100_000;
const UNSEEN_SHARE = 1 / 16;

/**
 * Reading a window takes time in step with its size, so inside a turn a large one is read again only once it
 * has grown by a share of that size. A cut that has come due waits those few requests, unless it is free or forced.
 */
export function isWorthReading(
  { promptTokens = 0, unseenTokens, lastUsedAt, ttl }: Agent,
  maxContext = Infinity,
): boolean {
  return (
    promptTokens < ALWAYS_READ_TOKENS ||
    unseenTokens > promptTokens * UNSEEN_SHARE ||
    (promptTokens > maxContext && promptTokens - unseenTokens <= maxContext) ||
    !cacheState(lastUsedAt, ttl, Date.now()).warm
  );
}

/** The client sends it with the agent's next request. */
export async function sendNote($: Host, { agentId }: Agent, text: string): Promise<void> {
  const message = { type: "user", content: [{ type: "text", text }] } as const;
  const { deny } = await $.session.append({ ...(agentId && { agentId }), message });
  if (deny) throw new Error(deny);
}

export function adviceOf({ setup }: Settings): RecallAdvice {
  return toolAdvice(setup.recallCommand);
}

export async function readView(
  $: Host,
  agent: Agent,
  settings: Settings,
  ownTexts?: ReadonlyMap<unknown, string>,
): Promise<View> {
  const { agentId } = agent;
  const messages = await $.session.messages(agentId === undefined ? { as: "api" } : { as: "api", agentId });
  if ("deny" in messages) throw new Error(messages.deny);
  const model = settings.models(agentId === undefined ? await $.session.model() : (agent.model ?? ""));
  // Another model's bill says little: it counted differently, and its thinking is not sent to this one.
  const switched = agent.model !== undefined && settings.models(agent.model).id !== model.id;
  return viewOf(messages, model, switched ? { ...agent, promptTokens: undefined } : agent, ownTexts);
}

export async function cacheOf(
  $: Host,
  agent: Agent,
  model: Model,
  { models }: Settings,
): Promise<CacheState> {
  if (agent.model !== undefined && models(agent.model).id !== model.id) return cacheState(NaN, agent.ttl, 0);
  const now = await $.clock.now();
  // The client takes every provider's cache to last as long as Anthropic's.
  if (!followsTtl(model)) return cacheState(agent.lastUsedAt, agent.ttl, now, model);
  // The client also counts requests that the plugin does not see, such as a keep-alive.
  const known = agent.agentId === undefined ? (await $.session.usage()).promptCache : undefined;
  if (!known) return cacheState(agent.lastUsedAt, agent.ttl, now);
  const remainingMs = known.isWarm ? Math.max(0, (known.expiresAt ?? 0) - now) : 0;
  const refreshed = cacheState(agent.refreshedAt, agent.ttl, now);
  return refreshed.remainingMs > remainingMs
    ? refreshed
    : { warm: known.isWarm, ttl: known.ttl, remainingMs };
}

export async function situationOf(
  $: Host,
  agent: Agent,
  settings: Settings,
  atPrompt: boolean,
): Promise<Situation> {
  return situationIn($, await readView($, agent, settings), agent, settings, atPrompt);
}

export async function situationIn(
  $: Host,
  view: View,
  agent: Agent,
  settings: Settings,
  atPrompt: boolean,
): Promise<Situation> {
  const { conversation, tokens, prefixTokens } = view;
  const folded = conversation.blocks.reduce((sum, { facts }) => sum + (facts?.log?.calls ?? 0), 0);
  return {
    requests: (conversation.blocks.at(-1)?.step ?? 0) + folded,
    conversation,
    atPrompt,
    tokens,
    cache: await cacheOf($, agent, conversation.model, settings),
    cachedTokens: agent.promptTokens ?? tokens,
    surviving: () => prefixTokens,
    requestsSinceCut: agent.requestsSinceCut,
    advice: adviceOf(settings),
  };
}
