// A translated session's pieces as the core's blocks.
import { valueAt } from "../../base/json.ts";
import type { Model, ModelTable } from "../../core/billing/models.ts";
import { readExtras, readTierTerms, type Call } from "../../core/billing/usage.ts";
import { readContent, type OpenCalls } from "../../core/conversation/content.ts";
import { type Block, type Conversation, type Unweighed } from "../../core/conversation/conversation.ts";
import { toBilledCall, resolveWireModel } from "../../recordings/conversation.ts";
import type { MessagePiece, ApiRequest, PieceEra } from "./session.ts";

/** The API that a client reaches the model through, which its files do not say. */
const wireFormat = (model: string): "messages" | "chat" => (/claude/i.test(model) ? "messages" : "chat");

/** The same models, each with its provider's kind of cache: any model but Claude has one that needs no markers. */
export const withCaches =
  (models: ModelTable): ModelTable =>
  (id) =>
    resolveWireModel(wireFormat(id), id, models);

export function toCall(request: ApiRequest, models: ModelTable): Call {
  const { id, model, startedAt: at, usage, thinkingTokens, tier } = request;
  const extras = { ...readExtras(undefined, model), terms: readTierTerms(tier) };
  return toBilledCall(
    { id, model, at, thinkingTokens, extras, passes: [usage], format: wireFormat(model) },
    models,
  )!;
}

/** An era's blocks and billed requests, before their tokens are counted. A block's `source` is its piece's index. */
export function readBlocks({ pieces, kept }: PieceEra, model: string, models: ModelTable): Unweighed {
  const open: OpenCalls = new Map();
  const calls: (Call | undefined)[] = [];
  const steps: number[] = [];
  const blocks = pieces.flatMap(({ part, role, response, put, folder }, source) => {
    if (response && response !== pieces[source - 1]?.response)
      calls.push(source >= kept && response.request ? toCall(response.request, models) : undefined);
    steps.push(calls.length);
    const own = readContent([part], { source, path: [] }, () => role, open, folder);
    // A cut cannot take what it cannot write back.
    if (!put && !response) for (const block of own) block.hold = "always";
    // After a switch of provider, the user may switch back, and the first provider's rule then holds again.
    const isForeign = part.type === "thinking" && wireFormat(response?.model || model) !== wireFormat(model);
    if (!isForeign) return own;
    const { reasoning } = withCaches(models)(response!.model);
    return own.map((block) => ({ ...block, facts: { reasoning } }));
  });
  return { blocks, calls, model: withCaches(models)(model), stepOf: (source) => steps[source]! };
}

/** The JSON value that a block stands for. */
export const blockValue = (pieces: readonly MessagePiece[], { source, path }: Block): unknown =>
  valueAt([pieces[source]!.part], path);

/** Whether a live cut must take the later thinking with it. Where it need not, a cut inside a turn is safe. */
export const dropsThinking = ({ reasoning }: Model): boolean => reasoning === "bound";

/** The conversation that a live cut is planned on: thinking that need not go stays, unless its response is folded. */
export function cuttable(conversation: Conversation): Conversation {
  const { model } = conversation;
  return dropsThinking(model) ? conversation : { ...conversation, model: { ...model, reasoning: "paired" } };
}

/** The usual size of these clients' system prompt and tools, for when no request's bill shows it. */
export const USUAL_PREFIX_TOKENS = 6000;
