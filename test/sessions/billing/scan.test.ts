// The incremental scan, and its skimming of rows, against a fresh read and against parsing every line.
import { appendFileSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Bill } from "../../../src/sessions/billing/bill.ts";
import { loadHistory } from "../../../src/sessions/billing/history.ts";
import { Skimmer } from "../../../src/clients/claude-code/billing/skim.ts";
import type { Charge } from "../../../src/core/billing/charge.ts";
import { modelTable } from "../../../src/core/billing/models.ts";
import { Calendar } from "../../../src/base/calendar.ts";
import { costReport } from "../../../src/reports/cost/cost.ts";
import { Spending, ChargeTally } from "../../../src/sessions/billing/spending.ts";
import { bill, prompted } from "../../support/billing.ts";
import { scratchHome } from "../../support/lagan.ts";
import { recordsIn, thinking, type Builder } from "../../support/transcript.ts";
import { coverage } from "../../support/coverage.ts";

const text = fc.string({
  unit: fc.constantFrom("a", '"', "\\", "]", "}", "[{", ",", "é", "\u2028", '"usage":{"output_tokens":9}'),
});
const step = fc.record({
  text,
  model: fc.constantFrom("claude-opus-5-6", "claude-sonnet-4-5"),
  pauseMs: fc.constantFrom(0, 0, 600_000),
  read: fc.constantFrom(0, 30_000),
  outputs: fc.array(fc.constantFrom(1, 2, 500), { minLength: 1, maxLength: 3 }),
  thinks: fc.boolean(),
  compacts: fc.constantFrom(false, false, false, true),
});

/** As in the client's rows, the id and the time follow the message. */
function inClientOrder(session: Builder) {
  for (const [i, { uuid, timestamp, ...rest }] of session.records.entries())
    session.records[i] = { ...rest, uuid, timestamp };
  return session;
}

function sessionOf(steps: (typeof step extends fc.Arbitrary<infer Step> ? Step : never)[]) {
  const session = prompted();
  for (const [i, { model, pauseMs, read, outputs, thinks, compacts, ...said }] of steps.entries()) {
    session.clock += pauseMs;
    if (compacts) session.compact(said.text);
    session.user(said.text);
    for (const [row, output] of outputs.entries()) {
      const content = [thinks && row === 0 ? thinking : { type: "text", text: said.text }];
      const message = { id: `msg_${i}`, model, content, stop_reason: output % 2 ? "end_turn" : null };
      bill(session, { input: i, read, write5m: 30_000 - read, output }, { message });
    }
  }
  return inClientOrder(session);
}

async function chargesIn(file: string, home: string) {
  const charges: Charge[] = [];
  new Bill((await loadHistory({ home, roots: [file] })).batches).each((charge) => charges.push(charge));
  return charges;
}

test("a file read in any increments gives what one read, and parsing every line, give", async () => {
  const { cwd } = await scratchHome();
  const shares = fc.array(fc.nat(1000), { maxLength: 5 });
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 1 }), shares, async (steps, stops) => {
      const folder = mkdtempSync(join(cwd, "run-"));
      const session = sessionOf(steps);
      const file = join(folder, "session.jsonl");
      const bytes = Buffer.from(session.text());
      let charges: Charge[] = [];
      let from = 0;
      for (const stop of [...stops.toSorted((a, b) => a - b), 1000]) {
        appendFileSync(file, bytes.subarray(from, (from = Math.floor((bytes.length * stop) / 1000))));
        charges = await chargesIn(file, join(folder, "stepwise"));
      }
      // With a space before its content, no row is skimmed.
      writeFileSync(file, session.text().replaceAll('"content":[', '"content": ['));
      expect(charges).toEqual(await chargesIn(file, join(folder, "fresh")));

      const outputs = new Map<string, number>();
      for (const { message } of recordsIn(session.text()).filter(({ type }) => type === "assistant"))
        outputs.set(message.id, Math.max(outputs.get(message.id) ?? 0, message.usage.output_tokens));
      expect(charges.map(({ usage }) => usage.output)).toEqual([...outputs.values()]);
    }),
    { seed: 5, numRuns: 60 },
  );
});

test("sums over runs of charges equal the sums over each", async () => {
  const { cwd } = await scratchHome();
  const start = Date.UTC(2026, 10, 2, 23, 55);
  const call = fc.record({
    model: fc.constantFrom("claude-haiku-5-5", "claude-haiku-5-5", "unknown"),
    read: fc.constantFrom(10, 20, 100_001),
    shiftMs: fc.constantFrom(0, 0, 200_000, -200_000),
  });
  const calendar = new Calendar("UTC");
  const seen = coverage({ "charges in range": 150, "two days": 7 });
  await fc.assert(
    fc.asyncProperty(
      fc.array(call, { maxLength: 40, size: "max" }),
      fc.nat(600_000),
      async (calls, lateMs) => {
        const home = mkdtempSync(join(cwd, "run-"));
        const session = prompted("session", start);
        for (const { model, read, shiftMs } of calls)
          bill(session, { read, output: 1 }, { message: { model } }).clock += shiftMs;
        writeFileSync(join(home, "session.jsonl"), session.text());
        const range = { since: start + lateMs, until: start + lateMs + 500_000 };
        const spending = new Spending(await loadHistory({ home, roots: [home] }), {
          models: modelTable(),
          calendar,
          range,
        });
        const days = new Map<string, ChargeTally>();
        spending.each((charge, prices) => {
          seen.count("charges in range");
          const day = calendar.day(charge.at);
          days
            .set(day, days.get(day) ?? new ChargeTally())
            .get(day)!
            .add(charge, prices);
        });
        seen.count("two days", days.size > 1);
        expect(costReport(spending, "day").rows).toEqual(
          [...days.keys()].toSorted().map((key) => {
            const { totals } = days.get(key)!;
            return { key, ...totals, usd: totals.usd && expect.closeTo(totals.usd, 12) };
          }),
        );
      },
    ),
    { seed: 5, numRuns: 60 },
  );
  seen.expectEnough();
});

test("a whole row is skimmed, and one that was torn and joined to the next never is", () => {
  fc.assert(
    fc.property(text, (said) => {
      const message = { model: "modèle", content: [{ type: "text", text: said }] };
      const session = bill(bill(prompted(), { output: 1 }, { message }), { output: 2 }, { message });
      const [, first, second] = session.lines();
      const { id, usage } = JSON.parse(second!).message;
      expect(new Skimmer().skim(Buffer.from(second!))).toMatchObject({
        message: { id, usage, model: "modèle" },
      });
      const joined = Array.from(first!, (_, at) => Buffer.from(first!.slice(0, at + 1) + second!));
      const skimsAfterFirst = (line: Buffer) => {
        const skimmer = new Skimmer();
        skimmer.skim(Buffer.from(first!));
        return skimmer.skim(line);
      };
      expect(joined.filter(skimsAfterFirst).map(String)).toEqual([]);
    }),
    { seed: 5, numRuns: 60 },
  );
});

test("a later row of a response is passed over only if it adds nothing", () => {
  const session = prompted();
  const add = (output: number, content: object, id: string | null = "msg_1") =>
    bill(session, { output }, { message: { id, content: [content] } });
  const said = { type: "text", text: "Done." };
  add(1, said);
  add(1, { type: "text", text: "And more." });
  add(1, thinking);
  add(2, said);
  add(2, said, null);
  add(2, said, null);
  const skimmer = new Skimmer();
  const rows = inClientOrder(session).lines().slice(1);
  const repeats = rows.map((row) => skimmer.skim(Buffer.from(row)) === "repeat");
  expect(repeats).toEqual([false, true, false, false, false, false]);
});
