// Turns a scripted reply into the message that the API would send.
import type { CacheUse } from "./cache.ts";
import type { Usage } from "./prices.ts";
import { thinkingIsOn, type Prompt } from "./prompt.ts";
import type { Block } from "./request.ts";
import { digest, issueCallId, sign, uniqueId } from "./signature.ts";
import { bindingBeta, type ThinkingReview, type Transformation } from "./thinking.ts";
import { blockTokens, textTokens } from "./tokens.ts";

export interface Reply {
  /** Left out when the request has thinking off. Sent as empty text when its display is "omitted". */
  thinking?: string;
  /** What the thinking is billed as, now and whenever it is read again. Default: by its length. */
  thinkingTokens?: number;
  /** Default: a short text, unless there are tool calls. */
  text?: string;
  tools?: { name: string; input: Record<string, unknown> }[];
  /** Sent instead of a message. It costs nothing and leaves the cache as it was. */
  error?: { status: number; type: string; message: string };
  /** Extra response headers, such as `retry-after`. */
  headers?: Record<string, string>;
}

export interface ResponseMessage {
  id: string;
  type: "message";
  role: "assistant";
  model: string;
  content: Block[];
  stop_reason: "end_turn" | "tool_use" | "max_tokens";
  stop_sequence: null;
  usage: Usage;
  input_transformations?: Transformation[];
}

export function composeMessage(
  reply: Reply,
  prompt: Prompt,
  review: ThinkingReview,
  cacheUse: CacheUse,
): ResponseMessage {
  const { body, model } = prompt;
  const warmsOnly = body.max_tokens === 0;
  const thinking = warmsOnly ? undefined : think(reply, prompt, review);
  const spoken = warmsOnly ? [] : speak(reply, model.id, thinking !== undefined);
  const thinkingTokens = thinking?.tokens ?? 0;
  return {
    id: `msg_${uniqueId()}`,
    type: "message",
    role: "assistant",
    model: body.model,
    content: thinking ? [thinking.block, ...spoken] : spoken,
    stop_reason: warmsOnly ? "max_tokens" : reply.tools?.length ? "tool_use" : "end_turn",
    stop_sequence: null,
    usage: {
      input_tokens: cacheUse.plainTokens,
      cache_creation_input_tokens: cacheUse.write5mTokens + cacheUse.write1hTokens,
      cache_read_input_tokens: cacheUse.readTokens,
      cache_creation: {
        ephemeral_5m_input_tokens: cacheUse.write5mTokens,
        ephemeral_1h_input_tokens: cacheUse.write1hTokens,
      },
      output_tokens: spoken.reduce((sum, block) => sum + blockTokens(block, model), thinkingTokens),
      output_tokens_details: { thinking_tokens: thinkingTokens },
      service_tier: "standard",
      speed: body.speed ?? "standard",
      inference_geo: body.inference_geo ?? "global",
    },
    ...(prompt.betas.has(bindingBeta) && { input_transformations: review.transformations }),
  };
}

function think(
  reply: Reply,
  prompt: Prompt,
  review: ThinkingReview,
): { block: Block; tokens: number } | undefined {
  if (!thinkingIsOn(prompt) || (reply.thinking ?? reply.thinkingTokens) === undefined) return undefined;
  const text = reply.thinking ?? "";
  const tokens = reply.thinkingTokens ?? textTokens(text, prompt.model);
  const shown = prompt.body.thinking?.display === "omitted" ? "" : text;
  const signature = sign({
    id: uniqueId(),
    model: prompt.model.id,
    tokens,
    textDigest: digest(shown),
    ...review.binding,
  });
  return { block: { type: "thinking", thinking: shown, signature }, tokens };
}

function speak({ text, tools = [] }: Reply, modelId: string, afterThinking: boolean): Block[] {
  const said = text ?? (tools.length > 0 ? "" : "Done.");
  const calls = tools.map(({ name, input }) => ({
    type: "tool_use",
    id: issueCallId(modelId, afterThinking),
    name,
    input,
  }));
  return said === "" ? calls : [{ type: "text", text: said }, ...calls];
}
