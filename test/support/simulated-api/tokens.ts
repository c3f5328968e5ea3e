// A deterministic stand-in for the tokenizer. A block costs 3 tokens, plus:
//   text, tool definition   characters / 2.4 from the 4.7 models on, / 3.1 before, rounded up
//   tool call               the same, over its name and its input as JSON
//   tool result             its content, with no further cost for each inner block
//   tool reference          the definition of the deferred tool that it loads
//   image                   one token per 28 x 28 patch after scaling down; the cap if it is not a PNG
//   PDF                     2,000 flat
// Thinking costs exactly what it was billed as output. Signatures, ids and base64 never count by length.
import type { Model } from "./models.ts";
import { definitionOf, type Part, type Prompt } from "./prompt.ts";
import { blocksOf, isThinking, type Block } from "./request.ts";

const blockOverheadTokens = 3;
const pdfTokens = 2000;
const patchPx = 28;

export interface CountedPart extends Part {
  tokens: number;
}

/** The parts that the model reads, each with its size. Thinking that is not in `keptThinking` is left out. */
export function countParts(prompt: Prompt, keptThinking: Map<Part, number>): CountedPart[] {
  const lastUserIndex = prompt.parts.findLastIndex((part) => part.message?.role === "user");
  return prompt.parts.flatMap((part, i) => {
    if (isThinking(part.block)) {
      const tokens = keptThinking.get(part);
      return tokens === undefined ? [] : [{ ...part, tokens }];
    }
    if (part.message?.clear_at && i < lastUserIndex) return [{ ...part, tokens: 0 }];
    const loaded = part.loads.map((tool) => JSON.stringify(definitionOf(tool))).join("");
    return [{ ...part, tokens: blockTokens(part.block, prompt.model) + textTokens(loaded, prompt.model) }];
  });
}

export function sumTokens(parts: CountedPart[]): number {
  return parts.reduce((sum, part) => sum + part.tokens, 0);
}

export function textTokens(text: string, model: Model): number {
  return Math.ceil((text.length * 10) / (model.modern ? 24 : 31));
}

export function blockTokens(block: Block, model: Model): number {
  return blockOverheadTokens + contentTokens(block, model);
}

function contentTokens(block: Block, model: Model): number {
  switch (block.type) {
    case "text":
      return textTokens(block.text ?? "", model);
    case "tool":
      return textTokens(JSON.stringify(block.definition), model);
    case "tool_use":
      return textTokens(`${block.name}${JSON.stringify(block.input)}`, model);
    case "tool_result":
      return blocksOf(block.content).reduce((sum, inner) => sum + contentTokens(inner, model), 0);
    case "tool_reference":
      return 0;
    case "image":
      return imageTokens(block.source?.data ?? "", model);
    case "document":
      return block.source?.type === "text" ? textTokens(block.source.data ?? "", model) : pdfTokens;
    default:
      return textTokens(JSON.stringify({ ...block, cache_control: undefined }), model);
  }
}

function imageTokens(base64: string, model: Model): number {
  const [maxEdgePx, maxTokens] = model.modern ? [2576, 4784] : [1568, 1568];
  const header = Buffer.from(base64.slice(0, 32), "base64");
  if (header.length < 24 || header.toString("latin1", 1, 4) !== "PNG") return maxTokens;
  const edgesPx = [header.readUInt32BE(16), header.readUInt32BE(20)];
  const scale = Math.min(1, maxEdgePx / Math.max(...edgesPx));
  return Math.min(
    maxTokens,
    edgesPx.reduce((area, edgePx) => area * Math.ceil(Math.round(edgePx * scale) / patchPx), 1),
  );
}
