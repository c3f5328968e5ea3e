// The shortcuts through a rollout, against parsing every line whole.
import fc from "fast-check";
import { expect, test } from "vitest";
import { readRollout } from "../../../src/clients/codex/rollout.ts";
import { codex } from "../../../src/clients/codex/client.ts";
import { PASSAGE_KINDS } from "../../../src/clients/passage-kinds.ts";
import type { LeastRank, Passage } from "../../../src/clients/passages.ts";
import { isBelow } from "../../../src/reports/search/ranking.ts";
import { MADE_UP } from "../../support/other-clients.ts";

const FILE = "/made/up/rollout-2026-11-01T00-00-00-01a00000-0000-7000-8000-000000000001.jsonl";
const text = fc.constantFrom("Plain.", 'With "quotes" and \\', 'é,"rate_limits":{}}}', "<skill>x</skill>");
const message = (role: string, said: string) => ({ type: "message", role, content: [{ text: said }] });

const records = fc.oneof(
  fc.tuple(fc.constantFrom("user", "developer", "assistant"), text).map(([role, said]) => ({
    type: "response_item",
    payload: message(role, said),
  })),
  fc.tuple(fc.constantFrom("gpt-5.5", "gpt-5.3-codex-spark"), text).map(([model, said]) => ({
    type: "turn_context",
    payload: { mode: { developer_instructions: said }, model, effort: "é" },
  })),
  text.map((said) => ({
    type: "event_msg",
    payload: {
      type: "thread_settings_applied",
      thread_settings: { developer_instructions: said, service_tier: "priority" },
    },
  })),
  fc.tuple(fc.nat(5), fc.nat(2), fc.boolean()).map(([tokens, used_percent, limitsLast]) => {
    const usage = { input_tokens: tokens * 100, output_tokens: tokens };
    const info = { total_token_usage: usage, last_token_usage: usage };
    const rate_limits = { primary: { used_percent, window_minutes: 300, resets_at: 1_800_000_000 } };
    const parts = limitsLast ? { info, rate_limits } : { info: null, rate_limits, more: { info } };
    return { type: "event_msg", payload: { type: "token_count", ...parts } };
  }),
);

function billOf(lines: readonly string[], skim: boolean) {
  const bytes = Buffer.from(`${lines.join("\n")}\n`);
  const { requests, readings, title, model, project, provider } = readRollout(FILE, { bytes, skim });
  return { requests, readings: readings!(), title, model, project, provider };
}

test("a skimmed rollout gives the requests and readings of one that is read whole", () => {
  let requestCount = 0;
  fc.assert(
    fc.property(text, fc.array(records, { maxLength: 30, size: "max" }), (instructions, rest) => {
      const payload = { cwd: "/made/ü", base_instructions: { text: instructions }, model_provider: "openai" };
      const lines = [{ type: "session_meta", payload }, ...rest].map((record, i) =>
        JSON.stringify({ timestamp: new Date(Date.UTC(2026, 10, 1, 0, i)), ...record }),
      );
      const whole = billOf(lines, false);
      requestCount += whole.requests.length;
      expect(billOf(lines, true)).toEqual(whole);
    }),
    { seed: 1, numRuns: 200 },
  );
  expect(requestCount).toBeGreaterThan(100);
});

test("a count of tokens is billed alike however it is spelled, and wherever it is torn", () => {
  const lineOf = (tokens: number): string => {
    const usage = { input_tokens: tokens * 100, output_tokens: tokens };
    const info = { total_token_usage: usage, last_token_usage: usage, model_context_window: 1000 };
    const rate_limits = { primary: { used_percent: tokens, window_minutes: 300, resets_at: 1_800_000_000 } };
    const payload = { type: "token_count", info, rate_limits };
    return JSON.stringify({ timestamp: new Date(Date.UTC(2026, 10, tokens)), type: "event_msg", payload });
  };
  const line = lineOf(2);
  const torn = Array.from(line, (_, end) => line.slice(0, end));
  const respelled = [":200.0", ":2e2", ": 200", ":0200"].map((count) => line.replaceAll(":200", count));
  for (const odd of [...respelled, ...torn, ...torn.map((start) => start + lineOf(3))]) {
    const lines = [lineOf(1), odd, line];
    expect(billOf(lines, true), odd).toEqual(billOf(lines, false));
  }
  expect(billOf([lineOf(1), respelled[0]!, line], true).requests).toHaveLength(2);
});

test("a search loses no passage that is as good as the least that it asks for", () => {
  const bytes = Buffer.from(MADE_UP.codex("/made/up").text);
  const readWith = (least?: LeastRank) => {
    const passages: Passage[] = [];
    const visit = (each: Passage) => passages.push(each);
    return { about: codex.reading.passages!(FILE, { bytes, least, wants: () => true, visit }), passages };
  };
  const whole = readWith();
  for (const kind of PASSAGE_KINDS)
    for (const time of [0, whole.passages[whole.passages.length >> 1]!.at]) {
      const counts = (each: Passage): boolean =>
        !isBelow({ kind, time, together: true, wholeWords: true }, each.kind, each.at);
      const { about, passages } = readWith({ kind, time });
      expect([about, passages.filter(counts)]).toEqual([whole.about, whole.passages.filter(counts)]);
    }
  expect(readWith({ kind: "prompt", time: 0 }).passages.length).toBeLessThan(whole.passages.length / 2);
});
