// The made-up work that the releases were given to cut, and the checks on what is sent once their cuts are redone.
import { expect } from "vitest";
import { readLog, splitLog } from "../../../../src/core/cut/log-text.ts";
import type { Block, Message } from "../../../support/simulated-api/index.ts";
import { blocksOf } from "../../../support/simulated-api/request.ts";
import { Builder, bulk } from "../../../support/transcript.ts";

export interface Step {
  text?: string;
  tools: { name: string; input: { command: string } }[];
}

/** Two prompts are the same, as an index cannot tell those apart. */
export const PROMPTS = ["Find the slow query.", "Go on.", "Go on."];
export const TYPED = "Leave the invoices table alone.";
export const STEPS_PER_TURN = 12;

/** Long enough that the releases put a pointer in its place. */
export const commandOf = (name: string, lines: number) =>
  `seq -f '${name} row %g of the output' ${lines} # ${`a remark on ${name}. `.repeat(14)}`;

/** Every third response has no words, and every fourth is a batch. */
export const stepsOf = (turn: number, lines = 12): Step[] =>
  Array.from({ length: STEPS_PER_TURN }, (_, i) => ({
    ...(i % 3 !== 1 && { text: `Next, part ${turn}.${i}.` }),
    tools: (i % 4 === 2 ? ["a", "b"] : ["a"]).map((letter) => ({
      name: "Bash",
      input: { command: commandOf(`job${turn}.${i}${letter}`, lines) },
    })),
  }));

export const replyOf = (turn: number) => `Turn ${turn} is done.`;
const TURNS = [...PROMPTS.keys()];
const WORDS = TURNS.flatMap((turn) => [...stepsOf(turn).flatMap(({ text }) => text ?? []), replyOf(turn)]);

export function story() {
  const session = new Builder("old cuts");
  for (const [turn, prompt] of PROMPTS.entries()) {
    session.user(prompt);
    for (const [i, { text, tools }] of stepsOf(turn).entries()) {
      const calls = tools.map(({ name, input }) => session.call(name, input));
      session.respond([...(text ? [{ type: "text", text }] : []), ...calls]);
      for (const [j, call] of calls.entries()) session.result(call, bulk(`out${turn}.${i}.${j}`, 12));
      if (turn === 0 && i === 5) session.attach({ type: "queued_command", prompt: TYPED });
    }
    session.say(replyOf(turn));
  }
  return session;
}

/** Rows of one response are one message, as the client sends them. */
export function messagesIn(records: any[]): Message[] {
  const messages: (Message & { id?: string; content: Block[] })[] = [];
  for (const { message } of records.filter((record) => record.message)) {
    const last = messages.at(-1);
    if (last && last.role === message.role && last.id === message.id)
      last.content.push(...blocksOf(message.content));
    else messages.push({ role: message.role, id: message.id, content: [...blocksOf(message.content)] });
  }
  return messages;
}

export const inputsIn = (messages: readonly Message[]) =>
  JSON.stringify(messages.flatMap(({ content }) => blocksOf(content).flatMap(({ input }) => input ?? [])));

function wordsIn({ role, content }: Message): string[] {
  return blocksOf(content).flatMap((block) => {
    if (role === "assistant") return block.text ?? [];
    const text = blocksOf(block.content ?? [])
      .map((part) => part.text)
      .join("\n");
    return readLog(splitLog(text, block.tool_use_id).log).said;
  });
}

/** No index and no pointer in an input; every word, in order; and no response but one that the model made. */
export function expectMended(messages: readonly Message[], { exact = true } = {}) {
  const all = JSON.stringify(messages);
  expect(all).not.toContain("end of index");
  expect(inputsIn(messages)).not.toContain("[lagan:");
  expect(messages.flatMap(wordsIn).filter((words) => WORDS.includes(words))).toEqual(WORDS);
  expect(all.includes("is not known")).toBe(!exact);
  const shapeOf = (words: unknown[], commands: unknown[]) =>
    JSON.stringify([words, commands]).replace(/' \d+ #/g, "");
  const made = TURNS.flatMap((turn) => stepsOf(turn)).flatMap(({ text, tools }) => {
    const commands = tools.map(({ input }) => input.command);
    return [shapeOf(text ? [text] : [], commands), ...(exact ? [] : [shapeOf([], commands)])];
  });
  for (const message of messages.filter(({ role }) => role === "assistant")) {
    const commands = blocksOf(message.content).flatMap(({ input }) => input?.command ?? []);
    const shape = shapeOf(wordsIn(message), commands);
    if (/Next, part|job\d\./.test(shape)) expect(made).toContain(shape);
  }
}
