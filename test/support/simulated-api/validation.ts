// The 400s that follow from a request's structure. Those about signatures are in thinking.ts.
import { lastCacheable } from "./cache.ts";
import { refuse } from "./errors.ts";
import { thinkingIsOn, type Prompt, type Turn } from "./prompt.ts";
import { blocksOf, isThinking, referencedTool, withNested } from "./request.ts";
import { bindingBeta } from "./thinking.ts";

const maxMarkers = 4;

const roleOfBlock = new Map([
  ["tool_use", "assistant"],
  ["thinking", "assistant"],
  ["redacted_thinking", "assistant"],
  ["tool_result", "user"],
  ["image", "user"],
  ["tool_addition", "system"],
  ["tool_removal", "system"],
]);

export function validate(
  prompt: Prompt,
  options: { checkToolReferences: boolean; apiVersion?: string },
): void {
  checkParameters(prompt, options.apiVersion);
  checkBetas(prompt);
  checkModelled(prompt);
  checkTools(prompt);
  checkContent(prompt);
  checkSystemEntries(prompt);
  checkToolPairing(prompt);
  checkMarkers(prompt);
  if (options.checkToolReferences) checkToolReferences(prompt);
}

function checkParameters({ body, model, turns }: Prompt, apiVersion = ""): void {
  const { thinking } = body;
  const forcesTool = body.tool_choice?.type === "any" || body.tool_choice?.type === "tool";
  if (
    (thinking?.type === "enabled" && model.modern) ||
    (thinking?.type === "disabled" && model.alwaysThinks)
  ) {
    refuse(`"thinking.type.${thinking.type}" is not supported for this model.`);
  }
  if (thinking?.block_binding && (thinking.type === "disabled" || thinking.type === "between_tools")) {
    refuse(`thinking.block_binding: not permitted when thinking is ${thinking.type}`);
  }
  if (forcesTool && !model.takesForcedTool)
    refuse("tool_choice: forced tool use is not supported for this model.");
  if (turns.at(-1)?.role === "assistant" && !model.takesPrefill) {
    refuse(
      "This model does not support assistant message prefill. The conversation must end with a user message.",
    );
  }
  if (
    body.max_tokens === 0 &&
    (body.stream || thinking?.type === "enabled" || body.output_config?.format || forcesTool)
  ) {
    refuse(
      "max_tokens: 0 cannot be used with streaming, a thinking budget, an output format or a forced tool",
    );
  }
  const sampling = ["temperature", "top_p", "top_k"].find((field) => field in body);
  if (sampling && apiVersion >= "2026-10-21") refuse(`${sampling}: Extra inputs are not permitted`);
}

function checkBetas({ body, betas, parts }: Prompt): void {
  const needs = (path: string, ...anyOf: string[]) => {
    if (!anyOf.some((beta) => betas.has(beta))) refuse(`${path}: Extra inputs are not permitted`);
  };
  if (body.context_management) needs("context_management", "context-management-2025-06-27");
  if (body.thinking?.block_binding) needs("thinking.block_binding", bindingBeta);
  for (const [i, message] of body.messages.entries()) {
    if (message.clear_at) needs(`messages.${i}.clear_at`, "mid-conversation-system-clear-at-2026-08-21");
    // The second name is the one that Claude Code sends.
    if (message.output_config) {
      needs(
        `messages.${i}.output_config`,
        "mid-conversation-output-config-2026-07-01",
        "per-turn-control-2026-07-01",
      );
    }
  }
  for (const { block, path } of parts) {
    if (block.type === "tool_addition" || block.type === "tool_removal") {
      needs(path, "mid-conversation-tool-changes-2026-07-01", "inline-tools-2026-09-15");
    }
  }
}

/** The real API takes these. Ignoring them here would let a test pass on a bill that is wrong. */
function checkModelled({ body }: Prompt): void {
  const edit = body.context_management?.edits?.find(
    ({ type, keep }) => type !== "clear_thinking_20251015" || keep !== "all",
  );
  const feature = edit?.type ?? ["thread", "compaction"].find((field) => field in body);
  if (feature) refuse(`${feature}: the simulated API does not model this feature`);
}

function checkTools({ body: { tools = [] } }: Prompt): void {
  if (new Set(tools.map((tool) => tool.name)).size < tools.length)
    refuse("tools: Tool names must be unique.");
  if (tools.length > 0 && tools.every((tool) => tool.defer_loading))
    refuse("tools: At least one tool must not be deferred.");
  const marked = tools.findIndex((tool) => tool.defer_loading && tool.cache_control);
  if (marked >= 0) refuse(`tools.${marked}: cache_control cannot be set on a deferred tool`);
}

function checkContent({ body, model, parts }: Prompt): void {
  for (const [i, { role, content, output_config }] of body.messages.entries()) {
    const mayBeEmpty =
      role === "system" ? output_config : role === "assistant" && i === body.messages.length - 1;
    if (content.length === 0 && !mayBeEmpty) {
      refuse(
        `messages.${i}: all messages must have non-empty content except for the optional final assistant message`,
      );
    }
  }
  let imageCount = 0;
  for (const { block, path, message } of parts) {
    const role = roleOfBlock.get(block.type);
    if (role && role !== message?.role)
      refuse(`${path}: \`${block.type}\` blocks can only be in \`${role}\` messages`);
    if (block.type === "tool_result" && block.is_error && blocksOf(block.content).length === 0) {
      refuse(`${path}: content cannot be empty if \`is_error\` is true`);
    }
    for (const inner of withNested(block)) {
      if (inner.type === "image") imageCount++;
      if (inner.type !== "text") continue;
      if (inner.text === "" && inner.cache_control)
        refuse(`${path}: cache_control cannot be set for empty text blocks`);
      if (inner.text === "") refuse(`${path}: text content blocks must be non-empty`);
      // A tool may well print nothing but a newline.
      if (inner === block && !inner.text?.trim())
        refuse(`${path}: text content blocks must contain non-whitespace text`);
    }
  }
  const maxImages = model.windowTokens > 200_000 ? 600 : 100;
  if (imageCount > maxImages) refuse(`messages: too many images: ${imageCount} > ${maxImages} maximum`);
}

function checkSystemEntries(prompt: Prompt): void {
  const { body, model, turns } = prompt;
  for (const [i, turn] of turns.entries()) {
    if (turn.role !== "system") continue;
    if (!model.takesSystemEntries) refuse(`${turn.path}: role 'system' is not supported on this model`);
    if (turns[i - 1]?.role !== "user") refuse(`${turn.path}: role 'system' must follow a 'user' message`);
    if (turns[i + 1]?.role === "user")
      refuse(`${turn.path}: role 'system' must precede an 'assistant' message or end the array`);
  }
  for (const [i, { role, output_config, clear_at }] of body.messages.entries()) {
    if ((output_config || clear_at) && role !== "system")
      refuse(`messages.${i}: Extra inputs are not permitted`);
    if (output_config && !(model.takesEffortEntries && thinkingIsOn(prompt))) {
      refuse(`messages.${i}.output_config: needs a model that supports it, with thinking on`);
    }
  }
}

function checkToolPairing({ turns }: Prompt): void {
  const seen = new Set<string | undefined>();
  for (const [i, turn] of turns.entries()) {
    const unanswered = new Set(callIds(turns[i - 1]));
    for (const { block, path } of turn.parts) {
      if (block.type === "tool_use") {
        if (seen.has(block.id)) refuse(`${path}: \`tool_use\` ids must be unique`);
        seen.add(block.id);
      } else if (block.type === "tool_result" && !unanswered.delete(block.tool_use_id)) {
        refuse(
          callIds(turns[i - 1]).includes(block.tool_use_id)
            ? `${path}: each tool_use must have a single result. Found multiple \`tool_result\` blocks with id: ${block.tool_use_id}`
            : `${path}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${block.tool_use_id}`,
        );
      }
    }
    const answered = leadingResultIds(turns[i + 1]);
    const missing = callIds(turn).filter((id) => !answered.includes(id));
    if (missing.length > 0) {
      refuse(
        `${turn.path}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${missing.join(", ")}`,
      );
    }
  }
}

function callIds(turn: Turn | undefined): (string | undefined)[] {
  return turn?.parts.filter(({ block }) => block.type === "tool_use").map(({ block }) => block.id) ?? [];
}

function leadingResultIds(turn: Turn | undefined): (string | undefined)[] {
  const blocks = turn?.parts.map((part) => part.block) ?? [];
  const end = blocks.findIndex((block) => block.type !== "tool_result");
  return blocks.slice(0, end < 0 ? undefined : end).map((block) => block.tool_use_id);
}

function checkMarkers({ body, parts }: Prompt): void {
  const markers = parts.flatMap((part) =>
    part.markers.map((ttl) => ({ ttl, part, path: `${part.path}.cache_control` })),
  );
  for (const { part, path } of markers) {
    if (isThinking(part.block)) refuse(`${path}: cannot be set on a thinking block`);
    if (part.message?.clear_at) refuse(`${path}: cannot be set on a message with clear_at`);
  }
  const last = lastCacheable(parts);
  if (body.cache_control && last) {
    const ttl = body.cache_control.ttl ?? "5m";
    if (last.markers.some((other) => other !== ttl))
      refuse("cache_control: its ttl differs from that of the last block's marker");
    markers.push({ ttl, part: last, path: "cache_control" });
  }
  if (markers.length > maxMarkers) {
    refuse(`A maximum of ${maxMarkers} blocks with cache_control may be provided. Found ${markers.length}.`);
  }
  const late = markers.find(({ ttl }, i) => ttl === "1h" && markers[i - 1]?.ttl === "5m");
  if (late)
    refuse(
      `${late.path}.ttl: a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block`,
    );
}

function checkToolReferences({ body, parts }: Prompt): void {
  const names = new Set(body.tools?.map((tool) => tool.name));
  for (const { block, path } of parts) {
    for (const name of withNested(block).map(referencedTool)) {
      if (name !== undefined && !names.has(name))
        refuse(`${path}: Tool reference '${name}' not found in available tools`);
    }
  }
}
