// A request with its edits made, read so that each message and block can be traced to the client's own.
import type { Block } from "../core/conversation/conversation.ts";
import { editedMessages, editsMessages, NO_MARKING, type WireEdits } from "./message-edits.ts";
import type { WireMessage } from "./message.ts";
import { readRequest, type WireRequest } from "./request.ts";
import { rewrite } from "./rewrite.ts";

/** The keys that an edited message's blocks have in the client's request, by which further edits name them. */
function findOriginalKeys(
  edited: WireMessage,
  original: WireMessage,
  { blocks, folded }: WireEdits,
): string[] {
  const kept = original.keys.filter(
    (key, i) => original.blocks[i]!.kind !== "log" && blocks.get(key) !== null && !folded.has(key),
  );
  let next = 0;
  return edited.keys.map((key, i) => (edited.blocks[i]!.kind === "log" ? key : (kept[next++] ?? key)));
}

/**
 * It has one message for each of the client's, with the same step. One that is folded away has no blocks.
 * What is the same in `earlier` is not read again.
 */
export function editedRequest(
  bytes: Buffer,
  request: WireRequest,
  edits: WireEdits,
  earlier: WireRequest,
): WireRequest {
  const parts = rewrite(bytes, request, edits);
  const sent = parts ? readRequest(Buffer.concat(parts), request.format, earlier) : request;
  if (!sent) throw new Error("an edit left the request malformed");
  if (!editsMessages(edits)) return sent;
  let at = 0;
  const messages = editedMessages(request, edits, NO_MARKING).map((form, source): WireMessage => {
    const original = request.messages[source]!;
    if (form?.length === 0) return { ...original, blocks: [], keys: [], markable: -1 };
    const standIns = sent.messages.slice(at, at + (form?.length ?? 1));
    at += standIns.length;
    const message = standIns.findLast(({ role }) => role === original.role) ?? standIns.at(-1)!;
    const { step, response } = original;
    const blocks = message.blocks.map((block): Block => ({ ...block, source, step }));
    return { ...message, step, response, blocks, keys: findOriginalKeys(message, original, edits) };
  });
  return { ...sent, messages };
}
