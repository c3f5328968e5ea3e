// Three homes, each with its own copy of the folder, and between them a sync tool that does its worst.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { scratchHome } from "../../support/lagan.ts";
import { allBytes, costOn, machine, newFolder, sessionOf } from "./machines.ts";

const PHRASE = "plum-orchard";
const MACHINES = [0, 1, 2];
const place = fc.constantFrom(...MACHINES);

/** For each machine, how many of the session's requests it has: a copy can be cut short. */
const session = fc.record({
  inputs: fc.array(fc.integer({ min: 1, max: 300_000 }), { minLength: 1, maxLength: 4 }),
  hoursAgo: fc.constantFrom(1, 30, 24 * 40, 24 * 500),
  held: fc.tuple(fc.nat(4), fc.nat(4), fc.nat(4)),
  isLate: fc.boolean(),
});
const delivery = fc.record({
  from: place,
  to: place,
  file: fc.nat(9),
  as: fc.constantFrom("whole", "whole", "torn", "empty", "doubled", "torn double"),
});

test("three homes converge on the totals of their union, however their files arrive", async () => {
  const property = fc.asyncProperty(
    fc.array(session, { minLength: 3, maxLength: 6 }),
    fc.array(delivery, { minLength: 12, maxLength: 24 }),
    async (sessions, deliveries) => {
      const folders = await Promise.all(MACHINES.map(newFolder));
      const homes = await Promise.all(MACHINES.map((i) => machine(`m${i}`, folders[i]!)));
      const union = await scratchHome();
      const work = async (isLate: boolean) => {
        for (const [n, { inputs, hoursAgo, held }] of sessions.entries()) {
          if (sessions[n]!.isLate !== isLate) continue;
          const copy = (count: number) => sessionOf(`${PHRASE} ${n}`, inputs.slice(0, count), hoursAgo);
          for (const i of MACHINES) if (held[i]! > 0) homes[i]!.save(copy(held[i]!));
          union.save(copy(Math.max(...held)));
        }
        for (const home of homes) await costOn(home);
      };
      await work(false);
      const own = folders.map((folder) => readdirSync(folder)[0]!.slice(0, 16));
      const filesOf = (i: number) => readdirSync(folders[i]!).filter((name) => name.startsWith(own[i]!));
      const deliver = (from: number, to: number, name: string, as: string) => {
        const bytes = readFileSync(join(folders[from]!, name));
        const length = as === "empty" ? 0 : as.startsWith("torn") ? bytes.length >> 1 : bytes.length;
        const target = as.includes("double") ? name.replace(".lagan", " (conflicted copy).lagan") : name;
        if (from !== to) writeFileSync(join(folders[to]!, target), bytes.subarray(0, length));
      };
      for (const [step, { from, to, file, as }] of deliveries.entries()) {
        if (step === deliveries.length >> 1) await work(true);
        const names = filesOf(from).toSorted();
        deliver(from, to, names[file % names.length]!, as);
        if (step % 6 !== 5) continue;
        // No report on the way counts a request twice, or passes over a machine in silence.
        const { code, totals, machines } = await costOn(homes[to]!);
        const seen = new Set(readdirSync(folders[to]!).map((name) => name.slice(0, 16)));
        expect(machines.length === seen.size || code === 4).toBe(true);
        expect(totals.inputTokens).toBeLessThanOrEqual((await costOn(union)).totals.inputTokens);
      }
      for (const from of MACHINES)
        for (const to of MACHINES) for (const name of filesOf(from)) deliver(from, to, name, "whole");

      const { usd, ...counts } = (await costOn(union)).totals;
      const splits = [];
      for (const home of homes) {
        const { code, totals, rows } = await costOn(home, "--by", "machine");
        expect({ code, ...totals }).toEqual({ code: 0, ...counts, usd: expect.closeTo(usd, 8) });
        splits.push(rows.map(({ key, inputTokens }) => `${key} ${inputTokens}`).toSorted());
      }
      expect(splits).toEqual([splits[0], splits[0], splits[0]]);
      for (const folder of folders) expect(allBytes(folder)).not.toContain(PHRASE);
    },
  );
  await fc.assert(property, {
    seed: 28,
    numRuns: Number(process.env.LAGAN_TEST_RUNS ?? 3),
    endOnFailure: true,
  });
});
