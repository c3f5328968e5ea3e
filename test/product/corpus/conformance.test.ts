// The checks of test/product/conformance, on real sessions. Each is cut halfway and at its end, with the settings in turn.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { NOMINAL_ADVICE } from "../../../src/core/cut/cut.ts";
import { applyTrim, cutOptions, planTrim, readSession } from "../../../src/index.ts";
import { entriesIn, type Entry } from "../conformance/entries.ts";
import { compareWithPaper } from "../conformance/paper.ts";
import { SETTINGS, tryAdapter } from "../conformance/trial.ts";
import { read, scratchHome, type Home } from "../../support/lagan.ts";
import { recordsIn } from "../../support/transcript.ts";
import { asPercent, mainSessions } from "./corpus.ts";

const { standard, deepest, max, safe } = SETTINGS;
const ROTA = [
  [standard, standard],
  [standard, deepest],
  [SETTINGS["no fold"], max],
  [safe, standard],
  [max, SETTINGS["max, no fold"]],
] as const;
const totals = { cuts: 0, logs: 0, agreed: [] as boolean[] };

/** A fork that cuts nothing is the session's live rows as one chain. trim.test.ts holds that to the real client. */
function liveEntries({ store, cwd }: Home, file: string): Entry[] {
  const plan = planTrim(readSession(file), { ...safe, rules: [] }, NOMINAL_ADVICE);
  const { fork } = applyTrim(plan, { home: store, out: cwd });
  return fork ? entriesIn(recordsIn(read(fork.path))) : [];
}

test.for(mainSessions.map((session, i) => ({ ...session, i })))(
  "$id conforms in each of Claude Code's adapters",
  async ({ file, i }) => {
    const home = await scratchHome();
    const entries = liveEntries(home, file);
    const idOf = (entry: Entry) => (entry.kind === "response" ? entry.id : undefined);
    const ids = [...new Set(entries.flatMap((entry) => idOf(entry) ?? []))];
    if (ids.length < 2) return;
    const half = entries.findIndex((entry) => idOf(entry) === ids[Math.ceil(ids.length / 2)]);
    const [first, second] = ROTA[i % ROTA.length]!;
    const chapters = [
      { entries: entries.slice(0, half), options: first },
      { entries: entries.slice(half), options: second },
    ];
    // Claude Code's sessions have blocks and fields that the other clients' formats lack.
    for (const name of ["fork", "plugin", "proxy"] as const) {
      const folder = join(home.home, name);
      const { judgements, played } = await tryAdapter(name, folder, chapters);
      if (name === "fork") totals.agreed.push(...compareWithPaper(folder, played, judgements));
      expect(judgements).toHaveLength(chapters.length);
      totals.cuts += judgements.length;
      totals.logs += judgements.at(-1)!.logs.size;
    }
  },
);

test("that was enough to show something, and second cuts are nearly the same on paper", () => {
  const agreed = totals.agreed.filter(Boolean).length / totals.agreed.length;
  console.log(
    `${totals.cuts} cuts left ${totals.logs} logs; ${asPercent(agreed)} of calls fare the same on paper`,
  );
  expect(totals.logs).toBeGreaterThan(1000);
  expect(agreed).toBeGreaterThan(0.97);
});

test("logs weigh within 15% of what was planned for them", async () => {
  const { store, cwd } = await scratchHome();
  const units = { planned: 0, written: 0 };
  for (const { file } of mainSessions) {
    const plan = planTrim(readSession(file), cutOptions(), NOMINAL_ADVICE);
    if (plan.cut.logs.length === 0) continue;
    const { fork } = applyTrim(plan, { home: store, out: cwd });
    // The words are weighed exactly, and would flatter the plan for the rest.
    for (const log of plan.cut.logs) units.planned += log.units - log.saidUnits;
    for (const block of readSession(fork!.path).conversation.blocks)
      if (block.facts?.log) units.written += block.units - block.facts.log.saidUnits;
    rmSync(fork!.path);
  }
  console.log(
    `Apart from the words, logs were planned at ${asPercent(units.planned / units.written)} of their weight`,
  );
  expect(Math.abs(units.planned / units.written - 1)).toBeLessThan(0.15);
});
