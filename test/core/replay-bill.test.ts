// A session is sent to the simulated API whole, and again with cuts. From the first bill alone, the replay has to predict the second.
import { describe, expect, test } from "vitest";
import { NOMINAL_ADVICE, pointerFor } from "../../src/core/cut/cut.ts";
import { play } from "../../src/core/replay/strategies.ts";
import { cutOptions, modelTable, planCut, readReplayable, type Cut } from "../../src/index.ts";
import { marked, result, sized, startCaller, tool, user } from "../simulated-api/caller.ts";
import type { Message, Reply } from "../simulated-api/index.ts";
import { scratchHome } from "../support/lagan.ts";
import { identifierOf, outputOf, repeated, type Turn } from "../support/paced.ts";
import { Builder } from "../support/transcript.ts";

const SYSTEM_TOKENS = 15_000;
const ID = "0123456789ab";

/** Does on the wire what a cut says: the nth result is the one that step n's call returned. */
function edit(messages: Message[], cut: Cut, resultAt: Map<number, Message>) {
  const edited = cut.replacements.map((replacement) => {
    const message = resultAt.get(replacement.block.step)!;
    message.content = [{ ...message.content[0], content: pointerFor(replacement, ID, NOMINAL_ADVICE) }];
    return message;
  });
  for (const message of messages.slice(messages.indexOf(edited[0]!)))
    message.content = message.content.filter(({ type }) => type !== "thinking");
}

async function converse(turns: Turn[], ttl: "5m" | "1h", cuts = new Map<number, Cut>()) {
  const api = await startCaller();
  const session = Object.assign(new Builder(), { ttl });
  const messages: Message[] = [];
  const resultAt = new Map<number, Message>();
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
    if (cut) edit(messages, cut, resultAt);
    if (recalled && cuts.size > 0) {
      const { content } = await send({ tools: [{ name: "recall", input: { id: ID } }] });
      messages.push(user(result(content[0]!.id!, recalled)));
    }
    const { content, usage } = await send(reply);
    session.respond(content, usage);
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
      resultAt.set(step, messages.at(-1)!);
    }
    const text = mentions === undefined ? "Done." : `It is ${identifierOf(mentions)}.`;
    await respond({ ...thought, text }, outputs[mentions ?? -1]);
  }
  return { session, reads, usd: api.billUsd() };
}

const heavy: Turn = { results: repeated(5, 300), thinks: true };
const light: Turn = { results: [1, 1, 1] };
const after = (calls: number): Turn => ({ results: repeated(calls, 150) });

/** A story, the turns that begin with a cut, and the lifetimes on which the last cut reads more than the system prompt. */
const STORIES: [string, Turn[], number[], string[]][] = [
  ["a cold cut", [heavy, heavy, { ...light, pauseMinutes: 90 }, light], [2], []],
  ["a warm cut", [heavy, heavy, light, light], [2], []],
  ["a cut after a pause that only 1h outlasts", [heavy, heavy, { ...light, pauseMinutes: 20 }], [2], []],
  ["a cut, and later a pause", [heavy, heavy, light, { ...light, pauseMinutes: 90 }], [2], []],
  ["a second cut soon after", [heavy, heavy, after(4), light], [2, 3], ["5m", "1h"]],
  ["a second cut just within the look-back", [heavy, heavy, after(8), light], [2, 3], ["1h"]],
  ["a second cut just beyond it", [heavy, heavy, after(9), light], [2, 3], []],
  ["a cut and a recall", [heavy, heavy, { ...light, mentions: 2 }, light], [2], []],
];

describe.for(["5m", "1h"] as const)("on a %s cache, the predicted bill is within 2 percent", (ttl) => {
  test.for(STORIES)("%s", async ([, turns, cutTurns, survives]) => {
    const whole = await converse(turns, ttl);
    const { eras } = readReplayable((await scratchHome()).save(whole.session), modelTable());
    const prompts = eras[0]!.moments.filter(({ atPrompt }) => atPrompt);
    const cuts = new Map<number, Cut>();
    const predicted = play(
      eras,
      (run, moment) => {
        if (!cutTurns.includes(prompts.indexOf(moment))) return;
        cuts.set(moment.step, planCut(run.conversation, cutOptions({ keep: 1 }), NOMINAL_ADVICE));
        run.apply(cuts.get(moment.step)!);
      },
      {},
    );
    const cut = await converse(turns, ttl, cuts);

    expect(play(eras, () => undefined, {}).usd).toBeCloseTo(whole.usd, 9);
    expect(predicted).toMatchObject({
      cuts: cutTurns.length,
      recalls: turns.filter(({ mentions }) => mentions).length,
    });
    expect(cut.reads.get([...cuts.keys()].at(-1)!)! > SYSTEM_TOKENS + 500).toBe(survives.includes(ttl));
    expect(Math.abs(predicted.usd / cut.usd - 1)).toBeLessThan(0.02);
  });
});
