// What OpenAI's two formats answer with a 400, as far as an edit of the history can cause it. The rules are from
// OpenAI's documents and others' reports, and the wording is this file's own.
type Item = Record<string, any>;

/** For each call or message that the model made after reasoning, the id of that reasoning. */
export type ReasoningOf = ReadonlyMap<string, string>;

const isCall = ({ type }: Item) => String(type).endsWith("_call");
const isOutput = ({ type }: Item) => String(type).endsWith("_output");
const isFromModel = (item: Item) => item.type === "reasoning" || item.role === "assistant" || isCall(item);

/** A call can have several outputs, as a script of Codex's does that reports while it runs. */
function unpairedCall(input: readonly Item[]) {
  const isAnswered = new Map<string, boolean>();
  for (const item of input.filter((each) => each.call_id && (isCall(each) || isOutput(each)))) {
    if (isOutput(item) && !isAnswered.has(item.call_id))
      return `No call comes before output ${item.call_id}.`;
    isAnswered.set(item.call_id, isOutput(item));
  }
  const [open] = [...isAnswered].find(([, answered]) => !answered) ?? [];
  return open && `No output follows call ${open}.`;
}

/** Undefined if the Responses API takes this body. */
export function responsesRefusal(body: Item, reasoningOf: ReasoningOf = new Map()): string | undefined {
  const input: Item[] = Array.isArray(body.input) ? body.input : [];
  const withItems = new Set(reasoningOf.values());
  const seen = new Set<string>();
  for (const [i, item] of input.entries()) {
    const needed = reasoningOf.get(item.id);
    if (needed && !seen.has(needed)) return `Item ${item.id} came without its reasoning, ${needed}.`;
    if (item.type !== "reasoning") continue;
    seen.add(item.id);
    const next = input[i + 1];
    // A client may send the item without its id, and then it can be any of the model's.
    const isOwn = !next?.id || !withItems.has(item.id) || reasoningOf.get(next.id) === item.id;
    if (!next || !isFromModel(next) || !isOwn) return `Reasoning ${item.id} came without the item after it.`;
    if (body.store === false && item.id && !item.encrypted_content)
      return `Reasoning ${item.id} is not stored, and has no encrypted_content.`;
  }
  // The server has the calls that such a body answers.
  return body.previous_response_id || body.conversation ? undefined : unpairedCall(input);
}

/** Undefined if chat completions take this body. Each call's result must come before any other message. */
export function chatRefusal({ messages }: Item): string | undefined {
  let open = new Set<string>();
  for (const message of Array.isArray(messages) ? (messages as Item[]) : []) {
    if (message.role === "tool") {
      if (!open.delete(message.tool_call_id)) return `No call comes before result ${message.tool_call_id}.`;
      continue;
    }
    if (open.size > 0) break;
    open = new Set(message.tool_calls?.map(({ id }: Item) => id));
    if (message.role === "assistant" && open.size === 0 && (message.content ?? null) === null)
      return "An assistant's message has neither content nor calls.";
  }
  return open.size > 0 ? `No result follows call ${[...open][0]}.` : undefined;
}
