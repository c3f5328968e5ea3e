// One run of the client: it takes input, runs turns and compacts, and fires the hooks in the real client's order.
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Host } from "../../../src/plugin/hooks/host.ts";
import { TTL_MS } from "../../../src/core/billing/cache.ts";
import { clientVersion, type ClientEvent } from "../../support/real-client/index.ts";
import { beta, marked, sized, tool, user, type Caller } from "../../support/simulated-api/caller.ts";
import type { Block, Message } from "../../support/simulated-api/index.ts";
import { findModel } from "../../support/simulated-api/models.ts";
import { priceUsd } from "../../support/simulated-api/prices.ts";
import type { Home } from "../../support/lagan.ts";
import { inProcess, type RunProcess } from "./helper.ts";
import type { History, Row } from "./history.ts";
import { Hooks, LAGAN_HOOKS } from "./hooks.ts";
import type { Session } from "./session.ts";
import { BUILT_IN, type Tool } from "./tools.ts";

export interface HostOptions {
  model?: string;
  effort?: string;
  version?: string;
  /** The client's variables. The plugin reads and sets them. */
  env?: Record<string, string | undefined>;
  /** Laid over the built-in tools. */
  tools?: Record<string, Tool>;
  /** The sources of the plugins to load, outermost first. Default: lagan's. */
  plugins?: URL[];
  /** The merged settings. */
  settings?: Record<string, unknown>;
  /** Answers in the helper's place. */
  runProcess?: RunProcess;
  /** What the last reply said of a subscription's quota. */
  rateLimits?: () => unknown;
}

export interface Surroundings {
  home: Home;
  api: Caller;
  pluginDir: string;
  session: Session;
}

/** The size of the real client's tools and system prompt. */
const PREFIX_TOKENS = { main: 16_100, subagent: 9_400 };
const CACHE_MS = 300_000;
/** The client compacts this far below the window. */
const MARGIN_TOKENS = 33_000;

export class ScriptedClient {
  /** What the plugins logged, in the form that the real client prints it. */
  readonly events: ClientEvent[] = [];
  readonly env: Record<string, string | undefined>;
  readonly #around: Surroundings;
  readonly #options: HostOptions & { model: string; effort: string };
  readonly #hooks: Hooks;
  /** The commands that run with no request: `/compact`, and what the plugins registered. */
  readonly commands = new Set(["compact"]);
  #timers: { at: number; run: () => Promise<void> }[] = [];
  #queue: Promise<unknown>;
  /** The running turn of the main conversation, and what the user has typed during it. */
  #turn: { id: string; typed: string[] } | undefined;
  /** A client knows nothing of the cache until it has sent a request of its own. */
  #hasSent = false;
  /** A plugin's notes wait for their agent's next request. */
  #notes: { agentId: string | undefined; text: string }[] = [];
  /** The line that a plugin has pinned. */
  status: string | undefined;

  /** Each agent's last request, which a plugin's model call sends again. */
  readonly #lastSent = new Map<string | undefined, { model: string; effort: string; rows: number }>();
  #ttl: "5m" | "1h" = "5m";

  /** Goes back to before the first prompt. No hook is told. */
  rewind() {
    this.#around.session.main.rows = [];
  }

  constructor(around: Surroundings, options: HostOptions) {
    this.#around = around;
    this.#options = { model: "claude-opus-5-6", effort: "medium", ...options };
    this.env = { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "1000000", ...options.env };
    this.#hooks = new Hooks(this.#pluginApi());
    for (const source of options.plugins ?? [LAGAN_HOOKS]) this.#hooks.load(source, around.session.now);
    this.#queue = this.#start();
  }

  /** Takes a prompt or a command, and waits until the client is idle again. Text sent during a turn joins that turn. */
  async send(text: string): Promise<{ result: string }> {
    const [, name, args = ""] = /^\/(\S+) ?(.*)$/s.exec(text) ?? [];
    const turn = this.#turn;
    if (turn && !name) {
      turn.typed.push(text);
      return { result: "" };
    }
    const answer = this.#enqueue(() =>
      name && this.commands.has(name) ? this.#command(name, args) : this.#prompt(text, name),
    );
    await this.#idle();
    return { result: await answer };
  }

  /** Lets time pass, for the client, the plugins' timers and the API's cache. */
  async wait(ms: number) {
    this.#around.api.clock.advance(ms);
    void this.#enqueue(async () => "");
    await this.#idle();
  }

  /** As `wait`, but each timer runs at its own moment. A tool can call it. */
  async pass(ms: number) {
    const { api, session } = this.#around;
    const end = session.now() + ms;
    for (let at = 0; at < end;) {
      at = Math.min(end, ...this.#timers.map((timer) => timer.at));
      api.clock.advance(Math.max(0, at - session.now()));
      await this.#runDueTimers();
    }
  }

  /** Raises an event that the host has no action for. */
  fire(name: string, event: object = {}) {
    return this.#hooks.fire(name, event);
  }

  switchModel(model: string) {
    this.#options.model = model;
  }

  async end() {
    await this.#idle();
    await this.#hooks.fire("session.end", {});
    const { id, transcriptPath } = this.#around.session;
    return { sessionId: id, transcriptPath };
  }

  #enqueue(work: () => Promise<string>) {
    const answer = this.#queue.then(work);
    this.#queue = answer.then(() => this.#runDueTimers());
    return answer;
  }

  async #idle() {
    for (let seen; seen !== this.#queue;) await (seen = this.#queue);
  }

  async #runDueTimers() {
    const due = this.#timers.filter(({ at }) => at <= this.#around.session.now());
    this.#timers = this.#timers.filter((timer) => !due.includes(timer));
    for (const { run } of due) await run();
  }

  #pluginApi(): Host {
    const { home, pluginDir, session } = this.#around;
    return {
      plugin: { root: pluginDir },
      env: {
        get: async (name) => this.env[name],
        set: async (name, value) => ((this.env[name] = value), {}),
      },
      fs: {
        read: async (path) => readFileSync(resolve(home.cwd, path), "utf8"),
        exists: async (path) => existsSync(path),
      },
      process: { run: this.#options.runProcess ?? inProcess(home) },
      session: {
        id: async () => session.id,
        model: async () => this.#options.model,
        info: async () => ({ transcriptPath: session.transcriptPath }),
        identity: async () => ({}),
        version: async () => ({ version: this.#options.version ?? clientVersion }),
        usage: async () => {
          const expiresAt = session.main.lastRequestAt + TTL_MS[this.#ttl];
          const promptCache = { isWarm: session.now() < expiresAt, expiresAt, ttl: this.#ttl };
          const breakdown = { autoCompactThreshold: this.#windowTokens() - MARGIN_TOKENS };
          const context = { tokens: session.main.promptTokens, window: this.#windowTokens(), breakdown };
          return { context, rateLimits: this.#options.rateLimits?.(), ...(this.#hasSent && { promptCache }) };
        },
        append: async ({ agentId, message }) => {
          this.#notes.push({ agentId, text: message.content[0]!.text });
          return {};
        },
        messages: async ({ agentId }) => structuredClone(session.historyOf(agentId).messages()),
      },
      config: { list: async () => [{ key: "autoCompact", value: true }] },
      settings: { read: async ({ key }) => this.#options.settings?.[key] },
      clock: {
        now: async () => session.now(),
        after: (ms, run) => {
          const timer = { at: session.now() + ms, run };
          this.#timers.push(timer);
          return { cancel: () => void (this.#timers = this.#timers.filter((each) => each !== timer)) };
        },
      },
      model: { complete: ({ from, prompt }) => this.#complete(from.agentId, prompt) },
      tool: {
        register: async ({ name }: any) => session.pluginTools.add(`mcp__lagan__${name}`),
        call: async () => ({}),
      },
      command: {
        register: async ({ name }: any) => this.commands.add(name),
        run: async ({ command, args }) => void this.#enqueue(() => this.#command(command, args)),
      },
      ui: {
        log: (text) => void this.events.push({ type: "system", subtype: "ui_log", text }),
        status: (text) => void (this.status = text),
      },
    };
  }

  async #start() {
    const { main, now } = this.#around.session;
    const idleMs = now() - main.lastRequestAt;
    const last = main.lastResponse;
    const tokens = last && main.promptTokens! + last.usage.output_tokens;
    const resumed = last && {
      context_tokens: tokens,
      seconds_since_last_response: Math.round(idleMs / 1000),
      prompt_cache_likely_expired: idleMs >= CACHE_MS,
      estimated_cache_write_usd: priceUsd(findModel(last.model), {
        ...last.usage,
        input_tokens: 0,
        output_tokens: 0,
        cache_read_input_tokens: 0,
        cache_creation: { ephemeral_5m_input_tokens: tokens!, ephemeral_1h_input_tokens: 0 },
      }),
    };
    await this.#hooks.fire("classic.SessionStart", {
      source: main.rows.length > 0 ? "resume" : "startup",
      ...resumed,
    });
    await this.#hooks.fire("session.start", {});
  }

  async #command(command: string, args: string): Promise<string> {
    const { text = "", isTextDisplayOnly } = await this.#hooks.fire(
      "command.run",
      { command, args },
      async () => {
        await this.#compact(undefined, "manual", args || undefined);
        return {};
      },
    );
    if (text && !isTextDisplayOnly) this.#around.session.main.addText(text);
    return text;
  }

  /** `command` names the user's own command or skill, if the prompt is one. */
  async #prompt(text: string, command: string | undefined) {
    await this.#hooks.fire("prompt.submit", { text, ...(command && { command: { name: command } }) });
    await this.#hooks.fire("classic.UserPromptSubmit", { prompt: text });
    this.#turn = { id: randomUUID(), typed: [] };
    const answer = await this.#runTurn(undefined, this.#turn.id, text);
    this.#turn = undefined;
    return answer;
  }

  async #runTurn(agentId: string | undefined, turnId: string, prompt: string): Promise<string> {
    const history = this.#around.session.historyOf(agentId);
    const { model, effort } = this.#options;
    const compactedAt: number[] = [];
    history.addText(prompt);
    for (let index = 0; ; index++) {
      if (history.nextTokens > this.#thresholdTokens() && (await this.#compact(agentId, "auto")))
        compactedAt.push(index);
      if (compactedAt.at(-1)! - compactedAt.at(-3)! <= 4)
        throw new Error("The client gives up a turn that compacts three times within a few steps.");
      await this.#hooks.stream("turn.step", { turnId, index, model, effort, agentId }, (step) =>
        this.#step(history, agentId, step.model, step.effort),
      );
      const { content } = history.lastResponse!;
      const calls = content.filter(({ type }) => type === "tool_use");
      if (calls.length === 0) {
        await this.#hooks.fire("turn.complete", { turnId, agentId });
        return content.at(-1)?.text ?? "";
      }
      for (const call of calls) await this.#useTool(history, agentId, call);
      if (agentId !== undefined && index === 0)
        history.attach("A note that a subagent gets after its first result.");
      await this.#hooks.fire("classic.PostToolBatch", { agent_id: agentId });
      for (const text of agentId === undefined ? this.#turn!.typed.splice(0) : []) {
        await this.#hooks.fire("prompt.submit", { text, turnId });
        await this.#hooks.fire("classic.UserPromptSubmit", { prompt: text });
        history.attach(`The user sent a new message while you were working:\n${text}`);
      }
    }
  }

  async #step(history: History, agentId: string | undefined, model: string, asked: string) {
    const last = history.rows.at(-1)!;
    for (const { text } of this.#notes.filter((note) => note.agentId === agentId))
      history.addNote(`A plugin's note:\n${text.replace(/\n?<\/?system-reminder>\n?/g, "")}`);
    this.#notes = this.#notes.filter((note) => note.agentId !== agentId);
    let effort = asked;
    if (findModel(model).takesEffortEntries) {
      // A switch goes out only along with words of the user's.
      const current = history.rows.findLast((row) => row.effort)?.effort ?? this.#options.effort;
      if (last.content[0]?.type === "tool_result" && !last.attachments) effort = current;
      if (effort !== current) last.effort = effort;
    }
    history.lastRequestAt = this.#around.session.now();
    const messages = history.messages({ withEffort: true });
    if (!agentId) this.#ttl = this.#lifetime("main");
    this.#lastSent.set(agentId, { model, effort, rows: messages.length });
    const response = await this.#request(agentId ? "subagent" : "main", messages, model, effort);
    history.addResponse(response);
    this.#hasSent ||= agentId === undefined;
    const toolUses = response.content.filter(({ type }) => type === "tool_use");
    return { usage: { ...response.usage, ...response.usage.cache_creation, model }, toolUses };
  }

  #lifetime(kind: string) {
    const { CLAUDE_CODE_PROMPT_CACHE_TTL: variable, FORCE_PROMPT_CACHING_5M: forced } = this.env;
    const asked = variable ?? this.#options.settings?.promptCacheTtl;
    return kind !== "subagent" && !forced && asked === "1h" ? "1h" : "5m";
  }

  /** Sends an agent's last request again, with its response unless that is open, and marks the last response. */
  async #complete(agentId: string | undefined, prompt: string) {
    const { model, effort, rows } = this.#lastSent.get(agentId)!;
    const history = this.#around.session.historyOf(agentId);
    const isOpen = history.lastResponse!.content.some(({ type }) => type === "tool_use");
    const messages = history.messages({ withEffort: true }).slice(0, isOpen ? rows : undefined);
    const reply = messages.findLast(({ role }) => role === "assistant")?.content as Block[] | undefined;
    const kind = agentId ? "subagent" : "main";
    const { response, status } = await this.#send(kind, [...messages, user(prompt)], reply, {
      model,
      effort,
      as: "auxiliary",
    });
    return response ? { usage: { ...response.usage, cache_creation: undefined } } : { status };
  }

  async #request(
    kind: "main" | "subagent" | "compaction",
    messages: Message[],
    model: string,
    effort: string,
  ) {
    const last = messages.findLast(({ content }) => content.length > 0)!.content as Block[];
    const { response, error } = await this.#send(kind, messages, last, { model, effort, as: kind });
    this.#around.api.clock.advance(1000);
    if (!response) throw new Error(`The API refused a request: ${error}`);
    return response;
  }

  /** `toMark` is the content whose last block gets the cache marker. */
  #send(
    kind: "main" | "subagent" | "compaction",
    messages: Message[],
    toMark: Block[] | undefined,
    { model, effort, as }: Record<"model" | "effort" | "as", string>,
  ) {
    const { api, session } = this.#around;
    const ttl = this.#lifetime(kind) === "1h" ? "1h" : undefined;
    toMark?.push(marked(toMark.pop()!, ttl));
    return api.send(
      {
        model,
        messages,
        tools: [...Object.keys(BUILT_IN), "Agent", ...session.pluginTools].map((name) => tool(name)),
        system: [marked(sized(PREFIX_TOKENS[kind === "subagent" ? kind : "main"]), ttl)],
        thinking: findModel(model).modern ? { type: "adaptive" } : { type: "enabled", budget_tokens: 2048 },
        output_config: { effort },
      },
      { "x-claude-code-request-class": as, ...beta("per-turn-control-2026-07-01") },
    );
  }

  async #useTool(history: History, agentId: string | undefined, { id, name, input }: Block) {
    const attachments: string[] = [];
    const context = {
      cwd: this.#around.home.cwd,
      env: this.env,
      attach: (text: string) => attachments.push(text),
    };
    const tools: Record<string, Tool> = {
      ...BUILT_IN,
      Agent: async ({ prompt }) => [
        { type: "text", text: await this.#runTurn(randomUUID().slice(-12), randomUUID(), prompt) },
      ],
      ...this.#options.tools,
    };
    const event = { ...input, tool: name, tool_use_id: id, agentId };
    const answer = await this.#hooks.fire("tool.call", event, async () => {
      await this.#hooks.fire("tool.check", { tool: name, input, agentId });
      return this.#hooks.fire("tool.run", event, async () => ({
        content: await tools[name!]!(input, context),
      }));
    });
    const content = answer.deny ?? answer.content ?? answer.result;
    const result = { type: "tool_result", tool_use_id: id, content, is_error: "deny" in answer };
    await this.#appendResult(agentId, {
      role: "user",
      content: [result],
      ...(attachments.length > 0 && { attachments }),
    });
  }

  async #appendResult(agentId: string | undefined, row: Omit<Row, "uuid">) {
    const history = this.#around.session.historyOf(agentId);
    const call = history.rows
      .flatMap(({ content }) => content)
      .find(({ id }) => id === row.content[0]!.tool_use_id);
    const uuid = randomUUID();
    await this.#hooks.fire(
      "session.append",
      { door: "tool-result", uuid, agentId, origin: { tool: call?.name }, message: { content: row.content } },
      ({ message }) => history.add({ ...row, content: message.content }, uuid),
    );
  }

  #windowTokens() {
    const set = Number(this.env.CLAUDE_CODE_AUTO_COMPACT_WINDOW ?? Infinity);
    return Math.min(set, findModel(this.#options.model).windowTokens);
  }

  /** Read again before every request, which is what lets a plugin ask for a compaction. */
  #thresholdTokens() {
    if (this.env.DISABLE_AUTO_COMPACT) return Infinity;
    const share = Number(this.env.CLAUDE_AUTOCOMPACT_PCT_OVERRIDE ?? 100) / 100;
    return Math.min(this.#windowTokens() * share, this.#windowTokens() - MARGIN_TOKENS);
  }

  /** False if a hook skipped it. */
  async #compact(agentId: string | undefined, trigger: "auto" | "manual", instructions?: string) {
    const history = this.#around.session.historyOf(agentId);
    const { model, effort } = this.#options;
    const event = { trigger, agentId, instructions, messages: history.list() };
    const announce = () => this.#hooks.fire("classic.SessionStart", { source: "compact", model });
    let summary: Row | undefined;
    const { skip, messages } = await this.#hooks.fire("session.compact", event, async () => {
      const asking = [...history.messages({ withEffort: true }), user("Summarise.")];
      const { content } = await this.#request("compaction", asking, model, effort);
      summary = { uuid: randomUUID(), role: "user", content };
      history.rows.unshift(summary);
      await announce();
      return { messages: [history.list()[0], ...history.tail()] };
    });
    if (skip !== undefined) return false;
    if (!summary) await announce();
    const rows = history.rowsOf(messages);
    history.startAgain(trigger);
    for (const row of rows) {
      if (row === summary) history.add(row, row.uuid, { isCompactSummary: true });
      // The results in a plugin's own list go through `session.append` a second time.
      else if (!summary && row.content[0]?.type === "tool_result") await this.#appendResult(agentId, row);
      else history.addCopy(row);
    }
    return true;
  }
}
