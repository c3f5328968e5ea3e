// The real sessions, none of which was cut, are split at random 1,000 times. Any difference that the holdout claims
// between the groups is therefore false, unless the test has planted it.
import fc from "fast-check";
import { expect, test } from "vitest";
import { modelTable } from "../../../src/index.ts";
import { holdoutReport, type HoldoutSession } from "../../../src/reports/cuts/holdout.ts";
import { totalSessionBill } from "../../../src/sessions/billing/session-bill.ts";
import { openFile } from "../../../src/sessions/open.ts";
import { drawGroup } from "../../../src/store/journals/holdout.ts";
import { asPercent, mainSessions, projects } from "./corpus.ts";

const models = modelTable();
const sessions = mainSessions.map(({ id, file }) => ({
  id,
  ...openFile(file, models).activity!(0),
  ...totalSessionBill(projects, file, models),
}));
const salts = fc.sample(fc.uuid(), { seed: 1, numRuns: 1000 });

/** `factor` scales the cost of the group that would be cut. */
function reports(share: number, factor: number) {
  return salts.map((salt) =>
    holdoutReport(
      sessions.map((session): HoldoutSession => {
        const group = drawGroup(salt + session.id, share);
        return { ...session, group, usd: session.usd * (group === "cut" ? factor : 1) };
      }),
    ),
  );
}

test.for([0.2, 0.5])(
  "with %d of untreated sessions held out, a difference is claimed 5% of the time at most",
  (share) => {
    const claims = reports(share, 1).filter(({ measures }) =>
      measures.some(({ verdict }) => verdict !== "unclear"),
    );
    console.log(`${share} held out: a claim in ${asPercent(claims.length / salts.length)} of the splits`);
    expect(claims.length).toBeLessThanOrEqual(salts.length * 0.05);
  },
);

test.for([
  [0.2, "lower"],
  [5, "higher"],
] as const)("a cost that is planted at %d times is found to be %s", ([factor, right]) => {
  const verdicts = reports(0.5, factor).map(({ measures }) => measures[0]!.verdict);
  const found = verdicts.filter((verdict) => verdict === right).length;
  console.log(`planted ${factor}x: found in ${asPercent(found / salts.length)} of the splits`);
  expect(found).toBeGreaterThan(salts.length / 2);
  expect(verdicts.filter((verdict) => verdict !== right && verdict !== "unclear")).toEqual([]);
});
