// One agent's conversation, in the three forms that the client has it: a list of rows, API messages and a transcript.
import { appendFileSync, mkdirSync } from "node:fs";
import { randomUUID } from "node:crypto";
import { dirname } from "node:path";
import type { ListedRow } from "../../../src/plugin/hooks/host.ts";
import type { Block, Message, ResponseMessage } from "../../support/simulated-api/index.ts";
import { blocksOf } from "../../support/simulated-api/request.ts";
import { recordsIn } from "../../support/transcript.ts";

export interface Row {
  uuid: string;
  role: "user" | "assistant";
  content: Block[];
  /** What the client added after a tool result. The list does not show it, and a rebuilt row loses it. */
  attachments?: string[];
  /** A switch of effort that was sent after this row. */
  effort?: string;
  response?: ResponseMessage;
}

const textOf = (content: Block["content"]) =>
  blocksOf(content)
    .flatMap(({ text }) => text ?? [])
    .join("\n");
const ofType = ({ content }: Row, type: string) => content.filter((block) => block.type === type);
const reminder = (text: string) => `<system-reminder>\n${text}\n</system-reminder>`;

/** The client opens every conversation with about 4k tokens of its own notes, and again after a compaction. */
const OPENING = { type: "text", text: reminder("A note on the environment. ".repeat(375)) };

function sentBlocks({ content, attachments = [] }: Row): Block[] {
  if (attachments.length === 0) return content;
  const [result] = content;
  const notes = attachments.map(reminder);
  return typeof result?.content === "string"
    ? [{ ...result, content: [result.content, ...notes].join("\n\n") }]
    : [...content, ...notes.map((text) => ({ type: "text", text }))];
}

function rebuilt({ role, text, toolUses, toolResults = [] }: ListedRow): Row {
  const content: Block[] = [
    ...toolResults.map((result) => ({
      type: "tool_result",
      tool_use_id: result.tool_use_id,
      content: result.text,
      ...(result.isError && { is_error: true }),
    })),
    ...(text === "" ? [] : [{ type: "text", text }]),
    ...toolUses.map((use) => ({ type: "tool_use", id: use.tool_use_id, name: use.tool, input: use.input })),
  ];
  return { uuid: "", role, content };
}

export class History {
  rows: Row[] = [];
  /** Unset from a compaction until the next response. */
  lastResponse: ResponseMessage | undefined;
  lastRequestAt = NaN;
  #head: string | null = null;
  readonly #file: string;
  readonly #stamp: () => object;

  /** `stamp` gives the fields that every line of the transcript has. */
  constructor(file: string, stamp: () => object) {
    this.#file = file;
    this.#stamp = stamp;
    mkdirSync(dirname(file), { recursive: true });
  }

  #write(uuid: string, fields: object) {
    const line = { parentUuid: this.#head, uuid, ...this.#stamp(), ...fields };
    appendFileSync(this.#file, `${JSON.stringify(line)}\n`);
    this.#head = uuid;
  }

  add(row: Omit<Row, "uuid">, uuid: string = randomUUID(), fields: object = {}) {
    const { role, content, response } = row;
    this.rows.push({ ...row, uuid });
    this.#write(uuid, { type: role, message: { ...response, role, content }, ...fields });
  }

  /** Takes up a transcript that something else wrote, from its last compaction on. */
  load(transcript: string) {
    appendFileSync(this.#file, transcript);
    for (const { uuid, subtype, message, isMeta, attachment } of recordsIn(transcript)) {
      this.#head = uuid ?? this.#head;
      if (subtype === "compact_boundary") this.rows = [];
      if (attachment?.prompt)
        this.attach(`The user sent a new message while you were working:\n${attachment.prompt}`);
      else if (attachment) this.attach(attachment.text);
      else if (isMeta) this.attach(message.content.replace(/\n?<\/?system-reminder>\n?/g, ""));
      else if (message) {
        const response = message.role === "assistant" ? message : undefined;
        this.rows.push({ uuid, role: message.role, content: blocksOf(message.content), response });
      }
    }
  }

  /** As the client does when a remote flag tells it to. */
  clearResults(isCleared: (result: Block) => boolean) {
    for (const row of this.rows)
      if (ofType(row, "tool_result").some(isCleared))
        row.content = [{ ...row.content[0]!, content: "[Old tool result content cleared]" }];
  }

  addText(text: string, fields?: object) {
    this.add({ role: "user", content: [{ type: "text", text }] }, undefined, fields);
  }

  /** One row for each block. */
  addResponse(response: ResponseMessage) {
    this.lastResponse = response;
    for (const block of response.content) this.add({ role: "assistant", content: [block], response });
  }

  attach(text: string) {
    (this.rows.at(-1)!.attachments ??= []).push(text);
  }

  addNote(text: string) {
    this.attach(text);
    const rendered = [{ content: reminder(text) }];
    this.#write(randomUUID(), { type: "attachment", attachment: { type: "plugin_note", text }, rendered });
  }

  /** The rows as a compaction hook gets them. Thinking is a row with nothing in it. */
  list(): ListedRow[] {
    return this.rows.map((row) => {
      const toolResults = ofType(row, "tool_result").map((block) => ({
        tool_use_id: block.tool_use_id!,
        text: textOf(block.content),
        isError: block.is_error === true,
      }));
      return {
        role: row.role,
        text: textOf(row.content),
        toolUses: ofType(row, "tool_use").map(({ id, name, input }) => ({
          tool_use_id: id!,
          tool: name!,
          input: input!,
        })),
        ...(toolResults.length > 0 && { toolResults }),
        handle: row.uuid,
      };
    });
  }

  /** Switches of effort are on the wire, but a plugin is not shown them. */
  messages({ withEffort = false } = {}) {
    const messages: (Message & { content: Block[] })[] = [{ role: "user", content: [OPENING] }];
    const calls = new Set(this.rows.flatMap((row) => ofType(row, "tool_use").map(({ id }) => id)));
    for (const listed of this.rows) {
      // A result with no call is not sent, but what was attached to it is.
      const orphan = ofType(listed, "tool_result").some(({ tool_use_id: id }) => !calls.has(id));
      const row = orphan ? { ...listed, content: [] } : listed;
      if (messages.at(-1)?.role !== row.role) messages.push({ role: row.role, content: [] });
      const blocks = sentBlocks(row);
      // A fork can leave a note after the model's words.
      const notes = row.role === "assistant" ? blocks.splice(row.content.length) : [];
      messages.at(-1)!.content.push(...blocks);
      if (notes.length > 0) messages.push({ role: "user", content: notes });
      if (withEffort && row.effort)
        messages.push({ role: "system", content: [], output_config: { effort: row.effort } });
    }
    return messages;
  }

  /** The size of the last request. */
  get promptTokens() {
    const usage = this.lastResponse?.usage;
    return usage && usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
  }

  /** The client's estimate of the next request: the last bill, and three characters a token since. */
  get nextTokens() {
    if (!this.lastResponse) return 0;
    const since = this.rows.slice(this.rows.findLastIndex(({ role }) => role === "assistant") + 1);
    const added = JSON.stringify(since.map(sentBlocks)).length / 3;
    return this.promptTokens! + this.lastResponse.usage.output_tokens + added;
  }

  /** The rows that a summary leaves in place: the last response, without its thinking, and all after it. */
  tail() {
    const start = this.rows.findLastIndex(
      ({ role }, i) => role === "assistant" && this.rows[i - 1]?.role === "user",
    );
    return this.list().filter((_, i) => i >= start && this.rows[i]!.content[0]?.type !== "thinking");
  }

  /** The rows that a compaction's answer stands for: one with a handle is as it was, and any other is built anew. */
  rowsOf(list: readonly ListedRow[]) {
    return list.map((listed) => this.rows.find(({ uuid }) => uuid === listed.handle) ?? rebuilt(listed));
  }

  /** Writes a compaction's boundary, and forgets all before it. */
  startAgain(trigger: string) {
    const compactMetadata = { trigger, preTokens: this.promptTokens };
    const boundary = { subtype: "compact_boundary", parentUuid: null, logicalParentUuid: this.#head };
    this.#write(randomUUID(), { type: "system", ...boundary, compactMetadata });
    this.rows = [];
    this.lastResponse = undefined;
  }

  /** A row that outlasts a compaction is written again, with a new id and no usage. */
  addCopy(row: Row) {
    const response = row.response && { ...row.response, usage: { input_tokens: 0, output_tokens: 0 } };
    this.add({ ...row, response: response as ResponseMessage | undefined });
  }
}
