// The messages of one request of pi's or opencode's, as the core's blocks.
import type { Extensible } from "../../clients/extension.ts";
import {
  readBlocks,
  USUAL_PREFIX_TOKENS,
  blockValue,
  withCaches,
} from "../../clients/translated/conversation.ts";
import type { Native, MessagePiece } from "../../clients/translated/session.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import { weighWindow, type Weighed } from "../../core/conversation/weights.ts";
import { sha256Hex } from "../../system/content.ts";

export interface RequestView extends Weighed {
  readonly pieces: readonly MessagePiece[];
}

/** What it takes to read one request's messages. */
export interface ViewReader {
  readonly client: Extensible;
  readonly models: ModelTable;
  /** If the client tells it. */
  readonly model: string | undefined;
}

export function readView(
  messages: readonly Native[],
  { client, models, model: told }: ViewReader,
): RequestView {
  const pieces = messages.flatMap((message, i) => client.translate(message, i + 1) ?? []);
  const model = told ?? pieces.findLast(({ response }) => response)?.response?.model ?? "";
  // Requests from before a summary were billed for another window.
  const summarisedAt = pieces.findLast(({ role }) => role.kind === "summary")?.at ?? 0;
  const kept = pieces.findLastIndex(({ at }) => at < summarisedAt) + 1;
  const weighed = weighWindow(readBlocks({ pieces, kept }, model, models), withCaches(models), ({ calls }) =>
    calls[0] ? {} : { prefixTokens: USUAL_PREFIX_TOKENS },
  );
  return { ...weighed, pieces };
}

export const hashJson = (value: unknown): string =>
  sha256Hex(Buffer.from(JSON.stringify(value))).slice(0, 20);

/** Names a block by its content, so that it is found again in a fork. Ledgers hold these, so they must not change. */
export function blockKey({ pieces }: RequestView, block: Block, path = block.path): string {
  const content = block.kind === "thinking" ? pieces[block.source]!.part : blockValue(pieces, block);
  return hashJson([block.call?.id, path, content]);
}
