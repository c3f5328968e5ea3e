// Made-up weeks of work, each with one habit that costs most. settings.e2e.test.ts shows that the real client
// records effort, headless runs and subagents as these do.
import { relative } from "node:path";
import { usageOf } from "../../support/billing.ts";
import type { Home } from "../../support/lagan.ts";
import { Builder, bulk, thinking, type Fields } from "../../support/transcript.ts";

const MINUTE = 60_000;
const HOUR = 3_600_000;

export interface Habit {
  model?: string;
  ttl?: "5m" | "1h";
  effort?: string;
  entrypoint?: string;
  cwd?: string;
  /** Output tokens of each response, beyond its text. */
  thoughtTokens?: number;
  turns?: number;
  callsPerTurn?: number;
  resultLines?: number;
  pauseMinutes?: number;
}

/** A session that is billed as the provider would bill it, with a cache that expires. */
export class Work extends Builder {
  readonly #habit: Habit;
  #cachedTokens = 0;
  #usedAt = -Infinity;

  constructor(name: string, startAt: number, habit: Habit = {}) {
    super(name, startAt);
    this.#habit = habit;
    this.model = habit.model ?? this.model;
    this.tokens = 40_000;
  }

  override row(type: string, fields: Fields = {}) {
    const { effort = "medium", entrypoint = "cli", cwd = "/made/up" } = this.#habit;
    return super.row(type, { entrypoint, cwd, ...(type === "assistant" && { effort }), ...fields });
  }

  override respond(blocks: Fields[]) {
    const { ttl = "5m", thoughtTokens = 0 } = this.#habit;
    const read = this.clock - this.#usedAt < (ttl === "1h" ? HOUR : 5 * MINUTE) ? this.#cachedTokens : 0;
    const written = { [ttl === "1h" ? "write1h" : "write5m"]: this.tokens - read };
    const usage = usageOf({ ...written, read, output: 80 + thoughtTokens });
    this.#cachedTokens = this.tokens;
    this.#usedAt = this.clock;
    this.tokens += thoughtTokens;
    return super.respond(thoughtTokens > 0 ? [thinking, ...blocks] : blocks, usage);
  }

  work() {
    const { turns = 12, callsPerTurn = 3, resultLines = 20, pauseMinutes = 1 } = this.#habit;
    for (let turn = 0; turn < turns; turn++) {
      this.user(`Do step ${turn}.`);
      for (let call = 0; call < callsPerTurn; call++)
        this.bash(`node part.js ${turn} ${call}`, bulk(`${this.id} ${turn} ${call}`, resultLines));
      this.say(`Step ${turn} is done.`);
      this.clock += pauseMinutes * MINUTE;
    }
    return this;
  }
}

/** Sessions on each of the last days. */
export function week(home: Home, now: number, habit: Habit, days = 3, name = "day") {
  return Array.from({ length: days }, (_, day) => {
    const session = new Work(`${name} ${day}`, now - (day + 1) * 24 * HOUR, habit).work();
    return { session, file: home.save(session) };
  });
}

export function withSubagents(home: Home, now: number, habit: Habit = {}) {
  for (const { session, file } of week(home, now, { turns: 4 })) {
    for (let i = 0; i < 5; i++) {
      const agent = new Work(`${session.id} ${i}`, session.clock, {
        turns: 1,
        callsPerTurn: 15,
        ...habit,
      }).work();
      for (const row of agent.records)
        Object.assign(row, { isSidechain: true, sessionId: session.id, agentId: `a${i}` });
      const stem = `${relative(home.home, file).replace(/\.jsonl$/, "")}/subagents/agent-a${i}`;
      home.write(`${stem}.jsonl`, agent.text());
      home.write(`${stem}.meta.json`, JSON.stringify({ agentType: "general-purpose" }));
    }
  }
}
