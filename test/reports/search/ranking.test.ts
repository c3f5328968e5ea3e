// A search that leaves out what is below its bar, against one that looks at everything.
import fs from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readPassages } from "../../../src/clients/claude-code/passages.ts";
import { PASSAGE_KINDS } from "../../../src/clients/passage-kinds.ts";
import type { LeastRank, Passage } from "../../../src/clients/passages.ts";
import {
  gatherMatches,
  isBelow,
  rankMatches,
  chooseHits,
  type PlacedMatch,
} from "../../../src/reports/search/ranking.ts";
import type { SearchReport } from "../../../src/reports/search/search.ts";
import { holdsAll } from "../../../src/sessions/search/sources.ts";
import { notBefore } from "../../../src/sessions/search/times.ts";
import { OVERLAP_BYTES } from "../../../src/system/sieve.ts";
import { read, scratchHome } from "../../support/lagan.ts";
import { Builder, bulk } from "../../support/transcript.ts";

function placing(text: number, session: number, activeAt: number): PlacedMatch {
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

function expectSameHits(sources: PlacedMatch[][], limit: number): number {
  const gathered = gatherMatches(
    sources.map((matches) => ({ matches, changedAt: -matches.length })),
    limit,
    ({ matches }, _, bar) => matches.filter(({ kind, time }) => !isBelow(bar, kind, time)),
  );
  const shown = (all: PlacedMatch[]) => [
    chooseHits(rankMatches(all), limit),
    rankMatches(all).length > limit,
  ];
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

test("a file is passed over only if all of its times are older, however they are spelled", async () => {
  const home = await scratchHome();
  const start = Date.UTC(2026, 10, 1);
  const iso = (time: number): string => new Date(time).toISOString();
  const usual = [
    (time: number) => `{"timestamp":"${iso(time)}"}`,
    (time: number) => `{"timestamp": ${time}}`,
  ];
  const odd = [
    (time: number) => `{"timestamp"\t:\t"${iso(time)}"}`,
    (time: number) => `{"time\\u0073tamp":"${iso(time)}"}`,
    (time: number) => `{"timestamp":"${iso(time - 3_600_000).replace("Z", "-01:00")}"}`,
    (time: number) => `{"timestamp":${time / 1000}}`,
  ];
  const record = fc.tuple(fc.constantFrom(...usual, ...odd), fc.nat(9));
  fc.assert(
    fc.property(fc.array(record, { maxLength: 3 }), fc.nat(10), fc.nat(90), (records, bar, back) => {
      // The records lie across the end of the first read.
      const text = " ".repeat(2 ** 18 + (back % 2) * OVERLAP_BYTES - back);
      const file = home.write("times", text + records.map(([spell, ms]) => spell(start + ms)).join("\n"));
      const isRead = holdsAll(file, [notBefore("timestamp", start + bar)]);
      if (records.some(([, ms]) => ms >= bar)) expect(isRead).toBe(true);
      else if (records.every(([spell]) => usual.includes(spell))) expect(isRead).toBe(false);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a common word's hits are the best ones, in whatever order the files were written", async () => {
  const home = await scratchHome();
  for (const [i, day] of [3, 1, 4, 2].entries()) {
    const session = new Builder(`day-${day}`);
    for (let turn = 0; turn < 8; turn++) {
      session.user(`Mend the part ${turn} of day ${day}.`);
      session.bash(`make the part ${turn}`, "Made the part.");
      session.say(`Did the part ${turn} of day ${day}.`);
    }
    const file = home.save(session);
    const dated = read(file).replace(/(?<="timestamp":"\d{4}-\d\d-)\d\d/g, `0${day}`);
    fs.writeFileSync(file, dated);
    fs.utimesSync(file, 9 - i, 9 - i);
  }
  for (const flags of [[], ["--kind", "reply"]]) {
    const { stdout } = await home.run(["search", "the", "--limit", "2", "--json", ...flags]);
    const { hits, more } = JSON.parse(stdout) as SearchReport;
    const verb = flags.length > 0 ? "Did" : "Mend";
    expect([more, ...hits.map(({ snippet }) => snippet)]).toEqual([
      true,
      `${verb} the part 7 of day 4.`,
      `${verb} the part 6 of day 4.`,
    ]);
  }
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
  session.loose("attachment", {
    attachment: { type: "queued_command", prompt: "And then three." },
    timestamp: "2026-11-03T00:00:00.000Z",
  });
  session.user("Glued to the reply.");
  session.loose("ai-title", { aiTitle: "Two things" });
  const file = (await scratchHome()).save(session);
  const lines = read(file).trimEnd().split("\n");
  const glued = lines.findIndex((line) => line.includes("Glued"));
  const bytes = Buffer.from(`${lines.slice(0, glued).join("\n")}${lines.slice(glued).join("\n")}\n`);
  const readWith = (least?: LeastRank) => {
    const passages: Passage[] = [];
    const about = readPassages(file, {
      bytes,
      least,
      wants: () => true,
      visit: (each) => passages.push(each),
    });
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
