// A session as a request body in each format that the proxy edits, and such a body as the judge reads it.
import { expect } from "vitest";
import type { Format } from "../../../src/wire/route.ts";
import type { Block } from "../../support/simulated-api/index.ts";
import { blocksOf, isThinking } from "../../support/simulated-api/request.ts";
import { chatRefusal, responsesRefusal } from "../../support/openai-refusals.ts";
import { MODEL, textBlock, type Sent } from "./entries.ts";

type Item = Record<string, any>;

export interface WireFormat {
  readonly format: Format;
  readonly model: string;
  bodyOf(messages: readonly Sent[]): Item;
  /** Also checks what only this format demands. `original` is what the client sent. */
  messagesIn(body: Item, original: readonly Sent[]): Sent[];
}

const ofType = (content: readonly Block[], type: string) => content.filter((block) => block.type === type);
const urlOf = ({ source }: Block) => `data:${source!.media_type};base64,${source!.data}`;

function blockOf({ text, image_url: given }: Item): Block {
  if (text !== undefined) return textBlock(text);
  const [, media_type, data] = /^data:(.*?);base64,(.*)/.exec(given.url ?? given)!;
  return { type: "image", source: { type: "base64", media_type, data } } as Block;
}

/** Neither format marks a failed call, so that is taken from the original. */
function resultOf(id: string, content: string | Item[], original: readonly Sent[]): Block {
  const own = original.flatMap((message) => message.content).find(({ tool_use_id }) => tool_use_id === id);
  return { ...own!, content: typeof content === "string" ? content : content.map(blockOf) };
}

/** The judge knows Anthropic's order, in which a system message follows all that the user's side has to say. */
function merged(messages: readonly Sent[]): Sent[] {
  const whole: Sent[] = [];
  for (const { role, content } of messages) {
    const last = role === "user" ? whole.findLast((each) => each.role !== "system") : whole.at(-1);
    if (last?.role === role && role !== "system") last.content.push(...blocksOf(content));
    else whole.push({ role, content });
  }
  return whole;
}

/** Results first, then the rest as one message. OpenAI takes no response that is only reasoning. */
function itemsOf(
  messages: readonly Sent[],
  as: Record<"response" | "other", (message: Sent, n: number) => Item[]> & { result(block: Block): Item },
): Item[] {
  return messages.flatMap(({ role, content }, n) => {
    if (role === "assistant") return content.every(isThinking) ? [] : as.response({ role, content }, n);
    const rest = content.filter(({ type }) => type !== "tool_result");
    const results = ofType(content, "tool_result").map((block) => as.result(block));
    return [...results, ...(rest.length > 0 ? as.other({ role, content: rest }, n) : [])];
  });
}

const inputPart = (block: Block) =>
  block.type === "text"
    ? { type: "input_text", text: block.text }
    : { type: "input_image", image_url: urlOf(block) };
const chatPart = (block: Block) =>
  block.type === "text" ? block : { type: "image_url", image_url: { url: urlOf(block) } };
const outputOf = ({ content }: Block, partOf: (block: Block) => Item) =>
  typeof content === "string" ? content : blocksOf(content).map(partOf);

const responses: WireFormat = {
  format: "responses",
  model: "gpt-5.5",
  bodyOf: (messages) => ({
    store: false,
    input: itemsOf(messages, {
      response: ({ content }, n) =>
        content.map((block, i) => {
          const id = `${n}_${i}`;
          if (isThinking(block))
            return { type: "reasoning", id: `rs_${id}`, summary: [], encrypted_content: id };
          if (block.type === "text")
            return {
              id: `msg_${id}`,
              role: "assistant",
              content: [{ type: "output_text", text: block.text }],
            };
          const call = { call_id: block.id, name: block.name, arguments: JSON.stringify(block.input) };
          return { type: "function_call", id: `fc_${id}`, ...call };
        }),
      result: (block) => ({
        type: "function_call_output",
        call_id: block.tool_use_id,
        output: outputOf(block, inputPart),
      }),
      other: ({ role, content }) => [
        { role: role === "system" ? "developer" : role, content: content.map(inputPart) },
      ],
    }),
  }),
  messagesIn(body, original) {
    const made: Item[] = responses.bodyOf(original).input;
    const reasoningOf = new Map<string, string>();
    for (const { id } of made.filter((item) => item.id && item.type !== "reasoning")) {
      const reasoning = `rs_${id.split("_")[1]}_0`;
      if (made.some((item) => item.id === reasoning)) reasoningOf.set(id, reasoning);
    }
    expect(responsesRefusal(body, reasoningOf)).toBeUndefined();
    const messages = (body.input as Item[]).flatMap((item): Sent | [] => {
      const { type, role, call_id: id, output } = item;
      if (type === "reasoning") return [];
      if (type === "function_call") {
        const call = { type: "tool_use", id, name: item.name, input: JSON.parse(item.arguments) };
        return { role: "assistant", content: [call] };
      }
      for (const part of Array.isArray(output) ? output : []) expect(part.type).toMatch(/^input_/);
      if (id) return { role: "user", content: [resultOf(id, output, original)] };
      return { role: role === "developer" ? "system" : role, content: item.content.map(blockOf) };
    }) as Sent[];
    return merged(messages);
  },
};

const chat: WireFormat = {
  format: "chat",
  model: "deepseek-v4-pro",
  bodyOf: (messages) => ({
    messages: itemsOf(messages, {
      response({ content }, n) {
        const calls = ofType(content, "tool_use").map(({ id, name, input }) => ({
          id,
          type: "function",
          function: { name, arguments: JSON.stringify(input) },
        }));
        const words = ofType(content, "text")[0]?.text ?? null;
        const thought = content.some(isThinking) ? `Thought ${n}.` : undefined;
        return [
          { role: "assistant", content: words, reasoning_content: thought, tool_calls: calls[0] && calls },
        ];
      },
      result: (block) => ({
        role: "tool",
        tool_call_id: block.tool_use_id,
        content: outputOf(block, chatPart),
      }),
      other: ({ role, content }) => [{ role, content: content.map(chatPart) }],
    }),
  }),
  messagesIn(body, original) {
    expect(chatRefusal(body)).toBeUndefined();
    const made = new Set((chat.bodyOf(original).messages as Item[]).map((each) => JSON.stringify(each)));
    const messages = (body.messages as Item[]).map((message): Sent => {
      const { role, content, tool_call_id: id, tool_calls: calls = [] } = message;
      if (id) return { role: "user", content: [resultOf(id, content, original)] };
      expect(made.has(JSON.stringify(message)), "a message that stays is whole, with its reasoning").toBe(
        true,
      );
      if (role !== "assistant") return { role, content: content.map(blockOf) };
      const uses = calls.map(({ id: own, function: { name, arguments: input } }: Item) => ({
        type: "tool_use",
        id: own,
        name,
        input: JSON.parse(input),
      }));
      return { role, content: [...(content === null ? [] : [textBlock(content)]), ...uses] };
    });
    return merged(messages);
  },
};

const anthropic: WireFormat = {
  format: "messages",
  model: MODEL,
  bodyOf: (messages) => ({ messages }),
  messagesIn: ({ messages }) => messages,
};

export const WIRE_FORMATS = { anthropic, responses, chat };
