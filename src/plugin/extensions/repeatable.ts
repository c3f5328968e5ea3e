// A cut in the form that the ledger keeps for pi and opencode, and how that is found again in a request's messages.
//
// A cut does three things. It replaces a result by a pointer, a line that says how to recall it. It drops thinking.
// And it folds rounds, each of which is a response with the results of its calls: they are removed, and a text that
// records them, the log, is added to a result of the round just before them, its host.
//
// The client sends the uncut history again, and positions in that shift when the user rewinds or forks. So the
// ledger names each block by a key, a hash of its content and its call's id (`blockKey`), and each round by a hash
// of those keys:
//
//   pointers: [["9c1f...", "[lagan:4e39b4c07d21 Read src/a.ts, 847 lines]"]]
//   logs:     [{ host: "9c1f...", rounds: ["07ab...", "e512..."], text: "[lagan:74a4f2ad90c3 log] ..." }]
//
// `toRepeatable` writes that form, `findCut` matches it against a `RequestView` (a request's messages, read as
// blocks), and `listEdits` turns the match into edits. Whatever is not found is left alone.
//
// A log and its rounds stand or fall together: the log is written only if the very rounds that it records follow its
// host. So a history that the user has rewound never has a log of things that no longer happened, and a round never
// goes without its log.
import { splitSteps, type Block } from "../../core/conversation/conversation.ts";
import { isPairedThinking, type Cut, type Replacement } from "../../core/cut/cut.ts";
import type { Edit } from "../../core/cut/edits.ts";
import { readLog } from "../../core/cut/log-text.ts";
import type { RepeatableCut } from "../../store/content/ledger.ts";
import { hashJson, blockKey, type RequestView } from "./view.ts";

/** Leaves out thinking, which a client rewrites for another model, and inputs, in which lagan 0.1 left pointers. */
function roundKey(view: RequestView, round: readonly Block[]): string {
  const stable = round.filter(({ kind }) => kind !== "thinking" && kind !== "input");
  return hashJson(stable.map((block) => (block.kind === "call" ? block.call!.id : blockKey(view, block))));
}

/** The keys of the prompts that follow the last call. */
export function latestPrompts(view: RequestView): string[] {
  const { blocks } = view.conversation;
  return blocks
    .slice(blocks.findLastIndex(({ kind }) => kind === "call"))
    .flatMap((block) => (block.kind === "prompt" ? blockKey(view, block) : []));
}

/**
 * `edits` are those of `cut`, which was planned on `view`. Besides them it notes how the window ended (its last
 * call, and the responses and prompts after that), so that a later request can be cut back to the messages that
 * this cut saw.
 */
export function toRepeatable(view: RequestView, cut: Cut, edits: readonly Edit[]): RepeatableCut {
  const { blocks, model } = view.conversation;
  const writes = new Map(edits.flatMap((edit) => (edit.kind === "write" ? [[edit.block, edit]] : [])));
  const lastCall = blocks.findLast(({ kind }) => kind === "call")!;
  const taken = cut.replacements.map(({ block }) => block);
  const first = taken.find(({ kind }) => kind === "call") ?? taken.find(({ call }) => call) ?? lastCall;
  return {
    v: 1,
    firstCall: first.call!.id,
    lastCall: lastCall.call!.id,
    replies: blocks.at(-1)!.step - lastCall.step,
    prompts: latestPrompts(view),
    pointers: [...writes.values()].flatMap(({ block, pointer }) =>
      pointer === undefined ? [] : [[blockKey(view, block), pointer] as const],
    ),
    // OpenAI refuses a call without its reasoning. Such "paired" thinking is not listed, so it goes only with its
    // round.
    thinking: cut.droppedThinking.flatMap((block) =>
      isPairedThinking(block, model) ? [] : blockKey(view, block),
    ),
    logs: cut.logs.map(({ host, rounds }) => ({
      host: blockKey(view, host),
      rounds: rounds.map((round) => roundKey(view, round)),
      text: writes.get(host)!.log!,
    })),
  };
}

interface FoundLog {
  readonly host: Block;
  /** The log that the host's round carried before this cut, which this one replaces. */
  readonly earlier: Block | undefined;
  readonly rounds: readonly (readonly Block[])[];
  readonly text: string;
}

/** As much of a cut as some messages still have. */
interface FoundCut {
  readonly pointers: ReadonlyMap<Block, string>;
  readonly thinking: readonly Block[];
  readonly logs: readonly FoundLog[];
}

/** Walks the view step by step, where a step is a response and all that follows it until the next. */
export function findCut(view: RequestView, cut: RepeatableCut): FoundCut {
  const steps = [...splitSteps(view.conversation.blocks)];
  const pointerAt = new Map(cut.pointers);
  const dropped = new Set(cut.thinking);
  const waiting = new Set(cut.logs);
  const pointers = new Map<Block, string>();
  const thinking: Block[] = [];
  const logs: FoundLog[] = [];
  for (let i = 0; i < steps.length; i++) {
    const step = steps[i]!;
    let rounds: FoundLog["rounds"] = [];
    for (const block of step) {
      if (block.kind === "thinking" && dropped.has(blockKey(view, block))) thinking.push(block);
      if (block.kind !== "result") continue;
      const key = blockKey(view, block);
      if (pointerAt.has(key)) pointers.set(block, pointerAt.get(key)!);
      const log = [...waiting].find(
        (each) =>
          each.host === key && each.rounds.every((own, n) => own === roundKey(view, steps[i + 1 + n] ?? [])),
      );
      if (!log) continue;
      waiting.delete(log);
      rounds = steps.slice(i + 1, i + 1 + log.rounds.length);
      logs.push({ host: block, earlier: step.find(({ kind }) => kind === "log"), rounds, text: log.text });
    }
    // The folded rounds are removed whole, so nothing in them needs finding.
    i += rounds.length;
  }
  return { pointers, thinking, logs };
}

export function listEdits({ pointers, thinking, logs }: FoundCut): Edit[] {
  const logAt = new Map(logs.map(({ host, text }) => [host, text]));
  const edits: Edit[] = [];
  for (const block of new Set([...pointers.keys(), ...logAt.keys()]))
    edits.push({ kind: "write", block, pointer: pointers.get(block), log: logAt.get(block) });
  for (const block of [...thinking, ...logs.flatMap(({ rounds }) => rounds.flat())])
    edits.push({ kind: "remove", block });
  return edits;
}

/**
 * Rebuilds the plan of a cut that was found, so that its content can be stored again if the store has lost it. Only
 * what decides the stored texts is true. Its sizes and its rule are placeholders.
 */
export function rebuildPlan({ pointers, logs }: FoundCut): Cut {
  const folded = logs
    .flatMap(({ earlier, rounds }) => [...(earlier ? [earlier] : []), ...rounds.flat()])
    .filter(({ kind }) => kind === "call" || kind === "result" || kind === "log");
  const replacements = [...pointers.keys(), ...folded].map((block): Replacement => ({
    block,
    rule: "old-result",
    guide: false,
    freedTokens: 0,
    as: "folded",
  }));
  return {
    replacements,
    logs: logs.map(({ text, ...log }) => {
      const { calls, brief, guided, state } = readLog(text);
      const sizes = { units: 0, saidChars: 0, saidUnits: 0, stateUnits: state ? 1 : 0 };
      return { ...log, calls, brief, guided, ...sizes };
    }),
    droppedThinking: [],
    firstEdit: replacements[0]?.block,
    logTokens: 0,
    freedTokens: 0,
    contentTokens: 0,
  };
}
