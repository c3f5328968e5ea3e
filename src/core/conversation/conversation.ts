// What the model sees, as a flat list of blocks: one for each text, image, tool call or part of a result.
//
// A block does not keep its text, so that a huge session fits in memory. It has the text's size, the few facts that a
// cut needs, and its place in the source, from which the text can be read again.
import type { JsonPath } from "../../base/json.ts";
import type { Model, ReasoningRule } from "../billing/models.ts";
import type { NamedDocument } from "./documents.ts";
import type { ImageSize, TextSize } from "./tokens.ts";
import type { ToolCall } from "./tools.ts";
import type { Call } from "../billing/usage.ts";

export type BlockKind =
  /** What the user typed or pasted. */
  | "prompt"
  /** What the assistant said. */
  | "reply"
  /** What a compaction left of the earlier conversation. */
  | "summary"
  | "thinking"
  /** A tool call, less its long strings. */
  | "call"
  /** One long string inside a tool call's input. */
  | "input"
  /** A tool result, or one part of it. */
  | "result"
  /** The record of folded rounds that lagan added to a result. It shares that result's string. */
  | "log"
  /** Context that the client added. */
  | "injected";

/** What protects a block: nothing, every level below `max`, or every level. */
export type Hold = "none" | "valued" | "always";

export type BlockForm =
  | "text"
  | "image"
  | "document"
  /** A pointer; a `guide` also says how to recall. */
  | "pointer"
  | "guide"
  /** The client's stand-in for content that is elsewhere or gone, such as "file unchanged". */
  | "stub"
  /** A type of block that lagan does not look into; its label is the type. */
  | "opaque";

/** How a tool call ended. `failing` is a check or an edit that is not marked as an error, but did not show that it worked. */
type Ending = "ok" | "failing" | "error";

export interface LogFacts {
  /** How many calls it stands for. */
  readonly calls: number;
  /** The size of the model's words in it, which stay when it is folded further. */
  readonly saidChars: number;
  readonly saidUnits: number;
  /** The size of its note on where the work stood; 0 if it has none. */
  readonly stateUnits: number;
  /** Its lines for calls have become one pointer. */
  readonly brief: boolean;
  /** It says how to recall. */
  readonly guided: boolean;
}

/** What a reader found in a block's text that a cut must know, since a block does not keep its text. Few have any. */
export interface Facts {
  readonly log?: LogFacts;
  /** For thinking by another provider's model than the conversation's: the rule of the model that wrote it. */
  readonly reasoning?: ReasoningRule;
  /** How much of a result's text is the client's frame around the output. */
  readonly frameChars?: number;
  /** A failed command's, where the client records it beside the result. */
  readonly exitCode?: string;
  /** The ids of background work that it reports as started, or as ended. */
  readonly startedTask?: string;
  readonly endedTasks?: readonly string[];
  /** The client shortened what a command printed. */
  readonly isShortened?: boolean;
  /** The lines in which a command says that it could not read a file. */
  readonly complaints?: readonly string[] | undefined;
  /** The documents that a prompt names. */
  readonly documents?: readonly NamedDocument[];
}

/** A reader gives blocks with no `tokens`. A Conversation holds weighed copies of them, which nothing changes. */
export interface Block extends TextSize {
  readonly kind: BlockKind;
  readonly form: BlockForm;
  /** The name of an injected block's kind, or of an input's field. */
  readonly label: string;
  /** Which of the source's messages holds the block. */
  readonly source: number;
  /** Where in that message: the string or media block that a pointer would replace. */
  readonly path: JsonPath;
  /** The tag that must stay around the pointer, for the client to know the message's kind. */
  readonly envelope: string | undefined;
  readonly image: ImageSize | undefined;
  readonly toolUseId: string | undefined;
  readonly outcome: Ending;
  readonly facts: Facts | undefined;
  call: ToolCall | undefined;
  hold: Hold;
  /** The response that the block is part of or follows, from 1; 0 before the first. */
  step: number;
  /** Its weight in the window. */
  tokens: number;
  /** What its pointer says and weighs, once something has asked. A policy asks at every prompt. */
  description: string | undefined;
  pointer: TextSize | undefined;
  /** The block that a reader gave, of which this one is a copy. */
  readonly origin?: Block | undefined;
}

export interface Conversation {
  readonly blocks: readonly Block[];
  /** The call that produced each step's response; index 0 is step 1. Undefined where none was billed. */
  readonly calls: readonly (Call | undefined)[];
  /** The model that would get the next request. */
  readonly model: Model;
}

/** A conversation as a reader gives it. Its blocks may be shared with other eras or requests. */
export interface Unweighed extends Conversation {
  /** The step of each of the source's messages. */
  readonly stepOf: (source: number) => number;
  /** The client leaves out a result whose call is missing. */
  readonly dropsOrphans?: boolean;
  /** The reader has no further use for its unweighed blocks, so they need no copies. */
  readonly handedOver?: boolean;
}

/** Where something lies in its source. */
export interface BlockPlace {
  readonly source: number;
  readonly path: JsonPath;
}

export type BlockFields = Pick<Block, "kind"> & Partial<Omit<Block, keyof TextSize | keyof BlockPlace>>;

/** Makes an unweighed block. Every block has the same fields in the same order, which keeps millions of them small and fast. */
export function makeBlock(size: TextSize, place: BlockPlace, fields: BlockFields): Block {
  return {
    kind: fields.kind,
    form: fields.form ?? "text",
    label: fields.label ?? "",
    source: place.source,
    path: place.path,
    envelope: fields.envelope,
    image: fields.image,
    toolUseId: fields.toolUseId,
    outcome: fields.outcome ?? "ok",
    facts: fields.facts,
    call: fields.call,
    hold: fields.hold ?? "always",
    step: 0,
    tokens: 0,
    description: undefined,
    pointer: undefined,
    chars: size.chars,
    lines: size.lines,
    units: size.units,
    fingerprint: size.fingerprint,
  };
}

/** A copy of a block with another step and weight. Spelled out, as a spread is several times slower. */
export function copyBlock(block: Block, step: number, tokens: number): Block {
  return {
    kind: block.kind,
    form: block.form,
    label: block.label,
    source: block.source,
    path: block.path,
    envelope: block.envelope,
    image: block.image,
    toolUseId: block.toolUseId,
    outcome: block.outcome,
    facts: block.facts,
    call: block.call,
    hold: block.hold,
    step,
    tokens,
    description: undefined,
    pointer: undefined,
    chars: block.chars,
    lines: block.lines,
    units: block.units,
    fingerprint: block.fingerprint,
    origin: block.origin ?? block,
  };
}

/** The block that a reader gave, by which the copies of one block can be matched. */
export const originalBlock = (block: Block): Block => block.origin ?? block;

export function isFromModel({ kind }: Block): boolean {
  return kind === "reply" || kind === "thinking" || kind === "call" || kind === "input";
}

export function isMedia({ form }: Block): boolean {
  return form === "image" || form === "document";
}

/** A result's size without the client's frame. */
export const outputChars = ({ chars, facts }: Block): number => chars - (facts?.frameChars ?? 0);

/** Whether a block is a pointer that an earlier cut left. */
export function isCut({ form }: Block): boolean {
  return form === "pointer" || form === "guide";
}

/** The blocks of one response, and all that follow it until the next response. It is never empty. */
export type Step = readonly Block[];

/** Splits a conversation's blocks into its steps, in order. */
export function* splitSteps(blocks: readonly Block[]): Generator<Step> {
  for (let start = 0, end = 0; start < blocks.length; start = end) {
    while (blocks[end]?.step === blocks[start]!.step) end++;
    yield blocks.slice(start, end);
  }
}

export function sumTokens(blocks: Iterable<Block>): number {
  let sum = 0;
  for (const block of blocks) sum += block.tokens;
  return sum;
}

/** Gives each result its call, and the call's hold. Returns the results that have none. */
function pairResults(blocks: readonly Block[]): Set<Block> {
  const calls = new Map<string, ToolCall>();
  for (const { kind, call } of blocks)
    if (kind === "call" && call && !calls.has(call.id)) calls.set(call.id, call);
  const orphans = new Set<Block>();
  for (const block of blocks) {
    // Where an id is used again, the nearest call counts.
    if (block.kind === "call" && block.call) calls.set(block.call.id, block.call);
    if (block.kind !== "result") continue;
    block.call = calls.get(block.toolUseId ?? "");
    if (!block.call) orphans.add(block);
    else if (block.hold === "none" || block.call.hold === "always") block.hold = block.call.hold;
  }
  return orphans;
}

export interface Assembled {
  readonly conversation: Conversation;
  /** Results whose call is missing. */
  readonly orphans: ReadonlySet<Block>;
}

/** Makes a conversation whose blocks the caller may weigh. Each is given its step, and each result its call. */
export function assembleConversation({
  blocks,
  calls,
  model,
  stepOf,
  dropsOrphans,
  handedOver,
}: Unweighed): Assembled {
  if (handedOver) for (const block of blocks) block.step = stepOf(block.source);
  const own = handedOver ? blocks : blocks.map((block) => copyBlock(block, stepOf(block.source), 0));
  const orphans = pairResults(own);
  const sent = dropsOrphans && orphans.size > 0 ? own.filter((block) => !orphans.has(block)) : own;
  return { conversation: { blocks: sent, calls, model }, orphans };
}
