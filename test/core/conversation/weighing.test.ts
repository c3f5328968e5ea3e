import { expect, test } from "vitest";
import { listEras, findLiveChain } from "../../../src/clients/claude-code/transcript/chain.ts";
import { weighChain, collectChain } from "../../../src/clients/claude-code/transcript/session.ts";
import { readTranscript } from "../../../src/clients/claude-code/transcript/transcript.ts";
import type { Block } from "../../../src/core/conversation/conversation.ts";
import { weighWindow } from "../../../src/core/conversation/weights.ts";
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

  const [early, late] = listEras(transcript).map((branch) => weighChain(branch, transcript, models));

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
  const transcript = readTranscript(file);
  const copied = weighWindow(collectChain(findLiveChain(transcript), transcript, models), models, () => ({}));
  expect(weights(copied.conversation.blocks)).toEqual(weights(own.conversation.blocks));
  const { blocks } = own.conversation;
  const inRows = own.branch.rows.flatMap((row) => row.blocks);
  expect(inRows.map((block) => blocks.indexOf(block))).toEqual([...blocks.keys()]);
});

test("a replay leaves its timeline as it was", async () => {
  const played = readReplayable((await scratchHome()).save(paced(WORKDAY)), models).eras;
  const blocks = played.flatMap(({ added }) => added);
  for (const block of blocks) Object.defineProperty(block, "tokens", { writable: false });
  const first = replay(played);
  expect(first.auto.cuts).toBeGreaterThan(0);
  expect(replay(played)).toEqual(first);
});
