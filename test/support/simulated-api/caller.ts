// A small Messages client for the simulation's own tests.
import { onTestFinished } from "vitest";
import {
  startSimulatedApi,
  type Block,
  type Message,
  type RecordedRequest,
  type RequestBody,
  type SimulatedApi,
  type SimulatedApiOptions,
} from "./index.ts";

export type Caller = SimulatedApi & {
  /** Posts a request, on Opus 5.6 unless it names a model, and returns the API's record of it. */
  send: (body: Partial<RequestBody>, headers?: Record<string, string>) => Promise<RecordedRequest>;
};

/** An API that lasts for the current test. */
export async function startCaller(options?: SimulatedApiOptions): Promise<Caller> {
  const api = await startSimulatedApi(options);
  onTestFinished(() => api.close());
  const send: Caller["send"] = async (body, headers) => {
    const response = await post(`${api.url}/v1/messages`, body, headers);
    await response.arrayBuffer();
    return api.requests.find(({ id }) => id === response.headers.get("request-id"))!;
  };
  return Object.assign(api, { send });
}

export function post(
  url: string,
  body: Partial<RequestBody>,
  headers?: Record<string, string>,
): Promise<Response> {
  return fetch(url, {
    method: "POST",
    headers: { "x-api-key": "dummy", ...headers },
    body: JSON.stringify({ model: "claude-opus-5-6", max_tokens: 4096, messages: [user("hi")], ...body }),
  });
}

export const user = (...content: (string | Block)[]): Message => message("user", content);
export const assistant = (...content: (string | Block)[]): Message => message("assistant", content);
export const system = (...content: (string | Block)[]): Message => message("system", content);
export const text = (words: string): Block => ({ type: "text", text: words });
export const call = (id: string, input = {}): Block => ({ type: "tool_use", id, name: "Read", input });
export const result = (id: string, content: Block["content"] = "ok"): Block => ({
  type: "tool_result",
  tool_use_id: id,
  content,
});
export const tool = (name: string, fields = {}) => ({ name, input_schema: { type: "object" }, ...fields });
export const beta = (...names: string[]) => ({ "anthropic-beta": names.join(",") });

export function marked<T extends object>(part: T, ttl?: "5m" | "1h") {
  return { ...part, cache_control: { type: "ephemeral" as const, ttl } };
}

/** A text block of exactly `tokens` on a current model. */
export function sized(tokens: number, letter = "x"): Block {
  return text(letter.repeat(Math.floor(((tokens - 3) * 24) / 10)));
}

function message(role: Message["role"], content: (string | Block)[]): Message {
  return { role, content: content.map((item) => (typeof item === "string" ? text(item) : item)) };
}
