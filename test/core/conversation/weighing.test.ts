import { expect, test } from "vitest";
import { eras } from "../../../src/clients/claude-code/transcript/chain.ts";
import { conversationOn, sessionOf } from "../../../src/clients/claude-code/transcript/session.ts";
import { readTranscript } from "../../../src/clients/claude-code/transcript/transcript.ts";
import type { Block } from "../../../src/core/conversation/conversation.ts";
import { modelTable, readReplayable, readSession, replay } from "../../../src/index.ts";
import { scratchHome } from "../../support/lagan.ts";
import { paced, WORKDAY } from "../../support/paced.ts";
import { bulk, ordinary, recordsIn } from "../../support/transcript.ts";

const models = modelTable();
const weights = (blocks: readonly Block[]) => blocks.map(({ step, tokens, hold }) => [step, tokens, hold]);

/** The last round before the compaction is kept through it, so its rows are in both eras. */
async function compacted() {
  const session = ordinary();
  session.bash("./deploy", bulk("deploy"));
  const kept = recordsIn(session.text()).slice(-2);
  session.compact(
    "So far, so good.",
    kept.map(({ uuid }) => String(uuid)),
  );
  session.age();
  return (await scratchHome()).save(session);
}

test("eras that share rows can be held together, and the transcript stays unweighed", async () => {
  const transcript = readTranscript(await compacted());
  const read = transcript.rows.flatMap(({ blocks }) => blocks);
  for (const block of read) Object.freeze(block);

  const [early, late] = eras(transcript).map((branch) => conversationOn(branch, transcript, models));
  sessionOf(transcript, models);

  const shared = early!.conversation.blocks.at(-1)!;
  const again = late!.conversation.blocks.find(({ origin }) => origin === shared.origin)!;
  expect(again.step).toBe(1);
  expect(shared.step).toBeGreaterThan(1);
  expect(Math.min(shared.tokens, again.tokens)).toBeGreaterThan(0);
  expect(read.filter(({ tokens }) => tokens > 0)).toEqual([]);
});

test("a session weighs the same from copies as from a transcript that is handed over", async () => {
  const file = await compacted();
  const own = readSession(file);
  const copied = sessionOf(readTranscript(file), models);
  expect(weights(copied.conversation.blocks)).toEqual(weights(own.conversation.blocks));
  for (const { branch, conversation } of [own, copied]) {
    const inRows = branch.rows.flatMap(({ blocks }) => blocks);
    expect(inRows.map((block) => conversation.blocks.indexOf(block))).toEqual([
      ...conversation.blocks.keys(),
    ]);
  }
});

test("a replay leaves its timeline as it was", async () => {
  const played = readReplayable((await scratchHome()).save(paced(WORKDAY)), models).eras;
  const blocks = played.flatMap(({ added }) => added);
  for (const block of blocks) Object.defineProperty(block, "tokens", { writable: false });
  const first = replay(played);
  expect(first.auto.cuts).toBeGreaterThan(0);
  expect(replay(played)).toEqual(first);
});
