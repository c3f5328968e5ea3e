// Generated sessions, which remember what was said on the live chain and every original text.
import fc from "fast-check";
import { Builder, bulk, imageBlock, png, thinking } from "./transcript.ts";

const awkward = fc.string({
  unit: fc.constantFrom("a", " ", "\n", '"', "\\", "\\u", "é", "😀", "\u2028", "\x1b", "]", "}{"),
  maxLength: 12,
});
const text = fc
  .tuple(awkward, fc.constantFrom(0, 1, 8, 60), fc.nat(3))
  .map(([odd, lines, name]) => `t${odd}${bulk(`n${name}`, lines)}`);
const toolName = fc.constantFrom("Read", "Bash", "Write", "Agent", "Glob");
const use = fc.record({
  name: toolName,
  input: text,
  output: text,
  image: fc.boolean(),
  error: fc.boolean(),
});

const move = fc.oneof(
  {
    weight: 4,
    arbitrary: fc.record({
      kind: fc.constant("tools" as const),
      uses: fc.array(use, { minLength: 1, maxLength: 3 }),
      thinks: fc.boolean(),
    }),
  },
  { weight: 3, arbitrary: fc.record({ kind: fc.constant("turn" as const), text, thinks: fc.boolean() }) },
  fc.record({
    kind: fc.constantFrom("notice" as const, "progress" as const, "rewind" as const, "compact" as const),
    text,
  }),
);

export interface Generated {
  session: Builder;
  /** Prompts and replies on the live chain, in order. */
  said: string[];
  originals: Buffer[];
}

export const generatedSession = fc
  .array(move, { minLength: 1, maxLength: 24, size: "max" })
  .map((moves): Generated => {
    const session = new Builder();
    const originals: Buffer[] = [];
    let said = ["Begin."];
    session.user("Begin.");
    const turn = (words: string, thinks: boolean) => [
      ...session.respond([...(thinks ? [thinking] : []), { type: "text", text: `A${words}` }]),
      session.user(`Q${words}`),
    ];
    for (const step of moves) {
      if (step.kind === "tools") {
        const calls = step.uses.map(({ name, input }) =>
          session.call(name, name === "Bash" ? { command: input } : { file_path: "/f", content: input }),
        );
        const rows = session.respond([...(step.thinks ? [thinking] : []), ...calls]).slice(-calls.length);
        for (const [i, { input, output, image, error }] of step.uses.entries()) {
          session.head = rows[i]!;
          const picture = png(300 + output.length, 400);
          session.result(calls[i]!, image ? [{ type: "text", text: output }, imageBlock(picture)] : output, {
            is_error: error,
          });
          originals.push(Buffer.from(input), Buffer.from(output), picture);
        }
      } else if (step.kind === "turn") {
        turn(step.text, step.thinks);
        said.push(`A${step.text}`, `Q${step.text}`);
      } else if (step.kind === "notice") {
        session.attach({ type: "edited_text_file", snippet: step.text });
        originals.push(Buffer.from(step.text));
      } else if (step.kind === "progress") {
        session.row("progress", { data: step.text });
      } else if (step.kind === "rewind") {
        const { head } = session;
        turn(`dead${step.text}`, true);
        session.head = head;
      } else {
        session.compact(`S${step.text}`, turn(step.text, true));
        said = [`S${step.text}`, `A${step.text}`, `Q${step.text}`];
      }
    }
    session.say("The end.");
    return { session, said: [...said, "The end."], originals };
  });
