// What the plugin knows of one agent, which is the main conversation or a subagent, and what the policy is told of it.
import { getOrInsert, sumBy } from "../../base/lists.ts";
import { asCount, asString, type JsonObject } from "../../base/json.ts";
import { toolAdvice } from "../../clients/setup/plugin-setup.ts";
import { cacheState, followsTtl, TTL_MS, type CacheState } from "../../core/billing/cache.ts";
import { findListPrices, type Model } from "../../core/billing/models.ts";
import { readUsage, windowTokens, type Ttl } from "../../core/billing/usage.ts";
import { TYPICAL_REQUEST } from "../../core/cut/cost.ts";
import type { Situation } from "../../core/cut/policy.ts";
import type { ApiMessage, Host, ListedRow, SessionStart } from "./host.ts";
import { loadSettings, type PluginSettings } from "./settings.ts";
import { state } from "./state.ts";
import { buildView, type WindowView } from "./view.ts";

export class Agent {
  /** Undefined for the main conversation. */
  agentId?: string;
  /** The size of the last request. Unknown from a cut until the next response. */
  promptTokens?: number;
  /** The size of the first request, if the plugin saw it. */
  firstPromptTokens?: number;
  /** The size of the system prompt and tools, once the transcript has been asked. */
  prefixTokens?: number;
  model?: string;
  lastUsedAt = NaN;
  /** When lagan last refreshed its cache. The client does not count that as a use. */
  refreshedAt = NaN;
  ttl: Ttl = "5m";
  requestsSinceCut = Infinity;
  /** How much the window has changed since it was last read, with a little added for each request. */
  unseenTokens = Infinity;
  /** The last cut was inside a turn, and no request has been answered since. */
  wasCutMidTurn = false;
  /** The files that the model had read before a cut, which the client then forgot. */
  readonly forgottenFiles = new Set<string>();
}

/** With no id, the main conversation. An agent that has not been seen yet is added. */
export function findAgent(agentId?: string): Agent {
  return getOrInsert(state.agents, agentId, () => Object.assign(new Agent(), { agentId }));
}

/** After a resume the client knows nothing of the cache, so its state is worked out from what this event says. */
export async function noteResume($: Host, start: SessionStart): Promise<void> {
  const model = (await loadSettings($)).models(start.model ?? (await $.session.model()));
  const tokens = start.context_tokens;
  const idleMs = (start.seconds_since_last_response ?? NaN) * 1000;
  // The event does not name the cache's lifetime, but the price that it gives for a rewrite shows it.
  const prices = findListPrices(model, tokens ?? 0);
  const perMillion = ((start.estimated_cache_write_usd ?? NaN) * 1e6) / (tokens ?? NaN);
  const isPricedAsHour = prices !== undefined && perMillion > (prices.write5m + prices.write1h) / 2;
  const isExpired = start.prompt_cache_likely_expired === true && followsTtl(model);
  const agent = findAgent();
  agent.promptTokens = tokens;
  agent.ttl = isPricedAsHour || (!isExpired && idleMs > TTL_MS["5m"]) ? "1h" : "5m";
  agent.lastUsedAt = isExpired ? NaN : Date.now() - (idleMs || 0);
}

/** `raw` is the response's usage, or null if the request failed. */
export function noteResponse(agent: Agent, startedAt: number, raw: JsonObject | null): void {
  const usage = readUsage(raw);
  if (!usage || !raw) return;
  const tokens = windowTokens(usage);
  if (agent.promptTokens === undefined && agent.requestsSinceCut === Infinity)
    agent.firstPromptTokens = tokens;
  agent.unseenTokens += Math.abs(tokens - (agent.promptTokens ?? 0)) + TYPICAL_REQUEST.outputTokens;
  agent.promptTokens = tokens;
  agent.model = asString(raw.model);
  agent.lastUsedAt = startedAt;
  agent.requestsSinceCut++;
  const written1h = asCount(raw.ephemeral_1h_input_tokens);
  const written5m = asCount(raw.ephemeral_5m_input_tokens);
  if (written1h + written5m > 0) agent.ttl = written1h > written5m ? "1h" : "5m";
}

const ALWAYS_READ_TOKENS = 100_000;
const UNSEEN_SHARE = 1 / 16;

/**
 * Reading a window takes time in step with its size, so inside a turn a large one is read again only once it
 * has grown by a share of that size. A cut that has come due waits those few requests, unless it is free or forced.
 */
export function isWorthReading(agent: Agent, maxContext = Infinity): boolean {
  const { promptTokens = 0, unseenTokens } = agent;
  const hasPassedLimit = promptTokens > maxContext && promptTokens - unseenTokens <= maxContext;
  const isCold = !cacheState(agent.lastUsedAt, agent.ttl, Date.now()).warm;
  return (
    promptTokens < ALWAYS_READ_TOKENS ||
    unseenTokens > promptTokens * UNSEEN_SHARE ||
    hasPassedLimit ||
    isCold
  );
}

/** Gives the model a note, which the client sends with the agent's next request. */
export async function sendNote($: Host, { agentId }: Agent, text: string): Promise<void> {
  const message = { type: "user", content: [{ type: "text", text }] } as const;
  const { deny } = await $.session.append({ ...(agentId && { agentId }), message });
  if (deny) throw new Error(deny);
}

/** The agent's messages as the API gets them. */
export async function readMessages($: Host, { agentId }: Agent): Promise<readonly ApiMessage[]> {
  const messages = await $.session.messages({ as: "api", ...(agentId && { agentId }) });
  if ("deny" in messages) throw new Error(messages.deny);
  return messages;
}

const hasSwitchedModel = (agent: Agent, model: Model, { models }: PluginSettings): boolean =>
  agent.model !== undefined && models(agent.model).id !== model.id;

/** `rows` is the client's own list of the same messages, which it shows only in a compaction. */
export async function readView(
  $: Host,
  agent: Agent,
  settings: PluginSettings,
  rows?: readonly ListedRow[],
): Promise<WindowView> {
  const messages = await readMessages($, agent);
  const model = settings.models(agent.agentId === undefined ? await $.session.model() : (agent.model ?? ""));
  const { firstPromptTokens, prefixTokens } = agent;
  // Another model's bill says little: it counted differently, and its thinking is not sent to this one.
  const promptTokens = hasSwitchedModel(agent, model, settings) ? undefined : agent.promptTokens;
  return buildView(messages, model, { promptTokens, firstPromptTokens, prefixTokens }, rows);
}

/** The state of the cache for the agent's next request, which goes to `model`. */
export async function readCache(
  $: Host,
  agent: Agent,
  model: Model,
  settings: PluginSettings,
): Promise<CacheState> {
  if (hasSwitchedModel(agent, model, settings)) return cacheState(NaN, agent.ttl, 0);
  const now = await $.clock.now();
  // The client's own figure also counts requests that the plugin does not see, such as a keep-alive. But it is only
  // for the main conversation, and takes every provider's cache to last as long as Anthropic's.
  const known = agent.agentId === undefined && followsTtl(model) && (await $.session.usage()).promptCache;
  if (!known) return cacheState(agent.lastUsedAt, agent.ttl, now, model);
  const remainingMs = known.isWarm ? Math.max(0, (known.expiresAt ?? 0) - now) : 0;
  const refreshed = cacheState(agent.refreshedAt, agent.ttl, now);
  return refreshed.remainingMs > remainingMs
    ? refreshed
    : { warm: known.isWarm, ttl: known.ttl, remainingMs };
}

/** What the policy decides on, with the view that it was made from. */
export async function readSituation(
  $: Host,
  agent: Agent,
  settings: PluginSettings,
  atPrompt: boolean,
  rows?: readonly ListedRow[],
): Promise<Situation & { readonly view: WindowView }> {
  const view = await readView($, agent, settings, rows);
  const { conversation, tokens, prefixTokens } = view;
  const foldedCalls = sumBy(conversation.blocks, ({ facts }) => facts?.log?.calls ?? 0);
  return {
    view,
    requests: (conversation.blocks.at(-1)?.step ?? 0) + foldedCalls,
    conversation,
    atPrompt,
    tokens,
    cache: await readCache($, agent, conversation.model, settings),
    cachedTokens: agent.promptTokens ?? tokens,
    surviving: () => prefixTokens,
    requestsSinceCut: agent.requestsSinceCut,
    advice: toolAdvice(settings.setup.recallCommand),
  };
}
