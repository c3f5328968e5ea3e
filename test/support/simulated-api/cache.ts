// The prefix cache. Entries exist only where a breakpoint wrote one, and are keyed by all that precedes them.
import { createHash } from "node:crypto";
import { fingerprint, type Prompt } from "./prompt.ts";
import { isThinking } from "./request.ts";
import type { CountedPart } from "./tokens.ts";

const lifetimeMs = { "5m": 5 * 60_000, "1h": 60 * 60_000 };
const lookBackPositions = 20;
const defaultEffort = "high";

interface Entry {
  /** The top-level effort it was written under. Not in the key, as one way of changing effort keeps it. */
  effort: string;
  ttlMs: number;
  usedAtMs: number;
}

/** A prompt up to the end of one part. */
interface Prefix {
  key: string;
  tokens: number;
  position: number;
  effort: string;
  /** Set at a breakpoint. */
  ttlMs: number | undefined;
}

export interface CacheUse {
  readTokens: number;
  write5mTokens: number;
  write1hTokens: number;
  plainTokens: number;
  /** Writes and refreshes entries. Call it when the response starts: until then, other requests miss. */
  commit(): void;
}

export class PromptCache {
  readonly #entries = new Map<string, Entry[]>();

  readonly #effortEntriesKeepCache: boolean;

  constructor(effortEntriesKeepCache = true) {
    this.#effortEntriesKeepCache = effortEntriesKeepCache;
  }

  use(prompt: Prompt, parts: CountedPart[], nowMs: number): CacheUse {
    const prefixes = prefixesOf(prompt, parts);
    const breakpoints = prefixes.filter(
      ({ ttlMs, tokens }) => ttlMs !== undefined && tokens >= prompt.model.minCacheTokens,
    );
    const anyEffort = this.#effortEntriesKeepCache && effortIsSetByEntry(prompt);
    const live = ({ key }: Prefix) =>
      this.#entries.get(key)?.filter((entry) => nowMs - entry.usedAtMs < entry.ttlMs) ?? [];
    const entryAt = (prefix: Prefix) =>
      live(prefix).find((entry) => anyEffort || entry.effort === prefix.effort);

    const hit = prefixes.findLast(
      (prefix) => breakpoints.some((breakpoint) => reaches(breakpoint, prefix)) && entryAt(prefix),
    );
    const hitEntry = hit && entryAt(hit);
    const readTokens = hit?.tokens ?? 0;
    const through1h = Math.max(
      readTokens,
      breakpoints.findLast(({ ttlMs }) => ttlMs === lifetimeMs["1h"])?.tokens ?? 0,
    );
    const throughLast = Math.max(through1h, breakpoints.at(-1)?.tokens ?? 0);

    const commit = () => {
      // Assumed: of the shorter entries, only those that still carry a marker are refreshed.
      if (hitEntry) hitEntry.usedAtMs = Math.max(hitEntry.usedAtMs, nowMs);
      for (const breakpoint of breakpoints) {
        // Assumed: a stretch that was billed as a read cannot gain a longer life than the hit had.
        const paidForMs = hitEntry && breakpoint.tokens <= readTokens ? hitEntry.ttlMs : Infinity;
        const existing = entryAt(breakpoint);
        const entry = {
          effort: breakpoint.effort,
          ttlMs: Math.max(existing?.ttlMs ?? 0, Math.min(breakpoint.ttlMs ?? 0, paidForMs)),
          usedAtMs: Math.max(existing?.usedAtMs ?? 0, nowMs),
        };
        if (existing) Object.assign(existing, entry, { effort: existing.effort });
        else this.#entries.set(breakpoint.key, [...live(breakpoint), entry]);
      }
    };
    return {
      readTokens,
      write1hTokens: through1h - readTokens,
      write5mTokens: throughLast - through1h,
      plainTokens: (prefixes.at(-1)?.tokens ?? 0) - throughLast,
      commit,
    };
  }
}

function reaches(breakpoint: Prefix, prefix: Prefix): boolean {
  return prefix.tokens <= breakpoint.tokens && breakpoint.position - prefix.position < lookBackPositions;
}

/** The part that top-level `cache_control` marks. */
export function lastCacheable<P extends Prompt["parts"][number]>(parts: P[]): P | undefined {
  return parts.findLast((part) => !isThinking(part.block) && !part.message?.clear_at);
}

function prefixesOf(prompt: Prompt, parts: CountedPart[]): Prefix[] {
  const { body } = prompt;
  const settings = settingsByTier(prompt);
  const automatic = body.cache_control ? lastCacheable(parts) : undefined;
  const effortBefore = effortEntriesByNextMessage(prompt);
  const hash = createHash("sha256").update(prompt.model.id);
  let tokens = 0;
  let position = 0;

  return parts.map((part, i) => {
    const previous = parts[i - 1];
    if (part.tier !== previous?.tier) hash.update(settings[part.tier]);
    if (part.message && part.message !== previous?.message) hash.update(effortBefore.get(part.message) ?? "");
    hash.update(fingerprint(part, "exact"));
    tokens += part.tokens;
    const { type } = part.block;
    const continuesRun = (type === "tool_use" || type === "tool_result") && type === previous?.block.type;
    if (!continuesRun) position++;
    const ttl = part.markers[0] ?? (part === automatic ? (body.cache_control?.ttl ?? "5m") : undefined);
    const effort = part.tier === "messages" ? (body.output_config?.effort ?? defaultEffort) : "";
    return { key: hash.copy().digest("base64"), tokens, position, effort, ttlMs: ttl && lifetimeMs[ttl] };
  });
}

/** The parameters whose change loses a tier and all after it. */
function settingsByTier({ body, parts }: Prompt): Record<CountedPart["tier"], string> {
  const system = [body.speed ?? "standard", parts.some((part) => part.block.citations?.enabled)];
  const messages = [
    body.tool_choice?.type ?? "auto",
    body.tool_choice?.name,
    // Assumed: `display` and `block_binding` do not change what the model reads.
    body.thinking?.type,
    body.thinking?.budget_tokens,
    body.output_config?.format,
    body.output_config?.task_budget,
  ];
  return { tools: "", system: JSON.stringify(system), messages: JSON.stringify([system, messages]) };
}

/** An effort entry can have no blocks, so it joins the key at the next message that has some. */
function effortEntriesByNextMessage({ body }: Prompt): Map<object, string> {
  const efforts = new Map<object, string>();
  let pending = "";
  for (const message of body.messages) {
    pending += message.output_config?.effort ?? "";
    if (message.content.length === 0) continue;
    efforts.set(message, pending);
    pending = "";
  }
  return efforts;
}

/** Assumed: a top-level effort that only repeats the latest system entry's, as Claude Code's does, costs nothing. */
function effortIsSetByEntry({ body }: Prompt): boolean {
  const latest = body.messages.findLast((message) => message.output_config?.effort)?.output_config?.effort;
  return latest !== undefined && latest === (body.output_config?.effort ?? defaultEffort);
}
