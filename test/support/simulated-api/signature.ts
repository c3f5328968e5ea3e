// Signatures and call ids carry all that is needed to check them, so one instance can check another's.
import { createHash, randomBytes } from "node:crypto";

export interface ThinkingRecord {
  id: string;
  model: string;
  tokens: number;
  textDigest: string;
  /** Of the tools, the system prompt and every earlier block that is not thinking. */
  prefixDigest: string;
  /** The ids of the thinking that the model could see are a chain; this is its last link and its length. */
  previousId: string | null;
  earlierCount: number;
}

// At both ends, so that a signature damaged at one end is still known as ours.
const mark = "SimulatedApi";
const digestLength = 24;

export function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, digestLength);
}

export function uniqueId(): string {
  return randomBytes(12).toString("hex");
}

export function sign(record: ThinkingRecord): string {
  const json = JSON.stringify(record);
  // Padded to whole groups, so that the signature is one valid base64 string as real ones are.
  const payload = Buffer.from(json.padEnd(Math.ceil(json.length / 3) * 3)).toString("base64");
  return mark + payload + digest(payload) + mark;
}

export function verify(signature: string): ThinkingRecord | "foreign" | "tampered" {
  if (!signature.startsWith(mark) && !signature.endsWith(mark)) return "foreign";
  const payload = signature.slice(mark.length, -(digestLength + mark.length));
  if (signature !== mark + payload + digest(payload) + mark) return "tampered";
  return JSON.parse(Buffer.from(payload, "base64").toString());
}

export function issueCallId(modelId: string, afterThinking: boolean): string {
  return (afterThinking ? thinkingCallPrefix(modelId) : "toolu_") + uniqueId();
}

export function wasIssuedAfterThinking(callId: string, modelId: string): boolean {
  return callId.startsWith(thinkingCallPrefix(modelId));
}

function thinkingCallPrefix(modelId: string): string {
  return `toolu_T${digest(modelId).slice(0, 5)}`;
}
