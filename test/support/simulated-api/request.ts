// The shape of a request. Unknown fields and block types pass, as the real API has many not modelled here.
import { z } from "zod";
import { refuse } from "./errors.ts";

export interface Marker {
  type: "ephemeral";
  ttl?: "5m" | "1h";
}

/** One shape for every block type: the schema checks that each type has its own fields. */
export interface Block {
  type: string;
  cache_control?: Marker | null;
  text?: string;
  thinking?: string;
  signature?: string;
  id?: string;
  name?: string;
  input?: Record<string, unknown>;
  tool_use_id?: string;
  content?: string | Block[];
  is_error?: boolean;
  tool_name?: string;
  tool?: { type?: string; name?: string };
  source?: { type: string; media_type?: string; data?: string };
  citations?: { enabled?: boolean } | null;
  [field: string]: unknown;
}

export interface Message {
  role: "user" | "assistant" | "system";
  content: string | Block[];
  output_config?: { effort?: string };
  clear_at?: string;
}

export interface Tool {
  name: string;
  type?: string;
  defer_loading?: boolean;
  cache_control?: Marker | null;
  [field: string]: unknown;
}

export interface RequestBody {
  model: string;
  messages: Message[];
  max_tokens?: number;
  system?: string | Block[];
  tools?: Tool[];
  stream?: boolean;
  cache_control?: Marker | null;
  tool_choice?: { type: string; name?: string };
  thinking?: {
    type: string;
    budget_tokens?: number;
    display?: string;
    block_binding?: { prefix_mismatch_behavior?: "error" | "drop_block" };
  };
  output_config?: { effort?: string; format?: unknown; task_budget?: unknown };
  context_management?: { edits?: { type: string; keep?: unknown }[] };
  speed?: "standard" | "fast";
  inference_geo?: string;
  [field: string]: unknown;
}

const marker = z.object({ type: z.literal("ephemeral"), ttl: z.enum(["5m", "1h"]).optional() }).nullish();
const callId = z.string().regex(/^[\w-]+$/);

// By hand, because a union would hide which block was wrong.
const content: z.ZodType = z.unknown().superRefine((value, context) => {
  if (typeof value === "string") return;
  for (const { message, path } of blocks.safeParse(value).error?.issues ?? []) {
    context.addIssue({ code: "custom", message, path });
  }
});

const fieldsByType = new Map<string, z.ZodType>([
  ["text", z.object({ text: z.string() })],
  ["thinking", z.object({ thinking: z.string(), signature: z.string() })],
  ["tool_use", z.object({ id: callId, name: z.string().min(1), input: z.record(z.string(), z.unknown()) })],
  [
    "tool_result",
    z.object({ tool_use_id: callId, content: content.optional(), is_error: z.boolean().optional() }),
  ],
  ["tool_reference", z.object({ tool_name: z.string() })],
  ["image", z.object({ source: z.object({ type: z.string(), data: z.string().optional() }) })],
]);

const blocks = z.array(
  z.looseObject({ type: z.string(), cache_control: marker }).superRefine((block, context) => {
    for (const { message, path } of fieldsByType.get(block.type)?.safeParse(block).error?.issues ?? []) {
      context.addIssue({ code: "custom", message, path });
    }
  }),
);

const schema = z.object({
  model: z.string(),
  messages: z
    .array(z.object({ role: z.enum(["user", "assistant", "system"]), content }))
    .min(1, "at least one message is required")
    .max(100_000),
  max_tokens: z.int().min(0).optional(),
  system: content.optional(),
  tools: z.array(z.object({ name: z.string(), cache_control: marker })).optional(),
  stream: z.boolean().optional(),
  cache_control: marker,
  tool_choice: z.object({ type: z.enum(["auto", "any", "tool", "none"]) }).optional(),
  thinking: z
    .object({
      type: z.enum(["enabled", "adaptive", "disabled", "between_tools"]),
      block_binding: z
        .object({ prefix_mismatch_behavior: z.enum(["error", "drop_block"]).optional() })
        .optional(),
    })
    .optional(),
  context_management: z.object({ edits: z.array(z.object({ type: z.string() })).optional() }).optional(),
  speed: z.enum(["standard", "fast"]).optional(),
});

/** Returns the body as sent, not the schema's copy, because key order reaches the cache. */
export function parseRequest(raw: Buffer): RequestBody {
  let body: unknown;
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(raw);
    // Valid UTF-8 holds a lone surrogate only as an escape, so most bodies skip the slower parse.
    body = JSON.parse(text, /\\ud[89a-f]/i.test(text) ? rejectLoneSurrogates : undefined);
  } catch (error) {
    refuse(`The request body is not valid JSON: ${(error as Error).message}`);
  }
  const issue = schema.safeParse(body).error?.issues[0];
  if (issue) refuse(`${issue.path.join(".") || "body"}: ${issue.message}`);
  return body as RequestBody;
}

function rejectLoneSurrogates(key: string, value: unknown): unknown {
  if ([key, value].some((text) => typeof text === "string" && /\p{Surrogate}/u.test(text))) {
    throw new Error("unpaired surrogate in string");
  }
  return value;
}

export function blocksOf(value: string | Block[] | undefined): Block[] {
  if (typeof value !== "string") return value ?? [];
  return value === "" ? [] : [{ type: "text", text: value }];
}

/** A block and, if it is a tool result, the blocks inside it. */
export function withNested(block: Block): Block[] {
  return block.type === "tool_result" ? [...blocksOf(block.content), block] : [block];
}

export function isThinking(block: Block): boolean {
  return block.type === "thinking" || block.type === "redacted_thinking";
}

/** The tool that a block loads into the conversation by name. */
export function referencedTool(block: Block): string | undefined {
  if (block.type === "tool_reference") return block.tool_name;
  return block.type === "tool_addition" && block.tool?.type === "tool_reference"
    ? block.tool.name
    : undefined;
}
