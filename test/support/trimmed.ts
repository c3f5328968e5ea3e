// Trims a made-up session with the default options, and shows what the model would then read.
import type { CutChoices } from "../../src/core/cut/cut.ts";
import { applyTrim, cutOptions, planTrim, readSession } from "../../src/index.ts";
import { entriesIn, messagesOf } from "../product/conformance/entries.ts";
import { textOf } from "../product/conformance/logs.ts";
import { read, type Home } from "./lagan.ts";
import { Builder, bulk, recordsIn } from "./transcript.ts";

/** Leaves the fork in `session`, so that the story can go on. */
export function trim(home: Home, session: Builder, choices: CutChoices = {}) {
  const plan = planTrim(readSession(home.save(session)), cutOptions(choices), (id) => `recall ${id}`);
  const { fork } = applyTrim(plan, { home: home.store });
  if (fork) session.records = recordsIn(read(fork.path)).filter(({ uuid }) => uuid);
  session.head = session.records.at(-1)!.uuid as string;
  const blocks = messagesOf(entriesIn(session.records)).flatMap(({ content }) => content);
  const text = blocks
    .map((block) => block.text ?? (block.input ? JSON.stringify(block.input) : textOf(block)))
    .join("\n");
  const results = blocks.map(textOf).join("\n");
  return {
    text,
    /** The tool of each call that is still a call. */
    calls: blocks.flatMap(({ name }) => name ?? []),
    /** Each log's lines, without its frame. */
    logs: Array.from(
      results.matchAll(/^\[lagan:(\w+) log .*\n([^]*?)\n\[lagan:\1 end\]/gm),
      ([, , body]) => body!,
    ),
  };
}

/** Adds a turn that starts with a round to carry a log, and has one more that makes folding worth while. */
export function addTurn(session: Builder, story: (session: Builder) => unknown, prompt = "Go on.") {
  session.user(prompt);
  session.bash("pwd", "/made/up");
  session.bash("ls", bulk(`listing ${session.records.length}`, 200));
  story(session);
  session.say("Done.");
  return session;
}
