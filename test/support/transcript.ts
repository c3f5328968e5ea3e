// Builds made-up transcripts. Rows are 20 s apart: the client would hide a broken chain under 6 s.
import { crc32, deflateSync } from "node:zlib";
import { createHash } from "node:crypto";

export type Fields = Record<string, unknown>;

export const uuidOf = (name: string) =>
  createHash("sha256")
    .update(name)
    .digest("hex")
    .replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");

/** Text that no other name gives, long enough to be cut. */
export const bulk = (name: string, lines = 60) =>
  Array.from({ length: lines }, (_, i) => `${name} line ${i + 1} of some ordinary output`).join("\n");

/** A black PNG. The client decodes the images that it is given, so this is a real one. */
export function png(width: number, height: number) {
  const chunk = (type: string, data: Buffer) => {
    const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
    bytes.writeUInt32BE(data.length);
    bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
    return bytes;
  };
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0]);
  header.writeUInt32BE(width);
  header.writeUInt32BE(height, 4);
  const pixels = deflateSync(Buffer.alloc((Math.ceil(width / 8) + 1) * height));
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", header),
    chunk("IDAT", pixels),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

export const imageBlock = (bytes: Buffer) => ({
  type: "image",
  source: { type: "base64", media_type: "image/png", data: bytes.toString("base64") },
});

export class Builder {
  readonly id: string;
  records: Fields[] = [];
  model = "claude-opus-5-6";
  ttl = "5m";
  /** The row that the next one follows. */
  head: string | null = null;
  clock: number;
  /** The prompt size that the next response is billed. */
  tokens = 20_000;
  #count = 0;
  #cached = 0;

  constructor(name = "session", startAt = Date.UTC(2026, 10, 2, 9)) {
    this.id = uuidOf(name);
    this.clock = startAt;
  }

  row(type: string, fields: Fields = {}) {
    const uuid = uuidOf(`${this.id}/${this.#count++}`);
    const timestamp = new Date((this.clock += 20_000)).toISOString();
    const session = { sessionId: this.id, cwd: "/made/up", version: "2.1.358" };
    this.records.push({
      parentUuid: this.head,
      isSidechain: false,
      type,
      uuid,
      timestamp,
      ...session,
      ...fields,
    });
    this.head = uuid;
    return uuid;
  }

  loose(type: string, fields: Fields = {}) {
    this.records.push({ type, sessionId: this.id, ...fields });
  }

  user(content: unknown, fields: Fields = {}) {
    this.tokens += Math.round(JSON.stringify(content).length / 2.6);
    return this.row("user", { message: { role: "user", content }, ...fields });
  }

  attach(attachment: Fields, fields: Fields = {}) {
    return this.row("attachment", { attachment, ...fields });
  }

  /** One row for each block, as the client writes a response. */
  respond(blocks: Fields[], usageFields: Fields = {}) {
    const id = `msg_${uuidOf(`${this.id}/m${this.#count}`).slice(-12)}`;
    const thought = blocks.some((block) => block.type === "thinking") ? 300 : 0;
    const output = thought + 30 + Math.round(JSON.stringify(blocks).length / 2.6);
    const read = Math.min(this.#cached, this.tokens - 2);
    const written = this.tokens - 2 - read;
    const usage = {
      input_tokens: 2,
      cache_creation_input_tokens: written,
      cache_read_input_tokens: read,
      cache_creation: { [`ephemeral_${this.ttl}_input_tokens`]: written },
      output_tokens: output,
      ...usageFields,
    };
    this.#cached = this.tokens - 2;
    this.tokens += output;
    return blocks.map((block) =>
      this.row("assistant", {
        message: { id, type: "message", role: "assistant", model: this.model, content: [block], usage },
      }),
    );
  }

  say(text: string) {
    return this.respond([{ type: "text", text }])[0]!;
  }

  call(name: string, input: Fields) {
    return {
      type: "tool_use",
      id: `toolu_${uuidOf(`${this.id}/t${this.#count++}`).slice(-12)}`,
      name,
      input,
    };
  }

  result(call: { id: string }, content: unknown, fields: Fields = {}) {
    return this.user([{ type: "tool_result", tool_use_id: call.id, content, ...fields }], {
      toolUseResult: { copy: content },
    });
  }

  tool(name: string, input: Fields, content: unknown, fields: Fields = {}) {
    const call = this.call(name, input);
    this.respond([call]);
    return this.result(call, content, fields);
  }

  bash(command: string, content: unknown, fields: Fields = {}) {
    return this.tool("Bash", { command }, content, fields);
  }

  /** Calls made at once: each result's parent is its own call, so only the last is on the chain. */
  parallel(uses: [name: string, input: Fields, content: unknown][]) {
    const calls = uses.map(([name, input]) => this.call(name, input));
    const rows = this.respond(calls);
    for (const [i, call] of calls.entries()) {
      this.head = rows[i]!;
      this.result(call, uses[i]![2]);
    }
  }

  compact(summary: string, preserved: string[] = []) {
    const anchorUuid = uuidOf(`${this.id}/${this.#count + 1}`);
    const kept = preserved.length > 0 && {
      preservedSegment: { headUuid: preserved[0], anchorUuid, tailUuid: preserved.at(-1) },
      preservedMessages: { anchorUuid, uuids: preserved },
    };
    const compactMetadata = { trigger: "manual", preTokens: this.tokens, ...kept };
    this.row("system", {
      subtype: "compact_boundary",
      parentUuid: null,
      logicalParentUuid: this.head,
      compactMetadata,
    });
    this.tokens = 20_000;
    this.#cached = 19_000;
    return this.user(summary, { isCompactSummary: true });
  }

  /** Enough small turns to take everything before them out of the recent requests. */
  age(turns = 6) {
    for (let i = 0; i < turns; i++) {
      this.user(`question ${this.#count}`);
      this.say(`answer ${this.#count}`);
    }
    return this;
  }

  lines() {
    return this.records.map((record) => JSON.stringify(record));
  }

  text() {
    return `${this.lines().join("\n")}\n`;
  }
}

export const thinking = { type: "thinking", thinking: "", signature: "c2lnbmVkIGVsc2V3aGVyZQ==" };

/** A short session with two results worth cutting. */
export function ordinary(name = "session", startAt?: number) {
  const session = new Builder(name, startAt);
  session.user("Find out why the import is slow.");
  session.tool("Read", { file_path: "/made/up/import.ts" }, bulk("import"));
  session.bash("node profile.js", bulk("profile"));
  session.say("The parser runs twice.");
  // Long enough that the file is no longer in use.
  return session.age(14);
}

export const recordsIn = (text: string) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

export const pointerIds = (text: string) =>
  [...text.matchAll(/\[lagan:([0-9a-f]{12}) /g)].map((match) => match[1]!);
