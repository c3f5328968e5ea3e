// A session in no client's format, and the messages that a client would make of it.
import type { Block, Message } from "../../support/simulated-api/index.ts";
import { blocksOf } from "../../support/simulated-api/request.ts";
import type { Fields } from "../../support/transcript.ts";

export type Entry =
  /** One block of a response. Results may come between two blocks of the same one. */
  | { kind: "response"; id: string; block: Block }
  /** A prompt, a notification or a tool's result. `fields` are the rest of its row in a transcript. */
  | { kind: "user"; content: Block[]; fields?: Fields }
  /** What the client attached. `text` is how it is sent, if that is known. */
  | { kind: "note"; attachment: Fields; text?: string | undefined; asSystem?: boolean };

export type Sent = Message & { content: Block[] };

export const MODEL = "claude-opus-5-6";
export const reminder = (text: string) => `<system-reminder>\n${text}\n</system-reminder>`;
export const textBlock = (text: string): Block => ({ type: "text", text });

/** Puts each response's blocks together, before any of its results, as a client does when it sends them. */
export function gathered(entries: readonly Entry[]): Entry[] {
  const places: Entry[][] = [];
  const responses = new Map<string, Entry[]>();
  for (const entry of entries) {
    const earlier = entry.kind === "response" ? responses.get(entry.id) : undefined;
    if (earlier) earlier.push(entry);
    else places.push([entry]);
    if (entry.kind === "response" && !earlier) responses.set(entry.id, places.at(-1)!);
  }
  return places.flat();
}

/** With `inResults`, a note that follows a result rides in that result's text, as Claude Code sends it. */
export function messagesOf(entries: readonly Entry[], { inResults = false } = {}): Sent[] {
  const messages: Sent[] = [];
  const waiting: string[] = [];
  const add = (role: Sent["role"], blocks: Block[]) => {
    if (messages.at(-1)?.role !== role) messages.push({ role, content: [] });
    messages.at(-1)!.content.push(...blocks);
  };
  // The API takes a system message only after all that the user's side has to say.
  const sendWaiting = () => {
    for (const text of waiting.splice(0)) messages.push({ role: "system", content: [textBlock(text)] });
  };
  for (const entry of gathered(entries)) {
    if (entry.kind === "response") {
      sendWaiting();
      add("assistant", [entry.block]);
    } else if (entry.kind === "user") add("user", entry.content);
    else if (entry.text === undefined) continue;
    else if (entry.asSystem) waiting.push(entry.text);
    else {
      const { content = [] } = messages.at(-1) ?? {};
      const last = content.at(-1);
      if (inResults && typeof last?.content === "string")
        content[content.length - 1] = { ...last, content: `${last.content}\n\n${entry.text}` };
      else add("user", [textBlock(entry.text)]);
    }
  }
  sendWaiting();
  return messages.map(resultsFirst);
}

export function resultsFirst({ role, content }: Sent): Sent {
  const rank = ({ type }: Block) => Number(type !== "tool_result");
  return { role, content: content.toSorted((a, b) => rank(a) - rank(b)) };
}

/** An entry as Claude Code's transcript has it, less its place in the chain. */
export function rowOf(entry: Entry, promptTokens: number): Fields {
  if (entry.kind === "user")
    return { type: "user", ...entry.fields, message: { role: "user", content: entry.content } };
  if (entry.kind === "note") {
    const { attachment, text, asSystem } = entry;
    return { type: "attachment", attachment, asSystem, ...(text && { rendered: [{ content: text }] }) };
  }
  const usage = { input_tokens: promptTokens, output_tokens: 50 };
  const message = { id: entry.id, role: "assistant", model: MODEL, content: [entry.block], usage };
  return { type: "assistant", message };
}

/** The entries of a transcript that is one straight chain, as a fork is. */
export function entriesIn(records: any[]): Entry[] {
  return records.flatMap((record): Entry | Entry[] => {
    const { type, message, attachment, rendered = [], asSystem } = record;
    if (type === "attachment") {
      const parts = rendered.flatMap(({ content }: Message) => blocksOf(content));
      const isPlain = parts.length === 1 && parts[0].type === "text";
      return { kind: "note", attachment, text: isPlain ? parts[0].text : undefined, asSystem };
    }
    if (type === "assistant" && message.model !== "<synthetic>")
      return blocksOf(message.content).map((block) => ({ kind: "response", id: message.id, block }));
    if (type !== "user") return [];
    const { isMeta, isCompactSummary, origin, sourceToolUseID } = record;
    const fields = { isMeta, isCompactSummary, origin, sourceToolUseID };
    return { kind: "user", content: blocksOf(message.content), fields };
  });
}
