// A search that leaves out what is below its bar, against one that looks at everything.
import fc from "fast-check";
import { expect, test } from "vitest";
import { passagesOf } from "../../src/clients/claude-code/passages.ts";
import { PASSAGE_KINDS } from "../../src/clients/passage-kinds.ts";
import type { Least, Passage } from "../../src/clients/passages.ts";
import { gather, isBelow, ranked, spread, type Placing } from "../../src/reports/search/ranking.ts";
import { read, scratchHome } from "../support/lagan.ts";
import { Builder, bulk } from "../support/transcript.ts";

function placing(text: number, session: number, activeAt: number): Placing {
  return {
    digest: String(text),
    kind: PASSAGE_KINDS[text % PASSAGE_KINDS.length]!,
    time: text % 11,
    together: text % 13 !== 0,
    wholeWords: text % 7 !== 0,
    source: { where: "session", name: String(session) },
    about: { id: String(session), title: "", project: "", forkOf: null, activeAt, prompts: [] },
  };
}

function expectSameHits(sources: Placing[][], limit: number): number {
  const gathered = gather(
    sources.map((matches) => ({ matches, sizeBytes: matches.length })),
    limit,
    ({ matches }, _, bar) => matches.filter(({ kind, time }) => !isBelow(bar, kind, time)),
  );
  const shown = (all: Placing[]) => [spread(ranked(all), limit), ranked(all).length > limit];
  expect(shown(gathered)).toEqual(shown(sources.flat()));
  return sources.flat().length - gathered.length;
}

test("the bar changes neither the hits nor their order", () => {
  const source = fc.tuple(fc.nat(6), fc.nat(3), fc.array(fc.nat(60), { maxLength: 12 }));
  let leftOut = 0;
  fc.assert(
    fc.property(fc.array(source, { maxLength: 12 }), fc.integer({ min: 1, max: 8 }), (drawn, limit) => {
      const sources = drawn.map(([session, at, texts]) => texts.map((text) => placing(text, session, at)));
      leftOut += expectSameHits(sources, limit);
    }),
    { seed: 1, numRuns: 300 },
  );
  expect(leftOut).toBeGreaterThan(500);
});

test("the search begins again when the hits that set the bar turn out to be copies from one session", () => {
  const prompts = [6, 12, 18, 24, 30];
  const copies = prompts.map((text, session) => [placing(text, session, 9)]);
  expectSameHits([...copies, [placing(5, 7, 9)], prompts.map((text) => placing(text, 8, 1))], 4);
});

test("a transcript's lines are passed over only if all that they hold is below the least asked for", async () => {
  const session = new Builder("mixed");
  for (const turn of ["one", "two"]) {
    session.user(`Do ${turn}.`);
    session.bash(`make ${turn}`, bulk(turn));
    session.user([
      { type: "tool_result", tool_use_id: "toolu_1", content: bulk("refused") },
      { type: "text", text: `Not ${turn} like that.` },
    ]);
    session.say(`Did ${turn}.`);
  }
  session.user("Glued to the reply.");
  session.loose("ai-title", { aiTitle: "Two things" });
  const file = (await scratchHome()).save(session);
  const lines = read(file).trimEnd().split("\n");
  const glued = lines.findIndex((line) => line.includes("Glued"));
  const bytes = Buffer.from(`${lines.slice(0, glued).join("\n")}${lines.slice(glued).join("\n")}\n`);
  const readWith = (least?: Least) => {
    const passages: Passage[] = [];
    const about = passagesOf(file, { bytes, least, wants: () => true, visit: (each) => passages.push(each) });
    return { about, passages };
  };
  const whole = readWith();
  for (const kind of PASSAGE_KINDS)
    for (const { at: time } of whole.passages) {
      const counts = (each: Passage): boolean =>
        !isBelow({ kind, time, together: true, wholeWords: true }, each.kind, each.at);
      const { about, passages } = readWith({ kind, time });
      expect([about, passages.filter(counts)]).toEqual([whole.about, whole.passages.filter(counts)]);
    }
  expect(readWith({ kind: "prompt", time: 0 }).passages.length).toBeLessThan(whole.passages.length - 3);
});
