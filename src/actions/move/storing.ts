// Stores a history: each call's input, result and record, as a cut does, and then the history itself.
import { asObject, parseJson, type JsonObject } from "../../base/json.ts";
import type { Model } from "../../core/billing/models.ts";
import { readContent } from "../../core/conversation/content.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import { imageType } from "../../core/conversation/tokens.ts";
import { describeCall } from "../../core/conversation/tools.ts";
import { unanchoredTokens } from "../../core/conversation/weights.ts";
import { aboutCall, recordTemplate } from "../../core/cut/call-record.ts";
import { describeBlock } from "../../core/cut/pointer.ts";
import { CallTeller } from "../../core/move/calls.ts";
import { storedHistory, type Entry } from "../../core/move/entries.ts";
import { Keeper, type Put } from "../../store/content/keeping.ts";
import type { Content } from "../../system/content.ts";
import type { Happening, PastAttachment, PastCall } from "./past.ts";

/** A result, or an attachment, that the new session can only recall. */
export interface Taken {
  readonly id: string;
  readonly tokens: number;
  readonly what: string;
  readonly line: number;
}

export interface StoredHistory {
  readonly entries: readonly Entry[];
  /** The id of each stored piece. The last is the history's own. */
  readonly ids: readonly string[];
  readonly taken: readonly Taken[];
  readonly calls: CallTeller;
}

const NOWHERE = { source: 0, path: [] };

function partOf({ kind, bytes }: Content): JsonObject {
  if (kind === "text") return { type: "text", text: bytes.toString() };
  return {
    type: imageType(bytes) ? "image" : "document",
    source: { type: "base64", data: bytes.toString("base64") },
  };
}

class Storer {
  readonly entries: Entry[] = [];
  readonly taken: Taken[] = [];
  readonly calls = new CallTeller();
  readonly keeper: Keeper;
  readonly #model: Model;
  #turn = 0;

  constructor(put: Put, model: Model) {
    this.keeper = new Keeper(put);
    this.#model = model;
  }

  see(happening: Happening): void {
    if (happening.kind === "call") return this.#seeCall(happening);
    if (happening.kind === "attached") return this.#seeAttachment(happening);
    const last = this.entries.at(-1);
    if (happening.by === "user" && !(last?.kind === "words" && last.by === "user")) this.#turn++;
    this.entries.push(happening);
  }

  /** Returns the content's position among the pieces. */
  #store(content: Content): number {
    this.keeper.add(content);
    return this.keeper.ids.length - 1;
  }

  #take(content: Content, block: Block, line: number): number {
    const piece = this.#store(content);
    const tokens = unanchoredTokens(block, this.#model);
    this.taken.push({ id: this.keeper.ids[piece]!, tokens, what: describeBlock(block), line });
    return piece;
  }

  #seeAttachment({ label, content, line }: PastAttachment): void {
    const block = readContent([partOf(content)], NOWHERE, () => ({ kind: "injected", label }))[0]!;
    this.calls.seeFacts(block.facts);
    this.entries.push({
      kind: "attached",
      text: describeBlock(block),
      piece: this.#take(content, block, line),
    });
  }

  #seeCall(past: PastCall): void {
    const input = asObject(parseJson(past.input.bytes.toString())) ?? {};
    const call = describeCall("", past.name, input);
    const texts = new Map<Block, string>();
    const results = past.results.map((content) => {
      const part = partOf(content);
      const result = { type: "tool_result", content: [part], is_error: past.failed };
      const block = readContent([result], NOWHERE, () => ({ kind: "result" }), new Map([["", call]]))[0]!;
      block.call = call;
      texts.set(block, typeof part.text === "string" ? part.text : "");
      return block;
    });
    const template = recordTemplate({
      ...aboutCall(call),
      turn: Math.max(1, this.#turn),
      input: this.#store(past.input),
      results: past.results.map((content, i) => this.#take(content, results[i]!, past.line)),
      notes: [],
    });
    this.keeper.addTemplate({ template });
    const textOf = (block: Block): string => texts.get(block)!;
    const { exitCode } = past;
    const record = this.keeper.ids.length - 1;
    this.entries.push(...this.calls.see({ call, input, results, textOf, exitCode, record }));
  }
}

/** `model` is the one in whose tokens the results are counted. */
export function storeHistory(past: Iterable<Happening>, put: Put, model: Model): StoredHistory {
  const storer = new Storer(put, model);
  for (const happening of past) storer.see(happening);
  const { entries, taken, calls, keeper } = storer;
  keeper.addTemplate({ template: storedHistory(entries) });
  return { entries, taken, calls, ids: keeper.ids };
}
