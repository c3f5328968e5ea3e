import type { Model } from "./models.ts";

export interface Usage {
  input_tokens: number;
  cache_creation_input_tokens: number;
  cache_read_input_tokens: number;
  cache_creation: { ephemeral_5m_input_tokens: number; ephemeral_1h_input_tokens: number };
  output_tokens: number;
  output_tokens_details: { thinking_tokens: number };
  service_tier: "standard";
  speed: "standard" | "fast";
  inference_geo: string;
}

/** USD per million tokens. */
type Rates = [input: number, output: number, write5m: number, write1h: number, read: number];

const table: [ids: string[], rates: Rates][] = [
  [
    ["fable-5-2", "mythos-5-2"],
    [8, 40, 10, 16, 0.2],
  ],
  [
    ["fable-5-1", "mythos-5-1"],
    [10, 50, 12.5, 20, 0.25],
  ],
  [
    ["fable-5", "mythos-5"],
    [10, 50, 12.5, 20, 1],
  ],
  [
    ["opus-5-6", "opus-5-5"],
    [4, 20, 5, 8, 0.2],
  ],
  [
    ["opus-5", "opus-4-8", "opus-4-7", "opus-4-6", "opus-4-5"],
    [5, 25, 6.25, 10, 0.5],
  ],
  [
    ["opus-4-1", "opus-4"],
    [15, 75, 18.75, 30, 1.5],
  ],
  [
    ["sonnet-5-6", "sonnet-5-5"],
    [2, 10, 2.5, 4, 0.1],
  ],
  [["sonnet-5"], [2, 10, 2.5, 4, 0.2]],
  [
    ["sonnet-4-6", "sonnet-4-5", "sonnet-4"],
    [3, 15, 3.75, 6, 0.3],
  ],
  [["haiku-5-5"], [0.1, 0.5, 0.125, 0.2, 0.01]],
  [["haiku-4-5"], [1, 5, 1.25, 2, 0.1]],
];

export function priceUsd(model: Model, usage: Usage): number {
  const rates = table.find(([ids]) => ids.includes(model.id.replace("claude-", "")))?.[1];
  if (rates === undefined) throw new Error(`${model.id} has no price`);
  const [input, output, write5m, write1h, read] = rates;
  const microUsd =
    usage.input_tokens * input +
    usage.output_tokens * output +
    usage.cache_creation.ephemeral_5m_input_tokens * write5m +
    usage.cache_creation.ephemeral_1h_input_tokens * write1h +
    usage.cache_read_input_tokens * read;

  const promptTokens = usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;
  const longContext = model.id === "claude-haiku-5-5" && promptTokens > 100_000 ? 5 : 1;
  const fast = usage.speed === "fast" ? 2 : 1;
  const regional = usage.inference_geo === "us" ? 1.1 : 1;
  return (microUsd * longContext * fast * regional) / 1e6;
}
