// A request and the calls that led to it, as a weighed Conversation.
import { sumBy } from "../base/lists.ts";
import { cachesForFree, followsTtl } from "../core/billing/cache.ts";
import { LIKE_OPENAI, type Model, type ModelTable } from "../core/billing/models.ts";
import { type Call, STANDARD_TERMS, type Usage } from "../core/billing/usage.ts";
import { sumTokens, type Unweighed } from "../core/conversation/conversation.ts";
import { billedPrefix, type Weighed, weighWindow } from "../core/conversation/weights.ts";
import { shortHash } from "../wire/canonical.ts";
import { loadedTools, type WireRequest, systemBlocks } from "../wire/request.ts";
import type { Format } from "../wire/route.ts";
import type { RecordedCall } from "./recorded-call.ts";

/** Only the Messages API has cache markers, so a model that is reached through another API is taken to need none. */
export function resolveWireModel(format: Format, id: string, models: ModelTable): Model {
  const model = models(id);
  return format === "messages" || !followsTtl(model) ? model : { ...model, ...LIKE_OPENAI };
}

/** Undefined if nothing was billed. A cache with no write fee keeps all plain input, which counts as written here. */
export function toBilledCall(
  recorded: Pick<
    RecordedCall,
    "id" | "at" | "format" | "model" | "served" | "passes" | "thinkingTokens" | "extras"
  >,
  models: ModelTable,
): Call | undefined {
  const { passes, format, at, thinkingTokens, extras, id = "" } = recorded;
  if (!passes) return undefined;
  const model = recorded.served ?? recorded.model;
  const free = cachesForFree(resolveWireModel(format, model, models));
  const kept = (pass: Usage): Usage => ({ ...pass, input: 0, write5m: pass.write5m + pass.input });
  return {
    id,
    model,
    at,
    thinkingTokens,
    terms: extras?.terms ?? STANDARD_TERMS,
    passes: free ? passes.map(kept) : passes,
  };
}

/** Names the stretch between two compactions, by the first thing that the user said in it. */
export function nameEra({ messages }: WireRequest): string {
  return shortHash(...(messages.find(({ role }) => role === "user")?.hashes ?? [])).slice(0, 8);
}

/** The calls on a conversation's present branch; index 0 is step 1. */
export class Steps {
  #era: string | undefined;
  #calls: (Call | undefined)[] = [];

  note({ era, step }: RecordedCall, call: Call): void {
    if (step === undefined) return;
    if (era !== this.#era) {
      this.#era = era;
      this.#calls = [];
    }
    this.#calls.length = step;
    this.#calls[step - 1] = call;
  }

  upTo(era: string | undefined, step: number): (Call | undefined)[] {
    return Array.from({ length: step }, (_, i) => (era === this.#era ? this.#calls[i] : undefined));
  }
}

export function toUnweighed(
  { messages }: WireRequest,
  calls: readonly (Call | undefined)[],
  model: Model,
): Unweighed {
  const blocks = [];
  for (const message of messages) for (const block of message.blocks) blocks.push(block);
  return { blocks, calls, model, stepOf: (source) => messages[source]!.step };
}

export function estimatedPrefix(request: WireRequest, model: Model): number {
  const units = sumBy([...systemBlocks(request), ...loadedTools(request)], (field) => field.units);
  return Math.round(units * model.tokenScale);
}

/** `calls` has the bill of each step, where that is known. */
export function weighRequest(
  request: WireRequest,
  calls: readonly (Call | undefined)[],
  model: Model,
  models: ModelTable,
): Weighed {
  const findModel = (id: string): Model => (models(id).id === model.id ? model : models(id));
  const { conversation, window } = weighWindow(toUnweighed(request, calls, model), findModel, (found) => {
    // Only the first request shows the prefix: a later one may have carried what has since been cut.
    const prefixTokens = calls[0] && billedPrefix(found) ? undefined : estimatedPrefix(request, model);
    return { prefixTokens, totalTokens: (prefixTokens ?? 0) + sumTokens(found.blocks) };
  });
  return { conversation, window };
}
