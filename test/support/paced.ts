// Made-up sessions whose bills follow their pauses, for the policy and the replay.
import fc from "fast-check";
import { Builder, bulk, thinking, type Fields } from "./transcript.ts";

export interface Turn {
  /** Before its prompt. */
  pauseMinutes?: number;
  /** The size of each tool result, in lines of about 15 tokens. */
  results: number[];
  thinks?: boolean;
  /** The closing reply names something that only this result of the session held. */
  mentions?: number | undefined;
}

const SYSTEM_TOKENS = 19_000;

export const identifierOf = (result: number) => `onlyInResultNumber${result}`;
export const outputOf = (result: number, lines: number) =>
  `${identifierOf(result)}\n${bulk(`r${result}`, lines)}`;

export function paced(turns: Turn[], session = new Builder()) {
  let count = 0;
  for (const { pauseMinutes = 0, results, thinks, mentions } of turns) {
    session.clock += pauseMinutes * 60_000;
    session.user("Go on.");
    let expired = pauseMinutes >= (session.ttl === "1h" ? 60 : 5);
    const respond = (block: Fields) => {
      const written = session.tokens - 2 - SYSTEM_TOKENS;
      const miss = {
        cache_read_input_tokens: SYSTEM_TOKENS,
        cache_creation_input_tokens: written,
        cache_creation: { [`ephemeral_${session.ttl}_input_tokens`]: written },
      };
      session.respond(thinks ? [thinking, block] : [block], expired ? miss : {});
      expired = false;
    };
    for (const lines of results) {
      const call = session.call("Bash", { command: `./step ${count}` });
      respond(call);
      session.result(call, outputOf(count++, lines));
    }
    respond({ type: "text", text: mentions === undefined ? "Done." : `It is ${identifierOf(mentions)}.` });
  }
  return session;
}

export const repeated = <T>(count: number, item: T) => Array.from({ length: count }, () => item);

/** Heavy work, a long pause, and then lighter work that needs one old result again. */
export const WORKDAY: Turn[] = [
  ...repeated(4, { results: [600, 600, 600], thinks: true }),
  { pauseMinutes: 20, results: [5, 5] },
  { results: [600, 600, 600, 600], mentions: 1 },
  ...repeated(14, { results: [100, 5, 5] }),
];

export const generatedTurn: fc.Arbitrary<Turn> = fc.record({
  pauseMinutes: fc.constantFrom(0, 0, 0, 10, 90),
  results: fc.array(fc.constantFrom(1, 40, 250, 700), { maxLength: 6, size: "max" }),
  thinks: fc.boolean(),
  mentions: fc.option(fc.nat(10), { nil: undefined, freq: 2 }),
});
