// The part of Claude Code's function hooks that lagan uses.
//
// The client checks a plugin's source before it loads it. `$` may be passed to a plain function, but not to a method,
// and may not be put in an object. It is used only as `$.noun.verb(...)`, and a variable's name must be a literal.
import type { JsonObject } from "../../base/json.ts";
import type { Ttl } from "../../core/billing/usage.ts";
import type { ProcessResult } from "../helper-line.ts";

interface ListedUse {
  readonly tool_use_id: string;
  readonly tool: string;
  readonly input: JsonObject;
}

interface ListedResult {
  readonly tool_use_id: string;
  readonly text: string;
  readonly isError: boolean;
}

/** A row of the client's own list. With its handle it stays as it is; without, it is built from these fields. */
export interface ListedRow {
  readonly role: "user" | "assistant";
  readonly text: string;
  readonly toolUses: readonly ListedUse[];
  readonly toolResults?: readonly ListedResult[];
  readonly handle?: string;
}

export interface ApiMessage {
  readonly role: string;
  readonly content: string | readonly JsonObject[];
}

interface SessionUsage {
  readonly context: { readonly breakdown?: { readonly autoCompactThreshold?: number } };
  readonly rateLimits?: unknown;
  readonly promptCache?: { readonly isWarm: boolean; readonly expiresAt?: number; readonly ttl: Ttl };
}

/** The answer to a plugin's own model call. `status` is that of an API error. */
export interface Completion {
  readonly usage?: JsonObject;
  readonly status?: number | null;
  readonly deny?: string;
}

export interface Host {
  readonly plugin: { readonly root: string };
  readonly env: {
    get(name: string): Promise<string | undefined>;
    set(name: string, value: string | undefined): Promise<{ readonly deny?: string }>;
  };
  readonly fs: { read(path: string): Promise<string>; exists(path: string): Promise<boolean> };
  readonly process: {
    run(argv: readonly string[], init: { stdin: string; timeoutMs: number }): Promise<ProcessResult>;
  };
  readonly session: {
    id(): Promise<string>;
    model(): Promise<string>;
    info(): Promise<{ readonly transcriptPath: string; readonly dataRules?: readonly string[] }>;
    identity(): Promise<{ readonly accountId?: string }>;
    version(): Promise<{ readonly version: string }>;
    usage(args?: { breakdown: "summary" }): Promise<SessionUsage>;
    /** A note for the model, which the client sends with the agent's next request. */
    append(args: {
      agentId?: string;
      message: { type: "user"; content: readonly { type: "text"; text: string }[] };
    }): Promise<{ readonly deny?: string }>;
    messages(args: {
      as: "api";
      agentId?: string;
    }): Promise<readonly ApiMessage[] | { readonly deny: string }>;
  };
  readonly config: { list(): Promise<readonly { readonly key: string; readonly value: unknown }[]> };
  readonly settings: { read(args: { key: string }): Promise<unknown> };
  readonly clock: {
    now(): Promise<number>;
    after(ms: number, run: () => Promise<void>): { cancel(): void };
  };
  readonly model: {
    /** Sends `prompt` after an agent's last request, outside the conversation. */
    complete(args: {
      from: { agentId?: string };
      prompt: string;
      maxTokens: number;
      timeoutMs?: number;
    }): Promise<Completion>;
  };
  readonly tool: {
    register(spec: object): Promise<unknown>;
    list(): Promise<readonly { readonly name: string }[]>;
    call(input: { tool: string } & JsonObject): Promise<unknown>;
  };
  readonly command: {
    register(spec: object): Promise<unknown>;
    run(args: { command: string; args: string }): Promise<unknown>;
  };
  readonly ui: { log(text: string): void; status(text: string | undefined): void };
}

export interface Compaction {
  /** `precompute` prepares a summary in the background, before the window is full. */
  readonly trigger: "manual" | "auto" | "plugin" | "precompute";
  readonly agentId?: string;
  readonly instructions?: string;
  readonly messages: readonly ListedRow[];
}

export interface SessionStart {
  readonly source: string;
  readonly model?: string;
  readonly context_tokens?: number;
  readonly seconds_since_last_response?: number;
  readonly prompt_cache_likely_expired?: boolean;
  readonly estimated_cache_write_usd?: number;
}

export interface Prompt {
  /** Set for a message that joins a running turn. */
  readonly turnId?: string;
  readonly command?: { readonly name: string };
}

interface HostEvents {
  readonly "session.start": object;
  readonly "session.compact": Compaction;
  readonly "session.load": object;
  readonly "session.end": object;
  readonly "prompt.submit": Prompt;
  readonly "classic.UserPromptSubmit": object;
  readonly "classic.SessionStart": SessionStart;
  readonly "classic.PostToolBatch": { readonly agent_id?: string };
  readonly "tool.call": JsonObject;
  readonly "tool.describe": { readonly tool: string };
  readonly "prompt.attachment": { readonly agentId?: string };
  readonly "tool.run": JsonObject;
  readonly "tool.check": JsonObject;
  readonly "command.run": { readonly args: string };
  readonly "turn.complete": { readonly agentId?: string };
}

/** Runs the later hooks, and then the client's own action. */
export type Next = (event: object) => Promise<unknown>;

/** What a `catch` handler is given. `called` says whether the hook that failed had called `next`. */
export type NextAfterFault = Next & {
  readonly called: boolean;
  readonly error: { readonly kind: string; readonly message?: string };
};

type Hook<Name extends keyof HostEvents, Then = Next> = (
  $: Host,
  event: HostEvents[Name],
  next: Then,
) => unknown;

export interface StepEvent {
  readonly turnId: string;
  readonly index: number;
  readonly model: string;
  readonly effort?: string | number;
  readonly agentId?: string;
}

export interface StepResult {
  readonly usage: JsonObject | null;
  readonly toolUses: readonly { readonly name: string }[];
}

/** A chunk of the kind `engine` is the client's own. The others are the model's. */
export type StepStream = AsyncGenerator<{ readonly kind?: string }, StepResult>;

export interface On {
  <Name extends keyof HostEvents>(
    name: Name,
    hook: Hook<Name>,
  ): { catch(handler: Hook<Name, NextAfterFault>): void };
  <Name extends keyof HostEvents>(name: Name, matcher: object, hook: Hook<Name>): void;
  (
    name: "turn.step",
    hook: ($: Host, event: StepEvent, next: (event: StepEvent) => StepStream) => StepStream,
  ): void;
}
