// Sessions whose every billed figure a test chooses.
import { expect } from "vitest";
import { Builder, type Fields } from "./transcript.ts";

export interface Billed {
  input?: number;
  output?: number;
  write5m?: number;
  write1h?: number;
  read?: number;
}

export const usageOf = ({ input = 0, output = 0, write5m = 0, write1h = 0, read = 0 }: Billed) => ({
  input_tokens: input,
  cache_creation_input_tokens: write5m + write1h,
  cache_read_input_tokens: read,
  cache_creation: { ephemeral_5m_input_tokens: write5m, ephemeral_1h_input_tokens: write1h },
  output_tokens: output,
});

/** Adds one row of a response. */
export function bill(
  session: Builder,
  billed: Billed,
  { usage, message, row }: { usage?: Fields; message?: Fields; row?: Fields } = {},
) {
  session.row("assistant", {
    message: {
      id: `msg_${session.id}_${session.records.length}`,
      role: "assistant",
      model: session.model,
      content: [{ type: "text", text: "Done." }],
      stop_reason: "end_turn",
      usage: { ...usageOf(billed), ...usage },
      ...message,
    },
    ...row,
  });
  return session;
}

export function prompted(name = "session", startAt?: number) {
  const session = new Builder(name, startAt);
  session.user(`Work on ${name}.`);
  return session;
}

export interface Share {
  key: string;
  tokens: number;
  usd: number;
  parts?: Share[];
}

export const sumOf = <Row>(rows: Row[], field: keyof Row) =>
  rows.reduce((sum, row) => sum + Number(row[field]), 0);

export function expectSharesToAddUp({ rows, totals }: { rows: Share[]; totals: Record<string, number> }) {
  const check = (shares: Share[], tokens: number, usd: number) => {
    expect(sumOf(shares, "tokens")).toBe(tokens);
    expect(sumOf(shares, "usd")).toBeCloseTo(usd, 6);
    for (const share of shares) {
      expect(share.usd, share.key).toBeGreaterThan(-1e-9);
      if (share.parts) check(share.parts, share.tokens, share.usd);
    }
  };
  const { inputTokens, outputTokens, cacheWriteTokens, cacheReadTokens, usd } = totals;
  check(rows, inputTokens! + outputTokens! + cacheWriteTokens! + cacheReadTokens!, usd!);
}
