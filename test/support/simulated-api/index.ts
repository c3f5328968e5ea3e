// A loopback Messages API with scripted replies, a prompt cache, a bill, signed thinking and the real
// API's refusals. It is the judge of lagan's own model of those things, so it shares no code with `src`.
// It follows the vendor's documentation; where that is silent, a comment states the assumption.
export type { Usage } from "./prices.ts";
export type { Block, Message, RequestBody, Tool } from "./request.ts";
export type { Reply, ResponseMessage } from "./reply.ts";
export { startSimulatedApi } from "./server.ts";
export type { RecordedRequest, Script, SimulatedApi, SimulatedApiOptions } from "./server.ts";
