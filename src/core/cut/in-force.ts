// What the work stands on, and no level takes: what is still running, the task list, the plan, and the documents
// that the user told the model to follow. Only the latest copy of each counts, so earlier ones go like any result.
import type { Block } from "../conversation/conversation.ts";
import { isNamedBy, isPlanFile } from "../conversation/documents.ts";
import { ALL_LINES, type LineRange } from "../conversation/printers.ts";
import type { ToolCall } from "../conversation/tools.ts";
import { coverAsked } from "./copies.ts";

/** A document that a prompt names with no sign that it is to be followed is kept for this many more prompts. */
const PASSING_MENTION_PROMPTS = 1;
/** Later documents put earlier ones out of force beyond this many, or this size in all. */
const MOST_DOCUMENTS = 3;
const MOST_DOCUMENT_CHARS = 120_000;

/** The results that started something of which no end has been reported. */
export function stillRunning(blocks: readonly Block[]): Block[] {
  const running = new Map<string, Block>();
  for (const block of blocks) {
    if (!block.facts) continue;
    const { startedTask, endedTasks = [] } = block.facts;
    if (startedTask) running.set(startedTask, block);
    for (const id of endedTasks) running.delete(id);
  }
  return [...running.values()];
}

/** The files whose text a block holds, as the model read or wrote it. */
function filesIn({ kind, call, form, outcome }: Block): readonly string[] {
  if (!call || form !== "text" || outcome === "error") return [];
  if (kind === "result") return call.reads;
  return kind === "call" && call.family === "Write" ? call.changed.map(({ file }) => file) : [];
}

/** The lines of `file` that a block asked for. Empty if their numbers are not known. */
function rangesIn({ kind, call }: Block, file: string): LineRange[] {
  if (kind === "call" || call?.printed.length === 0) return [ALL_LINES];
  return (call?.printed ?? []).flatMap(({ name, lines }) => (name === file && lines ? [lines] : []));
}

/** The blocks that together hold a file's latest text: those whose lines later ones have not all shown again. */
function latestCopy(file: string, copies: readonly Block[]): Block[] {
  const later: LineRange[] = [];
  const since = copies
    .toReversed()
    .filter((block) => {
      const own = rangesIn(block, file);
      const isSpent = (own.length > 0 ? own : [ALL_LINES]).every((lines) => coverAsked(later, lines));
      if (!block.facts?.isShortened) later.push(...own);
      return !isSpent;
    })
    .toReversed();
  return [...new Map(since.map((block) => [`${block.chars} ${block.fingerprint}`, block])).values()];
}

/** The names in the user's prompts that still count, latest first. */
function namesInForce(blocks: readonly Block[]): Set<string> {
  const names = new Set<string>();
  let laterPrompts = 0;
  let step = Infinity;
  for (const { kind, facts, step: own } of blocks.toReversed()) {
    if (kind !== "prompt") continue;
    if (own < step && step !== Infinity) laterPrompts++;
    step = own;
    for (const { name, toFollow } of facts?.documents ?? [])
      if (toFollow || laterPrompts <= PASSING_MENTION_PROMPTS) names.add(name);
  }
  return names;
}

function documentsInForce(blocks: readonly Block[], approvedAt: number): Block[] {
  const copies = new Map<string, Block[]>();
  for (const block of blocks) {
    for (const file of filesIn(block)) {
      // The approval quotes the plan, so the drafts before it are spent.
      if (block.step <= approvedAt && isPlanFile(file)) continue;
      if (!copies.get(file)?.push(block)) copies.set(file, [block]);
    }
  }
  const files = [...copies.keys()];
  const plan = files.findLast(isPlanFile);
  const inForce = new Set(plan ? [plan] : []);
  for (const name of namesInForce(blocks)) {
    if (inForce.size >= MOST_DOCUMENTS) break;
    for (const file of files) if (isNamedBy(name, file)) inForce.add(file);
  }
  const kept: Block[] = [];
  let chars = 0;
  for (const file of [...inForce].slice(0, MOST_DOCUMENTS)) {
    const copy = latestCopy(file, copies.get(file)!);
    chars += copy.reduce((sum, block) => sum + block.chars, 0);
    if (chars <= MOST_DOCUMENT_CHARS) kept.push(...copy);
  }
  return kept;
}

/** The results that must stay whole, and the calls whose rounds must not be folded. */
export function blocksInForce(blocks: readonly Block[]): Set<Block> {
  const last = (kind: Block["kind"], matches: (call: ToolCall) => boolean): Block | undefined =>
    blocks.findLast(
      (block) => block.kind === kind && block.call && matches(block.call) && block.outcome !== "error",
    );
  const approval = last("result", ({ family }) => family === "ExitPlanMode");
  const taskList = last("call", ({ setsTasks }) => setsTasks === true);
  return new Set([
    ...stillRunning(blocks),
    ...documentsInForce(blocks, approval?.step ?? -Infinity),
    ...[approval, taskList].filter((block) => block !== undefined),
  ]);
}
