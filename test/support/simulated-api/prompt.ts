// A request as the model meets it: one list of parts, in the order tools, system, messages.
import type { Model } from "./models.ts";
import {
  blocksOf,
  referencedTool,
  withNested,
  type Block,
  type Message,
  type RequestBody,
  type Tool,
} from "./request.ts";

export interface Part {
  tier: "tools" | "system" | "messages";
  /** Where the part is in the request, as error messages write it. */
  path: string;
  /** A tool's definition is a block of type "tool". */
  block: Block;
  /** The deferred tools that expand here. */
  loads: Tool[];
  message?: Message;
  /** The lifetimes of the markers on and inside the block. */
  markers: ("5m" | "1h")[];
}

/** Consecutive messages of one role, which the API merges. */
export interface Turn {
  role: Message["role"];
  path: string;
  parts: Part[];
}

export interface Prompt {
  body: RequestBody;
  model: Model;
  betas: Set<string>;
  parts: Part[];
  turns: Turn[];
}

export function readPrompt(body: RequestBody, model: Model, betas: Set<string>): Prompt {
  const tools = body.tools ?? [];
  const deferred = new Map(tools.filter((tool) => tool.defer_loading).map((tool) => [tool.name, tool]));
  const partOf = (tier: Part["tier"], path: string, block: Block, message?: Message): Part => ({
    tier,
    path,
    block,
    message,
    loads: withNested(block).flatMap((inner) => deferred.get(referencedTool(inner) ?? "") ?? []),
    markers: withNested(block).flatMap(({ cache_control: marker }) => (marker ? [marker.ttl ?? "5m"] : [])),
  });

  const toolParts = tools.flatMap((tool, i) =>
    tool.defer_loading
      ? []
      : [
          partOf("tools", `tools.${i}`, {
            type: "tool",
            name: tool.name,
            definition: definitionOf(tool),
            cache_control: tool.cache_control,
          }),
        ],
  );
  const systemParts = blocksOf(body.system).map((block, i) => partOf("system", `system.${i}`, block));
  // Stripped by position: anywhere else, the client's billing block is ordinary text.
  if (systemParts[0]?.block.text?.startsWith("x-anthropic-billing-header:")) systemParts.shift();

  const turns: Turn[] = [];
  for (const [i, message] of body.messages.entries()) {
    const parts = blocksOf(message.content).map((block, j) =>
      partOf("messages", `messages.${i}.content.${j}`, block, message),
    );
    const last = turns.at(-1);
    if (last?.role === message.role) last.parts.push(...parts);
    else turns.push({ role: message.role, path: `messages.${i}`, parts });
  }
  return {
    body,
    model,
    betas,
    turns,
    parts: [...toolParts, ...systemParts, ...turns.flatMap((turn) => turn.parts)],
  };
}

export function definitionOf({
  cache_control: _marker,
  defer_loading: _deferred,
  ...definition
}: Tool): object {
  return definition;
}

export function thinkingIsOn({ body, model }: Prompt): boolean {
  return body.thinking ? body.thinking.type !== "disabled" : model.alwaysThinks;
}

/**
 * What a part says, free of markers and of the choice between equal spellings. The cache takes it as
 * "exact"; thinking is bound to the "loose" form, which also forgives key order and outer whitespace.
 */
export function fingerprint(part: Part, precision: "exact" | "loose"): string {
  const said = [
    part.message?.role ?? part.tier,
    part.message?.clear_at,
    essence(part.block, precision),
    part.loads.map(definitionOf),
  ];
  return JSON.stringify(said, precision === "loose" ? (_key, value) => sortKeys(value) : undefined);
}

function essence(block: Block, precision: "exact" | "loose"): unknown {
  const { cache_control: _marker, caller: _caller, ...fields } = block;
  if (precision === "loose") fields.text = block.text?.trim();
  if (block.type !== "tool_result") return sortKeys(fields);
  const content = blocksOf(block.content).map((inner) => essence(inner, precision));
  return sortKeys({ ...fields, content, is_error: block.is_error ?? false });
}

function sortKeys(value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)));
}
