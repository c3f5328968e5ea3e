// One request that is being optimised, and the `Situation` that the policy is told of it.
import { cacheState } from "../../core/billing/cache.ts";
import type { Meter } from "../../core/billing/meter.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { cacheAfter } from "../../core/billing/prefix-cache.ts";
import { sumTokens } from "../../core/conversation/conversation.ts";
import { nextRequestTokens } from "../../core/conversation/weights.ts";
import type { Situation } from "../../core/cut/policy.ts";
import { nameEra, weighRequest } from "../../recordings/conversation.ts";
import { askedTtl, latestMessages, countResponses, toolName, type WireRequest } from "../../wire/request.ts";
import type { Notices } from "../notices.ts";
import type { IdentifiedRequest } from "../observe/observed.ts";
import type { Optimising } from "../settings.ts";
import type { RequestEdits } from "./editing.ts";
import type { StoredContent } from "./stored-content.ts";
import type { StoredEdits } from "./stored-edits.ts";

/** What all the requests of one proxy share. */
export interface Optimiser extends Optimising {
  readonly home: string;
  readonly models: ModelTable;
  readonly notices: Notices;
  readonly stored: StoredEdits;
  readonly content: StoredContent;
  /** The API has refused a cut inside a turn, so no other is tried. */
  refusedMidTurn?: true;
  meter?: { readonly at: number; readonly value: Meter };
}

/** A request that holds its whole conversation, and so can be edited. */
export type Outgoing = IdentifiedRequest & { readonly request: WireRequest };

export interface RequestJob extends Outgoing {
  readonly optimiser: Optimiser;
  readonly editing: RequestEdits;
  /** Tells the user of an edit. */
  readonly tell: (text: string) => void;
  /** Its newest results are kept out of the cache, to become pointers in the next request. */
  isDeferred?: true;
  isCutMidTurn?: boolean;
}

export const toolNames = ({ fields }: WireRequest): string[] => fields.get("tools")?.map(toolName) ?? [];

/** Whether the last response called no tools, so that its turn is over and its thinking can go. */
export function startsTurn(request: WireRequest): boolean {
  const latest = latestMessages(request);
  const isInRound = latest.some(({ blocks }) =>
    blocks.some(({ kind }) => kind === "call" || kind === "result"),
  );
  return !isInRound && latest.some(({ role }) => role === "user");
}

/** Describes the request with the edits that it has so far. */
export function readSituation({ request, agent, at, model, editing, optimiser }: RequestJob): Situation {
  const { models } = optimiser;
  const { marked } = agent;
  const sent = editing.edited;
  const step = countResponses(sent);
  const calls = agent.steps.upTo(nameEra(request), step);
  const { conversation, window } = weighRequest(sent, calls, model, models);
  const tokens = nextRequestTokens(conversation, window);
  const cache = cacheAfter(calls, window.prefixTokens, model);
  const last = calls.at(-1);
  const atPrompt = startsTurn(sent);
  // If the proxy missed the last request, the cache counts as warm unless the transcript shows otherwise.
  let usedAt = at;
  if (last) usedAt = models(last.model).id === model.id ? Math.max(last.at, agent.touched?.at ?? 0) : NaN;
  else if (atPrompt && agent.id === undefined) usedAt = optimiser.lastAnsweredAt(agent.sessionId) ?? at;
  const lastCut = editing.lineage.findLast(
    ({ edits, folded, logs, reason }) => (edits.length > 0 || folded || logs) && reason !== "filter",
  );
  const newTokens = sumTokens(conversation.blocks.filter((block) => block.step === step));
  return {
    conversation,
    atPrompt,
    tokens,
    cache: cacheState(usedAt, (last && agent.last?.ttl) ?? askedTtl(sent) ?? "5m", at, model),
    cachedTokens: last ? cache.latestTokens : tokens - newTokens,
    // lagan's own marker keeps what lies before it cached through a cut that comes after it.
    surviving: (edited, left = conversation.blocks) =>
      Math.max(
        cache.surviving(left, edited, at),
        marked && edited >= marked.step ? window.prefixTokens + marked.tokens : 0,
      ),
    requestsSinceCut: step - (lastCut?.step ?? -Infinity),
    advice: optimiser.chooseAdvice(toolNames(sent)),
  };
}
