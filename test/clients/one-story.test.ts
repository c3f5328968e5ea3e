// One made-up session, as each client would record it, must replay alike: the replay knows no client.
import { describe, expect, test } from "vitest";
import type { BenchResults } from "../../src/reports/bench/results.ts";
import { scratchHome } from "../support/lagan.ts";
import { iso, linesOf, row, said } from "../support/other-clients.ts";
import { bulk, uuidOf } from "../support/transcript.ts";

const MODEL = "claude-opus-5-6";
const START = Date.UTC(2026, 10, 20, 9);
const TURNS = 8;
const ROUNDS = 6;
const COLD_TURN = 3;
const PREFIX_TOKENS = 12_000;
const RESULT_TOKENS = 4500;
const OUTPUT_TOKENS = 50;
const SUMMARY = bulk("summary", 300);

type File = [name: string, text: string];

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

/** Turns of large commands on the 5m cache, with one long pause. The client can summarise before one of them. */
function story(summarisedTurn?: number): Request[] {
  const requests: Request[] = [];
  let at = START;
  let cached = 0;
  let tokens = PREFIX_TOKENS;
  for (let turn = 0; turn < TURNS; turn++) {
    for (let round = 0; round <= ROUNDS; round++) {
      const n = requests.length;
      const opens = (which?: number) => round === 0 && turn === which;
      const summarisedTokens = opens(summarisedTurn) ? tokens : undefined;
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

const REPLY = { type: "text", text: "That part is done." };

function claudeCode(requests: readonly Request[]): File {
  const sessionId = uuidOf("story");
  const user = (at: number, content: unknown, more = {}) => ({
    type: "user",
    timestamp: iso(at),
    message: { role: "user", content },
    ...more,
  });
  const rows = requests.flatMap(({ id, at, summarisedTokens, prompt, call, read, write }) => {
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

function codex(requests: readonly Request[]): File {
  const id = "019f0000-0000-7000-8000-00000000c0de";
  const rows = requests.flatMap(({ at, summarisedTokens, prompt, call, read, write }, i) => {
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

function pi(requests: readonly Request[]): File {
  const id = "019f0000-0000-7000-8000-000000003141";
  const entry = (at: number, message: object) => ({
    type: "message",
    timestamp: iso(at),
    message: { ...message, timestamp: at },
  });
  const entries = requests.flatMap(({ at, summarisedTokens: tokensBefore, prompt, call, read, write }) => {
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

function opencode(requests: readonly Request[]): File {
  const sessionID = "ses_0123456789abMadeUpSession0";
  const message = (created: number, role: string, part: object, more = {}) => ({
    info: { sessionID, role, modelID: MODEL, time: { created }, ...more },
    parts: [part],
  });
  const messages = requests
    .flatMap(({ at, summarisedTokens, prompt, call, read, write }) => {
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
    })
    .map(({ info, parts }, i) => ({
      info: { ...info, id: `msg_${i.toString(16).padStart(12, "0")}MadeUpMessage0` },
      parts,
    }));
  return [`${sessionID}.json`, linesOf([{ info: { id: sessionID, directory: "/made/up" }, messages }])];
}

async function benched([name, text]: File) {
  const home = await scratchHome();
  const results: BenchResults = await home.json(["bench", home.write(`story/${name}`, text)]);
  const rows = ["billed", "client", "cold", "auto"].map((row) =>
    results.policies.find((each) => each.name === row)!,
  );
  return {
    requests: results.sessions[0]!.requests,
    summaries: rows.map(({ summaries }) => summaries),
    cuts: rows.map(({ cuts }) => cuts),
    bills: rows.map(({ usd }) => usd),
  };
}

const closeTo = (bills: number[]) => bills.map((usd) => expect.closeTo(usd, 2));

describe.for([
  ["Codex", codex],
  ["pi", pi],
  ["opencode", opencode],
] as const)("one story, in %s and in Claude Code", ([, write]) => {
  test("gives the same requests, cuts and savings", async () => {
    const requests = story();
    const expected = await benched(claudeCode(requests));
    const [, client, , auto] = expected.bills;
    expect(expected).toMatchObject({ requests: requests.length, summaries: [0, 0, 0, 0] });
    expect(auto).toBeLessThan(client! * 0.8);
    expect(await benched(write(requests))).toEqual({ ...expected, bills: closeTo(expected.bills) });
  });

  test("gives the same summaries, which the same cuts avoid", async () => {
    const requests = story(6);
    const expected = await benched(claudeCode(requests));
    expect(expected).toMatchObject({ requests: requests.length, summaries: [1, 1, 0, 0] });
    const actual = await benched(write(requests));
    expect(actual).toEqual({
      ...expected,
      bills: [...closeTo(expected.bills.slice(0, 2)), ...actual.bills.slice(2)],
    });
    // Each client makes a summary in its own way, and so at its own price. That alone sets the policies' bills apart.
    const gaps = actual.bills.map((usd, i) => usd - expected.bills[i]!);
    expect(gaps[3]).toBeCloseTo(gaps[2]!, 2);
  });
});

test("someone with only Codex is told how to turn the autopilot on, also once recall is installed", async () => {
  const home = await scratchHome();
  const [name, text] = codex(story());
  home.write(`.codex/sessions/${name}`, text);
  const advice = '"lagan run codex" turns';
  const said = async (command: string) => {
    const { stdout, stderr } = await home.run([command], { env: { PATH: "" } });
    return (stdout + stderr).replace(/\s+/g, " ");
  };
  for (const command of ["savings", "doctor", "install"]) expect(await said(command)).toContain(advice);
  const { checks } = await home.json(["doctor"], { env: { PATH: "" } });
  expect(checks.map(({ name }: any) => name)).toEqual(["codex", "transcripts", "prices", "store"]);
  expect(checks[1]).toMatchObject({ status: "ok", message: expect.stringContaining(".codex") });

  await home.json(["install", "--client", "codex"]);
  const { autopilot, actions } = await home.json([]);
  expect(autopilot.savedUsd).toBeGreaterThan(0);
  expect(actions).toContainEqual(
    expect.objectContaining({ command: "lagan run codex", usd: autopilot.savedUsd }),
  );
});
