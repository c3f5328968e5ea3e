// Forks of Codex, pi and opencode: a session as each client stores it, and what that client would send of a fork.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { writeTrim } from "../../../src/actions/trim.ts";
import { NOMINAL_ADVICE } from "../../../src/core/cut/cut.ts";
import { modelTable } from "../../../src/index.ts";
import { openForking } from "../../../src/sessions/open.ts";
import type { Block } from "../../support/simulated-api/index.ts";
import { blocksOf, isThinking } from "../../support/simulated-api/request.ts";
import { read } from "../../support/lagan.ts";
import { linesOf, row } from "../../support/other-clients.ts";
import { recordsIn } from "../../support/transcript.ts";
import type { Adapter } from "./adapters.ts";
import { gathered, messagesOf, MODEL, textBlock, type Entry, type Sent } from "./entries.ts";
import { WIRE_FORMATS } from "./wire-formats.ts";

type Item = Record<string, any>;

interface Form {
  readonly file: string;
  /** The text of the file, which is undefined at first, with these entries added. `all` ends with them. */
  add(text: string | undefined, entries: readonly Entry[], all: readonly Entry[]): string;
  sent(text: string, all: readonly Entry[]): Sent[];
}

const UUID = "019f0000-0000-7000-8000-00000000c0de";
const START = Date.UTC(2026, 10, 20, 9);
const models = modelTable();

const forkIn =
  (form: Form) =>
  (folder: string): Adapter => {
    const file = join(folder, form.file);
    const all: Entry[] = [];
    let text: string | undefined;
    return {
      add(entries) {
        all.push(...entries);
        text = form.add(text, entries, all);
      },
      cut(options) {
        writeFileSync(file, text!);
        const forking = openForking(file, models);
        const plan = forking.plan(options, NOMINAL_ADVICE);
        if (plan.cut.replacements.length === 0) return false;
        text = read(writeTrim(forking, plan, { home: join(folder, "store"), out: folder }).fork!.path);
        return true;
      },
      sent: () => form.sent(text!, all),
    };
  };

const { responses } = WIRE_FORMATS;
const itemsOf = (entries: readonly Entry[]): Item[] => responses.bodyOf(messagesOf(entries)).input;

const codex: Form = {
  file: `rollout-2026-11-20T09-00-00-${UUID}.jsonl`,
  add(text, entries, all) {
    const opening = [
      row(START, "session_meta", { id: UUID, cwd: "/made/up" }),
      row(START, "turn_context", { model: responses.model }),
    ];
    const items = itemsOf(all).slice(itemsOf(all.slice(0, all.length - entries.length)).length);
    return (text ?? linesOf(opening)) + linesOf(items.map((item) => row(START, "response_item", item)));
  },
  sent(text, all) {
    const input = recordsIn(text).flatMap(({ type, payload }: Item) =>
      type === "response_item" ? payload : [],
    );
    return responses.messagesIn({ store: false, input }, messagesOf(all));
  },
};

/** Each response as one list of blocks, and the rest as they are. */
function withWholeResponses(entries: readonly Entry[]) {
  const whole: (Exclude<Entry, { kind: "response" }> | { kind: "response"; id: string; blocks: Block[] })[] =
    [];
  for (const entry of gathered(entries)) {
    const last = whole.at(-1);
    if (entry.kind !== "response") whole.push(entry);
    else if (last?.kind === "response" && last.id === entry.id) last.blocks.push(entry.block);
    else whole.push({ kind: "response", id: entry.id, blocks: [entry.block] });
  }
  return whole;
}

const image = (data: string): Block => ({
  type: "image",
  source: { type: "base64", media_type: "image/png", data },
});
const noteOf = (text: string, asSystem: boolean): Entry => ({ kind: "note", attachment: {}, text, asSystem });
const resultOf = (tool_use_id: string, content: Block[], is_error: boolean): Entry => ({
  kind: "user",
  content: [
    { type: "tool_result", tool_use_id, content: content.filter(({ text }) => text !== ""), is_error },
  ],
});

function toPi(block: Block): Item {
  if (isThinking(block)) return { type: "thinking", thinking: "", thinkingSignature: block.signature };
  if (block.type === "tool_use")
    return { type: "toolCall", id: block.id, name: block.name, arguments: block.input };
  return block.source ? { type: "image", data: block.source.data, mimeType: "image/png" } : block;
}

function fromPi(part: Item): Block {
  if (part.type === "thinking") return { type: "thinking", thinking: "", signature: part.thinkingSignature };
  if (part.type === "toolCall")
    return { type: "tool_use", id: part.id, name: part.name, input: part.arguments };
  return part.type === "image" ? image(part.data) : textBlock(part.text);
}

const pi: Form = {
  file: `2026-11-20T09-00-00-000Z_${UUID}.jsonl`,
  add(text = linesOf([{ type: "session", version: 3, id: UUID, cwd: "/made/up" }]), entries, all) {
    const messages = withWholeResponses(entries).map((entry) => {
      if (entry.kind === "response")
        return { role: "assistant", model: MODEL, content: entry.blocks.map(toPi) };
      if (entry.kind === "note") return { role: "custom", content: entry.text, asSystem: entry.asSystem };
      const [{ tool_use_id: toolCallId, content, is_error: isError }] = entry.content as [Block];
      const parts = toolCallId ? blocksOf(content || []) : entry.content;
      return { role: toolCallId ? "toolResult" : "user", toolCallId, isError, content: parts.map(toPi) };
    });
    const last: Item = recordsIn(text).at(-1)!;
    let parentId = last.type === "session" ? null : last.id;
    const chained = messages.map((message, i) => {
      const entry = { type: "message", id: `${all.length}-${i}`, parentId, message };
      parentId = entry.id;
      return entry;
    });
    return text + linesOf(chained);
  },
  sent(text) {
    const entries: Item[] = recordsIn(text).slice(1);
    expect(entries.map(({ parentId }) => parentId)).toEqual(
      entries.map((_, i) => entries[i - 1]?.id ?? null),
    );
    return messagesOf(
      entries.flatMap(
        ({ id, message: { role, content, toolCallId, isError, asSystem } }): Entry | Entry[] => {
          if (role === "custom") return noteOf(content, asSystem);
          const blocks: Block[] = content.map(fromPi);
          if (toolCallId) return resultOf(toolCallId, blocks, isError === true);
          expect(blocks).not.toEqual([]);
          if (role === "user") return { kind: "user", content: blocks };
          return blocks.map((block) => ({ kind: "response", id, block }));
        },
      ),
    );
  },
};

const toFile = ({ text, source }: Block): Item =>
  source ? { type: "file", url: `data:image/png;base64,${source.data}` } : { type: "text", text };
const fromFile = ({ text, url }: Item): Block => (url ? image(url.split(",")[1]) : textBlock(text));

/** 1.x has one text for a result, with its images beside it, and 2.x a list. */
function stateOf(result: Block, version: 1 | 2): Item {
  const parts = blocksOf(result.content).map(toFile);
  const state = { status: "completed", metadata: { exit: Number(result.is_error === true) } };
  if (version === 2) return { ...state, content: parts };
  const output = parts.flatMap(({ text }) => text ?? []).join("\n");
  return { ...state, output, attachments: parts.filter(({ url }) => url) };
}

const opencode = (version: 1 | 2): Form => ({
  file: "ses_0123456789abMadeUpSession0.json",
  add(text = '{"info":{"id":"ses_0123456789abMadeUpSession0"},"messages":[]}', entries) {
    const results = entries.flatMap((entry) => (entry.kind === "user" ? entry.content : []));
    const partOf = (block: Block): Item => {
      if (isThinking(block)) return { type: "reasoning", text: "", metadata: { signature: block.signature } };
      if (block.type !== "tool_use") return block;
      const result = results.find(({ tool_use_id }) => tool_use_id === block.id);
      const state = { input: block.input, ...(result && stateOf(result, version)) };
      return { type: "tool", callID: block.id, tool: block.name, state };
    };
    const message = (role: string, parts: Item[]) =>
      version === 1
        ? { info: { role, modelID: MODEL }, parts }
        : { type: role, model: { id: MODEL }, content: parts };
    const added = withWholeResponses(entries).flatMap((entry) => {
      if (entry.kind === "response") return message("assistant", entry.blocks.map(partOf));
      if (entry.kind === "note")
        return message("user", [
          { type: "text", text: entry.text, synthetic: true, asSystem: entry.asSystem },
        ]);
      return entry.content[0]!.tool_use_id ? [] : message("user", entry.content.map(toFile));
    });
    const { info, messages } = JSON.parse(text);
    return JSON.stringify({ info, messages: [...messages, ...added] });
  },
  sent: (text) =>
    messagesOf(
      (JSON.parse(text).messages as Item[]).flatMap((message, i): Entry | Entry[] => {
        const parts: Item[] = message.parts ?? message.content;
        expect(parts).not.toEqual([]);
        if (parts[0]!.synthetic) return noteOf(parts[0]!.text, parts[0]!.asSystem);
        if ((message.type ?? message.info.role) === "user")
          return { kind: "user", content: parts.map(fromFile) };
        return parts.flatMap((part): Entry[] => {
          const { callID, tool, state, metadata } = part;
          const made = (block: Block): Entry => ({ kind: "response", id: String(i), block });
          if (part.type === "text") return [made(textBlock(part.text))];
          if (!state) return [made({ type: "thinking", thinking: "", signature: metadata.signature })];
          const call = made({ type: "tool_use", id: callID, name: tool, input: state.input });
          if (!state.status) return [call];
          const content: Item[] = state.content ?? [{ text: state.output }, ...state.attachments];
          return [call, resultOf(callID, content.map(fromFile), state.metadata.exit > 0)];
        });
      }),
    ),
});

/** These two show an extension their messages as they store them. */
export const FORMS = { pi, opencode1: opencode(1) };

export const CLIENT_FORKS = {
  "fork of Codex": forkIn(codex),
  "fork of pi": forkIn(pi),
  "fork of opencode 1": forkIn(opencode(1)),
  "fork of opencode 2": forkIn(opencode(2)),
};
