// What every cut promises, judged from the session as it happened, what is now sent, and the store.
import { expect } from "vitest";
import { recall } from "../../../src/index.ts";
import { listPieces, PackReader, readPiece } from "../../../src/store/content/packs.ts";
import type { Block } from "../../support/simulated-api/index.ts";
import { findModel } from "../../support/simulated-api/models.ts";
import { readPrompt } from "../../support/simulated-api/prompt.ts";
import { blocksOf, isThinking, parseRequest } from "../../support/simulated-api/request.ts";
import { reviewThinking } from "../../support/simulated-api/thinking.ts";
import { validate } from "../../support/simulated-api/validation.ts";
import { pointerIds } from "../../support/transcript.ts";
import { messagesOf, MODEL, textBlock, type Entry, type Sent } from "./entries.ts";
import { linesOf, logIn, textOf, type FoundLog, type Line } from "./logs.ts";

/** Claude Code moves a longer result to a file. */
const MAX_RESULT_CHARS = 50_000;
/** Notes that say nothing the next step needs. A cut may take those, and must store the first two kinds. */
const STORED_NOTE = /^(?:hook_additional_context|edited_text_file)$/;
const LASTING_NOTE = /^(?:queued_command|nested_memory|plan_mode)$/;

export function promptOf(sent: readonly Sent[]) {
  const endsWell = sent.at(-1)?.role !== "assistant";
  const messages = endsWell ? sent : [...sent, { role: "user", content: [textBlock("Go on.")] }];
  const body = parseRequest(Buffer.from(JSON.stringify({ model: MODEL, max_tokens: 4096, messages })));
  return readPrompt(body, findModel(MODEL), new Set());
}

/** Why the simulated API refuses these messages, with signatures enforced. Undefined if it takes them. */
export function refusalOf(sent: readonly Sent[]): string | undefined {
  try {
    const prompt = promptOf(sent);
    validate(prompt, { checkToolReferences: false });
    reviewThinking(prompt, true);
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

const blocksIn = (messages: readonly Sent[], type: string) =>
  messages.flatMap(({ content }) => content.filter((block) => block.type === type));

/** Each response less its thinking, as JSON. One that was nothing but thinking is left out. */
const responsesIn = (messages: readonly Sent[]) =>
  messages.flatMap(({ role, content }) => {
    const shown = role === "assistant" ? content.filter((block) => !isThinking(block)) : [];
    return shown.length > 0 ? JSON.stringify(shown) : [];
  });

/** The exact bytes of a text or of media. */
const bytesOf = ({ text, source }: Block) =>
  source?.data === undefined
    ? Buffer.from(text ?? "")
    : Buffer.from(source.data, source.type === "text" ? "utf8" : "base64");

/** What the client, and not the user, puts in the user's role. A cut may leave a pointer for it. */
const isClients = (text: string) =>
  /^(?:<(?:system-reminder|task-notification|bash-stdout|local-command-stdout)>|\[lagan:)/.test(text);

/** The shape that a cut has left, by which two ways of cutting can be compared. */
export interface Shape {
  readonly calls: string[];
  readonly pointers: string[];
  /** Each carrier, with the number of calls in its log. */
  readonly logs: string[];
}

export class Judgement {
  readonly #entries: readonly Entry[];
  readonly #original: Sent[];
  readonly #sent: readonly Sent[];
  readonly #home: string;
  readonly #store: PackReader;
  readonly #results: Map<string | undefined, Block>;
  /** By the id of the call whose result carries it. */
  readonly logs = new Map<string | undefined, FoundLog>();

  constructor(entries: readonly Entry[], sent: readonly Sent[], home: string) {
    this.#entries = entries;
    this.#original = messagesOf(entries);
    this.#sent = sent;
    this.#home = home;
    this.#store = new PackReader(home);
    this.#results = new Map(
      blocksIn(this.#original, "tool_result").map((block) => [block.tool_use_id, block]),
    );
    for (const result of blocksIn(sent, "tool_result")) {
      const log = logIn(textOf(result), textOf(this.#results.get(result.tool_use_id)!));
      if (log) this.logs.set(result.tool_use_id, log);
    }
  }

  expectPromisesKept() {
    this.#expectWholeResponses();
    this.#expectEveryWordInOrder();
    this.#expectNothingNewInUsersRole();
    this.#expectLastingNotes();
    this.#expectKeptResultsToRecall();
    this.#expectLinesToRecall();
    const refusal = refusalOf(this.#sent);
    // A real transcript can hold what the API would refuse, which the client mends as it sends it.
    if (refusal !== undefined) expect(refusalOf(this.#original.map(withoutThinking)), refusal).toBeDefined();
  }

  /** This also shows that no input holds a pointer, and that no response is parted from its calls. */
  #expectWholeResponses() {
    const made = responsesIn(this.#original);
    let next = 0;
    for (const response of responsesIn(this.#sent)) {
      next = made.indexOf(response, next) + 1;
      expect(next, `the model never made, or not at this point: ${response.slice(0, 300)}`).toBeGreaterThan(
        0,
      );
    }
  }

  /** The prompts, the model's words and its calls, as a reader meets them. */
  #story(messages: readonly Sent[], withCalls: boolean): string[] {
    const told = (line: Line) => ("said" in line ? `model: ${line.said}` : withCalls ? "call" : []);
    return messages.flatMap(({ role, content }) =>
      content.flatMap(({ type, text = "", tool_use_id }, i) => {
        if (type === "tool_use") return withCalls ? "call" : [];
        if (type === "text" && role === "assistant") return text.trim() ? `model: ${text}` : [];
        if (type === "text") return role === "user" && !isClients(text) ? `user: ${text.trim()}` : [];
        const lines = messages === this.#sent ? (this.logs.get(tool_use_id)?.lines ?? []) : [];
        if (lines.length > 0) expect(content[i + 1]?.type, "what follows a log").not.toBe("tool_result");
        return lines.flatMap(told);
      }),
    );
  }

  #expectEveryWordInOrder() {
    const isBrief = [...this.logs.values()].some(({ lines }) => lines.some((line) => "callsIn" in line));
    expect(this.#story(this.#sent, !isBrief)).toEqual(this.#story(this.#original, !isBrief));
  }

  #expectNothingNewInUsersRole() {
    const partsIn = (messages: readonly Sent[]) =>
      messages
        .flatMap(({ role, content }) => (role === "assistant" ? [] : content))
        .filter(({ type }) => type !== "tool_result");
    const bare = (block: Block) =>
      (block.text ?? block.source?.data ?? "").replace(/<\/?system-reminder>/g, "").trim();
    const originals = new Set(partsIn(this.#original).map(bare));
    const sent = partsIn(this.#sent);
    for (const block of sent) {
      if (originals.has(bare(block))) continue;
      const [, id] = /^(?:<[a-z-]+>\n)*\[lagan:([0-9a-f]{12}) /.exec(block.text ?? "") ?? [];
      expect(id, `new in the user's role: ${bare(block).slice(0, 300)}`).toBeDefined();
      const { kind, bytes } = this.#store.recall(id!);
      expect(originals).toContain(
        bare({ type: "text", text: bytes.toString(kind === "text" ? "utf8" : "base64") }),
      );
    }
  }

  #expectLastingNotes() {
    const texts = this.#sent.flatMap(({ content }) => content.map((block) => block.text ?? textOf(block)));
    let stored: string[] | undefined;
    for (const entry of this.#entries) {
      if (entry.kind !== "note" || entry.text === undefined) continue;
      const { type, commandMode } = entry.attachment;
      const words = entry.text.replace(/<\/?system-reminder>/g, "").trim();
      const lasts = LASTING_NOTE.test(String(type)) && commandMode !== "task-notification";
      if (!(lasts || STORED_NOTE.test(String(type))) || texts.some((text) => text.includes(words))) continue;
      expect(lasts, `no longer sent: ${words.slice(0, 300)}`).toBe(false);
      stored ??= listPieces(this.#home).pieces.map((piece) => readPiece(piece)!.bytes.toString());
      expect(
        stored.some((text) => text.includes(words)),
        `neither sent nor stored: ${words.slice(0, 300)}`,
      ).toBe(true);
    }
  }

  /** What the pointers in a text stand for, and the pointers in that in turn. */
  #behind(text: string, seen = new Set<string>()): Buffer[] {
    return pointerIds(text).flatMap((id) => {
      const content = seen.has(id) ? undefined : this.#store.find(id);
      seen.add(id);
      return content ? [content.bytes, ...this.#behind(content.bytes.toString("latin1"), seen)] : [];
    });
  }

  /** The parts of a call's result that are not in `text`, and that no pointer in it gives back byte for byte. */
  #lostParts(callId: string | undefined, text: string, kept: Block[] = []): string[] {
    const parts = blocksOf(this.#results.get(callId)?.content);
    const missing = parts.filter((part) =>
      part.text === undefined
        ? !kept.some((each) => JSON.stringify(each) === JSON.stringify(part))
        : !text.includes(part.text),
    );
    const stored = missing.length > 0 ? this.#behind(text) : [];
    return missing.flatMap((part) => {
      const bytes = bytesOf(part);
      // On the wire, a reminder at a result's end cannot be told from the client's note, and is treated as one.
      const own = Buffer.from((part.text ?? "").split("<system-reminder>")[0]!.trimEnd());
      const isCopy = (each: Buffer) =>
        each.equals(bytes) ||
        (part.text?.includes("<system-reminder>") && each.equals(own)) ||
        // A plugin can give a result only one text, so it joins the parts, and any note that it puts back.
        (parts.length > 1 && part.text !== undefined && each.includes(bytes)) ||
        ["[lagan:", "<system-reminder>"].some((note) => String(each).startsWith(`${part.text}\n${note}`));
      const isStored = stored.some(isCopy);
      return isStored ? [] : `${callId}: ${bytes.toString("utf8", 0, 200)}`;
    });
  }

  #expectKeptResultsToRecall() {
    for (const result of blocksIn(this.#sent, "tool_result")) {
      const { tool_use_id: id, is_error = false } = result;
      const log = this.logs.get(id);
      const text = textOf(result);
      expect(is_error).toBe(this.#results.get(id)!.is_error ?? false);
      expect(this.#lostParts(id, log ? text.replace(log.text, "") : text, blocksOf(result.content))).toEqual(
        [],
      );
      if (log) expect(text.length, "a result with its log").toBeLessThan(MAX_RESULT_CHARS);
    }
  }

  /** The id of each call in a log, also of those whose lines have become a pointer. */
  #callIdsIn(lines: readonly Line[]): string[] {
    return lines.flatMap((line) => {
      if ("callsIn" in line)
        return this.#callIdsIn(linesOf(this.#store.recall(line.callsIn).bytes.toString()));
      return "callId" in line ? line.callId : [];
    });
  }

  #expectLinesToRecall() {
    const kept = new Set(blocksIn(this.#sent, "tool_use").map(({ id }) => id));
    const folded = blocksIn(this.#original, "tool_use").filter(({ id }) => !kept.has(id));
    const lineIds = [...this.logs.values()].flatMap(({ lines }) => this.#callIdsIn(lines));
    expect(lineIds, "one line for each folded call").toHaveLength(folded.length);
    for (const [i, { id, input }] of folded.entries()) {
      const record = this.#store.recall(lineIds[i]!).bytes.toString();
      expect(this.#behind(record).map(String)).toContain(JSON.stringify(input));
      expect(
        this.#lostParts(
          id,
          pointerIds(record)
            .map((each) => `[lagan:${each} `)
            .join(""),
        ),
      ).toEqual([]);
      // The user's own way opens the store anew each time, so a few calls stand for all.
      if (i % Math.ceil(folded.length / 4) !== 0) continue;
      const shown = recall(this.#home, lineIds[i]!).bytes.toString();
      const strings = Object.values(input!).filter((value) => typeof value === "string");
      const texts = blocksOf(this.#results.get(id)!.content).flatMap(
        ({ text }) => text?.split("<system-reminder>")[0]!.trimEnd() ?? [],
      );
      for (const text of [...strings, ...texts]) expect(shown).toContain(text);
    }
  }

  get shape(): Shape {
    const isPointer = ({ tool_use_id: id, content }: Block) =>
      blocksOf(content).some(
        ({ text = "" }) =>
          /^\[lagan:\w+ (?!log )/.test(text) && !textOf(this.#results.get(id)!).includes(text.slice(0, 19)),
      );
    return {
      calls: blocksIn(this.#sent, "tool_use").map(({ id }) => id!),
      pointers: blocksIn(this.#sent, "tool_result").flatMap((result) =>
        isPointer(result) ? result.tool_use_id! : [],
      ),
      logs: Array.from(this.logs, ([carrier, { lines }]) => `${carrier} ${this.#callIdsIn(lines).length}`),
    };
  }
}

const withoutThinking = ({ role, content }: Sent): Sent => ({
  role,
  content: content.map((block) => (isThinking(block) ? { ...block, signature: "" } : block)),
});
