// A cut in the form that the ledger keeps for pi and opencode, and how that is found again in a request's messages.
//
// A log and its rounds stand or fall together: the log is written only if the very rounds that it records follow its
// carrier. So a history that the user has rewound never has a log of things that no longer happened, and a round never
// goes without its log.
import { stepsOf, type Block } from "../../core/conversation/conversation.ts";
import { isPaired, type Cut, type Replacement } from "../../core/cut/cut.ts";
import type { Edit } from "../../core/cut/edits.ts";
import { readLog } from "../../core/cut/log-text.ts";
import type { RepeatableCut } from "../../store/content/ledger.ts";
import { hashOf, keyOf, type View } from "./view.ts";

type Round = readonly Block[];

/** Leaves out thinking, which a client rewrites for another model, and inputs, in which lagan 0.1 left pointers. */
function roundKey(view: View, round: Round): string {
  return hashOf(
    round.flatMap((block) => {
      if (block.kind === "thinking" || block.kind === "input") return [];
      return block.kind === "call" ? block.call!.id : keyOf(view, block);
    }),
  );
}

/** The keys of the prompts that follow the last call. */
export function latestPrompts(view: View): string[] {
  const { blocks } = view.conversation;
  return blocks
    .slice(blocks.findLastIndex(({ kind }) => kind === "call"))
    .flatMap((block) => (block.kind === "prompt" ? keyOf(view, block) : []));
}

/** `edits` are those of `cut`, which was planned on the conversation of `view`. */
export function repeatableOf(view: View, cut: Cut, edits: readonly Edit[]): RepeatableCut {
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
      pointer === undefined ? [] : [[keyOf(view, block), pointer] as const],
    ),
    // Paired thinking goes only with its round, or else the provider would refuse the round's calls.
    thinking: cut.droppedThinking.flatMap((block) => (isPaired(block, model) ? [] : keyOf(view, block))),
    logs: cut.logs.map(({ host, rounds }) => ({
      host: keyOf(view, host),
      rounds: rounds.map((round) => roundKey(view, round)),
      text: writes.get(host)!.log!,
    })),
  };
}

interface FoundLog {
  readonly host: Block;
  readonly earlier: Block | undefined;
  readonly rounds: readonly Round[];
  readonly text: string;
}

/** As much of a cut as some messages still have. */
export interface Found {
  readonly pointers: ReadonlyMap<Block, string>;
  readonly thinking: readonly Block[];
  readonly logs: readonly FoundLog[];
}

export function findCut(view: View, cut: RepeatableCut): Found {
  const steps = [...stepsOf(view.conversation.blocks)];
  const pointerAt = new Map(cut.pointers);
  const dropped = new Set(cut.thinking);
  const waiting = new Set(cut.logs);
  const pointers = new Map<Block, string>();
  const thinking: Block[] = [];
  const logs: FoundLog[] = [];
  for (let i = 0; i < steps.length; i++) {
    const step = steps[i]!;
    let rounds: Round[] = [];
    for (const block of step) {
      if (block.kind === "thinking" && dropped.has(keyOf(view, block))) thinking.push(block);
      if (block.kind !== "result") continue;
      const key = keyOf(view, block);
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
    i += rounds.length;
  }
  return { pointers, thinking, logs };
}

export function editsOf({ pointers, thinking, logs }: Found): Edit[] {
  const logAt = new Map(logs.map(({ host, text }) => [host, text]));
  const written = new Set([...pointers.keys(), ...logAt.keys()]);
  const removed = [...thinking, ...logs.flatMap(({ rounds }) => rounds.flat())];
  return [
    ...[...written].map((block): Edit => ({
      kind: "write",
      block,
      pointer: pointers.get(block),
      log: logAt.get(block),
    })),
    ...removed.map((block): Edit => ({ kind: "remove", block })),
  ];
}

/** A plan that stores just what the cut once did. Only what decides the stored texts is filled in. */
export function planOf({ pointers, logs }: Found): Cut {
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
      return {
        ...log,
        calls,
        brief,
        guided,
        units: 0,
        saidChars: 0,
        saidUnits: 0,
        stateUnits: state ? 1 : 0,
      };
    }),
    droppedThinking: [],
    firstEdit: replacements[0]?.block,
    logTokens: 0,
    freedTokens: 0,
    contentTokens: 0,
  };
}
