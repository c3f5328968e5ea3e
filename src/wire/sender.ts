// Which client, session and agent sent a request, for what purpose, and with which settings.
import { createHash } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { asObject, asString } from "../base/json.ts";
import { headline } from "../base/text.ts";
import { contentParts } from "./canonical.ts";
import { parseMessage } from "./message.ts";
import { continuedResponseId, readFieldValue, type WireRequest } from "./request.ts";
import type { ModelRoute } from "./route.ts";

export type RequestKind = "main" | "subagent" | "compaction" | "side" | "refresh" | "count";

export interface RequestSender {
  readonly session: string | undefined;
  /** A subagent's id, and its type. */
  readonly agent: string | undefined;
  readonly agentType: string | undefined;
  /** The program without its version, such as `claude-cli (external, cli)`. */
  readonly client: string;
  readonly version: string;
}

const SESSION_HEADERS = [
  "x-claude-code-session-id",
  "thread-id",
  "session-id",
  "session_id",
  "x-opencode-session-id",
  "x-session-affinity",
  "x-session-id",
];

/** Such as `claude-cli/2.1.358 (external, cli)`. */
const USER_AGENT = /^([^/\s]+)(?:\/(\S+))?(?: (\([a-z, -]+\)))?/;

/** The start of the beta that asks for the 1M window. */
export const WIDE_BETA = "context-1m";

const HINTS: ReadonlyMap<string | undefined, RequestKind> = new Map([
  ["main", "main"],
  ["subagent", "subagent"],
  ["workflow", "subagent"],
  ["compaction", "compaction"],
  ["auxiliary", "side"],
]);

export function header(headers: IncomingHttpHeaders, name: string): string | undefined {
  return headers[name]?.toString() || undefined;
}

/** A session's id becomes a file name, so any but a plain one is replaced by its hash. */
export function toSessionId(name: string): string {
  if (/^[0-9a-z][\w-]{7,79}$/i.test(name)) return name;
  const hex = createHash("sha256").update(name).digest("hex");
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

export function identifySender(headers: IncomingHttpHeaders): RequestSender {
  const named = SESSION_HEADERS.map((name) => header(headers, name)).find(Boolean);
  const userAgent = header(headers, "user-agent")?.slice(0, 120) ?? "";
  const [, product = "unknown", version = "", comment = ""] = USER_AGENT.exec(userAgent) ?? [];
  const short = (name: string): string | undefined =>
    header(headers, name) && headline(header(headers, name)!, 80);
  return {
    session: named && toSessionId(named),
    agent: short("x-claude-code-agent-id"),
    agentType: short("x-claude-code-agent-type"),
    client: `${product} ${comment}`.trim(),
    version,
  };
}

/** Claude Code asks for a summary or a side answer by adding a question, with no marker, to the main history. */
function sideRequestKind({ messages }: WireRequest): RequestKind | undefined {
  const marked = messages.findLastIndex(({ markers }) => markers.length > 0);
  const question = messages.findLastIndex(({ role }) => role === "user");
  const asks = messages[question]?.blocks.some(({ kind }) => kind !== "result");
  if (marked < 0 || marked >= question || marked < question - 2 || !asks) return undefined;
  const text = JSON.stringify(contentParts(parseMessage(messages[question]!.bytes).content).at(-1));
  return text.includes("<summary>") ? "compaction" : "side";
}

/** Codex can send its tools as an item of the input. */
function offersTools({ fields, messages }: WireRequest): boolean {
  return fields.has("tools") || messages.some(({ blocks }) => blocks[0]?.label === "additional_tools");
}

/** An agent's whole prompt with no room for a reply can only be meant to keep the cache warm. */
function isRefresh(request: WireRequest): boolean {
  const limit = readFieldValue(request, "max_tokens") ?? readFieldValue(request, "max_completion_tokens");
  // The Responses API takes no limit under 16.
  const isLeast = limit === 0 || limit === 1 || readFieldValue(request, "max_output_tokens") === 16;
  return isLeast && offersTools(request);
}

/** What a request is for: by the client's own hint where it sends one, and else by the request's shape. */
export function classifyRequest(
  route: ModelRoute,
  headers: IncomingHttpHeaders,
  request: WireRequest | undefined,
): RequestKind {
  if (route.counts) return "count";
  if (route.compacts) return "compaction";
  if (request && isRefresh(request)) return "refresh";
  const hinted = HINTS.get(header(headers, "x-claude-code-request-class"));
  const { session, agent } = identifySender(headers);
  const own = (agent ?? header(headers, "x-openai-subagent")) ? "subagent" : "main";
  if (hinted || !request || session === undefined) return hinted ?? own;
  if (/"request_kind": ?"compact/.test(header(headers, "x-codex-turn-metadata") ?? "")) return "compaction";
  // An agent's own loop always has tools; its titles and classifiers have none.
  if (!offersTools(request) && continuedResponseId(request) === undefined) return "side";
  return (header(headers, "x-claude-code-session-id") && sideRequestKind(request)) || own;
}

export function requestedModel(route: ModelRoute, request: WireRequest | undefined): string {
  return headline(route.model ?? asString(request && readFieldValue(request, "model")) ?? "", 400);
}

export function listBetas(headers: IncomingHttpHeaders, request: WireRequest): string[] {
  const inBody = request.fields.get("anthropic_beta")?.map(({ value }) => String(value)) ?? [];
  const named = [header(headers, "anthropic-beta"), header(headers, "openai-beta")].flatMap(
    (list) => list?.split(",") ?? [],
  );
  return [...new Set([...named, ...inBody].map((beta) => headline(beta, 80)))].toSorted();
}

export function requestedEffort(request: WireRequest): string {
  const setting = asObject(readFieldValue(request, "output_config") ?? readFieldValue(request, "reasoning"));
  return headline(asString(setting?.effort ?? readFieldValue(request, "reasoning_effort")) ?? "", 20);
}
