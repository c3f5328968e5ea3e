// Turns a request that is about to go out into the `Situation` on which the policy decides.
import { cacheState } from "../../core/billing/cache.ts";
import { sumTokens } from "../../core/conversation/conversation.ts";
import type { RecallAdvice } from "../../core/cut/cut.ts";
import type { Model, ModelTable } from "../../core/billing/models.ts";
import type { Situation } from "../../core/cut/policy.ts";
import { cacheAfter } from "../../core/billing/prefix-cache.ts";
import { nextRequestTokens } from "../../core/conversation/weights.ts";
import { weighed } from "../../recordings/conversation.ts";
import { askedTtl, latestMessages, stepOf, type Request } from "../../wire/request.ts";
import type { AgentState } from "../sessions.ts";
import type { Frontier } from "./markers.ts";

/** Whether the last response called no tools, so that its turn is over and its thinking can go. */
export function startsTurn(request: Request): boolean {
  const latest = latestMessages(request);
  const inRound = latest.some(({ blocks }) =>
    blocks.some(({ kind }) => kind === "call" || kind === "result"),
  );
  return !inRound && latest.some(({ role }) => role === "user");
}

export interface RequestContext {
  readonly agent: AgentState;
  readonly era: string;
  readonly at: number;
  readonly model: Model;
  readonly models: ModelTable;
  readonly advice: RecallAdvice;
  /** Where the last request had lagan's own cache marker, if it had one. */
  readonly marked: Frontier | undefined;
  readonly lastCutStep: number;
  readonly lastAnsweredAt: (session: string) => number | undefined;
}

/** `sent` is the request with its earlier edits made. */
export function situationOf(sent: Request, context: RequestContext): Situation {
  const { agent, at, model, marked } = context;
  const step = stepOf(sent);
  const calls = agent.steps.upTo(context.era, step);
  const { conversation, window } = weighed(sent, calls, model, context.models);
  const tokens = nextRequestTokens(conversation, window);
  const { blocks } = conversation;
  const cache = cacheAfter(calls, window.prefixTokens, model);
  const last = calls.at(-1);
  const ttl = (last && agent.last?.ttl) ?? askedTtl(sent) ?? "5m";
  const atPrompt = startsTurn(sent);
  // If the proxy missed the last request, the cache counts as warm unless the transcript shows otherwise.
  let usedAt = at;
  if (last)
    usedAt = context.models(last.model).id === model.id ? Math.max(last.at, agent.touched?.at ?? 0) : NaN;
  else if (atPrompt && agent.id === undefined) usedAt = context.lastAnsweredAt(agent.sessionId) ?? at;
  const fresh = sumTokens(blocks.filter((block) => block.step === step));
  return {
    conversation,
    atPrompt,
    tokens,
    cache: cacheState(usedAt, ttl, at, model),
    cachedTokens: last ? cache.latestTokens : tokens - fresh,
    surviving: (edited, left = blocks) =>
      Math.max(
        cache.surviving(left, edited, at),
        marked && edited >= marked.step ? window.prefixTokens + marked.tokens : 0,
      ),
    requestsSinceCut: step - context.lastCutStep,
    advice: context.advice,
  };
}
