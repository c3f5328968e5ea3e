// Decides which thinking blocks the model reads, and refuses those that no longer fit their conversation.
import { createHash } from "node:crypto";
import { refuse } from "./errors.ts";
import { fingerprint, thinkingIsOn, type Part, type Prompt } from "./prompt.ts";
import { isThinking } from "./request.ts";
import { digest, verify, wasIssuedAfterThinking, type ThinkingRecord } from "./signature.ts";

export const bindingBeta = "thinking-binding-controls-2026-08-01";

export interface Transformation {
  type: "thinking_dropped" | "thinking_mismatch_allowed";
  path: string;
  reason: "prefix_binding_mismatch" | "model_binding_mismatch" | "organization_binding_mismatch";
}

export interface ThinkingReview {
  /** The blocks that the model reads, with the tokens that each costs. */
  kept: Map<Part, number>;
  transformations: Transformation[];
  /** What the reply's thinking is to be bound to. */
  binding: Pick<ThinkingRecord, "prefixDigest" | "previousId" | "earlierCount">;
}

export function reviewThinking(
  prompt: Prompt,
  accountEnforces: boolean,
  strictOpenRound = false,
): ThinkingReview {
  const { model, parts } = prompt;
  const onMismatch = mismatchBehavior(prompt, accountEnforces);
  const turnStart = parts.findLastIndex(
    (part) => part.message?.role === "user" && part.block.type !== "tool_result",
  );
  const tools = parts.filter((part) => part.tier === "tools").map((part) => fingerprint(part, "loose"));
  const hash = createHash("sha256").update(tools.toSorted().join(""));
  const kept = new Map<Part, number>();
  const transformations: Transformation[] = [];
  const chain: string[] = [];
  const bindingHere = () => ({
    prefixDigest: hash.copy().digest("base64"),
    previousId: chain.at(-1) ?? null,
    earlierCount: chain.length,
  });

  for (const [i, part] of parts.entries()) {
    if (part.tier === "tools") continue;
    if (!isThinking(part.block)) {
      hash.update(fingerprint(part, "loose"));
      continue;
    }
    const note = (type: Transformation["type"], reason: Transformation["reason"]) =>
      transformations.push({ type, path: part.path, reason });
    const record = authenticate(part, prompt);
    if (record?.model !== model.id) {
      note("thinking_dropped", record ? "model_binding_mismatch" : "organization_binding_mismatch");
      continue;
    }
    if (onMismatch !== "ignore" && !fits(record, bindingHere())) {
      if (onMismatch === "error") {
        refuse(
          `${mergedPath(part, prompt)}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`,
        );
      }
      note(
        onMismatch === "allow" ? "thinking_mismatch_allowed" : "thinking_dropped",
        "prefix_binding_mismatch",
      );
      if (onMismatch === "drop_block") continue;
    }
    chain.push(record.id);
    if (model.keepsEarlierThinking || i > turnStart) kept.set(part, record.tokens);
  }
  // The client's own summary leaves an open round with no thinking at all, so that must pass.
  if (strictOpenRound || chain.length > 0) checkOpenRound(prompt);
  return { kept, transformations, binding: bindingHere() };
}

function mismatchBehavior({ model, body }: Prompt, accountEnforces: boolean) {
  if (model.binding === "unchecked") return "ignore";
  const byDefault = model.binding === "refused" || accountEnforces ? "error" : "allow";
  return body.thinking?.block_binding?.prefix_mismatch_behavior ?? byDefault;
}

/** The oldest thinking may be gone, but none may be missing from the middle or have been put back. */
function fits(record: ThinkingRecord, here: ThinkingReview["binding"]): boolean {
  return (
    record.prefixDigest === here.prefixDigest &&
    (here.previousId === null ||
      (here.previousId === record.previousId && here.earlierCount <= record.earlierCount))
  );
}

/** Undefined for a block that the simulation did not issue, which stands for another account's. */
function authenticate(part: Part, { turns }: Prompt): ThinkingRecord | undefined {
  const record = verify(part.block.signature ?? "");
  if (record === "foreign") return undefined;
  if (record !== "tampered" && record.textDigest === digest(part.block.thinking ?? "")) return record;
  const inLatestTurn = turns.findLast((turn) => turn.role === "assistant")?.parts.includes(part);
  return refuse(
    record !== "tampered" && inLatestTurn
      ? `${part.path}: \`thinking\` or \`redacted_thinking\` blocks in the latest assistant message cannot be modified.`
      : `${part.path}: Invalid \`signature\` in \`thinking\` block`,
  );
}

/** The real error counts turns after merging, so its index can be lower than the message's own. */
function mergedPath(part: Part, { turns }: Prompt): string {
  const merged = turns.filter((turn) => turn.role !== "system");
  const index = merged.findIndex((turn) => turn.parts.includes(part));
  return `messages.${index}.content.${merged[index]?.parts.indexOf(part)}`;
}

function checkOpenRound(prompt: Prompt): void {
  const [calls, results] = prompt.turns.filter((turn) => turn.role !== "system").slice(-2);
  if (!thinkingIsOn(prompt) || !calls || results?.parts.at(-1)?.block.type !== "tool_result") return;
  const blocks = calls.parts.map((part) => part.block);
  if (
    !blocks.some(isThinking) &&
    blocks.some(({ id }) => id && wasIssuedAfterThinking(id, prompt.model.id))
  ) {
    refuse(
      `${calls.path}.content.0.type: Expected \`thinking\` or \`redacted_thinking\`, but found \`${blocks[0]?.type}\`. An open tool round must keep its thinking.`,
    );
  }
}
