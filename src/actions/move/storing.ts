// Stores a history: each call's input, result and record, as a cut does, and then the history itself.
import { asObject, asString, parseJson, type JsonObject } from "../../base/json.ts";
import type { Model } from "../../core/billing/models.ts";
import { readContent } from "../../core/conversation/content.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import { imageType } from "../../core/conversation/tokens.ts";
import { describeCall } from "../../core/conversation/tools.ts";
import { estimateTokens } from "../../core/conversation/weights.ts";
import { identifyCall, recordTemplate } from "../../core/cut/call-record.ts";
import { describeBlock } from "../../core/cut/pointer.ts";
import { CallTeller } from "../../core/move/calls.ts";
import { isPrompt, storedHistory, type HistoryEntry } from "../../core/move/entries.ts";
import { Keeper, type Put } from "../../store/content/keeping.ts";
import type { Content } from "../../system/content.ts";
import type { Happening, PastAttachment, PastCall } from "./past.ts";

/** A result, or an attachment, that the new session can only recall. */
interface TakenPiece {
  readonly id: string;
  readonly tokens: number;
  readonly what: string;
  readonly line: number;
}

export interface StoredHistory {
  readonly entries: readonly HistoryEntry[];
  /** The id of each stored piece. The last is the history's own. */
  readonly ids: readonly string[];
  readonly taken: readonly TakenPiece[];
  readonly calls: CallTeller;
}

const NOWHERE = { source: 0, path: [] };

function toApiPart({ kind, bytes }: Content): JsonObject {
  if (kind === "text") return { type: "text", text: bytes.toString() };
  return {
    type: imageType(bytes) ? "image" : "document",
    source: { type: "base64", data: bytes.toString("base64") },
  };
}

/** Stores all that happened through `put`, and gives its entries. Results are counted in the tokens of `model`. */
export function storeHistory(past: Iterable<Happening>, put: Put, model: Model): StoredHistory {
  const entries: HistoryEntry[] = [];
  const taken: TakenPiece[] = [];
  const calls = new CallTeller();
  const keeper = new Keeper(put);
  let turn = 0;

  /** Returns the content's position among the pieces. A result or an attachment has a `block`, and counts as taken. */
  function store(content: Content, line: number, block?: Block): number {
    keeper.add(content);
    const id = keeper.ids.at(-1)!;
    if (block) taken.push({ id, tokens: estimateTokens(block, model), what: describeBlock(block), line });
    return keeper.ids.length - 1;
  }

  function storeAttachment({ label, content, line }: PastAttachment): void {
    const block = readContent([toApiPart(content)], NOWHERE, () => ({ kind: "injected", label }))[0]!;
    calls.seeFacts(block.facts);
    entries.push({ kind: "attached", text: describeBlock(block), piece: store(content, line, block) });
  }

  function storeCall({ name, input: json, results: contents, failed, exitCode, line }: PastCall): void {
    const input = asObject(parseJson(json.bytes.toString())) ?? {};
    const call = describeCall("", name, input);
    const texts = new Map<Block, string>();
    const results = contents.map((content) => {
      const part = toApiPart(content);
      const result = { type: "tool_result", content: [part], is_error: failed };
      const block = readContent([result], NOWHERE, () => ({ kind: "result" }), new Map([["", call]]))[0]!;
      block.call = call;
      texts.set(block, asString(part.text) ?? "");
      return block;
    });
    const template = recordTemplate({
      ...identifyCall(call),
      turn: Math.max(1, turn),
      input: store(json, line),
      results: contents.map((content, i) => store(content, line, results[i])),
      notes: [],
    });
    keeper.addTemplate({ template });
    const record = keeper.ids.length - 1;
    entries.push(
      ...calls.see({ call, input, results, textOf: (block) => texts.get(block)!, exitCode, record }),
    );
  }

  for (const happening of past) {
    if (happening.kind === "call") storeCall(happening);
    else if (happening.kind === "attached") storeAttachment(happening);
    else {
      // Several texts of the user's in a row are one prompt.
      if (isPrompt(happening) && !isPrompt(entries.at(-1))) turn++;
      entries.push(happening);
    }
  }
  keeper.addTemplate({ template: storedHistory(entries) });
  return { entries, taken, calls, ids: keeper.ids };
}
