// The experiments' tap on the relay: prices each request, and refuses any that the budget cannot cover.
//
// Only the wire shows what was sent, and only there can a request be stopped before it is paid for.
import { randomUUID } from "node:crypto";
import { sumBy } from "../base/lists.ts";
import { TTL_MS, writePrice } from "../core/billing/cache.ts";
import { chargeKey, splitIntoCharges, type Charge } from "../core/billing/charge.ts";
import { isGenericId } from "../core/billing/reply-ids.ts";
import { findListPrices, type Model, type ModelTable } from "../core/billing/models.ts";
import { listUsd } from "../core/billing/pricing.ts";
import { outputTokens, windowTokens } from "../core/billing/usage.ts";
import {
  type Incoming,
  type ExchangeOutcome,
  type TappedRequest,
  type Tap,
  UNTOUCHED,
} from "../proxy/tap.ts";
import { estimatedPrefix } from "../recordings/conversation.ts";
import { divergence } from "../wire/divergence.ts";
import type { ProviderReply } from "../wire/reply.ts";
import { askedTtl, readRequest, type WireRequest } from "../wire/request.ts";
import type { ModelRoute } from "../wire/route.ts";
import { classifyRequest, requestedModel, identifySender, type RequestKind } from "../wire/sender.ts";
import type { SpendingLimit } from "./budget.ts";
import { isStep } from "../recordings/recorded-call.ts";

export interface PendingRequest {
  readonly kind: RequestKind;
  readonly platform: ModelRoute["platform"];
  readonly clientVersion: string;
  readonly model: Model;
  readonly at: number;
  /** As the client sent it. Undefined if it cannot be parsed. */
  readonly request: WireRequest | undefined;
  readonly body: Buffer;
}

/** One request that reached the API, billed or not. */
export interface BilledRequest extends PendingRequest {
  /** Zero if the API never answered. */
  readonly status: number;
  readonly reply: ProviderReply;
  readonly charges: readonly Charge[];
  /** Its billed usage at list prices. */
  readonly usd: number;
}

export type BodyEdit = Pick<TappedRequest, "body" | "refused">;

export interface BudgetTapOptions {
  readonly models: ModelTable;
  readonly budget: SpendingLimit;
  /** Told of each request before the budget is asked. Must not throw. */
  readonly onPending?: (pending: PendingRequest) => void;
  /** Must not throw. Its argument holds the whole body, so keep only what is needed. */
  readonly onBilled: (call: BilledRequest) => void;
  /** Must not throw. */
  readonly edit?: (pending: PendingRequest) => BodyEdit | undefined;
}

/** The shortest reply that an estimate assumes. */
const LEAST_OUTPUT_TOKENS = 200;
const BYTES_PER_TOKEN = 3;

/** The latest request of an agent's conversation that the API answered. */
interface LastAnswered {
  readonly request: WireRequest;
  readonly at: number;
  readonly model: Model;
  readonly promptTokens: number;
  readonly outputTokens: number;
}

export function estimatedTokens(request: WireRequest, model: Model): number {
  const units = sumBy(request.messages, ({ blocks }) => sumBy(blocks, (block) => block.units));
  return estimatedPrefix(request, model) + Math.round(units * model.tokenScale);
}

/** Takes the cache to be cold, unless the request only adds to the one before it. */
function estimateUsd({ request, body, model, at }: PendingRequest, last?: LastAnswered): number | undefined {
  const ttl = (request && askedTtl(request)) ?? "5m";
  const tokens = request ? estimatedTokens(request, model) : body.length / BYTES_PER_TOKEN;
  const warm =
    request && last?.model === model && at - last.at < TTL_MS[ttl] && !divergence(last.request, request);
  const read = warm ? last.promptTokens : 0;
  const written = warm ? Math.max(last.outputTokens, tokens - estimatedTokens(last.request, model)) : tokens;
  const output = Math.max(LEAST_OUTPUT_TOKENS, last?.outputTokens ?? 0);
  const prices = findListPrices(model, read + written, at);
  return prices && (read * prices.read + written * writePrice(prices, ttl) + output * prices.output) / 1e6;
}

export const unpricedMessage = (model: string): string =>
  `${model || "the model"} has no known price, so --max-usd cannot be kept. Add its prices to config.json.`;

export function budgetTap({ models, budget, onPending, onBilled, edit }: BudgetTapOptions): Tap {
  const lastByAgent = new Map<string, LastAnswered>();

  function priceReply(
    pending: PendingRequest,
    { reply }: ExchangeOutcome,
  ): Pick<BilledRequest, "charges" | "usd"> {
    const { usage, extras, finished, model = pending.model.id } = reply;
    const billed = { at: pending.at, model, agent: pending.kind, secondHand: true, miss: undefined };
    const key = chargeKey(reply.id && !isGenericId(reply.id) ? reply.id : randomUUID());
    const charges = usage ? splitIntoCharges(key, { ...billed, passes: usage.passes, extras, finished }) : [];
    let usd = 0;
    for (const charge of charges) {
      const cost = listUsd(charge, models);
      if (cost === undefined) budget.halt(`Stopped: ${unpricedMessage(charge.model)}`);
      else usd += cost;
    }
    return { charges, usd };
  }

  function open({ route, headers, body, at }: Incoming): TappedRequest {
    if (route.counts) return UNTOUCHED;
    const { session, agent, version: clientVersion } = identifySender(headers);
    const agentKey = `${session} ${agent}`;
    const last = lastByAgent.get(agentKey);
    const request = readRequest(body, route.format, last?.request);
    const model = models(requestedModel(route, request));
    const kind = classifyRequest(route, headers, request);
    const pending = { kind, platform: route.platform, clientVersion, model, at, request, body };
    onPending?.(pending);
    const estimate = estimateUsd(pending, last);
    if (estimate === undefined) budget.halt(`Stopped: ${unpricedMessage(model.id)}`);
    const settle = budget.hold(estimate ?? 0);
    if (!settle) return { ...UNTOUCHED, refusal: budget.stop };
    const edited = edit?.(pending) ?? UNTOUCHED;
    return {
      get body() {
        return edited.body;
      },
      refused: (message) => edited.refused(message),
      close(outcome) {
        const { status, reply } = outcome;
        const bill = priceReply(pending, outcome);
        settle(bill.usd);
        if (request && reply.usage && isStep(pending)) {
          const tokens = { promptTokens: windowTokens(reply.usage), outputTokens: outputTokens(reply.usage) };
          lastByAgent.set(agentKey, { request, at, model, ...tokens });
        }
        onBilled({ ...pending, status, reply, ...bill });
      },
    };
  }

  return { edits: true, open };
}
