// What the work stands on, and no level takes: what is still running, the task list, the plan, and the documents
// that the user told the model to follow. Only the latest copy of each counts, so earlier ones go like any result.
import { getOrInsert, sumBy } from "../../base/lists.ts";
import type { Block } from "../conversation/conversation.ts";
import { isNamedBy, isPlanFile } from "../conversation/documents.ts";
import { ALL_LINES, type LineRange } from "../conversation/printers.ts";
import type { ToolCall } from "../conversation/tools.ts";
import { coversAskedLines } from "./copies.ts";

/** A document that a prompt names with no sign that it is to be followed is kept for this many more prompts. */
const PASSING_MENTION_PROMPTS = 1;
/** Later documents put earlier ones out of force beyond this many, or this size in all. */
const MOST_DOCUMENTS = 3;
const MOST_DOCUMENT_CHARS = 120_000;

/** The results that started something of which no end has been reported. */
export function findRunningTasks(blocks: readonly Block[]): Block[] {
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
function listHeldFiles({ kind, call, form, outcome }: Block): readonly string[] {
  if (!call || form !== "text" || outcome === "error") return [];
  if (kind === "result") return call.reads;
  return kind === "call" && call.family === "Write" ? call.changed.map(({ file }) => file) : [];
}

/** The lines of `file` that a block asked for. Empty if their numbers are not known. */
function listHeldRanges({ kind, call }: Block, file: string): LineRange[] {
  if (kind === "call" || call?.printed.length === 0) return [ALL_LINES];
  return (call?.printed ?? []).flatMap(({ name, lines }) => (name === file && lines ? [lines] : []));
}

/** The blocks that together hold a file's latest text: those whose lines later ones have not all shown again. */
function findLatestCopy(file: string, copies: readonly Block[]): Block[] {
  const later: LineRange[] = [];
  const kept = new Map<string, Block>();
  for (const block of copies.toReversed()) {
    const own = listHeldRanges(block, file);
    const isShownAgain = (own.length > 0 ? own : [ALL_LINES]).every((lines) =>
      coversAskedLines(later, lines),
    );
    // Of several equal texts, the last is enough.
    if (!isShownAgain) getOrInsert(kept, `${block.chars} ${block.fingerprint}`, () => block);
    if (!block.facts?.isShortened) later.push(...own);
  }
  return [...kept.values()];
}

/** The names in the user's prompts that still count, latest first. */
function findNamesInForce(blocks: readonly Block[]): Set<string> {
  const names = new Set<string>();
  let laterPrompts = 0;
  let step = Infinity;
  for (const { kind, facts, step: own } of blocks.toReversed()) {
    if (kind !== "prompt") continue;
    // A prompt can have several blocks, which share a step.
    if (own < step && step !== Infinity) laterPrompts++;
    step = own;
    for (const { name, toFollow } of facts?.documents ?? [])
      if (toFollow || laterPrompts <= PASSING_MENTION_PROMPTS) names.add(name);
  }
  return names;
}

/** The latest copies of the plan's file and of the documents to follow. `approvedAt` is the step of a plan's approval. */
function findDocumentsInForce(blocks: readonly Block[], approvedAt: number): Block[] {
  const copies = new Map<string, Block[]>();
  for (const block of blocks) {
    for (const file of listHeldFiles(block)) {
      // The approval quotes the plan, so the drafts before it are spent.
      if (block.step <= approvedAt && isPlanFile(file)) continue;
      getOrInsert(copies, file, () => []).push(block);
    }
  }
  const files = [...copies.keys()];
  const plan = files.findLast(isPlanFile);
  const inForce = new Set(plan ? [plan] : []);
  for (const name of findNamesInForce(blocks)) {
    if (inForce.size >= MOST_DOCUMENTS) break;
    for (const file of files) if (isNamedBy(name, file)) inForce.add(file);
  }
  const kept: Block[] = [];
  let chars = 0;
  for (const file of [...inForce].slice(0, MOST_DOCUMENTS)) {
    const copy = findLatestCopy(file, copies.get(file)!);
    chars += sumBy(copy, (block) => block.chars);
    if (chars <= MOST_DOCUMENT_CHARS) kept.push(...copy);
  }
  return kept;
}

/** The results that must stay whole, and the calls whose rounds must not be folded. */
export function findBlocksInForce(blocks: readonly Block[]): Set<Block> {
  const last = (kind: Block["kind"], matches: (call: ToolCall) => boolean): Block | undefined =>
    blocks.findLast(
      (block) => block.kind === kind && block.call && matches(block.call) && block.outcome !== "error",
    );
  const approval = last("result", ({ family }) => family === "ExitPlanMode");
  const taskList = last("call", ({ setsTasks }) => setsTasks === true);
  return new Set([
    ...findRunningTasks(blocks),
    ...findDocumentsInForce(blocks, approval?.step ?? -Infinity),
    ...[approval, taskList].filter((block) => block !== undefined),
  ]);
}
