// A session is sent to the simulated API whole, and again with cuts. From the first bill alone, the replay has to predict the second.
import { describe, expect, test } from "vitest";
import type { Block } from "../../../src/core/conversation/conversation.ts";
import { NOMINAL_ADVICE, type Cut } from "../../../src/core/cut/cut.ts";
import { applyEdit, sliceBlockText } from "../../../src/core/cut/edits.ts";
import { simulate } from "../../../src/core/replay/simulator.ts";
import { cutOptions, modelTable, planCut, readReplayable } from "../../../src/index.ts";
import { keepCut } from "../../../src/store/content/keeping.ts";
import { sha256Hex } from "../../../src/system/content.ts";
import { marked, result, sized, startCaller, tool, user } from "../../support/simulated-api/caller.ts";
import type { Message, Reply } from "../../support/simulated-api/index.ts";
import { scratchHome } from "../../support/lagan.ts";
import { identifierOf, outputOf, repeated, type Turn } from "../../support/paced.ts";
import { Builder } from "../../support/transcript.ts";

const SYSTEM_TOKENS = 15_000;
const ID = "0123456789ab";

interface Planned {
  cut: Cut;
  blocks: Block[];
}

/** Does on the wire what a cut says. `steps` has each step's response, and then the result of its one call. */
function edited(messages: Message[], { cut, blocks }: Planned, steps: Map<number, Message[]>) {
  const resultOf = ({ step }: Block) => steps.get(step)![1]!.content[0];
  const textOf = (block: Block): string =>
    block.kind === "call"
      ? JSON.stringify(steps.get(block.step)![0]!.content.at(-1).input)
      : sliceBlockText(block, resultOf(block).content);
  const blockContent = (block: Block) => ({ kind: "text", bytes: Buffer.from(textOf(block)) }) as const;
  const { edits } = keepCut(cut, { blocks, advice: NOMINAL_ADVICE, blockContent }, ({ bytes }) =>
    sha256Hex(bytes),
  );
  const folded = new Set<Message>();
  for (const edit of edits) {
    const { block } = edit;
    const [response, ...results] = steps.get(block.step)!;
    if (edit.kind === "write") resultOf(block).content = applyEdit(edit, resultOf(block).content);
    else if (block.kind === "call") for (const message of [response!, ...results]) folded.add(message);
    else response!.content = response!.content.filter(({ type }) => type !== "thinking");
  }
  return messages.filter((message) => !folded.has(message));
}

async function converse(turns: Turn[], ttl: "5m" | "1h", cuts = new Map<number, Planned>()) {
  const api = await startCaller();
  const session = Object.assign(new Builder(), { ttl });
  let messages: Message[] = [];
  const steps = new Map<number, Message[]>();
  const outputs: string[] = [];
  const reads = new Map<number, number>();
  let step = 0;
  const send = async (reply: Reply) => {
    api.script = [reply];
    api.clock.advance(session.clock - api.clock.nowMs());
    const last = messages.at(-1)!;
    const { response, error } = await api.send({
      thinking: { type: "adaptive" },
      tools: [tool("Bash"), tool("recall")],
      system: [marked(sized(SYSTEM_TOKENS), ttl)],
      messages: [...messages.slice(0, -1), { ...last, content: [marked(last.content[0], ttl)] }],
    });
    if (!response) throw new Error(error);
    messages.push({ role: "assistant", content: response.content });
    return response;
  };
  const respond = async (reply: Reply, recalled?: string) => {
    const cut = cuts.get(++step);
    if (cut) messages = edited(messages, cut, steps);
    if (recalled && cuts.size > 0) {
      const { content } = await send({ tools: [{ name: "recall", input: { id: ID } }] });
      messages.push(user(result(content[0]!.id!, recalled)));
    }
    const { content, usage } = await send(reply);
    session.respond(content, usage);
    steps.set(step, [messages.at(-1)!]);
    reads.set(step, usage.cache_read_input_tokens);
    return content.at(-1)!;
  };

  for (const { pauseMinutes = 0, results, thinks, mentions } of turns) {
    session.clock += pauseMinutes * 60_000;
    session.user("Go on.");
    messages.push(user("Go on."));
    const thought = thinks ? { thinkingTokens: 200 } : {};
    for (const lines of results) {
      const call = await respond({ ...thought, tools: [{ name: "Bash", input: { command: "./step" } }] });
      const output = outputOf(outputs.length, lines);
      outputs.push(output);
      session.result(call, output);
      messages.push(user(result(call.id!, output)));
      steps.get(step)!.push(messages.at(-1)!);
    }
    const text = mentions === undefined ? "Done." : `It is ${identifierOf(mentions)}.`;
    await respond({ ...thought, text }, outputs[mentions ?? -1]);
  }
  return { session, reads, usd: api.billUsd() };
}

const heavy: Turn = { results: repeated(5, 300), thinks: true };
const light: Turn = { results: [1, 1, 1] };
const after = (calls: number): Turn => ({ results: repeated(calls, 150) });

/** A story, the turns that begin with a cut, and the lifetimes on which the last cut reads more than the system prompt. All fold, unless they say not. */
const STORIES: [string, Turn[], number[], string[], fold?: false][] = [
  ["a cold cut", [heavy, heavy, { ...light, pauseMinutes: 90 }, light], [2], []],
  ["a warm cut", [heavy, heavy, light, light], [2], []],
  ["a cut after a pause that only 1h outlasts", [heavy, heavy, { ...light, pauseMinutes: 20 }], [2], []],
  ["a cut, and later a pause", [heavy, heavy, light, { ...light, pauseMinutes: 90 }], [2], []],
  ["a second cut soon after", [heavy, heavy, after(4), light], [2, 3], ["5m", "1h"], false],
  ["a second cut just within the look-back", [heavy, heavy, after(8), light], [2, 3], ["1h"], false],
  ["a second cut just beyond it", [heavy, heavy, after(9), light], [2, 3], [], false],
  ["a second cut, which folds what the first left as pointers", [heavy, heavy, after(4), light], [2, 3], []],
  ["a cut and a recall", [heavy, heavy, { ...light, mentions: 2 }, light], [2], []],
];

describe.for(["5m", "1h"] as const)("on a %s cache, the predicted bill is within 2 percent", (ttl) => {
  test.for(STORIES)("%s", async ([, turns, cutTurns, survives, fold]) => {
    const whole = await converse(turns, ttl);
    const { eras } = readReplayable((await scratchHome()).save(whole.session), modelTable());
    const prompts = eras.filter(({ atPrompt }) => atPrompt);
    const cuts = new Map<number, Planned>();
    const predicted = simulate(eras, {
      strategy(run, moment) {
        if (!cutTurns.includes(prompts.indexOf(moment))) return;
        const cut = planCut(run.conversation, cutOptions({ keep: 1, fold }), NOMINAL_ADVICE);
        cuts.set(moment.step, { cut, blocks: [...run.conversation.blocks] });
        run.apply(cut);
      },
    });
    const cut = await converse(turns, ttl, cuts);

    expect(simulate(eras, {}).usd).toBeCloseTo(whole.usd, 9);
    expect(predicted).toMatchObject({
      cuts: cutTurns.length,
      recalls: turns.filter(({ mentions }) => mentions).length,
    });
    expect(cut.reads.get([...cuts.keys()].at(-1)!)! > SYSTEM_TOKENS + 500).toBe(survives.includes(ttl));
    expect(Math.abs(predicted.usd / cut.usd - 1)).toBeLessThan(0.02);
  });
});
