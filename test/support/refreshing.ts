// Keeps a scripted session warm by a fixed rule, and leaves the traces that the client and the plugin would.
import { randomUUID } from "node:crypto";
import { appendFileSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { readUsage } from "../../src/core/billing/usage.ts";
import { appendUpkeep } from "../../src/store/journals/upkeep.ts";
import type { ScriptedHost } from "../plugin/host/index.ts";
import { marked, user } from "./simulated-api/caller.ts";

interface LoggedCall {
  at: number;
  usage: object;
  agentId?: string | undefined;
  plugin?: string;
  requestId?: string;
}

/** Adds a plugin's model call to the client's log of such calls, as a request and its answer. */
export function logModelCall(transcript: string, call: LoggedCall) {
  const { at, usage, agentId, plugin = "lagan", requestId = `req_${randomUUID()}` } = call;
  const file = join(transcript.replace(/\.jsonl$/, ""), "subagents", "model-calls", "calls.jsonl.record");
  const row = (parentUuid: string | null, fields: object) => ({
    parentUuid,
    isSidechain: true,
    agentId: "model-calls",
    attachment: { type: "model_call", source: "complete", plugin, ...fields },
    type: "attachment",
    uuid: randomUUID(),
    timestamp: new Date(at).toISOString(),
  });
  const sent = row(null, { sent: { model: "claude-opus-5-6", from: { agentId } } });
  const came = row(sent.uuid, { came: { isAnswered: true, usage, requestId } });
  mkdirSync(dirname(file), { recursive: true });
  appendFileSync(file, `${JSON.stringify(sent)}\n${JSON.stringify(came)}\n`);
}

const withMarkers = (value: unknown, marker: object | undefined) =>
  JSON.parse(JSON.stringify(value, (key, member) => (key === "cache_control" ? marker : member)));

/** Makes every request of the host's ask for this lifetime. */
export function askFor({ api }: ScriptedHost, ttl: "5m" | "1h") {
  const { send } = api;
  api.send = (body, headers) => send(withMarkers(body, { type: "ephemeral", ttl }), headers);
}

/** Refreshes the conversation that made the last request. During a tool call that leaves out the newest step. */
export async function refresh({ api, home, sessions }: ScriptedHost, agentId?: string) {
  const [session] = sessions.values();
  const { body, response, headers } = api.requests.findLast((request) => request.class !== "auxiliary")!;
  const messages = withMarkers(body.messages, undefined);
  if (response!.stop_reason === "end_turn")
    messages.push({ role: "assistant", content: [...response!.content] }, user("."));
  const { content } = messages.findLast(({ role }) => role === "assistant");
  content.push(marked(content.pop()));
  const at = session!.now();
  const { usage, id } = await api.send(
    { ...body, messages, max_tokens: 1 },
    { "anthropic-beta": String(headers["anthropic-beta"]), "x-claude-code-request-class": "auxiliary" },
  );
  logModelCall(session!.transcriptPath, { at, usage: usage!, agentId, requestId: id });
  appendUpkeep(home.store, session!.id, [
    { kind: "refresh", at, agentId, model: body.model, ttl: "5m", usage: readUsage(usage)!.passes[0]! },
  ]);
}
