// A translated session's pieces as the core's blocks, and a cut of those blocks written back into the pieces.
import { asObject, asString, valueAt, withValueAt, type JsonObject } from "../../base/json.ts";
import type { Model, ModelTable } from "../../core/billing/models.ts";
import { readExtras, termsOfTier, type Call } from "../../core/billing/usage.ts";
import { readContent, type OpenCalls } from "../../core/conversation/content.ts";
import {
  isMedia,
  sumTokens,
  type Block,
  type Conversation,
  type Unweighed,
} from "../../core/conversation/conversation.ts";
import { thinkingAfter, type Cut } from "../../core/cut/cut.ts";
import type { Edit } from "../../core/cut/edits.ts";
import { callOf, modelOn } from "../recorded/conversation.ts";
import { textPart, type Piece, type Request, type Stretch } from "./session.ts";

export const isClaude = (model: string): boolean => /claude/i.test(model);
const formatOf = (model: string): "messages" | "chat" => (isClaude(model) ? "messages" : "chat");

/** Any model but Claude has a cache that needs no markers. */
export const withCaches =
  (models: ModelTable): ModelTable =>
  (id) =>
    modelOn(formatOf(id), id, models);

export function callFor(
  { id, model, startedAt: at, usage, thinkingTokens, tier }: Request,
  models: ModelTable,
): Call {
  const extras = { ...readExtras(undefined, model), terms: termsOfTier(tier) };
  return callOf({ id, model, at, thinkingTokens, extras, passes: [usage], format: formatOf(model) }, models)!;
}

export function unweighedOf({ pieces, kept }: Stretch, model: string, models: ModelTable): Unweighed {
  const [open, calls, steps]: [OpenCalls, (Call | undefined)[], number[]] = [new Map(), [], []];
  const blocks = pieces.flatMap(({ part, role, response, put }, source) => {
    if (response && response !== pieces[source - 1]?.response)
      calls.push(source >= kept && response.request ? callFor(response.request, models) : undefined);
    steps.push(calls.length);
    const own = readContent([part], { source, path: [] }, () => role, open);
    if (!put) for (const block of own) block.hold = "always";
    return own;
  });
  return { blocks, calls, model: withCaches(models)(model), stepOf: (source) => steps[source]! };
}

export const valueOf = (pieces: readonly Piece[], { source, path }: Block): unknown =>
  valueAt([pieces[source]!.part], path);

/**
 * The conversation that a cut is planned on, without the thinking that must stay. Other providers refuse a
 * call whose reasoning is gone, so only Claude's can go.
 */
export function cuttable(
  conversation: Conversation,
  pieces: readonly Piece[],
  drops: (model: Model) => boolean = () => true,
): Conversation {
  const goes = ({ response, put }: Piece): boolean =>
    put !== undefined && isClaude(response?.model ?? "") && drops(conversation.model);
  return {
    ...conversation,
    blocks: conversation.blocks.filter(({ kind, source }) => kind !== "thinking" || goes(pieces[source]!)),
  };
}

/** What a block's pointer stands for: its text, or its media in base64. */
export function cutOut(pieces: readonly Piece[], block: Block): { text: string } | { base64: string } {
  const value = valueOf(pieces, block);
  return isMedia(block)
    ? { base64: asString(asObject(asObject(value)?.source)?.data) ?? "" }
    : { text: asString(value) ?? "" };
}

/** A block's pointer, or null for thinking that goes. These clients get no logs. */
export type PointerEdit = readonly [block: Block, pointer: string | null];

export const pointerEdits = (edits: readonly Edit[]): PointerEdit[] =>
  edits.map((edit) => [edit.block, edit.kind === "write" ? edit.pointer! : null]);

export function writeEdits(pieces: readonly Piece[], edits: Iterable<PointerEdit>): void {
  const parts = new Map<number, JsonObject | undefined>();
  for (const [block, pointer] of edits) {
    const { source, path } = block;
    const changed = (text: string): unknown =>
      withValueAt(
        parts.get(source) ?? pieces[source]!.part,
        path.slice(1),
        isMedia(block) ? textPart(text) : text,
      );
    parts.set(source, pointer === null ? undefined : asObject(changed(pointer)));
  }
  for (const [source, part] of parts) pieces[source]!.put?.(part);
}

/** A cut with the thinking that must also go once an earlier block, `changed`, has been put back as it was. */
export function droppingThinkingAfter(cut: Cut, { blocks }: Conversation, changed: Block | undefined): Cut {
  const droppedThinking = thinkingAfter(blocks, changed);
  if (droppedThinking.length <= cut.droppedThinking.length) return cut;
  const freedTokens = cut.freedTokens + sumTokens(droppedThinking) - sumTokens(cut.droppedThinking);
  return { ...cut, droppedThinking, freedTokens };
}

/** Whether a live cut must take the later thinking with it. Where it need not, a cut inside a turn is safe. */
export const dropsThinking = ({ reasoning }: Model): boolean => reasoning === "bound";

/** These clients' own, for when no request shows it. */
export const USUAL_PREFIX_TOKENS = 6000;
