// The learned meter on real readings: Codex's, whose credits follow its list prices. Each owner is taken apart.
//
// The corpus has only some of each owner's sessions, and many requests on models with no price. So it can show that the
// meter is right to hold back, but not whether it works on a whole history.
import { join } from "node:path";
import { expect, test } from "vitest";
import { Calendar } from "../../../src/base/calendar.ts";
import { mean, regress } from "../../../src/base/statistics.ts";
import { groupByAccount } from "../../../src/core/billing/accounts.ts";
import { modelTable } from "../../../src/core/billing/models.ts";
import { learnMeter, type QuotaStretch } from "../../../src/reports/limits/learning.ts";
import { accountStretches } from "../../../src/reports/limits/limits.ts";
import { everyStatus } from "../../../src/reports/limits/windows.ts";
import { loadHistory } from "../../../src/sessions/billing/history.ts";
import { Spending } from "../../../src/sessions/billing/spending.ts";
import { readQuotaReadings } from "../../../src/sessions/open.ts";
import { scratchHome } from "../../support/lagan.ts";
import { otherClients, readTsv } from "./corpus.ts";

const rollouts = readTsv("AGENTS-MANIFEST.tsv").filter(({ path }) => path!.startsWith("codex/"));
const owners = [...new Set(rollouts.map(({ repo }) => repo))].map((owner) =>
  rollouts.filter(({ repo }) => repo === owner).map(({ path }) => join(otherClients, path!)),
);

/** A prediction is made once this many earlier stretches are known, which is one more than the fit has terms. */
const FEWEST_KNOWN = 5;

const sum = (values: readonly number[]) => values.reduce((total, value) => total + value, 0);
const usdOf = ({ xs }: QuotaStretch) => sum(xs.slice(0, 3));
const hoursOf = ({ xs }: QuotaStretch) => xs.at(-1)!;
const scaled = (sizeOf: (stretch: QuotaStretch) => number) => (known: QuotaStretch[], next: QuotaStretch) =>
  (sizeOf(next) * sum(known.map(({ y }) => y))) / sum(known.map(sizeOf));

const PREDICTORS = {
  "no rise": () => 0,
  "the pace so far": scaled(hoursOf),
  "list prices, at the rate so far": scaled(usdOf),
  "the fit, made to answer": (known: QuotaStretch[], next: QuotaStretch) => {
    const fit = regress(
      known.map(({ xs, y }) => [{ xs: xs.toSpliced(3, 1), y }]),
      (terms) => terms,
    );
    return Math.max(0, sum(next.xs.toSpliced(3, 1).map((x, i) => x * fit[i]!.value)));
  },
};

/** Each predictor's errors, with every stretch predicted from those before it alone. */
function errorsOver(stretches: QuotaStretch[]) {
  return Object.values(PREDICTORS).map((predict) =>
    stretches.flatMap((next, i) =>
      i < FEWEST_KNOWN ? [] : Math.abs(predict(stretches.slice(0, i), next) - next.y),
    ),
  );
}

test("the meter gives no weights where a fit would predict worse than the pace", async () => {
  const byOwner: QuotaStretch[][] = [];
  for (const files of owners) {
    const history = await loadHistory({ home: (await scratchHome()).store, roots: files });
    const range = { since: 0, until: Infinity };
    const spending = new Spending(history, { calendar: new Calendar(), range, models: modelTable() });
    const readings = files.flatMap(readQuotaReadings);
    const windows = accountStretches(spending, groupByAccount(readings, "codex"), 0);
    const stretches = windows.flat().toSorted((a, b) => a.at - b.at);
    for (const { at } of stretches)
      expect(learnMeter(windows.map((each) => each.filter((one) => one.at <= at))).weights).toBeNull();
    byOwner.push(stretches);
    console.log(
      `${readings.length} readings, ${stretches.length} stretches, ${learnMeter(windows).windows} usable windows`,
    );
  }
  const priced = byOwner.map((stretches) => stretches.filter(({ isUnpriced }) => !isUnpriced));
  for (const [title, sets] of Object.entries({ priced, all: byOwner })) {
    const errors = sets.map(errorsOver);
    const means = Object.keys(PREDICTORS).map((_, k) => mean(errors.flatMap((each) => each[k]!)));
    const lines = Object.keys(PREDICTORS).map((name, k) => `${name}: off by ${means[k]!.toFixed(1)} points`);
    console.log(`${errors.flatMap((each) => each[0]!).length} stretches (${title}). ${lines.join("; ")}`);
    expect(means[3]).toBeGreaterThan(means[1]!);
  }
});

test("after each real reading, the figures shown are that reading's, or those of a request beside it", () => {
  let checked = 0;
  let agreed = 0;
  for (const files of owners) {
    const readings = files.flatMap(readQuotaReadings).toSorted((a, b) => a.at - b.at);
    for (const [i, { at, windows }] of readings.entries()) {
      const shown = everyStatus(readings.slice(0, i + 1), at);
      checked++;
      agreed += Number(
        windows.every((use) =>
          shown.some(({ name, usedPercent }) => name === use.name && usedPercent === use.usedPercent),
        ),
      );
    }
  }
  console.log(`${agreed} of ${checked} readings were shown as they came`);
  expect(agreed / checked).toBeGreaterThan(0.9);
});
