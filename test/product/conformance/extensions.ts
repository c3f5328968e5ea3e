// The autopilot in pi and opencode: the helper's step, on the messages as each client shows them to lagan.
import { join } from "node:path";
import { opencodeExtension } from "../../../src/clients/opencode/extension.ts";
import { piExtension } from "../../../src/clients/pi/extension.ts";
import type { Extensible } from "../../../src/clients/extension.ts";
import { cuttable } from "../../../src/clients/translated/conversation.ts";
import { NOMINAL_ADVICE, type CutOptions } from "../../../src/core/cut/cut.ts";
import { modelTable, planCut } from "../../../src/index.ts";
import { makeCut } from "../../../src/plugin/extensions/cutting.ts";
import { repeatCuts } from "../../../src/plugin/extensions/repeating.ts";
import { partsKey } from "../../../src/plugin/extensions/shared.ts";
import { collectChanges } from "../../../src/plugin/extensions/step.ts";
import type { Block } from "../../support/simulated-api/index.ts";
import { blocksOf } from "../../support/simulated-api/request.ts";
import { linesOf } from "../../support/other-clients.ts";
import { recordsIn } from "../../support/transcript.ts";
import type { Adapter } from "./adapters.ts";
import { FORMS } from "./client-forks.ts";
import { messagesOf, MODEL, type Entry, type Sent } from "./entries.ts";

type Item = Record<string, any>;

interface Shown {
  readonly client: Extensible;
  /** The client saves each cut, and shows the cut messages from then on. */
  readonly saves?: true;
  messagesOf(entries: readonly Entry[]): Item[];
  sent(messages: Item[]): Sent[];
}

const pi: Shown = {
  client: piExtension,
  saves: true,
  messagesOf: (entries) =>
    recordsIn(FORMS.pi.add(undefined, entries, entries)).flatMap(({ message }: Item) => message ?? []),
  sent(messages) {
    const chain = messages.map((message, i) => ({
      id: `e${i}`,
      parentId: i > 0 ? `e${i - 1}` : null,
      message,
    }));
    return FORMS.pi.sent(linesOf([{ type: "session" }, ...chain]), []);
  },
};

const opencode1: Shown = {
  client: opencodeExtension,
  messagesOf: (entries) => JSON.parse(FORMS.opencode1.add(undefined, entries, entries)).messages,
  sent: (messages) => FORMS.opencode1.sent(JSON.stringify({ messages }), []),
};

const toFile = (block: Block): Item =>
  block.source ? { type: "file", uri: `data:image/png;base64,${block.source.data}` } : block;
const fromFile = (part: Item): Block =>
  part.uri
    ? { type: "image", source: { type: "base64", media_type: "image/png", data: part.uri.split(",")[1] } }
    : (part as Block);

function toShown(block: Block): Item {
  const { type, id, name, input, signature, tool_use_id, content = "", is_error } = block;
  if (type === "thinking") return { type: "reasoning", text: "", providerMetadata: { signature } };
  if (type === "tool_use") return { type: "tool-call", id, name, input };
  if (type !== "tool_result") return toFile(block);
  const isText = typeof content === "string";
  const value = isText ? content : blocksOf(content).map(toFile);
  const result = { type: is_error ? "error" : isText ? "text" : "content", value };
  return { type: "tool-result", id: tool_use_id, result };
}

function fromShown(part: Item): Block {
  const { type, id, name, input, result, providerMetadata } = part;
  if (type === "reasoning") return { type: "thinking", thinking: "", signature: providerMetadata.signature };
  if (type === "tool-call") return { type: "tool_use", id, name, input };
  if (type !== "tool-result") return fromFile(part);
  const content = typeof result.value === "string" ? result.value : result.value.map(fromFile);
  return { type: "tool_result", tool_use_id: id, content, is_error: result.type === "error" };
}

/** 2.x shows a message for each response, for each result, and for whatever else the user's side sends. */
const opencode2: Shown = {
  client: opencodeExtension,
  messagesOf: (entries) =>
    messagesOf(entries).flatMap(({ role, content }) =>
      role === "user"
        ? content.map((block) => ({ role: block.tool_use_id ? "tool" : role, content: [toShown(block)] }))
        : { role, content: content.map(toShown) },
    ),
  sent: (messages) =>
    messagesOf(
      messages.flatMap(({ role, content }, i): Entry | Entry[] => {
        const blocks: Block[] = content.map(fromShown);
        if (role === "assistant") return blocks.map((block) => ({ kind: "response", id: String(i), block }));
        if (role !== "system") return { kind: "user", content: blocks };
        return { kind: "note", attachment: {}, text: blocks[0]!.text, asSystem: true };
      }),
    ),
};

const models = modelTable();

const extensionIn =
  (shown: Shown) =>
  (folder: string): Adapter => {
    const session = { home: join(folder, "store"), sessionId: "session", transcriptPath: "" };
    let messages: Item[] = [];
    /** Each request meets a process that has just started, and so has only the ledger to go by. */
    function request(options?: CutOptions) {
      const reader = { client: shown.client, models, model: MODEL };
      const { changes, isCut } = collectChanges(structuredClone(messages), reader, (history) => {
        const { inputs } = repeatCuts(history, session, undefined);
        if (!options) return { isCut: false };
        const view = history.view();
        const cut = planCut(cuttable(view.conversation), options, NOMINAL_ADVICE);
        const situation = { tokens: view.window.totalTokens, advice: NOMINAL_ADVICE };
        if (cut.firstEdit) makeCut({ ...session, history, view, inputs }, cut, "cold", situation);
        return { isCut: cut.firstEdit !== undefined };
      });
      const lists = new Map(changes);
      const sent = messages.flatMap((message, i) =>
        lists.get(i) === null
          ? []
          : { ...message, [partsKey(message)]: lists.get(i) ?? message[partsKey(message)] },
      );
      if (shown.saves) messages = sent;
      return { sent, isCut };
    }
    return {
      add: (entries) => void messages.push(...shown.messagesOf(entries)),
      cut: (options) => request(options).isCut,
      sent: () => shown.sent(request().sent),
      ...(!shown.saves && { restore: () => void request() }),
    };
  };

export const EXTENSIONS = {
  "extension of pi": extensionIn(pi),
  "plugin of opencode 1": extensionIn(opencode1),
  "plugin of opencode 2": extensionIn(opencode2),
};
