// `cost` of Codex sessions, beside ccusage.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { requireClient } from "../scripts/install-client.mjs";
import { bareEnv, lagan, median, report, timed } from "./measure.mjs";
import { realCodexFolder, repeatRollouts } from "./real.mjs";

const TOTAL_BYTES = 1e9;
const REQUESTS = 150;

function rolloutOf(id, startAt) {
  const lines = [];
  const add = (type, payload) =>
    lines.push(
      JSON.stringify({ timestamp: new Date(startAt + lines.length * 4000).toISOString(), type, payload }),
    );
  add("session_meta", { id, cwd: "/samples/bench", base_instructions: { text: "A rule.\n".repeat(2000) } });
  add("turn_context", { model: "gpt-5.5" });
  add("response_item", {
    type: "message",
    role: "user",
    content: [{ type: "input_text", text: "Review it." }],
  });
  const total = { input_tokens: 0, cached_input_tokens: 0, output_tokens: 0, total_tokens: 0 };
  for (let i = 1; i <= REQUESTS; i++) {
    const call_id = `call_${i}`;
    const output = `export const line${i} = "text";\n`.repeat(20 + ((i * 37) % 200));
    const input = 9000 + i * 900 + (startAt % 997);
    const last = {
      input_tokens: input,
      cached_input_tokens: input - 900,
      output_tokens: 200,
      total_tokens: input + 200,
    };
    for (const key of Object.keys(total)) total[key] += last[key];
    add("response_item", { type: "reasoning", summary: [], encrypted_content: "x".repeat(1500) });
    add("response_item", {
      type: "function_call",
      name: "exec_command",
      arguments: '{"cmd":"cat a.ts"}',
      call_id,
    });
    add("event_msg", { type: "exec_command_end", call_id, aggregated_output: output });
    add("response_item", { type: "function_call_output", call_id, output });
    add("event_msg", { type: "token_count", info: { total_token_usage: total, last_token_usage: last } });
  }
  return `${lines.join("\n")}\n`;
}

function writeMadeUp(sessions) {
  const day = join(sessions, "2026", "11", "01");
  mkdirSync(day, { recursive: true });
  for (let i = 0, written = 0; written < TOTAL_BYTES; i++) {
    const id = `01a00000-0000-7000-8000-${String(i).padStart(12, "0")}`;
    const text = rolloutOf(id, Date.UTC(2026, 10, 1) + i * 3_000_001);
    writeFileSync(join(day, `rollout-2026-11-01T00-00-00-${id}.jsonl`), text);
    written += text.length;
  }
}

export default function codex(folder) {
  const ccusage = requireClient("ccusage");
  const sessions = join(folder, ".codex", "sessions");
  if (realCodexFolder) repeatRollouts(sessions, TOTAL_BYTES);
  else writeMadeUp(sessions);
  const rounds = Array.from({ length: 5 }, () => {
    rmSync(join(folder, ".lagan"), { recursive: true, force: true });
    const both = [
      timed(process.execPath, [lagan, "cost", "--json"], folder),
      timed(ccusage, ["codex", "daily", "--json", "--offline"], folder, { env: bareEnv(folder) }),
    ];
    const [ours, theirs] = both.map(({ stdout }) => JSON.parse(stdout).totals.outputTokens);
    if (ours !== theirs) throw new Error(`lagan counts ${ours} tokens of output, and ccusage ${theirs}.`);
    return both;
  });
  const [ours, theirs] = [0, 1].map((i) => median(rounds.map((round) => round[i].wallMs)));
  report(
    "1 GB, first run against ccusage",
    ours / theirs,
    1,
    "x",
    `${ours.toFixed(0)} ms / ${theirs.toFixed(0)} ms`,
  );
}
