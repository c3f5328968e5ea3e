// One made-up session, as each client would record it, must replay alike: the replay knows no client.
import { expect, test } from "vitest";
import type { BenchResults } from "../../src/reports/bench/results.ts";
import { scratchHome } from "../support/lagan.ts";
import { bulk, uuidOf } from "../support/transcript.ts";

const MODEL = "claude-opus-5-6";
const START = Date.UTC(2026, 10, 20, 9);
const [TURNS, ROUNDS] = [8, 6];
const [COLD_TURN, SUMMARISED_TURN] = [3, 6];
const [PREFIX_TOKENS, RESULT_TOKENS, OUTPUT_TOKENS] = [12_000, 4500, 50];
const SUMMARY = bulk("summary", 300);

interface Request {
  readonly id: string;
  readonly at: number;
  /** A summary and a prompt can come before the request. */
  readonly summarisedTokens?: number | undefined;
  readonly prompt?: string | undefined;
  /** The response is a call, or else it ends the turn. */
  readonly call?: { readonly id: string; readonly command: string; readonly output: string } | undefined;
  readonly read: number;
  readonly write: number;
}

/** Turns of large commands on the 5m cache, with one long pause and one summary of a full window. */
function story(): Request[] {
  const requests: Request[] = [];
  let at = START;
  let cached = 0;
  let tokens = PREFIX_TOKENS;
  for (let turn = 0; turn < TURNS; turn++) {
    for (let round = 0; round <= ROUNDS; round++) {
      const n = requests.length;
      const opens = (which: number) => round === 0 && turn === which;
      const summarisedTokens = opens(SUMMARISED_TURN) ? tokens : undefined;
      at += opens(COLD_TURN) ? 40 * 60_000 : 20_000;
      if (opens(COLD_TURN)) cached = 0;
      if (summarisedTokens) {
        cached = PREFIX_TOKENS - 100;
        tokens = PREFIX_TOKENS + 5000;
      }
      const call =
        round < ROUNDS
          ? { id: `call_${n}`, command: `./job ${n}`, output: bulk(`log ${n}`, 300) }
          : undefined;
      const prompt = round === 0 ? `Go on with part ${turn}.` : undefined;
      requests.push({
        id: `msg_${n}`,
        at,
        summarisedTokens,
        prompt,
        call,
        read: cached,
        write: tokens - cached,
      });
      cached = tokens;
      tokens += OUTPUT_TOKENS + (call ? RESULT_TOKENS : 10);
    }
  }
  return requests;
}

const REQUESTS = story();
const REPLY = { type: "text", text: "That part is done." };
const iso = (at: number) => new Date(at).toISOString();
const linesOf = (records: object[]) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

function claudeCode(): [path: string, text: string] {
  const sessionId = uuidOf("story");
  const user = (at: number, content: unknown, more = {}) => ({
    type: "user",
    timestamp: iso(at),
    message: { role: "user", content },
    ...more,
  });
  const rows = REQUESTS.flatMap(({ id, at, summarisedTokens, prompt, call, read, write }) => {
    const usage = {
      input_tokens: 0,
      cache_read_input_tokens: read,
      cache_creation_input_tokens: write,
      cache_creation: { ephemeral_5m_input_tokens: write },
      output_tokens: OUTPUT_TOKENS,
    };
    const part = call
      ? { type: "tool_use", id: call.id, name: "Bash", input: { command: call.command } }
      : REPLY;
    const boundary = {
      type: "system",
      subtype: "compact_boundary",
      timestamp: iso(at),
      parentUuid: null,
      compactMetadata: { trigger: "auto", preTokens: summarisedTokens },
    };
    const message = { id, role: "assistant", model: MODEL, content: [part], usage };
    return [
      ...(summarisedTokens ? [boundary, user(at, SUMMARY, { isCompactSummary: true })] : []),
      ...(prompt ? [user(at, prompt)] : []),
      { type: "assistant", timestamp: iso(at), message },
      ...(call
        ? [user(at + 20_000, [{ type: "tool_result", tool_use_id: call.id, content: call.output }])]
        : []),
    ];
  });
  const chained = rows.map((row, i) => ({
    uuid: uuidOf(`row ${i}`),
    ["parentUuid" in row ? "logicalParentUuid" : "parentUuid"]: i === 0 ? null : uuidOf(`row ${i - 1}`),
    sessionId,
    cwd: "/made/up",
    version: "2.1.358",
    ...row,
  }));
  return [`${sessionId}.jsonl`, linesOf(chained)];
}

function codex(): [path: string, text: string] {
  const id = "019f0000-0000-7000-8000-00000000c0de";
  const row = (at: number, type: string, payload: object) => ({ timestamp: iso(at), type, payload });
  const said = (role: string, type: string, text: string) => ({
    type: "message",
    role,
    content: [{ type, text }],
  });
  const rows = REQUESTS.flatMap(({ at, summarisedTokens, prompt, call, read, write }, i) => {
    const last_token_usage = {
      input_tokens: read + write,
      cached_input_tokens: read,
      cache_write_input_tokens: write,
      output_tokens: OUTPUT_TOKENS,
    };
    const item = call
      ? {
          type: "function_call",
          name: "exec_command",
          arguments: JSON.stringify({ cmd: call.command }),
          call_id: call.id,
        }
      : said("assistant", "output_text", REPLY.text);
    const result = call && { type: "function_call_output", call_id: call.id, output: call.output };
    const compacted = { message: "", replacement_history: [said("user", "input_text", SUMMARY)] };
    return [
      ...(prompt ? [row(at, "event_msg", { type: "task_started" })] : []),
      ...(summarisedTokens ? [row(at, "compacted", compacted)] : []),
      ...(prompt ? [row(at, "response_item", said("user", "input_text", prompt))] : []),
      row(at, "response_item", item),
      row(at, "event_msg", {
        type: "token_count",
        info: { last_token_usage, total_token_usage: { total_tokens: i + 1 } },
      }),
      ...(result ? [row(at + 20_000, "response_item", result)] : []),
    ];
  });
  const opening = [
    row(START, "session_meta", { id, timestamp: iso(START), cwd: "/made/up", source: "cli" }),
    row(START, "turn_context", { model: MODEL }),
  ];
  return [`rollout-2026-11-20T09-00-00-${id}.jsonl`, linesOf([...opening, ...rows])];
}

function pi(): [path: string, text: string] {
  const id = "019f0000-0000-7000-8000-000000003141";
  const entry = (at: number, message: object) => ({
    type: "message",
    timestamp: iso(at),
    message: { ...message, timestamp: at },
  });
  const entries = REQUESTS.flatMap(({ at, summarisedTokens: tokensBefore, prompt, call, read, write }) => {
    const usage = { input: 0, output: OUTPUT_TOKENS, cacheRead: read, cacheWrite: write };
    const part = call
      ? { type: "toolCall", id: call.id, name: "bash", arguments: { command: call.command } }
      : REPLY;
    const result = call && {
      role: "toolResult",
      toolCallId: call.id,
      toolName: "bash",
      content: [{ type: "text", text: call.output }],
    };
    const compaction = { type: "compaction", timestamp: iso(at), summary: SUMMARY, firstKeptEntryId: "none" };
    return [
      ...(tokensBefore ? [{ ...compaction, tokensBefore }] : []),
      ...(prompt ? [entry(at, { role: "user", content: prompt })] : []),
      entry(at, { role: "assistant", model: MODEL, content: [part], usage }),
      ...(result ? [entry(at + 20_000, result)] : []),
    ];
  });
  const header = { type: "session", version: 3, id, timestamp: iso(START), cwd: "/made/up" };
  const chained = entries.map((each, i) => ({
    ...each,
    id: `e${i}`,
    parentId: i === 0 ? null : `e${i - 1}`,
  }));
  return [`2026-11-20T09-00-00-000Z_${id}.jsonl`, linesOf([header, ...chained])];
}

function opencode(): [path: string, text: string] {
  const sessionID = "ses_0123456789abMadeUpSession0";
  const message = (created: number, role: string, part: object, more = {}) => ({
    info: { sessionID, role, modelID: MODEL, time: { created }, ...more },
    parts: [part],
  });
  const messages = REQUESTS.flatMap(({ at, summarisedTokens, prompt, call, read, write }) => {
    const tokens = { input: 0, output: OUTPUT_TOKENS, reasoning: 0, cache: { read, write } };
    const state = call && { status: "completed", input: { command: call.command }, output: call.output };
    const compaction = [
      message(at, "user", { type: "compaction", auto: true }),
      message(at, "assistant", { type: "text", text: SUMMARY }, { summary: true, finish: "stop" }),
    ];
    return [
      ...(summarisedTokens ? compaction : []),
      ...(prompt ? [message(at, "user", { type: "text", text: prompt })] : []),
      message(at, "assistant", call ? { type: "tool", tool: "bash", callID: call.id, state } : REPLY, {
        tokens,
      }),
    ];
  }).map(({ info, parts }, i) => ({
    info: { ...info, id: `msg_${i.toString(16).padStart(12, "0")}MadeUpMessage0` },
    parts,
  }));
  return [`${sessionID}.json`, linesOf([{ info: { id: sessionID, directory: "/made/up" }, messages }])];
}

async function benched([name, text]: [string, string]) {
  const home = await scratchHome();
  const file = home.write(`story/${name}`, text);
  // Only Claude Code's autopilot can fold.
  const results: BenchResults = await home.json(["bench", file, "--no-fold"]);
  const rows = results.policies.filter((row) => ["billed", "client", "cold", "auto"].includes(row.name));
  return {
    requests: results.sessions[0]!.requests,
    rows: Object.fromEntries(
      rows.map(({ name: row, usd, summaries, cuts }) => [row, { usd, summaries, cuts }]),
    ),
  };
}

test.for([
  ["Codex", codex],
  ["pi", pi],
  ["opencode", opencode],
] as const)(
  "a story gives the same requests, summaries and savings in %s as in Claude Code",
  async ([, write]) => {
    const expected = await benched(claudeCode());
    const { billed, client, auto } = expected.rows;
    expect(expected.requests).toBe(REQUESTS.length);
    expect([billed!.summaries, client!.summaries, auto!.summaries]).toEqual([1, 1, 0]);
    expect(auto!.usd).toBeLessThan(client!.usd * 0.95);

    const rows = Object.entries(expected.rows).map(([name, row]) => [
      name,
      { ...row, usd: expect.closeTo(row.usd, 2) },
    ]);
    expect(await benched(write())).toEqual({ requests: REQUESTS.length, rows: Object.fromEntries(rows) });
  },
);
