// Plays out a made-up session and writes it down as the client would, with usage that adds up.
import type { JsonObject } from "../../../base/json.ts";
import { TTL_MS } from "../../../core/billing/cache.ts";
import type { Ttl } from "../../../core/billing/usage.ts";
import { measure } from "../../../core/conversation/tokens.ts";
import { Dice, makePrompt, makeSentence, makeToolUse, type ReadFile } from "./project.ts";

export interface Story {
  readonly seed: number;
  readonly title: string;
  readonly cwd: string;
  readonly model: string;
  readonly ttl: Ttl;
  readonly turns: number;
  /** Minutes that the user is away before some turns, by the turn's number. */
  readonly breaks?: Readonly<Record<number, number>>;
  /** The turn before which the user compacts. */
  readonly compactAt?: number;
}

const PREFIX_TOKENS = 17_400;

class StoryWriter {
  readonly dice: Dice;
  readonly id: string;
  clock: number;
  readonly #story: Story;
  readonly #emit: (record: JsonObject) => void;
  readonly #readings: ReadFile[] = [];
  #parent: string | null = null;
  #tokens = PREFIX_TOKENS;
  #cached = 0;
  #cachedAt = -Infinity;

  constructor(story: Story, startAt: number, emit: (record: JsonObject) => void) {
    this.dice = new Dice(story.seed);
    this.id = this.dice.uuid();
    this.clock = startAt;
    this.#story = story;
    this.#emit = emit;
  }

  row(type: string, fields: JsonObject, sentText = ""): void {
    const uuid = this.dice.uuid();
    this.clock += this.dice.between(7000, 12_000);
    const timestamp = new Date(this.clock).toISOString();
    const session = { cwd: this.#story.cwd, sessionId: this.id, version: "2.1.358", gitBranch: "main" };
    this.#emit({
      parentUuid: this.#parent,
      isSidechain: false,
      type,
      ...fields,
      uuid,
      timestamp,
      ...session,
    });
    this.#parent = uuid;
    if (sentText !== "") this.#tokens += measure(sentText).units + 8;
  }

  say(text: string, fields: JsonObject = {}): void {
    this.row("user", { message: { role: "user", content: text }, ...fields }, text);
  }

  respond(blocks: readonly JsonObject[], shownText: string): void {
    const { dice } = this;
    const { model, ttl } = this.#story;
    const thinking = dice.next() < 0.45 ? dice.skewed(40, 1500) : 0;
    const output = thinking + measure(shownText).units + 4;
    const read = this.clock - this.#cachedAt < TTL_MS[ttl] ? this.#cached : 0;
    const written = this.#tokens - read - 2;
    const usage = {
      input_tokens: 2,
      cache_creation_input_tokens: written,
      cache_read_input_tokens: read,
      cache_creation: {
        ephemeral_5m_input_tokens: 0,
        ephemeral_1h_input_tokens: 0,
        [`ephemeral_${ttl}_input_tokens`]: written,
      },
      output_tokens: output,
      output_tokens_details: { thinking_tokens: thinking },
      service_tier: "standard",
    };
    this.#cached = read + written;
    this.#cachedAt = this.clock;
    const id = `msg_${dice.hex(24)}`;
    const requestId = `req_${dice.hex(24)}`;
    const thought =
      thinking > 0 ? [{ type: "thinking", thinking: "", signature: dice.hex(300 + thinking * 4) }] : [];
    const stop = blocks.at(-1)?.type === "tool_use" ? "tool_use" : "end_turn";
    const response = { id, type: "message", role: "assistant", model };
    for (const block of [...thought, ...blocks])
      this.row("assistant", {
        message: { ...response, content: [block], stop_reason: stop, usage },
        requestId,
      });
    this.#tokens += output;
  }

  useTool(): void {
    const { dice } = this;
    const { name, input, result, display } = makeToolUse(dice, this.#story.cwd, this.#readings);
    const id = `toolu_${dice.hex(24)}`;
    const remark = dice.next() < 0.3 ? makeSentence(dice) : "";
    const call = { type: "tool_use", id, name, input };
    this.respond(remark ? [{ type: "text", text: remark }, call] : [call], remark + JSON.stringify(call));
    const content = [{ type: "tool_result", tool_use_id: id, content: result }];
    this.row("user", { message: { role: "user", content }, toolUseResult: display }, result);
  }

  compact(): void {
    const compactMetadata = { trigger: "manual", preTokens: this.#tokens };
    const logicalParentUuid = this.#parent;
    this.#parent = null;
    this.#tokens = PREFIX_TOKENS;
    this.#cached = PREFIX_TOKENS - 2;
    this.row("system", { subtype: "compact_boundary", logicalParentUuid, compactMetadata });
    this.say(Array.from({ length: 120 }, () => makeSentence(this.dice)).join(" "), {
      isCompactSummary: true,
    });
  }
}

/** Emits the session's records, and returns its id and the time of its last row. */
export function tell(
  story: Story,
  startAt: number,
  emit: (record: JsonObject) => void,
): { id: string; endAt: number } {
  const writer = new StoryWriter(story, startAt, emit);
  const { dice } = writer;
  for (let turn = 0; turn < story.turns; turn++) {
    writer.clock += (story.breaks?.[turn] ?? dice.next() * 2) * 60_000;
    if (turn === story.compactAt) writer.compact();
    writer.say(turn === 0 ? `${story.title}.` : makePrompt(dice));
    if (turn === 0) {
      const content = Array.from({ length: 40 }, (_, i) => `- skill-${i}: ${makeSentence(dice)}`).join("\n");
      writer.row("attachment", { attachment: { type: "skill_listing", content } }, content);
    }
    for (let steps = dice.between(4, 18); steps > 0; steps--) writer.useTool();
    const text = Array.from({ length: dice.between(2, 12) }, () => makeSentence(dice)).join(" ");
    writer.respond([{ type: "text", text }], text);
  }
  emit({ type: "custom-title", customTitle: `Sample: ${story.title}`, sessionId: writer.id });
  return { id: writer.id, endAt: writer.clock };
}
