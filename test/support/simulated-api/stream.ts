import type { ResponseMessage } from "./reply.ts";
import type { Block } from "./request.ts";

/** A message as server-sent events, one string each. */
export function eventStream(message: ResponseMessage): string[] {
  const { content, stop_reason, stop_sequence, usage } = message;
  // The closing usage is cumulative, and lacks what only the opening one says.
  const {
    cache_creation: _split,
    service_tier: _tier,
    speed: _speed,
    inference_geo: _geo,
    ...totals
  } = usage;
  const { output_tokens_details: _details, ...opening } = usage;
  const events = [
    {
      type: "message_start",
      message: { ...message, content: [], stop_reason: null, usage: { ...opening, output_tokens: 1 } },
    },
    { type: "ping" },
    ...content.flatMap((block, index) => {
      const [start, deltas] = splitBlock(block);
      return [
        { type: "content_block_start", index, content_block: start },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
        { type: "ping" },
      ];
    }),
    { type: "message_delta", delta: { stop_reason, stop_sequence }, usage: totals },
    { type: "message_stop" },
  ];
  return events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
}

function splitBlock(block: Block): [start: Block, deltas: object[]] {
  if (block.type === "thinking") {
    const deltas = pieces(block.thinking).map((thinking) => ({ type: "thinking_delta", thinking }));
    return [
      { ...block, thinking: "", signature: "" },
      [...deltas, { type: "signature_delta", signature: block.signature }],
    ];
  }
  if (block.type === "tool_use") {
    const deltas = pieces(JSON.stringify(block.input)).map((partial_json) => ({
      type: "input_json_delta",
      partial_json,
    }));
    return [{ ...block, input: {} }, deltas];
  }
  return [{ ...block, text: "" }, pieces(block.text).map((text) => ({ type: "text_delta", text }))];
}

/** Cut by code point, so that no delta ends in half a character. */
function pieces(text = ""): string[] {
  return text.match(/.{1,200}/gsu) ?? [];
}
