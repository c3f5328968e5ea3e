// Reads an agent's messages, in the form in which the client sends them to the API, into a weighed Conversation.
// The client appends its notes ("attachments") to the text of a result. Here each becomes a block of its own.
import { readContent, type OpenCalls, type TextRole } from "../../core/conversation/content.ts";
import {
  assembleConversation,
  isFromModel,
  isMedia,
  sumTokens,
  type Block,
  type Conversation,
} from "../../core/conversation/conversation.ts";
import { asArray, asObject, asString, valueAt, type JsonObject } from "../../base/json.ts";
import type { Model } from "../../core/billing/models.ts";
import { REMINDER_TAG, classifySentText } from "../../core/conversation/reminders.ts";
import { rescale, TYPICAL_PREFIX_TOKENS, estimateTokens } from "../../core/conversation/weights.ts";
import { sliceBlockText } from "../../core/cut/edits.ts";
import { findLog } from "../../core/cut/log-text.ts";
import type { PieceToStore } from "../contract.ts";
import { findOldIndex } from "../../core/cut/old-cuts.ts";
import type { Agent } from "./agent.ts";
import type { ApiMessage, ListedRow } from "./host.ts";

export interface WindowView {
  readonly conversation: Conversation;
  /** Each message's content, with every attachment moved out of its result into a text block of its own. */
  readonly contents: readonly (readonly JsonObject[])[];
  readonly prefixTokens: number;
  /** The size of the next request. */
  readonly tokens: number;
}

/** What the plugin knows of the agent's bills. */
type KnownSizes = Pick<Agent, "promptTokens" | "firstPromptTokens" | "prefixTokens">;

const findValue = ({ contents }: WindowView, block: Block): unknown =>
  valueAt(contents[block.source], block.path);

/** The whole string that holds a block. Empty for media. */
export const readWholeString = (view: WindowView, block: Block): string =>
  asString(findValue(view, block)) ?? "";

/** A block's own text. For a call, its input as JSON. */
export function readBlockText(view: WindowView, block: Block): string {
  if (block.kind === "call") return JSON.stringify(asObject(findValue(view, block))?.input ?? {});
  return sliceBlockText(block, readWholeString(view, block));
}

/** A block's content, for the helper to store. */
export function readBlockPiece(view: WindowView, block: Block): PieceToStore {
  if (!isMedia(block)) return { text: readBlockText(view, block) };
  const { type, data } = asObject(asObject(findValue(view, block))?.source) ?? {};
  if (typeof data !== "string") throw new Error("a block to cut has no content");
  return type === "text" ? { text: data } : { base64: data };
}

const ATTACHMENT_START = `\n\n${REMINDER_TAG}\n`;
const REPLY: TextRole = { kind: "reply" };

/**
 * Returns a result's own text, and adds what the client appended to `attachments`. `own` is the text as the client's
 * list has it. Without that, the attachments are taken to start at the first reminder after any log.
 */
function peelAttachments(
  text: string,
  toolUseId: unknown,
  own: string | undefined,
  attachments: JsonObject[],
): string {
  const known = own !== undefined && text.startsWith(own.trimEnd());
  const at = text.indexOf(ATTACHMENT_START, known ? own.trimEnd().length : findLog(text, toolUseId)?.end);
  if (at < 0 || (known && at > own.length) || !text.trimEnd().endsWith("</system-reminder>")) return text;
  for (const attachment of text.slice(at + 2).split(/(?<=<\/system-reminder>)\n+(?=<system-reminder>\n)/))
    attachments.push({ type: "text", text: attachment });
  return known ? own : text.slice(0, at);
}

/** A result that is built anew has one text, so its texts are cut as one. */
function joinedIfText(parts: readonly unknown[]): readonly unknown[] | string {
  const texts = parts.map((part) => asString(asObject(part)?.text));
  return texts.length > 1 && !texts.includes(undefined) ? texts.join("\n") : parts;
}

function separateAttachments({ content }: ApiMessage, ownTexts: Map<unknown, string>): readonly JsonObject[] {
  if (typeof content === "string") return [{ type: "text", text: content }];
  const attachments: JsonObject[] = [];
  const peelPart = (part: unknown, toolUseId: unknown): unknown => {
    const text = asString(asObject(part)?.text);
    return text === undefined
      ? part
      : { type: "text", text: peelAttachments(text, toolUseId, undefined, attachments) };
  };
  const blocks = content.map((block) => {
    if (block.type !== "tool_result") return block;
    const inner = block.content;
    return {
      ...block,
      content:
        typeof inner === "string"
          ? peelAttachments(inner, block.tool_use_id, ownTexts.get(block.tool_use_id), attachments)
          : joinedIfText(asArray(inner).map((part) => peelPart(part, block.tool_use_id))),
    };
  });
  return blocks.concat(attachments);
}

/**
 * Only the last request's total is known here. Thinking comes without its size, so it gets what the
 * prefix and the visible blocks leave of that total, in proportion to the length of its signatures.
 */
function weigh(
  blocks: readonly Block[],
  contents: WindowView["contents"],
  model: Model,
  sizes: KnownSizes,
): Pick<WindowView, "prefixTokens" | "tokens"> {
  const lastStep = blocks.at(-1)?.step ?? 0;
  for (const block of blocks) block.tokens = block.kind === "thinking" ? 0 : estimateTokens(block, model);
  const carried = blocks.filter((block) => block.step < lastStep);
  const visible = sumTokens(carried);
  const opening = sumTokens(blocks.filter((block) => block.step === 0));
  const prefix =
    sizes.firstPromptTokens === undefined
      ? (sizes.prefixTokens ?? TYPICAL_PREFIX_TOKENS)
      : Math.max(0, sizes.firstPromptTokens - opening);
  const total = sizes.promptTokens ?? visible + prefix;
  let prefixTokens = Math.min(total, prefix);
  const spare = total - prefixTokens - visible;
  const thinking = model.keepsThinking ? carried.filter((block) => block.kind === "thinking") : [];
  if (spare < 0) {
    rescale(carried, total - prefixTokens);
  } else if (thinking.length > 0) {
    for (const block of thinking)
      block.tokens =
        block.chars + (asString(contents[block.source]?.[Number(block.path[0])]?.signature)?.length ?? 0);
    rescale(thinking, spare);
  } else {
    prefixTokens += spare;
  }
  return { prefixTokens, tokens: total + sumTokens(blocks.filter((block) => block.step === lastStep)) };
}

/** An index of lagan 0.1 can come as a system message, with no tag around it. */
const classifyText = (text: string): TextRole =>
  findOldIndex(text) ? { kind: "injected" } : classifySentText(text);

/** `rows` is the client's own list, where the plugin has it. It shows exactly where each result's own text ends. */
export function buildView(
  messages: readonly ApiMessage[],
  model: Model,
  sizes: KnownSizes,
  rows: readonly ListedRow[] = [],
): WindowView {
  const ownTexts = new Map<unknown, string>();
  for (const { toolResults = [] } of rows)
    for (const { tool_use_id, text } of toolResults) ownTexts.set(tool_use_id, text);
  const contents = messages.map((message) => separateAttachments(message, ownTexts));
  const open: OpenCalls = new Map();
  const steps: number[] = [];
  const read = contents.flatMap((content, source) => {
    const fromModel = messages[source]!.role === "assistant";
    steps.push((steps.at(-1) ?? 0) + Number(fromModel && messages[source - 1]?.role !== "assistant"));
    return readContent(content, { source, path: [] }, fromModel ? () => REPLY : classifyText, open);
  });
  const { conversation } = assembleConversation({
    blocks: read,
    calls: [],
    model,
    stepOf: (source) => steps[source]!,
    handedOver: true,
    dropsOrphans: true,
  });
  const { blocks } = conversation;
  // In the client's list a server tool's row looks like a thinking row, so no cut may come before one.
  const lastOpaque = blocks.findLast((block) => block.form === "opaque" && isFromModel(block))?.step ?? -1;
  for (const block of blocks) if (block.step <= lastOpaque) block.hold = "always";
  return { conversation, contents, ...weigh(blocks, contents, model, sizes) };
}
