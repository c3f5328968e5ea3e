// One made-up session as Codex, pi and opencode each write it: a prompt, twelve commands, and a reply.
import { bulk } from "./transcript.ts";

const ROUNDS = 12;
const START = Date.UTC(2026, 10, 20, 9);
export const PROMPT = "Find the slow query.";
export const REPLY = "It is the join on invoices.";
export const outputOf = (round: number) => bulk(`log ${round}`);

const steps = Array.from({ length: ROUNDS + 1 }, (_, i) => ({
  i,
  at: START + i * 10_000,
  call: i < ROUNDS ? { id: `call_${i}`, command: `./job ${i}` } : undefined,
  input: 3000,
  read: i * 3000,
  output: 50,
}));

export const BILLED = {
  requests: steps.length,
  inputTokens: steps.reduce((sum, { input }) => sum + input, 0),
  cacheReadTokens: steps.reduce((sum, { read }) => sum + read, 0),
  outputTokens: steps.reduce((sum, { output }) => sum + output, 0),
};
export const WINDOW_TOKENS = steps.at(-1)!.input + steps.at(-1)!.read;

export const iso = (at: number) => new Date(at).toISOString();
export const linesOf = (records: object[]) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

/** A record of Codex's, and a message in one. */
export const row = (at: number, type: string, payload: object) => ({ timestamp: iso(at), type, payload });
export const said = (role: string, type: string, text: string) => ({
  type: "message",
  role,
  content: [{ type, text }],
});

function codex(cwd: string) {
  const id = "019f0000-0000-7000-8000-00000000c0de";
  const records = steps.flatMap(({ i, at, call, input, read, output }) => {
    const last_token_usage = { input_tokens: input + read, cached_input_tokens: read, output_tokens: output };
    const count = row(at + 2000, "event_msg", {
      type: "token_count",
      info: { last_token_usage, total_token_usage: { total_tokens: i + 1 } },
    });
    if (!call) return [row(at, "response_item", said("assistant", "output_text", REPLY)), count];
    const call_id = call.id;
    const cmd = call.command;
    return [
      row(at, "response_item", {
        type: "function_call",
        name: "exec_command",
        arguments: JSON.stringify({ cmd }),
        call_id,
      }),
      count,
      row(at + 3000, "response_item", { type: "function_call_output", call_id, output: outputOf(i) }),
      // The client repeats an event whenever the quota changes.
      count,
    ];
  });
  const text = linesOf([
    row(START, "session_meta", { id, timestamp: iso(START), cwd, source: "cli" }),
    row(START, "turn_context", { model: "gpt-5.5" }),
    row(START, "response_item", said("user", "input_text", PROMPT)),
    ...records,
  ]);
  return { id, text, path: `.codex/sessions/2026/11/20/rollout-2026-11-20T09-00-00-${id}.jsonl` };
}

function pi(cwd: string) {
  const id = "019f0000-0000-7000-8000-000000003141";
  const messages = steps.flatMap(({ i, at, call, input, read, output }) => {
    const usage = { input, output, cacheRead: read, cacheWrite: 0 };
    const reply = (part: object) => ({
      role: "assistant",
      model: "gpt-5.5",
      content: [part],
      usage,
      timestamp: at,
    });
    if (!call) return [reply({ type: "text", text: REPLY })];
    const content = [{ type: "text", text: outputOf(i) }];
    return [
      reply({ type: "toolCall", id: call.id, name: "bash", arguments: { command: call.command } }),
      { role: "toolResult", toolCallId: call.id, toolName: "bash", content, timestamp: at + 3000 },
    ];
  });
  const text = linesOf([
    { type: "session", version: 3, id, timestamp: iso(START), cwd },
    ...[{ role: "user", content: PROMPT, timestamp: START }, ...messages].map((message, i) => ({
      type: "message",
      id: `e${i}`,
      parentId: i === 0 ? null : `e${i - 1}`,
      timestamp: iso(message.timestamp),
      message,
    })),
  ]);
  return { id, text, path: `.pi/agent/sessions/--project--/2026-11-20T09-00-00-000Z_${id}.jsonl` };
}

/** An export, which needs no SQLite. The real client's database is read in the end-to-end tests. */
function opencode(directory: string) {
  const id = "ses_0123456789abMadeUpSession0";
  const about = (n: number, role: string, created: number) => ({
    id: `msg_${n.toString(16).padStart(12, "0")}MadeUpMessage0`,
    sessionID: id,
    role,
    modelID: "gpt-5.5",
    time: { created },
  });
  const messages = steps.map(({ i, at, call, input, read, output }) => ({
    info: {
      ...about(i + 1, "assistant", at),
      tokens: { input, output, reasoning: 0, cache: { read, write: 0 } },
    },
    parts: [
      call
        ? {
            type: "tool",
            tool: "bash",
            callID: call.id,
            state: { status: "completed", input: { command: call.command }, output: outputOf(i) },
          }
        : { type: "text", text: REPLY },
    ],
  }));
  const opening = { info: about(0, "user", START), parts: [{ type: "text", text: PROMPT }] };
  const text = linesOf([{ info: { id, directory, title: PROMPT }, messages: [opening, ...messages] }]);
  return { id, text, path: `exports/${id}.json` };
}

export const MADE_UP = { codex, pi, opencode };
export const OTHER_CLIENTS = ["codex", "pi", "opencode"] as const;
